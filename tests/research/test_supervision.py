"""Set points, held actions and constraints."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

import thermogym
from thermogym.errors import InputError

FRIDGE, ROOM, DX = "thermogym/Fridge-v0", "thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"
each_plant = pytest.mark.parametrize("env_id", [FRIDGE, ROOM, DX])
MODELS = [(plant.env_id, model) for plant in thermogym.registered_plants().values() for model in plant.models]


@each_plant
def test_a_held_action_is_that_action_repeated(env_id):
    held, plain = gym.make(env_id, decision_s=1800, scenario="time-of-use"), gym.make(env_id, scenario="time-of-use")
    repeats = round(1800 / plain.unwrapped.task.step_s)
    assert held.spec.max_episode_steps * repeats == plain.spec.max_episode_steps
    held.reset(seed=0), plain.reset(seed=0), held.action_space.seed(0)
    for _ in range(held.unwrapped.task.episode_steps):
        seen, reward, _, truncated, info = held.step(action := held.action_space.sample())
        observations, rewards, _, _, infos = zip(*(plain.step(action) for _ in range(repeats)), strict=True)
        np.testing.assert_allclose(seen, observations[-1], atol=1e-6)
        assert reward == pytest.approx(sum(rewards))
        for name, joined in (("cost", sum), ("constraint", sum), ("power_w", np.mean), ("starts", sum)):
            assert info[name] == pytest.approx(joined([each[name] for each in infos]))
    assert truncated and info["kpis"] == pytest.approx(infos[-1]["kpis"])


@pytest.mark.parametrize(("env_id", "model"), MODELS)
def test_the_temperature_follows_its_set_point(env_id, model):
    envs = gym.make_vec(env_id, 2, model=model, actions="setpoint", decision_s=3600, episode_hours=48)
    task = envs.task
    control, (low, high) = task.controls[0], task.bands[task.controls[0].role]
    wanted = np.array([low + 0.3 * (high - low), high - 0.2 * (high - low)])
    # A heater's set point stays below the cooler's.
    action = task.action({c.name: wanted - 0.1 * c.sign for c in task.controls if c.role == control.role})
    envs.reset(seed=[0, 0])
    temps = np.array([envs.step(action)[4][control.role] for _ in range(48)])[12:].mean(axis=0)
    assert np.abs(temps - wanted).max() < 0.4 * (high - low)
    assert np.diff(temps) > 0.3 * np.diff(wanted)


def test_its_usual_set_point_gives_the_logged_thermostat():
    inside, outside = (gym.make(FRIDGE, model="kegerator", actions=each) for each in ("setpoint", "continuous"))
    agent, state = thermogym.agents.make("as-logged", outside), None
    inside.reset(seed=0)
    seen, _ = outside.reset(seed=0)
    for _ in range(300):
        action, state = agent.predict(seen, state)
        seen = outside.step(action)[0]
        np.testing.assert_allclose(inside.step(inside.unwrapped.task.action({}))[0], seen, atol=1e-5)


@each_plant
def test_every_driver_agrees_with_everything_on(env_id):
    name = "capacity_scale" if env_id == DX else "cooling_w"
    keywords = {"scenario": "faulty", "actions": "setpoint", "decision_s": 1800, "episode_hours": 6}
    keywords |= {"param_scale": {name: {"uniform": [0.8, 1.2]}}, "observe_params": [name]}
    env, fenv = gym.make(env_id, **keywords), thermogym.make_jax(env_id, **keywords)
    check_env(env.unwrapped, skip_render_check=True)
    venv, step = thermogym.make_sb3(env_id, 2, seed=5, constraint=True, **keywords), jax.jit(fenv.step)
    env.reset(seed=5), venv.reset(), env.action_space.seed(0)
    state = fenv.reset(5)[1]
    for _ in range(11):
        seen, reward, _, _, info = env.step(action := env.action_space.sample())
        on_jax, state, jax_reward, _, _, jax_info = step(state, action)
        on_sb3, sb3_rewards, _, infos = venv.step(np.stack([action] * 2))
        np.testing.assert_allclose([on_jax, on_sb3[0]], [seen] * 2, atol=2e-3)
        assert [jax_reward, sb3_rewards[0]] == pytest.approx([reward] * 2, rel=1e-3, abs=0.02)
        assert [jax_info["constraint"], infos[0]["constraint"]] == pytest.approx([info["constraint"]] * 2, abs=1e-3)


@pytest.mark.parametrize(("decision_s", "message"), [(200, "180 s steps"), (180 * 7, "decisions"), ("x", "number")])
def test_a_decision_must_fit_the_steps_and_the_episode(decision_s, message):
    with pytest.raises(InputError, match=message):
        gym.make(FRIDGE, decision_s=decision_s)


def test_the_constraint_counts_the_bands_and_a_cap_whatever_their_weights():
    env = thermogym.as_safety_env(gym.make(DX, scenario="demand-response", violation_weight=0, over_cap_weight=0))
    task, totals = env.unwrapped.task, np.zeros(3)
    env.reset(seed=0)
    for _ in range(task.episode_steps):
        _, _, cost, terminated, truncated, info = env.step(np.ones(3))
        totals += cost, info["violation_kh"], info["over_cap_kwh"] * 1000 / task.accounts.typical_power_w
    assert truncated and not terminated and totals.min() > 0
    assert totals[0] == pytest.approx(totals[1] + totals[2])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_batch_has_its_quantities_on_the_step_that_resets(mode):
    envs = thermogym.as_safety_env(gym.make_vec(FRIDGE, 2, episode_hours=0.1, autoreset_mode=mode))
    envs.reset(seed=0)
    infos = [envs.step(np.ones((2, 3)))[-1] for _ in range(4)]
    assert all(infos[0].keys() <= info.keys() for info in infos) and "kpis" not in infos[2]
    if mode == AutoresetMode.NEXT_STEP:
        assert not infos[2]["energy_kwh"].any() and infos[2]["price"] == pytest.approx(0.2)
        assert infos[2]["fresh_temp"] == pytest.approx(infos[3]["fresh_temp"], abs=1.0)
    else:
        np.testing.assert_array_equal(infos[1]["cost"], infos[1]["final_info"]["cost"])
