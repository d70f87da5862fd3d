"""Weather as series on one fine grid, whatever its source."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from thermogym.data.outdoors import solar
from thermogym.data.outdoors.solar import Face, Site, Sun
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.physics.moist_air import STANDARD_PRESSURE_PA
from thermogym.physics.values import Namespace, Value

GRID_S = 300.0
YEAR_S = 365 * DAY_S
PARTS_TOLERANCE = 0.01
DAYS_THAT_SHOW_THE_SITE = 30
ZERO_C_K = 273.15
STEFAN_BOLTZMANN_W_M2_K4 = 5.670374e-8
# Assumed: how much of the gap between a clear sky and a black one full cloud closes, and the cover where it is unknown.
CLOUD_EMISSIVITY, USUAL_COVER = 0.8, 0.4
_NO_SITE = (
    "The weather has no site and too few days to show it, so walls and windows get the same sun whichever way they "
    "face. Give its latitude, longitude and timezone."
)


def sky_temp(xp: Namespace, temp: Value, dew_point: Value, cover: Value) -> Value:
    """The sky's radiant temperature, from Martin and Berdahl's (1984) clear-sky emissivity and a cover from 0 to 1.

    >>> round(float(sky_temp(np, 25.0, 15.0, 0.0)), 1)
    9.8
    """
    clear = 0.711 + dew_point * (0.0056 + 0.000073 * dew_point)
    return xp.sqrt(xp.sqrt(clear + (1 - clear) * CLOUD_EMISSIVITY * cover)) * (temp + ZERO_C_K) - ZERO_C_K


def into_year_s(times_s: np.ndarray) -> np.ndarray:
    """How far each time is into a year of 365 days, in which 29 February is the 28th again."""
    dates = (times_s // DAY_S).astype(int).astype("datetime64[D]")
    years = dates.astype("datetime64[Y]")
    day = (dates - years).astype(int)
    leap = ((years + np.timedelta64(1, "Y")).astype(dates.dtype) - years).astype(int) == 366
    return (day - (leap & (day >= 59))) * DAY_S + times_s % DAY_S


@dataclass(frozen=True, eq=False)
class Weather:
    """Temperatures in °C and sun in W/m², on the local clock. A whole year that `repeats` lines up by day and month.

    Without a `site` the `sun`'s position is estimated from its light, or is None if the days are too few for that.
    `pressure_pa` is the site's mean.
    """

    temp: Series
    dew_point: Series
    sky_temp: Series
    direct: Series
    diffuse: Series
    site: Site | None
    sun: Sun | None
    notes: tuple[str, ...] = ()
    pressure_pa: float = STANDARD_PRESSURE_PA

    def irradiance(self, face: Face = Face()) -> Series:  # noqa: B008 (a Face is frozen)
        """The sun on a face. The default face gives global horizontal irradiance."""
        if self.sun is None:
            if face.tilt_deg and self.diffuse.values.any():
                warnings.warn(_NO_SITE, stacklevel=1)
            values = self.diffuse.values * face.per_diffuse
        else:
            values = solar.on_face(face, self.sun, self.direct.values, self.diffuse.values)
        return Series(self.temp.times_s, values, self.temp.end_s, self.temp.repeats)

    def mean(self, series: Series, from_s: np.ndarray, span_s: float) -> np.ndarray:
        """The mean of one of its series from each time. In a year that repeats, 29 February is the 28th again."""
        if series.repeats:
            from_s = into_year_s(from_s)
        return series.mean(from_s, from_s + span_s)

    def describe(self) -> str:
        first, last = (np.datetime64(int(time_s), "s") for time_s in (self.temp.start_s, self.temp.end_s))
        lines = ["A whole year, which repeats" if self.temp.repeats else f"From {first} to {last}"]
        if site := self.site:
            lines.append(f"Site: {site.latitude:g}° N, {site.longitude:g}° E, UTC{site.utc_offset_h:+g}")
        lines.append(f"Pressure: {self.pressure_pa:,.0f} Pa")
        shown = {
            "outdoor_temp": (self.temp, "°C"),
            "outdoor_dew_point": (self.dew_point, "°C"),
            "sky_temp": (self.sky_temp, "°C"),
            "solar": (self.irradiance(), "W/m²"),
            "direct_solar": (self.direct, "W/m²"),
            "diffuse_solar": (self.diffuse, "W/m²"),
        }
        for name, (series, unit) in shown.items():
            values = series.values
            lines.append(f"  {name:<20} {values.min():.1f} to {values.max():.1f} {unit}, mean {values.mean():.1f}")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


@dataclass(frozen=True)
class Rows:
    """Evenly spaced intervals, as a file gives them. `reading_at` is how far into each its temperatures were read."""

    start_s: float
    step_s: float
    count: int
    reading_at: float
    repeats: bool = False

    @property
    def parts(self) -> int:
        return math.ceil(self.step_s / GRID_S - 1e-9)

    @property
    def grid_s(self) -> np.ndarray:
        """The start of each part of each row."""
        return self.start_s + np.arange(self.count * self.parts) * (self.step_s / self.parts)

    def sun(self, site: Site) -> Sun:
        return solar.sun_at(site, self.grid_s + self.step_s / self.parts / 2)

    def row_means(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.count, self.parts).mean(axis=1)

    def between(self, readings: np.ndarray, at: float) -> np.ndarray:
        """Straight lines between readings."""
        rows = (np.arange(self.count * self.parts) + 0.5) / self.parts
        return np.interp(rows, np.arange(self.count) + at, readings, period=self.count if self.repeats else None)

    def spread(self, means: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """Each row's mean in this shape, or evenly where the shape is all zero, so that the row keeps its energy."""
        level = np.repeat(self.row_means(shape), self.parts)
        return np.repeat(means, self.parts) * np.divide(shape, level, out=np.ones_like(shape), where=level > 0)


def assemble(rows: Rows, columns: Mapping[str, np.ndarray], site: Site | None, notes: list[str]) -> Weather:
    """Weather from gapless columns: `outdoor_temp`, `outdoor_dew_point`, and `solar` or both `direct_solar` and
    `diffuse_solar`. What is missing of those, and of `sky_infrared`, is estimated."""
    temp = rows.between(columns["outdoor_temp"], rows.reading_at)
    dew_point = np.minimum(rows.between(columns["outdoor_dew_point"], rows.reading_at), temp)
    cover: Value = USUAL_COVER
    if (placed := site or _estimated_site(rows, columns["solar"], notes)) is None:
        if columns["solar"].any():
            notes.append("with no site, all sun counts as diffuse: a roof gets the right amount, a wall an average")
        sun, direct, diffuse = None, np.zeros_like(temp), np.repeat(columns["solar"], rows.parts)
    else:
        sun = rows.sun(placed)
        up = np.maximum(sun.up, 0.0)
        direct, diffuse = _direct_and_diffuse(rows, columns, sun, notes)
        # Packing a row's beam into its few minutes of daylight can overshoot what even clean air lets through.
        most = np.maximum(sun.outer_w_m2 * 0.85 ** (np.maximum(up, 0.025) ** -0.678), np.repeat(direct, rows.parts))
        direct = np.minimum(rows.spread(direct, np.sign(up)) * np.sign(up), most)
        diffuse = rows.spread(diffuse, up)
        if columns.keys() >= {"solar", "direct_solar", "diffuse_solar"}:
            direct, diffuse = _adding_up(rows, columns["solar"], direct, diffuse, up, notes)
        if diffuse.any() and (high := np.flatnonzero(up > 0.25)).size:
            brightness = (direct * up + diffuse)[high] / solar.clear_sky_w_m2(up[high])
            cover = np.interp(np.arange(len(up)), high, np.clip(1 - brightness, 0, 1))
    if "sky_infrared" in columns:
        sky = (rows.between(columns["sky_infrared"], 0.5) / STEFAN_BOLTZMANN_W_M2_K4) ** 0.25 - ZERO_C_K
    else:
        notes.append("the sky's temperature is estimated from the air's temperature and humidity, and the sun")
        sky = sky_temp(np, temp, dew_point, cover)
    end_s = rows.start_s + rows.count * rows.step_s
    columns = {"temp": temp, "dew_point": dew_point, "sky_temp": sky, "direct": direct, "diffuse": diffuse}
    series: dict[str, Any] = {
        name: Series(rows.grid_s, values, end_s, rows.repeats) for name, values in columns.items()
    }
    return Weather(**series, site=site, sun=sun, notes=tuple(notes))


def _estimated_site(rows: Rows, total: np.ndarray, notes: list[str]) -> Site | None:
    if rows.count * rows.step_s < DAYS_THAT_SHOW_THE_SITE * DAY_S or not total.any():
        return None
    hourly = slice(None, None, math.ceil(HOUR_S / rows.step_s))
    site = solar.site_of((rows.start_s + (np.arange(rows.count) + 0.5) * rows.step_s)[hourly], total[hourly])
    notes.append(f"it gives no site, so the sun's path is that of {site.latitude:g}° N, whose days are the most alike")
    return site


def _adding_up(
    rows: Rows, total: np.ndarray, direct: np.ndarray, diffuse: np.ndarray, up: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The global is what was measured, and its parts often come from a model. Where they disagree, it prevails."""
    parts = rows.row_means(direct * up + diffuse)
    total = np.where(np.isnan(total), parts, total)
    if not total.any() or abs(mismatch := parts.sum() / total.sum() - 1) <= PARTS_TOLERANCE:
        return direct, diffuse
    notes.append(f"direct and diffuse sun add up to {mismatch:+.1%} off the global, and are scaled to match it")
    direct = direct * np.repeat(np.minimum(total / np.maximum(parts, 1e-9), 1.0), rows.parts)
    return direct, rows.spread(np.maximum(total - rows.row_means(direct * up), 0.0), up)


def _direct_and_diffuse(
    rows: Rows, columns: Mapping[str, np.ndarray], sun: Sun, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean direct normal and diffuse horizontal irradiance."""
    if "direct_solar" in columns and "diffuse_solar" in columns:
        return columns["direct_solar"], columns["diffuse_solar"]
    total, outer = columns["solar"], rows.row_means(sun.outer_w_m2)
    up, daylight = rows.row_means(np.maximum(sun.up, 0.0)), rows.row_means(sun.up > 0)
    height = up / np.maximum(daylight, 1e-9)
    if "direct_solar" in columns:
        beam = columns["direct_solar"] * height
    elif "diffuse_solar" in columns:
        beam = total - columns["diffuse_solar"]
    else:
        if total.any():
            notes.append("direct and diffuse sun are estimated from the global")
        beam = total * (1 - solar.diffuse_share(np.minimum(total / np.maximum(outer * up, 1e-9), 1)))
    beam = np.clip(beam, 0, np.minimum(total, outer * up)) * (height > solar.LOW_SUN)
    return beam / np.maximum(height, solar.LOW_SUN), total - beam
