"""`fit room` and `predict`, on logs from a plain two-node room that shares no code with the fitted one."""

import re

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import thermogym
from thermogym.calibration.fitting import summary
from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.plants.room.fit.bands import COMFORT, logged_bands
from thermogym.plants.room.fit.fitting import FIT
from thermogym.plants.room.fit.priors import RoomPriors, loss_w_per_k
from thermogym.plants.room.physics.fitted import INPUTS, FittedRoom

# The test with the real sampler is in test_fit_sampled.py.
pytestmark = pytest.mark.usefixtures("near_the_mode")


def simulated_log(days, melting_temp, heater_w=2000):
    """Half-hourly rows. The wall melts over 2 K, and that takes as much heat as 8 K of warming."""
    rng = np.random.default_rng(0)
    solid, liquid = melting_temp - 1, melting_temp + 1
    air, enthalpy, rows = 21.0, 21.0, []
    for step in range(days * 48):
        outdoor, load_w = 12 + 4 * np.sin(step * np.pi / 24), rng.normal(60, 40)
        if step % 8 == 0:
            heating_w = heater_w * (rng.random() < (0.15 if step // 72 % 2 else 0.85))
        time = pd.Timestamp("2024-03-01") + pd.Timedelta(minutes=30 * step)
        rows.append((time, air + rng.normal(0, 0.05), outdoor, heating_w))
        for _ in range(30):
            wall = np.interp(enthalpy, [0, solid, liquid + 8, 68], [0, solid, liquid, 60])
            into_wall_w = 500 * (air - wall)
            air += 60 * (heating_w + load_w - into_wall_w + 50 * (outdoor - air)) / 6e5
            enthalpy += 60 * (into_wall_w + 40 * (outdoor - wall)) / 4e6
    return pd.DataFrame(rows, columns=["time", "indoor_temp", "outdoor_temp", "heating"])


@pytest.fixture(scope="module")
def log():
    return simulated_log(10, 27.0)


@pytest.fixture(scope="module")
def folder(log, tmp_path_factory, near_the_mode):
    place = tmp_path_factory.mktemp("fit")
    log.assign(reference_temp=log["indoor_temp"].shift(-1)).to_csv(place / "log.csv", index=False)
    arguments = ["fit", "room", str(place / "log.csv"), "--out", str(place / "model"), "--latent"]
    arguments += ["--nominal-cop", "1"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return place / "model"


def test_the_planted_melting_point_and_heat_loss_are_found(folder):
    found = {name: np.median(draws) for name, draws in thermogym.load_model(folder).draws.items()}
    assert found["melting_temp"] == pytest.approx(27, abs=0.5)
    assert found["latent_heat_k"] * found["mass_j_per_k"] == pytest.approx(8 * 4e6, rel=0.15)
    assert loss_w_per_k(found) == pytest.approx(50 + 1 / (1 / 500 + 1 / 40), rel=0.1)
    assert "melting_temp" in (folder / "report.html").read_text()


def test_the_forecast_beats_baselines_that_see_no_other_reading(folder, log):
    rmse_k = thermogym.load_model(folder).diagnostics["held_out"]["indoor_temp"]["rmse_k"]
    assert rmse_k["this model"] < 0.3 < rmse_k["ARX, 5 lags"]
    forecast = thermogym.predict(folder, log.assign(indoor_temp=log["indoor_temp"][:1]))[1:]
    assert (forecast["indoor_temp_mean"] - log["indoor_temp"]).abs().mean() < 0.4
    assert (forecast["indoor_temp_hi"] - forecast["indoor_temp_lo"]).mean() < 3


def test_the_folder_is_an_environment_with_the_logs_heater_range_and_weather(folder, log):
    env = gym.make("thermogym/PCMRoom-v0", model=folder).unwrapped
    (low, high), (least, most) = env.task.bands["indoor_temp"], env.task.idle_band
    assert log["indoor_temp"].min() <= least < low < high < most <= log["indoor_temp"].max()
    env.reset(seed=0)
    seen = [env.step(env.task.action({"heating": 1.0})) for _ in range(432)]
    readings = pd.DataFrame([env.readings(step[0]) for step in seen])
    assert readings["outdoor_temp"].mean() == pytest.approx(12, abs=1)
    assert readings["indoor_temp"].iloc[-1] == pytest.approx(12 + 2060 / 87, abs=3)


def test_the_fit_states_the_heat_loss_and_what_the_task_assumes(folder):
    model = thermogym.load_model(folder)
    assert model.task["power"] == "measured"
    ua_w_per_k, (least, most) = np.median(loss_w_per_k(model.draws)), model.task["idle_band"]
    for text in ("\n".join(summary(model)), (folder / "report.html").read_text(encoding="utf-8")):
        stated = re.search(r'heat loss ([\d.]+) W/K|Heat loss, W/K</td>\s*<td class="number">([\d.]+)', text)
        assert float(stated[1] or stated[2]) == pytest.approx(ua_w_per_k, rel=0.01)
        assert f"{least:g} to {most:g} °C" in text
        assert "17:00 to 09:00" in text and "occupied_hours=" in text


@pytest.mark.parametrize(
    ("inputs", "logged", "band"),
    [
        (("heating",), (15, 28), [20, 24]),
        (("heating",), (15, 23), [20, 23]),
        (("heating",), (5, 12), [10, 12]),
        (("heating",), (24, 40), [30, 34]),
        (("heating",), (20.9, 21.1), [20.5, 21.5]),
        (("cooling",), (25, 33), [25, 27]),
        (("cooling",), (10, 18), [12, 16]),
        (INPUTS, (21, 29), [21, 26]),
    ],
)
def test_the_band_is_as_near_to_comfort_as_the_log_allows(inputs, logged, band):
    glitches = [85.0, -40.0, np.nan]
    assert logged_bands([*np.linspace(*logged, 2000), *glitches], inputs)[0] == pytest.approx(band, abs=0.11)


@given(st.sampled_from(list(COMFORT)), st.lists(st.floats(-30, 70), min_size=2))
def test_both_bands_lie_within_any_log(inputs, temps):
    (low, high), (least, most) = logged_bands(temps, inputs)
    assert least <= low < low + 0.85 < high <= most
    assert most - least < 1.15 or min(temps) - 0.051 <= least < most <= max(temps) + 0.051


def test_a_heater_without_effect_is_rejected(log, rejection):
    unheated = simulated_log(10, 27.0, heater_w=0).assign(heating=log["heating"])
    reason = rejection("room", unheated, "--latent", "--draws", "100")
    assert "no effect" in reason and "--ignore heating" in reason


def test_three_free_floating_days_of_hourly_rows_are_enough(log):
    floating = simulated_log(3, 50.0, heater_w=0)[::2]
    model = thermogym.fit("room", floating, progress=False)
    assert model.diagnostics["held_out"]["indoor_temp"]["rmse_k"]["this model"] < 0.3
    with pytest.raises(InputError, match="nothing to control"):
        gym.make("thermogym/PCMRoom-v0", model=model)
    with pytest.warns(UserWarning, match="ignores heating"):
        thermogym.predict(model, log)


@pytest.mark.parametrize(
    ("role", "off", "on", "scale"),
    [("heating", "off", "on", 1), ("cooling", 0, 1, 1), ("heating", 0, 900, 900), ("cooling", 0, -900, -900)],
)
def test_equipment_may_be_logged_as_a_state_or_in_watts(log, role, off, on, scale):
    running = log["heating"] > 0
    written = log.drop(columns="heating").assign(**{role: np.where(running, on, off)})
    runs = thermogym.read_log(written, "room").runs
    assert FIT.level_scales(runs[0], [role]) == {role: scale}
    assert FIT.with_levels(runs[0], {role: scale})[role].tolist() == running.astype(float).tolist()


def test_a_forecast_refuses_states_for_a_model_of_watts(folder, log):
    with pytest.raises(InputError, match="has it in watts"):
        thermogym.predict(folder, log.assign(heating=log["heating"] / 2000))


@given(st.integers(0, 1000), st.floats(10, 36_000))
def test_the_fitted_room_conserves_energy(seed, step_s):
    rng, plant = np.random.default_rng(seed), FittedRoom(INPUTS, sunlit=True, latent=True)
    usual = {"indoor_temp": 22.0, "outdoor_temp": 10.0, "solar": 100.0, "heating": 0.3, "cooling": 0.1}
    priors = RoomPriors(plant, usual, {"indoor_temp": 2.0}, {"heating_w": 2000.0, "nominal_cop": 1.0}, 2000.0)
    params = priors.all_parameters(np, rng.normal(size=len(priors.all_priors)))
    shocks = {name: rng.normal() for name in plant.shock_names}
    before = plant.start(np, params, usual, shocks)
    after, flows = plant.step(np, params, before, usual, usual | shocks | {"hour": 9.0}, step_s)
    gained_j = plant.stored_heat_j(params, after) - plant.stored_heat_j(params, before)
    assert gained_j == pytest.approx((flows["heat_in_w"] - flows["cooling_w"]) * step_s, rel=1e-6, abs=1e-3)
