import json
import shutil
import sys

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy

import thermogym
from thermogym import seeds
from thermogym.agents import make, train
from thermogym.agents.learning import dqn, ppo, sac
from thermogym.agents.learning.checkpoint import Checkpoint
from thermogym.agents.learning.lesson import forfeit
from thermogym.agents.learning.sb3_envs import TrainingEnvs
from thermogym.agents.network import Network
from thermogym.agents.rollout import play
from thermogym.envs.batch import Batch
from thermogym.errors import InputError, ThermogymError
from thermogym.tasks import make_task

FRIDGE, DX, ROOM = "thermogym/Fridge-v0", "thermogym/DXUnit-v0", "thermogym/PCMRoom-v0"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "agent"
    train("fridge", folder, algo="ppo", scenario=["default", "time-of-use"], steps=45_000, seed=3, episode_hours=6)
    return folder


def test_training_improves_and_saves_its_best_checkpoint(trained):
    record = json.loads((trained / "agent.json").read_text())["training"]
    curve = list(record["validation_returns"].values())
    assert max(curve) > curve[0]
    assert np.genfromtxt(trained / "curve.csv", delimiter=",", names=True)["validation_return"] == pytest.approx(
        curve, abs=0.01
    )
    returns = []
    for scenario in record["scenarios"]:
        envs = gym.make_vec(FRIDGE, 128, scenario=scenario, episode_hours=6)
        returns.append(play(envs, make(trained, envs), seeds.VALIDATION[:128]).scores["return"])
    assert np.mean(returns) == pytest.approx(max(curve), abs=0.01)


@pytest.mark.parametrize(("reward_fn", "kept"), [(None, 2), (lambda step: step["reward"], 1)])
def test_a_checkpoint_cannot_win_by_violating_more_than_the_thermostat(reward_fn, kept):
    task = make_task("fridge", reward_fn=reward_fn)
    run, thermostats = Checkpoint({}, {1: -300.0, 2: -305.0, 3: -306.0}), {"violation_kh": np.array([0.0, 0.2])}
    for done, violation_kh in ((1, 0.12), (2, 0.09), (3, 0.0)):
        run.forfeits[done] = forfeit(task, {"violation_kh": np.full(2, violation_kh)}, thermostats)
    assert run.best_steps == kept


def test_the_seed_fixes_the_agent(tmp_path):
    first, again, other = (
        train("fridge", tmp_path / "a", algo="ppo", steps=1, seed=s, episode_hours=1).layers for s in (0, 0, 1)
    )
    np.testing.assert_array_equal(first[-1][0], again[-1][0])
    assert not np.allclose(first[-1][0], other[-1][0])


@pytest.mark.parametrize(
    ("env_id", "algorithm", "actions"),
    [(FRIDGE, ppo, "continuous"), (DX, ppo, "discrete"), (ROOM, sac, "continuous"), (FRIDGE, dqn, "discrete")],
)
def test_numpy_inference_matches_sb3(env_id, algorithm, actions, tmp_path):
    venv = thermogym.make_sb3(env_id, 2, actions=actions)
    learner = algorithm.Learner([venv.task], 1, 0)
    learner.actor()[-1].weight.data *= 150 if algorithm is ppo else 5  # so that some actions reach their limits
    record = {"algo": "any", "steps": 0, "seed": 0, "model": "any", "scenarios": []}
    output, averages = getattr(algorithm, "OUTPUT", "clip"), learner.averages(venv.task)
    averaged = [venv.task.observation_names.index(name) for name, _ in averages]
    Network(venv.task, learner.policy(), algorithm.ACTIVATION, record, output, (), averages).write(tmp_path)
    observations = np.random.default_rng(0).normal(size=(200, *venv.observation_space.shape)).astype(np.float32)
    for given in (observations, observations[0]):
        ours = make(tmp_path, venv).predict(given)[0]
        features = learner.envs.features(np.concatenate([given, given[..., averaged]], axis=-1))
        true_state = np.ones((*given.shape[:-1], learner.envs.observation_space.shape[0] - features.shape[-1]))
        expected = learner.model.predict(np.concatenate([features, true_state], axis=-1), deterministic=True)[0]
        assert np.shape(ours) == np.shape(expected)
        np.testing.assert_allclose(ours, expected, atol=2e-5)


@pytest.mark.parametrize("env_id", [FRIDGE, DX, ROOM])
def test_a_discrete_agent_earns_the_same_in_the_continuous_environment(env_id, tmp_path):
    discrete, continuous = (gym.make_vec(env_id, 8, episode_hours=3, actions=k) for k in ("discrete", "continuous"))
    task = discrete.task
    weights = np.random.default_rng(0).normal(size=(len(task.observations), task.action_count))
    record = {"algo": "dqn", "steps": 0, "seed": 0, "model": "any", "scenarios": []}
    Network(task, [(weights, np.zeros(task.action_count))], "relu", record).write(tmp_path)
    first, second = (play(envs, make(tmp_path, envs), range(8), 8) for envs in (discrete, continuous))
    assert len(np.unique(first.steps[task.action_names[0]])) > 1
    np.testing.assert_allclose(first.scores["return"], second.scores["return"], rtol=1e-5)


def test_a_stored_networks_average_answers_a_step_exponentially_and_starts_anew_with_its_episode(tmp_path):
    env = gym.make(FRIDGE, model="kegerator")
    task, record = env.unwrapped.task, {"algo": "any", "steps": 0, "seed": 0, "model": "any", "scenarios": []}
    only_the_average = np.eye(len(task.observations) + 1)[:, -1:], np.zeros(1)
    Network(task, [only_the_average], "tanh", record, averages=[("ambient_temp", 900.0)]).write(tmp_path)
    agent, seen = make(tmp_path, env), np.zeros((2, len(task.observations)))
    seen[:, task.observation_names.index("ambient_temp")] = 0.5
    actions, state = agent.predict(seen)
    assert actions.tolist() == [[0.5], [0.5]]
    for _ in range(round(900 / task.step_s)):
        actions, state = agent.predict(0 * seen, state)
    assert actions == pytest.approx(0.5 / np.e)
    assert agent.predict(-seen, state, episode_start=[True, False])[0][0] == -0.5
    (tmp_path / "agent.json").write_text((tmp_path / "agent.json").read_text().replace("900.0", "0.0"))
    with pytest.raises(InputError, match=r"damaged.*averages"):
        make(tmp_path, env)


def test_an_algorithm_refuses_actions_that_it_cannot_learn(tmp_path):
    with pytest.raises(InputError, match="sac learns continuous actions, not discrete"):
        train("fridge", tmp_path / "agent", algo="sac", actions="discrete")


def test_sb3_can_evaluate_our_agents():
    venv, envs = thermogym.make_sb3(FRIDGE, 4, seed=0, episode_hours=2), gym.make_vec(FRIDGE, 4, episode_hours=2)
    mean, _ = evaluate_policy(make("paper", venv), venv, n_eval_episodes=4)
    assert mean == pytest.approx(play(envs, make("paper", envs), range(4)).scores["return"].mean())


def test_every_training_episode_has_a_new_training_seed(monkeypatch):
    tasks = [make_task("fridge", scenario=name, episode_hours=0.1) for name in ("default", "time-of-use")]
    seen, reset = set(), Batch.reset
    monkeypatch.setattr(Batch, "reset", lambda batch, given: seen.update(given) or reset(batch, given))
    envs = TrainingEnvs(tasks, dqn.SETTINGS | {"envs": 6}, seed=0)
    for _ in range(19):
        envs.step(np.zeros((6, 3)))
    assert len(seen) == 60
    assert all(seed in seeds.TRAINING for seed in seen)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"model": "cold-room"}, "its observations are"),
        ({"fresh_setpoint": 5}, "fresh_temp has"),
        ({"actions": "discrete"}, "is continuous, not discrete"),
        ({"ranges": {"compressor": (0.5, 1)}}, "among its actions, compressor has"),
    ],
)
def test_an_agent_refuses_another_environment(trained, keywords, cause):
    with pytest.raises(InputError, match=cause):
        make(trained, gym.make(FRIDGE, **keywords))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "agent.json").write_text('{"format_version": 3}'), "Upgrade"),
        (lambda folder: (folder / "agent.json").write_text("{"), "damaged"),
        (
            lambda folder: (folder / "agent.json").write_text('{"format_version": 1, "env": 3}'),
            r"got `int` - at `\$.env",
        ),
        (lambda folder: (folder / "agent.json").unlink(), "has no agent.json"),
        (lambda folder: (folder / "weights.npz").write_bytes(b"PK"), "damaged"),
        (lambda folder: np.savez(folder / "weights.npz", weights_0=np.array([print], object)), "allow_pickle"),
    ],
)
def test_a_damaged_agent_is_refused(trained, tmp_path, damage, message):
    damage(shutil.copytree(trained, tmp_path / "copy"))
    with pytest.raises(InputError, match=message):
        make(tmp_path / "copy", gym.make(FRIDGE))


def test_a_missing_extra_names_the_command(monkeypatch, tmp_path):
    monkeypatch.delitem(sys.modules, "thermogym.agents.learning.ppo")
    monkeypatch.delitem(sys.modules, "thermogym.agents.learning.sb3_learner")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ThermogymError, match=r"needs torch.*pip install stable-baselines3"):
        train("fridge", tmp_path / "agent", algo="ppo")
    assert not list(tmp_path.iterdir())
