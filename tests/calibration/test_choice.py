"""What `fit` finds out about a log's structure, on plants that share no code with the fitted ones."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.data.options import ReadOptions
from thermogym.testing import check_plant

pytestmark = pytest.mark.usefixtures("near_the_mode")
QUICK = {"draws": 100, "progress": False}


def true_cop(outdoor):
    return 1 / (0.15 + 0.012 * (20 - outdoor))


def office_minutes(weekend_w=0.0):
    """Three weeks of air and one mass under a heat pump. People give off 500 W on weekdays, and `weekend_w` else."""
    rng, times = np.random.default_rng(0), pd.date_range("2024-01-01", periods=21 * 1440, freq="min")
    days = np.arange(len(times)) / 1440
    outdoor = 4 - 3 * np.cos(2 * np.pi * days) + 6 * np.sin(days)
    heating_w = 3000 * rng.random(len(times) // 60).repeat(60)
    people_w = np.where(times.day_of_week < 5, 500, weekend_w) + rng.normal(0, 40, len(times) // 30).repeat(30)
    air, wall, temps = 20.0, 18.0, []
    for outside, given_w in zip(outdoor.tolist(), (heating_w + people_w).tolist(), strict=True):
        temps.append(air)
        into_wall_w = 400 * (air - wall)
        air += 60 * (given_w - into_wall_w + 60 * (outside - air)) / 6e5
        wall += 60 * (into_wall_w + 60 * (outside - wall)) / 1.2e7
    columns = {"indoor_temp": temps, "outdoor_temp": outdoor, "heating": heating_w}
    return pd.DataFrame(columns | {"power": 30 + heating_w / true_cop(outdoor)}, times.rename("time"))


def hourly(minutes, kind):
    log = minutes.resample("h").mean()
    if kind != "means":
        log["indoor_temp"] = minutes["indoor_temp"].resample("h").first()
    if kind == "ends":
        log["indoor_temp"] = log["indoor_temp"].shift(-1)
    log["indoor_temp"] += np.random.default_rng(1).normal(0, 0.03, len(log))
    return log.dropna().reset_index()


@pytest.fixture(scope="module")
def minutes():
    return office_minutes()


@pytest.fixture(scope="module")
def office(minutes, near_the_mode):
    return thermogym.fit("room", hourly(minutes, "instants"), **QUICK)


@pytest.mark.parametrize(("kind", "delay_s"), [("means", pytest.approx(2400, abs=600)), ("ends", 3600)])
def test_the_place_of_a_rows_inputs_is_found(minutes, office, kind, delay_s):
    assert office.data_range["reading_delay_s"] == 0
    assert thermogym.fit("room", hourly(minutes, kind), **QUICK).data_range["reading_delay_s"] == delay_s


def test_the_user_may_say_where_the_stamps_are(minutes):
    model = thermogym.fit("room", hourly(minutes, "ends"), options=ReadOptions(stamps="start"), **QUICK)
    assert model.data_range["reading_delay_s"] < 3600


def test_a_weekly_pattern_is_kept_only_where_there_is_one(office):
    assert np.median(office.draws["indoor_weekend_w"]) == pytest.approx(-500, rel=0.15)
    assert sum(row["chosen"] for row in office.diagnostics["candidates"]) == 1
    steady = thermogym.fit("room", hourly(office_minutes(weekend_w=500), "instants"), **QUICK)
    assert "indoor_weekend_w" not in steady.draws


def test_the_environment_has_the_weekends(office):
    envs = gym.make_vec("thermogym/PCMRoom-v0", 8, model=office, episode_hours=14 * 24)
    envs.reset(seed=0)
    action, gaps_k = envs.task.action({"heating": np.full(8, 0.5)}), []
    for _ in range(envs.task.episode_steps - 1):
        seen = envs.readings(envs.step(action)[0])
        gaps_k.append(seen["indoor_temp"])
    by_day = np.diff(np.reshape(gaps_k[143:], (-1, 144, 8)).mean(axis=1), axis=0)
    falls = by_day[:7] + np.vstack([by_day[7:], by_day[5:7]])
    assert len(set(falls.argmin(axis=0))) > 2
    assert np.median(falls.min(axis=0)) < -1


def test_a_meter_gives_a_cop_that_falls_with_the_outdoors(office):
    assert office.task["power"] == "measured"
    params = {name: np.median(values) for name, values in office.draws.items()}
    for outdoor in (-3.0, 10.0):
        on_w, off_w = (
            office.equations.power_w(np, params, {"heating": x}, {"outdoor_temp": outdoor}) for x in (0.5, 0)
        )
        assert 0.5 * params["heating_w"] / (on_w - off_w) == pytest.approx(true_cop(outdoor), rel=0.03)
    check_plant("room", office)


def test_files_with_different_offsets_get_a_report_and_a_forecast_without_readings(minutes, tmp_path):
    log = hourly(minutes, "instants")
    parts = [part.assign(time=part["time"].astype(str) + f"+0{n}:00") for n, part in ((1, log[:250]), (2, log[252:]))]
    model = thermogym.fit("room", parts, tmp_path / "model", **QUICK)
    assert "Forecasts on data" in (tmp_path / "model" / "report.html").read_text(encoding="utf-8")
    assert thermogym.predict(model, log.drop(columns="indoor_temp"))["indoor_temp_mean"].notna().all()


def freezer_room():
    """Compressors that modulate to hold −20 °C in a 16 °C hall, and electric defrosts. Only power shows them."""
    rng, air, goods, coil, level, rows = np.random.default_rng(0), -20.0, -20.0, -26.0, 0.5, []
    for minute in range(4 * 1440):
        defrost = minute % 480 >= 450
        level = float(np.clip(level + 0.01 * (air + 20), 0.25, 1))
        running = 0.0 if defrost else float(np.clip(level + 0.2 * (air + 20), 0.25, 1))
        rows.append((air + rng.normal(0, 0.1), 300 + 4000 * running + 6000 * defrost, float(defrost)))
        load_w = rng.exponential(600) * (8 * 60 < minute % 1440 < 20 * 60)
        for _ in range(4):
            drawn_w, stored_w = (100 if defrost else 700) * (air - coil), 900 * (air - goods)
            air += 15 * (80 * (16 - air) + load_w - drawn_w - stored_w) / 4e5
            coil += 15 * (drawn_w - 7000 * running * (coil + 55) / 29 + 3000 * defrost) / 2e5
            goods += 15 * stored_w / 1e7
    log = pd.DataFrame(rows, columns=["freezer_temp", "power", "defrost"])
    return log.assign(time=pd.date_range("2024-03-04", periods=len(log), freq="min"))


def test_a_freezer_room_with_modulating_compressors_and_no_ambient_is_fitted():
    model = thermogym.fit("fridge", freezer_room(), **QUICK)
    rmse_k = model.diagnostics["held_out"]["freezer_temp"]["rmse_k"]
    assert rmse_k["this model"] < 0.4 * rmse_k["the training mean"]
    (low, high), ambient = model.task["controls"][0]["range"], model.task["ambient"]["mean"]
    assert low < 0.5 < 0.9 < high
    envs = gym.make_vec("thermogym/Fridge-v0", 50, model=model, defrost=None, step_s=3600, episode_hours=30 * 24)
    envs.reset(seed=0)
    for _ in range(30 * 24 - 1):
        observations, *_ = envs.step(-np.ones((50, 1), np.float32))
    assert np.median(envs.readings(observations)["freezer_temp"]) == pytest.approx(ambient, abs=5)
