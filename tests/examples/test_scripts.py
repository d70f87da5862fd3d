"""The scripts in examples/, each at a small share of its work."""

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_it_is_short_uses_public_names_and_draws_the_manuals_picture(script, tmp_path, monkeypatch):
    source = script.read_text(encoding="utf-8")
    assert source.count("\n") < 40 and "._" not in source and "from thermogym." not in source
    if "stable_baselines3" in source:
        pytest.importorskip("stable_baselines3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script.name, "0.02"])
    plt.switch_backend("agg")
    names = runpy.run_path(str(script), run_name="__main__")
    plt.close("all")
    assert [file.name for file in tmp_path.iterdir()] == [f"{script.stem}.png"]
    assert f"pictures/{script.stem}.png" in (ROOT / "docs" / "research.md").read_text(encoding="utf-8")
    if script.stem == "sampling_planner":
        thermostat, planner = names["returns"].mean(axis=0)
        assert planner > thermostat
