"""Which days of a user's weather and prices each episode gets."""

import json
from dataclasses import replace

import gymnasium as gym
import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermogym
from thermogym import Series
from thermogym.agents.network import Network
from thermogym.bench.running.leakage import check_unseen
from thermogym.envs import driver
from thermogym.errors import InputError
from thermogym.seeds import TEST, TRAINING, VALIDATION
from thermogym.tasks import make_task


def priced_by_day(days):
    """Day n costs n + 1, so an observed price names its day."""
    return Series.regular(np.arange(1.0, days + 1), step_s=86_400)


def days_met(seeds, **keywords):
    envs = gym.make_vec("thermogym/Fridge-v0", len(seeds), step_s=6 * 3600, defrost=None, **keywords)
    envs.reset(seed=list(seeds))
    prices = [envs.step(np.zeros(envs.action_space.shape))[4]["price"] for _ in range(envs.task.episode_steps)]
    return set(np.concatenate([np.floor(prices) - 1, np.ceil(prices) - 1]).ravel().astype(int))


def year_of_weather(mean, swing_k, warmest_day=200):
    times = pd.date_range("2023-01-01", periods=8760, freq="h")
    day = np.arange(8760) / 24
    temps = mean + swing_k * np.cos((day - warmest_day) * 2 * np.pi / 365) - 3 * np.cos(day * 2 * np.pi)
    sun = 600 * np.maximum(-np.cos((day + 1 / 48) * 2 * np.pi), 0)
    return thermogym.read_weather(pd.DataFrame({"time": times, "outdoor_temp": temps, "outdoor_rh": 60, "solar": sun}))


@pytest.mark.parametrize("keywords", [{}, {"episode_hours": 72}, {"start_hour": 6}, {"start_hour": "random"}])
def test_training_validation_and_test_share_no_day_and_each_sees_every_season(keywords):
    seeds = (TRAINING[:600], range(600), VALIDATION[:600], TEST[:600])
    training, typed, validation, test = (days_met(each, prices=priced_by_day(365), **keywords) for each in seeds)
    assert not test & (training | typed | validation) and not validation & (training | typed)
    for days in (training, validation, test):
        assert {day * 12 // 365 for day in days} == set(range(12))
    assert len({day % 7 for day in test}) == 7


@given(st.integers(3, 90), st.integers(1, 5), st.sampled_from([0, 9]))
def test_days_are_held_out_whenever_three_episodes_fit(days, episode_days, hour):
    covered = episode_days + (hour > 0)
    keywords = {"episode_hours": 24 * episode_days, "start_hour": hour, "step_s": 3600}
    found = make_task("fridge", prices=priced_by_day(max(days, covered)), **keywords).clock.days
    assert found.held_out == (days >= 3 * covered)
    assert found.held_out == (not found.tested_on & found.learnt_from) and found.tested_on


def test_every_driver_starts_a_seed_on_the_same_day():
    keywords = {"prices": priced_by_day(60), "episode_hours": 1}
    env, functional = gym.make("thermogym/Fridge-v0", **keywords), thermogym.make_jax("fridge", **keywords)
    seeds = [3, TEST[0], TEST[999_999], VALIDATION[0], TRAINING[0]]
    batch, _ = gym.make_vec("thermogym/Fridge-v0", 5, **keywords).reset(seed=seeds)
    np.testing.assert_allclose([env.reset(seed=seed)[0] for seed in seeds], batch, atol=1e-6)
    np.testing.assert_allclose([functional.reset(seed)[0] for seed in seeds], batch, atol=1e-4)


def test_episodes_that_nobody_seeded_keep_to_their_days():
    prices = priced_by_day(20)
    test = days_met(TEST[:200], prices=prices)
    envs, env = gym.make_vec("thermogym/Fridge-v0", 200, prices=prices), gym.make("thermogym/Fridge-v0", prices=prices)

    def days(observations):
        return set(np.rint(envs.readings(np.array(observations))["price"]).astype(int) - 1)

    assert not test & days(envs.reset()[0]) and not test & days(envs.reset()[0])
    assert not test & days([env.reset()[0] for _ in range(50)])
    envs.reset(seed=TEST[0])
    assert days(envs.reset()[0]) == test
    keys = jax.random.split(jax.random.key(0), 200)
    assert not test & days(jax.vmap(thermogym.make_jax("fridge", prices=prices).reset)(keys)[0])


def test_a_tariff_is_no_data_to_hold_out():
    week = np.repeat([0.3] * 5 + [0.1] * 2, 24)
    for prices in (Series.regular(week, repeats=True), Series.regular(np.tile(week, 8))):
        assert not make_task("fridge", prices=prices).clock.days.dated


def learner(task, **training):
    record = {"algo": "ppo", "steps": 1, "seed": 0, "model": "m", "scenarios": [], "keywords": {}}
    return Network(task, (), "tanh", record | training)


def test_a_learner_is_refused_on_days_that_it_has_met():
    short, year = (make_task("fridge", prices=priced_by_day(days)) for days in (2, 365))
    longer = make_task("fridge", prices=priced_by_day(365), episode_hours=120)
    check_unseen("mine", learner(year, days=sorted(year.clock.days.learnt_from)), year)
    check_unseen("shipped", learner(short), short)
    with pytest.raises(InputError, match="too short to hold test days out, which takes 3 days"):
        check_unseen("mine", learner(short, days=sorted(short.clock.days.learnt_from)), short)
    with pytest.raises(InputError, match="same series, start_day and episode_hours"):
        check_unseen("mine", learner(year, days=sorted(year.clock.days.learnt_from)), longer)


def test_a_stable_baselines3_model_is_refused_by_the_environment_that_it_keeps():
    from stable_baselines3 import PPO

    venv = thermogym.make_sb3("fridge", 2, prices=priced_by_day(2))
    with pytest.raises(InputError, match="too short"):
        thermogym.bench.run("fridge", agents={"mine": PPO("MlpPolicy", venv)}, prices=priced_by_day(2))


def test_train_records_its_days_and_bench_refuses_them(tmp_path):
    hours = pd.date_range("2024-01-01", periods=48, freq="h")
    pd.DataFrame({"time": hours, "price": 0.1 + hours.day / 100}).to_csv(tmp_path / "prices.csv", index=False)
    keywords = {"model": "fermenter", "prices": str(tmp_path / "prices.csv"), "episode_hours": 1}
    with pytest.warns(UserWarning, match="worse than"):
        thermogym.agents.train("fridge", tmp_path / "agent", steps=1, **keywords)
    with pytest.raises(InputError, match="trained on the days of prices"):
        thermogym.bench.run("fridge", agents=[tmp_path / "agent"], **keywords)
    # An agent from before days were recorded met every day of its file.
    described = json.loads((file := tmp_path / "agent" / "agent.json").read_text())
    del described["training"]["days"]
    file.write_text(json.dumps(described))
    with pytest.raises(InputError, match="trained on the days of prices"):
        thermogym.bench.run("fridge", agents=[tmp_path / "agent"], **keywords)


@pytest.mark.parametrize("env_id", ["thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"])
@pytest.mark.parametrize(("mean", "warmest_day", "coolest"), [(13, 200, 18), (13, 15, 18), (5, 200, 11), (40, 200, 25)])
def test_a_cooler_starts_in_its_season(env_id, mean, warmest_day, coolest):
    weather = year_of_weather(mean, 14, warmest_day)

    def noon_temps(**keywords):
        envs = gym.make_vec(env_id, 300, weather=weather, start_hour=6, episode_hours=1, **keywords)
        return envs.readings(envs.reset(seed=TEST[0])[0])["outdoor_temp"]

    in_season, all_year = noon_temps(), noon_temps(start_day=(0, 364))
    assert in_season.min() > coolest and in_season.max() > mean + 13
    assert all_year.min() < mean - 12


def test_a_training_loop_with_random_seeds_keeps_off_the_test_days():
    prices, seeds = priced_by_day(60), np.random.default_rng(0).integers(2**31, size=500).tolist()
    assert not days_met(seeds, prices=prices) & days_met(TEST[:200], prices=prices)


def test_episodes_share_a_stretch_only_with_those_of_neighbouring_days():
    task = make_task("fridge", prices=priced_by_day(60))
    episode = driver.begin(task, np.array(TEST[:200], np.uint32), None)[0]
    days = pd.Series(task.clock.day(episode)).groupby(task.clock.stretches(episode))
    assert days.ngroups == 6 and (days.max() - days.min() == 1).all()


def test_prices_that_miss_the_season_are_refused():
    weather = year_of_weather(13, 14)
    winter = Series(
        weather.temp.start_s + np.arange(60) * 86_400, np.arange(60) / 100, weather.temp.start_s + 60 * 86_400
    )
    with pytest.raises(InputError, match="no day of this weather's cooling season"):
        make_task("room", weather=weather, prices=winter)
    make_task("room", weather=weather, prices=winter, start_day=(0, 50))


def test_a_price_file_that_states_its_zone_moves_to_the_plants(tmp_path):
    hours = pd.date_range("2024-07-01", periods=72, freq="h", tz="Europe/Berlin")
    pd.DataFrame({"time": hours, "price": 0.1 + 0.2 * (hours.hour == 17)}).to_csv(tmp_path / "prices.csv", index=False)
    model = thermogym.load_model("household")
    in_london = replace(model, data_range=model.data_range | {"clock": "Europe/London"})
    for keywords, hour in (({}, 17), ({"timezone": "Europe/London"}, 16), ({"model": in_london}, 16)):
        task = make_task("fridge", prices=tmp_path / "prices.csv", **keywords)
        assert task.clock.hours[task.accounts.tables["price"].argmax()] == hour
