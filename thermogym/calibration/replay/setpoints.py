"""A thermostat's set point over time: its daily schedule, and the days on which somebody moved it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import hour_of_day
from thermogym.physics.thermostat import SLOTS_A_DAY

_CHOICES = 120
# What a change of the set point must explain, in days of rows that wholly contradict the thermostat.
_MOVE_COST_DAYS, _SCHEDULE_COST_DAYS, _SCHEDULE_COST_EACH_DAY = 0.25, 0.1, 0.015
# A probe away from the thermostat's own drifts by less than this with the daily load.
LEAST_CHANGE_K, LEAST_SETBACK_K = 0.5, 0.9
LEAST_DAYS = 3
"""Fewer calendar days show neither a schedule nor a lasting set point."""
STEADY_SHARE = 0.75
"""A steady set point holds on this share of the days on which the machine runs, and throughout the last third."""


class Clues(NamedTuple):
    """Each row says that the set point was at least, or at most, this. NaN says nothing."""

    at_least: np.ndarray
    at_most: np.ndarray
    weight_days: np.ndarray
    running: np.ndarray


class SetPoints(NamedTuple):
    """The latest set point, its daily schedule, the latest rows that had it, and whether it is the log's only one."""

    temp: float
    schedule_k: np.ndarray
    rows: np.ndarray
    steady: bool

    def at(self, times: pd.Series) -> np.ndarray:
        return self.temp + self.schedule_k[_slots(times)]


def learn_setpoints(times: pd.Series, clues: Clues, swing_k: float) -> SetPoints:
    """The piecewise constant set points that contradict the fewest clues. `swing_k` is the size of a usual cycle."""
    days, slots = times.dt.normalize().diff().ne(pd.Timedelta(0)).cumsum().to_numpy() - 1, _slots(times)
    low, high = np.nanquantile(np.concatenate(clues[:2]), [0.002, 0.998])
    choices, spacing_k = np.linspace(low - 0.2, high + 0.2, _CHOICES, retstep=True)
    # The cost of each choice, in each half hour of each day. Far-off rows count no more than those 1 K off.
    cost = np.zeros((days[-1] + 1, SLOTS_A_DAY, _CHOICES))
    for side, bounds in ((1, clues.at_least), (-1, clues.at_most)):
        known, counts = np.isfinite(bounds), np.zeros_like(cost)
        nearest = np.round((bounds[known] - choices[0]) / spacing_k).clip(0, _CHOICES - 1).astype(int)
        np.add.at(counts, (days[known], slots[known], nearest), clues.weight_days[known])
        cost += counts @ np.clip(side * (choices[:, None] - choices) / max(swing_k, 1.0), 0, 1)

    def shifted(by: np.ndarray) -> np.ndarray:
        return np.take_along_axis(cost, (np.arange(_CHOICES) + by[..., None]).clip(0, _CHOICES - 1), axis=2)

    least_change = max(LEAST_CHANGE_K, swing_k / 4) / spacing_k
    least_setback = max(least_change, LEAST_SETBACK_K / spacing_k)
    schedule, active = np.zeros(SLOTS_A_DAY, int), np.bincount(days, clues.running) > 0
    for _ in range(3):
        by_day = _cheapest_path(shifted(schedule[None]).sum(axis=1), _MOVE_COST_DAYS)
        # The last day or two may be a trial, or the plant switched off.
        spans = [_span_until(by_day, last, least_change) for last in reversed(range(len(by_day)))]
        lasting = (span for span in spans if (span & active).sum() >= LEAST_DAYS and active[span][-1])
        recent = next(lasting, np.ones(len(by_day), bool))
        latest = by_day[recent][-1]
        seen = recent if recent.sum() >= LEAST_DAYS else np.ones_like(recent)
        by_slot = shifted((by_day - latest)[:, None])[seen].sum(axis=0)
        change_cost = _SCHEDULE_COST_DAYS + _SCHEDULE_COST_EACH_DAY * seen.sum()
        # The day is a circle, so take the middle one of three.
        path = _cheapest_path(np.tile(by_slot, (3, 1)), change_cost)[SLOTS_A_DAY:-SLOTS_A_DAY]
        schedule = (path - np.bincount(path).argmax()) * (np.ptp(path) >= least_setback and seen.sum() >= LEAST_DAYS)
    same = np.abs(by_day - latest) < least_change
    steady = same[active].mean() >= STEADY_SHARE and same[len(same) * 2 // 3 :].all()
    best = shifted(schedule[None])[recent].sum(axis=(0, 1)).argmin()
    return SetPoints(float(choices[best]), schedule * spacing_k, recent[days], bool(steady))


def _span_until(by_day: np.ndarray, last: int, least_change: float) -> np.ndarray:
    """The days up to `last` since the set point moved."""
    moved = np.flatnonzero(np.abs(by_day[:last] - by_day[last]) >= least_change)
    return (np.arange(len(by_day)) > moved.max(initial=-1)) & (np.arange(len(by_day)) <= last)


def _slots(times: pd.Series) -> np.ndarray:
    return (hour_of_day(times) * SLOTS_A_DAY / 24).astype(int)


def _cheapest_path(cost: np.ndarray, change_cost: float) -> np.ndarray:
    """A choice for each row of `cost`, by Viterbi's algorithm. Where the clues allow a range, it changes least."""
    choices = np.arange(cost.shape[1])
    distance = np.abs(choices[:, None] - choices)
    changes = change_cost * (distance > 0) * (1 + 0.1 * distance / len(choices))
    total, came_from = cost[0], []
    for row in cost[1:]:
        came_from.append((total + changes).argmin(axis=1))
        total = row + (total + changes).min(axis=1)
    path = [int(total.argmin())]
    for before in reversed(came_from):
        path.append(before[path[-1]])
    return np.array(path[::-1])
