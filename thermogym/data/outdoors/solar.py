"""Where the sun stands, how its light splits, and how much of it reaches a face."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from thermogym.data.series import DAY_S, HOUR_S
from thermogym.errors import InputError

SOLAR_CONSTANT_W_M2 = 1366.1
GROUND_REFLECTANCE = 0.2
# Below this sine of its height, about 4°, dividing by it would turn a sensor's error into a bright beam.
LOW_SUN = 0.065
_J2000_S = 946_728_000.0


@dataclass(frozen=True)
class Site:
    """Degrees north and east, and the hours by which the clock is ahead of UTC."""

    latitude: float
    longitude: float
    utc_offset_h: float

    def __post_init__(self) -> None:
        for name, limit in (("latitude", 90), ("longitude", 180), ("utc_offset_h", 14)):
            value = getattr(self, name)
            if not isinstance(value, int | float) or not abs(value) <= limit:
                raise InputError(f"{name} must be a number from −{limit} to {limit}, not {value!r}.")


class Sun(NamedTuple):
    """The unit vector towards the sun, and its irradiance above the atmosphere."""

    east: np.ndarray
    north: np.ndarray
    up: np.ndarray
    outer_w_m2: np.ndarray


def sun_at(site: Site, times_s: ArrayLike) -> Sun:
    """The Astronomical Almanac's short formulas, without refraction. Times are on the site's clock, from 1970.

    >>> round(float(np.degrees(np.arcsin(sun_at(Site(0, 0, 0), 171.5 * DAY_S).up))), 1)  # noon on 21 June
    66.6
    """
    days = (np.asarray(times_s, dtype=float) - site.utc_offset_h * HOUR_S - _J2000_S) / DAY_S
    anomaly = np.radians(357.528 + 0.9856003 * days)
    along = np.radians(280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    obliquity = np.radians(23.439 - 4e-7 * days)
    sidereal = np.radians(280.46061837 + 360.98564736629 * days + site.longitude)
    x, y, polar = np.cos(along), np.cos(obliquity) * np.sin(along), np.sin(obliquity) * np.sin(along)
    meridian, east = x * np.cos(sidereal) + y * np.sin(sidereal), y * np.cos(sidereal) - x * np.sin(sidereal)
    sine, cosine = np.sin(np.radians(site.latitude)), np.cos(np.radians(site.latitude))
    distance_au = 1.00014 - 0.01671 * np.cos(anomaly) - 0.00014 * np.cos(2 * anomaly)
    north, up = polar * cosine - meridian * sine, polar * sine + meridian * cosine
    return Sun(east, north, up, SOLAR_CONSTANT_W_M2 / distance_au**2)


def clear_sky_w_m2(up: np.ndarray) -> np.ndarray:
    """Global horizontal irradiance under a cloudless sky (Haurwitz, 1945), from the sine of the sun's height."""
    return 1098 * np.maximum(up, 0) * np.exp(-0.059 / np.maximum(up, 1e-3))


def site_of(times_s: np.ndarray, total_w_m2: np.ndarray) -> Site:
    """The site whose days have the shape of these. Its longitude makes up for the clock, which counts as UTC.

    The days' lengths give the latitude, which takes a month of them or more.
    """
    day = np.unique(times_s // DAY_S, return_inverse=True)[1]

    def likeness(site: Site) -> float:
        clear = clear_sky_w_m2(sun_at(site, times_s).up)
        # Each day has its own clouds.
        return np.sum(np.bincount(day, clear * total_w_m2) ** 2 / np.maximum(np.bincount(day, clear**2), 1.0))

    longitude = -float(np.degrees(np.angle(-np.sum(total_w_m2 * np.exp(2j * np.pi * times_s / DAY_S)))))
    return max((Site(latitude, longitude, 0) for latitude in range(-66, 71, 2)), key=likeness)


def diffuse_share(clearness: np.ndarray) -> np.ndarray:
    """Erbs, Klein and Duffie (1982). Clearness is global irradiance over that above the atmosphere."""
    middle = np.polyval([12.336, -16.638, 4.388, -0.1604, 0.9511], clearness)
    return np.where(clearness <= 0.22, 1 - 0.09 * clearness, np.where(clearness <= 0.8, middle, 0.165))


@dataclass(frozen=True)
class Face:
    """A flat surface. Tilt is 0 for a roof and 90 for a wall, and azimuth runs clockwise from north: south is 180.

    For a window, `passes` gives the share of light that it lets through, from the cosine of the angle of incidence.
    """

    tilt_deg: float = 0.0
    azimuth_deg: float = 180.0
    passes: Callable[[np.ndarray], np.ndarray] | None = None

    def per_beam(self, sun: Sun) -> np.ndarray:
        """Irradiance on the face, ground reflection included, for 1 W/m² from the sun's direction."""
        tilt, azimuth = np.radians(self.tilt_deg), np.radians(self.azimuth_deg)
        sideways = sun.east * np.sin(azimuth) + sun.north * np.cos(azimuth)
        incidence = np.clip(sun.up * np.cos(tilt) + sideways * np.sin(tilt), 0, 1)
        direct = incidence * self.passes(incidence) if self.passes else incidence
        return np.where(sun.up > 0, direct + sun.up * self._from_ground * self._passes_diffuse, 0.0)

    @property
    def per_diffuse(self) -> float:
        """The same for 1 W/m² on the ground from an evenly bright sky."""
        return (self.sky_view + self._from_ground) * self._passes_diffuse

    @property
    def sky_view(self) -> float:
        return float(1 + np.cos(np.radians(self.tilt_deg))) / 2

    @property
    def _from_ground(self) -> float:
        return GROUND_REFLECTANCE * (1 - self.sky_view)

    @property
    def _passes_diffuse(self) -> float:
        cosines = (np.arange(200) + 0.5) / 200
        return float(np.average(self.passes(cosines), weights=cosines)) if self.passes else 1.0


def on_face(face: Face, sun: Sun, direct_w_m2: np.ndarray, diffuse_w_m2: np.ndarray) -> np.ndarray:
    """Irradiance by Hay and Davies (1980): the clearer the sky, the more of its light comes from around the sun."""
    halo_w_m2 = diffuse_w_m2 * np.minimum(direct_w_m2 / sun.outer_w_m2, 1) / np.maximum(sun.up, LOW_SUN)
    even_w_m2 = diffuse_w_m2 - halo_w_m2 * np.maximum(sun.up, 0)
    return (direct_w_m2 + halo_w_m2) * face.per_beam(sun) + even_w_m2 * face.per_diffuse
