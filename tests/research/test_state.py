import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.errors import InputError
from thermogym.seeds import TEST, TRAINING, VALIDATION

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


def test_a_batch_that_took_one_state_goes_on_to_different_episodes():
    env, envs = gym.make(FRIDGE).unwrapped, gym.make_vec(FRIDGE, 50)
    env.reset(seed=0)
    envs.set_state(env.get_state())
    seeds = envs.reset()[1]["seed"]
    assert len(set(seeds)) == 50 and seeds[0] == env.reset()[1]["seed"]


def days_met(envs, **reset):
    envs.reset(**reset)
    task, episode = envs.progress.task, envs.progress.episode
    ticks = [task.clock.tick(episode.xp, episode, step) for step in (0.0, task.episode_steps - 1.0)]
    return set(task.clock.times_s[np.array(ticks, int)].ravel() // 86400 % 365)


@pytest.mark.parametrize("usual_hour, hour", [(0, 15), (15, 0), (15, "random")])
def test_a_start_in_the_options_keeps_to_the_days_of_the_seeds_use(usual_hour, hour):
    envs = gym.make_vec(FRIDGE, 2000, scenario="dynamic", step_s=3600, start_hour=usual_hour)
    for seeds in (TEST, VALIDATION, TRAINING):
        usual = days_met(envs, seed=seeds[0])
        assert days_met(envs, seed=seeds[0], options={"start_hour": hour}) <= usual
        assert envs.forecast(1)["price"][:, 0] == pytest.approx(envs.step(envs.action_space.sample())[4]["price"])
        envs.reset(options={"start_day": 3})
        assert days_met(envs) <= usual


def test_sb3_takes_lists_in_one_dict_of_options_and_its_returns_go_back_with_the_state():
    envs = thermogym.make_sb3(FRIDGE, 2, seed=0, episode_hours=0.2)
    envs.set_options({"params": {"cooling_w": [60, 80]}})
    envs.reset()
    assert [info["params"]["cooling_w"] for info in envs.reset_infos] == [60, 80]
    rewards, state = [envs.step(action := np.ones((2, 3)))[1]], envs.get_state()
    envs.step(action)
    envs.set_state(state)
    steps = [envs.step(action) for _ in range(3)]
    returns = sum(rewards + [step[1] for step in steps])
    assert [info["episode"]["r"] for info in steps[-1][3]] == pytest.approx(returns, rel=1e-5)


def test_gymnax_has_the_parameters_the_options_and_the_forecast():
    genv, env = thermogym.make_gymnax(FRIDGE), gym.make(FRIDGE).unwrapped
    options = {"params": {"cooling_w": 80}, "state": {"fresh_temp": 12}}
    seen, state = genv.reset(0, options=options)
    np.testing.assert_allclose(seen, env.reset(seed=0, options=options)[0], atol=1e-5)
    assert state.params["cooling_w"] == 80 and genv.parameters == env.parameters
    np.testing.assert_allclose(genv.forecast(state, 1)["ambient_temp"], env.forecast(1)["ambient_temp"], atol=1e-4)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: gym.make(FRIDGE, faults={"fresh_temp": [{"bias": 1}, {"start_h": 3}]}), "has no fault"),
        (lambda: gym.make(FRIDGE, faults={"fresh_temp": {"bias": 1, "start_h": np.array([1, 2])}}), "start_h"),
        (lambda: gym.make_vec(FRIDGE, 2).reset(options={"params": {"cooling_w": [60, [1, 2]]}}), "cooling_w"),
        (lambda: gym.make_vec(FRIDGE, 2).reset(options=[{}, {}]), "one dict"),
        (lambda: thermogym.as_safety_env(thermogym.make_jax(FRIDGE)), "make_vec"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()
