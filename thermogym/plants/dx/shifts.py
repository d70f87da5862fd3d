"""The factory's day: its shifts, their process load, and any cap on power. The load depends on the seed alone."""

from typing import Any

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.clock import Clock, at
from thermogym.tasks.keywords import interval, merged, number
from thermogym.tasks.task import Episode

# Assumed, for three of the paper's units. Each shift of each day has a level of its own within its range.
IDLE_LOAD_W, FIRST_SHIFT_W, SECOND_SHIFT_W = 20e3, (55e3, 82e3), (40e3, 65e3)
IDLE_LATENT_W, LATENT_PER_SENSIBLE = 5e3, 0.16
RAMP_S = 1800.0
FLUTTER, FLUTTER_S = 0.06, 1200.0
CAP_NOTICE_H = 2


def daily_window(name: str, hours: Any) -> Series:
    """1 from the first hour to the second, and 0 for the rest of the day."""
    first, last = interval(name, hours, 0, 24)
    if first == last:
        raise InputError(f"{name} must end after it begins, not {hours!r}.")
    return Series.daily({last % 24: 0.0, first: 1.0})


class Shifts:
    """Two shifts that split the working hours. Machines take half an hour to start and to wind down."""

    def __init__(self, clock: Clock, hours: Any, size: float) -> None:
        working = daily_window("shift_hours", hours)
        (self.first, self.last), self._size = map(float, hours), size
        # A step is scored at its end, so the one that ends as the shifts begin counts too.
        self._occupied = (clock.table(working, clock.step_s + 0.5) > 0).astype(float)
        self._wait_h = (self.first - clock.hours) % 24 * (clock.table(working) <= 0)
        middle = (self.first + self.last) / 2
        self._shifts = []
        for window, (low_w, high_w) in (((self.first, middle), FIRST_SHIFT_W), ((middle, self.last), SECOND_SHIFT_W)):
            middles_s = clock.times_s + clock.step_s / 2
            share = daily_window("shift_hours", window).mean(middles_s - max(RAMP_S, clock.step_s), middles_s)
            day = (middles_s - window[0] * HOUR_S) // DAY_S - clock.times_s[0] // DAY_S + 1
            self._shifts.append((share * size, day, low_w - IDLE_LOAD_W, high_w - low_w))
        self._spell = np.arange(len(clock.times_s)) * clock.step_s // FLUTTER_S

    @property
    def hourly_share(self) -> list[float]:
        return np.diff(np.clip(np.arange(25), self.first, self.last)).tolist()

    def occupied(self, xp: Namespace, tick: Value) -> Value:
        return at(xp, self._occupied, tick)

    def wait_h(self, xp: Namespace, tick: Value) -> Value:
        return at(xp, self._wait_h, tick)

    def sensible_w(self, xp: Namespace, episode: Episode, tick: Value) -> Value:
        shifts_w = sum(
            at(xp, share, tick) * (least_w + range_w * episode.uniform(f"shift {index}", at(xp, day, tick)))
            for index, (share, day, least_w, range_w) in enumerate(self._shifts)
        )
        flutter = 1 - FLUTTER + 2 * FLUTTER * episode.uniform("load flutter", at(xp, self._spell, tick))
        return (IDLE_LOAD_W * self._size + shifts_w) * flutter

    def latent_w(self, sensible_w: Value) -> Value:
        return (IDLE_LATENT_W - LATENT_PER_SENSIBLE * IDLE_LOAD_W) * self._size + LATENT_PER_SENSIBLE * sensible_w


class DemandCap:
    """For some hours of each day, power is to stay within a share of the units' rated power."""

    def __init__(self, clock: Clock, given: Any, rated_power_w: float) -> None:
        cap = merged("demand_cap", given or {"share": 1.0}, {"share": None, "hours": (14, 17)})
        share = number("demand_cap share", cap["share"], 0, 1)
        window = daily_window("demand_cap hours", cap["hours"]) if given else Series.constant(0.0)
        self.cap_w, self.capped = share * rated_power_w, clock.table(window)
        self._seen = {
            "cap_cut": self.capped * (1 - share),
            f"cap_cut_next_{CAP_NOTICE_H}h": clock.table(window, CAP_NOTICE_H * HOUR_S) * (1 - share),
        }

    def excess_w(self, xp: Namespace, tick: Value, power_w: Value) -> Value:
        return at(xp, self.capped, tick) * xp.maximum(power_w - self.cap_w, 0.0)

    def observe(self, xp: Namespace, tick: Value) -> dict[str, Value]:
        return {name: at(xp, table, tick) for name, table in self._seen.items()}
