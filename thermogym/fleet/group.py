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
from thermogym.tasks import make_task
from thermogym.tasks.sensors import Reading
from thermogym.tasks.task import Task

# This many other plants live through the first day, once or more. Each member takes over the parameters and the
# state of one of them two hours before its end, and so gets a phase of its own. They also give the baseline, which thus
# knows no member's luck.
FORERUNNERS, OWN_HOURS = 1024, 2.0
# A model's usual episode is several times as long as its stored heat lasts.
SETTLING_SHARE = 0.25
# Stepping by these shares spreads any number of members evenly, with the first in the middle.
_SIZE_STEP, _SHIFT_STEP = math.sqrt(2) - 1, (math.sqrt(5) - 1) / 2
Forerunners = tuple[np.ndarray, dict[str, np.ndarray]]
"""Their parameters and keys, and their state."""


def member_seeds(seed: int, places: np.ndarray, stream: str = "member") -> np.ndarray:
    """The first member plays the episode that a single plant would. Fleets of other seeds share none."""
    key = noise.episode_key(np, np.array([seed], np.uint32))
    seeds = noise.random_bits(np, key, noise.stream_number(stream), places)
    return np.where((places == 0) & (stream == "member"), np.uint32(seed), seeds)


class Group:
    """They are the fleet's members in `places`. `tuned` is the thermostat, on the plant or on a whole day of it."""

    def __init__(self, plant: Task, tuned: TunedRule, grid: Grid, places: range, readings: Sequence[Reading]) -> None:
        self.plant, self.places, self.rows, settings = plant, places, slice(places.start, places.stop), grid.settings
        self.thermostat, self._tuned, self._settings = type(tuned)(plant, tuned.parameters), tuned, settings
        sizes, self._shares = ((0.5 + np.arange(len(places)) * step) % 1 for step in (_SIZE_STEP, _SHIFT_STEP))
        self.sizes, self.shifts_k = 1 + settings.size_spread * (2 * sizes - 1), self._shifts_k(self._shares)
        self._days = math.ceil(SETTLING_SHARE * make_task(plant.env_id, model=plant.model).settings.episode_hours / 24)
        carried = self._settling.names if settings.steady_start else ()
        self.member = Member(self.thermostat, settings.control == "broadcast", readings, carried)
        self.member.episode_steps = grid.steps

    def episode(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, Forerunners]:
        """Each member's seed, its draw, and its column of parameters and key. Then the others as the episode starts."""
        seeds, places = member_seeds(seed, np.arange(self.places.start, self.places.stop)), np.arange(FORERUNNERS)
        their_seeds = member_seeds(seed, places, f"forerunner {self.places.start}")
        their_shifts_k = self._shifts_k((places + 0.5) / FORERUNNERS)
        theirs, draws = self._given(seed, their_seeds, np.ones(FORERUNNERS), their_shifts_k)
        if not self._settings.steady_start:
            given, draws = self._given(seed, seeds, self.sizes, self.shifts_k)
            return seeds, draws, given, (theirs, {})
        day, state = range(self.plant.clock.whole_steps(DAY_S)), dict[str, np.ndarray]()
        own = day[-self.plant.clock.whole_steps(OWN_HOURS * HOUR_S) :]
        for left in reversed(range(self._days)):
            others = self._settling.begin(_with_new_luck(theirs), state).run(day if left else day[: own.start])
            state = others.state
        parents = (self._shares * FORERUNNERS).astype(int)
        given = theirs.take(parents, axis=1)
        given[-4], given[-3], given[-1] = self.sizes, self.shifts_k, noise.episode_key(np, ~seeds)
        state = self._settling.begin(given, {name: row[parents] for name, row in state.items()}).run(own).state
        given = np.vstack([given[:-1], *state.values(), noise.episode_key(np, seeds)])
        return seeds, draws[parents], given, (_with_new_luck(theirs), others.run(own).state)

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
        return Cycling(self.thermostat)

    @cached_property
    def _settling(self) -> Cycling:
        """Faults begin within the episode, so the plants are healthy before it."""
        rule, task = self._tuned, self._tuned.task
        if task.settings.faults:
            return Cycling(type(rule)(task.with_keywords(faults={}), rule.parameters))
        return self._cycling if task.episode_steps == self.plant.episode_steps else Cycling(rule)


def _with_new_luck(given: np.ndarray) -> np.ndarray:
    """It changes the keys in place. The same shocks on day after day would add up in a slow load."""
    given[-1] = noise.episode_key(np, given[-1].astype(np.uint32))
    return given
