"""A thermostat's set point over time: its daily schedule, and the days on which somebody moved it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import hour_of_day
from thermogym.physics.thermostat import SLOTS_A_DAY

_CHOICES = 120
# What a change of the set point must explain, in days of rows that wholly contradict the thermostat.
_MOVE_COST_DAYS, _SCHEDULE_COST_DAYS, _SCHEDULE_COST_EACH_DAY = 0.25, 0.1, 0.015
LEAST_CHANGE_K = 0.5


class Clues(NamedTuple):
    """Each row says that the set point was at least, or at most, this. NaN says nothing."""

    at_least: np.ndarray
    at_most: np.ndarray
    weight_days: np.ndarray


class SetPoints(NamedTuple):
    """The latest set point, its daily schedule, and the rows since it last moved."""

    temp: float
    schedule_k: np.ndarray
    since_moved: np.ndarray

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
    schedule = np.zeros(SLOTS_A_DAY, int)
    for _ in range(3):
        by_day = _cheapest_path(shifted(schedule[None]).sum(axis=1), _MOVE_COST_DAYS)
        recent = np.cumprod(np.abs(by_day - by_day[-1])[::-1] < least_change)[::-1].astype(bool)
        # One or two days can't tell a schedule from chance.
        seen = recent if recent.sum() >= 3 else np.ones_like(recent)
        by_slot = shifted((by_day - by_day[-1])[:, None])[seen].sum(axis=0)
        change_cost = _SCHEDULE_COST_DAYS + _SCHEDULE_COST_EACH_DAY * seen.sum()
        # The day is a circle, so take the middle one of three.
        path = _cheapest_path(np.tile(by_slot, (3, 1)), change_cost)[SLOTS_A_DAY:-SLOTS_A_DAY]
        schedule = (path - np.bincount(path).argmax()) * (np.ptp(path) >= least_change and seen.sum() >= 3)
    latest = _cheapest_path(shifted(schedule[None])[recent].sum(axis=(0, 1))[None], 0.0)[0]
    return SetPoints(float(choices[latest]), schedule * spacing_k, recent[days])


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
