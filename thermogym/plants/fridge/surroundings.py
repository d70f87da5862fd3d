"""What a fridge meets: the room around it, doors and warm food. All of it depends on the seed alone."""

import math
from typing import Any

import numpy as np

from thermogym.data.series import DAY_S
from thermogym.data.usage import events_per_s
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.clock import Clock, at
from thermogym.tasks.disturbances import Events
from thermogym.tasks.keywords import number
from thermogym.tasks.task import Episode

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


class WarmFood:
    """Loads of food, each of which gives up its heat exponentially."""

    def __init__(self, clock: Clock, per_day: float, capacity_w: float) -> None:
        self._kept = math.exp(-clock.step_s / FOOD_COOLING_S)
        first_w = capacity_w * FOOD_CAPACITY_S * (1 - self._kept) / clock.step_s
        self.events = Events("food", clock, events_per_s(number("warm_food_per_day", per_day, 0, 100)), first_w)

    def heat_w(self, xp: Namespace, episode: Episode, last_w: Value, step: Value, tick: Value) -> Value:
        return last_w * self._kept + self.events.amount(xp, episode, step, tick)
