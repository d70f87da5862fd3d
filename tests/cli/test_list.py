from click.testing import CliRunner

from thermogym.cli import main


def test_lists_models_scenarios_and_agents():
    lines = [" ".join(line.split()) for line in CliRunner().invoke(main, "list").output.splitlines()]
    assert lines[0] == "fridge (thermogym/Fridge-v0)"
    assert "cold-room measured log controls compressor" in lines
    assert any(line.startswith("household (default) simulated log") for line in lines)
    assert "scenarios default, time-of-use, dynamic, faulty, heavy-use" in lines
    assert any(line.startswith("agents thermostat, schedule") and line.endswith("mpc, oracle") for line in lines)
