"""How well a thermometer alone shows a compressor's runs: python benchmarks/thermometer_only.py [--data FOLDER]

Each measured log loses its compressor, power and fans, and the inferred state is compared with the logged one, row by
row. The method's settings were chosen on the first 70% of these logs, so the last 30% are also scored apart.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import thermogym
from thermogym.errors import InputError
from thermogym.model_zoo import compressor_runs, simulate_household

LOGS = ("cheese-cold-rooms", "brewpi-kolsch", "controller-freezer", "brewpi-nnbl", "rig-chiller")
CHILLER_RUNS_ABOVE_W = 400


def scores(logged, inferred):
    """A row that was left blank counts as a rest."""
    on, found = logged.dropna() > 0.5, inferred[logged.notna()] > 0.5
    starts, found_starts = (int((np.diff(each.astype(int)) > 0).sum()) for each in (on, found))
    return {
        "balanced accuracy": (found[on].mean() + 1 - found[~on].mean()) / 2,
        "starts": starts,
        "inferred ÷ logged starts": found_starts / starts,
        "duty": logged.mean(),
        "inferred duty": found.mean(),
    }


def compared(name, run):
    logged = run["compressor"] if "compressor" in run else (run["power"] > CHILLER_RUNS_ABOVE_W).astype(float)
    bare, began = run.drop(columns=run.filter(regex="compressor|power|_fan").columns), time.process_time()
    try:
        (inferred,) = compressor_runs([bare])
    except InputError as error:
        print(f"{name} is refused. {error}")
        return {"duty": logged.mean()}
    cpu_s, end = time.process_time() - began, slice(int(0.7 * len(run)), None)
    last = scores(logged.iloc[end], inferred.iloc[end])["balanced accuracy"]
    return scores(logged, inferred) | {"accuracy, last 30%": last, "CPU, s": cpu_s}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    folder = parser.parse_args().data / "fridge"
    runs = {name: thermogym.read_log(folder / name / "log.csv", "fridge").runs[0] for name in LOGS}
    household = simulate_household(14 * 1440)
    runs["household (simulated)"] = household.assign(compressor=np.ceil(household["compressor"]))
    print(
        pd.DataFrame.from_dict({name: compared(name, run) for name, run in runs.items()}, "index").round(3).to_string()
    )
