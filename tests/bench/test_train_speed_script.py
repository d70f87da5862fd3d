"""benchmarks/train_speed.py: its verdicts, and that a failed command is never timed as a quick one."""

import runpy
from pathlib import Path

import pytest

from thermogym.bench.statistics import Difference

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "train_speed.py"))


def test_a_run_must_be_both_quick_and_clearly_better():
    verdict, clear, unclear = SCRIPT["verdict"], Difference(2, 1, 3), Difference(2, -1, 5)
    assert verdict("ppo", 61, clear) == "met"
    assert verdict("gradient", 61, clear) == "missed: over 60 s"
    assert verdict("ppo", 181, unclear) == "missed: over 180 s, no clear gain"


def test_a_failed_command_stops_the_benchmark_with_its_message(tmp_path):
    with pytest.raises(SystemExit, match="seed must be a whole number"):
        SCRIPT["all_timed"]([SCRIPT["Run"]("dx", "gradient", -1)], tmp_path, jobs=1)
