"""The demand charge, the `dynamic` scenario and the `humid` one."""

import importlib
import pickle
from dataclasses import asdict, replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thermogym
from thermogym import agents, bench
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.rollout import play
from thermogym.data.outdoors.grid import fitted_grid
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.tasks import make_task
from thermogym.testing import check_plant

ROOM, DX = "thermogym/PCMRoom-v0", "thermogym/DXUnit-v0"
PLANTS = ["thermogym/Fridge-v0", ROOM, DX]


def swept(env_id, **keywords):
    """Each step's readings, reward and info, under actions that go through all levels."""
    env = gym.make(env_id, **keywords)
    env.reset(seed=3)
    task, steps = env.unwrapped.task, []
    for step in range(task.episode_steps):
        observation, reward, _, _, info = env.step(np.sin(step / (5 + np.arange(len(task.controls)))))
        steps.append((task.readings(observation), reward, info))
    return task, *zip(*steps, strict=True)


def mean_scores(name, envs):
    scores = play(envs, agents.make(name, envs), list(range(envs.num_envs))).scores
    return {score: values.mean() for score, values in scores.items()}


@pytest.mark.parametrize("env_id", PLANTS)
def test_a_demand_charge_adds_the_peaks_share_of_a_month_to_the_bill(env_id):
    _, _, free_rewards, free = swept(env_id, episode_hours=12)
    task, seen, rewards, infos = swept(env_id, episode_hours=12, demand_charge=15)
    by_minute = np.repeat([info["power_w"] for info in infos], task.step_s // 60)
    peak_w = np.convolve(by_minute, np.ones(15) / 15).max()
    charge, kpis = 15 * peak_w / 1000 * 12 / 730, infos[-1]["kpis"]
    assert kpis["demand_cost"] == pytest.approx(charge)
    for cost in ("cost", "settled_cost"):
        assert kpis[cost] - free[-1]["kpis"][cost] == pytest.approx(charge)
    assert sum(free_rewards) - sum(rewards) == pytest.approx(charge / task.accounts.typical_step_cost)
    paid = np.cumsum([info["demand_cost"] for info in infos])
    assert [each["peak_w"] for each in seen] == pytest.approx(paid / charge * peak_w, abs=1e-5 * peak_w)


@pytest.mark.parametrize("charge", [-1, "high", float("nan")])
def test_a_bad_demand_charge_is_named(charge):
    with pytest.raises(InputError, match="demand_charge"):
        make_task(ROOM, demand_charge=charge)


def test_every_driver_and_the_planners_agree_on_all_three_together():
    check_plant("dx", "nist", scenario="humid", demand_charge=15, prices="day-ahead", carbon="day-ahead")


def test_the_rules_and_the_planners_lower_a_peak_that_is_charged():
    free, charged = (NativeVectorEnv(ROOM, 16, episode_hours=24, demand_charge=charge) for charge in (0, 20))
    found = {name: mean_scores(name, charged) for name in ("thermostat", "mpc", "oracle")}
    for name, scores in found.items():
        assert scores["peak_kw"] < 0.7 * mean_scores(name, free)["peak_kw"], name
    assert found["thermostat"]["return"] < found["mpc"]["return"] < found["oracle"]["return"]


def test_mpc_does_not_put_off_a_peak_that_it_must_pay():
    envs = NativeVectorEnv(ROOM, 4, episode_hours=12, demand_charge=200, ranges={"cooling": (1, 1)}, min_on_s=1200)
    assert mean_scores("mpc", envs)["return"] > mean_scores("thermostat", envs)["return"]


def test_planners_weigh_the_peak_as_a_users_reward_does():
    def weight(reward_fn):
        return Dynamics(make_task(ROOM, demand_charge=730, episode_hours=24, reward_fn=reward_fn)).peak_weight_per_w

    assert weight(lambda step: -2 * step["cost"]) == pytest.approx(2 * 24 / 1000)
    assert weight(lambda step: -step["emissions_kg"]) == 0


def test_the_generated_year_is_like_days_that_it_was_not_fitted_to(shared_data, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "model_zoo")
    script = importlib.import_module("german_grid")
    real = script.measured_days(shared_data / "grid" / "germany-2023")
    for name, part in asdict(script.fitted(real, ~script.HELD_OUT)).items():
        np.testing.assert_allclose(getattr(fitted_grid(), name), part, atol=2e-4)
    held_out, year = script.statistics(real, script.HELD_OUT), script.shipped_days()
    for name, value in script.statistics(year, np.ones(365, bool)).items():
        # Both are small, and the held-out days have few midnights and few negative hours.
        loose = name in ("change at midnight", "share of hours below 0")
        assert value == pytest.approx(held_out[name], rel=0.5 if loose else 0.1), name
    daily = [prices.mean(axis=0) / prices.mean() for prices in (year[:, :24], real[script.HELD_OUT, :24])]
    np.testing.assert_allclose(*daily, atol=0.08)


@pytest.mark.parametrize("env_id", PLANTS)
def test_dynamic_days_differ_and_test_days_are_held_out(env_id):
    task = make_task(env_id, scenario="dynamic")
    prices = task.accounts.tables["price"]
    assert prices.mean() == pytest.approx(0.2, rel=0.01)
    assert prices.min() < 0
    assert len(task.clock.days.tested_on) >= 2 * 70
    assert task.observations == make_task(env_id).observations == pickle.loads(pickle.dumps(task)).observations


def test_four_week_episodes_have_test_days_too():
    days = make_task("fridge", scenario="dynamic", episode_hours=24 * 28).clock.days
    training, _, test = ({(day + later) % 365 for day in pool for later in range(28)} for pool in days.pools)
    assert test
    assert not training & test


def test_a_scenario_file_can_name_day_ahead_prices_and_build_on_humid(tmp_path):
    (path := tmp_path / "mine.toml").write_text('scenario = "humid"\nprices = "day-ahead"\ndemand_charge = 12\n')
    task = make_task(DX, scenario=path)
    assert task.model.provenance == thermogym.load_model("nist").provenance
    assert task.clock.days.dated == ["prices"]
    assert make_task(DX, model="lennox", scenario=path).model.source == "catalogue"


def test_dynamic_prices_need_the_zone_of_a_log_in_utc():
    model = thermogym.load_model("freezer")
    with pytest.raises(InputError, match="timezone="):
        make_task("fridge", model=replace(model, data_range=model.data_range | {"clock": "UTC"}), scenario="dynamic")


def test_humidity_counts_in_the_reward_and_the_constraint():
    _, _, free_rewards, free = swept(DX, scenario="humid", humidity_weight=0, rh_limit=50)
    _, _, rewards, infos = swept(DX, scenario="humid", rh_limit=50)
    above = np.maximum([info["indoor_rh"] - 50 for info in infos], 0)
    assert infos[-1]["kpis"]["humid_percent_h"] == pytest.approx(above.sum() / 12)
    assert above.sum() > 0
    np.testing.assert_allclose(np.subtract(free_rewards, rewards), 5 * 0.3 * above, atol=1e-9)
    added = [ours["constraint"] - theirs["constraint"] for ours, theirs in zip(infos, free, strict=True)]
    np.testing.assert_allclose(added, above / 12, atol=1e-9)


def test_humid_keeps_to_its_data_and_a_saving_in_damp_air_does_not_count():
    results = bench.run("dx", agents=["thermostat", "oracle"], scenario="humid", episodes=8)
    assert results.model == "nist"
    assert results.mean("thermostat", "outside_envelope_h") < 2.4
    assert results.saves("oracle")
    assert results.saving("oracle").lo > 4
    entry = results.entries["oracle"]
    scores = entry.rollout.scores | {"humid_percent_h": results.scores("thermostat", "humid_percent_h")[0] + 1}
    damp = replace(entry, rollout=replace(entry.rollout, scores=scores))
    assert replace(results, entries=results.entries | {"oracle": damp}).verdict("oracle") == "cheaper, more violation"
