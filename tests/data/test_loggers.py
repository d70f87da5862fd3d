"""Files laid out as common loggers and apps export them. The values are made up."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from thermogym.cli import main
from thermogym.data.logs.log import read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError

NAN = np.nan
TIMES = pd.date_range("2024-03-13 13:00", periods=2, freq="min")
# A freezer at −13 °F would pass for one at −13 °C.
EXPORTS = {
    "SensorPush": ('"Timestamp","Temperature (°F)","Relative Humidity (%)"', '"%Y-%m-%d %H:%M","{}","40"', 2),
    "Govee": (
        "\ufeffTimestamp for sample frequency every 1 min min, Temperature_Fahrenheit,Relative_Humidity",
        "%Y-%m-%d %H:%M:%S,{},40",
        "Temperature_Fahrenheit",
    ),
    "Inkbird": ("Time,Temperature℉,Humidity(%RH)", "%m/%d/%Y %H:%M,{},40", 2),
    "HOBO": (
        '"Plot Title: 20912"\n"#","Date Time, GMT-05:00","Temp, °F (LGR S/N: 20912, SEN S/N: 20912)","Stopped (LGR)"',
        "1,%m/%d/%y %I:%M:%S %p,{},",
        "Temp",
    ),
    "Lascar": ("Freezer,Time,Fahrenheit(°F),Serial Number", "1,%d/%m/%Y %H:%M:%S,{}", 3),
    "a script": ("when,temp_f", "%Y-%m-%dT%H:%M:%S,{}", "temp_f"),
    "German Excel": ("sep=;\nZeitpunkt;Temperatur [°F];", "%d.%m.%Y %H:%M;{},0;", "Temperatur"),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_thermometers(tmp_path, export):
    header, row, column = EXPORTS[export]
    rows = [time.strftime(row).format(temp_f) for time, temp_f in zip(TIMES, (-13, -22), strict=True)]
    (tmp_path / "log.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    run = read_log(tmp_path / "log.csv", options=ReadOptions({"freezer_temp": column})).runs[0]
    assert run["freezer_temp"].tolist() == [-25, -30]
    assert run["time"].tolist() == list(TIMES.tz_localize("-05:00" if export == "HOBO" else None))


def value_of(role, heading, cells, **options):
    frame = pd.DataFrame({"time": 60 * np.arange(len(cells)), heading: cells})
    return read_log(frame, options=ReadOptions({role: 2}, **options)).runs[0][role].iloc[-1]


@pytest.mark.parametrize(
    ("role", "heading", "cells", "expected"),
    [
        ("power", "ENERGY.Power", [80], 80),
        ("power", "Active power kW", [20], 20_000),
        ("power", "Power", ["900 W", "1.2 kW"], 1200),
        ("fresh_temp", "Temperature", ["4 °C", "41 °F"], 5),
        ("fresh_temp", "Probe F", [5], 5),
        ("fresh_temp", "TempShelf", [5], 5),
        ("outdoor_temp", "Boston MA", [5], 5),
        ("price", "price (eur/mwh)", [80], 0.08),
        ("price", "price_usd_mwh", [80], 0.08),
        ("price", "Price US$ per MWh", [80], 0.08),
        ("price", "Preis [ct/kWh]", [30], 30),
        ("carbon", "Intensity kgCO₂eq/kWh", [0.4], 400),
    ],
)
def test_units_in_headings_and_cells(role, heading, cells, expected):
    assert value_of(role, heading, cells) == pytest.approx(expected)


def test_a_role_with_its_unit_needs_no_map():
    run = read_log(pd.DataFrame({"time": [0], "Freezer Temp F": [-13], "power_kW": [0.1]}), "fridge").runs[0]
    assert run.drop(columns="time").to_dict("records") == [{"freezer_temp": -25, "power": 100}]


@pytest.mark.parametrize(
    ("role", "heading", "cells", "message"),
    [
        ("power", "sensor.plug_total", np.arange(100.0, 130), "keeps rising"),
        ("power", "Power", ["900 W", "1.2 kW", "3"], "row 3.*mix units"),
        ("fresh_temp", "Probe", [4] * 20 + [39] * 6, "row 21.*unit changed"),
    ],
)
def test_what_is_not_one_quantity_is_refused(role, heading, cells, message):
    with pytest.raises(InputError, match=message):
        value_of(role, heading, cells)


def test_fahrenheit_in_one_file_casts_doubt_on_the_other():
    indoors, outdoors = (
        pd.DataFrame({"time": TIMES, "indoor_temp (°F)": 68}),
        pd.DataFrame({"time": TIMES, "outdoor_temp": 30}),
    )
    with pytest.raises(InputError, match="--unit outdoor_temp=F"):
        read_log([indoors, outdoors], "room")


@pytest.mark.parametrize("day", ["2023-03-26", "2023-10-29"])
@pytest.mark.parametrize(
    ("plug_stamps", "zones"), [("%s", "Europe/Berlin"), ("%F %T", "Europe/Berlin --timezone ./plug.csv:UTC")]
)
def test_a_plug_in_utc_joins_a_local_thermometer_across_a_clock_change(tmp_path, monkeypatch, day, plug_stamps, zones):
    monkeypatch.chdir(tmp_path)
    instants = pd.date_range(day, periods=480, freq="30s", tz="UTC")
    stamps = (instants - instants[0].normalize()).total_seconds() + instants[0].timestamp()
    stamps = stamps if plug_stamps == "%s" else instants.strftime(plug_stamps)
    pd.DataFrame({"time": stamps, "power": np.arange(480) * 37 % 97 + 20}).to_csv("plug.csv", index=False)
    local = (instants[::10] + pd.Timedelta(seconds=7)).tz_convert("Europe/Berlin")
    air = pd.DataFrame({"Datum": local.strftime("%d.%m.%Y %T"), "fresh_temp": np.arange(48) / 8})
    air.to_csv("air.csv", index=False, sep=";", decimal=",")
    result = CliRunner().invoke(main, f"inspect plug.csv air.csv --timezone {zones} --out tidy.csv")
    assert result.exit_code == 0, result.output
    read = read_log("tidy.csv").runs[0].dropna()
    assert read["time"].tolist() == list(local)
    assert read["time"].dt.hour.tolist() == list(local.hour)
    assert read["power"].tolist() == list(np.arange(0, 480, 10) * 37 % 97 + 20)


def test_an_interval_is_stamped_with_its_start():
    frame = pd.DataFrame({"MTU (CET)": ["13.03.2024 13:00 - 13.03.2024 14:00"], "Price [EUR/MWh]": [80]})
    assert read_log(frame).runs[0].to_dict("records") == [{"time": TIMES[0].tz_localize("CET"), "price": 0.08}]


def test_a_list_of_events_that_stops_is_not_held_for_ever():
    events = pd.DataFrame({"time": [0, 600, 1800, 2400], "compressor": [1, 0, 1, 0]})
    probe = pd.DataFrame({"time": [300, 3000, 9000], "fresh_temp": 4})
    run = read_log([events, probe], "fridge").runs[0].dropna(subset="fresh_temp")
    np.testing.assert_array_equal(run["compressor"], [1, 0, NAN])


def test_heating_is_described_in_watts_only_if_it_is_in_watts():
    def lines(cells):
        text = read_log(pd.DataFrame({"time": TIMES, "heating": cells})).describe()
        return [line.split(None, 1)[1] for line in text.splitlines() if line.startswith("  heating")]

    assert lines(["off", "on"]) == lines([0, 1]) == ["column 2 'heating'", "0 to 1, mean 0.5"]
    assert lines([0, 900]) == ["column 2 'heating', in W", "0 to 900 W, mean 450"]
