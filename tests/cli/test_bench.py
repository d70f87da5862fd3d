import json
import shlex

import pytest
from click.testing import CliRunner

from thermogym.cli import main


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: CliRunner().invoke(main, f"bench {arguments}")


def test_the_recorded_command_repeats_the_run(bench, tmp_path):
    out = tmp_path / "it's; $mine"
    settings = "--set episode_hours=0.5 --set bands.fresh_temp=[2,6] --set defrost=none --set start_hour=random"
    result = bench(f"fridge --agents 'random, paper' --episodes 3 --seed 5 {settings} --out {shlex.quote(out.name)}")
    assert "the baseline" in result.output
    first = (out / "results.csv").read_text()
    assert ",1000000005," in first
    (out / "results.csv").unlink()
    words = shlex.split(json.loads((out / "results.json").read_text())["command"])
    assert CliRunner().invoke(main, words[1:]).exit_code == 0
    assert (out / "results.csv").read_text() == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("freezer", "Unknown environment"),
        ("fridge --agents papr", "Did you mean 'paper'"),
        ("fridge --scenario time_of_use", "Did you mean 'time-of-use'"),
        ("fridge --model cold-room --agents ppo", "trained for another environment"),
        ("fridge --set episode_hour=2", "Did you mean 'episode_hours'"),
        ("fridge --set episode_hours", "KEY=VALUE"),
        ("fridge --set model=paper", "use --model"),
        ("fridge --set num_envs=2", "not a setting"),
        ("fridge --set ambient=20 --set ambient.mean=25", "set twice"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(bench, tmp_path, arguments, message):
    result = bench(f"{arguments} --out results")
    assert result.exit_code in (1, 2)
    assert message in result.output
    assert not list(tmp_path.iterdir())
