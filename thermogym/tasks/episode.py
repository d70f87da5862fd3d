"""One episode's draw and noise, and all that a task can know of one of its steps."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from thermogym.compiler.tracing import Tracer
from thermogym.data.series import HOUR_S
from thermogym.physics import noise
from thermogym.physics.values import Namespace, Value, Values

# Parameters that only a fleet's members have.
SITE_KEY, BAND_SHIFT = "site_key", "band_shift_k"


def compact(table: np.ndarray) -> np.ndarray:
    """A table that never changes needs one entry."""
    return table if np.ptp(table) else table[:1]


def at(xp: Namespace, table: np.ndarray, index: Value) -> Value:
    return float(table[0]) if len(table) == 1 else xp.lookup(table, index)


class Fork(NamedTuple):
    """From `step` on, chance follows another `key`. `gaps` keep the disturbances that last from jumping there."""

    key: Value
    step: Value
    gaps: Values


class Episode(NamedTuple):
    """What stays fixed through an episode: a draw of the parameters, and the key to its noise."""

    xp: Namespace
    params: Values
    key: Value
    fork: Fork | None = None

    def uniform(self, stream: str, counter: Value = None) -> Value:
        """A number in [0, 1). The counter, a step or a day, must not depend on actions."""
        return self.xp.uniform(*self._hashed(stream, counter))

    def normal(self, stream: str, counter: Value = None) -> Value:
        return self.xp.normal(*self._hashed(stream, counter))

    def entry(self, stream: str, count: int) -> Value:
        """As `integer`, for the place at which the episode enters a stored random signal."""
        return self.xp.integer(*self._hashed(stream, count))

    def _hashed(self, stream: str, counter: Value) -> tuple[Value, int, Value]:
        """What is drawn once, with no counter, is part of the episode. The rest is chance, which a fork changes."""
        key = self.fork.key if self.fork and counter is not None else self.key
        return key, noise.stream_number(stream), 0 if counter is None else counter

    def integer(self, stream: str, count: int) -> Value:
        """One of 0 … count − 1, once an episode."""
        return self.xp.integer(self.key, noise.stream_number(stream), count) if count > 1 else 0.0

    def one_of(self, stream: str, pools: Sequence[np.ndarray]) -> Value:
        """An entry of the pool for the seed's use: training, validation or test."""
        if all(pool is pools[0] for pool in pools):
            return at(self.xp, pools[0].astype(float), self.integer(stream, len(pools[0])))
        picks = [at(self.xp, pool.astype(float), self.integer(stream, len(pool))) for pool in pools]
        use = self.xp.seed_use(self.key)
        return self.xp.where(use < 0.5, picks[0], self.xp.where(use < 1.5, picks[1], picks[2]))


def at_site(episode: Episode) -> Episode:
    """The chance that a fleet's members share: the date, the time and the weather."""
    if SITE_KEY not in episode.params:
        return episode
    key = episode.params[SITE_KEY]
    return episode._replace(key=key.astype(np.uint32) if isinstance(key, np.ndarray) else key)


class Now:
    """One step of an episode. `now["name"]` is the value in it of one of the task's signals or disturbances.

    Attributes:
        xp: The namespace to compute with: `now.xp.exp`, `now.xp.where` and so on.
        params: The episode's draw of the parameters.
        episode: Its noise, as in `now.episode.uniform("start water")`.
        step: The steps taken so far.
    """

    def __init__(self, task: Any, episode: Episode, step: Value, given: Values | None = None) -> None:
        """A planner has its own idea of the disturbances, which is `given`."""
        self.xp, self.params, self.episode, self.step = episode.xp, episode.params, episode, step
        self._task, self._given, self._known = task, given, dict(given or {})

    def __getitem__(self, name: str) -> Value:
        if name not in self._known:
            if each := self._task.disturbances.get(name):
                self._known[name] = self.bridged(name, each.value)
            else:
                signal = self._task.signals[name]
                self._known[name] = self.at(signal) if isinstance(signal, np.ndarray) else signal(self)
        return self._known[name]

    def bridged(self, name: str, signal: "Signal") -> Value:
        """A disturbance's signal, with what is left of its gap at any fork."""
        value, fork = self.at(signal) if isinstance(signal, np.ndarray) else signal(self), self.episode.fork
        if not fork or name not in fork.gaps:
            return value
        hours = (self.step - fork.step) * (self._task.step_s / HOUR_S)
        return self._task.disturbances[name].bridged(self.xp, value, fork.gaps[name], hours)

    @cached_property
    def tick(self) -> Value:
        """Its place in the clock's tables."""
        return self._task.clock.tick(self.xp, self.episode, self.step)

    def at(self, table: np.ndarray) -> Value:
        """This step's entry of a table that has one for each of the clock's ticks."""
        clock = self._task.clock
        # Episodes that start on different days then share one look-up, which is a large part of a compiled step.
        if isinstance(self.xp, Tracer) and clock.repeats_daily(table):
            return at(self.xp, table, clock.tick_from_first_day(self.episode, self.step))
        return at(self.xp, table, self.tick)

    def pick(self, *names: str) -> dict[str, Value]:
        """Several signals or disturbances, by name."""
        return {name: self[name] for name in names}

    def later(self, steps: float = 1.0) -> "Now":
        """A later step of the same episode."""
        return Now(self._task, self.episode, self.step + steps, self._given)


Signal = Callable[[Now], Value]
Signals = Mapping[str, Signal | np.ndarray]
"""Values by time: each a function of `Now`, or a table with an entry for each of the clock's ticks."""
