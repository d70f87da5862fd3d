"""What a plant meets by chance. All of it depends on the seed alone."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from thermogym.data.outdoors.generator import LOOP_LENGTH
from thermogym.data.outdoors.weather import GRID_S
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.episode import Now, Signal, Signals, at_site
from thermogym.tasks.keywords import merged, number
from thermogym.tasks.timing.clock import Clock, is_dated

_WEEKDAY_OF_1970 = 3  # it began on a Thursday
_LARGEST_RATIO = 10.0
# Assumed: a day ahead, a forecast of the air around a plant misses by half of its spread from day to day.
_AMBIENT_ERROR_SHARE = 0.1


@dataclass(frozen=True)
class Disturbance:
    """A value that no controller knows in advance. The oracle is told it, and others get a forecast.

    With neither `foreseen` nor `error`, the forecast is its daily pattern, and what will be left of a departure.

    Attributes:
        value: A function of `Now`.
        follows: The observation that tells how far it is from that pattern. With none, it comes without warning.
        memory_h: How soon such a departure fades, past the last forecast.
        proportional: Whether the departure is a ratio, and not a difference.
        foreseen: The part of it that a forecast can tell, if that isn't all. The rest is at its expected value.
        error: A forecast's standard error one hour ahead, as a departure. It grows as the root of the lead.
    """

    value: Signal
    follows: str | None = None
    memory_h: float = 48.0
    proportional: bool = False
    foreseen: Signal | None = None
    error: float | None = None

    def gap(self, now: Now, value: Value) -> Value:
        """How far another value is from its own, as a departure."""
        xp, own = now.xp, self.value(now)
        if not self.proportional:
            return value - own
        return xp.where(own > 1e-9, xp.minimum(value / xp.maximum(own, 1e-9), _LARGEST_RATIO) - 1, 0.0)

    def bridged(self, xp: Namespace, value: Value, gap: Value, hours: Value) -> Value:
        """A value of it, with what is left of a departure of this many hours ago."""
        left = gap * xp.exp(xp.maximum(hours, 0.0) * (-1 / self.memory_h))
        return value * (1 + left) if self.proportional else value + left


@dataclass(frozen=True)
class Timer:
    """An event that comes by the clock, at a random phase in each episode. It may end part of the way through a step.

    Its signals are `NAME`, the share of the step that it takes, and `next_NAME_h`, which must be observed.
    """

    name: str
    period_steps: int
    duration_steps: float
    step_s: float

    @property
    def signals(self) -> Signals:
        return {
            self.name: lambda now: now.xp.clip(self.duration_steps - self._steps_since(now), 0.0, 1.0),
            f"next_{self.name}_h": lambda now: (self.period_steps - self._steps_since(now)) * (self.step_s / HOUR_S),
        }

    def _steps_since(self, now: Now) -> Value:
        """The half step keeps float32 division off the boundary."""
        count = now.step + now.episode.integer(f"{self.name} phase", self.period_steps)
        return count - self.period_steps * now.xp.floor((count + 0.5) / self.period_steps)


def stored_signal(clock: Clock, stream: str, values: np.ndarray) -> Signal:
    """A signal that each episode enters at a point of its own. `values` hold two laps, so a step needn't wrap."""
    places = _places(len(clock.times_s), clock.step_s)
    return lambda now: now.xp.lookup(values, now.at(places) + at_site(now.episode).entry(stream, LOOP_LENGTH))


@lru_cache(maxsize=2)
def _places(ticks: int, step_s: float) -> np.ndarray:
    return (np.arange(ticks) + 0.5) * step_s // GRID_S % LOOP_LENGTH


def ambient_air(clock: Clock, pattern: Any) -> Disturbance:
    """The disturbance `ambient_temp`: a daily wave about a level that wanders from one day to the next.

    `pattern` has `mean`, `daily_swing_k`, `peak_hour` and `day_sd_k`, as a fitted model's `task["ambient"]` does.
    """
    mean = number("ambient mean", pattern["mean"], -60, 70)
    swing_k = number("ambient daily_swing_k", pattern["daily_swing_k"], 0, 50)
    peak_hour, sd_k = number("ambient peak_hour", pattern["peak_hour"]), number("day_sd_k", pattern["day_sd_k"], 0, 20)
    wave = clock.by_hour(lambda hours: mean + swing_k * np.cos((hours - peak_hour) * (2 * np.pi / 24)))
    days = clock.times_s // DAY_S
    # Blending two midnights' levels by cosine and sine keeps the spread the same at every hour.
    weights = [
        clock.by_hour(lambda hours: sd_k * np.cos(hours * (np.pi / 48))),
        clock.by_hour(lambda hours: sd_k * np.sin(hours * (np.pi / 48))),
    ]

    def temp(now: Now) -> Value:
        site = at_site(now.episode)
        levels = (now.at(w) * site.normal("ambient", now.at(days) + ahead) for ahead, w in enumerate(weights))
        return sum(levels, now.at(wave))

    return Disturbance(temp, follows="ambient_temp", error=_AMBIENT_ERROR_SHARE * sd_k)


def weekends(clock: Clock) -> Disturbance:
    """1 on Saturdays and Sundays. Without dates, each episode starts on a random day of the week."""
    days = clock.times_s // DAY_S
    dated, weekdays = is_dated(clock.times_s[0]), (days + _WEEKDAY_OF_1970) % 7
    is_weekend = 1.0 * (np.arange(14) % 7 >= 5)
    return Disturbance(
        lambda now: now.xp.lookup(
            is_weekend, now.at(weekdays) + at_site(now.episode).integer("weekday", 1 if dated else 7)
        ),
        error=0.0,
    )


def random_events(stream: str, clock: Clock, per_day: float, hourly_share: Any, size: float) -> Disturbance:
    """Arrivals of one `size`, spread over the 24 hours in these proportions. `stream` names their noise.

    There is at most one in a step. Where more are due, one larger event stands for them.
    """
    per_s = Series.regular(np.multiply(hourly_share, per_day / sum(hourly_share) / HOUR_S), repeats=True)
    due = clock.table(per_s) * clock.step_s

    def amount(now: Now) -> Value:
        arrives = now.episode.uniform(stream, now.step) < now.at(due)
        return now.xp.where(arrives, now.xp.maximum(now.at(due), 1.0) * size, 0.0)

    return Disturbance(amount if due.any() else lambda now: 0.0, foreseen=lambda now: now.at(due) * size)


def door_openings(clock: Clock, given: Any, usual: dict[str, Any], extra_per_day: Any = 0.0) -> Disturbance:
    """The share of each step for which a door stands open. `given` replaces entries of `usual`, and None shuts it."""
    doors = merged("doors", given or {"per_day": 0.0}, usual)
    per_day = number("doors per_day", doors["per_day"], 0) + number("extra_doors_per_day", extra_per_day, 0)
    open_s = number("doors open_s", doors["open_s"], 0)
    if np.array(doors["hourly_share"], object).shape != (24,):
        raise InputError("doors hourly_share must have 24 numbers, one for each hour from midnight.")
    shares = [number("doors hourly_share", share, 0) for share in doors["hourly_share"]]
    if not sum(shares):
        raise InputError("doors hourly_share can't be all zero. For no openings, pass doors=None.")
    if per_day * open_s * max(shares) / sum(shares) > HOUR_S * (1 + 1e-9):
        raise InputError(f"{per_day:g} openings a day of {open_s:g} s each don't fit into the busiest hour.")
    # An opening longer than a step is spread over several, so the door is open as long in all.
    pieces = max(open_s / clock.step_s, 1.0)
    return random_events("door", clock, per_day * pieces, shares, open_s / pieces / clock.step_s)
