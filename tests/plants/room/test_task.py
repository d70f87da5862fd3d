import csv
from dataclasses import replace

import gymnasium as gym
import jax
import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.agents.rollout import play
from thermogym.errors import InputError
from thermogym.model_zoo import preset_room
from thermogym.physics.loads import DAILY_TERMS
from thermogym.plants.room.fit.fitting import sun_pattern
from thermogym.plants.room.materials import PCMS
from thermogym.plants.room.rules import RoomThermostat
from thermogym.tasks import make_task

ID = "thermogym/PCMRoom-v0"
SHARED_KNOBS = {"deadband_k": 1.2, "lead_h": 0.2, "hours_per_k": 0.8, "least_level": 0.2, "gain_per_k": 0.5}
KNOBS = SHARED_KNOBS | {"creep_per_k": 0.0, "cooling_setpoint": 24.9, "cooling_idle_setpoint": 29.0}
HEATING_KNOBS = KNOBS | {"heating_setpoint": 23.6, "heating_idle_setpoint": 19.0}


def under_thermostat(episodes=16, knobs=KNOBS, **keywords):
    envs = gym.make_vec(ID, episodes, **keywords)
    return play(envs, RoomThermostat(envs.task, knobs), range(episodes), episodes)


def fitted_room(inputs, outdoor_temp, latent=False):
    """A model as `fit room` writes it, with round numbers for its one draw."""
    params = {
        **{f"{name}_w": 3000.0 for name in inputs},
        **{"indoor_j_per_k": 8e5, "mass_j_per_k": 8e6, "emitter_j_per_k": 9e3, "emitter_w_per_k": 30},
        **{"mass_w_per_k": 300, "indoor_wall_w_per_k": 30, "mass_wall_w_per_k": 30, "indoor_load_w": 100},
        **{"contents_j_per_k": 2e5, "contents_w_per_k": 100, "contents_aperture_m2": 0.0},
        **{"indoor_aperture_m2": 0.5, "mass_aperture_m2": 0.5, "nominal_cop": 2, "reference_temp": 24},
        **{"melting_temp": 24, "melting_range_k": 2, "latent_heat_k": 4, "indoor_temp_noise_k": 0.05},
        **{f"indoor_{load}_{name}": 50 for load in ("gust", "drift") for name in ("sd_w", "memory_s")},
        **{f"indoor_{term}": 0 for term in DAILY_TERMS},
    }
    task = {
        **{"step_s": 600, "min_on_s": 1200, "min_off_s": 0, "power": "rated"},
        "sun": {"hourly_w_m2": [max(400 - 25 * (hour - 12) ** 2, 0) for hour in range(24)], "most_w_m2": 800},
        "idle_band": [16.0, 30.0],
        "controls": [{"name": name, "range": [0.1, 1.0], "drives": {name: 1.0}} for name in inputs],
        "outdoor": {"mean": outdoor_temp, "daily_swing_k": 4.0, "peak_hour": 15.0, "day_sd_k": 2.0},
    }
    return replace(
        preset_room("nc"),
        structure={"name": "fitted", "inputs": list(inputs), "sunlit": True, "latent": latent},
        draws={name: np.array([float(value)]) for name, value in params.items()},
        task=task,
    )


def test_the_default_task_is_three_days_of_ten_minutes_with_a_daily_band():
    run = under_thermostat(1)
    hours, top = np.arange(1, 433) / 6 % 24, run.steps["indoor_temp_high"][0]
    np.testing.assert_array_equal(top, np.where((hours > 9) & (hours < 17), 30, 26))
    assert run.steps["occupied"].sum() == 3 * 16 * 6
    assert run.scores["ac_hours"] == pytest.approx((run.steps["cooling"] > 0).sum() / 6)


@pytest.mark.parametrize("weather", ["heat-wave", "summer"])
def test_the_default_pcm_melts_and_refreezes_on_most_days(weather):
    run = under_thermostat(weather=weather)
    assert np.median(np.ptp(run.steps["melt_fraction"].reshape(-1, 144), axis=1)) > 0.4
    assert run.scores["violation_kh"].mean() < 1


def test_precooling_pays_more_with_the_pcm():
    def saving(**room):
        costs = [
            under_thermostat(knobs=KNOBS | {"cooling_idle_setpoint": idle}, scenario="time-of-use", room=room)
            for idle in (29.0, 22.5)
        ]
        return 1 - costs[1].scores["settled_cost"].mean() / costs[0].scores["settled_cost"].mean()

    assert saving() > saving(latent_j_per_m3=0) + 0.03 > 0.03


def test_paraffin_that_melts_at_47_degrees_saves_nothing_by_itself():
    plain, waxed = (under_thermostat(4, model=name).scores["energy_kwh"].sum() for name in ("nc", "ec100"))
    assert waxed == pytest.approx(plain, rel=0.01)


@pytest.mark.parametrize("scenario", ["default", "mild"])
def test_ending_cold_or_warm_does_not_pay(scenario):
    def cost(last_level):
        envs = gym.make_vec(ID, 16, scenario=scenario)
        agent, state, (observations, _) = RoomThermostat(envs.task, KNOBS), None, envs.reset(seed=0)
        for step in range(432):
            actions, state = agent.predict(observations, state)
            if step >= 420 and last_level is not None:
                actions[:] = envs.task.action({"cooling": last_level})
            observations, *_, info = envs.step(actions)
        return info["kpis"]["settled_cost"].mean()

    usual = cost(None)
    assert min(cost(0.45), cost(1.0)) > usual
    assert cost(0.0) > 0.99 * usual


def test_discomfort_counts_only_occupied_hours_over_the_limit():
    run = under_thermostat(2, knobs=KNOBS | {"cooling_setpoint": 26.0}, discomfort_limit=24.2)
    temp, rh = run.steps["indoor_temp"], run.steps["indoor_rh"]
    over = (temp - 0.55 * (1 - rh / 100) * (temp - 14.5) >= 24.2) * run.steps["occupied"]
    assert 0 < over.sum() < run.steps["occupied"].sum()
    np.testing.assert_allclose(run.scores["discomfort_h"], over.sum(axis=1) / 6)


def test_office_hours_are_observed():
    env = gym.make(ID, occupied_hours=(8, 18), start_hour=6).unwrapped
    seen = [env.readings(env.reset(seed=0)[0]), *(env.readings(env.step([1.0])[0]) for _ in range(18))]
    names = ("occupied", "next_arrival_h", "next_leaving_h", "indoor_temp_high")
    assert [[round(seen[step][name], 3) for name in names] for step in (0, 18)] == [[0, 2, 0, 30], [1, 0, 9, 26]]


def test_a_curve_of_two_points_is_the_ramp():
    curve, ramp = {"pcm": [[23, 0], [27, 1]]}, {"melt_temp": 25, "melt_range_k": 4}
    returns = [under_thermostat(2, episode_hours=12, room=room).scores["return"] for room in (curve, ramp, {})]
    np.testing.assert_allclose(returns[0], returns[1])
    assert (returns[0] != returns[2]).all()


def test_the_commercial_materials_follow_their_source(shared_data):
    folder = shared_data / "room" / "pcm-curves-slpcmlib"
    materials, knots = (csv.DictReader((folder / f"{n}.csv").read_text().splitlines()) for n in ("materials", "curves"))
    named = {row["material"].lower().removeprefix("rubitherm_").replace("_", "-"): row for row in materials}
    knots = list(knots)
    for name, ours in PCMS.items():
        row, density = named[name], float(named[name]["rho_solid_kg_m3"])
        assert ours["latent_j_per_m3"] == pytest.approx(density * float(row["latent_J_kg"]), rel=0.005)
        assert ours["capacity_j_per_m3_k"] == pytest.approx(density * float(row["cp_solid_J_kgK"]), rel=0.005)
        assert ours["conductivity_w_per_m_k"] == float(row["k_solid_W_mK"])
        own, temps, curves = [k for k in knots if k["material"] == row["material"]], np.arange(10, 40, 0.1), []
        for branch in {knot["branch"] for knot in own}:
            points = [(float(k["T_C"]), float(k["liquid_fraction"])) for k in own if k["branch"] == branch]
            curves.append(np.interp(temps, *np.transpose(points)))
        ramp = np.clip(0.5 + (temps - ours["melt_temp"]) / ours["melt_range_k"], 0, 1)
        assert np.abs(ramp - np.mean(curves, axis=0)).max() < 0.2, name


def test_shipped_rooms_are_their_presets_and_say_what_they_rest_on():
    for name in ("pcm-board", "nc", "ec100"):
        shipped = thermogym.load_model(f"room/{name}")
        made = preset_room(name, shipped.draw_count)
        assert shipped.structure == made.structure
        assert {key: values[0] for key, values in shipped.draws.items()} == {k: v[0] for k, v in made.draws.items()}
        assert "assumed ranges" in shipped.provenance["credit"]


def test_a_weather_file_sets_the_walls_and_the_sun(shared_data):
    weather = thermogym.read_weather(shared_data / "weather/phoenix-tmyx/USA_AZ_Phoenix-Sky.Harbor.epw.gz")
    runs = [under_thermostat(1, model="nc", weather=weather, start_day=day, episode_hours=24) for day in (0, 200)]
    assert runs[0].steps["wall_temp"][0, 0] < 22 and runs[1].steps["wall_temp"][0, 0] > 30
    assert runs[0].scores["ac_hours"] < 3 and runs[1].scores["ac_hours"] > 20


@pytest.mark.parametrize(
    ("inputs", "outdoor_temp", "latent"),
    [(("heating",), 0.0, False), (("cooling",), 31.0, True), (("cooling", "heating"), 12.0, False)],
)
def test_a_fitted_room_is_held_in_its_band_by_its_own_controls(inputs, outdoor_temp, latent):
    model = fitted_room(inputs, outdoor_temp, latent)
    run = under_thermostat(64, HEATING_KNOBS | {"hours_per_k": 1.5, "cooling_setpoint": 25.2}, model=model)
    assert make_task(ID, model=model).action_names == inputs
    assert run.steps["outdoor_temp"].mean() == pytest.approx(outdoor_temp, abs=0.6)
    assert run.scores["violation_kh"].mean() < 1
    assert run.steps["melt_fraction"].any() == latent

    env = gym.make(ID, model=model, episode_hours=2).unwrapped
    params = {name: values[0] for name, values in model.draws.items()}
    env.reset(seed=0)
    before_j = env.task.equations.stored_heat_j(params, env.hidden_state)
    *_, info = [env.step(env.task.action({inputs[0]: 1.0}))[4] for _ in range(12)]
    stored_kwh = abs(env.task.equations.stored_heat_j(params, env.hidden_state) - before_j) / 3.6e6
    assert info["kpis"]["settlement_kwh"] == pytest.approx(stored_kwh / 2 * (1 if len(inputs) > 1 else -1))


def test_a_fitted_rooms_bands_are_its_logs_unless_others_are_given():
    model = fitted_room(("heating",), -20.0)
    model = replace(model, task=model.task | {"bands": {"indoor_temp": [4.0, 6.0]}, "idle_band": [-3.0, 6.0]})
    run = under_thermostat(1, HEATING_KNOBS, model=model, episode_hours=24)
    assert set(run.steps["indoor_temp_low"][0]) == {-3, 4} and set(run.steps["indoor_temp_high"][0]) == {6}
    assert make_task(ID, model=model, bands={"indoor_temp": (5, 9)}).idle_band == (-3, 9)
    assert make_task(ID, model=model, idle_band=(2, 30)).idle_band == (2, 30)


@pytest.mark.parametrize(("control", "outdoor_temp", "idle_temp"), [("heating", 10.0, 29.0), ("cooling", 30.0, 18.0)])
def test_the_thermostat_can_charge_the_empty_room_beyond_the_band_and_be_back_in_time(control, outdoor_temp, idle_temp):
    model, name = fitted_room((control,), outdoor_temp), f"{control}_idle_setpoint"
    knob = RoomThermostat.knobs(make_task(ID, model=model))[name]
    assert (knob.low, knob.high) == (16, 30)
    knobs = HEATING_KNOBS | {name: idle_temp, "hours_per_k": 1.0, "lead_h": 1.0, "cooling_setpoint": 25.2}
    run = under_thermostat(4, knobs, model=model, episode_hours=24, occupied_hours=(20, 4))
    assert (np.abs(run.steps["indoor_temp"] - 24).max(axis=1) > 3).all()
    assert run.scores["violation_kh"].max() < 0.2


@pytest.mark.parametrize(("control", "outdoor_temp"), [("heating", 26.0), ("cooling", 10.0)])
def test_a_fitted_room_earns_no_credit_for_what_the_weather_stores(control, outdoor_temp):
    envs = gym.make_vec(ID, 2, model=fitted_room((control,), outdoor_temp), episode_hours=24)
    envs.reset(seed=[0, 0])
    steps = [envs.step(envs.task.action({control: [0.0, 0.1]}))[4] for _ in range(144)]
    off_kwh, on_kwh = steps[-1]["kpis"]["energy_kwh"] + steps[-1]["kpis"]["settlement_kwh"]
    stored_kwh = np.abs(envs.hidden_state["heat_gained_j"]) / 3.6e6
    assert stored_kwh[0] > 5
    assert off_kwh == pytest.approx(0, abs=1e-9)
    # 300 W for a day, less what of it is still in the room, at a COP of 2.
    assert 0 < on_kwh == pytest.approx((7.2 - (stored_kwh[1] - stored_kwh[0])) / 2, 1e-3)


@pytest.mark.parametrize("dull_day", [1.0, 0.8, 0.1])
def test_a_fitted_room_has_its_logs_sun_at_its_hours_and_never_more(dull_day):
    """A summer-time clock, on which the sun is highest at 13:30."""
    times = pd.Series(pd.date_range("2024-07-01", periods=288, freq="10min"))
    hours = (np.arange(144) + 0.5) / 6
    clear = 1000 * np.cos(np.clip((hours - 13.5) / 14, -0.5, 0.5) * np.pi)
    logged, model = np.stack([clear, dull_day * clear]), fitted_room(("cooling",), 12.0)
    model = replace(model, task=model.task | {"sun": sun_pattern(times, pd.Series(logged.ravel()))})
    envs = gym.make_vec(ID, 1024, model=model, episode_hours=24)
    seen = [envs.reset(seed=0)[0], *(envs.step(np.zeros((1024, 1)))[0] for _ in range(143))]
    sun = np.array([envs.readings(each)["solar"] for each in seen])
    assert sun.mean() == pytest.approx(logged.mean(), rel=0.03)
    assert np.average(hours, weights=sun.mean(axis=1)) == pytest.approx(13.5, abs=0.05)
    assert min(logged.max(), 1.5 * logged.mean(axis=0).max()) * 0.97 < sun.max() <= logged.max()


def test_a_fitted_room_runs_on_jax():
    model = fitted_room(("cooling", "heating"), 12.0, latent=True)
    env = gym.make(ID, model=model, start_hour=12)
    env.reset(seed=0)
    functional = thermogym.make_jax(ID, model=model, start_hour=12)
    reward = jax.jit(lambda: functional.step(functional.reset(0)[1], np.zeros(2))[2])()
    assert reward == pytest.approx(env.step(np.zeros(2))[1], rel=1e-3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"room": {"melt_tmp": 24}}, "melt_temp"),
        ({"room": {"absorptance": 2}}, "from 0 to 1"),
        ({"room": {"grid": 0}}, "whole number"),
        ({"room": "rt25hc"}, "dict"),
        ({"room": {"pcm": "rt25"}}, "rt25hc"),
        ({"room": {"pcm": [[25, 0], [24, 1]]}}, "must rise"),
        ({"room": {"pcm": [[24, 0], [25, 0.9]]}}, "from 0 to 1"),
        ({"occupied_hours": (8, 8)}, "no time"),
        ({"idle_band": (23, 30)}, "must contain"),
        ({"weather": "log"}, "has no log"),
        ({"model": fitted_room((), 20.0)}, "nothing to control"),
        ({"model": fitted_room(("heating",), 0.0), "room": {"melt_temp": 24}}, "fitted to a log"),
    ],
)
def test_bad_keywords_get_a_clear_error(keywords, message):
    with pytest.raises(InputError, match=message):
        make_task(ID, **keywords)


def test_a_room_with_no_log_refuses_to_predict():
    log = pd.DataFrame({"time": pd.date_range("2020", periods=9, freq="h"), "indoor_temp": 25.0, "outdoor_temp": 30.0})
    with pytest.raises(InputError, match="not fitted to a log"):
        thermogym.predict("pcm-board", log)
