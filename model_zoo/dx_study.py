"""Run the DX paper's study on 133,718 simulated seconds, and print the tables of dx-study.md."""

import argparse
import time

import pandas as pd

from thermogym.model_zoo import simulate_dx, study

NOTE = "This log is simulated from the paper's Eq. 12. We lack the paper's data, so this is no reproduction."

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, help="folder for the report")
    parser.add_argument("--thresholds", choices=("derived", "paper"), default="derived")
    arguments = parser.parse_args()
    log, planted = simulate_dx()
    started = time.process_time()
    found = study("dx", log, out=arguments.out, note=NOTE, thresholds=arguments.thresholds)
    print(f"The study took {time.process_time() - started:.0f} s of CPU time.", end="\n\n")
    removed_by = found.tables["rows"]["removed_by"].replace("", "kept")
    print(pd.crosstab(planted.replace("", "nothing"), removed_by, margins=True).to_string(), end="\n\n")
    for name in ("scores", "coefficients", "table7", "uncertainty"):
        print(found.tables[name].round(4).to_string(index=False), end="\n\n")
    print(*found.cautions, *found.summary, sep="\n")
