"""Run the fridge paper's study on 84,960 simulated minutes, and print the tables of fridge-study.md."""

import argparse

from thermogym.model_zoo import simulate_household, study

NOTE = "This log is simulated, with assumed parameters. We lack the paper's data, so this is no reproduction."

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, help="folder for the report")
    parser.add_argument("--likelihood", choices=("one-step", "open-loop"), default="one-step")
    arguments = parser.parse_args()
    found = study("fridge", simulate_household(), out=arguments.out, note=NOTE, likelihood=arguments.likelihood)
    for name, columns in (("table4", ["mode", "minutes"]), ("table3", ["interval"])):
        wide = found.tables[name].pivot(index=["role", "model"], columns=columns, values="rmse_k")
        print(f"{name}, RMSE in K", wide.round(2).to_string(), sep="\n", end="\n\n")
    for name in ("coverage", "posterior"):
        print(found.tables[name].round(3).to_string(index=False), end="\n\n")
    print(*found.cautions, *found.summary, sep="\n")
