import json

import pandas as pd
import pytest
from click.testing import CliRunner

from thermogym.cli import main


@pytest.fixture
def thermogym(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: CliRunner().invoke(main, arguments)


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_a_trained_agent_enters_the_benchmark(thermogym, tmp_path, algo):
    pytest.importorskip("stable_baselines3")
    env = "fridge --model cold-room --scenario time-of-use --set episode_hours=1"
    said = thermogym(f"train {env} --algo {algo} --out my-agent --steps 1000 --seed 7").output
    record = json.loads((tmp_path / "my-agent" / "agent.json").read_text())["training"]
    assert f"against {record['thermostat_validation_return']:.1f}. Higher is better" in said
    assert thermogym(f"bench {env} --agents thermostat,my-agent,random --episodes 3 --out results").exit_code == 0
    table = pd.read_csv(tmp_path / "results" / "results.csv")
    assert table.groupby("agent").train_seed.first().dropna().to_dict() == {"my-agent": 7}
    assert (
        "trained for another environment (model cold-room)"
        in thermogym("bench fridge --agents my-agent --out b").output
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--out mine", "holds other work"),
        ("--out new --steps 0", "steps must be"),
        ("--out new --scenario default --scenario mine/warm.toml", "can't train on the scenario mine/warm.toml"),
    ],
)
def test_mistakes_are_found_before_training(thermogym, tmp_path, arguments, message):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "warm.toml").write_text("fresh_setpoint = 6")
    result = thermogym(f"train fridge {arguments}")
    assert result.exit_code == 1
    assert message in result.output
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "warm.toml"]
