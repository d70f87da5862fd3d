"""Quantities that vary with time, such as prices, carbon intensity and weather."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from thermogym.errors import InputError

HOUR_S = 3600.0
DAY_S = 24 * HOUR_S
YEARS = range(1800, 2201)  # any other is a slip, or a program's mark for "no year", as 0 and 9999 are


@dataclass(frozen=True, eq=False, init=False)
class Series:
    """Values stamped with the start of the interval that they hold for.

    Times are seconds of local time since the midnight that begins day 0, and the last value holds until `end_s`.
    A series that `repeats` starts again there. One that doesn't must cover the episode, and only a look-ahead
    past its end sees the last value held.

    >>> tariff = Series.daily({0: 0.12, 16: 0.36, 21: 0.12})
    >>> float(tariff.mean(15 * 3600, 17 * 3600))
    0.24
    """

    times_s: np.ndarray
    values: np.ndarray
    end_s: float
    repeats: bool

    def __init__(self, times_s: ArrayLike, values: ArrayLike, end_s: float, repeats: bool = False) -> None:
        try:
            times, numbers = np.array(times_s, dtype=float), np.array(values, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"A series takes numbers for its times and values: {error}.") from error
        if times.ndim != 1 or times.shape != numbers.shape or not times.size:
            raise InputError(f"A series needs one value for each time, not shapes {numbers.shape} and {times.shape}.")
        if not np.isfinite(numbers).all():
            raise InputError(f"Value {np.argmin(np.isfinite(numbers)) + 1} of the series is missing or infinite.")
        if not (np.diff(times, append=end_s) > 0).all() or not np.isfinite(end_s - times[0]):
            raise InputError("A series' times must rise, and end_s must come after the last of them.")
        vars(self).update(times_s=times, values=numbers, end_s=float(end_s), repeats=repeats)

    @classmethod
    def regular(cls, values: ArrayLike, step_s: float = HOUR_S, repeats: bool = False) -> "Series":
        """Evenly spaced values, the first from midnight."""
        count = np.size(values)
        return cls(np.arange(count) * step_s, values, count * step_s, repeats)

    @classmethod
    def daily(cls, from_hour: dict[float, float]) -> "Series":
        """The same every day: each value holds from its hour until the next one's, across midnight too."""
        hours = sorted(from_hour)
        if not hours or hours[0] < 0 or hours[-1] >= 24:
            raise InputError(f"A daily series needs hours from 0 up to 24, not {hours}.")
        times_s = np.multiply(hours, HOUR_S)
        return cls(times_s, [from_hour[hour] for hour in hours], times_s[0] + DAY_S, repeats=True)

    @classmethod
    def constant(cls, value: float) -> "Series":
        return cls.daily({0: value})

    @property
    def start_s(self) -> float:
        return float(self.times_s[0])

    def mean(self, from_s: ArrayLike, to_s: ArrayLike) -> np.ndarray:
        """The exact mean over each interval, so that a step which straddles a change pays its share of both."""
        if np.ptp(self.values) == 0:
            return np.full(np.shape(from_s), self.values[0])
        if self.repeats:
            period_s = self.end_s - self.start_s
            lapsed_s = (np.min(from_s) - self.start_s) // period_s * period_s
            from_s, to_s = np.subtract(from_s, lapsed_s), np.subtract(to_s, lapsed_s)
        # Rounding removes the noise that the subtraction leaves on a flat stretch.
        return np.round((self._integral(to_s) - self._integral(from_s)) / np.subtract(to_s, from_s), 9)

    def _integral(self, time_s: ArrayLike) -> np.ndarray:
        totals = np.append(0.0, np.cumsum(self.values * np.diff(self.times_s, append=self.end_s)))
        period_s = self.end_s - self.start_s
        laps = np.floor(np.subtract(time_s, self.start_s) / period_s) if self.repeats else 0.0
        within_s = np.subtract(time_s, laps * period_s)
        row = np.maximum(np.searchsorted(self.times_s, within_s, side="right") - 1, 0)
        return laps * totals[-1] + totals[row] + self.values[row] * (within_s - self.times_s[row])
