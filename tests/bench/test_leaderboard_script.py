"""benchmarks/leaderboard.py, on made-up scores: its verdict on the target, and what it writes."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

from thermogym.agents.rollout import Rollout
from thermogym.bench import SuiteResults
from thermogym.bench.results import KPIS, Entry, Results
from thermogym.tasks import make_task

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "benchmarks" / "leaderboard.py"))
COSTS = {"thermostat": 10, "oracle": 8, "mpc": 8.2, "gradient": 8.1, "ppo": 11}


def results(**changes):
    """The return is minus the cost, and only `gradient` leaves the band."""
    entries = {}
    for name, cost in (COSTS | changes).items():
        costs = cost * np.arange(1.0, 5)
        scores = dict.fromkeys(KPIS, costs) | {"return": -costs, "violation_kh": np.full(4, 0.5 * (name == "gradient"))}
        entries[name] = Entry("", [None], Rollout(scores | {"settlement_kwh": 0 * costs}, {}))
    task = Results("household", "time-of-use", range(4), make_task("fridge"), {}, entries, None)
    return SuiteResults({"household-tou": task}, {}, {})


def test_the_target_needs_both_the_score_and_the_share_of_mpcs():
    assert "meets that, with 95.0 and 106%" in SCRIPT["target"](results())
    assert "misses that, with 80.0 and 89%" in SCRIPT["target"](results(gradient=8.4))
    assert "misses that, with 70.0 and 100%" in SCRIPT["target"](results(gradient=8.6, mpc=8.6))


def test_the_readme_shows_losses_and_changes_only_between_its_markers(tmp_path):
    SCRIPT["publish"](results(), tmp_path, tmp_path / "README.md")
    before, after = ((folder / "README.md").read_text(encoding="utf-8") for folder in (ROOT, tmp_path))
    assert SCRIPT["MARKED"].sub("", after) == SCRIPT["MARKED"].sub("", before)
    assert "| ppo | −50.0 [−50.0, −50.0] | −10.0 | 0.00 | 0 of 1 | 1 |" in after
    assert "| gradient | 95.0 [95.0, 95.0] | 19.0 | 0.50 | 1 of 1 | 1 |" in after
    assert "Not run: `schedule`, `pid`, `sac`." in after
    assert pd.read_csv(tmp_path / "leaderboard.csv").query("agent == 'mpc'").score.tolist() == [90]
