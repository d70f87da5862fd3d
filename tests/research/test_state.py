import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.errors import InputError

FRIDGE, ROOM, DX = "thermogym/Fridge-v0", "thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"
each_plant = pytest.mark.parametrize("env_id", [FRIDGE, ROOM, DX])
EVERYTHING = {"scenario": "faulty", "actions": "setpoint", "decision_s": 1800}


def future(env, steps=12):
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, env.action_space.shape[-1]))
    results = [env.step(np.broadcast_to(action, env.action_space.shape)) for action in actions]
    return np.array([np.concatenate([seen, np.array(reward)[..., None]], axis=-1) for seen, reward, *_ in results])


@each_plant
@pytest.mark.parametrize("keywords", [{}, EVERYTHING])
def test_a_state_gives_the_same_future_here_in_a_copy_and_in_a_batch(env_id, keywords):
    env, envs = gym.make(env_id, **keywords).unwrapped, gym.make_vec(env_id, 3, **keywords)
    env.reset(seed=1, options={"start_hour": 7})
    seen = future(env)[-1, :-1]
    state = pickle.loads(pickle.dumps(env.get_state()))
    expected = future(env)
    env.reset(seed=2)
    np.testing.assert_allclose(env.set_state(state), seen, atol=1e-6)
    twin = copy.deepcopy(env)
    envs.set_state(state)
    for found in (future(env), future(twin), *future(envs).swapaxes(0, 1)):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("env_id", "outside"), [(FRIDGE, "ambient_temp"), (ROOM, "outdoor_temp"), (DX, "outdoor_temp")]
)
def test_a_new_seed_keeps_the_present_and_changes_the_future(env_id, outside):
    keywords = {"ambient": {"day_sd_k": 2.0}} if env_id == FRIDGE else {}
    env, envs = gym.make(env_id, **keywords).unwrapped, gym.make_vec(env_id, 200, **keywords)
    env.reset(seed=1)
    now = env.readings(future(env, 80)[-1, :-1])
    state, true = env.get_state(), env.hidden_state
    forked = envs.readings(envs.set_state(state, seed=0))
    assert {name: values[7] for name, values in envs.hidden_state.items()} == true
    for name in (outside, "hour_sin", "price", *({"next_defrost_h", "process_w", "solar"} & now.keys())):
        assert forked[name] == pytest.approx(now[name], rel=1e-4, abs=1e-4)
    ahead = envs.readings(future(envs, 100)[..., :-1])
    spread_k = ahead[outside].std(axis=1)
    assert 0 < spread_k[0] < spread_k[-1] / 3
    assert np.ptp(ahead["hour_sin"], axis=1).max() == 0

    env.set_state(state, seed=7)
    assert env.readings(future(env, 100)[:, :-1])[outside] == pytest.approx(ahead[outside][:, 7])
    again = env.get_state()
    before = env.readings(env.set_state(again))[outside]
    assert env.readings(env.set_state(again, seed=8))[outside] == pytest.approx(before)


def test_the_episodes_own_seed_does_not_give_its_future_away():
    env = gym.make(FRIDGE).unwrapped
    env.reset(seed=0)
    state, true = env.get_state(), future(env)
    env.set_state(state, seed=0)
    assert not np.allclose(future(env), true, atol=1e-3)


def test_a_state_of_another_environment_is_refused():
    env = gym.make(FRIDGE).unwrapped
    env.reset(seed=0)
    envs = gym.make_vec(FRIDGE, 2)
    envs.reset(seed=0)
    for other, state in (
        (gym.make(FRIDGE, model="paper").unwrapped, env.get_state()),
        (env, envs.get_state()),
        (env, {}),
    ):
        with pytest.raises(InputError, match="state"):
            other.set_state(state)


def test_it_starts_from_given_temperatures_in_every_driver():
    options = {"state": {"fresh_temp": 12, "fresh_contents_temp": 8}}
    env, fenv = gym.make(FRIDGE).unwrapped, thermogym.make_jax(FRIDGE)
    env.reset(seed=0)
    usual, (seen, _) = env.hidden_state, env.reset(seed=0, options=options)
    assert env.hidden_state == pytest.approx(usual | options["state"])
    assert env.readings(seen)["fresh_temp"] == pytest.approx(12, abs=0.5)
    np.testing.assert_allclose(fenv.reset(0, options=options)[0], seen, atol=1e-5)
    envs = gym.make_vec(FRIDGE, 2)
    envs.reset(seed=[1, 0], options={"state": {"fresh_temp": [12, None]}})
    assert envs.hidden_state["fresh_contents_temp"] == pytest.approx([12, usual["fresh_contents_temp"]])
    for bad in ({"fresh": 3}, {"fresh_temp": 500}, {"total_cost": 0}):
        with pytest.raises(InputError, match=next(iter(bad))):
            env.reset(options={"state": bad})


@each_plant
def test_a_start_in_the_options_is_that_of_the_keywords_for_one_episode(env_id):
    start = {"start_day": 2, "start_hour": 15}
    env, usual, fixed = (gym.make(env_id, scenario="time-of-use", **each) for each in ({}, {}, start))
    for options, twin in ((start, fixed), (None, usual)):
        np.testing.assert_array_equal(env.reset(seed=4, options=options)[0], twin.reset(seed=4)[0])
        np.testing.assert_array_equal(future(env), future(twin))


def test_hidden_state_refuses_changes():
    env, envs = gym.make(FRIDGE).unwrapped, gym.make_vec(FRIDGE, 2)
    env.reset(), envs.reset()
    with pytest.raises(TypeError, match="set_state"):
        env.hidden_state["fresh_temp"] = 12
    with pytest.raises(ValueError, match="read-only"):
        envs.hidden_state["fresh_temp"][0] = 12
    assert pickle.loads(pickle.dumps(env.hidden_state)) == env.hidden_state


def test_a_chart_goes_back_with_the_state():
    env = gym.make(FRIDGE, render_mode="rgb_array").unwrapped
    env.reset(seed=0)
    future(env, 5)
    state, frame = env.get_state(), env.render()
    future(env, 5)
    env.set_state(state)
    np.testing.assert_array_equal(env.render(), frame)
    env.reset(seed=0)
    env.set_state(state)
    future(env, 5)
    assert env.render().shape == frame.shape
