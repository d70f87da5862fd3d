"""Weather files as their publishers write them, and as a spreadsheet saves them again. All their values are made up."""

import csv
import functools
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pvlib
import pytest
from click.testing import CliRunner

from thermogym import read_weather
from thermogym.cli import main
from thermogym.data.outdoors.solar import Face, Site
from thermogym.errors import InputError

CASES = Path(__file__).with_name("cases")
TMY3, PVGIS = CASES / "typical-year-csv/tmy3.csv.gz", CASES / "typical-year-csv/pvgis.csv.gz"
NSRDB, OPEN_METEO = CASES / "nsrdb-split-time/nsrdb.csv", CASES / "weather-without-sun/open-meteo.csv"
PVGIS_EPW, EXTRA_FIELD = CASES / "pvgis-epw-time-offset/pvgis.epw", CASES / "epw-location-extra-field/extra-field.epw"
LEAP_EPW, HIGH = CASES / "epw-typical-year-feb29/typical.epw.gz", CASES / "epw-station-pressure/high.epw"
HOUR, DAY = 3600.0, 86400.0

# The site, the pressure, the hours covered, the mean temperature and the mean sun.
RIGHT = {
    TMY3: (Site(36, -80, -5), 99_000, 8760, 15.0, 194),
    PVGIS: (Site(46, 10, 1), 99_000, 8760, 15.0, 161),
    LEAP_EPW: (Site(36, -80, -5), 99_000, 8760, 15.0, 194),
    NSRDB: (Site(40, -105, -7), 83_500, 96, 24.0, 304),
    PVGIS_EPW: (Site(46, 10, 1), 99_000, 168, 22.0, 309),
    EXTRA_FIELD: (Site(35, -119, -8), 99_000, 168, 22.0, 311),
    HIGH: (Site(40, -105, -7), 83_500, 168, 24.0, 311),
    OPEN_METEO: (Site(50, 10, 2), 98_945, 96, 22.0, 0),
}
SPELLED_OUT = {
    TMY3: {
        **{"latitude": 36, "longitude": -80, "utc_offset_h": -5, "stamps": "end"},
        "columns": {
            **{"time": [1, 2], "outdoor_temp": "Dry-bulb (C)"},
            **{"outdoor_dew_point": "Dew-point (C)", "solar": "GHI (W/m^2)"},
        },
    },
    PVGIS: {
        **{"latitude": 46, "longitude": 10, "utc_offset_h": 1, "stamps": "middle", "date_format": "%Y%m%d:%H%M"},
        "columns": {"time": 1, "outdoor_temp": "T2m", "outdoor_rh": "RH", "solar": "G(h)"},
    },
    NSRDB: {
        **{"latitude": 40, "longitude": -105, "utc_offset_h": -7, "stamps": "middle"},
        "columns": {
            "time": ["Year", "Month", "Day", "Hour", "Minute"],
            **{"outdoor_temp": "Temperature", "outdoor_dew_point": "Dew Point", "solar": "GHI"},
        },
    },
    OPEN_METEO: {
        "columns": {"outdoor_temp": "temperature_2m (°C)", "outdoor_rh": "relative_humidity_2m (%)"},
        "ignore": ["solar"],
    },
}

pytestmark = pytest.mark.filterwarnings("ignore:.*no sun is assumed")


as_published = functools.cache(read_weather)


def text_of(path):
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()


def saved(folder, like, text, encoding="utf-8"):
    (path := folder / like.name.removesuffix(".gz")).write_bytes(text.encode(encoding))
    return path


def from_a_spreadsheet(text, separator):
    """Rows padded to one width and, beside a semicolon, decimal commas."""
    rows, out = list(csv.reader(text.splitlines())), io.StringIO()
    if separator == ";":
        rows = [[re.sub(r"^(-?\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]
    width = max(map(len, rows))
    csv.writer(out, delimiter=separator).writerows(row + [""] * (width - len(row)) for row in rows)
    return out.getvalue()


def centre_h(series):
    return np.average((series.times_s + 150) % DAY / HOUR, weights=series.values)


def assert_right(weather, case):
    site, pressure_pa, hours, temp, sun = RIGHT[case]
    assert (weather.site, weather.temp.repeats) == (site, hours == 8760)
    assert weather.pressure_pa == pytest.approx(pressure_pa, abs=1)
    assert weather.temp.end_s - weather.temp.start_s == pytest.approx(hours * HOUR)
    assert weather.temp.values.mean() == pytest.approx(temp, abs=0.05)
    assert weather.irradiance().values.mean() == pytest.approx(sun, abs=0.6)


def assert_same(weather, other):
    assert weather.temp.times_s == pytest.approx(other.temp.times_s, abs=0.01, rel=0)
    for name in ("temp", "dew_point", "direct", "diffuse"):
        assert np.allclose(getattr(weather, name).values, getattr(other, name).values)


def by_name(value):
    return getattr(value, "name", None)


@pytest.mark.parametrize("case", RIGHT, ids=by_name)
def test_a_bare_path_does(case):
    assert_right(weather := as_published(case), case)
    assert weather.describe() in CliRunner().invoke(main, ["inspect", str(case)]).output


@pytest.mark.parametrize("case", SPELLED_OUT, ids=by_name)
@pytest.mark.filterwarnings("error::UserWarning")
def test_spelling_it_all_out_does_too(case):
    assert_right(read_weather(case, **SPELLED_OUT[case]), case)


@pytest.mark.parametrize("case", RIGHT, ids=by_name)
@pytest.mark.parametrize(
    ("separator", "letters", "encoding"), [(";", str.upper, "cp1252"), ("\t", str.lower, "utf-16")]
)
def test_another_separator_encoding_or_letter_case_changes_nothing(tmp_path, case, separator, letters, encoding):
    path = saved(tmp_path, case, letters(from_a_spreadsheet(text_of(case), separator)), encoding)
    assert_same(read_weather(path), as_published(case))


def test_a_spreadsheets_dates_and_a_title_change_nothing(tmp_path):
    text = re.sub(r"(?m)^0?(\d+)/0?(\d+)/(\d+),0?(\d+):00", r"\1/\2/\3,\4:00:00", text_of(TMY3))
    assert_same(read_weather(saved(tmp_path, TMY3, f"My site\n\n{text}", "utf-8-sig")), as_published(TMY3))


def test_the_sun_of_a_pvgis_epw_centres_on_solar_noon():
    weather = read_weather(PVGIS_EPW)
    assert (centre_h(weather.irradiance()), centre_h(weather.diffuse)) == pytest.approx((12.33, 12.33), abs=0.02)


@pytest.mark.parametrize("case", [PVGIS_EPW, PVGIS], ids=by_name)
def test_an_older_pvgis_file_shows_its_offset_in_its_sun(tmp_path, case):
    weather = read_weather(saved(tmp_path, case, re.sub(r"Irradiance Time Offset.*", "", text_of(case))))
    assert weather.temp.start_s == pytest.approx(read_weather(case).temp.start_s, abs=120)


def test_pvgis_temperatures_belong_to_their_stamps_on_the_clock_that_is_asked_for():
    # The row stamped 15 July 06:00 UTC.
    stated = float(re.search(r"0715:0600,([\d.]+)", text_of(PVGIS))[1])
    for options, hour in (({}, 7), ({"utc_offset_h": 3}, 9), ({"timezone": "Europe/Rome"}, 8)):
        weather = read_weather(PVGIS, **options)
        from_s = np.array([pd.Timestamp(2021, 7, 15, hour).timestamp() - 300])
        assert weather.temp.repeats and weather.mean(weather.temp, from_s, 600) == pytest.approx(stated, abs=0.03)


@pytest.mark.parametrize("indent", [None, 2])
def test_pvgis_json_is_its_csv(tmp_path, indent):
    rows = pd.read_csv(PVGIS, skiprows=17, nrows=8760).to_dict("records")
    location = {"latitude": 46.0, "longitude": 10.0, "elevation": 200.0, "irradiance_time_offset": 0.18}
    whole = {
        "inputs": {"location": location, "meteo_data": {}},
        "outputs": {"months_selected": [], "tmy_hourly": rows},
        "meta": {"inputs": {}},
    }
    assert_same(read_weather(saved(tmp_path, Path("tmy.json"), json.dumps(whole, indent=indent))), as_published(PVGIS))


def test_an_nsrdb_download_in_utc_moves_to_the_local_clock(tmp_path):
    labels, site, _ = text_of(NSRDB).split("\n", 2)
    rows = pd.read_csv(NSRDB, skiprows=2)
    times = (pd.to_datetime(rows.iloc[:, :5]) + pd.Timedelta("7h")).dt
    rows = rows.assign(Day=times.day, Hour=times.hour).to_csv(index=False)
    path = saved(tmp_path, NSRDB, "\n".join([labels, site.replace("-7,1600", "0,1600"), rows]))
    assert_same(weather := read_weather(path), read_weather(NSRDB))
    assert weather.temp.start_s == pd.Timestamp("2023-07-14").timestamp() - 900


def test_a_leap_year_from_nsrdb_may_lack_its_leap_day(tmp_path):
    times = pd.date_range("2020-01-01 00:30", "2021", freq="h")
    rows = [f"{t.year},{t.month},{t.day},{t.hour},30,{t.month},-5,0,0,0" for t in times if (t.month, t.day) != (2, 29)]
    weather = read_weather(saved(tmp_path, NSRDB, "\n".join(text_of(NSRDB).splitlines()[:3] + rows)))
    noons_s = np.array([pd.Timestamp(2020, *day, 12).timestamp() for day in ((2, 29), (3, 1), (12, 31))])
    assert weather.mean(weather.temp, noons_s, HOUR).tolist() == [2, 3, 12]


def test_open_meteos_sun_is_the_mean_of_the_hour_before(tmp_path):
    top, _ = text_of(OPEN_METEO).split("time,")
    rows = pd.read_csv(OPEN_METEO, skiprows=3)
    middles = pd.DatetimeIndex(rows["time"], tz="Europe/Berlin") - pd.Timedelta("30min")
    sun = pvlib.clearsky.haurwitz(pvlib.solarposition.get_solarposition(middles, 50, 10)["zenith"])["ghi"]
    rows["shortwave_radiation (W/m²)"] = sun.to_numpy().round()
    weather = read_weather(saved(tmp_path, OPEN_METEO, top + rows.to_csv(index=False)))
    assert centre_h(weather.irradiance()) == pytest.approx(13.43, abs=0.03)


def clear_sun(instants):
    return pvlib.clearsky.haurwitz(pvlib.solarposition.get_solarposition(instants, 45, 30)["zenith"])["ghi"].to_numpy()


@pytest.mark.filterwarnings("ignore:.*humidity is assumed")
def test_an_hourly_series_from_pvgis(tmp_path):
    times = pd.date_range("2025-07-14 00:10", periods=72, freq="h", tz="UTC")
    rows = pd.DataFrame({"time": times.strftime("%Y%m%d:%H%M"), "G(i)": clear_sun(times), "H_sun": 9, "T2m": 25})
    top = "Latitude (decimal degrees):\t45.000\nLongitude (decimal degrees):\t30.000\nElevation (m):\t250\n\n"
    text = f"{top}Slope: 0 deg. \n{rows.to_csv(index=False)}\nT2m: 2-m air\n\nMade up, 2001-2025"
    weather = read_weather(saved(tmp_path, NSRDB, text))
    assert weather.site == Site(45, 30, 2) and centre_h(weather.irradiance()) == pytest.approx(12.1, abs=0.03)
    with pytest.raises(InputError, match="slope of 0"):
        read_weather(saved(tmp_path, NSRDB, text.replace("Slope: 0", "Slope: 35")))


@pytest.mark.parametrize(("clock", "zone"), [("LST", "Etc/GMT-2"), ("UTC", "UTC")])
def test_hours_from_nasa_power(tmp_path, clock, zone):
    times = pd.date_range("2025-07-14", periods=72, freq="h", tz=zone)
    rows = pd.DataFrame({"YEAR": 2025, "MO": 7, "DY": times.day, "HR": times.hour, "T2M": 25, "RH2M": 50, "WS2M": 3})
    rows["ALLSKY_SFC_SW_DWN"] = clear_sun(times + pd.Timedelta("30min"))
    top = f"Dates (month/day/year): 07/14/2025 through 07/16/2025 in {clock}\nLocation: Latitude  45.0   Longitude 30.0"
    top += "\nElevation from MERRA-2: Average for 0.5 x 0.625 degree lat/lon region = 1600.0 meters"
    weather = read_weather(saved(tmp_path, NSRDB, f"-BEGIN HEADER-\n{top}\n-END HEADER-\n{rows.to_csv(index=False)}"))
    assert weather.site == Site(45, 30, 2) and centre_h(weather.irradiance()) == pytest.approx(12.1, abs=0.03)
    assert weather.pressure_pa == pytest.approx(83_500, abs=50)


@pytest.mark.parametrize("name", ["723170TYA.CSV", "703165TY.csv", "12839.tm2"])
def test_the_years_that_come_with_pvlib(name):
    path = Path(pvlib.__file__).with_name("data") / name
    weather = read_weather(path)
    if name.endswith("tm2"):
        rows, site = pvlib.iotools.read_tmy2(path)
        temp, sun = rows["DryBulb"] / 10, rows["GHI"]
    else:
        rows, site = pvlib.iotools.read_tmy3(path)
        temp, sun = rows["temp_air"], rows["ghi"]
    hours_s = np.arange(8760) * HOUR
    assert weather.mean(weather.temp, hours_s + HOUR - 300, 600) == pytest.approx(temp.to_numpy(), abs=0.4)
    assert weather.irradiance().values.mean() == pytest.approx(sun.mean(), rel=0.01)
    assert centre_h(weather.irradiance()) == pytest.approx(12 + site["TZ"] - site["longitude"] / 15, abs=0.1)


def test_any_table_whose_months_are_from_different_years_repeats():
    rows, _ = pvlib.iotools.read_tmy3(io.StringIO(text_of(TMY3)))
    table = rows[["temp_air", "temp_dew", "ghi"]].set_axis(["outdoor_temp", "outdoor_dew_point", "solar"], axis=1)
    weather = read_weather(table, latitude=36, longitude=-80, stamps="end")
    assert weather.temp.repeats and np.allclose(weather.temp.values, read_weather(TMY3).temp.values)


def test_another_column_of_a_known_format_can_be_chosen():
    options = SPELLED_OUT[NSRDB] | {"columns": SPELLED_OUT[NSRDB]["columns"] | {"solar": "DHI"}}
    mean = pd.read_csv(NSRDB, skiprows=2)["DHI"].mean()
    assert read_weather(NSRDB, **options).irradiance().values.mean() == pytest.approx(mean, rel=0.01)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("COMMENTS 1,Made-up", 'COMMENTS 1,"Made-up'),
        ("COMMENTS 2,", 'COMMENTS 2,a 5" pipe; a mast'),
        ("LOCATION,Example", 'LOCATION,"Example, 2, 3"'),
        ("LOCATION,Example", "LOCATION,Example, Town"),
        ("LOCATION,Example", 'LOCATION,"Example'),
        (",-105.0,", ",255.0,"),
        ("GROUND TEMPERATURES,0\n", ""),
    ],
)
def test_an_epws_header_may_be_untidy(tmp_path, old, new):
    text = text_of(HIGH).replace("\r", "")
    assert old in text
    assert_same(read_weather(saved(tmp_path, HIGH, text.replace(old, new))), as_published(HIGH))


@pytest.mark.parametrize("year", ["9999", "0", "19", "123456789012345678901"])
def test_an_epw_needs_no_real_year(tmp_path, year):
    weather = read_weather(saved(tmp_path, HIGH, re.sub(r"(?m)^2019,", f"{year},", text_of(HIGH))))
    assert_right(weather, HIGH)
    assert weather.temp.start_s == pd.Timestamp("2001-06-10").timestamp()


def test_the_year_9999_is_a_typical_year_or_is_named(tmp_path):
    assert_right(read_weather(saved(tmp_path, TMY3, re.sub(r"/20\d\d,", "/9999,", text_of(TMY3)))), TMY3)
    table = "time,outdoor_temp,outdoor_rh,solar\n9999-07-01 00:00,20,50,0\n9999-07-01 01:00,20,50,0\n"
    for text in (text_of(NSRDB).replace("2023,7,15,3,0", "9999,7,15,3,0"), table):
        with pytest.raises(InputError, match="9999"):
            read_weather(saved(tmp_path, NSRDB, text))


@pytest.mark.parametrize("written", ["999999", "101325", "835"])
def test_a_pressure_that_is_not_the_sites_gives_way_to_the_elevation(tmp_path, written):
    weather = read_weather(saved(tmp_path, HIGH, text_of(HIGH).replace(",83500,", f",{written},")))
    assert weather.pressure_pa == pytest.approx(pvlib.atmosphere.alt2pres(1600), abs=5)


def test_a_tables_pressure_is_that_of_its_elevation():
    table = pd.DataFrame({"time": [0, 3600], "outdoor_temp": 20, "outdoor_rh": 50, "solar": 0})
    assert read_weather(table).pressure_pa == 101_325
    assert read_weather(table, elevation_m=1600).pressure_pa == pytest.approx(pvlib.atmosphere.alt2pres(1600), abs=5)


def test_each_piece_of_advice_gives_the_right_value():
    full, site = read_weather(NSRDB), {"latitude": 40, "longitude": -105, "utc_offset_h": -7}
    rows = pd.read_csv(NSRDB, skiprows=2)
    table = pd.DataFrame({"time": pd.to_datetime(rows.iloc[:, :5]), "outdoor_temp": rows["Temperature"]})
    table = table.assign(outdoor_dew_point=rows["Dew Point"], Globalstrahlung=rows["GHI"], rain=0.0)
    with pytest.raises(InputError, match=r"columns: Globalstrahlung\..*columns=\{'solar'.*ignore=\['solar'\]"):
        read_weather(table, **site)
    assert not read_weather(table, **site, ignore=["solar"]).irradiance(Face(90)).values.any()
    named = {"columns": {"solar": "Globalstrahlung"}, "stamps": "middle"}
    utc = table.assign(time=table["time"].dt.tz_localize("Etc/GMT+7").dt.tz_convert("UTC"))
    with pytest.raises(InputError, match="timezone or utc_offset_h"):
        read_weather(utc, **named)
    for fix in ({"utc_offset_h": -7}, {"timezone": "America/Phoenix"}, site):
        assert centre_h(read_weather(utc, **named, **fix).irradiance()) == pytest.approx(
            centre_h(full.irradiance()), abs=0.02
        )


def test_a_table_whose_other_columns_are_plainly_not_sun_needs_no_option():
    table = pd.DataFrame({"time": [0, 3600], "outdoor_temp": 20, "outdoor_rh": 50, "Rain (mm)": 0, "wind_speed": 3})
    with pytest.warns(UserWarning, match="no sun"):
        assert not read_weather(table).irradiance().values.any()


@pytest.mark.parametrize(
    ("case", "old", "new", "message"),
    [
        (NSRDB, "2023,7,14,0,30,18.4", "2023,7,14,0,30,warm", "row 5, column 6 .*: 'warm' is not a number"),
        (NSRDB, "40.0,-105.0", "north,-105.0", "can't read the site"),
        (NSRDB, "2023,7,14,0,30", "2023,13,14,0,30", "can't be read as that"),
        (PVGIS, "20110101:0100", "", "has 8,759 rows"),
    ],
    ids=by_name,
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, case, old, new, message):
    with pytest.raises(InputError, match=message):
        read_weather(saved(tmp_path, case, re.sub(f"{old}.*" if not new else old, new, text_of(case))))
