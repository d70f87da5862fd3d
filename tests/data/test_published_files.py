"""Other people's files load as published. The expected figures are those of each file's own description."""

import pandas as pd
import pytest

from thermogym.data.log import read_log
from thermogym.data.options import ReadOptions

BREWPI = ReadOptions(
    columns={"time": 1, "contents_temp": 2, "fresh_temp": 5, "compressor": 8, "heater": 8, "ambient_temp": 9},
    on_values={"compressor": [4, 8], "heater": [3, 9]},
)


@pytest.mark.parametrize(("folder", "raw"), [("brewpi-kolsch", "Kolsch.csv"), ("brewpi-nnbl", "sample.csv")])
def test_raw_brewpi_logs_equal_their_tidy_copies(shared_data, folder, raw):
    tidy = read_log(shared_data / "fridge" / folder / "log.csv", "fridge").runs[0]
    run = read_log(shared_data / "fridge" / folder / raw, "fridge", BREWPI).runs[0]
    pd.testing.assert_frame_equal(run[tidy.columns], tidy)


def test_raw_cold_room_days_agree_with_the_tidy_log(shared_data):
    folder = shared_data / "fridge" / "cheese-cold-rooms"
    options = ReadOptions({"fresh_temp": 30, "ambient_temp": 31}, key_column="sensor_id_id", value_column="value")
    raw = read_log(sorted(folder.glob("*.gz")), options=options).runs[0].set_index("time")
    tidy = read_log(folder / "log.csv", "fridge").runs[0].set_index("time").loc["2021-04-20":"2021-04-21"]
    assert raw["ambient_temp"].min() > 10
    assert raw["fresh_temp"].median() == pytest.approx(tidy["fresh_temp"].median(), abs=0.2)


@pytest.mark.parametrize(
    ("file", "role", "column", "options", "rows", "highest"),
    [
        ("room/armadillo/armadillo_data_H2.csv", "indoor_temp", "T_int", {}, 233, 41.7),
        ("room/dtu-flexhouse/inputPRBS1.csv", "heating", "Ph", {"units": {"heating": "kW"}}, 1691, 5290),
        ("formats/berlinger-fridge-tag/*.txt", "fresh_temp", "T", {}, 2469, 27.5),
        ("formats/home-assistant-history/*.csv", "power", "sensor.electricity_meter_feed_in_tariff_1", {}, 10, 5055),
        ("formats/lorawan-fridge/*.csv", "fresh_temp", "temperature_2", {}, 597, 16.7),
        ("formats/ruuvi-fridge-freezer/freezer.csv", "freezer_temp", "temperature", {}, 371, -24.5),
        ("formats/tinytag-export/*.csv", "indoor_rh", 4, {}, 300, 47.8),
        ("weather/seoul-2018-hourly/*.csv", "outdoor_temp", "Temperature", {}, 8760, 39.4),
        ("grid/germany-2023/*prices*", "price", "Price", {"timezone": "Europe/Berlin"}, 8759, 0.524),
        ("grid/korea-2023/*hourly*", "carbon", 5, {}, 8760, 433),
    ],
)
def test_other_files(shared_data, file, role, column, options, rows, highest):
    run = read_log(next(shared_data.glob(file)), options=ReadOptions({role: column}, **options)).runs[0]
    assert len(run) == rows
    assert run[role].max() == pytest.approx(highest, rel=2e-3)


def test_heat_pump_day(shared_data):
    temperatures = {"indoor_temp": "zn_temp", "outdoor_temp": "oa_temp", "supply_temp": "sa_temp"}
    options = ReadOptions(
        columns={**temperatures, "airflow": "sa_flow", "stage": "stg", "power": ["id_power", "od_power"]},
        units={**dict.fromkeys(temperatures, "F"), "airflow": "cfm"},
    )
    run = read_log(shared_data / "dx/nist-hil-ashp/Atlanta_Eff_Default.csv.gz", "dx", options).runs[0]
    assert (run["time"].diff()[1:] == pd.Timedelta(minutes=1)).all() and len(run) == 1440
    assert run.query("stage == 1")["power"].median() == pytest.approx(1660, rel=0.15)
