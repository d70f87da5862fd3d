import json

import pandas as pd
from click.testing import CliRunner

from thermogym import demo, load_model
from thermogym.cli import main


def test_the_demo_hands_its_log_to_fit_and_benches_an_agent_trained_on_the_model(tmp_path, monkeypatch):
    """The fit has tests of its own, and takes too long to repeat here. One update gives a poor agent."""
    logs = []

    def fit(plant, log, out, simulated, **_):
        assert simulated
        logs.append(log)
        out.mkdir()
        model = load_model(f"{plant}/cold-room")
        model.task["episode_days"] = 1
        model.write(out)
        return load_model(out)

    monkeypatch.setattr(demo, "fit", fit)
    monkeypatch.setattr("thermogym.agents.learning.gradient.STEPS", 1)
    monkeypatch.chdir(tmp_path)
    output = CliRunner().invoke(main, "demo --out out").output
    assert "the baseline" in output and "worse than a roughly tuned thermostat" in output
    assert pd.read_csv("out/log.csv").freezer_temp.tolist() == logs[0].freezer_temp.tolist()
    command = json.loads((tmp_path / "out/results/results.json").read_text())["command"]
    assert command.startswith("thermogym bench fridge --model out/model --scenario time-of-use")
    assert "gradient=out/agent" in command
    assert "gradient" in set(pd.read_csv("out/results/results.csv").agent)
    assert command.endswith("--out out/results")
    assert ".out." not in (tmp_path / "out/results/report.html").read_text()


def test_the_demo_keeps_other_work(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds other work" in CliRunner().invoke(main, ["demo", "--out", str(tmp_path)]).output
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
