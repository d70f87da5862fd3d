"""The factory's day: its shifts and their process load, which depends on the seed alone."""

from typing import Any

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S
from thermogym.physics.values import Value
from thermogym.tasks.disturbances import Disturbance
from thermogym.tasks.episode import Now
from thermogym.tasks.keywords import daily_window
from thermogym.tasks.timing.clock import Clock

# Assumed, for three of the paper's units. Each shift of each day has a level of its own within its range.
IDLE_LOAD_W, FIRST_SHIFT_W, SECOND_SHIFT_W = 20e3, (55e3, 82e3), (40e3, 65e3)
IDLE_LATENT_W, LATENT_PER_SENSIBLE = 5e3, 0.16
RAMP_S = 1800.0
FLUTTER, FLUTTER_S = 0.06, 1200.0
# Assumed: a day ahead, the production plan misses by a tenth, which is about the spread of a shift's level.
PLAN_ERROR = 0.02


class Shifts:
    """Two shifts that split the working hours. Machines take half an hour to start and to wind down."""

    def __init__(self, clock: Clock, hours: Any, size: float) -> None:
        working = daily_window("shift_hours", hours)
        (self.first, self.last), self._size = map(float, hours), size
        self.scored, self.wait_h = clock.touches(working), (self.first - clock.hours) % 24 * (clock.table(working) <= 0)
        middle = (self.first + self.last) / 2
        self._shifts = []
        for window, (low_w, high_w) in (((self.first, middle), FIRST_SHIFT_W), ((middle, self.last), SECOND_SHIFT_W)):
            middles_s = clock.times_s + clock.step_s / 2
            share = daily_window("shift_hours", window).mean(middles_s - max(RAMP_S, clock.step_s), middles_s)
            day = (middles_s - window[0] * HOUR_S) // DAY_S - clock.times_s[0] // DAY_S + 1
            self._shifts.append((share * size, day, low_w - IDLE_LOAD_W, high_w - low_w))
        self._spell = np.arange(len(clock.times_s)) * clock.step_s // FLUTTER_S
        self.hourly_share = np.diff(np.clip(np.arange(25), self.first, self.last)).tolist()

    @property
    def process(self) -> Disturbance:
        return Disturbance(
            self.sensible_w, "process_w", memory_h=4.0, proportional=True, foreseen=self._planned_w, error=PLAN_ERROR
        )

    def sensible_w(self, now: Now) -> Value:
        flutter = 1 - FLUTTER + 2 * FLUTTER * now.episode.uniform("load flutter", now.at(self._spell))
        return self._planned_w(now) * flutter

    def _planned_w(self, now: Now) -> Value:
        shifts_w = sum(
            now.at(share) * (least_w + range_w * now.episode.uniform(f"shift {index}", now.at(day)))
            for index, (share, day, least_w, range_w) in enumerate(self._shifts)
        )
        return IDLE_LOAD_W * self._size + shifts_w

    def latent_w(self, sensible_w: Value) -> Value:
        return (IDLE_LATENT_W - LATENT_PER_SENSIBLE * IDLE_LOAD_W) * self._size + LATENT_PER_SENSIBLE * sensible_w
