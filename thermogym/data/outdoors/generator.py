"""The embedded weather: a climate's daily pattern, and random departures from it. See model_zoo/seoul-weather.md."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import NormalDist
from typing import ClassVar

import msgspec
import numpy as np

from thermogym.data.outdoors import solar
from thermogym.data.outdoors.solar import Face, Site
from thermogym.data.outdoors.weather import GRID_S
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.physics.moist_air import STANDARD_PRESSURE_PA

CLIMATES_FILE = Path(__file__).with_name("weather_seoul.json")
# 455 days. An episode enters each of three such loops at a point of its own, which makes 2·10¹⁵ combinations.
LOOP_LENGTH = 2**17
RECENT_SUN_H = 12.0
SMOOTHING_H = 0.25
CLEAR_SKY_CLEARNESS = 0.74


@dataclass(frozen=True)
class Wander:
    """A random signal: its quantiles, evenly spaced from lowest to highest, and how it remembers.

    Its autocorrelation at a lag is `fast_share`·exp(−lag/`fast_h`) + (1 − `fast_share`)·exp(−lag/`slow_h`).
    """

    quantiles: tuple[float, ...]
    fast_share: float
    fast_h: float
    slow_h: float

    def loop(self, seed: int) -> np.ndarray:
        """A value for each `GRID_S`, whose end joins its start."""
        normal = normal_loop(seed, self.fast_share, self.fast_h, self.slow_h)
        shares = np.linspace(0, 1, len(self.quantiles)).clip(1e-3, 1 - 1e-3)
        return np.interp(normal, [NormalDist().inv_cdf(share) for share in shares], self.quantiles)


def normal_loop(seed: int, fast_share: float, fast_h: float, slow_h: float) -> np.ndarray:
    """A standard normal signal, from its spectrum and random phases."""
    per_h = 2 * np.pi * np.fft.rfftfreq(LOOP_LENGTH, GRID_S / HOUR_S)
    power = sum(share * h / (1 + (per_h * h) ** 2) for share, h in ((fast_share, fast_h), (1 - fast_share, slow_h)))
    # NumPy promises that a bit generator's raw stream never changes, which it doesn't for distributions.
    phases = np.random.PCG64(seed).random_raw(len(per_h)) * (2 * np.pi / 2**64)
    signal = np.fft.irfft(np.sqrt(power) * (per_h > 0) * np.exp(1j * phases - (per_h * SMOOTHING_H) ** 2 / 2))
    return signal / signal.std()


@dataclass(frozen=True)
class Climate:
    """One season at one site. Patterns have a value for each hour from midnight.

    With `brightness` the sun over that of a clear sky, and `sunniness` its mean over 12 hours less its overall mean:

        temp      = temp_pattern + temp_per_sunniness · sunniness + warmth
        dew point = dew_pattern + dew_per_sunniness · sunniness + dew_per_warmth · warmth + dampness
    """

    site: Site
    day_of_year: int
    temp_pattern: tuple[float, ...]
    temp_per_sunniness: tuple[float, ...]
    dew_pattern: tuple[float, ...]
    dew_per_sunniness: tuple[float, ...]
    dew_per_warmth: float
    brightness: Wander
    warmth: Wander
    dampness: Wander
    pressure_pa: ClassVar[float] = STANDARD_PRESSURE_PA

    def pattern(self, name: str, first_hour: float = 0.0) -> Series:
        hours = (np.arange(DAY_S / GRID_S) + 0.5) * (GRID_S / HOUR_S)
        values = np.interp(hours, np.arange(24) + first_hour, getattr(self, name), period=24)
        return Series.regular(values, GRID_S, repeats=True)

    def sun_patterns(self, face: Face) -> tuple[Series, Series]:
        """The sun on a face for a `beam` of 1, and for a `diffuse` of 1."""
        sun = solar.sun_at(self.site, (self.day_of_year - 1) * DAY_S + (np.arange(DAY_S / GRID_S) + 0.5) * GRID_S)
        clear = solar.clear_sky_w_m2(sun.up)
        beam = clear / np.maximum(sun.up, 1e-3) * face.per_beam(sun)
        return Series.regular(beam, GRID_S, True), Series.regular(clear * face.per_diffuse, GRID_S, True)


@cache
def loops(climate: Climate) -> dict[str, np.ndarray]:
    """Two laps of the three independent signals, and of what follows from brightness. `beam` includes the halo."""
    brightness = climate.brightness.loop(1)
    clearness = brightness * CLEAR_SKY_CLEARNESS
    diffuse = solar.diffuse_share(clearness)
    diffuse = brightness * diffuse * (1 - clearness * (1 - diffuse))
    window = round(RECENT_SUN_H * HOUR_S / GRID_S)
    totals = np.cumsum(np.pad(brightness - brightness.mean(), window // 2, mode="wrap"))
    signals = {
        "beam": brightness - diffuse,
        "diffuse": diffuse,
        "cover": np.clip(1 - brightness, 0, 1),
        "sunniness": (totals[window:] - totals[:-window]) / window,
        "warmth": climate.warmth.loop(2),
        "dampness": climate.dampness.loop(3),
    }
    return {name: np.tile(values, 2) for name, values in signals.items()}


@cache
def climates() -> dict[str, Climate]:
    saved = json.loads(CLIMATES_FILE.read_bytes())
    return {name: msgspec.convert(fit | {"site": saved["site"]}, Climate) for name, fit in saved["climates"].items()}
