"""The rules and the planners with set points, held actions, faults and other parameters."""

import pickle
from itertools import product

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym import agents
from thermogym.agents.catalog import rules_of
from thermogym.agents.rollout import play
from thermogym.agents.rules.closed_loop import ClosedLoop
from thermogym.errors import InputError
from thermogym.seeds import VALIDATION

FRIDGE, ROOM, DX = "thermogym/Fridge-v0", "thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"
MODELS = [(plant.env_id, model) for plant in thermogym.registered_plants().values() for model in plant.models]
SEEDS, SETPOINTS = VALIDATION[:8], {"actions": "setpoint", "decision_s": 1800}
AFTERNOON = {"scenario": "time-of-use", "start_hour": 12, "episode_hours": 10}


def returns(envs, name):
    return play(envs, agents.make(name, envs), SEEDS).scores["return"]


@pytest.mark.parametrize(
    ("env_id", "name", "keywords"),
    [
        (ROOM, "schedule", SETPOINTS),
        (DX, "pid", SETPOINTS | {"faults": {"sensors": {"dropout": 0.3}}}),
        (FRIDGE, "pid", {"decision_s": 900, "actions": "discrete"}),
        (FRIDGE, "thermostat", {"decision_s": 900, "reward_fn": lambda step: -(step["cost"] ** 2) * 1e6}),
    ],
)
def test_the_compiled_loop_holds_actions_as_the_environment_does(env_id, name, keywords):
    envs = gym.make_vec(env_id, len(SEEDS), **AFTERNOON, **keywords)
    rule = rules_of(env_id, envs.task)[name]
    settings = {knob: each.value(np.array([0.4])) for knob, each in rule.knobs(envs.task).items()}
    played = play(envs, rule(envs.task, settings), SEEDS).scores["return"]
    assert ClosedLoop(rule, envs.task, list(settings)).returns(settings, SEEDS)[0] == pytest.approx(played, rel=1e-4)


@pytest.mark.parametrize(("env_id", "model"), MODELS)
def test_an_untuned_inner_thermostat_holds_the_band_without_short_cycling(env_id, model):
    envs = gym.make_vec(env_id, 4, model=model, actions="setpoint", episode_hours=24)
    task = envs.task
    if task.model.task.get("thermostat"):
        assert "as-logged" in agents.names(envs)
        return
    envs.reset(seed=0)
    kpis = [envs.step(np.tile(task.action({}), (4, 1))) for _ in range(task.episode_steps)][-1][4]["kpis"]
    assert kpis["violation_kh"].mean() < 0.2 and kpis["starts"].mean() < 3 * 24


def test_as_logged_keeps_the_logs_schedule_through_set_points():
    inside, outside = (gym.make_vec(ROOM, len(SEEDS), model="house", actions=a) for a in ("setpoint", "continuous"))
    assert np.ptp(inside.task.model.task["thermostat"]["loops"][0]["schedule_k"]) > 0.5
    assert returns(inside, "as-logged") == pytest.approx(returns(outside, "as-logged"), rel=1e-4)


def test_off_sends_heating_and_cooling_opposite_ways():
    env = gym.make(FRIDGE, model="fermenter", actions="setpoint")
    cooling, heating = env.unwrapped.task.levels(agents.make("off", env).predict(env.reset(seed=0)[0])[0])
    low, high = env.unwrapped.task.bands["fresh_temp"]
    assert heating <= low - 1 and cooling >= high + 1


def test_agents_that_switch_machines_are_left_out_and_say_why():
    env = gym.make(FRIDGE, actions="setpoint")
    assert agents.names(env, planners=False) == ["thermostat", "schedule", "pid", "random", "off"]
    assert agents.names(gym.make(FRIDGE)) == agents.names(FRIDGE)
    held = agents.names(gym.make(FRIDGE, decision_s=900))
    assert "paper" in held and "ppo" not in held
    for name, message in (("paper", "switches the machines itself"), ("ppo", "trained for another")):
        with pytest.raises(InputError, match=message):
            agents.make(name, env)


@pytest.mark.parametrize("env_id", [FRIDGE, ROOM, DX])
def test_with_set_points_mpc_comes_between_the_thermostat_and_the_oracle(env_id):
    envs = gym.make_vec(env_id, len(SEEDS), scenario="time-of-use", episode_hours=24, **SETPOINTS)
    thermostat, mpc, oracle = (returns(envs, name) for name in ("thermostat", "mpc", "oracle"))
    assert thermostat.mean() < mpc.mean() < oracle.mean() and (oracle >= thermostat - 1e-6).all()


def test_the_oracle_finds_the_best_held_actions_for_a_late_and_weak_machine():
    keywords = {"model": "fermenter", "actions": "discrete", "step_s": 600, "decision_s": 1800, "episode_hours": 2.5}
    keywords |= {"faults": {"compressor": {"delay": 600, "capacity": 0.7}}, "bands": {"fresh_temp": (15.85, 16.15)}}
    keywords |= {"param_scale": {"cooling_w": {"uniform": [0.7, 1.3]}}}
    plans = np.array(list(product(range(4), repeat=5)))
    every, best = gym.make_vec(FRIDGE, len(plans), **keywords), []
    for seed in SEEDS:
        every.reset(seed=[seed] * len(plans))
        best.append(max(sum(every.step(actions)[1] for actions in plans.T)))
    assert returns(gym.make_vec(FRIDGE, len(SEEDS), **keywords), "oracle") == pytest.approx(best, abs=0.02)


def test_mpc_survives_all_faults_whether_it_expects_them_or_not():
    faults = {
        "fresh_temp": {"bias": 1, "drift": 2, "noise": 0.3, "dropout": 0.3},
        "freezer_temp": {"stuck": True},
        "compressor": {"delay": 400, "capacity": 0.5},
        "fresh_fan": {"stuck": 0},
    }
    sound, faulty = (gym.make_vec(FRIDGE, 2, episode_hours=4, faults=each, **SETPOINTS) for each in ({}, faults))
    # Copies have no environment to take forecasts from.
    both, states = [pickle.loads(pickle.dumps(agents.make("mpc", each))) for each in (sound, faulty)], [None, None]
    seen = faulty.reset(seed=0)[0]
    for _ in range(faulty.task.episode_steps):
        actions, states = zip(*(a.predict(seen, state) for a, state in zip(both, states, strict=True)), strict=True)
        assert np.isfinite(actions).all()
        seen = faulty.step(actions[1])[0]


def test_mpc_beats_the_thermostat_under_faults():
    envs = gym.make_vec(DX, len(SEEDS), model="nist", scenario="faulty")
    thermostat, mpc = (play(envs, agents.make(name, envs), SEEDS).scores for name in ("thermostat", "mpc"))
    assert mpc["return"].mean() > thermostat["return"].mean()


def test_mpc_allows_for_the_noise_that_the_inner_thermostat_reads():
    envs = gym.make_vec(ROOM, len(SEEDS), actions="setpoint", episode_hours=24)
    assert (returns(envs, "mpc") > returns(envs, "thermostat")).all()


def test_the_oracle_plans_for_what_resets_options_ask():
    def earned(keywords, options):
        envs = gym.make_vec(FRIDGE, 2, model="kegerator", scenario="time-of-use", episode_hours=4, **keywords)
        oracle, seen, total = agents.make("oracle", envs), envs.reset(seed=0, options=options)[0], 0.0
        for _ in range(envs.task.episode_steps):
            seen, rewards, *_ = envs.step(oracle.predict(seen)[0])
            total += rewards
        with pytest.raises(InputError, match="set_state with a seed"):
            oracle.predict(envs.set_state(envs.get_state(), seed=1))
        return total

    asked = {"param_scale": {"cooling_w": 0.7}, "start_hour": 14}
    assert earned({}, asked) == pytest.approx(earned(asked, None), rel=0.02)
    assert (earned(asked, {"state": {"fresh_temp": 15}}) < earned(asked, None)).all()
