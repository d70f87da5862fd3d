"""How true is a fitted model to its log? python benchmarks/fidelity.py [LOG...] [--shared FOLDER] [--beside CHECKOUT]

For each measured log, `thermogym fit` gets the first 70% of the rows. In the rest the readings are hidden for 1,000
minutes at a time, and forecast from the inputs. FOLDER holds the logs under data/, and under tools/ the scoring and the
ridge regression. The replay is the fit's own, on the days that it held out. CHECKOUT is another version to time.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

import thermogym

LOGS = {
    **dict.fromkeys(
        ("brewpi-kolsch", "brewpi-nnbl", "cheese-cold-rooms", "controller-freezer", "rig-chiller"), "fridge"
    ),
    **dict.fromkeys(("cmu-house", "link-office", "purdue-house"), "room"),
}
LEAST_STARTS = 50


def scored(plant, log, kept):
    """The scoring's own figures. It deletes its model, so a copy is `kept`."""
    scoring = import_module("score_forecast")
    run = scoring.thermogym

    def run_and_keep(command, *arguments):
        run(command, *arguments)
        if command == "fit":
            shutil.copytree(arguments[-1], kept, dirs_exist_ok=True)

    scoring.thermogym = run_and_keep
    try:
        return scoring.score(plant, log)
    finally:
        scoring.thermogym = run


def fit_s_of(checkout, plant, log):
    """Whether or not that version accepts the log."""
    with tempfile.TemporaryDirectory() as folder:
        log.iloc[: int(0.7 * len(log))].to_csv(Path(folder, "log.csv"), index=False)
        command = [
            sys.executable,
            "-c",
            "from thermogym.cli import main; main()",
            "fit",
            plant,
            "log.csv",
            "--out",
            "model",
        ]
        began_s = time.perf_counter()
        subprocess.run(
            command, cwd=folder, env=os.environ | {"PYTHONPATH": str(checkout.resolve())}, capture_output=True
        )
        return time.perf_counter() - began_s


def row(name, given):
    log, kept = pd.read_csv(given.shared / "data" / LOGS[name] / name / "log.csv"), given.models / name
    score = scored(LOGS[name], log, kept)
    plain_k, ridge_k = (
        min(score[each] for each in ("constant", "last", "arx")),
        import_module("ridge_forecast").ridge_rmse(log),
    )
    found = {"log": name, "RMSE, K": score["model"], "plain, K": plain_k, "ridge, K": ridge_k}
    found |= {"÷ plain": score["model"] / plain_k, "÷ ridge": score["model"] / ridge_k, "covers": score["coverage"]}
    replay = thermogym.load_model(kept).diagnostics.get("replay")
    counts = replay and replay["steady"] and replay["held_out_starts"] >= LEAST_STARTS
    for label, figure in {"duty error": "duty", "starts error": "starts_per_day"}.items():
        found[label] = replay[figure]["simulated"] / replay[figure]["measured"] - 1 if counts else np.nan
    return (
        found
        | {"fit, s": score["fit_s"]}
        | ({"beside, s": fit_s_of(given.beside, LOGS[name], log)} if given.beside else {})
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=list(LOGS))
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--models", type=Path, default=Path("build/fidelity"))
    parser.add_argument("--beside", type=Path)
    arguments = parser.parse_args()
    sys.path.append(str(arguments.shared / "tools"))
    table = pd.DataFrame([row(name, arguments) for name in tqdm(arguments.logs, disable=None)]).set_index("log")
    print(table.round(3).to_string(na_rep=""))
    print(f"Geometric mean over the best plain baseline: {np.exp(np.log(table['÷ plain']).mean()):.3f}")
    print("Medians:", table.filter(regex="error|, s").abs().median().round(3).to_dict())
