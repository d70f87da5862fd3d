"""Rebuild shipped fridge models: python model_zoo/fridges.py NAME... [--data FOLDER] [--reports FOLDER]

The cards beside this script say where the measured logs come from. FOLDER holds fridge/SOURCE/log.csv for each.
"""

import argparse
import shutil
from pathlib import Path

import thermogym
from thermogym.model_zoo import simulate_household

SHIPPED = Path(__file__).parents[1] / "thermogym" / "plants" / "fridge" / "models"
HOUSEHOLD = {
    "simulated": True,
    "credit": "Simulated by thermogym, after the 727 L fridge of Yoo (2024), DOI 10.3390/machines12010012.",
    "task": {
        "step_s": 180,
        "min_on_s": 180,
        "min_off_s": 300,
        "bands": {"fresh_temp": [1, 5], "freezer_temp": [-24, -16]},
        "switching": {},
    },
}
RECIPES = {
    "household": (None, HOUSEHOLD),
    "paper": (None, HOUSEHOLD | {"structure": "paper", "likelihood": "open-loop"}),
    "cold-room": (
        "cheese-cold-rooms",
        {"credit": "Measured by Coenraad Pretorius, github.com/cnrd-dev/cheese-factory."},
    ),
    "fermenter": (
        "brewpi-kolsch",
        {
            "credit": "Measured by Benoit Delbosc, github.com/bdelbosc/brewmon.",
            # The log follows a changing set point, so it shows no one band.
            "task": {"bands": {"fresh_temp": [15, 17]}, "switching": {}},
        },
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--reports", type=Path, default=Path("build/models"))
    arguments = parser.parse_args()
    for name in arguments.names:
        source, settings = RECIPES[name]
        log = arguments.data / "fridge" / source / "log.csv" if source else simulate_household()
        thermogym.fit("fridge", log, arguments.reports / name, **settings)
        (SHIPPED / name).mkdir(parents=True, exist_ok=True)
        for file in ("model.json", "draws.npz"):
            shutil.copy(arguments.reports / name / file, SHIPPED / name)
