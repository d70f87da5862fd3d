import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from thermogym import seeds
from thermogym.agents import make
from thermogym.agents.rollout import play
from thermogym.agents.rules import tuning
from thermogym.envs.batch import Batch
from thermogym.errors import InputError
from thermogym.plants.fridge.rules import FridgeThermostat as Thermostat

FRIDGE = "thermogym/Fridge-v0"


def test_the_search_does_as_well_as_a_fine_grid():
    keywords = {"model": "cold-room", "episode_hours": 3}
    task = gym.make(FRIDGE, **keywords).unwrapped.task
    knobs = Thermostat.knobs(task)
    grid = np.array(list(itertools.product(*(np.linspace(knob.low, knob.high, 13) for knob in knobs.values()))))
    candidates = np.vstack([list(tuning.search(Thermostat, task).values()), grid])
    agent = Thermostat(task, dict(zip(knobs, np.repeat(candidates, 64, axis=0).T, strict=True)))
    envs = gym.make_vec(FRIDGE, 64 * len(candidates), **keywords)
    means = play(envs, agent, list(range(64)) * len(candidates)).scores["return"].reshape(-1, 64).mean(axis=1)
    assert means[0] > means[1:].max() - 0.02 * abs(means[1:].max())


def test_a_knob_that_ends_on_its_usual_limit_is_searched_to_its_reach(monkeypatch):
    class Cramped(Thermostat):
        @classmethod
        def knobs(cls, task):
            knobs = super().knobs(task)
            usual = knobs["fresh_setpoint"]
            return knobs | {"fresh_setpoint": replace(usual, high=usual.low + 1, reach=usual.high)}

    monkeypatch.setattr(tuning, "EPISODES_AT_ONCE", 512)
    task = gym.make(FRIDGE, model="cold-room", episode_hours=3).unwrapped.task
    knob = Cramped.knobs(task)["fresh_setpoint"]
    assert knob.high + 1 < tuning.search(Cramped, task)["fresh_setpoint"] < knob.reach


def test_the_search_repeats_and_sees_training_seeds_only(monkeypatch):
    seen, reset = [], Batch.reset
    monkeypatch.setattr(Batch, "reset", lambda self, seed, options: seen.extend(seed) or reset(self, seed, options))
    task = gym.make(FRIDGE, model="cold-room", episode_hours=0.25).unwrapped.task
    assert tuning.search(Thermostat, task) == tuning.search(Thermostat, task)
    assert seeds.TRAINING.start <= min(seen) <= max(seen) < seeds.TRAINING.stop
    assert seeds.TEST.stop <= seeds.VALIDATION.start < seeds.VALIDATION.stop <= seeds.TRAINING.start
    assert seeds.TRAINING.stop <= 2**32


def test_a_search_is_reused_only_for_the_same_settings(monkeypatch, tmp_path):
    searched = []
    monkeypatch.setattr(tuning, "_TUNED", {})
    monkeypatch.setattr(tuning, "search", lambda rule, task: searched.append(task) or {})
    for env in (gym.make(FRIDGE), gym.make_vec(FRIDGE, 2, model="household")):
        make("thermostat", env)
    assert len(searched) == 1
    for keywords in ({"scenario": "time-of-use"}, {"model": "cold-room"}, {"bands": {"fresh_temp": [2, 5]}}):
        make("thermostat", gym.make(FRIDGE, **keywords))
    for price in (0.1, 0.2):
        (tmp_path / "own.toml").write_text(f"prices = {[price] * 23 + [0.5]}")
        make("thermostat", gym.make(FRIDGE, scenario=tmp_path / "own.toml"))
    assert len(searched) == 6


def test_it_tunes_for_the_users_reward():
    def running_hard(step):
        return step["compressor"]

    envs = gym.make_vec(FRIDGE, 8, episode_hours=0.5, defrost=None, reward_fn=running_hard)
    assert play(envs, make("thermostat", envs), range(8)).scores["return"].mean() > 9.5


def test_a_reward_that_takes_no_arrays_is_explained():
    env = gym.make(FRIDGE, reward_fn=lambda step: -1.0 if step["starts"] else 0.0)
    with pytest.raises(InputError, match=r"np\.where"):
        make("thermostat", env)
