import sys
from pathlib import Path

import minari
import numpy as np
import pytest
from click.testing import CliRunner

import thermogym
from thermogym.cli import main
from thermogym.seeds import TRAINING

EAGER = """
class Eager:
    def predict(self, obs, state=None, **_):
        return [5.0, float(obs[0]), -1.0], state
"""
SAVED = """
import thermogym
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

def load():
    return PPO.load("ppo.zip", env=VecNormalize.load("statistics.pkl", thermogym.make_sb3("fridge")))
"""


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    Path("eager.py").write_text(EAGER)
    usual = "--set episode_hours=1 --out mine-v1"

    def invoke(arguments):
        references = "" if "--references" in arguments else "--references none"
        return CliRunner().invoke(main, f"record {arguments} {references} {usual}")

    return invoke


@pytest.mark.parametrize(
    "arguments",
    [
        "fridge --agent eager:Eager --scenario heavy-use",
        "dx --agent random --set actions=discrete",
        "room --agent random",
        "fridge --agent random --scenario faulty --set actions=setpoint --set decision_s=900 "
        """--set 'param_scale.fresh_j_per_k={"uniform":[0.5,2]}' --set 'observe_params=["fresh_j_per_k"]'""",
    ],
)
def test_minari_loads_it_and_its_environment_replays_it(record, arguments):
    assert "Wrote 12 episodes" in record(f"{arguments} --episodes 12 --seed 3").output
    dataset = minari.load_dataset("mine-v1")
    env, episode, (about,) = dataset.recover_environment(), dataset[11], dataset.storage.get_episode_metadata([11])
    assert about["seed"] == TRAINING[14]
    observations, rewards = [env.reset(seed=int(about["seed"]))[0]], []
    for step, action in enumerate(episode.actions):
        assert action in dataset.action_space
        observation, reward, terminated, truncated, info = env.step(action)
        assert (terminated, truncated) == (episode.terminations[step], episode.truncations[step])
        assert info["power_w"] == pytest.approx(episode.infos["power_w"][step + 1])
        assert info["constraint"] == pytest.approx(episode.infos["constraint"][step + 1])
        observations.append(observation)
        rewards.append(reward)
    np.testing.assert_allclose(episode.observations, observations, atol=1e-6)
    np.testing.assert_allclose(episode.rewards, rewards, atol=1e-9)
    assert about["cost"] == pytest.approx(info["kpis"]["cost"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dx --agent eager:Eager --set units=1", "nothing was recorded"),
        ("fridge --references oracle", "must be two agents"),
        ("fridge --agent papr", "Did you mean 'paper'"),
        ("fridge --episodes 10000 --set step_s=10", "Record several sets"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(record, arguments, message):
    assert message in record(arguments).output
    assert not Path("mine-v1").exists()


def test_the_normalised_score_is_the_share_of_the_oracles_gain_that_bench_reports(tmp_path):
    keywords = {"model": "cold-room", "step_s": 300, "episode_hours": 6, "start_hour": 12, "scenario": "time-of-use"}
    dataset = thermogym.bench.record("fridge", tmp_path / "a-v0", episodes=1, reference_episodes=8, **keywords)
    results = thermogym.bench.run("fridge", agents=["oracle", "paper"], episodes=8, **keywords)
    assert dataset.storage.metadata["ref_seeds"] == list(results.seeds)
    scores = {name: minari.get_normalized_score(dataset, results.mean(name, "return")) for name in results.rollouts}
    assert scores == pytest.approx({"thermostat": 0, "oracle": 1, "paper": results.oracle_share("paper").mean / 100})


def test_references_that_span_no_gain_are_left_out_with_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="off does no better than off"):
        dataset = thermogym.bench.record("dx", tmp_path / "a-v0", agent="off", references=["off", "off"], episodes=1)
    assert "ref_min_score" not in dataset.storage.metadata


def test_a_missing_extra_is_named(record, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    assert "pip install 'minari[hdf5]'" in record("fridge").output


def test_a_factorys_sb3_model_acts_on_normalised_observations_and_raw_ones_are_saved(record):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    envs = VecNormalize(thermogym.make_sb3("fridge", 4, seed=0))
    model = PPO("MlpPolicy", envs, n_steps=16, batch_size=64, n_epochs=1, seed=0).learn(64)
    model.save("ppo.zip"), envs.save("statistics.pkl")
    Path("saved.py").write_text(SAVED)
    assert "Wrote 1 episodes" in record("fridge --agent saved:load --episodes 1").output
    (episode,) = minari.load_dataset("mine-v1")
    expected = model.predict(envs.normalize_obs(episode.observations[:-1]), deterministic=True)[0]
    np.testing.assert_allclose(episode.actions, expected, atol=1e-6)
