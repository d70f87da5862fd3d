import itertools
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from thermogym import seeds
from thermogym.agents import catalog, make
from thermogym.agents.rollout import play
from thermogym.agents.rules import tuning
from thermogym.agents.rules.closed_loop import ClosedLoop
from thermogym.envs import driver
from thermogym.errors import InputError
from thermogym.plant import find_plant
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


@pytest.mark.parametrize(
    ("plant", "name", "keywords"),
    [
        ("fridge", "thermostat", {"actions": "discrete", "reward_fn": lambda step: -np.abs(step["fresh_temp"] - 3)}),
        ("fridge", "pid", {"model": "fermenter"}),
        ("dx", "schedule", {"scenario": "time-of-use"}),
        ("dx", "fixed", {"actions": "discrete"}),
        ("room", "schedule", {"scenario": "time-of-use"}),
    ],
)
def test_the_compiled_loop_gives_the_environments_returns(plant, name, keywords, monkeypatch):
    monkeypatch.setattr("thermogym.agents.rules.closed_loop.STEPS_AT_ONCE", 20)
    envs = gym.make_vec(find_plant(plant).env_id, 15, episode_hours=9, start_hour=8, **keywords)
    rule, rng = catalog.rules_of(plant)[name], np.random.default_rng(0)
    settings = {key: knob.value(rng.random(5)) for key, knob in rule.knobs(envs.task).items()}
    agent = rule(envs.task, {key: values.repeat(3) for key, values in settings.items()})
    real = play(envs, agent, [4, 5, 6] * 5).scores["return"].reshape(5, 3)
    assert len(np.unique(real)) > 9
    assert ClosedLoop(rule, envs.task, list(settings)).returns(settings, [4, 5, 6]) == pytest.approx(real, rel=1e-9)


def test_a_rule_that_cannot_be_traced_is_tuned_all_the_same():
    class Untraceable(Thermostat):
        def respond(self, seen, memory):
            return super().respond({name: np.array(values) for name, values in seen.items()}, memory)

    task = gym.make(FRIDGE, model="cold-room", episode_hours=1).unwrapped.task
    with pytest.raises(TypeError):
        ClosedLoop(Untraceable, task, list(Thermostat.knobs(task)))
    assert tuning.search(Untraceable, task) == pytest.approx(tuning.search(Thermostat, task))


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
    seen, begin = [], driver.begin
    monkeypatch.setattr(driver, "begin", lambda task, seeds, draws: seen.extend(seeds) or begin(task, seeds, draws))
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
