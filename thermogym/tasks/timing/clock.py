"""Where an episode falls in time, and series laid out on its steps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from thermogym.data.outdoors.weather import Weather
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value
from thermogym.seeds import MILLION, USE_OF_EACH_MILLION, USES
from thermogym.tasks.episode import Episode, at, at_site, compact
from thermogym.tasks.keywords import Keywords, interval, number
from thermogym.tasks.timing.days import TEST, Days, Season, series_of

# float32 counts exactly up to 2**24, and a table of this many ticks takes 80 MB.
MOST_TICKS = 10_000_000
HOURS_OF_A_YEAR = 8760


class MovedHour(NamedTuple):
    """A `start_hour` whose episodes keep to the training, validation and test days of the `usual` one."""

    hour: float | str
    usual: float | str


class Clock:
    """Ticks are steps counted from the earliest start. Whatever varies with time is a table with an entry per tick.

    Tables are worked out once, in float64, so all drivers agree on which side of a change a step falls.
    """

    def __init__(self, settings: Keywords, sources: Mapping[str, Any], season: Season | None = None) -> None:
        self.step_s = number("step_s", settings.step_s, 1, DAY_S)
        episode_s = number("episode_hours", settings.episode_hours, self.step_s / HOUR_S) * HOUR_S
        self.episode_steps = round(episode_s / self.step_s)
        if not math.isclose(self.episode_steps * self.step_s, episode_s):
            raise InputError(f"episode_hours={episode_s / HOUR_S:g} is not a whole number of {self.step_s:g} s steps.")
        start_hour: Any = settings.start_hour
        usual_days = None
        if isinstance(start_hour, MovedHour):
            usual_days = Clock(replace(settings, start_hour=start_hour.usual), sources, season).days
            start_hour = start_hour.hour
        any_hour = start_hour == "random"
        hour = 0.0 if any_hour else number("start_hour, unless 'random',", start_hour, 0, 24)
        self.hour_choices = round(DAY_S / self.step_s) if any_hour else 1
        self._reach = self.hour_choices - 1 + self.episode_steps
        self.sources, self._daily = sources, dict[int, tuple[np.ndarray, bool]]()
        # A built-in climate has no dates.
        sources = {name: source for name, source in sources.items() if isinstance(source, Series | Weather)}
        series = {name: series_of(source) for name, source in sources.items()}
        self.hourly_sources = [name for name, each in series.items() if np.ptp(each.values)]
        days = _start_days(settings.start_day, series, hour * HOUR_S, self._reach * self.step_s)
        self.day_ticks = np.floor(np.arange(len(days)) * DAY_S / self.step_s)
        self._first_s, self._episode_ticks = days[0] * DAY_S + hour * HOUR_S, int(self.day_ticks[-1]) + self._reach + 1
        self.run_on(0.0)
        self.episode_days, reach_days = (
            math.ceil((hour * HOUR_S + steps * self.step_s) / DAY_S - 1e-9)
            for steps in (self.episode_steps, self._reach)
        )
        season = season if settings.start_day == "random" else None
        self.days: Days = Days(days, self.episode_days, reach_days, sources, season, usual_days)

    def run_on(self, span_s: float) -> None:
        """Let the tables that are made from now on reach so far past the last episode, for forecasts."""
        if (ticks := self._episode_ticks + self.whole_steps(span_s)) > MOST_TICKS:
            raise InputError(f"The episodes span {ticks:,} steps, and the limit is {MOST_TICKS:,}. Shorten them.")
        self.times_s = self._first_s + np.arange(ticks) * self.step_s
        self.hours = self.times_s % DAY_S / HOUR_S

    def in_episodes(self, table: np.ndarray) -> np.ndarray:
        """A table without the entries that only forecasts reach."""
        return table[: self._episode_ticks]

    def table(self, series: Series, span_s: float | None = None) -> np.ndarray:
        """The series' mean from each tick, over one step or over `span_s`."""
        table = _kept_table if len(series.values) >= HOURS_OF_A_YEAR else _table
        return table(series, self._first_s, self.step_s, len(self.times_s), span_s or self.step_s)

    def by_hour(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A function of the hour at each tick. Where all days have the same hours, it is worked out for one."""
        alike = self.step_s.is_integer() and self._first_s % 1 == 0 and DAY_S % self.step_s == 0
        return np.resize(function(self.hours[: int(DAY_S / self.step_s) if alike else None]), len(self.hours))

    def touches(self, window: Series) -> np.ndarray:
        """Whether each step counts as within a window. It is scored at its end, so one that ends as that opens does."""
        return self.table(window, self.step_s + 0.5) > 0

    def lowest(self, table: np.ndarray) -> np.ndarray:
        """A table's lowest entry within reach of each starting day, to look up by `day`."""
        if len(table) == 1:
            return table
        return compact(np.array([table[int(tick) : int(tick) + self._reach].min() for tick in self.day_ticks]))

    def day(self, episode: Episode) -> Value:
        return at_site(episode).one_of("start day", self.days.pools)

    def seed_like(self, seeds: Value, earlier: Value = 0) -> Value:
        """Seeds that nobody chose, moved to the use of `earlier` ones, so that they can't stray onto test days."""
        if not self.days.held_out:
            return seeds
        use = USE_OF_EACH_MILLION[np.asarray(earlier, np.uint32) // MILLION]
        firsts, counts = np.array([(each.start, len(each)) for each in USES], np.uint32).T
        return firsts[use] + seeds % counts[use]

    def stretches(self, episode: Episode) -> np.ndarray:
        """A number for each episode, which those that start on neighbouring days share, as their weather is alike."""
        starts = np.broadcast_to(self.day(episode), np.shape(episode.key)).astype(int)
        if not self.days.held_out:
            return starts // self.episode_days
        known = self.days.pools[TEST]
        return np.searchsorted(known[1:][np.diff(known) > 1], starts, side="right")

    def tick(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        return step + (at(xp, self.day_ticks, self.day(episode)) + self._start_tick(episode))

    def tick_from_first_day(self, episode: Episode, step: Value) -> Value:
        """The tick, had the episode started on the earliest day."""
        return step + self._start_tick(episode)

    def _start_tick(self, episode: Episode) -> Value:
        return at_site(episode).integer("start hour", self.hour_choices)

    def repeats_daily(self, table: np.ndarray) -> bool:
        """Whether a table reads the same, to rounding, on whichever of several days an episode starts."""
        if len(self.day_ticks) == 1 or len(table) != len(self.times_s) or DAY_S % self.step_s:
            return False
        if id(table) not in self._daily:
            day = int(self.day_ticks[1])
            parts = (table[: 2 * day], table)
            same = all(np.abs(each[day:] - each[:-day]).max() <= 1e-12 * np.abs(each).max() for each in parts)
            self._daily[id(table)] = table, same
        return self._daily[id(table)][1]

    def whole_steps(self, duration_s: float) -> int:
        """The fewest steps that last this long."""
        return math.ceil(duration_s / self.step_s - 1e-9)


def _table(series: Series, first_s: float, step_s: float, ticks: int, span_s: float) -> np.ndarray:
    times_s = first_s + np.arange(ticks) * step_s
    return compact(series.mean(times_s, times_s + span_s))


# A year of short steps takes most of a second to lay out, and training and tuning make the same task many times.
_kept_table = lru_cache(maxsize=8)(_table)


def is_dated(time_s: float) -> bool:
    """A series from a file counts from 1970, and any other from day 0."""
    return abs(time_s) > 3650 * DAY_S


def _spelled(time_s: float) -> str:
    return str(np.datetime64(int(time_s), "s")) if is_dated(time_s) else f"hour {time_s / HOUR_S:g}"


def _start_days(start_day: Any, series: Mapping[str, Series], offset_s: float, span_s: float) -> range:
    """The days on which an episode can start and stay within every series."""
    finite = {name: each for name, each in series.items() if not each.repeats}
    first = max((math.ceil((each.start_s - offset_s) / DAY_S) for each in finite.values()), default=0)
    last = min((math.floor((each.end_s - offset_s - span_s) / DAY_S) for each in finite.values()), default=None)
    if start_day != "random":
        given = start_day if isinstance(start_day, list | tuple) else (start_day, start_day)
        days = interval("start_day, unless 'random',", given, 0, 36_525)
        if not all(day.is_integer() for day in days):
            raise InputError(f"start_day must be a whole number, not {start_day}. start_hour sets the time of day.")
        first, latest = first + int(days[0]), first + int(days[1])
        last = latest if last is None else min(last, latest)
    if last is None:
        return range(max(math.ceil((each.end_s - each.start_s) / DAY_S) for each in series.values()))
    if last < first:
        covers = "; ".join(
            f"{name} runs from {_spelled(s.start_s)} to {_spelled(s.end_s)}" for name, s in finite.items()
        )
        raise InputError(
            f"Episodes need {span_s / HOUR_S:g} hours from hour {offset_s / HOUR_S:g} of start_day={start_day!r}, but "
            f"{covers}. Change episode_hours, start_hour or start_day, or give a longer or repeating series."
        )
    return range(first, last + 1)
