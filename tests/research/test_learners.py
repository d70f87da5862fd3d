from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym.agents import make, train
from thermogym.agents.rollout import play
from thermogym.errors import InputError
from thermogym.seeds import VALIDATION

FRIDGE = "thermogym/Fridge-v0"
SUPERVISED = {"actions": "setpoint", "decision_s": 900, "step_s": 300, "episode_hours": 6}
pytestmark = pytest.mark.filterwarnings("ignore:The agent")


@pytest.mark.parametrize(("algo", "steps"), [("gradient", 500_000), ("ppo", 100_000), ("sac", 2_000)])
def test_learners_train_on_set_points_and_refuse_other_actions(algo, steps, tmp_path):
    keywords = {"model": "cold-room", **SUPERVISED}
    learnt = train("fridge", tmp_path, algo=algo, steps=steps, **keywords).training
    envs = gym.make_vec(FRIDGE, 128, **keywords)
    ours = play(envs, make(tmp_path, envs), VALIDATION[:128]).scores["return"].mean()
    assert ours == pytest.approx(learnt["kept"]["validation_return"])
    if algo != "sac":
        envs.reset(seed=list(VALIDATION[:128]))
        assert ours > sum(envs.step(np.zeros((128, 1)))[1].mean() for _ in range(envs.task.episode_steps))
    with pytest.raises(InputError, match=r"actions=setpoint.*its action_kind is setpoint, not continuous"):
        make(tmp_path, gym.make(FRIDGE, **keywords | {"actions": "continuous"}))


def test_an_agent_of_several_models_runs_on_each_and_can_tell_them_apart(tmp_path):
    first = thermogym.load_model("cold-room")
    draws = first.draws | {"cooling_w": 2 * first.draws["cooling_w"]}
    second = replace(first, draws=draws, task=first.task | {"bands": {"fresh_temp": [0, 9]}})
    keywords = {"step_s": 300, "episode_hours": 2, "observe_params": ["cooling_w"]}
    agent = train("fridge", tmp_path, algo="ppo", model=["cold-room", second], steps=1, **keywords)
    both = [gym.make_vec(FRIDGE, 128, model=each, **keywords) for each in (first, second)]
    scores = [play(envs, make(tmp_path, envs), VALIDATION[:128]).scores["return"] for envs in both]
    assert np.mean(scores) == pytest.approx(agent.training["kept"]["validation_return"])
    # The second's median is the first's median and one scale more.
    seen = np.zeros((2, len(agent.task.observations)), np.float32)
    seen[1, -1] = 1
    np.testing.assert_allclose(make(tmp_path, both[1]).predict(seen[0])[0], agent.predict(seen[1])[0], atol=1e-7)
    assert not thermogym.bench.run("fridge", agents=[agent], model=second, episodes=2, **keywords).failures
    with pytest.raises(InputError, match="trained for another environment"):
        make(tmp_path, gym.make(FRIDGE, model=second, bands={"fresh_temp": [1, 9]}, **keywords))


def test_models_with_other_machines_are_refused(tmp_path):
    with pytest.raises(InputError, match="the model cold-room beside household: its observations are"):
        train("fridge", tmp_path, model=["household", "cold-room"])
