"""What lies ahead where a planner has no forecast: from the observations, the timetable and the daily pattern."""

import re

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.errors import InputError
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Values
from thermogym.tasks import Disturbance
from thermogym.tasks.episode import Episode, at
from thermogym.tasks.research.forecasts import daily_patterns
from thermogym.tasks.task import Task

# Assumed: the share of a disturbance's variance that is left once the one that it follows is known.
UNEXPLAINED_SHARE = 0.1


class Forecaster:
    """A calendar is an array with a column for each episode, and a row for each of `choices`: the random whole numbers
    that the observations give away."""

    def __init__(self, task: Task, samples: Episode) -> None:
        self._task, self._clock, self._all = task, task.clock, task.disturbances
        self.choices = ("start day", "start hour", *(f"{timer.name} phase" for timer in task.timers))
        self._patterns = daily_patterns(task, samples, task.episode_steps)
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

    def require_on_time(self, seen: Values) -> None:
        """Refuse first observations whose clock is sound, but shows a time at which no episode of the task starts."""
        shown = seen["hour_cos"] + 1j * seen["hour_sin"]
        hours = np.unique(self._hour(self._starts, 0).round(6))
        apart = abs(shown - np.exp(hours[:, None] * 1j * np.pi / 12)).min(axis=0)
        if (abs(abs(shown) - 1) < 1e-6).all() and apart.max() > 1e-4:
            raise InputError(
                f"mpc was made for episodes from hour {hours[0]:g}, but is first asked at hour "
                f"{np.angle(shown[apart.argmax()]) * 12 / np.pi % 24:.3g}. Make it with this environment, or with that "
                "start_hour, and pass its state on from an episode's first step."
            )

    def ahead(
        self, seen: Values, calendar: np.ndarray, step: int, count: int, told: Values | None = None
    ) -> dict[str, np.ndarray]:
        """The calendar, the step, and all that is uncertain in the next `count` steps, unless a forecast `told` it."""
        expected = self.timing(calendar, step, count) | dict(told or {})
        now_h, steps = self._hour(calendar, step), np.arange(float(count))[:, None]
        leads_h, forecasts = steps[:, 0] * (self._task.step_s / HOUR_S), self._task.forecasts
        for name in [name for name in forecasts.uncertain if name not in expected]:
            if name in forecasts.day_ahead:
                expected[name] = forecasts.published(NUMPY, name, self._tick(calendar, step), steps) + 0 * steps
                continue
            pattern, each = self._patterns[name], self._all[name]
            expected[name] = pattern.mean(now_h + leads_h[:, None])
            if each.follows:
                expected[name] = pattern.departed(NUMPY, expected[name], self._departure(each, seen, now_h, leads_h))
        return expected

    def timing(self, calendar: np.ndarray, step: int, count: int) -> dict[str, np.ndarray]:
        return dict(zip(self.choices, calendar, strict=True)) | {"step": step + np.arange(float(count))[:, None]}

    def spreads(self, calendar: np.ndarray, step: int) -> dict[str, np.ndarray]:
        """The standard deviation, before the step, of each disturbance that is not observed by then."""
        return {
            name: np.sqrt(self._patterns[name].variance(self._hour(calendar, step)) * share)
            for name, each in self._all.items()
            if (share := UNEXPLAINED_SHARE * (each.follows != name) if each.follows else 1.0)
        }

    def _departure(self, each: Disturbance, seen: Values, now_h: np.ndarray, leads_h: np.ndarray) -> np.ndarray:
        """Straight lines between what is observed and forecast, and then fading."""
        leader = str(each.follows)
        told, pattern = self._told[leader], self._patterns[leader]
        departure = np.zeros((len(leads_h), len(now_h)))
        for (lead_h, name), corner in zip(told.items(), np.eye(len(told)), strict=True):
            own = pattern.departure(seen[name], pattern.mean(now_h + lead_h), each.proportional)
            departure += np.interp(leads_h, list(told), corner)[:, None] * own
        return departure * np.exp(-np.maximum(leads_h - max(told), 0.0) / each.memory_h)[:, None]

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
    found = (re.fullmatch(rf"{leader}(?:_in_([\d.]+)h)?", name) for name in task.observation_names)
    return dict(sorted((float(match[1] or 0), match[0]) for match in found if match))
