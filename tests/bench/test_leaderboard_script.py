"""benchmarks/leaderboard.py, on made-up scores: its verdicts on the targets, and what it writes."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

from thermogym.agents.rollout import Rollout
from thermogym.bench.results import KPIS, Entry, Results
from thermogym.tasks import make_task

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "benchmarks" / "leaderboard.py"))
COSTS = {"thermostat": 10, "oracle": 8, "mpc": 8.2, "gradient": 8.1, "ppo": 11, "sac": 9.2, "random": 30, "off": 50}


def cells(**changes):
    """The return is minus the cost, and only `gradient` leaves the band."""
    entries = {}
    for name, cost in (COSTS | changes).items():
        costs = cost * np.arange(1.0, 5)
        scores = dict.fromkeys(KPIS, costs) | {"return": -costs, "violation_kh": np.full(4, 0.5 * (name == "gradient"))}
        entries[name] = Entry("", [None], Rollout(scores | {"settlement_kwh": 0 * costs}, {}))
    task = make_task("fridge")
    results = Results("household", "time-of-use", range(4), task, {}, entries, None)
    return {("fridge", "time-of-use"): results}


def test_each_target_is_met_missed_or_not_run():
    assert [(row["Agent"], row["Met"]) for row in SCRIPT["share_checks"](cells())[:4]] == [
        ("mpc", "yes"),
        ("gradient", "no: more violation"),
        ("sac", "no: too small a share"),
        ("mpc", "not run"),
    ]
    for changes, verdicts in (
        ({}, ("yes: gradient", "yes: ppo")),
        ({"mpc": 7, "random": 10.5}, ("no: mpc", "no: ppo")),
    ):
        (row,) = SCRIPT["order_checks"](cells(**changes))
        assert row["Oracle is best"].startswith(verdicts[0])
        assert row["Idle are worst"].startswith(verdicts[1])


def test_the_readme_shows_losses_and_changes_only_between_its_markers(tmp_path):
    SCRIPT["publish"](cells(), 4, tmp_path, tmp_path / "README.md")
    before, after = ((folder / "README.md").read_text(encoding="utf-8") for folder in (ROOT, tmp_path))
    assert SCRIPT["MARKED"].sub("", after) == SCRIPT["MARKED"].sub("", before)
    assert "| `mpc` | **18%** |" in after
    assert "| `ppo` | −10% |" in after
    assert "| `gradient` | 19% † |" in after
    assert pd.read_csv(tmp_path / "leaderboard.csv").query("agent == 'mpc'").oracle_share.dropna().tolist() == [90]
