import json
import shlex
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from thermogym import registered_plants
from thermogym.bench import load_results
from thermogym.cli import main


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda arguments: CliRunner().invoke(main, f"bench {arguments}")


def test_the_recorded_command_repeats_the_run(bench, tmp_path):
    out = tmp_path / "it's; $mine"
    settings = "--set episode_hours=0.5 --set bands.fresh_temp=[2,6] --set defrost=none --set start_hour=random"
    result = bench(
        f"fridge --agents 'random, paper' --episodes 3 --seed 5 --jobs 0 {settings} --out {shlex.quote(out.name)}"
    )
    assert "the baseline" in result.output
    first = (out / "results.csv").read_text()
    assert ",1000000005," in first
    (out / "results.csv").unlink()
    words = shlex.split(json.loads((out / "results.json").read_text())["command"])
    assert CliRunner().invoke(main, [*words[1:], "--jobs", "0"]).exit_code == 0
    assert (out / "results.csv").read_text() == first


def test_two_scenarios_give_what_each_gives_alone(bench, tmp_path):
    options = "fridge --agents random --episodes 2 --set episode_hours=0.5 --jobs 0 --trajectories"
    printed = bench(f"{options} --scenario heavy-use --scenario time-of-use --out both").output
    both, page = load_results("both"), (tmp_path / "both/report.html").read_text()
    for scenario in ("heavy-use", "time-of-use"):
        bench(f"{options} --scenario {scenario} --out alone")
        for part in ("episodes", "summary", "trajectories"):
            alone, table = getattr(load_results("alone"), part), getattr(both, part)
            pd.testing.assert_frame_equal(table[table.scenario == scenario][list(alone)].reset_index(drop=True), alone)
        assert f"{scenario}: Leaderboard" in page and f"Scenario {scenario}" in printed
    assert "--scenario heavy-use --scenario time-of-use" in both.about["command"]
    assert "--agents thermostat,random" in both.about["command"]


def test_a_pattern_enters_training_seeds_as_one_agent(bench, tmp_path):
    for seed in (4, 7):
        file = (
            shutil.copytree(registered_plants()["fridge"].trained_agents["ppo"], tmp_path / "runs" / f"ppo-{seed}")
            / "agent.json"
        )
        described = json.loads(file.read_text())
        described["training"]["seed"] = seed
        file.write_text(json.dumps(described))
    options = "fridge --agents rl=runs/ppo-*,rl=ppo --episodes 2 --set episode_hours=0.5 --jobs 0"
    assert bench(f"{options} --out out").exit_code == 0
    assert pd.read_csv("out/results.csv").query("agent == 'rl'").train_seed.tolist() == [4, 4, 7, 7, 0, 0]
    assert "thermostat,rl=runs/ppo-4,rl=runs/ppo-7,rl=ppo " in (tmp_path / "out" / "results.json").read_text()
    assert "it holds the input" in bench(f"{options} --out runs --force").output


def test_a_file_is_no_agent_and_a_failed_agent_fails_the_command(bench, tmp_path):
    (tmp_path / "mine.py").write_text("def broken(env):\n    return 3\n")
    assert "as mine:NAME" in bench("fridge --agents mine.py --out out").output
    result = bench("fridge --agents mine:broken --episodes 2 --set episode_hours=0.5 --jobs 0 --out out")
    assert result.exit_code == 1
    assert "mine:broken failed. TypeError" in result.output
    assert (tmp_path / "out" / "results.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("freezer", "Unknown plant or environment"),
        ("fridge --agents papr", "Did you mean 'paper'"),
        ("fridge --scenario time_of_use", "Did you mean 'time-of-use'"),
        ("fridge --model cold-room --agents ppo", "trained for another environment"),
        ("fridge --set episode_hour=2", "Did you mean 'episode_hours'"),
        ("fridge --scenario default --scenario default", "only once"),
        ("fridge --agents =ppo", "LABEL=AGENT"),
        ("fridge --jobs 2 --scheduler unused", "not both"),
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
