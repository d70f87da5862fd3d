"""What lies ahead, from the observations, the task's public schedule and the daily pattern of training episodes."""

import re

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Values
from thermogym.tasks import Disturbance, Now
from thermogym.tasks.episode import Episode, at
from thermogym.tasks.task import Task

# Assumed: the share of a disturbance's variance that is left once the one that it follows is known.
UNEXPLAINED_SHARE = 0.1
# Sampling all of a month-long episode would take gigabytes.
PATTERN_DAYS = 7
# Keeps a ratio near 1 where the pattern is near 0, as the sun's is at night. A share of the pattern's peak.
_RATIO_FLOOR = 0.05


class Forecaster:
    """A calendar is an array with a column for each episode, and a row for each of `choices`: the random whole numbers
    that the observations give away."""

    def __init__(self, task: Task, samples: Episode) -> None:
        self._task, self._clock, self._all = task, task.clock, task.disturbances
        self.choices = ("start day", "start hour", *(f"{timer.name} phase" for timer in task.timers))
        steps = np.arange(min(task.episode_steps, task.clock.whole_steps(PATTERN_DAYS * DAY_S)), dtype=float)[:, None]
        now = Now(task, samples, steps + np.zeros(len(samples.key)))
        self._patterns = {name: self._pattern(name, now) for name in self._all}
        self._told = {each.follows: _leads(task, each.follows) for each in self._all.values() if each.follows}
        days, hours = np.indices((len(task.clock.day_ticks), task.clock.hour_choices)).reshape(2, -1)
        self._starts = np.array([days, hours], float)

    def calendar(self, seen: Values, step: int, guess: np.ndarray) -> np.ndarray:
        """The guess while it agrees with the clock and the tariff, or else the first start that agrees best."""
        calendar = guess.copy()
        for index in np.flatnonzero(self._mismatch(seen, guess, step) > 1e-4):
            own = {name: values[index] for name, values in seen.items()}
            calendar[:2, index] = self._starts[:, np.argmin(self._mismatch(own, self._starts, step))]
        for row, timer in enumerate(self._task.timers, 2):
            calendar[row] = (-np.rint(seen[f"next_{timer.name}_h"] * HOUR_S / timer.step_s) - step) % timer.period_steps
        return calendar

    def ahead(self, seen: Values, calendar: np.ndarray, step: int, count: int) -> dict[str, np.ndarray]:
        """The calendar, the step and each disturbance's expected value in the next `count` steps."""
        now_h, leads_h = self._hour(calendar, step), np.arange(count) * (self._task.step_s / HOUR_S)
        expected = dict(zip(self.choices, calendar, strict=True)) | {"step": step + np.arange(float(count))[:, None]}
        hours = now_h + leads_h[:, None]
        for name, each in self._all.items():
            expected[name] = usual = self._usual(name, hours)
            if each.follows:
                departure = self._departure(each, seen, now_h, leads_h)
                floor = self._floor(name)
                expected[name] = (
                    np.maximum(usual + (usual + floor) * departure, 0.0) if each.proportional else usual + departure
                )
        return expected

    def spreads(self, calendar: np.ndarray, step: int) -> dict[str, np.ndarray]:
        """The standard deviation, before the step, of each disturbance that is not observed by then."""
        return {
            name: np.sqrt(self._usual(name, self._hour(calendar, step), 1) * share)
            for name, each in self._all.items()
            if (share := UNEXPLAINED_SHARE * (each.follows != name) if each.follows else 1.0)
        }

    def _departure(self, each: Disturbance, seen: Values, now_h: np.ndarray, leads_h: np.ndarray) -> np.ndarray:
        """Straight lines between what is observed and forecast, and then fading."""
        leader = str(each.follows)
        told = self._told[leader]
        departure = np.zeros((len(leads_h), len(now_h)))
        for (lead_h, name), corner in zip(told.items(), np.eye(len(told)), strict=True):
            usual = self._usual(leader, now_h + lead_h)
            scale = usual + self._floor(leader) if each.proportional else 1.0
            departure += np.interp(leads_h, list(told), corner)[:, None] * ((seen[name] - usual) / scale)
        return departure * np.exp(-np.maximum(leads_h - max(told), 0.0) / each.memory_h)[:, None]

    def _pattern(self, name: str, now: Now) -> np.ndarray:
        """The mean, the variance and the hour for each time of day. Rare events are pooled by the hour."""
        each, (values, hours) = self._all[name], map(np.ravel, np.broadcast_arrays(now[name], now["hour"]))
        slots = np.floor(hours * (HOUR_S / self._task.step_s if each.follows else 1.0) + 1e-6).astype(int)
        counts = np.bincount(slots)
        mean, square, hour = (
            np.bincount(slots, v)[counts > 0] / counts[counts > 0] for v in (values, values**2, hours)
        )
        pattern = np.array([mean, np.maximum(square - mean**2, 0.0), hour])
        # The day goes round, so each end gets its neighbour from the other.
        day = np.array([[0.0], [0.0], [24.0]])
        return np.hstack([pattern[:, -1:] - day, pattern, pattern[:, :1] + day])

    def _usual(self, name: str, hours: np.ndarray, moment: int = 0) -> np.ndarray:
        return np.interp(hours % 24, self._patterns[name][2], self._patterns[name][moment])

    def _floor(self, name: str) -> float:
        return _RATIO_FLOOR * self._patterns[name][0].max() + 1e-9

    def _tick(self, calendar: np.ndarray, step: int) -> np.ndarray:
        return (self._clock.day_ticks[calendar[0].astype(int)] + calendar[1] + step).astype(int)

    def _hour(self, calendar: np.ndarray, step: int) -> np.ndarray:
        return self._clock.hours[self._tick(calendar, step)]

    def _mismatch(self, seen: Values, calendar: np.ndarray, step: int) -> np.ndarray:
        accounts = self._task.accounts
        ticks, tables = self._tick(calendar, step), accounts.tables
        gaps = (abs(at(NUMPY, tables[r.name], ticks) - seen[r.name]) / r.scale for r in accounts.observations)
        return sum(gaps, np.zeros(len(ticks)))


def _leads(task: Task, leader: str) -> dict[float, str]:
    """The observations of a value and of its forecasts, by their hours ahead."""
    found = (re.fullmatch(rf"{leader}(?:_in_(\d+)h)?", name) for name in task.observation_names)
    return dict(sorted((float(match[1] or 0), match[0]) for match in found if match))
