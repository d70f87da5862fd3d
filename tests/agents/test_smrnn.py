import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from thermogym.agents import make
from thermogym.agents.rollout import play, play_in_turn
from thermogym.errors import InputError
from thermogym.model_zoo import load_smrnn
from thermogym.plants.room.smrnn import index_gap
from thermogym.plants.room.smrnn_agents import SHIPPED

ROOM = "thermogym/PCMRoom-v0"


@pytest.fixture(scope="module")
def env():
    return gym.make(ROOM, episode_hours=6)


def observing(task, indoor_temp, outdoor_temp):
    readings = {"indoor_temp": indoor_temp, "outdoor_temp": outdoor_temp, "outdoor_rh": 60.0}
    return np.array([(readings.get(r.name, r.centre) - r.centre) / r.scale for r in task.observations])


def runs(agent, *sequence):
    """Whether it cools, at each of a sequence of indoor and outdoor temperatures."""
    state, asked = None, []
    for temps in sequence:
        action, state = agent.predict(observing(agent.task, *temps), state)
        asked.append({-1.0: False, 1.0: True}[action.item()])
    return asked


# At 60% humidity, D is 0.78 of the difference between outdoors and indoors.
@pytest.mark.parametrize(
    ("sequence", "literal", "guarded"),
    [
        ([(27.2, 38), (27.75, 38), (28.3, 38), (27.75, 38), (27.2, 38)], [0, 0, 1, 0, 0], [0, 0, 1, 1, 0]),
        ([(26, 28.9), (26, 28.2), (26, 28.9), (26, 29.6)], [0, 1, 0, 0], [0, 1, 1, 0]),
        ([(24.3, 20), (24.7, 20), (24.3, 20), (23.9, 20), (15, 16)], [1, 1, 1, 1, 1], [0, 1, 1, 0, 0]),
    ],
    ids=["temperature", "index", "floor"],
)
def test_the_rule_and_its_guard(env, sequence, literal, guarded):
    assert runs(make("smrnn-paper", env), *sequence) == literal
    assert runs(make("smrnn", env), *sequence) == guarded


def test_in_closed_loop_it_spikes_as_the_studys_network_does(env):
    agent, (observation, _), state, seen, asked = make("smrnn-paper", env), env.reset(seed=3), None, [], []
    for _ in range(agent.task.episode_steps):
        now = agent.task.readings(observation)
        seen.append([now["indoor_temp"], index_gap(now["outdoor_temp"], now["outdoor_rh"], now["indoor_temp"])])
        action, state = agent.predict(observation, state)
        observation, *_ = env.step(action)
        asked.append(action.item() > 0)
    predicted, hidden = load_smrnn(SHIPPED).follow(np.array(seen), np.arange(len(seen)) == 0)
    assert 0 < sum(asked) < len(asked)
    assert asked == ((predicted[:, 0] >= 28) | (predicted[:, 1] <= 2)).tolist()
    np.testing.assert_allclose(np.ravel(state[2:]), hidden[-1].ravel())


@pytest.mark.parametrize("actions", ["continuous", "discrete"])
def test_a_batch_acts_as_its_episodes_do_alone(actions):
    keywords = {"episode_hours": 12, "actions": actions}
    envs, env = gym.make_vec(ROOM, 3, **keywords), gym.make(ROOM, **keywords)
    agent = make("smrnn", envs)
    together, alone = play(envs, agent, [5, 6, 7], 3), play_in_turn(env.unwrapped, agent, [5, 6, 7], 3)
    assert set(together.steps["cooling"].ravel()) == {0.0, 1.0}
    np.testing.assert_array_equal(together.steps["cooling"], alone.steps["cooling"])


def test_episode_start_forgets_that_episode_only(env):
    agent = make("smrnn", env)
    hot, between = (np.tile(observing(agent.task, temp, 38), (2, 1)) for temp in (28.5, 27.6))
    actions, state = agent.predict(between, agent.predict(hot)[1], np.array([True, False]))
    assert actions.ravel().tolist() == [-1, 1]
    assert (np.array(state) == agent.predict(between)[1]).all(axis=0).tolist() == [True, False]


def test_the_literal_rule_chills_a_room_in_mild_weather_and_the_guard_stops_it():
    envs = gym.make_vec(ROOM, 8, model="nc", scenario="mild", episode_hours=24)
    literal, guarded = (play(envs, make(name, envs), range(8), 8) for name in ("smrnn-paper", "smrnn"))
    assert literal.steps["indoor_temp"].min() < 17
    assert guarded.steps["indoor_temp"].min() > 20
    assert literal.scores["ac_hours"].mean() > guarded.scores["ac_hours"].mean()


def test_on_shorter_steps_it_dwells_for_ten_minutes():
    agent = make("smrnn", gym.make(ROOM, step_s=200))
    assert runs(agent, (30, 38), *[(25, 38)] * 3, *[(30, 38)] * 3) == [1, 1, 1, 0, 0, 0, 1]


def test_where_it_does_not_fit_it_is_refused():
    env = gym.make(ROOM, step_s=900)
    with pytest.raises(InputError, match="steps of 900 s"):
        make("smrnn", env)
    with pytest.raises(InputError, match="cooling, which this environment lacks"):
        make(SHIPPED, gym.make("thermogym/Fridge-v0"))


def test_a_studys_folder_is_an_agent_with_its_own_thresholds(env, tmp_path):
    network = load_smrnn(SHIPPED)
    replace(network, training=network.training | {"hot_temp": 26}).write(tmp_path)
    assert runs(make(tmp_path, env), (25, 38), (26.5, 38)) == [0, 1]
    for changed, message in (
        ({"training": network.training | {"hot_temp": 55}}, "crosses the threshold"),
        ({"series": ("a", "b")}, "lacks the indoor series"),
    ):
        replace(network, **changed).write(tmp_path)
        with pytest.raises(InputError, match=message):
            make(tmp_path, env)


def test_it_runs_on_numpy_alone():
    program = f"""
import sys, gymnasium as gym, thermogym
env = gym.make("{ROOM}")
thermogym.agents.make("smrnn", env).predict(env.reset(seed=0)[0])
print(sorted({{"jax", "torch", "pandas", "scipy"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"
