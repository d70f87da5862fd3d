"""The days on which episodes start: those in the equipment's season, shared out among training, validation and test."""

import hashlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.data.outdoors.weather import Weather
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError

YEAR_DAYS = 365
MONTH_DAYS = 31
# Where the weather never calls for the equipment, its season is the nearest quarter of the days, and this much more.
LEAST_SEASON_SHARE, SEASON_SLACK_K = 0.25, 1.0
# Assumed: people and the sun keep a building this much warmer than outdoors.
FREE_HEAT_K = 5.0
TRAINING, VALIDATION, TEST, NO_USE = 0, 1, 2, -1
Season = tuple[float, float]
"""The lowest and highest monthly mean of the outdoor temperature that the equipment is for."""


def season_of(cools: bool, heats: bool, band: tuple[float, float]) -> Season | None:
    """A cooler can hold the band only where the weather is no colder, and a heater is needed only where it is."""
    if cools == heats:
        return None
    return (band[0], math.inf) if cools else (-math.inf, band[0] - FREE_HEAT_K)


class Days:
    """`pools` has, for each use of `seeds.USES`, the places in `starts` on which its episodes may start.

    An episode covers `episode_days` calendar days, or `reach_days` if it may start at any hour. Days are `held_out`
    where a source holds data, and not a mere pattern, for enough of them. With `usual` days, each keeps the use that
    it has there.
    """

    def __init__(
        self,
        starts: range,
        episode_days: int,
        reach_days: int,
        sources: Mapping[str, Series | Weather],
        season: Season | None,
        usual: "Days | None" = None,
    ) -> None:
        self._reach_days, covered = reach_days, np.arange(starts.start, starts.stop + reach_days - 1)
        hourly = {name: _hourly(source, covered) for name, source in sources.items() if _holds_data(source)}
        self._marks = {name: [_mark(name, day) for day in days] for name, days in hourly.items()}
        # A year that repeats ends where it began.
        wraps = all(series_of(source).repeats for source in sources.values()) and len(starts) == YEAR_DAYS
        days = len(starts) if wraps else len(covered)
        usable = np.ones(days, bool)
        if season and "weather" in hourly:
            usable = _in_season(sources["weather"], covered[:days], season)
        in_season = self._starting_in(np.resize(usable, len(covered)))
        self.seasonal = 0 < len(in_season) < len(starts)
        if not self.seasonal:
            usable, in_season = np.ones(days, bool), np.arange(len(starts))
        uses = np.resize(_shared_out(usable, episode_days), len(covered))
        if usual:
            uses = np.array([usual._uses.get(day % YEAR_DAYS if wraps else day, NO_USE) for day in covered.tolist()])
        self._uses: dict[int, int] = dict(zip(covered.tolist(), uses.tolist(), strict=True))
        pools = tuple(self._starting_in(uses == use) for use in (TRAINING, VALIDATION, TEST))
        if usual and not all(map(len, pools)):
            raise InputError(
                "With this start_hour, an episode doesn't fit into the days that are held out. Give a start_day too."
            )
        self.held_out = bool(hourly) and all(map(len, pools))
        self.pools = pools if self.held_out else (in_season,) * 3

    @property
    def dated(self) -> list[str]:
        """The sources that a learner could learn by heart."""
        return list(self._marks)

    @property
    def learnt_from(self) -> set[str]:
        """A digest of each source on each day that training or validation meets. Equal days have equal digests."""
        return self._met(TRAINING) | self._met(VALIDATION)

    @property
    def tested_on(self) -> set[str]:
        """The same for the test. A day that recurs on both sides of the split, such as a flat Sunday, is no secret."""
        return self._met(TEST) - (self.learnt_from if self.held_out else set())

    def _met(self, use: int) -> set[str]:
        days = np.unique(self.pools[use][:, None] + np.arange(self._reach_days))
        return {marks[day] for marks in self._marks.values() for day in days}

    def _starting_in(self, allowed: np.ndarray) -> np.ndarray:
        return np.flatnonzero(np.lib.stride_tricks.sliding_window_view(allowed, self._reach_days).all(axis=1))


def series_of(source: Series | Weather) -> Series:
    return source.temp if isinstance(source, Weather) else source


def _holds_data(source: Series | Weather) -> bool:
    """A tariff repeats a few kinds of day, whether it is given as a pattern or written out with dates."""
    series = series_of(source)
    days = _days_of(series)
    if series.repeats and len(days) < YEAR_DAYS:
        return False
    return isinstance(source, Weather) or len(np.unique(_hourly(source, days), axis=0)) > len(days) / 2


def _hourly(source: Series | Weather, days: np.ndarray) -> np.ndarray:
    from_s = days[:, None] * DAY_S + np.arange(24) * HOUR_S
    if isinstance(source, Weather):
        return source.mean(source.temp, from_s, HOUR_S).round(4)
    return source.mean(from_s, from_s + HOUR_S).round(6)


def _mark(name: str, hourly: np.ndarray) -> str:
    return hashlib.blake2b(name.encode() + (hourly + 0.0).tobytes(), digest_size=5).hexdigest()


def _in_season(weather: Any, days: np.ndarray, season: Season) -> np.ndarray:
    """The season is the whole weather's, whichever of its days the prices cover."""
    series, own_days = weather.temp, _days_of(weather.temp)
    padded = np.pad(_hourly(weather, own_days).mean(axis=1), MONTH_DAYS // 2, "wrap" if series.repeats else "symmetric")
    monthly = np.convolve(padded, np.ones(MONTH_DAYS) / MONTH_DAYS, "valid")
    coldest, warmest = np.quantile(monthly, [LEAST_SEASON_SHARE, 1 - LEAST_SEASON_SHARE])
    low, high = min(season[0], warmest - SEASON_SLACK_K), max(season[1], coldest + SEASON_SLACK_K)
    suits = Series(own_days * DAY_S, (low <= monthly) & (monthly <= high), (own_days[-1] + 1) * DAY_S, series.repeats)
    if not (found := weather.mean(suits, days * DAY_S, DAY_S) > 0.5).any():
        use = "cooling" if high == math.inf else "heating"
        raise InputError(
            f"The prices or carbon cover no day of this weather's {use} season, "
            "which the equipment is for. Give series that do, or choose the days yourself with start_day."
        )
    return found


def _days_of(series: Series) -> np.ndarray:
    return np.arange(math.floor(series.start_s / DAY_S), math.ceil(series.end_s / DAY_S))


def _shared_out(usable: np.ndarray, episode_days: int) -> np.ndarray:
    """Each day's use. Short rounds, each with a fifth for validation and a fifth for the test, spread both evenly.

    A fifth is a day longer than an episode, so that one fits in whatever its hour of starting.

    >>> _shared_out(np.arange(12) > 1, 1).tolist()
    [-1, -1, 0, 0, 0, 0, 0, 0, 1, 1, 2, 2]
    """
    uses = np.full(len(usable), NO_USE)
    for stretch in np.split(np.arange(len(usable)), np.flatnonzero(np.diff(usable)) + 1):
        for days in np.array_split(stretch, max(len(stretch) // (5 * (episode_days + 1)), 1)):
            if usable[days[0]]:
                side = max(len(days) // 5, episode_days) if len(days) >= 3 * episode_days else 0
                uses[days] = np.repeat([TRAINING, VALIDATION, TEST], [len(days) - 2 * side, side, side])
    return uses
