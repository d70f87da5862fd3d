import pickle
from itertools import product
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from thermogym import agents, bench
from thermogym.agents.rollout import play, play_in_turn
from thermogym.errors import InputError
from thermogym.physics import noise
from thermogym.seeds import VALIDATION

FRIDGE, SEEDS = "thermogym/Fridge-v0", VALIDATION[:10]
SMALL = {
    "model": "fermenter",
    "actions": "discrete",
    "step_s": 1200,
    "episode_hours": 2,
    "start_hour": 15,
    "bands": {"fresh_temp": (15.85, 16.15)},
    "scenario": "time-of-use",
}


def returns(envs, name):
    return play(envs, agents.make(name, envs), SEEDS).scores["return"]


@pytest.fixture(scope="module")
def envs():
    return gym.make_vec(FRIDGE, len(SEEDS), **SMALL)


@pytest.fixture(scope="module")
def played(envs):
    """What MPC sees and does, as [step, episode], in another environment than it was made with."""
    agent = agents.make("mpc", gym.make(FRIDGE, **SMALL))
    observations, state, steps = envs.reset(seed=SEEDS)[0], None, []
    for _ in range(envs.task.episode_steps):
        actions, state = agent.predict(observations, state)
        steps.append((observations, actions))
        observations = envs.step(actions)[0]
    seen, actions = map(np.array, zip(*steps, strict=True))
    assert len({each.tobytes() for each in actions.T}) > 1
    return seen, actions


def test_the_oracle_finds_the_best_of_all_4096_plans(envs, monkeypatch):
    plans = np.array(list(product(range(4), repeat=6)))
    every, ranked = gym.make_vec(FRIDGE, len(plans), **SMALL), []
    for seed in SEEDS:
        every.reset(seed=[seed] * len(plans))
        ranked.append(np.sort(sum(every.step(actions)[1] for actions in plans.T)))
    second, best = np.transpose(ranked)[-2:]
    # The usual beam can drop the best path, which a wider one keeps.
    found = returns(envs, "oracle")
    assert (found > second - 0.02).all() and np.sum(abs(found - best) > 0.02) <= 1
    monkeypatch.setattr("thermogym.agents.planning.oracle.WIDTH", 192)
    assert returns(envs, "oracle") == pytest.approx(best, abs=0.02)


def test_mpc_comes_between_the_thermostat_and_the_oracle(envs):
    thermostat, mpc, oracle = (returns(envs, name).mean() for name in ("thermostat", "mpc", "oracle"))
    assert thermostat < mpc <= oracle


@pytest.mark.parametrize("name", ["mpc", "oracle"])
def test_one_agent_plays_episodes_in_turn_as_it_does_in_a_batch(envs, name):
    env = gym.make(FRIDGE, **SMALL)
    in_turn = play_in_turn(env.unwrapped, agents.make(name, env), SEEDS[7:]).scores["return"]
    assert in_turn == pytest.approx(returns(envs, name)[7:], abs=1e-9)


def test_mpc_acts_on_observations_alone(played, monkeypatch):
    other = gym.make_vec(FRIDGE, len(SEEDS), **SMALL)
    other.reset(seed=0, options={"draw": 0})
    agent, state = pickle.loads(pickle.dumps(agents.make("mpc", other))), None
    # No noise can be drawn now, with any key.
    monkeypatch.delattr(noise, "mix")
    for observations, actions in zip(*played, strict=True):
        again, state = agent.predict(observations, state)
        assert again.tolist() == actions.tolist()


def test_mpc_restarts_one_episode_of_a_batch(envs, played):
    (seen, actions), agent, state = played, agents.make("mpc", envs), None
    for step in range(6):
        late = step - 2 if step >= 2 else step
        both, state = agent.predict([seen[late, 1], seen[step, 0]], state, episode_start=[late == 0, step == 0])
        assert both.tolist() == [actions[late, 1], actions[step, 0]]


def test_the_oracle_follows_a_pinned_draw_and_refuses_what_it_did_not_plan():
    env = gym.make(FRIDGE, **SMALL)
    agent = agents.make("oracle", env)
    with pytest.raises(InputError, match="once that is reset"):
        agent.predict(np.zeros(env.observation_space.shape))
    observation = env.reset(seed=0, options={"draw": 5})[0]
    observation = env.step(agent.predict(observation)[0])[0]
    observation = env.step(3 - agent.predict(observation)[0])[0]
    with pytest.raises(InputError, match="step 2 is not the one that the oracle planned for"):
        agent.predict(observation)


def test_bench_runs_planners_when_named():
    results = bench.run("fridge", agents=["mpc", "oracle"], episodes=4, **SMALL)
    assert not results.failures
    assert set(results.episodes.agent) == {"thermostat", "mpc", "oracle"}
    assert not {"mpc", "oracle"} & set(agents.names("fridge", planners=False))


def test_continuous_levels_are_planned_for_the_users_own_reward():
    def reward_fn(step):
        return -((step["compressor"] - 0.6) ** 2) - step["freezer_fan"] - 0.01 * step["violation_kh"]

    envs = gym.make_vec(FRIDGE, 2, model="paper", step_s=600, episode_hours=2, defrost=None, reward_fn=reward_fn)
    steps = play(envs, agents.make("oracle", envs), SEEDS[:2], 2).steps
    assert steps["compressor"] == pytest.approx(0.6, abs=0.01)
    assert not steps["freezer_fan"].any()


def test_the_planners_beat_the_thermostat_in_a_fitted_room():
    model = Path(__file__).parents[1] / "released" / "4bc2c5b" / "models" / "room"
    keywords = {"model": model, "scenario": "time-of-use", "start_hour": 12, "episode_hours": 8}
    envs = gym.make_vec("thermogym/PCMRoom-v0", len(SEEDS), **keywords)
    thermostat, mpc, oracle = (returns(envs, name).mean() for name in ("thermostat", "mpc", "oracle"))
    assert thermostat < mpc <= oracle
