"""Rebuild the results of the thermostat and the oracle that ship with the suite: python benchmarks/suite_reference.py

Every published score rests on them, so changing them after a release makes a new version of the suite. A lower return
would raise the other agents' scores, so it is refused unless --force is given, as after a change to an environment.
"""

import argparse
import sys

import pandas as pd
from loky import cpu_count

import thermogym
from thermogym.bench.running.extrapolation import FARTHEST, HOURS
from thermogym.bench.suite.tasks import EPISODES, REFERENCE
from thermogym.data.csv_out import write_csv


def played(task, jobs):
    results = thermogym.bench.run(task.id, agents=["oracle"], episodes=EPISODES, jobs=jobs, **task.keywords)
    gain = results.difference("oracle", "return", percent=True)
    print("{}: the oracle gains {:.1f}% [{:.1f}, {:.1f}] in return".format(task.name, *gain), flush=True)
    table = results.episodes.drop(columns=["env", "scenario", "train_seed", "settled_energy_kwh"])
    return table.drop(columns=[name for name in table if name.endswith((HOURS, FARTHEST))])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=cpu_count())
    parser.add_argument("--force", action="store_true")
    given = parser.parse_args()
    tables = {task.name: played(task, given.jobs) for task in thermogym.suite()}
    table = pd.concat(tables, names=["task"]).reset_index("task")
    table = table.map(lambda value: float(f"{value:.7g}") if isinstance(value, float) else value)
    if REFERENCE.exists() and not given.force:
        now, before = (each.groupby(["task", "agent"])["return"].mean() for each in (table, pd.read_csv(REFERENCE)))
        if (fallen := (now - before) / before.abs() < -1e-6).any():
            sys.exit(f"Nothing was written, as these returns have fallen: {list(fallen[fallen].index)}")
    write_csv(table, REFERENCE)
