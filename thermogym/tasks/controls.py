"""How an action becomes the level at which a machine runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thermogym.errors import InputError
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.keywords import interval

# Just inside the running range, and still there after rounding to float32.
_NUDGE = 1e-6


@dataclass(frozen=True)
class Control:
    """One actuator. It is off, at level 0, or runs at a level from `low` to `high`.

    Its continuous action means off up to `threshold`, and rises from `low` there to `high` at 1.
    """

    name: str
    low: float
    high: float
    discrete_steps: int = 3

    @property
    def usual(self) -> float:
        """Its level where none is given."""
        return 0.0

    @staticmethod
    def within(logged: Mapping[str, Any], given: Any) -> "Control":
        """A model's control. Its levels may be narrowed, but not widened: the log says nothing about others."""
        low, high = interval(f"The range of {logged['name']}", given, *logged["range"])
        if "steps" not in logged:
            return Control(logged["name"], low, high)
        if not (steps := [step for step in logged["steps"] if low <= step <= high]):
            raise InputError(f"The range of {logged['name']} holds none of its steps, {logged['steps']}.")
        return SteppedControl.of(logged["name"], steps)

    @property
    def on_off(self) -> bool:
        return self.low == self.high

    @property
    def threshold(self) -> float:
        return 0.0 if self.on_off else -0.5

    @property
    def levels(self) -> np.ndarray:
        """The levels that discrete actions choose from, off first."""
        return np.append(0.0, np.linspace(self.low, self.high, 1 if self.on_off else self.discrete_steps))

    def wanted(self, xp: Namespace, command: Value) -> Value:
        """1 if the command asks it to run, else 0."""
        return xp.switch(command - self.threshold)

    def running_level(self, xp: Namespace, command: Value) -> Value:
        """The level if it runs. Told to stop while it must run on, it runs at its lowest."""
        if self.on_off:
            return self.high
        slope = (self.high - self.low) / (1 - self.threshold)
        return self.low + (xp.clip(command, self.threshold, 1.0) - self.threshold) * slope

    def command(self, level: ArrayLike) -> np.ndarray:
        """The continuous action for a level. Any level above 0 runs, at the nearest level that it can."""
        level = np.multiply(level, np.float64(1.0))
        share = 1.0 if self.on_off else np.clip((level - self.low) / (self.high - self.low), _NUDGE, 1.0)
        return np.where(level > 0, self.threshold + share * (1 - self.threshold), -1.0)

    def level(self, command: Any) -> np.ndarray:
        """The inverse of `command`."""
        return self.wanted(NUMPY, command) * self.running_level(NUMPY, command)

    def choice(self, level: ArrayLike) -> np.ndarray:
        """The position in `levels` for a level. Any level above 0 runs."""
        running = self.levels[1:]
        return np.where(np.greater(level, 0), 1 + np.searchsorted((running[1:] + running[:-1]) / 2, level), 0)

    def nearest(self, level: ArrayLike) -> np.ndarray:
        """That entry of `levels`."""
        return np.interp(self.choice(level), np.arange(len(self.levels)), self.levels)


@dataclass(frozen=True)
class SteppedControl(Control):
    """An actuator with a few fixed `steps`. Each takes an equal share of the continuous action's running range."""

    steps: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, steps: Sequence[float]) -> "SteppedControl":
        rising = tuple(sorted(set(map(float, steps))))
        return cls(name, rising[0], rising[-1], len(rising), rising)

    @property
    def levels(self) -> np.ndarray:
        return np.array([0.0, *self.steps])

    @property
    def _width(self) -> float:
        return (1 - self.threshold) / len(self.steps)

    def running_level(self, xp: Namespace, command: Value) -> Value:
        return xp.stairs(np.array(self.steps), self.threshold + np.arange(1, len(self.steps)) * self._width, command)

    def command(self, level: ArrayLike) -> np.ndarray:
        choice = self.choice(level)
        return np.where(choice > 0, self.threshold + (choice - 0.5) * self._width, -1.0)


@dataclass(frozen=True)
class SetPoint(Control):
    """A thermostat's set point, which the action moves from `low` at −1 to `high` at 1.

    It holds the sensor `role`, by heating if `sign` is 1 and by cooling if that is −1.
    """

    role: str = ""
    sign: float = -1.0
    usual_temp: float = 0.0

    @property
    def usual(self) -> float:
        return self.usual_temp

    @property
    def threshold(self) -> float:
        return -1.0

    def level(self, command: Any) -> np.ndarray:
        return self.running_level(NUMPY, command)

    def command(self, level: ArrayLike) -> np.ndarray:
        return np.clip((np.multiply(level, np.float64(1.0)) - self.low) * (2 / (self.high - self.low)) - 1, -1.0, 1.0)


@dataclass(frozen=True)
class ByLevel(Control):
    """Its command is the step's mean level. Between 0 and `low` that is a relaxation: it runs for part of the step."""

    @staticmethod
    def of(control: Control) -> "ByLevel":
        return ByLevel(control.name, max(control.low, control.high / 1e4), control.high)

    def wanted(self, xp: Namespace, command: Value) -> Value:
        return xp.minimum(command / self.low, 1.0)

    def running_level(self, xp: Namespace, command: Value) -> Value:
        return self.high if self.on_off else xp.maximum(command, self.low)
