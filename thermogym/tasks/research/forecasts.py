"""What a controller may know of the steps ahead. Observed forecasts, `forecast` and `mpc` all come from here."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from thermogym.data.outdoors.generator import normal_loop
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.errors import InputError
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.seeds import TRAINING
from thermogym.tasks.disturbances import stored_signal
from thermogym.tasks.episode import Episode, Now, at, compact
from thermogym.tasks.keywords import SERIES_ROLES, number

# Each of these leads has an error of its own, and a lead between two blends theirs. Errors linger, or an agent could
# average them away.
ERROR_LEADS_H, ERROR_MEMORY_H = (0.5, 1, 3, 6, 12, 24, 48), 6.0
PUBLISHED_HOUR = 13
MOST_HOURS = 8760
SAMPLE_EPISODES = 512
# Sampling all of a month-long episode would take gigabytes.
PATTERN_DAYS = 7
# Keeps a ratio near 1 where the pattern is near 0, as the sun's is at night. A share of the pattern's peak.
_RATIO_FLOOR = 0.05


def observed_leads(task: Any) -> tuple[float, ...]:
    """The hours ahead of the forecasts that a task observes."""
    if (given := task.settings.forecast_hours) is None:
        return tuple(sorted({hours for leads in task.forecast_leads.values() for hours in leads}))
    if not isinstance(given, list | tuple | range | np.ndarray) or not np.ndim(given := np.array(given, object)):
        raise InputError(f"forecast_hours must be a list of hours, such as [1, 2, 12], not {given!r:.60}.")
    leads = tuple(number("Each of forecast_hours", hours, 0, 2 * MOST_HOURS) for hours in given)
    if 0 in leads or len({f"{hours:g}" for hours in leads}) < len(leads):
        raise InputError(f"forecast_hours must be above 0 and differ from each other, not {list(leads)!r:.80}.")
    return leads


def steps_in(task: Any, hours: Any) -> int:
    """The fewest of a controller's steps that cover these hours, counted in the plant's steps."""
    if not (hours := number("hours", hours, 0, MOST_HOURS)):
        raise InputError("hours must be above 0.")
    return max(math.ceil(hours * HOUR_S / task.step_s - 1e-9), 1) * task.repeats


def error_weights(leads_h: Any) -> np.ndarray:
    """A row for each of `ERROR_LEADS_H`. Their squares add up to the lead, so an error grows as its root.

    >>> (error_weights([3, 9, 100]) ** 2).round(6)[2:].tolist()
    [[3.0, 0.0, 0.0], [0.0, 4.5, 0.0], [0.0, 4.5, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 100.0]]
    """
    shares = [np.interp(leads_h, ERROR_LEADS_H, corner) for corner in np.eye(len(ERROR_LEADS_H))]
    return np.sin(np.array(shares) * (np.pi / 2)) * np.sqrt(leads_h)


class DailyPattern:
    """A disturbance's mean and variance at each time of day, over many episodes. Rare events are pooled by the hour."""

    def __init__(self, task: Any, name: str, now: Now) -> None:
        self._of = each = task.disturbances[name]
        values, hours = map(np.ravel, np.broadcast_arrays(now[name], now["hour"]))
        slots = np.floor(hours * (HOUR_S / task.step_s if each.follows else 1.0) + 1e-6).astype(int)
        counts = np.bincount(slots)
        mean, square, hour = (
            np.bincount(slots, v)[counts > 0] / counts[counts > 0] for v in (values, values**2, hours)
        )
        pattern = np.array([mean, np.maximum(square - mean**2, 0.0), hour])
        # The day goes round, so each end gets its neighbour from the other.
        day = np.array([[0.0], [0.0], [24.0]])
        self._mean, self._variance, self._hours = np.hstack([pattern[:, -1:] - day, pattern, pattern[:, :1] + day])
        self._floor = _RATIO_FLOOR * float(mean.max()) + 1e-9

    def mean(self, hours: np.ndarray) -> np.ndarray:
        return np.interp(hours % 24, self._hours, self._mean)

    def variance(self, hours: np.ndarray) -> np.ndarray:
        return np.interp(hours % 24, self._hours, self._variance)

    def departure(self, value: Value, usual: Value, proportional: bool) -> Value:
        return (value - usual) / (usual + self._floor if proportional else 1.0)

    def departed(self, xp: Namespace, usual: Value, departure: Value) -> Value:
        return (
            xp.maximum(usual + (usual + self._floor) * departure, 0.0) if self._of.proportional else usual + departure
        )


def daily_patterns(task: Any, samples: Episode, steps: int) -> dict[str, DailyPattern]:
    """From the first steps of these episodes."""
    steps = min(steps, task.clock.whole_steps(PATTERN_DAYS * DAY_S))
    now = Now(task, samples, np.arange(steps, dtype=float)[:, None] + np.zeros(len(samples.key)))
    return {name: DailyPattern(task, name, now) for name in task.disturbances}


class Forecasts:
    """A forecast reaches as far past an episode's end as the task's longest observed lead.

    `steps` is a lead in the plant's steps, and `weights` are its `error_weights`.
    """

    def __init__(self, task: Any) -> None:
        self._task, self._clock = task, task.clock
        self._error_scale = number("forecast_error", task.settings.forecast_error, 0, 10)
        self.day_ahead = [role for name, role in SERIES_ROLES.items() if name in task.clock.days.dated]
        self.uncertain = [*task.disturbances, *self.day_ahead]
        signals = [name for name in task.signals if name not in task.accounts.tables and "next_" not in name]
        self._edges = {
            f"{role}_{end}": edge
            for role, band in task.bands.items()
            for end, edge in zip(("low", "high"), band, strict=True)
        }
        self.names = list(dict.fromkeys([*SERIES_ROLES.values(), *self._edges, *task.disturbances, *signals]))

    def declare_observed(self) -> None:
        """Add the observed forecasts to the task's signals and further observations."""
        task, leads = self._task, self._task.forecast_leads
        present = {r.name: r for r in (*task.sensors, *task.further_observations, *task.accounts.observations)}
        if task.settings.forecast_hours is not None:
            watched = leads or [name for name, each in task.disturbances.items() if each.follows == name]
            leads = dict.fromkeys([*watched, "price"], observed_leads(task))
        for name, hours in ((name, hours) for name, each in leads.items() for hours in each):
            label, error = f"{name}_in_{hours:g}h", ", with its error" * (name != "price")
            task.signals[label] = partial(self._observed, name, hours)
            reading = replace(present[name], name=label, meaning=f"forecast for {hours:g} h from now{error}")
            task.further_observations = [*task.further_observations, reading]

    def ahead(self, now: Now, steps: Value, weights: Sequence[Value]) -> dict[str, Value]:
        """Each of `names`, for the step that begins `steps` from now."""
        expected = {name: self._expected(name, now, steps, weights) for name in self.uncertain}
        then = Now(self._task, now.episode, now.step + steps, expected)
        fixed = {name: edge for name, edge in self._edges.items() if name not in self._task.signals}
        return {name: fixed[name] if name in fixed else then[name] for name in self.names}

    def per_decision(self, found: Values, repeats: int) -> dict[str, Value]:
        """Means over each `repeats` entries of the last axis. A band's edge is that at their end."""
        if repeats == 1:
            return dict(found)
        split = {name: values.reshape(*values.shape[:-1], -1, repeats) for name, values in found.items()}
        return {name: each[..., -1] if name in self._edges else each.mean(axis=-1) for name, each in split.items()}

    def published(self, xp: Namespace, name: str, tick: Value, steps: Value) -> Value:
        """A rate of `day_ahead`. Beyond the last day that is published, that day repeats."""
        if not self._error_scale:
            return at(xp, self._task.signals[name], tick + steps)
        known_steps, day_steps, tables = self._publication
        unknown_days = -xp.floor((xp.lookup(known_steps, tick) - steps - 0.5) / day_steps)
        back = -xp.floor(1e-3 - xp.maximum(unknown_days, 0.0) * day_steps)
        return at(xp, tables[name], tick + steps - back + math.ceil(day_steps) + 1)

    def _observed(self, name: str, hours: float, now: Now) -> Value:
        """A lead that is no whole number of steps lies between two."""
        steps, part = divmod(round(hours * HOUR_S / self._clock.step_s, 9), 1)
        weights = error_weights(hours).tolist()
        first = self._expected(name, now, steps, weights)
        return first + part * (self._expected(name, now, steps + 1, weights) - first) if part else first

    def _expected(self, name: str, now: Now, steps: Value, weights: Sequence[Value]) -> Value:
        xp, each = now.xp, self._task.disturbances.get(name)
        if each is None:
            return self.published(xp, name, now.tick, steps) if name in self.day_ahead else now.later(steps)[name]
        if each.foreseen is None and each.error is None:
            value = self._from_pattern(name, now, steps)
        else:
            then = now.later(steps)
            value = then.bridged(name, each.foreseen) if each.foreseen else then[name]
            if size := self._error_scale * (each.error or 0.0):
                errors = (
                    self._error(f"{each.follows or name}_in_{hours:g}h")(now) * (weight * size)
                    for hours, weight in zip(ERROR_LEADS_H, weights, strict=True)
                    if not isinstance(weight, float) or weight
                )
                value = value * xp.maximum(1 + sum(errors), 0.0) if each.proportional else value + sum(errors)
        if not each.follows or (isinstance(steps, float) and steps):
            return value
        # The coming step's value is observed.
        return xp.where(steps < 0.5, now[name], value)

    def _from_pattern(self, name: str, now: Now, steps: Value) -> Value:
        """The daily pattern, and what will be left of the present departure from it."""
        each, (pattern, usual) = self._task.disturbances[name], self._patterns[name]
        if not each.follows:
            return now.later(steps).at(usual)
        leader, leader_usual = self._patterns[each.follows]
        departure = leader.departure(now[each.follows], now.at(leader_usual), each.proportional)
        left = now.xp.exp(steps * (-self._clock.step_s / HOUR_S / each.memory_h))
        return pattern.departed(now.xp, now.later(steps).at(usual), departure * left)

    def _error(self, stream: str) -> Any:
        return stored_signal(self._clock, stream, _error_loop())

    @cached_property
    def _patterns(self) -> dict[str, tuple[DailyPattern, np.ndarray]]:
        """Each disturbance's, and its mean at each tick. They are the same whatever leads the task observes."""
        task = self._task
        steps = max(task.episode_steps, task.clock.whole_steps(DAY_S))
        task = task.with_keywords(forecast_hours=[24], faults={})
        keys = noise.episode_key(np, np.array(TRAINING[:SAMPLE_EPISODES], np.uint32))
        draws = task.pick_draw(NUMPY, keys)
        samples = Episode(NUMPY, {name: values[draws] for name, values in task.draws.items()}, keys)
        found = daily_patterns(task, samples, steps)
        return {name: (each, compact(each.mean(self._clock.hours))) for name, each in found.items()}

    @cached_property
    def _publication(self) -> tuple[np.ndarray, float, dict[str, np.ndarray]]:
        """How many steps are published at each tick, those in a day, and each rate from over a day before tick 0."""
        clock = self._clock
        known_h = 24 * (1 + (clock.hours >= PUBLISHED_HOUR - 1e-9)) - clock.hours
        known_steps, day_steps = np.maximum(np.floor(known_h * HOUR_S / clock.step_s + 1e-6), 1), DAY_S / clock.step_s
        from_s = clock.times_s[0] + np.arange(-math.ceil(day_steps) - 1, len(clock.times_s)) * clock.step_s
        tables = {role: clock.sources[name].mean(from_s, from_s + clock.step_s) for name, role in SERIES_ROLES.items()}
        return known_steps, day_steps, tables


@cache
def _error_loop() -> np.ndarray:
    return np.tile(normal_loop(4, 1.0, ERROR_MEMORY_H, ERROR_MEMORY_H), 2)
