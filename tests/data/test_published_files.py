"""Other people's files load as published. The expected figures are those of each file's own description."""

import csv
import gzip
from pathlib import Path

import pandas as pd
import pytest

from thermogym import ReadOptions, read_log, read_series, read_weather
from thermogym.errors import InputError

BREWPI = {
    "columns": {"time": 1, "contents_temp": 2, "fresh_temp": 5, "compressor": 8, "heater": 8, "ambient_temp": 9},
    "on_values": {"compressor": [4, 8], "heater": [3, 9]},
}
COLD_ROOMS = {"columns": {"fresh_temp": 30, "ambient_temp": 31}, "key_column": "sensor_id_id", "value_column": "value"}
FLEXHOUSE = {"columns": {"indoor_temp": "yTi", "outdoor_temp": "Ta", "heating": "Ph"}, "units": {"heating": "kW"}}


def mapping(**columns):
    return {"columns": columns}


# The options; then rows, first day, span in days, and a role with its highest value.
LOGS = {
    "fridge/brewpi-kolsch/Kolsch.csv": (BREWPI, 9126, "2018-12-02", 12.1, "fresh_temp", 24.8),
    "fridge/brewpi-nnbl/sample.csv": (BREWPI, 11629, "2014-02-05", 7.6, "fresh_temp", 16.3),
    "fridge/brewpi-nnbl/sample2.csv": (BREWPI, 3341, "2014-02-03", 2.2, "fresh_temp", 20.2),
    "fridge/cheese-cold-rooms/log.csv": ({}, 44639, "2021-03-30", 31, "compressor", 1),
    "room/armadillo/armadillo_data_H2.csv": (mapping(indoor_temp="T_int"), 233, "1970-01-01", 4.8, "indoor_temp", 41.7),
    "room/armadillo/statespace.csv": (mapping(indoor_temp="xi"), 180, "1970-01-01", 3.7, "indoor_temp", 39.2),
    "room/dtu-flexhouse/inputPRBS1.csv": (FLEXHOUSE, 1691, "2009-02-05", 5.9, "heating", 5290),
    "formats/berlinger-fridge-tag/*.txt": (mapping(fresh_temp="T"), 2469, "2022-05-02", 8.6, "fresh_temp", 27.5),
    "formats/lorawan-fridge/*.csv": (mapping(fresh_temp="temperature_2"), 597, "2024-07-25", 7, "fresh_temp", 16.7),
    "formats/ruuvi-*/fridge.csv": (mapping(fresh_temp="temperature"), 368, "2020-05-05", 1, "fresh_temp", 3.9),
    "formats/ruuvi-*/freezer.csv": (mapping(freezer_temp="temperature"), 371, "2020-05-05", 1, "freezer_temp", -24.5),
    "formats/tinytag-export/*.csv": (mapping(indoor_rh=4), 300, "2020-07-21", 6.2, "indoor_rh", 47.8),
}
METER_TOTAL = "formats/home-assistant-history/*.csv"
TIDY_COPIES = {"fridge/brewpi-kolsch/log.csv": "Kolsch.csv", "fridge/brewpi-nnbl/log.csv": "sample.csv"}
TIDY_LOGS = (
    *(f"fridge/{name}/log.csv" for name in ("controller-freezer", "kegerator", "rig-chiller")),
    *("fridge/tracebase-fridge/log.csv", "fridge/water-bucket-fridge/log.csv", "dx/lennox-catalogue/log.csv"),
    *(f"room/{name}/log.csv" for name in ("cmu-house", "link-office", "purdue-house")),
)
RAW_DAYS = "fridge/cheese-cold-rooms/*.gz"
HEAT_PUMP_DAYS = "dx/nist-hil-ashp/*.csv.gz"
SEOUL = {
    "columns": {"outdoor_temp": "Temperature", "outdoor_rh": "Humidity", "solar": "Solar Radiation"},
    "units": {"solar": "MJ/m2/h"},
}
# The options; then the lowest, mean and highest temperature.
WEATHER = {
    "bestest/*.epw.gz": ({}, -19.4, 10.9, 40.0),
    "weather/phoenix-tmyx/*.epw.gz": ({}, 0.4, 24.7, 45.6),
    "weather/seoul-tmyx/*.epw.gz": ({}, -12.7, 13.2, 34.3),
    "weather/seoul-2018-hourly/*.csv": (SEOUL, -17.8, 12.9, 39.4),
}
# The role and options; then the first hour on the local clock, and the mean per kWh.
SERIES = {
    "grid/germany-2023/*prices*": ("price", {}, 0, 0.0952),
    "grid/germany-2023/*hourly*": ("carbon", {"column": "5", "timezone": "Europe/Berlin"}, 1, 0.308),
    "grid/korea-2023/*prices*": ("price", {}, 0, 163.267),
    "grid/korea-2023/*hourly*": ("carbon", {"column": "5", "timezone": "Asia/Seoul"}, 9, 0.378),
}
NOT_LOGS = (
    *("**/SOURCE.md", "**/LICENSE*", "**/Metadata.csv", "bestest/free_float_2020.csv"),
    *("dx/ashrae205-hpdm/*", "dx/minisplit-catalogue/*", "dx/lennox-catalogue/LCM*", "room/pcm-curves-slpcmlib/*"),
)


def only(folder: Path, pattern):
    (file,) = folder.glob(pattern)
    return file


def test_every_file_is_listed(shared_data):
    patterns = (*LOGS, METER_TOTAL, *TIDY_COPIES, *TIDY_LOGS, RAW_DAYS, HEAT_PUMP_DAYS, *WEATHER, *SERIES, *NOT_LOGS)
    listed = {file for pattern in patterns for file in shared_data.glob(pattern)}
    assert {file for file in shared_data.rglob("*") if file.is_file()} == listed


@pytest.mark.parametrize("pattern", LOGS)
def test_logs(shared_data, pattern):
    options, rows, first_day, days, role, highest = LOGS[pattern]
    log = read_log(only(shared_data, pattern), options=ReadOptions(**options))
    (run,), (times,) = log.runs, log.row_times
    assert (len(times), f"{times.min():%F}") == (rows, first_day)
    assert (times.max() - times.min()) / pd.Timedelta(days=1) == pytest.approx(days, rel=0.05)
    assert run[role].max() == pytest.approx(highest, rel=2e-3, abs=0.05)


def test_a_meters_short_total_is_not_taken_for_watts(shared_data):
    file, options = only(shared_data, METER_TOTAL), mapping(power="sensor.electricity_meter_feed_in_tariff_1")
    with pytest.raises(InputError, match="--unit power=kWh"):
        read_log(file, options=ReadOptions(**options))
    run = read_log(file, options=ReadOptions(**options, units={"power": "kWh"})).runs[0]
    hours = -run["time"].diff(-1) / pd.Timedelta(hours=1)
    assert (run["power"] * hours).sum() / 1000 == pytest.approx(5055.31 - 5051.03, abs=0.01)


@pytest.mark.parametrize("tidy", TIDY_LOGS)
def test_tidy_logs_raise_no_doubt_and_keep_their_values(shared_data, tidy):
    log, written = read_log(shared_data / tidy), pd.read_csv(shared_data / tidy)
    assert not log.doubts
    assert log.runs[0][log.roles].median().to_dict() == pytest.approx(written[log.roles].median().to_dict(), abs=0.1)


@pytest.mark.parametrize("tidy", TIDY_COPIES)
def test_raw_brewpi_logs_equal_their_tidy_copies(shared_data, tidy):
    expected = read_log(shared_data / tidy, "fridge").runs[0]
    run = read_log((shared_data / tidy).with_name(TIDY_COPIES[tidy]), "fridge", ReadOptions(**BREWPI)).runs[0]
    pd.testing.assert_frame_equal(run[expected.columns], expected)


def test_raw_cold_room_days_agree_with_the_tidy_log(shared_data):
    raw = read_log(sorted(shared_data.glob(RAW_DAYS)), options=ReadOptions(**COLD_ROOMS)).runs[0].set_index("time")
    tidy = pd.read_csv(shared_data / "fridge/cheese-cold-rooms/log.csv", index_col="time").loc[
        "2021-04-20":"2021-04-22"
    ]
    assert set(raw.index.day) == {20, 21}
    assert raw["ambient_temp"].min() > 10
    assert raw["fresh_temp"].median() == pytest.approx(tidy["fresh_temp"].median(), abs=0.2)


def test_heat_pump_days(shared_data):
    temperatures = {"indoor_temp": "zn_temp", "outdoor_temp": "oa_temp", "supply_temp": "sa_temp"}
    options = ReadOptions(
        columns={**temperatures, "airflow": "sa_flow", "stage": "stg", "power": ["id_power", "od_power"]},
        units={**dict.fromkeys(temperatures, "F"), "airflow": "cfm"},
    )
    for file in shared_data.glob(HEAT_PUMP_DAYS):
        run = read_log(file, "dx", options).runs[0]
        assert len(run) == 1440 and (run["time"].diff()[1:] == pd.Timedelta(minutes=1)).all(), file
        with gzip.open(file, "rt") as text:
            first = next(csv.DictReader(text))
        assert run["outdoor_temp"][0] == pytest.approx((float(first["oa_temp"]) - 32) / 1.8)
        assert run["power"][0] == pytest.approx(float(first["id_power"]) + float(first["od_power"]))


@pytest.mark.parametrize("pattern", WEATHER)
def test_weather(shared_data, pattern):
    options, lowest, mean, highest = WEATHER[pattern]
    temp = read_weather(only(shared_data, pattern), **options).temp
    assert temp.end_s - temp.start_s == 365 * 86_400
    assert temp.values.mean() == pytest.approx(mean, abs=0.05)
    assert (temp.values.min(), temp.values.max()) == pytest.approx((lowest, highest), abs=0.2)


@pytest.mark.parametrize("pattern", SERIES)
def test_prices_and_carbon(shared_data, pattern):
    role, options, first_hour, mean = SERIES[pattern]
    series = read_series(only(shared_data, pattern), role, **options)
    assert pd.Timestamp(series.start_s, unit="s") == pd.Timestamp(2023, 1, 1, first_hour)
    assert series.end_s - series.start_s == 365 * 86_400
    assert series.mean(series.start_s, series.end_s) == pytest.approx(mean, rel=2e-3)
