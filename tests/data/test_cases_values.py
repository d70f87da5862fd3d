"""Energy, run time, totals, means and doubtful units give their right values. The files in cases/ are made up."""

import gzip
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import thermogym
from thermogym import ReadOptions, read_log
from thermogym.calibration.operation import evenly
from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.plants.fridge.fit.fitting import FIT

CASES = Path(__file__).parent / "cases"
HISTORY = CASES / "home-assistant-statistics/history.csv.gz"
PLUG = {"fresh_temp": "sensor.fridge_temperature", "power": "sensor.plug_power"}
ENERGYPLUS = {"time": 1, "outdoor_temp": 2, "indoor_temp": 3, "cooling": 4}
ECOBEE = {"indoor_temp": "Current Temp (F)", "outdoor_temp": "Outdoor Temp (F)", "cooling": "Cool Stage 1 (sec)"}
# The columns, and what `inspect` must print.
RIGHT = {
    "energyplus-joules/eplusout.csv": (ENERGYPLUS, r"cooling +0 to 2000 W, mean 666.7\n"),
    "ecobee-runtime-seconds/report.csv": (ECOBEE, r"cooling +0 to 1, mean 0.25\n"),
    "energy-per-interval/shelly.csv": ({"power": 2}, r"power +0 to 90 W, mean 30\n"),
    "energy-per-interval/emporia.csv": ({"power": 4}, r"00:00:00-05:00 to .*\n +power +0 to 90 W, mean 30\n"),
    "energy-running-total/plug.csv": ({"power": "Import kWh"}, r"power +0 to 96 W, mean 32\n"),
    "freezer-fahrenheit/log.csv": ({}, r"warm for a freezer in °C. In °F it would be -24.4 °C"),
    "home-assistant-statistics/history.csv.gz": (PLUG, r"(?s)hourly means.*2025-05-07 00:00 UTC.*0 to 90 W, mean 27"),
}
SAVED = {
    "as it is": lambda text: text.encode(),
    "semicolons": lambda text: re.sub(r"(?<=\d)\.(?=\d+(;|\s))", ",", text.replace(",", ";")).encode("cp1252"),
    "tabs in UTF-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "upper case": lambda text: text.upper().encode(),
    "lower case": lambda text: text.lower().encode(),
}
ON = np.tile([1.0, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0], 24)  # a day of 5-minute rows


def inspect(*arguments):
    result = CliRunner().invoke(main, ["inspect", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.output


def table(columns, step="5min"):
    frame = pd.DataFrame(columns)
    return frame.assign(time=pd.date_range("2025-07-14", periods=len(frame), freq=step))


def read(role, heading, cells, step="5min", **options):
    return read_log(table({heading: cells}, step), options=ReadOptions({role: 1}, **options)).runs[0][role].to_numpy()


def total(amounts, start=0.0):
    return start + np.append(0, np.cumsum(amounts))


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("case", RIGHT)
def test_cases(tmp_path, case, saved):
    content, (columns, expected) = (CASES / case).read_bytes(), RIGHT[case]
    text = (gzip.decompress(content) if case.endswith(".gz") else content).decode("utf-8-sig")
    (tmp_path / "log.csv").write_bytes(SAVED[saved](text))
    assert re.search(expected, inspect(tmp_path / "log.csv", *(f"--map={role}={at}" for role, at in columns.items())))


def test_energyplus_cools_from_nine_to_five_and_its_readings_stay():
    run = read_log(CASES / "energyplus-joules/eplusout.csv", "room", ReadOptions(ENERGYPLUS)).runs[0].set_index("time")
    cooled = run.index[run["cooling"] > 0].strftime("%R")
    assert (cooled.min(), cooled.max()) == ("09:00", "16:45")
    assert run.loc["2001-07-14 09:00":"2001-07-14 09:15", "indoor_temp"].tolist() == [25, 24]


def test_a_total_gives_back_the_days_energy():
    run = read_log(CASES / "energy-running-total/plug.csv", options=ReadOptions({"power": 2})).runs[0]
    assert run["power"].sum() / 12 / 1000 == pytest.approx(0.768)
    assert run["power"][:5].tolist() == pytest.approx([96, 96, 96, 96, 0])


def test_a_doubtful_freezer_is_fitted_only_with_its_unit():
    file = CASES / "freezer-fahrenheit/log.csv"
    with pytest.raises(InputError, match="--unit freezer_temp=F or --unit freezer_temp=C"):
        thermogym.fit("fridge", file)
    for unit, mean in (("F", -24.44), ("C", -12)):
        log = read_log(file, "fridge", ReadOptions(units={"freezer_temp": unit}))
        assert read_log(log.to_tidy(), "fridge").runs[0]["freezer_temp"].mean() == pytest.approx(mean, abs=0.01)
    assert not read_log(pd.read_csv(file).assign(ambient_temp=21), "fridge").doubts


def test_a_fit_sees_only_home_assistants_states():
    runs = read_log(HISTORY, "fridge", ReadOptions(PLUG, timezone="Europe/Berlin")).runs
    run = FIT.with_levels(runs[0], FIT.level_scales(evenly(runs), []))
    assert set(run.loc[run["compressor"] == 1, "power"]) == {90} and not run["defrost"].any()
    assert np.average(run["compressor"][:-1], weights=np.diff(run["time"].astype(int))) == pytest.approx(0.3, abs=0.01)


def test_a_download_of_only_hourly_means_is_placed_and_shows_no_compressor():
    rows = pd.read_csv(HISTORY).query("last_changed < '2025-05-07'")
    run = read_log(rows, "fridge", ReadOptions(PLUG)).runs[0].set_index("time")
    assert f"{run['power'].first_valid_index():%R} {run['fresh_temp'].first_valid_index():%R}" == "00:00 00:30"
    with pytest.raises(InputError, match="mean over about 60 minutes"):
        thermogym.fit("fridge", rows, options=ReadOptions(PLUG), progress=False)


@pytest.mark.parametrize(
    ("role", "unit", "per_row", "expected"),
    [
        *(("power", unit, 27_000 / joules, 90) for unit, joules in {"J": 1, "kJ": 1e3, "MJ": 1e6}.items()),
        *(("power", unit, 7.5 / wh, 90) for unit, wh in {"mWh": 1e-3, "Wh": 1, "kWhs": 1e3}.items()),
        ("heating", "Btu", 1000, 3516.85),
        ("compressor", "Wh", 7.5, 90),
        ("compressor", "sec", 150, 0.5),
        ("heating", "min", 4, 0.8),
    ],
)
def test_amounts_convert_from_the_heading_or_the_option_by_row_or_as_a_total(role, unit, per_row, expected):
    scaled = per_row * ON * 1.0001  # with digits to spare
    for cells in (scaled, total(scaled, 500)):
        for values in (read(role, f"Plug ({unit})", cells), read(role, "Plug", cells, units={role: unit})):
            np.testing.assert_allclose(values[: len(ON)], expected * ON, rtol=1e-3)


@pytest.mark.parametrize(
    ("role", "heading"),
    [
        *(("power", f"Plug ({unit})") for unit in ("hp", "kcal/h", "VA", "A", "°C", "%", "sec", "MW", "W/m2", "mwh")),
        *(("indoor_temp", f"Probe [{unit}]") for unit in ("°R", "%RH", "W", "0.1 °C", "hPa")),
        ("cooling", "Load (kW/m2)"),
        ("airflow", "Supply (kg/s)"),
        ("compressor", "Compressor (bar)"),
    ],
)
def test_a_unit_that_does_not_fit_is_refused_by_name_until_it_is_stated(role, heading):
    with pytest.raises(InputError, match=f"given in {re.escape(re.split(r'[][()]', heading)[1])}, which"):
        read(role, heading, [20, 21])
    default = {"indoor_temp": "C", "airflow": "m3/s"}.get(role, "W")
    assert read(role, heading, [20, 21], units={role: default}).tolist() == [20, 21]


@pytest.mark.parametrize("remark", ["door", "Ch1", "L1", "A/C", "RTD", "2 m", "max", "min", "15 min", "S/N 209", "B"])
@pytest.mark.parametrize("role", ["indoor_temp", "power"])
def test_a_remark_is_no_unit(role, remark):
    assert read(role, f"Sensor ({remark})", [20, 21]).tolist() == [20, 21]


def test_a_unit_in_a_row_of_its_own_is_not_dropped():
    frame = pd.DataFrame({"time": ["", "2025-07-14 00:00", "2025-07-14 00:05"], "power": ["hp", "20", "30"]})
    with pytest.raises(InputError, match="given in hp"):
        read_log(frame)


@pytest.mark.parametrize(
    ("role", "heading", "cell", "expected"),
    [
        *(("power", name, 20, 240) for name in ("Usage Watt Hours", "WattHours", "consumptionWh", "Use (Watt-hours)")),
        *(("power", name, 20, 20_000) for name in ("powerKW", "powerkW", "plugKilowatts")),
        *(("power", "KilowattHours", 1, 12_000), ("power", "energyWh", 20, 240), ("power", "Energy (Ws)", 6000, 20)),
        *(("outdoor_temp", name, 23, -5) for name in ("outsideF", "tmpf", "dwpf")),
        *(("outdoor_temp", "probeF", 23, 23), ("power", "tankW", 20, 20), ("cooling", "coolingSeconds", 150, 0.5)),
        *(("heating", "heating", 300, 300), ("heating", "Boiler", 100, 100)),
    ],
)
def test_a_unit_that_is_joined_to_a_word_or_spelt_out(role, heading, cell, expected):
    assert read(role, heading, cell * ON)[0] == pytest.approx(expected)


def test_a_demand_may_be_in_percent():
    with pytest.raises(InputError, match="--unit heating=%"):
        read("heating", "pi_heating_demand", 100 * ON)
    assert read("heating", "pi_heating_demand", 100 * ON, units={"heating": "%"})[0] == 1


def test_a_temperature_that_fits_no_unit_is_advised_none():
    with pytest.raises(InputError, match="No other unit fits"):
        read("fresh_temp", "Probe", [400, 450])


@pytest.mark.parametrize(
    ("role", "columns", "expected"),
    [
        ("power", {"value": 200 * ON, "UNITS": "Wh", "COST": 1}, 2400 * ON),
        ("power", {"unit": "kWh", "value": 0.2 * ON}, 2400 * ON),
        ("power", {"value": [900, 1.2], "unit": ["W", "kW"]}, [900, 1200]),
        ("power", {"value": 90 * ON, "energy": 7, "unit": "kWh"}, 90 * ON),
        ("outdoor_temp", {"value": [23], "inside": 70, "unit": "°F"}, [-5]),
        ("outdoor_temp", {"value": [23, 23], "unit": ["E", "F"]}, [23, 23]),
    ],
)
def test_a_column_of_units(role, columns, expected):
    run = read_log(table(columns), options=ReadOptions({role: "value"})).runs[0]
    np.testing.assert_allclose(run[role], expected)


def test_each_key_of_a_long_file_has_its_own_unit():
    rows = pd.DataFrame({"time": 0, "unit": ["°F", "kW"], "key": ["outdoor_temp", "power"], "value": [23, 0.2]})
    run = read_log(rows, options=ReadOptions(key_column="key", value_column="value")).runs[0]
    assert run.iloc[0, 1:].tolist() == [-5, 200]
    with pytest.raises(InputError, match="given in hp"):
        read_log(table({"power": [20, 30], "unit": "hp"}))


@pytest.mark.parametrize(("summary", "heated", "read_at"), [("Avg", "00:00", "00:30"), ("Smp", "01:00", "01:00")])
def test_a_campbell_loggers_averages_end_at_their_stamps(tmp_path, summary, heated, read_at):
    top = ["TOA5,St,CR1000", "TIMESTAMP,RECORD,Air,Pwr", "TS,RN,Deg C,kW", f",,{summary},{summary}"]
    (tmp_path / "log.dat").write_text("\n".join([*top, "2025-07-14 01:00:00,0,21,2", "2025-07-14 02:00:00,1,22,0"]))
    run = (
        read_log(tmp_path / "log.dat", options=ReadOptions({"indoor_temp": 3, "heating": 4})).runs[0].set_index("time")
    )
    assert f"{run['heating'].idxmax():%R} {run['indoor_temp'].idxmin():%R}" == f"{heated} {read_at}"


def test_a_totals_resets_dips_and_gaps_make_no_power():
    wh = total(7.5 * ON, 4000)
    wh[50], wh[98:] = 0, wh[98:] - wh[97]
    frame = table({"power (Wh)": wh}).drop(range(200, 230))
    run = read_log(frame).runs[0]
    expected = np.delete(np.append(90 * ON, np.nan), range(200, 230))
    expected[199] = np.nan
    np.testing.assert_allclose(run["power"], expected)


def test_a_total_that_restarts_each_midnight():
    day = total(90 * ON[:23])
    np.testing.assert_allclose(read("power", "Today (Wh)", np.tile(day, 3), "h")[24:47], 90 * ON[:23])


@pytest.mark.parametrize("digits", [2, 3])
def test_a_coarse_total_gives_no_spikes(digits):
    power_w = 90.0 * np.repeat(ON, 15)
    found = read("power", "Import kWh", np.round(total(power_w / 60_000, 41), digits), "min")[:-1]
    assert found.mean() == pytest.approx(30, rel=0.01) and found.max() < 1.2 * 90
    assert ((found > 45) == (power_w > 0)).mean() > 0.93


@given(st.lists(st.integers(0, 50), min_size=2, max_size=40), st.sampled_from(["10s", "5min", "h"]))
def test_energy_is_conserved(wh, step):
    hours = pd.Timedelta(pd.tseries.frequencies.to_offset(step)) / pd.Timedelta(hours=1)
    for cells, unit in ((wh, "Wh-per-row"), (total(wh, 100), "Wh-total")):
        assert np.nansum(read("power", "Plug", cells, step, units={"power": unit})) * hours == pytest.approx(sum(wh))


def test_missing_rows_and_a_change_of_step_do_not_dilute_an_amount():
    minutes = np.array([*range(10), *range(13, 20), *range(20, 120, 10)])
    frame = pd.DataFrame({"time": 60 * minutes, "power (Wh)": np.where(minutes < 20, 1.5, 15)})
    assert set(read_log(frame, options=ReadOptions(units={"power": "Wh per row"})).runs[0]["power"]) == {90}


def test_stamps_at_the_end_and_rows_of_means(tmp_path):
    table({"indoor_temp": [20, 21, 22], "heating": [0, 500, 900]}, "h").to_csv(tmp_path / "log.csv", index=False)
    inspect(tmp_path / "log.csv", "--stamps", "end", "--means", "--out", tmp_path / "tidy.csv")
    run = read_log(tmp_path / "tidy.csv").runs[0]
    run.index = run["time"].dt.strftime("%R")
    assert run["indoor_temp"].dropna().to_dict() == {"23:30": 20, "00:30": 21, "01:30": 22}
    assert run["heating"].dropna().tolist() == [0, 0, 500, 500, 900, 900] and run.index[0] == "23:00"


def test_a_dx_row_stays_whole():
    frame = table({"capacity": [3000, 4000], "power": [900, 1200]})
    assert read_log(frame, options=ReadOptions(stamps="end")).runs[0]["power"].tolist() == [900, 1200]


@pytest.mark.parametrize(
    ("role", "heading", "cells", "advice", "expected"),
    [
        ("power", "Plug", 0.09 * ON, "--unit power=kW", 90 * ON),
        ("power", "Plug", 0.0075 * ON, "--unit power=kWh", 90 * ON),
        ("power", "Plug", total(0.0075 * ON, 41), "--unit power=kWh", 90 * ON),
        ("power", "Plug", total(0.0075 * ON), "--unit power=kWh", 90 * ON),
        ("power", "Plug", total([0.0075] * 4, 5051), "--unit power=kWh", [90] * 4),
        ("power", "Energy", 75 * ON, "=Wh", 900 * ON),
        ("power", "Plug (Wh)", [7.5] * 3, "--unit power=Wh-per-row", [90] * 3),
        ("power", "Plug (Wh)", [7.5, 15], "--unit power=Wh-total", [90]),
        ("heating", "Boiler", 0.6 * ON, "--unit heating=level", 0.6 * ON),
        ("heating", "Boiler", 5 * ON, "=min", ON),
        *(
            ("cooling", name, 300 * ON, "--unit cooling=s", ON)
            for name in ("cooling_time", "A/C (on time)", "compCool1")
        ),
        ("cooling", "Runtime", 300 * ON, "--unit cooling=s", ON),
        ("cooling", "Cool (min)", 300 * ON, "--unit cooling=s", ON),
        ("fresh_temp", "Probe", [41, 41], "--unit fresh_temp=F", [5, 5]),
        ("fresh_temp", "Probe", [278.15], "--unit fresh_temp=K", [5]),
        ("indoor_rh", "Humidity", [0.4], "--unit indoor_rh=fraction", [40]),
        ("airflow", "Supply", [1800], "--unit airflow=m3/h", [0.5]),
        ("solar", "Sun", [0.8], "--unit solar=kW/m2", [800]),
        ("velocity_pressure", "Pitot", [0.5], "--unit velocity_pressure=mbar", [50]),
    ],
)
def test_following_the_advice_gives_the_right_value(role, heading, cells, advice, expected):
    with pytest.raises(InputError, match=re.escape(advice) + r"\b"):
        read(role, heading, cells)
    values = read(role, heading, cells, units={role: shlex.split(advice)[-1].partition("=")[2]})
    np.testing.assert_allclose(values[: len(expected)], expected, rtol=1e-6)


def test_a_switched_thermometer_reads_right_once_it_is_split_as_advised():
    frame = table({"fresh_temp": [5] * 20 + [41] * 20})
    with pytest.raises(InputError, match=r"row 21.*'fresh_temp \(F\)'"):
        read_log(frame)
    parts = [frame[:20], frame[20:].rename(columns={"fresh_temp": "fresh_temp (F)"})]
    with pytest.raises(InputError, match=r"heading, as in 'fresh_temp \(C\)'"):
        read_log(parts)
    parts[0] = parts[0].rename(columns={"fresh_temp": "fresh_temp (C)"})
    assert set(read_log(parts).to_frame()["fresh_temp"]) == {5}


def test_all_of_a_files_unit_problems_come_in_one_error():
    with pytest.raises(InputError, match=r"(?s)fresh_temp=F.*ambient_temp=F.*power=kW"):
        read_log(table({"fresh_temp": [39, 40], "ambient_temp": 70, "power": 0.09}))


def test_a_defrost_before_a_gap_is_no_change_of_unit():
    temps = [-20.0] * 99 + [*np.linspace(-20, -4, 9)] + [-4.0] * 6 + [np.nan] * 200 + [-20.0] * 99
    for cells in (temps, temps[::-1], temps[:114][::-1] + temps[114:]):
        np.testing.assert_array_equal(read("freezer_temp", "Probe", cells, "min"), cells)
    with pytest.raises(InputError, match="unit changed"):
        read("freezer_temp", "Probe", [-20.0] * 400 + [np.nan] * 200 + [-4.0] * 300, "min")


def test_inspect_averages_over_time():
    seconds = np.concatenate([start + np.r_[0:1200:10, 1200:3600:300] for start in range(0, 36_000, 3600)])
    frame = pd.DataFrame({"time": np.append(seconds, 36_000)})
    frame["power"] = np.where(frame["time"] % 3600 < 1200, 90, 0)
    assert float(re.search(r"mean ([\d.]+)", read_log(frame).describe())[1]) == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize(
    ("stamps", "timezone", "clock"),
    [
        (["2025-07-14 00:00Z", "2025-07-14 00:01Z"], None, "UTC"),
        ([1752451200, 1752451260], None, "UTC"),
        ([1752451200, 1752451260], "UTC", "Etc/UTC"),
        ([1752451200, 1752451260], "Europe/Berlin", "Europe/Berlin"),
        ([0, 60], None, "elapsed"),
        (["2025-07-14 00:00", "2025-07-14 00:01"], None, "local"),
        (["2025-07-14 00:00+02:00", "2025-07-14 00:01+02:00"], None, "local"),
    ],
)
def test_clock(stamps, timezone, clock):
    assert read_log(pd.DataFrame({"time": stamps, "power": 90}), options=ReadOptions(timezone=timezone)).clock == clock


def fridge_rows(**columns):
    return table({"fresh_temp": [3.0] * 24, "ambient_temp": 21, "compressor": ON[:24], **columns})


@pytest.mark.parametrize("unused", [{"door": "ajar"}, {"heater": -1}, {"valve (bar)": 3}, {"power": 0.09}])
def test_predict_passes_over_a_column_that_the_model_lacks(unused):
    expected = thermogym.predict("fridge/cold-room", fridge_rows())
    pd.testing.assert_frame_equal(thermogym.predict("fridge/cold-room", fridge_rows(**unused)), expected)


def test_predict_still_refuses_a_column_that_it_uses():
    with pytest.raises(InputError, match="--on compressor"):
        thermogym.predict("fridge/cold-room", fridge_rows(compressor="waiting", door="ajar"))


def test_predict_gives_rows_of_means_their_own_stamps():
    rows = fridge_rows()
    for options in (ReadOptions(means=True), ReadOptions(means=True, stamps="end")):
        predicted = thermogym.predict("fridge/cold-room", rows, options=options)
        assert predicted["time"].tolist() == rows["time"].tolist() and predicted["fresh_temp_mean"].notna().all()
