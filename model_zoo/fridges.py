"""Rebuild shipped fridge models, and the tables in fridges.md, which says where the measured logs come from."""

from dataclasses import replace
from pathlib import Path

from shipping import Recipe, main

from thermogym.model_zoo import simulate_household

SIMULATED = "Simulated by thermogym, after the 727 L fridge of Yoo (2024), DOI 10.3390/machines12010012."
RECIPES = {
    "household": Recipe(simulate_household, SIMULATED, released=True),
    "paper": Recipe(
        simulate_household,
        SIMULATED,
        fit={"structure": "paper", "likelihood": "open-loop"},
        finish=lambda model: replace(model, structure=model.structure | {"coldest_temp": -40.0}),
        released=True,
    ),
    "cold-room": Recipe(
        "cheese-cold-rooms", "Measured by Coenraad Pretorius, github.com/cnrd-dev/cheese-factory.", released=True
    ),
    "fermenter": Recipe("brewpi-kolsch", "Measured by Benoit Delbosc, github.com/bdelbosc/brewmon.", released=True),
    "freezer": Recipe(
        "controller-freezer",
        "A refrigeration controller's export, published at github.com/uselessOrange/AMC_proj.",
        # The log's own range includes its defrosts, and would let the food stay at −13 °C.
        task={"bands": {"freezer_temp": [-23, -18]}},
    ),
    "chiller": Recipe(
        "rig-chiller", "Measured by the Freezerdata platform, github.com/coolgradient/hackathon-freezerdata."
    ),
    "kegerator": Recipe(
        "kegerator",
        "Measured by the project github.com/Stonelinks/kegeratorjs. The compressor's runs are inferred.",
        task={"bands": {"fresh_temp": [1.5, 6.5]}},
    ),
    "brew-fridge": Recipe(
        "brewpi-nnbl",
        "Published by NNBL (Henrik Width), github.com/NNBL/Brewpi-logreader.",
        # Around the set point of its first six days. The usual scale would leave out its heater.
        task={"bands": {"fresh_temp": [10, 12]}, "typical_power_w": 30.0},
    ),
}

if __name__ == "__main__":
    main("fridge", RECIPES, Path(__file__).with_suffix(".md"), __doc__)
