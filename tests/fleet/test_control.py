"""A fleet's controllers, and `train` and `bench` for it."""

import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import thermogym
from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.fleet.control import learning, tuning
from thermogym.fleet.control.base import play
from thermogym.fleet.control.flexibility import flexibility
from thermogym.fleet.run import Run
from thermogym.seeds import TEST

KEG = {"model": "kegerator", "episode_hours": 24, "step_s": 360}


def means(env, name, episodes=4):
    run, agent = Run(env.fleet), thermogym.agents.make(name, env)
    return pd.concat([pd.DataFrame(play(run, agent, seed)) for seed in TEST[:episodes]]).mean()


@pytest.fixture
def rough_tuning(monkeypatch):
    monkeypatch.setattr(tuning, "EFFORT", 0.25)
    monkeypatch.setattr(tuning, "MOST_MEMBERS", 128)
    monkeypatch.setattr(tuning, "MOST_SEARCHES", 1)
    monkeypatch.setattr(tuning, "_TUNED", {})


def test_priority_tracks_a_signal_with_no_more_violation():
    env = thermogym.make_fleet("fridge", 1000, scenario="tracking")
    ours, theirs = means(env, "priority"), means(env, "thermostat")
    assert ours["tracking_error"] < 0.05 < 0.1 < theirs["tracking_error"]
    assert ours["violation_kh"] <= theirs["violation_kh"]


def test_the_shipped_network_keeps_to_a_cap_with_no_more_violation():
    env = thermogym.make_fleet("fridge", 1000, scenario="peak-cap")
    ours, theirs = means(env, "gradient"), means(env, "thermostat")
    assert ours["over_cap_kwh"] < 0.1 * theirs["over_cap_kwh"] and ours["violation_kh"] <= theirs["violation_kh"]


@pytest.mark.parametrize(
    ("plant", "name", "keywords"),
    [
        ("fridge", "broadcast", KEG),
        ("fridge", "broadcast", KEG | {"control": "broadcast"}),
        ("fridge", "priority", KEG | {"actions": "discrete"}),
        ("room", "priority", {"model": "heat-pump-house", "episode_hours": 24}),
        ("room", "priority", {"models": ["house", "pcm-house"], "episode_hours": 24}),
    ],
)
def test_the_rules_follow_a_signal_better_than_thermostats(rough_tuning, plant, name, keywords):
    env = thermogym.make_fleet(plant, 500, scenario="tracking", **keywords)
    assert means(env, name, 2)["tracking_error"] < 0.9 * means(env, "thermostat", 2)["tracking_error"]


def test_selfish_members_make_a_new_peak_as_the_price_falls():
    env = thermogym.make_fleet("fridge", 1000, scenario="time-of-use")
    ours, theirs = means(env, "gradient", 1), means(env, "thermostat", 1)
    assert ours["settled_cost"] < theirs["settled_cost"] and ours["peak_kw"] > 1.3 * theirs["peak_kw"]
    assert ours["rebound_kw"] > 3 * theirs["rebound_kw"]


def test_copies_of_a_fleet_do_not_disturb_each_other():
    env = thermogym.make_fleet("fridge", 30, models=["kegerator", "chiller"], step_s=360, episode_hours=4)
    agent = thermogym.agents.make("thermostat", env)
    alone, together = (play(Run(env.fleet, copies), agent, 0) for copies in (1, 3))
    for name, values in together.items():
        np.testing.assert_allclose(values, np.repeat(alone[name], 3))


def test_the_more_is_shed_the_sooner_it_ends_and_the_heat_comes_back():
    found = pd.DataFrame(flexibility(thermogym.make_fleet("fridge", 2000, **KEG).fleet, TEST[:1]))
    sudden = found[found["notice_h"] == 0]
    assert sudden["held_h"].is_monotonic_decreasing and sudden["held_h"].iloc[0] > sudden["held_h"].iloc[-1]
    np.testing.assert_allclose(sudden["shed_kw"] / sudden["share"], 2000 * 0.031, rtol=0.1)
    first = sudden.iloc[0]
    assert 0 < first["rebound_kwh"] < 1.1 * first["shed_kw"] * first["held_h"]


@pytest.mark.parametrize(
    ("keywords", "name", "message"),
    [
        ({}, "mpc", "can't run a fleet"),
        ({"control": "broadcast"}, "priority", "These can: thermostat, broadcast"),
        ({}, "priorty", "Did you mean 'priority'"),
        ({}, "gradient", "train --fleet"),
    ],
)
def test_an_agent_that_does_not_suit_is_refused(keywords, name, message):
    with pytest.raises(InputError, match=message):
        thermogym.agents.make(name, thermogym.make_fleet("fridge", 4, scenario="tracking", **KEG, **keywords))


def test_train_and_bench_take_a_fleet(rough_tuning, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(learning, "STARTS", 8)
    fleet = "fridge --fleet 300 --scenario tracking --set episode_hours=6"
    for command in (
        f"train {fleet} --steps 40000000 --out mine",
        f"bench {fleet} --agents mine,priority --episodes 3 --jobs 0 --trajectories --out results",
    ):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == 0, result.output
    stored = thermogym.bench.load_results("results")
    errors = stored.episodes.groupby("agent")["tracking_error"].mean()
    assert errors[["mine", "priority"]].max() < 0.8 * errors["thermostat"]
    assert "--fleet 300" in stored.about["command"] and len(stored.trajectories) == 3 * 3 * 120
    assert len(pd.read_csv("results/flexibility.csv")) == 10
    page = (tmp_path / "results" / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 2 and "How much can it shed?" in page
    with pytest.raises(InputError, match="another environment"):
        thermogym.agents.make("mine", thermogym.make_fleet("fridge", 4, scenario="peak-cap", **KEG))


def test_bench_runs_anyones_agent_in_worker_processes():
    class Colder:
        def predict(self, observation, state=None, episode_start=None, deterministic=True):
            return np.array([-0.5]), None

    results = thermogym.bench.run(
        "fridge", fleet=40, control="broadcast", agents={"colder": Colder()}, episodes=2, jobs=1, **KEG
    )
    assert results.difference("colder", "energy_kwh").lo > 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train fridge --fleet 9 --algo ppo", "A fleet trains with gradient"),
        ("train suite --fleet 9", "takes no fleet"),
        ("bench suite --fleet 9", "takes no fleet"),
        ("bench fridge --fleet 9 --cache kept", "doesn't take cache"),
        ("bench fridge --model chiller --model kegerator", "Only a --fleet"),
    ],
)
def test_commands_refuse_what_a_fleet_cannot_do(command, message, tmp_path):
    result = CliRunner().invoke(main, [*command.split(), "--out", str(tmp_path / "out")])
    assert result.exit_code and message in result.output and not (tmp_path / "out").exists()
