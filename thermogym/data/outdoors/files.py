"""Weather from a file in a published format, or from any table that the log reader takes."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.logs.log import in_utc, read_log
from thermogym.data.logs.table import Source
from thermogym.data.options import ReadOptions, advice_as_keywords, from_keywords, zone_named
from thermogym.data.outdoors.formats import (
    SUN_ROLES,
    WEATHER_ROLES,
    Place,
    Record,
    known_export,
    read_published,
    seconds,
)
from thermogym.data.outdoors.solar import Site, Sun
from thermogym.data.outdoors.weather import GRID_S, YEAR_S, Rows, Weather, assemble, into_year_s
from thermogym.data.roles import ROLES
from thermogym.data.series import DAY_S, HOUR_S, YEARS, Series
from thermogym.errors import InputError, unknown_name
from thermogym.physics import moist_air

HUMIDITY_ROLES = ("outdoor_rh", "outdoor_dew_point")
STAMPS = {"start": 0.0, "middle": 0.5, "end": 1.0}
LONGEST_STEP_H = 3.0
LONGEST_GAP_H = {"outdoor_dew_point": 24.0, "sky_infrared": 24.0}
ASSUMED_RH = 50.0
# Shares of the sun's energy beyond what the top of the atmosphere gets. An hour's slip gives about 1%.
SUSPECT_EXCESS, IMPOSSIBLE_EXCESS = 0.001, 0.005
TWILIGHT_W_M2 = 10.0
LOCAL_NOON_H = (9.5, 15.5)
FARTHEST_ZONE_H = 3.5  # from the sun's time, as in western China
ELEVATIONS_M = (-500.0, 6000.0)
SUMMER_TIME_YEAR_S = 53 * YEAR_S + 13 * DAY_S  # a year that repeats changes its clocks as 2023 did
# Headings of columns that can't be the missing humidity or sun.
_SOMETHING_ELSE = re.compile(r"(?i)rain|precip|snow|wind|gust|cloud|visib|station|(?<!vapour.)(?<!vapor.)pressure")


def read_weather(
    source: Source,
    latitude: float | None = None,
    longitude: float | None = None,
    utc_offset_h: float | None = None,
    stamps: str | None = None,
    elevation_m: float | None = None,
    plant_timezone: str | None = None,
    **options: Any,
) -> Weather:
    """Read a weather file or a table, gzipped or not, to give an environment as its `weather`.

    Args:
        source: A path or a DataFrame. Files in EPW, TMY2 or TMY3, and from PVGIS, NSRDB, NASA POWER or Open-Meteo,
            say the rest for themselves.
        latitude: Degrees north.
        longitude: Degrees east.
        utc_offset_h: The hours by which the site's clock is ahead of UTC. Stamps with no zone are on that clock.
        stamps: Where a stamp lies in the interval that its sun is the mean of: "start", "middle" or "end". It is
            "start" unless the table shows otherwise, as by an hour 24.
        elevation_m: The site's height above the sea, which gives its pressure if no column does.
        plant_timezone: An environment's zone. It stands in for `timezone` if the file could come from there.
        **options: Those of `ReadOptions`.
    """
    if stamps is not None and stamps not in STAMPS:
        raise unknown_name("place of the stamps", stamps, STAMPS)
    if elevation_m is not None and not _is_elevation(elevation_m):
        raise InputError("elevation_m must be a number from {:g} to {:g}, not {!r}.".format(*ELEVATIONS_M, elevation_m))
    given = from_keywords("weather", options, ["latitude", "longitude", "utc_offset_h", "stamps", "elevation_m"])
    if utc_offset_h is not None:
        Site(0, 0, utc_offset_h)
    record = read_published(source, given, stamps)
    stamps_known = record is not None
    record = record or _table(source, given, stamps)
    stated = {"latitude": latitude, "longitude": longitude, "elevation_m": elevation_m}
    place = replace(record.place, **{name: value for name, value in stated.items() if value is not None})
    name, notes = record.name, list(record.notes)
    if plant_timezone and utc_offset_h is None and _could_lie_in(place, zone_named(plant_timezone)):
        place = replace(place, zone=place.zone or zone_named(plant_timezone))
    offset_h, zone = _local_clock(record, place, utc_offset_h, given.timezone, notes)
    rows, columns = _on_even_rows(record)
    if offset_h is not None and place.stamps_offset_h is not None:
        rows = replace(rows, start_s=rows.start_s + (offset_h - place.stamps_offset_h) * HOUR_S)
    site = _site(name, place.latitude, place.longitude, offset_h)
    pressure_pa = _pressure_pa(columns.pop("outdoor_pressure", np.array([])), place.elevation_m, notes)
    columns = _completed(name, rows, columns, site, given, notes)
    if site:
        _check_sun(name, rows, _horizontal(columns), site, stamps_known)
    weather = replace(assemble(rows, columns, site, notes), pressure_pa=pressure_pa)
    if not stamps_known:
        _check_noon(name, weather.irradiance())
    return weather if zone is None else _on_wall_clock(weather, zone, offset_h or 0.0)


def _table(source: Source, given: ReadOptions, stamps: str | None) -> Record:
    export = known_export(source, given)
    place, given, own_stamps = export or (Place(), given, None)
    with advice_as_keywords("weather"):
        # Its rows are placed below, so the log reader leaves them at their stamps.
        log = read_log(source, options=replace(given, stamps="start").ignoring(ROLES.keys() - set(WEATHER_ROLES)))
    name, frame = ", ".join(log.names), log.to_frame()
    if "time" not in frame or len(frame) < 2:
        raise InputError(f"{name} needs a column of times, and two rows or more.")
    unused = [heading for heading in log.ignored if not _SOMETHING_ELSE.search(heading)]
    for choices in (("outdoor_temp",), HUMIDITY_ROLES, SUN_ROLES):
        may_lack = choices[0] != "outdoor_temp"
        # What is absent is assumed only if no column is left that might hold it.
        left = [each for each in unused if not export or not may_lack or "radia" in each.casefold()]
        if left and frame.filter(choices).empty and not (may_lack and set(choices) & set(given.ignore)):
            otherwise = f" If none does, pass ignore=[{choices[0]!r}]." if may_lack else ""
            raise InputError(
                f"{name} has no column {choices[0]}. Unused columns: {', '.join(left[:60])}. If one of them holds it, "
                f"name it with read_weather(path, columns={{{choices[0]!r}: HEADING}}).{otherwise}"
            )
    times, times_s = frame["time"], seconds(frame["time"])
    if times.dt.tz is not None:
        offset_h = times.iloc[0].utcoffset().total_seconds() / HOUR_S
        place = replace(place, stamps_offset_h=offset_h, zone=place.zone if in_utc(times) else times.dt.tz)
        times_s = seconds(times.dt.tz_convert(None)) + offset_h * HOUR_S
    reading_at = STAMPS[stamps or own_stamps or ("end" if log.shows_ends else "start")]
    middles_s = times_s + (0.5 - reading_at) * np.median(np.diff(times_s))
    return Record(name, middles_s, reading_at, frame.filter(WEATHER_ROLES), place)


def _local_clock(
    record: Record, place: Place, offset_h: float | None, zone: Any, notes: list[str]
) -> tuple[float | None, Any]:
    """The offset from UTC at which the sun is placed, and the zone whose summer time is then followed, if any."""
    if zone is None and offset_h is not None:
        return offset_h, None
    if (zone := zone or place.zone) is not None:
        first = pd.Timestamp(int(record.middles_s[0]), unit="s", tz="UTC").tz_convert(zone)
        return (first.utcoffset().total_seconds() / HOUR_S if offset_h is None else offset_h), zone
    if place.stamps_offset_h is None:
        return None, None
    if place.longitude is None:
        raise InputError(
            f"{record.name} is stamped in UTC, so its clock isn't local, as that of shifts and prices is. Pass the "
            "site's timezone or utc_offset_h to read_weather."
        )
    if _suits_the_sun(place.local_offset_h, place.longitude):
        return place.local_offset_h, None
    sun_h = Site(0, place.longitude, 0).longitude / 15
    notes.append(f"it names no local zone, so UTC{round(sun_h):+d} is taken from its longitude; timezone= sets another")
    return round(sun_h), None


def _suits_the_sun(offset_h: float | None, longitude: float) -> bool:
    sun_h = Site(0, longitude, 0).longitude / 15
    return offset_h is not None and abs((offset_h - sun_h + 12) % 24 - 12) <= FARTHEST_ZONE_H


def _could_lie_in(place: Place, zone: Any) -> bool:
    """Weather from elsewhere keeps its own clock, or its noon would come at night."""
    if place.stamps_offset_h is None or place.longitude is None:
        return place.stamps_offset_h is not None
    standard_h = min(pd.Timestamp(2023, month, 1, tz=zone).utcoffset().total_seconds() for month in (1, 7)) / HOUR_S
    if _suits_the_sun(place.local_offset_h, place.longitude):
        return place.local_offset_h == standard_h
    return _suits_the_sun(standard_h, place.longitude)


def _site(name: str, latitude: float | None, longitude: float | None, utc_offset_h: float | None) -> Site | None:
    if latitude is None and longitude is None:
        return None
    if latitude is None or longitude is None or utc_offset_h is None:
        raise InputError(f"{name}: placing the sun takes latitude, longitude, and either utc_offset_h or timezone.")
    try:
        return Site(latitude, longitude, utc_offset_h)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _is_elevation(value: Any) -> bool:
    return isinstance(value, int | float) and ELEVATIONS_M[0] <= value <= ELEVATIONS_M[1]


def _pressure_pa(readings_pa: np.ndarray, elevation_m: float | None, notes: list[str]) -> float:
    known = readings_pa[readings_pa > 0]
    usual_pa = moist_air.pressure_at_pa(elevation_m) if elevation_m is not None and _is_elevation(elevation_m) else None
    if not known.size:
        if usual_pa is None:
            notes.append("it gives no pressure or elevation, so the site is at sea level; elevation_m= sets another")
        return usual_pa or moist_air.STANDARD_PRESSURE_PA
    mean_pa = float(known.mean().round())
    # Weather reports reduce their pressure to sea level. Weather itself moves it by less than this.
    if usual_pa and mean_pa > 1.04 * usual_pa and mean_pa > 0.985 * moist_air.STANDARD_PRESSURE_PA:
        notes.append(f"its pressure is that of sea level, so the site's is taken from its {elevation_m:g} m")
        return usual_pa
    return mean_pa


def _on_even_rows(record: Record) -> tuple[Rows, dict[str, np.ndarray]]:
    """Rows closer than the grid are averaged, and a row that is absent becomes an empty one."""
    name, own_s = record.name, float(np.median(np.diff(record.middles_s)))
    if not 0 < own_s <= LONGEST_STEP_H * HOUR_S:
        raise InputError(f"{name} has a row every {own_s / HOUR_S:g} hours. Weather needs one every 3 hours or less.")
    step_s = max(round(own_s / 60) * 60.0, GRID_S)
    middles_s, kept, repeats = _in_order(record, own_s)
    start_s = middles_s[0] - own_s / 2
    row = ((middles_s - start_s) // step_s).astype(int)
    count = round(YEAR_S / step_s) if repeats else row[-1] + 1
    means = record.columns.iloc[kept].groupby(row).mean().reindex(range(count))
    rows = Rows(start_s, step_s, count, 0.5 + (record.reading_at - 0.5) * min(own_s / step_s, 1.0), repeats)
    return rows, {role: means[role].to_numpy() for role in means}


def _in_order(record: Record, own_s: float) -> tuple[np.ndarray, np.ndarray, bool]:
    """The rows' times, the rows that have them, and whether they are a year that repeats.

    Such a year takes each month from another year. It loses its 29 February, if it has one.
    """
    middles_s, longest_s = record.middles_s, max(LONGEST_GAP_H.values()) * HOUR_S
    in_year_s = into_year_s(middles_s)
    places_s, kept = np.unique(in_year_s, return_index=True)
    stamps = (middles_s + (record.reading_at - 0.5) * own_s).astype(int).astype("datetime64[s]")
    undated = ~np.isin(stamps.astype("datetime64[Y]").astype(int) + 1970, YEARS)
    jumps = np.abs(np.diff(middles_s)).max() > longest_s
    one_year = (len(middles_s) - len(kept)) * own_s <= DAY_S and np.diff(places_s, prepend=places_s[0]).max() <= DAY_S
    whole = one_year and len(kept) * own_s >= YEAR_S - LONGEST_STEP_H * HOUR_S
    if whole and (jumps or undated.any() or (record.typical and in_year_s[0] < DAY_S)):
        return places_s, kept, True
    if undated.any():
        raise InputError(
            f"{record.name} has a row dated {stamps[undated][0]}, outside the years {YEARS[0]} to {YEARS[-1]}. "
            "Correct its year."
        )
    if jumps and one_year and record.typical:
        return places_s + (middles_s - in_year_s)[kept[0]], kept, False
    middles_s, kept = np.unique(middles_s, return_index=True)
    if (gaps_s := np.diff(middles_s)).max() > longest_s:
        raise InputError(
            f"{record.name} has a gap of {gaps_s.max() / HOUR_S:g} hours after "
            f"{pd.Timestamp(stamps[kept][gaps_s.argmax()])}. Fill it, or cut the file."
        )
    return middles_s, kept, False


def _completed(
    name: str, rows: Rows, given: dict[str, np.ndarray], site: Site | None, options: ReadOptions, notes: list[str]
) -> dict[str, np.ndarray]:
    """Fill short gaps, and settle on one humidity and on the sun's columns."""

    def assume(roles: tuple[str, ...], assumption: str) -> None:
        notes.append(assumption)
        if not set(roles) & set(options.ignore):
            warnings.warn(f"{name} has {assumption}. If that is meant, pass ignore=[{roles[0]!r}].", stacklevel=4)

    given = {role: values for role, values in given.items() if not np.isnan(values).all()}
    if "outdoor_temp" not in given:
        raise InputError(f"{name} has no outdoor temperatures.")
    temp = _filled(name, rows, "outdoor_temp", given["outdoor_temp"], notes)
    if not given.keys() & set(HUMIDITY_ROLES):
        assume(HUMIDITY_ROLES, f"no outdoor_rh or outdoor_dew_point, so {ASSUMED_RH:g}% humidity is assumed")
        given["outdoor_rh"] = np.full(rows.count, ASSUMED_RH)
    dew_point = given.get("outdoor_dew_point", np.full(rows.count, np.nan))
    if "outdoor_rh" in given:
        # Outdoor air is never quite dry: 0% is a logger's mark for "missing".
        rh = np.where(given["outdoor_rh"] > 0, np.minimum(given["outdoor_rh"], 100), np.nan)
        from_rh = moist_air.dew_point(np, moist_air.humidity_ratio_from_rh(np, temp, rh))
        dew_point = np.where(np.isnan(dew_point), from_rh, dew_point)
    columns = {"outdoor_temp": temp, "outdoor_dew_point": _filled(name, rows, "outdoor_dew_point", dew_point, notes)}

    if site and given.keys() >= {"direct_solar", "diffuse_solar"}:
        if "solar" in given:  # it only corrects their sum, so it may have gaps
            columns["solar"] = np.maximum(given.pop("solar"), 0.0)
    elif "solar" not in given:
        if given.keys() & set(SUN_ROLES):
            raise InputError(f"{name} needs a column solar, or a site and both direct_solar and diffuse_solar.")
        assume(SUN_ROLES, "no column solar, so no sun is assumed")
        given["solar"] = np.zeros(rows.count)
    for role in (role for role in (*SUN_ROLES, "sky_infrared") if role in given):
        values = np.maximum(given[role], 0.0)
        if site and role in SUN_ROLES:
            values = np.where(np.isnan(values) & (rows.row_means(rows.sun(site).up > 0) == 0), 0.0, values)
        columns[role] = _filled(name, rows, role, values, notes)
    return columns


def _filled(name: str, rows: Rows, role: str, values: np.ndarray, notes: list[str]) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(values))
    edges = np.concatenate([[-1], known, [rows.count]])
    missing_h = (np.diff(edges) - 1) * rows.step_s / HOUR_S
    if missing_h.max() > (limit_h := LONGEST_GAP_H.get(role, LONGEST_STEP_H)) or not known.size:
        first = pd.Timestamp(rows.start_s + (edges[missing_h.argmax()] + 1 + rows.reading_at) * rows.step_s, unit="s")
        raise InputError(
            f"{name} has no {role} for {missing_h.max():g} hours from {first:%d %B %H:%M}, and only {limit_h:g} hours "
            "are filled in. Fill the gap, or cut the file."
        )
    if len(known) < rows.count:
        notes.append(f"{role}: {rows.count - len(known):,} missing value(s) filled in from their neighbours")
    return np.interp(np.arange(rows.count), known, values[known])


def _horizontal(columns: dict[str, np.ndarray]) -> np.ndarray:
    return columns["diffuse_solar" if columns.keys() >= {"direct_solar", "diffuse_solar"} else "solar"]


def _check_sun(name: str, rows: Rows, horizontal: np.ndarray, site: Site, stamps_known: bool) -> None:
    """A slip of an hour, or of a longitude's sign, would put the sun on the wrong walls."""

    def excess(shift_rows: float) -> float:
        sun = replace(rows, start_s=rows.start_s + shift_rows * rows.step_s).sun(site)
        most = rows.row_means(sun.outer_w_m2 * np.maximum(sun.up, 0)) + TWILIGHT_W_M2
        return float(np.maximum(horizontal - most, 0).sum() / max(horizontal.sum(), 1.0))

    if (found := excess(0.0)) <= SUSPECT_EXCESS:
        return
    others = {stamps: excess(rows.reading_at - at) for stamps, at in STAMPS.items()}
    best = min(others, key=others.__getitem__)
    problem = f"{name}: {found:.1%} of its sun falls when the sun is too low for it at this site."
    if not stamps_known and others[best] < min(found / 4, SUSPECT_EXCESS):
        raise InputError(f"{problem} It fits if stamps={best!r}. Pass that, or correct the clock's offset from UTC.")
    if found > IMPOSSIBLE_EXCESS:
        raise InputError(f"{problem} Check the latitude (north is +), longitude (east is +) and offset from UTC.")


def _check_noon(name: str, sun: Series) -> None:
    """Shifts and prices run on the local clock, so a file in UTC would meet them at the wrong time of day."""
    turn = np.sum(sun.values * np.exp(2j * np.pi * sun.times_s / DAY_S))
    peak_h = np.angle(turn) * (12 / np.pi) % 24
    if turn and sun.end_s - sun.start_s >= DAY_S and not LOCAL_NOON_H[0] <= peak_h <= LOCAL_NOON_H[1]:
        raise InputError(
            f"{name}: its sun peaks at hour {peak_h:.0f}, so its clock isn't local. If it is in UTC, head the column "
            "'time (UTC)' and pass the site's timezone or utc_offset_h to read_weather."
        )


def _on_wall_clock(weather: Weather, zone: Any, utc_offset_h: float) -> Weather:
    """Follow the zone's summer time, as prices do. When clocks go back, the hour that comes twice counts once."""
    repeats = weather.temp.repeats
    utc_s = weather.temp.times_s - utc_offset_h * HOUR_S + SUMMER_TIME_YEAR_S * repeats
    instants = pd.to_datetime(utc_s.round().astype(int), unit="s", utc=True)
    ahead_s = seconds(instants.tz_convert(zone)) - seconds(instants)
    wall_s = (weather.temp.times_s + (ahead_s - utc_offset_h * HOUR_S)).round(3)
    times_s, kept = np.unique(wall_s, return_index=True)
    end_s = times_s[-1] + weather.temp.end_s - weather.temp.times_s[-1]
    moved: dict[str, Any] = {
        name: Series(times_s, value.values[kept], end_s, repeats)
        for name, value in vars(weather).items()
        if isinstance(value, Series)
    }
    sun = None if weather.sun is None else Sun(*(part[kept] for part in weather.sun))
    return replace(weather, **moved, sun=sun)
