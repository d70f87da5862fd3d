"""What `fit` says, and what it refuses, before the long work starts."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from thermogym.cli import main
from thermogym.errors import ThermogymError
from thermogym.plants.dx.fit import fitting as dx_fit

LONG_WORK = "the long work starts"
READINGS = {"fridge": "fresh_temp", "room": "indoor_temp", "dx": "indoor_temp"}
ACTUATORS = {"fridge": "compressor", "room": "heating", "dx": "stage"}
PLANTS = pytest.mark.parametrize("plant", READINGS)


def log_of(plant, count=1500):
    rng = np.random.default_rng(0)
    on = np.repeat(np.arange(count) % 2, rng.integers(8, 30, count))[:count]
    swing = pd.Series(on - 0.5).ewm(alpha=0.05).mean().shift(fill_value=0) * 4 + rng.normal(0, 0.02, count)
    columns = {
        "fridge": {"fresh_temp": 4 - swing, "compressor": on},
        "room": {"indoor_temp": 21 + swing, "outdoor_temp": 5.0, "heating": on},
        "dx": {"indoor_temp": 26 - swing, "outdoor_temp": 32.0, "stage": on, "capacity": 5000 * on},
    }
    return pd.DataFrame({"time": pd.date_range("2024-03-13", periods=count, freq="2min"), **columns[plant]})


@pytest.fixture
def fit(tmp_path, monkeypatch):
    def stop(*_, **__):
        raise ThermogymError(LONG_WORK)

    monkeypatch.setattr("thermogym.calibration.network_calibration._sampled", stop)
    monkeypatch.setattr(dx_fit, "_posterior", stop)
    monkeypatch.chdir(tmp_path)

    def run(plant, *logs, options=""):
        names = [f"{number}.csv" for number in range(len(logs))]
        for name, log in zip(names, logs, strict=True):
            log.to_csv(name, index=False)
        result = CliRunner().invoke(
            main, f"fit {plant} {' '.join(names)} --out model {options}", catch_exceptions=False
        )
        assert result.exit_code == 1
        assert sorted(file.name for file in tmp_path.iterdir()) == names
        return result.output

    return run


@PLANTS
def test_it_first_says_what_it_understood_and_what_it_dropped(fit, plant):
    log, role = log_of(plant), READINGS[plant]
    log.loc[[100, 200, 300], role] = [-127, 85, log[role][300] + 12]
    output = fit(plant, pd.concat([log, log[5:7]]))
    for fact in (
        f"column 2 '{role}', in °C",
        "2024-03-13 00:00:00 to 2024-03-15 01:58:00",
        "2 row(s) dropped: they repeat an earlier row's time",
        f"{role}: 2 failed reading(s) (-127, 85) count as missing",
        f"{role}: 1 spike(s) of over 5 K kept (row 302 first)",
    ):
        assert output.index(fact) < output.index(LONG_WORK)


@PLANTS
def test_fahrenheit_given_as_celsius_is_refused(fit, plant):
    log, role = log_of(plant), READINGS[plant]
    output = fit(plant, log.assign(**{role: 1.8 * log[role] + 32}))
    assert f"--unit {role}=F" in output and LONG_WORK not in output


@PLANTS
@pytest.mark.parametrize("rows", [1, 2, 12])
def test_a_short_log_is_refused(fit, plant, rows):
    log = log_of(plant)
    first_start = log[ACTUATORS[plant]].idxmax()
    output = fit(plant, log[first_start - rows // 2 :][:rows])
    assert "Too short" in output and LONG_WORK not in output


@pytest.mark.parametrize(
    ("plant", "said", "goes_on"),
    [("fridge", "compressor never switches in", False), ("room", "can't be an environment", True), ("dx", "", True)],
)
def test_an_actuator_that_never_switches_is_noticed(fit, plant, said, goes_on):
    output = fit(plant, log_of(plant).assign(**{ACTUATORS[plant]: 1}))
    assert f"{ACTUATORS[plant]} never switches, so the log can't show its effect" in output
    assert said in output and (LONG_WORK in output) == goes_on


@pytest.mark.parametrize("plant", ["fridge", "room"])
def test_files_on_clocks_that_are_hours_apart_are_refused(fit, plant):
    log, role = log_of(plant), ACTUATORS[plant]
    air, plug = log.drop(columns=role), log[["time", role]]
    assert LONG_WORK in fit(plant, air, plug)
    plug = plug.assign(time=plug["time"] - pd.Timedelta(hours=1))
    assert f"if {role} is moved 1 h later" in fit(plant, air, plug)
    assert LONG_WORK in fit(plant, air, plug, options="--timezone Europe/Berlin --timezone 1.csv:UTC")


def test_heating_that_follows_the_weather_is_not_taken_for_a_slipped_clock(fit):
    log = log_of("room")
    angle, noise = np.arange(len(log)) * np.pi / 360, np.random.default_rng(0).normal(0, 0.005, len(log))
    log = log.assign(indoor_temp=21 - 2 * np.cos(angle) + noise, heating=1000 - 400 * np.sin(angle))
    assert LONG_WORK in fit("room", log.drop(columns="heating"), log[["time", "heating"]])


def test_columns_of_one_file_share_its_clock(fit):
    log = log_of("room")
    log = log.assign(heating=log["heating"].shift(-30))
    assert LONG_WORK in fit("room", log.drop(columns="outdoor_temp"), log[["time", "outdoor_temp"]])


def test_a_fridges_ambient_that_is_mostly_missing_costs_no_rows(fit):
    assert "input is missing" not in fit("fridge", log_of("fridge").assign(ambient_temp=pd.Series([21.0] * 600)))


def test_an_input_that_is_mostly_missing_is_said_to_cost_rows_and_can_be_ignored(fit):
    log = log_of("fridge").assign(valve=pd.Series([0.0, 1.0] * 300))
    assert "60% of fresh_temp falls where an input is missing" in fit("fridge", log)
    assert "input is missing" not in fit("fridge", log, options="--ignore valve")
