"""What a released version saved opens, whole. The commit that names the folder wrote it, from simulated logs, with what
it made of them: predictions in `models/*-predicted.csv`, and scores in `episodes.json`."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.errors import InputError

RELEASE = Path(__file__).with_name("4bc2c5b")
EPISODES = json.loads((RELEASE / "episodes.json").read_text())


@pytest.mark.parametrize("plant", ["fridge", "room", "dx"])
def test_a_model_opens_whole_and_predicts_as_it_did(plant, tmp_path):
    folder = RELEASE / "models" / plant
    model, stored = thermogym.load_model(folder), json.loads((folder / "model.json").read_text())
    assert stored.pop("format_version") == 1 and model.plant == stored.pop("plant")
    for name, entries in stored.items():
        assert entries.items() <= getattr(model, name).items()
    np.testing.assert_equal(model.draws, dict(np.load(folder / "draws.npz")))
    then, now = pd.read_csv(f"{folder}-predicted.csv"), thermogym.predict(folder, f"{folder}.csv")
    pd.testing.assert_frame_equal(now.filter(regex="_"), then.filter(regex="_"), atol=1e-3, check_column_type=False)
    model.write(tmp_path)
    assert thermogym.load_model(tmp_path).task == model.task


def test_a_model_of_a_log_in_utc_is_known_for_one(tmp_path):
    folder = shutil.copytree(RELEASE / "models" / "fridge", tmp_path / "model")
    described = json.loads((folder / "model.json").read_text())
    described["data_range"]["spans"] = [[f"{stamp}+00:00" for stamp in described["data_range"]["spans"][0]]]
    (folder / "model.json").write_text(json.dumps(described))
    with pytest.raises(InputError, match="stamped in UTC"):
        gym.make("thermogym/Fridge-v0", model=folder, scenario="time-of-use")


@pytest.mark.parametrize("kind", ["gradient", "ppo", "sac", "dqn", "smrnn"])
def test_an_agent_plays_the_episode_that_it_did(kind):
    then = dict(EPISODES[kind])
    env = gym.make(then.pop("env"), model=(model := then.pop("model")) and RELEASE / model, episode_hours=24)
    agent = thermogym.agents.make(RELEASE / "agents" / kind, env)
    (observation, _), state, truncated, paid = env.reset(seed=0), None, False, 0.0
    while not truncated:
        action, state = agent.predict(observation, state)
        observation, reward, _, truncated, info = env.step(action)
        paid += reward
    kpis = info["kpis"]
    settled = {"cost": kpis["settled_cost"], "emissions_kg": kpis["settled_emissions_kg"], "return": paid}
    now = kpis | settled | {"energy_kwh": kpis["energy_kwh"] + kpis["settlement_kwh"]}
    assert {name: now[name] for name in then} == pytest.approx(then, rel=1e-4)


def test_results_open_with_their_figures_under_the_settled_names():
    folder, old_names = RELEASE / "results", ("energy_kwh", "cost", "emissions_kg")
    results, settled = thermogym.bench.load_results(folder), {name: f"settled_{name}" for name in old_names}
    for now, file in ((results.episodes, "results.csv"), (results.trajectories, "trajectories.csv")):
        then = pd.read_csv(folder / file).rename(columns=settled)
        pd.testing.assert_frame_equal(now.drop(columns="energy_kwh"), then, check_dtype=False)
    metered_kwh = results.trajectories.groupby(["agent", "seed"], sort=False)["power_w"].mean() / 1000
    np.testing.assert_allclose(
        results.episodes.set_index(["agent", "seed"])["energy_kwh"][metered_kwh.index], metered_kwh, atol=1e-12
    )
    assert set(results.summary["score"]) >= set(settled.values()) and not set(results.summary["score"]) & set(settled)
    assert results.about == json.loads((folder / "results.json").read_text())


def test_todays_results_open_as_they_were_written_and_later_ones_are_refused(tmp_path):
    written = thermogym.bench.run("fridge", tmp_path / "out", agents=["off"], episodes=2, episode_hours=0.5)
    opened = thermogym.bench.load_results(tmp_path / "out")
    np.testing.assert_allclose(opened.episodes[["cost", "settled_cost"]], written.episodes[["cost", "settled_cost"]])
    (tmp_path / "out" / "results.json").write_text(json.dumps(opened.about | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        thermogym.bench.load_results(tmp_path / "out")
