"""Defaults that once gave a wrong number."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.calibration.operation import controls, with_least_times
from thermogym.errors import InputError
from thermogym.model_zoo import preset_room
from thermogym.plant import find_plant
from thermogym.tasks import make_task

FRIDGE = "thermogym/Fridge-v0"
MODELS = [
    (env_id, model)
    for env_id in [each.env_id for each in thermogym.registered_plants().values()]
    for model in find_plant(env_id).models
]


def played(envs, action):
    """Each quantity as [step, episode], and the KPIs. `action` is a function of the step."""
    envs.reset(seed=0)
    steps = [envs.step(np.full(envs.action_space.shape, action(step))) for step in range(envs.task.episode_steps)]
    infos = [info | {"reward": reward} for _, reward, _, _, info in steps]
    return {name: np.array([info[name] for info in infos]) for name in infos[0]}, infos[-1]["kpis"]


@pytest.mark.parametrize(("env_id", "model"), MODELS)
@pytest.mark.parametrize("action", [lambda _: -1, lambda step: np.sin(step / 5)], ids=["off", "cycling"])
def test_energy_cost_and_co2_are_what_a_meter_and_a_bill_show(env_id, model, action):
    keywords = {"model": model, "scenario": "time-of-use", "carbon": 0.3, "episode_hours": 24}
    envs = gym.make_vec(env_id, 8, **keywords)
    steps, kpis = played(envs, action)
    kwh = steps["power_w"] * envs.task.step_s / 3.6e6
    assert kwh.min() >= 0
    np.testing.assert_allclose(kpis["energy_kwh"], kwh.sum(axis=0))
    np.testing.assert_allclose(kpis["cost"], (kwh * steps["price"]).sum(axis=0))
    np.testing.assert_allclose(kpis["emissions_kg"], 0.3 * kwh.sum(axis=0))
    np.testing.assert_allclose(kpis["settled_cost"], kpis["cost"] + 0.12 * kpis["settlement_kwh"], atol=1e-12)
    np.testing.assert_allclose(
        kpis["settled_emissions_kg"], 0.3 * (kwh.sum(axis=0) + kpis["settlement_kwh"]), atol=1e-9
    )


@pytest.mark.parametrize(("name", "per_kwh"), [("energy_kwh", 1), ("cost", 0.2), ("emissions_kg", 0.4)])
def test_a_reward_fn_cannot_gain_by_ending_warm(name, per_kwh):
    steps, kpis = played(gym.make_vec(FRIDGE, 2, episode_hours=2, reward_fn=lambda step: -step[name]), lambda _: -1)
    assert kpis["settlement_kwh"].min() > 0
    np.testing.assert_allclose(steps["reward"].sum(axis=0), -per_kwh * (kpis["energy_kwh"] + kpis["settlement_kwh"]))


def weakened(name, parameter, factor):
    model = thermogym.load_model(name)
    return replace(model, draws=model.draws | {parameter: factor * model.draws[parameter]})


@pytest.mark.parametrize(
    ("plant", "changes"),
    [
        ("fridge", lambda: {"model": weakened("household", "cooling_w", 0.7)}),
        ("room", lambda: {"model": weakened("pcm-board", "cooling_w", 0.7)}),
        ("room", lambda: {"room": {"rated_cop": 2}}),
        ("dx", lambda: {"model": weakened("dx/paper", "nominal_cop", 0.7)}),
    ],
)
def test_a_changed_plant_keeps_the_scale_of_the_one_it_came_from(plant, changes):
    sound, changed = make_task(plant), make_task(plant, **changes())
    assert changed.accounts.typical_step_cost == sound.accounts.typical_step_cost
    assert changed.episode_steps == sound.episode_steps


def test_a_damaged_fridge_scores_worse_and_the_scale_is_a_keyword():
    def mean_return(**keywords):
        envs = gym.make_vec(FRIDGE, 16, violation_weight=0, start_charge_s=0, **keywords)
        agent, (observations, _), state, total = thermogym.agents.make("paper", envs), envs.reset(seed=0), None, 0
        for _ in range(envs.task.episode_steps):
            actions, state = agent.predict(observations, state)
            observations, rewards, *_ = envs.step(actions)
            total += rewards.mean()
        return total

    assert mean_return(model=weakened("household", "cooling_w", 0.7)) < 1.2 * mean_return()
    assert mean_return(typical_power_w=10) == pytest.approx(2 * mean_return(typical_power_w=20))
    assert preset_room("nc", rated_cop=2).task == preset_room("nc").task


@pytest.mark.parametrize("step_s", [60, 450, 900, 3600])
@pytest.mark.parametrize("action", [-1, 0.5])
def test_a_defrost_takes_its_share_of_a_step(step_s, action):
    defrost, still = {"period_s": 21_600, "duration_s": 1000}, {"ambient": 22, "step_s": step_s, "min_off_s": 0}
    envs, never = (gym.make_vec(FRIDGE, 4, defrost=each, **still) for each in (defrost, None))
    heater_w = envs.task.model.draws["defrost_power_w"][envs.reset(seed=0)[1]["draw"]]
    without_kwh, share = played(never, lambda _: action)[1]["energy_kwh"], 1000 / 21_600
    expected_kwh = (1 - share) * without_kwh + share * heater_w * 24 / 1000
    np.testing.assert_allclose(played(envs, lambda _: action)[1]["energy_kwh"], expected_kwh)


def spells_s(levels, step_s):
    switches = np.flatnonzero(np.diff(levels > 0)) + 1
    return pd.Series(np.diff(switches) * step_s).groupby(levels[switches[:-1]] > 0).min().to_dict()


def test_every_machine_of_a_new_fit_switches_no_faster_than_in_its_log():
    rng, least_min = np.random.default_rng(0), {"compressor": (7, 22), "heater": (12, 9)}
    log = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=5000, freq="min"), "fresh_temp": 16.0})
    for name, minutes in least_min.items():
        log[name] = np.repeat([1.0, 0.0] * 400, np.tile(minutes, 400) + rng.integers(0, 4, 800))[:5000]
    found, model = with_least_times([log], controls(log, least_min), 180), thermogym.load_model("fermenter")
    model = replace(model, task=model.task | {name: found[name] for name in ("min_on_s", "min_off_s", "controls")})

    def chattering(**keywords):
        steps, _ = played(
            gym.make_vec(FRIDGE, 1, model=model, episode_hours=6, step_s=60, **keywords), lambda n: (-1) ** n
        )
        return {name: spells_s(steps[name][:, 0], 60) for name in least_min}

    for name, shortest_s in chattering().items():
        assert 0 <= shortest_s[True] - 60 * least_min[name][0] <= 60
        assert 0 <= shortest_s[False] - 60 * least_min[name][1] <= 60
    assert chattering(min_on_s={"heater": 0})["heater"][True] == 60
    assert "heater_wait_s" in make_task("fridge", model=model).observation_names
    assert "heater_wait_s" not in make_task("fridge", model="fermenter").observation_names


def test_a_model_on_utc_needs_the_local_zone_for_an_hourly_tariff():
    local = thermogym.load_model("household")
    spans = [[f"{stamp}+00:00" for stamp in local.data_range["spans"][0]]]
    in_utc = replace(local, data_range=local.data_range | {"clock": "UTC", "spans": spans})
    with pytest.raises(InputError, match=r"stamped in UTC.*timezone="):
        make_task("fridge", model=in_utc, scenario="time-of-use")
    make_task("fridge", model=in_utc, scenario="time-of-use", timezone="UTC")

    def temps(**keywords):
        envs = gym.make_vec(FRIDGE, 4, model=in_utc, episode_hours=12, ambient={"day_sd_k": 0}, **keywords)
        return played(envs, lambda step: np.sin(step / 5))[0]["freezer_temp"]

    # 09:00 in Tokyo is midnight in the log.
    moved = temps(scenario="time-of-use", timezone="Asia/Tokyo", start_hour=9)
    np.testing.assert_allclose(moved, temps(), atol=1e-6)
    assert np.abs(moved - temps(start_hour=9)).max() > 0.3
