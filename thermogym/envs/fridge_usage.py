"""What a fridge meets: the room around it, doors and warm food. All of it depends on the seed alone."""

import math
from typing import Any

import numpy as np

from thermogym.data.series import DAY_S, Series
from thermogym.data.usage import KITCHEN_HOURS, events_per_s
from thermogym.envs.clock import Clock, at
from thermogym.envs.settings import merged, number
from thermogym.envs.task import Episode
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value

NO_DOORS = {"per_day": 0.0, "open_s": 15.0, "hourly_share": KITCHEN_HOURS}
# Assumed, in terms of the nominal cooling capacity so that they suit any size of plant.
OPEN_DOOR_CAPACITIES = 2.0
FOOD_CAPACITY_S = 600.0
FOOD_COOLING_S = 2700.0


class Ambient:
    """A daily wave about a level that wanders from one day to the next."""

    def __init__(self, clock: Clock, pattern: dict[str, Any]) -> None:
        self.mean = number("ambient mean", pattern["mean"], -60, 70)
        swing_k = number("ambient daily_swing_k", pattern["daily_swing_k"], 0, 50)
        peak_hour = number("ambient peak_hour", pattern["peak_hour"])
        sd_k = number("ambient day_sd_k", pattern["day_sd_k"], 0, 20)
        self._wave = self.mean + swing_k * np.cos((clock.hours - peak_hour) * (2 * np.pi / 24))
        self._day = clock.times_s // DAY_S
        # Blending two midnights' levels by cosine and sine keeps the spread the same at every hour.
        self._weights = [sd_k * wave(clock.hours * (np.pi / 48)) for wave in (np.cos, np.sin)]

    def temp(self, xp: Namespace, episode: Episode, tick: Value) -> Value:
        day = at(xp, self._day, tick)
        levels = (at(xp, w, tick) * episode.normal("ambient", day + ahead) for ahead, w in enumerate(self._weights))
        return sum(levels, at(xp, self._wave, tick))


class Events:
    """Random arrivals, at most one a step. Where more are due, one larger event stands for them."""

    def __init__(self, stream: str, clock: Clock, per_s: Series, size: float) -> None:
        self._stream, self._size, self._due = stream, size, clock.table(per_s) * clock.step_s

    def amount(self, xp: Namespace, episode: Episode, step: Value, tick: Value) -> Value:
        if not self._due.any():
            return 0.0
        due = at(xp, self._due, tick)
        return xp.where(episode.uniform(self._stream, step) < due, xp.maximum(due, 1.0) * self._size, 0.0)


def door_events(clock: Clock, doors: dict[str, Any], extra_per_day: float) -> Events:
    """Each amount is the share of the step for which the door stands open."""
    doors = merged("doors", doors, NO_DOORS)
    per_day = number("doors per_day", doors["per_day"], 0) + number("extra_doors_per_day", extra_per_day, 0)
    open_s = number("doors open_s", doors["open_s"], 0)
    if np.shape(doors["hourly_share"]) != (24,):
        raise InputError("doors hourly_share must have 24 numbers, one for each hour from midnight.")
    shares = [number("doors hourly_share", share, 0) for share in doors["hourly_share"]]
    if not sum(shares):
        raise InputError("doors hourly_share can't be all zero. For no openings, pass doors=None.")
    if per_day * open_s * max(shares) / sum(shares) > 3600 * (1 + 1e-9):
        raise InputError(f"{per_day:g} openings a day of {open_s:g} s each don't fit into the busiest hour.")
    # An opening longer than a step is spread over several, so the door is open as long in all.
    pieces = max(open_s / clock.step_s, 1.0)
    return Events("door", clock, events_per_s(per_day * pieces, shares), open_s / pieces / clock.step_s)


class WarmFood:
    """Loads of food, each of which gives up its heat exponentially."""

    def __init__(self, clock: Clock, per_day: float, capacity_w: float) -> None:
        self._kept = math.exp(-clock.step_s / FOOD_COOLING_S)
        first_w = capacity_w * FOOD_CAPACITY_S * (1 - self._kept) / clock.step_s
        self._events = Events("food", clock, events_per_s(number("warm_food_per_day", per_day, 0, 100)), first_w)

    def heat_w(self, xp: Namespace, episode: Episode, last_w: Value, step: Value, tick: Value) -> Value:
        return last_w * self._kept + self._events.amount(xp, episode, step, tick)
