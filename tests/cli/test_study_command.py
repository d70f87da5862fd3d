import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from thermogym import plant
from thermogym.cli import main
from thermogym.options import CheckedOptions, option
from thermogym.studies import Study

TEMPLATE = Path(__file__).with_name("warmth.html")


@dataclass(frozen=True)
class WarmthOptions(CheckedOptions):
    """Count the warm rows."""

    above: float = option(20.0, "What counts as warm.", "CELSIUS", within=(0, 50))


def count_warm_rows(log, options, seed, progress):
    warm = log.runs[0].query("indoor_temp > @options.above")
    return Study([f"{len(warm)} rows are warm."], [], {"warm": warm}, TEMPLATE)


def test_a_plant_brings_its_own_study_and_options(tmp_path, monkeypatch):
    own = replace(plant.find_plant("room"), name="attic", study=count_warm_rows, study_options=WarmthOptions)
    monkeypatch.setitem(plant._PLANTS, "attic", own)
    time = pd.date_range("2025-07-01", periods=4, freq="h")
    pd.DataFrame({"time": time, "indoor_temp": [21, 23, 25, 27], "outdoor_temp": 20}).to_csv(tmp_path / "log.csv")
    command = ["study", "attic", str(tmp_path / "log.csv"), "--out", str(tmp_path / "out")]
    assert "above must lie from 0 to 50" in CliRunner().invoke(main, [*command, "--above", "99"]).output
    assert CliRunner().invoke(main, [*command, "--above", "24"]).output.startswith("2 rows are warm.")
    assert pd.read_csv(tmp_path / "out/warm.csv")["indoor_temp"].tolist() == [25, 27]
    assert "<p>2 rows are above 24.0 °C.</p>" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Count the warm rows." in CliRunner().invoke(main, ["study", "--help"]).output


def test_help_imports_nothing_heavy():
    script = """
import sys
from thermogym.cli import main
for command in ("study", "study dx", "study room", "study fridge", "fit"):
    main([*command.split(), "--help"], standalone_mode=False)
print(sorted({"jax", "torch", "pandas", "matplotlib", "scipy", "sklearn"} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.endswith("\n[]\n") and printed.count("--elevation") == 2
