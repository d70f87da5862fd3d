import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermogym
from thermogym.agents import make
from thermogym.agents.rollout import play, play_in_turn
from thermogym.errors import InputError
from thermogym.plants.fridge.rules import FridgeThermostat as Thermostat

FRIDGE = "thermogym/Fridge-v0"
SETTINGS = {
    **{"fresh_setpoint": 3.0, "fresh_deadband_k": 2.0, "freezer_setpoint": -20.0, "freezer_deadband_k": 2.0},
    **{"compressor_for_fresh": 0.5, "compressor_for_freezer": 0.8},
    **{"fresh_fan_called": 0.6, "fresh_fan_idle": 0.0, "freezer_fan_called": 0.9, "freezer_fan_idle": 0.4},
}


@pytest.fixture(scope="module")
def env():
    return gym.make(FRIDGE, episode_hours=1)


def observing(task, **readings):
    return np.array([(readings.get(r.name, r.centre) - r.centre) / r.scale for r in task.observations], np.float32)


def levels(agent, names, *sequence):
    """What the agent asks for at each of a sequence of readings."""
    state, asked = None, []
    for values in sequence:
        action, state = agent.predict(observing(agent.task, **dict(zip(names, values, strict=True))), state)
        pairs = zip(agent.task.controls, action, strict=True)
        asked.append({c.name: round(float((a > c.threshold) * c.running_level(np, a)), 3) for c, a in pairs})
    return asked


def rewired(*controls, **draws):
    """The household fridge with other controls, each an on/off list of the inputs that it drives."""
    model = thermogym.load_model("fridge/household")
    described = [{"name": each[0], "drives": dict.fromkeys(each, 1.0), "range": [1, 1]} for each in controls]
    inputs = [name for each in controls for name in each]
    return replace(
        model,
        structure=model.structure | {"inputs": inputs},
        task=model.task | {"controls": described, "defrost": None},
        draws=model.draws | {name: np.full(model.draw_count, value) for name, value in draws.items()},
    )


def test_thermostat_switches_with_hysteresis(env):
    agent = Thermostat(env.unwrapped.task, SETTINGS)
    asked = levels(
        agent, ("fresh_temp", "freezer_temp"), (3.9, -20), (4.1, -20), (2.1, -18.9), (1.9, -20.9), (3, -21.1)
    )
    assert [(each["compressor"], each["fresh_fan"], each["freezer_fan"]) for each in asked] == [
        (0, 0, 0.4),
        (0.5, 0.6, 0.4),
        (0.8, 0.6, 0.9),
        (0.8, 0, 0.9),
        (0, 0, 0.4),
    ]


def test_paper_lets_the_freezer_alone_switch_the_compressor(env):
    sequence = (9, -16.6), (4, -16.4), (2.9, -19.4), (4.9, -19.4), (5.1, -19.4), (5.1, -19.6)
    asked = levels(make("paper", env), ("fresh_temp", "freezer_temp"), *sequence)
    assert [each["compressor"] for each in asked] == [each["freezer_fan"] for each in asked] == [0, 1, 1, 1, 1, 0]
    assert [each["fresh_fan"] for each in asked] == [0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize(("share", "opened"), [(0.8, 1), (0.2, 0)])
def test_paper_points_the_valve_at_the_warm_compartment(share, opened):
    model = rewired(["compressor"], ["valve"], fresh_valve_share=share, freezer_valve_share=1 - share)
    asked = levels(make("paper", gym.make(FRIDGE, model=model)), ("fresh_temp", "freezer_temp"), (6, -15), (2, -15))
    assert [each["valve"] for each in asked] == [opened, 1 - opened]


@pytest.mark.parametrize("name", ["thermostat", "paper"])
def test_a_heater_runs_when_cold_and_never_with_the_compressor(name):
    heater = {"heater_w": 50.0, "heater_power_w": 50.0, "heater_w_per_k": 2.0, "heater_j_per_k": 400.0}
    env = gym.make(FRIDGE, model=rewired(["compressor"], ["heater"], **heater), episode_hours=1)
    sweep = [(temp, -30) for temp in (*range(-4, 10), *range(10, -5, -1))]
    asked = levels(make(name, env), ("fresh_temp", "freezer_temp"), *sweep)
    assert asked[0] == asked[-1] == {"compressor": 0, "heater": 1}
    assert not asked[len(asked) // 2]["heater"]
    assert not any(each["compressor"] and each["heater"] for each in asked)


@pytest.mark.parametrize(
    "model",
    [
        "cold-room",
        "fermenter",
        "paper",
        rewired(["compressor"]),
        rewired(["compressor", "freezer_fan"], ["fresh_fan"]),
        rewired(["compressor"], ["freezer_fan", "fresh_fan"]),
        rewired(["compressor"], ["valve"], fresh_valve_share=0.1, freezer_valve_share=0.7),
    ],
    ids=["one compartment", "heater", "Eq. 12", "no fans", "merged", "merged fans", "valve"],
)
def test_the_tuned_thermostat_beats_the_untuned_agents_on_any_plant(model):
    envs = gym.make_vec(FRIDGE, 64, model=model, episode_hours=2)
    mean = {n: play(envs, make(n, envs), range(64)).scores["return"].mean() for n in ("thermostat", "paper", "random")}
    assert mean["thermostat"] > max(mean["paper"], mean["random"])


@pytest.mark.parametrize("actions", ["continuous", "discrete"])
@pytest.mark.parametrize("name", ["thermostat", "pid", "paper", "random", "off"])
def test_a_batch_acts_as_its_episodes_do_alone(name, actions):
    envs = gym.make_vec(FRIDGE, 3, episode_hours=1, actions=actions)
    env, agent = gym.make(FRIDGE, episode_hours=1, actions=actions), make(name, envs)
    together, alone = play(envs, agent, [5, 6, 7], 3), play_in_turn(env.unwrapped, agent, [5, 6, 7], 3)
    np.testing.assert_allclose(together.steps["compressor"], alone.steps["compressor"])
    np.testing.assert_allclose(together.scores["return"], alone.scores["return"])
    assert env.action_space.contains(agent.predict(env.reset(seed=0)[0])[0])


@given(st.sampled_from(["thermostat", "pid", "paper", "random", "off"]), st.integers(0, 2**31), st.booleans())
def test_episode_start_forgets_that_episode_only(env, name, seed, flag):
    agent = make(name, env)
    before, now = np.random.default_rng(seed).uniform(-1.5, 1.5, (2, 2, *env.observation_space.shape))
    _, state = agent.predict(before)
    actions, _ = agent.predict(now, state, np.array([flag, not flag]))
    expected = np.where([[flag], [not flag]], agent.predict(now)[0], agent.predict(now, state)[0])
    np.testing.assert_array_equal(actions, expected)


def test_random_is_uniform_and_differs_between_episodes_and_steps():
    envs = gym.make_vec(FRIDGE, 2000)
    agent, observations = make("random", envs), envs.reset(seed=0)[0]
    first, state = agent.predict(observations)
    both = np.hstack([first, agent.predict(observations, state)[0]])
    np.testing.assert_allclose(np.quantile(both, [0, 0.25, 0.5, 0.75, 1]), [-1, -0.5, 0, 0.5, 1], atol=0.05)
    np.testing.assert_allclose(np.corrcoef(both.T), np.eye(6), atol=0.08)


def test_bad_arguments_are_named(env):
    agent, size = make("paper", env), env.observation_space.shape[0]
    with pytest.raises(InputError, match="Did you mean 'thermostat'"):
        make("thermostate", env)
    with pytest.raises(InputError, match="needs a thermogym environment"):
        make("paper", gym.make("Pendulum-v1"))
    with pytest.raises(InputError, match="has shape"):
        agent.predict(np.zeros(3))
    with pytest.raises(InputError, match="must be finite"):
        agent.predict(np.full(size, np.nan))
    with pytest.raises(InputError, match="batch of 2"):
        agent.predict(np.zeros((2, size)), agent.predict(np.zeros(size))[1])


def test_shipped_agents_run_on_numpy_alone():
    program = """
import sys, gymnasium, thermogym
env = gymnasium.make("thermogym/Fridge-v0", episode_hours=0.5)
for name in thermogym.agents.names("fridge", planners=False):
    env.step(thermogym.agents.make(name, env).predict(env.reset(seed=0)[0])[0])
print(sorted({"jax", "torch", "pandas", "matplotlib", "scipy"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
