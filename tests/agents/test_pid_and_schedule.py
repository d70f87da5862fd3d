import pickle

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.agents import make
from thermogym.agents.catalog import rules_of
from thermogym.agents.rollout import play
from thermogym.agents.rules import tuning

Thermostat, FridgeSchedule, FridgePID = (rules_of("fridge")[name] for name in ("thermostat", "schedule", "pid"))

FRIDGE, DX, ROOM = "thermogym/Fridge-v0", "thermogym/DXUnit-v0", "thermogym/PCMRoom-v0"
GAINS = {"fresh_setpoint": 5.0, "fresh_p_per_k": 0.0, "fresh_i_per_kh": 0.0, "fresh_d_h": 0.0, "fresh_cycle_h": 0.0}
SWITCH = {"fresh_setpoint": 6.0, "fresh_deadband_k": 1.0}
SCHEDULE = SWITCH | {"coast_fresh_setpoint": 7.0, "charge_fresh_setpoint": 3.0, "look_ahead_h": 1.0, "full_rise": 0.01}


@pytest.fixture(scope="module")
def cold_room():
    """One compartment and an on/off compressor."""
    return gym.make(FRIDGE, model="cold-room").unwrapped.task


@pytest.fixture
def quick_search(monkeypatch):
    monkeypatch.setattr(tuning, "EPISODES_AT_ONCE", 512)
    monkeypatch.setattr(tuning, "_TUNED", {})


def outputs(task, gains, errors_k, least):
    agent, memory, levels = FridgePID(task, GAINS | gains), (np.zeros(1),) * 4, []
    for error_k in errors_k:
        level, memory = agent.loop("fresh", agent.parameters, np.array([error_k]), least, 1.0, memory)
        levels.append(level.item())
    return np.array(levels)


def test_pid_matches_its_closed_form_on_a_ramp(cold_room):
    step_h, count = cold_room.step_s / 3600, np.arange(1, 31)
    gains = {"fresh_p_per_k": 0.5, "fresh_i_per_kh": 0.02 / step_h, "fresh_d_h": 3 * step_h}
    expected = 0.5 * 0.02 * count + 0.02 * 0.02 * count * (count + 1) / 2 + 0.5 * 3 * 0.02
    # The derivative's filter has settled by then.
    np.testing.assert_allclose(outputs(cold_room, gains, 0.02 * count, 1e-9)[20:], expected[20:], atol=1e-6)


def test_the_integral_does_not_wind_up(cold_room):
    gains = {"fresh_p_per_k": 0.5, "fresh_i_per_kh": 1.0}
    short, long = (outputs(cold_room, gains, [3.0] * steps + [-0.1], 1e-9) for steps in (1, 500))
    assert long[-2] == 1
    assert long[-1] == short[-1] < 1e-6


@pytest.mark.parametrize("demand", [0.1, 0.5, 0.8])
def test_on_off_equipment_runs_for_the_demanded_share_of_the_time(cold_room, demand):
    starts = []
    for cycle_steps in (1, 6):
        gains = {"fresh_p_per_k": 1.0, "fresh_cycle_h": cycle_steps * cold_room.step_s / 3600}
        levels = outputs(cold_room, gains, [demand] * 500, 1.0)
        assert set(levels) == {0, 1}
        assert levels.mean() == pytest.approx(demand, abs=0.01)
        starts.append((np.diff(levels) > 0).sum())
    assert starts[1] < starts[0] / 2


def test_schedule_follows_a_tariff_of_any_hours_and_currency():
    prices = thermogym.Series.daily({0: 900, 8: 2700, 11: 900})
    envs = gym.make_vec(FRIDGE, 8, model="cold-room", prices=prices, episode_hours=24)
    rules = FridgeSchedule(envs.task, SCHEDULE), Thermostat(envs.task, SWITCH)
    moved, plain = (play(envs, rule, range(8), 8).steps["compressor"].reshape(8, 24, -1).mean((0, 2)) for rule in rules)
    np.testing.assert_array_equal(moved[:7], plain[:7])
    assert moved[7] > plain[7] + 0.1
    assert moved[8:10].mean() < plain[8:10].mean() / 2


def test_a_rule_that_is_built_on_a_thermostat_pickles(cold_room):
    copy = pickle.loads(pickle.dumps(FridgePID(cold_room, GAINS)))
    assert type(copy) is FridgePID and copy.parameters == GAINS


def test_under_a_flat_tariff_schedule_is_the_thermostat(quick_search):
    env = gym.make(FRIDGE, model="cold-room", episode_hours=1)
    assert make("schedule", env).parameters == make("thermostat", env).parameters


@pytest.mark.parametrize(
    ("env_id", "keywords"),
    [
        (FRIDGE, {"model": "cold-room", "scenario": "time-of-use", "start_hour": 15}),
        (FRIDGE, {"model": "fermenter", "scenario": "time-of-use", "start_hour": 15, "actions": "discrete"}),
        (DX, {"scenario": "demand-response", "start_hour": 13}),
        (ROOM, {"scenario": "time-of-use", "start_hour": 15, "actions": "discrete"}),
    ],
    ids=["on/off", "heater", "demand cap", "room"],
)
def test_the_tuned_rules_hold_up_beside_the_thermostat(quick_search, env_id, keywords):
    envs = gym.make_vec(env_id, 128, episode_hours=3, **keywords)
    scores = {
        name: play(envs, make(name, envs), range(128)).scores for name in ("thermostat", "schedule", "pid", "off")
    }
    mean = {name: each["return"].mean() for name, each in scores.items()}
    assert mean["schedule"] > mean["thermostat"] - 0.01 * abs(mean["thermostat"])
    assert mean["pid"] > mean["thermostat"] - 0.15 * abs(mean["thermostat"])
    assert not scores["off"]["starts"].any()
