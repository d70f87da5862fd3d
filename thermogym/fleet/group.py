"""The members of a fleet that have one model, and how their episodes start."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from thermogym.agents.rules.tuning import TunedRule
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.envs import driver
from thermogym.fleet.cycling import Cycling
from thermogym.fleet.grid import Grid
from thermogym.fleet.member import Member
from thermogym.physics import noise
from thermogym.tasks.sensors import Reading

# This many other plants live through the first day, once or more. Each member takes over from one of them two hours
# before midnight, and so gets a phase of its own. They also give the baseline, which thus knows no member's luck.
FORERUNNERS, OWN_HOURS = 1024, 2.0
# Stepping by these shares spreads any number of members evenly, with the first in the middle.
_SIZE_STEP, _SHIFT_STEP = math.sqrt(2) - 1, (math.sqrt(5) - 1) / 2
Forerunners = tuple[np.ndarray, np.ndarray | None]
"""Their parameters and keys, and their state."""


def member_seeds(seed: int, places: np.ndarray, stream: str = "member") -> np.ndarray:
    """The first member plays the episode that a single plant would. Fleets of other seeds share none."""
    key = noise.episode_key(np, np.array([seed], np.uint32))
    seeds = noise.random_bits(np, key, noise.stream_number(stream), places)
    return np.where((places == 0) & (stream == "member"), np.uint32(seed), seeds)


class Group:
    """They are the fleet's members in `places`."""

    def __init__(
        self, thermostat: TunedRule, grid: Grid, places: range, readings: Sequence[Reading], days: int
    ) -> None:
        self.thermostat, self.plant, self.places, self._settings = thermostat, thermostat.task, places, grid.settings
        settings, self._days, self.rows = grid.settings, days, slice(places.start, places.stop)
        sizes, self._shares = ((0.5 + np.arange(len(places)) * step) % 1 for step in (_SIZE_STEP, _SHIFT_STEP))
        self.sizes, self.shifts_k = 1 + settings.size_spread * (2 * sizes - 1), self._shifts_k(self._shares)
        carried = self._cycling.names if settings.steady_start else ()
        self.member = Member(thermostat, settings.control == "broadcast", readings, carried)
        self.member.episode_steps = grid.steps

    def episode(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, Forerunners]:
        """Each member's seed, its draw, and its column of parameters and key. Then the others as the episode starts."""
        seeds = member_seeds(seed, np.array(self.places))
        given, draws = self._given(seed, seeds, self.sizes, self.shifts_k)
        clock = self.plant.clock
        day = range(clock.whole_steps(DAY_S))
        own = day[-clock.whole_steps(OWN_HOURS * HOUR_S) :]
        places = np.arange(FORERUNNERS)
        their_seeds = member_seeds(seed, places + self.places.start * FORERUNNERS, "forerunner")
        their_shifts_k = self._shifts_k((places + 0.5) / FORERUNNERS)
        theirs = self._given(seed, their_seeds, np.ones(FORERUNNERS), their_shifts_k)[0]
        if not self._settings.steady_start:
            return seeds, draws, given, (theirs, None)
        others = self._cycling.begin(theirs)
        for _ in range(self._days - 1):
            others.run(day)
        taken_over = others.run(day[: own.start]).state[:, (self._shares * FORERUNNERS).astype(int)]
        state = self._cycling.begin(given, taken_over).run(own).state
        given = np.vstack([given[:-1], state, given[-1]])
        return seeds, draws, given, (theirs, others.run(own).state)

    def baseline_w(self, others: Forerunners) -> np.ndarray:
        """What the members would draw in each step if they were like the others, under their thermostats."""
        return self.sizes.sum() * self._cycling.begin(*others).mean_power_w(range(self.member.episode_steps))

    def _given(
        self, site_seed: int, seeds: np.ndarray, sizes: np.ndarray, shifts_k: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        keys, draws = driver.keys_and_draws(self.plant, seeds, None)
        site_keys = noise.episode_key(np, np.full_like(seeds, site_seed))
        params = self.plant.parameters.rows(keys, draws, self.plant.parameters.changes)
        return np.vstack([params, sizes, shifts_k, site_keys, keys]), draws

    def _shifts_k(self, shares: np.ndarray) -> np.ndarray:
        return self._settings.setpoint_spread_k * (2 * shares - 1)

    @cached_property
    def _cycling(self) -> Cycling:
        """Faults begin within the episode, so the plants are healthy before it."""
        plant = self.plant.with_keywords(faults={}) if self.plant.settings.faults else self.plant
        return Cycling(type(self.thermostat)(plant, self.thermostat.parameters))
