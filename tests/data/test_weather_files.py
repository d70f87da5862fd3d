import gzip

import numpy as np
import pandas as pd
import pvlib
import pytest
from click.testing import CliRunner

from thermogym import read_weather
from thermogym.cli import main
from thermogym.data.outdoors.solar import Face
from thermogym.errors import InputError

SEOUL = {"latitude": 37.571, "longitude": 126.966, "utc_offset_h": 9}
HOUR = 3600.0


def seconds(stamp):
    return (pd.Timestamp(stamp) - pd.Timestamp(0)).total_seconds()


def clear_days(first="2018-07-01", days=3, zone="Etc/GMT-9", place=(37.571, 126.966)):
    """pvlib's cloudless sun, as the mean over the hour from each stamp."""
    minutes = pd.date_range(first, periods=days * 144, freq="10min", tz=zone) + pd.Timedelta("5min")
    sun = pvlib.clearsky.haurwitz(pvlib.solarposition.get_solarposition(minutes, *place)["zenith"])["ghi"]
    times = pd.date_range(first, periods=days * 24, freq="h", tz=zone).tz_localize(None)
    sun = sun.to_numpy().reshape(-1, 6).mean(axis=1)
    return pd.DataFrame({"time": times, "outdoor_temp": 20 + times.hour / 2, "outdoor_rh": 60.0, "solar": sun})


def epw_lines(days=2, first="2001-07-01"):
    times = pd.date_range(first, periods=days * 24, freq="h")
    rows = [
        f"{1990 + t.month},{t.month},{t.day},{t.hour + 1},0,?9,{t.hour + 1},-5,50,99000,0,0,350,0,0,0" for t in times
    ]
    return ["LOCATION,Seoul, WS,SO,KOR,x,1,37.57,126.97,9.0,87", *["COMMENTS 1,x"] * 6, "DATA PERIODS,1,1,Data", *rows]


def saved(tmp_path, lines):
    (path := tmp_path / "site.epw").write_text("\n".join(lines))
    return path


def peak_hour(weather):
    sun = weather.irradiance()
    return np.average((sun.times_s + 150) % (24 * HOUR) / HOUR, weights=sun.values)


@pytest.mark.parametrize(("stamps", "shift"), [("start", "0min"), ("middle", "30min"), ("end", "60min")])
def test_the_suns_peak_falls_at_solar_noon_and_each_hour_keeps_its_energy(stamps, shift):
    frame = clear_days()
    weather = read_weather(frame.assign(time=frame["time"] + pd.Timedelta(shift)), **SEOUL, stamps=stamps)
    day = pd.DatetimeIndex(["2018-07-02"], tz="Etc/GMT-9")
    noon = pvlib.solarposition.sun_rise_set_transit_spa(day, 37.571, 126.966)["transit"].iloc[0]
    assert peak_hour(weather) == pytest.approx(noon.hour + noon.minute / 60, abs=0.03)
    hours_s = seconds("2018-07-01") + np.arange(72) * HOUR
    assert weather.irradiance().mean(hours_s, hours_s + HOUR) == pytest.approx(frame["solar"].to_numpy(), abs=0.5)
    ten_s = seconds("2018-07-01 10:00") + pd.Timedelta(shift).total_seconds()
    assert weather.temp.mean(ten_s - 300, ten_s + 300) == pytest.approx(25.0)
    east, west = (weather.irradiance(Face(90, side)).mean(hours_s[8], hours_s[9]) for side in (90, 270))
    assert east > 3 * west


def test_sun_at_the_wrong_time_is_refused_with_the_fix():
    frame = clear_days()
    with pytest.raises(InputError, match="stamps='end'"):
        read_weather(late := frame.assign(time=frame["time"] + pd.Timedelta("1h")), **SEOUL)
    assert peak_hour(read_weather(late, **SEOUL, stamps="end")) == pytest.approx(
        peak_hour(read_weather(frame, **SEOUL))
    )
    with pytest.raises(InputError, match=r"east is \+"):
        read_weather(frame, **SEOUL | {"longitude": -126.966})


def test_stamps_in_utc_move_to_the_local_clock():
    frame = clear_days()
    utc = frame.assign(time=frame["time"].dt.tz_localize("Etc/GMT-9").dt.tz_convert("UTC"))
    assert peak_hour(read_weather(utc, **SEOUL)) == pytest.approx(peak_hour(read_weather(frame, **SEOUL)))
    with pytest.raises(InputError, match="its clock isn't local"):
        read_weather(utc)


def test_summer_time_moves_the_suns_peak_on_the_clock():
    frame = clear_days("2018-03-24", 3, "Europe/Berlin", (52.5, 13.4))
    sun = read_weather(frame, latitude=52.5, longitude=13.4, timezone="Europe/Berlin").irradiance()
    days, hours = divmod(sun.times_s - seconds("2018-03-24") + 150, 24 * HOUR)
    before, after = (np.average(hours[days == day] / HOUR, weights=sun.values[days == day]) for day in (0, 2))
    assert (before, after) == pytest.approx((12.21, 13.2), abs=0.03)


def test_without_a_site_a_roof_is_exact_and_what_is_assumed_is_said():
    frame = clear_days()
    assert read_weather(frame).irradiance().values.mean() == pytest.approx(frame["solar"].mean())
    with pytest.warns(UserWarning, match="no sun"), pytest.warns(UserWarning, match="50% humidity"):
        bare = read_weather(frame[["time", "outdoor_temp"]])
    assert bare.dew_point.values[0] == pytest.approx(9.3, abs=0.1)
    with pytest.raises(InputError, match=r"no column solar.*Unused columns: GHI"):
        read_weather(frame.rename(columns={"solar": "GHI"}))


def test_a_season_without_a_site_shows_where_its_sun_stands():
    frame = clear_days("2018-04-01", 60, "Etc/GMT-10", (-33.9, 151.2))
    placed, found = read_weather(frame, -33.9, 151.2, 10), read_weather(frame)
    assert found.irradiance().values.mean() == pytest.approx(frame["solar"].mean(), rel=2e-3)
    for side in (0, 90, 180, 270):
        wall = Face(90, side)
        assert found.irradiance(wall).values.mean() == pytest.approx(placed.irradiance(wall).values.mean(), rel=0.06)
    assert found.irradiance(Face(90, 0)).values.mean() > 3 * found.irradiance(Face(90, 180)).values.mean()
    with pytest.warns(UserWarning, match="too few days"):
        read_weather(frame[:72]).irradiance(Face(90))


def test_an_hour_24_shows_that_stamps_end_their_intervals():
    frame = clear_days()
    ending = frame.assign(time=[f"{time:%Y-%m-%d} {time.hour + 1:02}:00" for time in frame["time"]])
    assert peak_hour(read_weather(ending)) == pytest.approx(peak_hour(read_weather(frame)))


def test_the_log_readers_advice_comes_as_keywords_that_work():
    frame = clear_days()
    slipped = frame.assign(outdoor_temp=frame["outdoor_temp"] * 1.8 + 32)
    with pytest.raises(InputError, match=r"units=\{'outdoor_temp': 'F'\}"):
        read_weather(slipped)
    assert read_weather(slipped, units={"outdoor_temp": "F"}).temp.values == pytest.approx(
        read_weather(frame).temp.values
    )
    slipped = frame.assign(time=frame["time"].dt.strftime("%d/%m/%Y %H:%M"))[:24]
    with pytest.raises(InputError, match="date_format='day-first'"):
        read_weather(slipped)
    assert read_weather(slipped, date_format="day-first").temp.start_s == seconds("2018-07-01")


def test_a_column_of_pressure_is_the_sites():
    assert read_weather(clear_days().assign(**{"outdoor_pressure (hPa)": 835})).pressure_pa == 83_500


def test_quick_rows_are_averaged():
    times = pd.date_range("2018-07-01", periods=1440, freq="min")
    sun = times.minute * (times.hour == 12)
    weather = read_weather(pd.DataFrame({"time": times, "outdoor_temp": 20, "outdoor_rh": 50, "solar": sun}))
    assert weather.irradiance().values[144:147] == pytest.approx([2, 7, 12])
    assert weather.temp.end_s == seconds("2018-07-02")


def test_short_gaps_are_filled_and_long_ones_refused():
    frame = clear_days()
    weather = read_weather(frame.drop([5, 6]))
    assert weather.temp.values == pytest.approx(read_weather(frame).temp.values)
    assert "2 missing" in weather.describe()
    with pytest.raises(InputError, match="no outdoor_temp for 5 hours from 01 July 05:00"):
        read_weather(frame.drop(range(5, 10)))
    with pytest.raises(InputError, match="every 24 hours"):
        read_weather(frame[::24])


def test_an_epw_row_is_stamped_with_its_end(tmp_path):
    weather = read_weather(saved(tmp_path, epw_lines()))
    assert (weather.temp.start_s, weather.temp.end_s) == (seconds("1997-07-01"), seconds("1997-07-03"))
    assert weather.temp.mean(seconds("1997-07-01 09:55"), seconds("1997-07-01 10:05")) == pytest.approx(10.0)
    assert weather.sky_temp.values == pytest.approx((350 / 5.670374e-8) ** 0.25 - 273.15)
    assert weather.site.longitude == 126.97


def test_an_epws_missing_codes_are_never_values(tmp_path):
    lines = [line.replace(",350,", ",9999,") for line in epw_lines()]
    lines[20] = "1997,7,1,13,0,?9,99.9,99.9,999,999999,9999,9999,9999,9999,9999,9999"
    lines[21] = lines[21].replace(",-5,", ",#N/A,")
    weather = read_weather(saved(tmp_path, lines))
    assert weather.temp.values.max() < 24 and weather.irradiance().values.max() == 0
    assert (weather.sky_temp.values < weather.temp.values).all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:20] + lines[21:], "row 21: its month, day and hour"),
        (lambda lines: lines[8:], "not an EPW"),
        (lambda lines: [*lines[:9], lines[9].replace(",-5,", ",x,"), *lines[10:]], "row 10, column 8 .*: 'x'"),
        (lambda lines: ["LOCATION,nowhere", *lines[1:]], "the site"),
    ],
)
def test_a_broken_epw_is_refused(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        read_weather(saved(tmp_path, edit(epw_lines())))


def test_a_typical_year_repeats_by_day_and_month(tmp_path):
    lines = [line.replace(",-5,", ",-30,") if line.startswith("1993,3,1,") else line for line in epw_lines(365, "2001")]
    (path := tmp_path / "YEAR.EPW.gz").write_bytes(gzip.compress("\r\n".join(lines).encode()))
    weather = read_weather(path)
    noons_s = np.array([seconds(f"{day} 12:00") for day in ("2024-02-29", "2024-03-01", "2023-03-01", "2024-03-02")])
    assert weather.mean(weather.dew_point, noons_s, 300).tolist() == [-5, -30, -30, -5]
    assert "A whole year" in CliRunner().invoke(main, ["inspect", str(path)]).output


def test_denvers_year_agrees_with_pvlibs_reading_of_it(shared_data):
    path = shared_data / "bestest" / "725650TYCST.epw.gz"
    with gzip.open(path, "rt") as file:
        theirs, site = pvlib.iotools.read_epw(file, coerce_year=2001)
    sun = pvlib.solarposition.get_solarposition(
        theirs.index + pd.Timedelta("30min"), site["latitude"], site["longitude"]
    )
    weather = read_weather(path)
    assert weather.temp.values.mean() == pytest.approx(theirs["temp_air"].mean())
    assert weather.irradiance().values.mean() == pytest.approx(theirs["ghi"].mean(), rel=0.01)
    south = pvlib.irradiance.get_total_irradiance(
        *(90, 180, sun["zenith"].to_numpy(), sun["azimuth"].to_numpy(), theirs["dni"], theirs["ghi"], theirs["dhi"]),
        dni_extra=1366,
        albedo=0.2,
        model="haydavies",
    )
    assert weather.irradiance(Face(90, 180)).values.mean() == pytest.approx(south["poa_global"].mean(), rel=0.02)


def test_the_measured_seoul_year_is_read_and_its_stamps_are_found_out(shared_data):
    columns = {"outdoor_temp": "Temperature(°C)", "outdoor_rh": "Humidity(%)", "solar": "Solar Radiation (MJ/m2)"}
    path = shared_data / "weather" / "seoul-2018-hourly" / "SeoulBikeData.csv"
    options = {**SEOUL, "columns": columns, "units": {"solar": "MJ/m2/h"}, "date_format": "day-first"}
    with pytest.raises(InputError, match="stamps="):
        read_weather(path, **options)
    weather = read_weather(path, stamps="end", **options)
    assert peak_hour(weather) == pytest.approx(12.53, abs=0.15)
    assert "17 missing" in weather.describe()
