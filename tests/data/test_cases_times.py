"""Exports whose clocks and prices are easy to misread. The values are made up."""

import csv
import json
import re
from pathlib import Path

import click
import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

from thermogym import ReadOptions, read_log, read_series
from thermogym.cli.env_options import env_options
from thermogym.errors import InputError

CASES = Path(__file__).parent / "cases"
SAVED = {
    "as it is": (",", "utf-8", str),
    "semicolons, upper case": (";", "cp1252", str.upper),
    "tabs, lower case": ("\t", "utf-16", str.lower),
}
NOON = pd.date_range("2025-07-14 12:00", periods=3, freq="h")


@pytest.fixture(params=SAVED)
def case(request, tmp_path):
    separator, encoding, letters = SAVED[request.param]

    def saved(name):
        rows = csv.reader(letters((CASES / name).read_text("utf-8-sig")).splitlines())
        with (file := tmp_path / Path(name).name).open("w", encoding=encoding, newline="") as text:
            csv.writer(text, delimiter=separator).writerows(rows)
        return file

    return saved


@pytest.fixture
def written(tmp_path):
    def write(*lines):
        (tmp_path / "log.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "log.csv"

    return write


def times_of(source, **options):
    return list(read_log(source, options=ReadOptions(**options)).row_times[0])


def log_of(times, heading="time", pattern="%F %T"):
    return pd.DataFrame({heading: times.strftime(pattern), "fresh_temp": 4})


def hours_at(series, price):
    return set(series.times_s[np.isclose(series.values, price)] / 3600 % 24)


@pytest.mark.parametrize("time", [{}, {"time": [2, 3]}, {"time": [3, 2]}])
def test_hobo(case, time):
    file = case("hobo-date-and-time-columns/logger.csv")
    times = times_of(file, columns={"fresh_temp": 4, **time}, date_format="month-first", timezone="UTC")
    assert times == list(pd.date_range("2025-06-16 12:00", periods=96, freq="15min", tz="UTC"))


def test_entsoe(case):
    summer, spring, autumn = (case(f"entsoe-zone-in-heading/{name}.csv") for name in ("summer", "spring", "autumn"))
    assert hours_at(read_series(summer, "price", column=2, timezone="Europe/London"), 0.16) == {16, 17, 18, 19}
    assert hours_at(read_series(summer, "price"), 0.16) == {17, 18, 19, 20}
    assert len(read_series(spring, "price", column=2).values) == 71
    assert len(read_series(autumn, "price", column=2, timezone="Europe/Berlin").values) == 72


@pytest.mark.parametrize("options", [{}, {"column": 3}, {"columns": {"time": [1, 2]}}, {"columns": {"time": 2}}])
def test_prices_from_and_to(case, options):
    series = read_series(case("prices-from-and-to/agile.csv"), "price", **options)
    assert (len(series.values), series.values.min(), series.values.max(), series.values.mean()) == (144, 12, 36, 20)
    assert pd.Timestamp(series.start_s, unit="s") == pd.Timestamp("2025-01-14")


def first_price(**keywords):
    env = gym.make("thermogym/Fridge-v0", **keywords)
    env.reset(seed=0)
    return env.step(env.action_space.sample())[-1]["price"]


def test_an_environment_takes_a_suppliers_file_as_it_is():
    assert first_price(prices=CASES / "prices-from-and-to/agile.csv") == 12


def test_each_way_to_state_a_prices_unit_works(tmp_path):
    file = (CASES / "price-per-mwh-unlabelled/prices.csv").as_posix()
    with pytest.raises(InputError) as refusal:
        first_price(prices=file)
    ways = re.search(r"prices=(.*) in Python, (.*) in a scenario file, or (.*)\.", str(refusal.value))
    assert first_price(prices=json.loads(ways[1].replace("FILE", json.dumps(file)))) == 0.04
    (tmp_path / "mine.toml").write_text(ways[2].replace("FILE", file))
    assert first_price(scenario=tmp_path / "mine.toml") == 0.04
    command = click.command()(env_options()(lambda settings, **_: first_price(**settings)))
    assert command(["fridge", *(word.replace("FILE", file) for word in ways[3].split())], standalone_mode=False) == 0.04


def test_a_header_without_known_names_is_told_from_the_rows_under_it(written):
    rows = ["14/01/2025 00:00,€40", "14/01/2025 12:00,60"]
    assert read_series(written("MTU,Spot [EUR/MWh]", *rows), "price").values.tolist() == [0.04, 0.06]
    rows = [f"14/01/2025 {hour}:00,40,6" for hour in (0, 12)]
    assert read_series(written("From,Import price,Export price", ",€/MWh,€/MWh", *rows), "price").values[0] == 0.04


def test_a_price_that_may_be_per_mwh(case):
    file = case("price-per-mwh-unlabelled/prices.csv")
    with pytest.raises(InputError, match=r"about 95\. That may be per MWh") as refusal:
        read_series(file, "price")
    unit = re.search(r'"unit": "(.*?)"', str(refusal.value))[1]
    assert read_series(file, "price", unit=unit).values.mean() == pytest.approx(0.095)
    assert read_series(file, "price", unit="/kWh").values.mean() == pytest.approx(95)


@pytest.mark.parametrize(
    ("heading", "value", "expected"),
    [
        *(("price", 0.3, 0.3), ("price", 2.5, 2.5), ("price (pence)", 25, 25), ("Preis [ct/kWh]", 30, 30)),
        *(("price (KRW/kWh)", 95, 95), ("Price, yen per kWh", 31, 31), ("price", "95 EUR/MWh", 0.095)),
    ],
)
def test_a_stated_or_plausible_price_is_not_stopped(heading, value, expected):
    assert read_series(pd.DataFrame({"time": NOON, heading: value}), "price").values == pytest.approx(expected)


def test_home_assistant_climate(case):
    columns = {"indoor_temp": "current_temperature", "heating": "hvac_action"}
    options = ReadOptions({**columns, "outdoor_temp": "sensor.outdoor_temperature"}, on_values={"heating": "heating"})
    run = read_log(case("home-assistant-climate/history.csv"), "room", options).runs[0]
    assert run[["indoor_temp", "outdoor_temp"]].agg(["min", "max"]).to_numpy().tolist() == [[19.6, 0], [20.5, 6]]
    held = run["time"].diff().shift(-1)
    assert held[run["heating"] == 1].sum() / held.sum() == pytest.approx(0.25, abs=0.005)


def test_an_attribute_that_two_entities_have(written):
    rows = (f"climate.{room},heat,2025-01-14T00:00:00Z,{temp}" for room, temp in (("hall", 18), ("den", 21)))
    file = written("entity_id,state,last_changed,current_temperature", *rows)
    with pytest.raises(InputError, match="2 entities") as refusal:
        read_log(file, options=ReadOptions({"indoor_temp": "current_temperature"}))
    names = re.findall(r"indoor_temp=(\S+\w)", str(refusal.value))
    assert [read_log(file, options=ReadOptions({"indoor_temp": x})).runs[0]["indoor_temp"][0] for x in names] == [
        18,
        21,
    ]


@pytest.mark.parametrize("letters", [str, str.upper, str.lower])
@pytest.mark.parametrize(
    ("heading", "offset_h"),
    [
        *(("Time Bucket (America/Chicago)", -5), ("timestamp_utc", 0), ("HourUTC", 0), ("Date/time UTC", 0)),
        *(("Time (UTC+5:30)", 5.5), ("Time (UTC−04)", -4), ("time (+0200)", 2), ("Time (GMT/BST)", 1)),
        *(("Delivery Start (CET)", 2), ("Zeit (MEZ/MESZ)", 2), ("MTU (EET/EEST)", 3), ("Time (EST)", -5)),
        *(("Time (EST/EDT)", -4), ("datetime_beginning_ept", -4), ("Time (Pacific Time)", -7), ("time_jst", 9)),
        ("Time (UTC+01:00) Amsterdam, Berlin", 2),
    ],
)
def test_a_zone_in_a_heading(heading, offset_h, letters):
    times = times_of(log_of(NOON, letters(heading)), timezone="UTC")
    assert times == list(NOON.tz_localize("UTC") - pd.Timedelta(hours=offset_h))


@pytest.mark.parametrize(
    ("title", "offset_h"),
    [
        *(("Time zone: Europe/Berlin", 2), ("Timezone,GMT-05:00", -5), ("# All times are in PDT", -7)),
        *(("Kitchen fridge (UTC)", 0), ("Time zone: Europe/Berlin\nUTC offset: +02:00", 2)),
        ("Source,Time Zone,Elevation,Local Time Zone\nNSRDB,0,1600,-7", 0),
        ("latitude,longitude,utc_offset_seconds,timezone\n50.0,10.0,7200,Europe/Berlin\n", 2),
        *(("Exported 2025-07-15 08:00 UTC", None), ("West wing: wet room", None), ("Time zone: local", None)),
    ],
)
def test_a_zone_in_a_title(written, title, offset_h):
    file = written(title, log_of(NOON).to_csv(index=False))
    expected = NOON if offset_h is None else NOON.tz_localize("UTC") - pd.Timedelta(hours=offset_h)
    assert times_of(file) == times_of(file, skip_rows=title.count("\n") + 1) == list(expected)


def test_a_zone_in_the_stamps_or_in_a_column_of_its_own():
    times = pd.date_range("2023-11-05", periods=12, freq="20min", tz="America/New_York")
    for frame in (
        *(log_of(times, pattern=pattern) for pattern in ("%F %T %Z", "%a %b %d %T %Z %Y")),
        log_of(times).assign(**{"Time Zone": times.strftime("%Z")}),
    ):
        assert times_of(frame) == times_of(frame, timezone="Europe/Berlin") == list(times)


def test_a_name_that_several_zones_share():
    frame = log_of(NOON, "Time (IST)")
    with pytest.raises(InputError, match=r"'IST'.*--timezone ZONE"):
        times_of(frame)
    with pytest.raises(InputError, match="--timezone DataFrame:ZONE"):
        times_of(frame, timezone="Europe/Berlin")
    expected = list(NOON.tz_localize("Asia/Kolkata"))
    assert times_of(frame, timezone="Asia/Kolkata") == expected
    assert times_of(frame, timezone="Europe/Berlin", file_timezones={"DataFrame": "Asia/Kolkata"}) == expected


@pytest.mark.parametrize("step", ["10min", "h"])
@pytest.mark.parametrize(
    ("day", "zone"),
    [("2023-03-26", "Europe/Berlin"), ("2023-10-29", "Europe/London"), ("2023-03-12", "America/New_York")],
)
def test_a_change_of_the_clocks_needs_a_zone_in_a_log_but_not_in_prices(day, zone, step):
    times = pd.date_range(day, periods=30, freq=step, tz=zone)
    for heading in ("time", f"time (UTC{times[0]:%z})"):
        with pytest.raises(InputError, match=r"summer time.*--timezone"):
            times_of(log_of(times, heading))
        assert times_of(log_of(times, heading), timezone=zone) == list(times)
    series = read_series(log_of(times).assign(price=times.hour / 100), "price")
    assert series.values == pytest.approx(series.times_s // 3600 % 24 / 100)


def test_an_hour_lost_on_another_sunday_is_a_gap():
    times = pd.date_range("2023-03-19", periods=12, freq="h").delete(2)
    assert times_of(log_of(times)) == list(times)
    with pytest.raises(InputError, match="gap of 2 hours after 2023-03-19 01:00"):
        read_series(log_of(times).assign(price=0.2), "price")


TIMES = pd.date_range("2024-02-28 22:00", periods=60, freq="30min")
ENDS = TIMES + pd.Timedelta(minutes=30)
LAYOUTS = {
    "five": {"Year": TIMES.year, "Month": TIMES.month, "Day": TIMES.day, "Hour": TIMES.hour, "Minute": TIMES.minute},
    "six": {
        "DY": TIMES.day,
        "MO": TIMES.strftime("%b"),
        "YR": TIMES.year,
        "HR": TIMES.hour,
        "MN": TIMES.minute,
        "SS": 0,
    },
    "parts and a clock": {"Year": TIMES.year, "Month": TIMES.month, "Day": TIMES.day, "Time": TIMES.strftime("%R")},
    "a date and parts": {"Date": TIMES.strftime("%d.%m.%Y"), "Hour": TIMES.hour, "Minute": TIMES.minute},
    "to and from": {"valid_to": ENDS.strftime("%FT%T"), "valid_from": TIMES.strftime("%FT%T")},
    "a date, from and to": {
        "Datum": TIMES.strftime("%d.%m.%Y"),
        "Anfang": TIMES.strftime("%R"),
        "Ende": ENDS.strftime("%R"),
    },
    "a date and a span": {"Date": TIMES.strftime("%F"), "Period": TIMES.strftime("%R-") + ENDS.strftime("%R")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_times_in_several_columns(layout):
    frame = pd.DataFrame(LAYOUTS[layout]).assign(fresh_temp=4)
    assert times_of(frame) == times_of(frame, columns={"time": list(LAYOUTS[layout])}) == list(TIMES)


def test_parts_without_headings_go_from_the_year_down():
    frame = pd.DataFrame(LAYOUTS["five"]).set_axis(list("abcde"), axis=1).assign(fresh_temp=4)
    assert times_of(frame, columns={"time": [1, 2, 3, 4, 5]}) == list(TIMES)
    with pytest.raises(InputError, match="in the order year, month"):
        times_of(frame, columns={"time": [2, 3, 1, 4, 5]})


@pytest.mark.parametrize("stamps", [None, "end"])
@pytest.mark.parametrize("heading", ["Hour", "Hour Ending"])
def test_hours_from_1_to_24_end_their_prices(heading, stamps):
    series = read_series(
        pd.DataFrame({"Date": "2025-07-14", heading: range(1, 25), "price": np.arange(24) / 100}),
        "price",
        stamps=stamps,
    )
    assert series.values == pytest.approx(series.times_s / 3600 % 24 / 100)


def test_australias_settlement_dates_end_their_prices():
    starts = pd.date_range("2025-07-14", periods=48, freq="h")
    rows = pd.DataFrame({"SETTLEMENTDATE": (starts + pd.Timedelta("1h")).strftime("%Y/%m/%d %T"), "RRP": starts.hour})
    series = read_series(rows, "price", column="RRP", unit="/kWh")
    assert (series.values == series.times_s / 3600 % 24).all()


@pytest.mark.parametrize("day", ["2025-07-14", "2025-03-29", "2025-10-25"])
def test_britains_settlement_periods(day):
    times = pd.Series(pd.date_range(day, periods=140, freq="30min", tz="Europe/London")).dt
    periods = times.date.groupby(times.date).cumcount() + 1
    rows = pd.DataFrame({"Date": times.strftime("%d/%m/%Y"), "Settlement Period": periods, "Price (£/MWh)": times.hour})
    series = read_series(rows, "price")
    assert series.values * 1000 == pytest.approx(series.times_s // 3600 % 24)
    with pytest.raises(InputError, match="not a day's half-hours"):
        read_series(rows[periods <= 24], "price")


@pytest.mark.parametrize("own_zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago", "UTC"])
def test_prices_with_no_zone_read_the_same_in_any_zone(own_zone, zone):
    times = pd.date_range("2023", periods=8760, freq="h", tz=own_zone).tz_localize(None)
    rows = pd.DataFrame({"time": times, "price": np.linspace(0, 1, 8760)})
    plain, zoned = read_series(rows, "price"), read_series(rows, "price", timezone=zone)
    assert np.array_equal(plain.times_s, zoned.times_s) and np.array_equal(plain.values, zoned.values)


def test_prices_that_move_from_hours_to_quarters():
    times = pd.date_range("2025-09-30", periods=24, freq="h").append(
        pd.date_range("2025-10-01", periods=192, freq="15min")
    )
    series = read_series(log_of(times).assign(price=0.1), "price")
    assert series.end_s - series.start_s == 3 * 86_400


@pytest.mark.parametrize(("days", "first"), [(["07/01", "07/02"], "2001-07-01"), (["02/28", "02/29"], "2004-02-28")])
@pytest.mark.parametrize("design_days", [[], ["12/21", "07/01"], ["01/21", "07/21"]])
def test_energyplus_stamps(written, days, first, design_days):
    rows = (f" {day}  {hour:02}:00:00,4" for day in design_days + days for hour in range(1, 25))
    times = times_of(written("Date/Time,fresh_temp", *rows))
    assert times == list(pd.date_range(first, periods=49, freq="h")[1:])


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M:%S-05:00"])
@pytest.mark.parametrize("year", ["9999", "0001", "1970", "2099"])
def test_a_row_with_an_absurd_year_is_dropped_and_counted(pattern, year):
    frame = log_of(pd.date_range("2025-12-31", periods=24, freq="h"), pattern=pattern).assign(price=0.2)
    frame.loc[23, "time"] = frame.loc[23, "time"].replace("2025", year)
    log = read_log(frame, options=ReadOptions(timezone="America/Chicago"))
    assert len(log.runs[0]) == 23
    assert "1 row(s) dropped" in log.describe()
    assert len(read_series(frame, "price").values) == 23


def test_a_log_in_the_year_9999_is_refused():
    with pytest.raises(InputError, match=r"row 1.*9999"):
        times_of(pd.DataFrame({"time": ["9999-12-31 22:00", "9999-12-31 24:00"], "fresh_temp": 4}))


@pytest.mark.parametrize(
    ("columns", "role", "expected"),
    [
        ({"time": ["01/02/2025 00:00", "01/02/2025 12:00"], "price": 0.2}, "price", 0.2),
        ({"time": ["2025-02-01T00:00+01:00", "2025-02-01T12:00+01:00"], "carbon": 0.4}, "carbon", 0.4),
        ({"time": ["2025-01-31T23:00Z", "2025-02-01T11:00Z"], "price": 0.2}, "price", 0.2),
        ({"a": ["2025-02-01 00:00"], "b": ["2025-02-01 12:00"], "price": 0.2}, "price", 0.2),
    ],
)
def test_following_the_advice_for_a_series_reads_it_rightly(columns, role, expected):
    with pytest.raises(InputError) as refusal:
        read_series(pd.DataFrame(columns), role)
    options = json.loads("{" + re.search(r'"path": FILE, (.*) in Python', str(refusal.value))[1])
    series = read_series(pd.DataFrame(columns), role, **options)
    assert (pd.Timestamp(series.start_s, unit="s"), series.values[0]) == (pd.Timestamp("2025-02-01"), expected)


@pytest.mark.parametrize(
    ("stamps", "advice", "options"),
    [
        ({"time": [0, 0.25]}, "--unit time=h", {"units": {"time": "h"}}),
        ({"time": ["0", "900,000"]}, "--decimal ,", {"decimal": ","}),
        ({"time": ["1970 001 00:00", "1970 001 00:15"]}, "--date-format", {"date_format": "%Y %j %H:%M"}),
        ({"time": ["23:45", "00:15"], "on": [19691231, 19700101]}, "time=DATE", {"columns": {"time": ["on", "time"]}}),
    ],
)
def test_following_the_advice_for_a_log(stamps, advice, options):
    frame = pd.DataFrame(stamps).assign(fresh_temp=4)
    with pytest.raises(InputError, match=advice):
        times_of(frame)
    assert times_of(frame, **options)[1] == pd.Timestamp("1970-01-01 00:15")
