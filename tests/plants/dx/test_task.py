import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.errors import InputError
from thermogym.physics import moist_air
from thermogym.plant import find_plant
from thermogym.tasks import make_task

ID = "thermogym/DXUnit-v0"
STEPS = (0.296, 0.714, 0.732, 0.854, 1.115, 1.69)
ENVS = {
    model: gym.make(ID, model=model, scenario="heat-wave", start_hour=5).unwrapped for model in find_plant("dx").models
}


def run(policy, count=16, **keywords):
    """Each step's quantities and readings as [step, episode], and the KPIs with the return."""
    envs = gym.make_vec(ID, count, **keywords)
    observations, _ = envs.reset(seed=0)
    steps, returns = [], 0.0
    for step in range(envs.task.episode_steps):
        seen = envs.readings(observations)
        levels = np.broadcast_to(policy(seen, step), count)
        observations, rewards, _, _, info = envs.step(envs.task.action(dict.fromkeys(envs.action_names, levels)))
        steps.append(seen | {name: value for name, value in info.items() if name != "kpis"})
        returns += rewards
    return {name: np.array([each[name] for each in steps]) for name in steps[0]}, info["kpis"] | {"return": returns}


def proportional(setpoint):
    return lambda seen, _: 0.3 * (seen["indoor_temp"] - setpoint)


@given(st.sampled_from(list(ENVS)), st.lists(st.lists(st.floats(-1, 1), min_size=3, max_size=3), max_size=20))
def test_water_balances_and_supply_air_is_possible_for_any_actions(model, actions):
    env = ENVS[model]
    task, draw = env.task, env.reset(seed=len(actions))[1]["draw"]
    params, first = {name: values[draw] for name, values in task.draws.items()}, env.hidden_state
    for action in actions:
        before, info = env.hidden_state, env.step(np.array(action))[-1]
        airflows = np.array([info[name] for name in task.action_names])
        if not airflows.any():
            assert info["capacity_w"] == info["sensible_w"] == info["power_w"] == 0
        supply = task.equations.performance(np, params, before | {"outdoor_temp": info["outdoor_temp"]}, airflows)
        temp, ratio = (supply[name][airflows > 0] for name in ("supply_temp", "supply_humidity_ratio"))
        assert (temp >= params["coil_floor_temp"] - 1e-6).all()
        assert (moist_air.relative_humidity(np, temp, ratio) <= 100 + 1e-6).all()
    # The stored heat counts the water in the air, at 2.5 kJ a gram.
    stored_j = task.stored_heat_j(params, env.hidden_state) - task.stored_heat_j(params, first)
    assert stored_j == pytest.approx(env.hidden_state["heat_gained_j"], abs=0.01)


def test_continuous_actions_map_to_off_and_the_six_steps():
    envs = gym.make_vec(ID, 8, units=1)
    envs.reset(seed=0)
    info = envs.step(np.array([-1, -0.5, -0.49, -0.2, 0.1, 0.3, 0.7, 0.76])[:, None])[-1]
    assert info["airflow_1"] == pytest.approx([0, 0, *STEPS])


@pytest.mark.parametrize("units", [1, 2, 6])
def test_discrete_actions_reach_every_units_steps(units):
    envs = gym.make_vec(ID, 50, units=units, actions="discrete")
    assert envs.single_action_space.n == 7**units
    choices = np.vstack([np.full(units, 6), np.random.default_rng(0).integers(7, size=(49, units))]).T
    envs.reset(seed=0)
    info = envs.step(np.ravel_multi_index(choices, [7] * units))[-1]
    assert np.array([info[name] for name in envs.action_names]) == pytest.approx(np.array([0, *STEPS])[choices])


def test_minimum_times_hold_and_are_observed():
    steps, kpis = run(lambda _, step: 1.69 * (step % 2 == 0), 1, min_on_s=900, min_off_s=900, episode_hours=1)
    assert steps["airflow_1"][:7, 0] == pytest.approx([1.69, 0.296, 1.69, 0, 0, 0, 1.69])
    assert steps["airflow_1_wait_s"][:4, 0] == pytest.approx([0, 600, 300, 0])
    assert kpis["starts"] == 6


def test_the_start_up_lag_only_ever_costs():
    def cop(levels, **keywords):
        steps, _ = run(lambda _, step: levels[step % len(levels)], 4, start_hour=8, episode_hours=3, **keywords)
        return steps["capacity_w"].sum(axis=0) / steps["power_w"].sum(axis=0)

    for levels in ([0, 1.69], [0.296, 1.69], [0, 0.296, 1.69, 1.69]):
        assert (cop(levels) < 0.96 * cop(levels, start_lag_s=0)).all()
    assert (cop([0.296, 1.69]) < cop([0.854])).all()


def test_the_band_follows_the_shifts():
    steps, _ = run(lambda *_: 0.296, 2)
    assert steps["indoor_temp_high"][[70, 71, 263, 264], 0].tolist() == [32, 26, 26, 32]
    assert steps["next_shift_h"][[0, 71, 72, 264], 0] == pytest.approx([6, 1 / 12, 0, 8])
    temp = steps["indoor_temp"]
    expected_k = np.maximum(temp - steps["indoor_temp_high"], 0) + np.maximum(20 - temp, 0)
    assert steps["violation_kh"] == pytest.approx(expected_k / 12)
    assert 18e3 < steps["process_w"].min() < 20e3 and 50e3 < steps["process_w"][80:165].min() < 90e3


@pytest.mark.parametrize("model", ENVS)
@pytest.mark.parametrize("scenario", find_plant(ID).load("task").scenarios)
def test_the_units_can_carry_the_load(model, scenario):
    most = ENVS[model].task.controls[0].high
    steps, _ = run(lambda *_: most, 64, model=model, scenario=scenario, start_hour=8, episode_hours=6, step_s=1200)
    assert steps["indoor_temp"].max() < 25


def test_leaving_the_band_or_the_envelope_does_not_pay():
    inside = run(proportional(21.5), scenario="time-of-use")[1]
    for setpoint in (14, 24, 32):
        outside = run(proportional(setpoint), scenario="time-of-use")[1]
        assert (outside["return"] < inside["return"]).all()
    assert (outside["outside_envelope_h"] > 12).all()


def test_settlement_takes_away_the_gain_from_ending_warm():
    wide = {"bands": {"indoor_temp": (5, 45)}, "idle_limit": 45, "episode_hours": 4, "start_hour": 10}
    steady, coasting = (
        run(lambda seen, step, last=last: proportional(21.5)(seen, step) * (step < last), **wide)[1]
        for last in (48, 45)
    )
    assert (coasting["energy_kwh"] < 0.95 * steady["energy_kwh"]).all()
    settled = [(kpis["energy_kwh"] + kpis["settlement_kwh"]).sum() for kpis in (steady, coasting)]
    assert settled[1] == pytest.approx(settled[0], rel=0.01)


@pytest.mark.parametrize("model", ENVS)
def test_ending_the_night_cold_and_dry_earns_nothing(model):
    night = {"model": model, "episode_hours": 0.5, "start_hour": 23, "start_lag_s": 0, "load_scale": 2}
    levels = ENVS[model].task.controls[0].levels[[1, -1]]
    gentle, hard = (run(lambda *_, level=level: level, **night)[1] for level in levels)
    assert (hard["settlement_kwh"] < gentle["settlement_kwh"]).all()
    assert hard["energy_kwh"].mean() > gentle["energy_kwh"].mean()


def test_power_over_the_cap_is_counted_and_charged():
    (_, free), (steps, capped) = (run(proportional(20), scenario=name) for name in ("default", "demand-response"))
    task = make_task("dx", scenario="demand-response")
    over_w = np.maximum(steps["power_w"][14 * 12 : 17 * 12] - 0.4 * 3 * 17_946.6, 0).sum(axis=0)
    assert over_w.min() > 0 and not free["over_cap_kwh"].any()
    assert capped["over_cap_kwh"] == pytest.approx(over_w / 12_000)
    assert free["return"] - capped["return"] == pytest.approx(10 * over_w / task.accounts.typical_power_w)
    assert steps["cap_cut_next_2h"][[12 * 12, 13 * 12, 14 * 12], 0] == pytest.approx([0, 0.3, 0.6], abs=1e-6)


def test_humidity_is_scored():
    steps, kpis = run(proportional(21), rh_limit=38)
    assert kpis["mean_rh"] == pytest.approx(steps["indoor_rh"].mean(axis=0))
    assert kpis["humid_h"] == pytest.approx((steps["indoor_rh"] > 38).sum(axis=0) / 12)
    assert kpis["humid_h"].any()


def test_weather_and_load_ignore_the_actions():
    first, second = (run(lambda *_, level=level: level, 4, episode_hours=9)[0] for level in (0.3, 1.69))
    for name in ("outdoor_temp", "outdoor_temp_in_3h", "process_w"):
        np.testing.assert_array_equal(first[name], second[name])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"units": 7}, "from 1 to 6"),
        ({"units": 2.5}, "whole"),
        ({"shift_hours": (22, 6)}, "lowest value first"),
        ({"idle_limit": 25}, "idle_limit"),
        ({"factory": {"air": 1}}, "air_j_per_k"),
        ({"factory": {"leak_kg_s": 0}}, "leak_kg_s"),
        ({"demand_cap": {"hours": (1, 2)}}, "share"),
        ({"model": "fridge/household"}, "Unknown model"),
    ],
)
def test_bad_keywords_are_named(keywords, message):
    with pytest.raises(InputError, match=message):
        make_task("dx", **keywords)
