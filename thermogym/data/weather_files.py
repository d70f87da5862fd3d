"""Weather from a user's EPW file, or from any table that the log reader takes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.log import read_log
from thermogym.data.options import from_keywords
from thermogym.data.roles import ROLES
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.data.solar import Site, Sun
from thermogym.data.table import Source
from thermogym.data.weather import GRID_S, Rows, Weather, assemble
from thermogym.data.weather_epw import is_epw, read_epw
from thermogym.errors import InputError, unknown_name
from thermogym.physics import moist_air

SUN_ROLES = ("solar", "direct_solar", "diffuse_solar")
WEATHER_ROLES = ("outdoor_temp", "outdoor_dew_point", "outdoor_rh", *SUN_ROLES)
STAMPS = {"start": 0.0, "middle": 0.5, "end": 1.0}
LONGEST_STEP_H = 3.0
LONGEST_GAP_H = {"outdoor_dew_point": 24.0, "sky_infrared": 24.0}
ASSUMED_RH = 50.0
# Shares of the sun's energy beyond what the top of the atmosphere gets. An hour's slip gives about 1%.
SUSPECT_EXCESS, IMPOSSIBLE_EXCESS = 0.001, 0.005
TWILIGHT_W_M2 = 10.0
LOCAL_NOON_H = (9.5, 15.5)


def read_weather(
    source: Source,
    latitude: float | None = None,
    longitude: float | None = None,
    utc_offset_h: float | None = None,
    stamps: str | None = None,
    **options: Any,
) -> Weather:
    """Read an EPW file or a table, gzipped or not. See docs/weather.md.

    Args:
        source: A path or a DataFrame. An EPW file says all the rest for itself.
        latitude, longitude: Degrees north and east.
        utc_offset_h: The hours by which the table's clock is ahead of UTC, unless its stamps or `timezone` say.
        stamps: Where a stamp lies in the interval that its sun is the mean of: "start" (the default), "middle", "end".
        options: Those of `ReadOptions`.
    """
    if is_epw(source):
        if options or (latitude, longitude, utc_offset_h, stamps) != (None,) * 4:
            raise InputError(f"{source} is an EPW file, which gives its own site, columns and times. Pass it alone.")
        return _completed(*read_epw(source))
    if (stamps := stamps or "start") not in STAMPS:
        raise unknown_name("place of the stamps", stamps, STAMPS)
    given = from_keywords("weather", options, ["latitude", "longitude", "utc_offset_h", "stamps"])
    log = read_log(source, options=given.ignoring(role for role in ROLES if role not in WEATHER_ROLES))
    name, frame = ", ".join(log.names), log.to_frame()
    if "time" not in frame or len(frame) < 2:
        raise InputError(f"{name} needs a column of times, and two rows or more.")
    # What is absent is assumed only if no column is left that might hold it.
    for choices in (("outdoor_temp",), ("outdoor_rh", "outdoor_dew_point"), SUN_ROLES):
        if log.ignored and frame.filter(choices).empty:
            raise InputError(
                f"{name} has no column {choices[0]}. Add one, or name it with read_weather(path, columns="
                f"{{{choices[0]!r}: HEADING}}). Unused columns: {', '.join(log.ignored[:60])}."
            )
    zone = frame["time"].dt.tz
    if zone is not None:
        # Stamps in UTC have lost their local clock, which an offset gives back.
        if utc_offset_h is not None and "timezone" not in options:
            zone = None
        elif utc_offset_h is None:
            utc_offset_h = frame["time"].iloc[0].utcoffset().total_seconds() / HOUR_S
        frame["time"] = frame["time"].dt.tz_convert(None) + pd.Timedelta(hours=utc_offset_h)
    site = _site(name, latitude, longitude, utc_offset_h)
    weather = _completed(name, *_on_even_rows(name, frame, STAMPS[stamps]), site)
    _check_noon(name, weather.irradiance())
    return weather if zone is None else _on_wall_clock(weather, zone, utc_offset_h or 0.0)


def _site(name: str, latitude: float | None, longitude: float | None, utc_offset_h: float | None) -> Site | None:
    if latitude is None and longitude is None:
        return None
    if latitude is None or longitude is None or utc_offset_h is None:
        raise InputError(f"{name}: placing the sun takes latitude, longitude, and either utc_offset_h or timezone.")
    return Site(latitude, longitude, utc_offset_h)


def _on_even_rows(name: str, frame: pd.DataFrame, reading_at: float) -> tuple[Rows, dict[str, np.ndarray]]:
    """Rows closer than the grid are averaged, and a row that is absent becomes an empty one."""
    times_s = (frame["time"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    own_s = float(np.median(np.diff(times_s)))
    if own_s > LONGEST_STEP_H * HOUR_S:
        raise InputError(f"{name} has a row every {own_s / HOUR_S:g} hours. Weather needs one every 3 hours or less.")
    if (gaps_s := np.diff(times_s)).max() > max(LONGEST_GAP_H.values()) * HOUR_S:
        after = frame["time"].iloc[gaps_s.argmax()]
        raise InputError(
            f"{name} has a gap of {gaps_s.max() / HOUR_S:g} hours after {after}. Fill it, or cut the file."
        )
    step_s, start_s = max(round(own_s / 60) * 60.0, GRID_S), times_s[0] - reading_at * own_s
    row = ((times_s + (0.5 - reading_at) * own_s - start_s) // step_s).astype(int)
    means = frame.filter(WEATHER_ROLES).groupby(row).mean().reindex(range(row[-1] + 1))
    rows = Rows(start_s, step_s, len(means), 0.5 + (reading_at - 0.5) * min(own_s / step_s, 1.0))
    return rows, {role: means[role].to_numpy() for role in means}


def _completed(name: str, rows: Rows, given: dict[str, np.ndarray], site: Site | None) -> Weather:
    """Fill short gaps, and settle on one humidity and on the sun's columns."""
    notes: list[str] = []
    given = {role: values for role, values in given.items() if not np.isnan(values).all()}
    if "outdoor_temp" not in given:
        raise InputError(f"{name} has no outdoor temperatures.")
    temp = _filled(name, rows, "outdoor_temp", given["outdoor_temp"], notes)
    assumed = []
    if not given.keys() & {"outdoor_rh", "outdoor_dew_point"}:
        assumed.append(f"no outdoor_rh or outdoor_dew_point, so {ASSUMED_RH:g}% humidity is assumed")
        given["outdoor_rh"] = np.full(rows.count, ASSUMED_RH)
    dew_point = given.get("outdoor_dew_point", np.full(rows.count, np.nan))
    if "outdoor_rh" in given:
        # Outdoor air is never quite dry: 0% is a logger's mark for "missing".
        rh = np.where(given["outdoor_rh"] > 0, np.minimum(given["outdoor_rh"], 100), np.nan)
        from_rh = moist_air.dew_point(np, moist_air.humidity_ratio_from_rh(np, temp, rh))
        dew_point = np.where(np.isnan(dew_point), from_rh, dew_point)
    columns = {"outdoor_temp": temp, "outdoor_dew_point": _filled(name, rows, "outdoor_dew_point", dew_point, notes)}

    if site and given.keys() >= {"direct_solar", "diffuse_solar"}:
        given.pop("solar", None)
    elif "solar" not in given:
        if given.keys() & set(SUN_ROLES):
            raise InputError(f"{name} needs a column solar, or a site and both direct_solar and diffuse_solar.")
        assumed.append("no column solar, so no sun is assumed")
        given["solar"] = np.zeros(rows.count)
    for role in (role for role in (*SUN_ROLES, "sky_infrared") if role in given):
        values = np.maximum(given[role], 0.0)
        if site and role in SUN_ROLES:
            values = np.where(np.isnan(values) & (rows.row_means(rows.sun(site).up > 0) == 0), 0.0, values)
        columns[role] = _filled(name, rows, role, values, notes)
    if site:
        _check_sun(name, rows, columns.get("solar", columns.get("diffuse_solar")), site)
    for assumption in assumed:
        warnings.warn(f"{name} has {assumption}.", stacklevel=3)
    return assemble(rows, columns, site, notes + assumed)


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


def _check_sun(name: str, rows: Rows, horizontal: Any, site: Site) -> None:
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
    if not is_epw(name) and others[best] < min(found / 4, SUSPECT_EXCESS):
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
    instants = pd.to_datetime(weather.temp.times_s - utc_offset_h * HOUR_S, unit="s", utc=True)
    wall_s = (instants.tz_convert(zone).tz_localize(None) - pd.Timestamp(0)).total_seconds().to_numpy()
    times_s, kept = np.unique(wall_s, return_index=True)
    end_s = times_s[-1] + weather.temp.end_s - weather.temp.times_s[-1]
    moved: dict[str, Any] = {
        name: Series(times_s, value.values[kept], end_s)
        for name, value in vars(weather).items()
        if isinstance(value, Series)
    }
    sun = None if weather.sun is None else Sun(*(part[kept] for part in weather.sun))
    return replace(weather, **moved, sun=sun)
