"""What the plants' thermostats share: control loops, which `pid` replaces and whose settings `schedule` moves."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.tuning import Knob, TunedRule
from thermogym.physics.values import Value, Values


def calls(excess_k: Value, deadband_k: Value, called: np.ndarray) -> np.ndarray:
    """A switch that closes half a deadband above its set point, and opens as far below.

    >>> calls(np.array([0.6, 0.4, -0.4, -0.6]), 1.0, np.array([0, 0, 1, 1])).tolist()
    [True, False, True, False]
    """
    return excess_k > deadband_k * (0.5 - called)


def demand_knobs(task: Any) -> dict[str, Knob]:
    """Under a demand charge, a rule whose levels follow the temperature gets a demand limiter."""
    if not task.accounts.peak_price_per_w or task.settings.actions == "setpoint":
        return {}
    return {"demand_limit": Knob(0.05, 1.0), "demand_relief_per_k": Knob(0.0, 1.0, power=2)}


def demand_limit(knobs: Values, excess_k: Value) -> Value:
    """The share of its highest level that a loop may ask for. It rises with the distance from the set point."""
    if "demand_limit" not in knobs:
        return 1.0
    return np.minimum(knobs["demand_limit"] + knobs["demand_relief_per_k"] * np.maximum(excess_k, 0.0), 1.0)


class LoopRule(TunedRule):
    """Each loop turns a temperature's distance from its set point into a level. The plant's rule does the rest."""

    loop_memory = 1
    own_memory = 0
    scheduled: ClassVar[dict[str, tuple[str, ...]]] = {"coast": ("setpoint",), "charge": ("setpoint",)}
    """Parts of the names of the settings that `schedule` moves, while prices are high and ahead of a rise."""
    setback_wait: ClassVar[str | None] = None
    """Where the band widens for part of the day: the observed hours until it narrows, 0 while it is narrow."""

    def __init__(self, task: Any, parameters: Mapping[str, Value]) -> None:
        super().__init__(task, parameters)
        self._loops = list(self.loops(task))
        self.memory_size = len(self._loops) * self.loop_memory + self.own_memory

    @classmethod
    @abstractmethod
    def loops(cls, task: Any) -> dict[str, tuple[float, float]]:
        """Each loop's name, and the band that it holds."""

    @classmethod
    def usual(cls, task: Any) -> dict[str, float]:
        """The settings with which it runs inside the plant, under `actions="setpoint"`."""
        knobs = {name: float(knob.value(np.array(0.5))) for name, knob in cls.knobs(task).items()}
        loops = cls.setpoints(task).values()
        for role, sign, names in loops:
            # A heater and a cooler of one band each keep to their own half, or they would work against each other.
            if any(other[:2] == (role, -sign) for other in loops):
                low, high = task.bands[role]
                knobs |= dict.fromkeys(names, (low + high) / 2 - sign * (high - low) / 5)
        return knobs

    @classmethod
    def setpoints(cls, task: Any) -> dict[str, tuple[str, float, list[str]]]:
        """The actions in that mode: the sensor that each holds, 1 if it heats or else −1, and the settings it moves."""
        loops, found = cls.loops(task), {}
        knobs = [name for name in cls.knobs(task) if name.endswith("_setpoint")]
        for loop, band in loops.items():
            heats = loop == "heating" or any(each.name == loop and each.heats for each in task.machines)
            role = (
                f"{loop}_temp" if f"{loop}_temp" in task.bands else next(r for r in task.bands if task.bands[r] == band)
            )
            own = [name for name in knobs if name in (f"{loop}_setpoint", f"{loop}_idle_setpoint")]
            found[loop if own else "heating" if heats else "cooling"] = role, 1.0 if heats else -1.0, own or knobs
        return found

    @classmethod
    def moves(cls, task: Any, mode: str, name: str) -> bool:
        """Whether `schedule` gives this setting a second value for this mode."""
        return any(part in name for part in cls.scheduled[mode])

    @abstractmethod
    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[np.ndarray, Memory]:
        """0, or a level from `least` to `most`, and the loop's next memory."""

    @abstractmethod
    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        """Each control's level. It updates `memories`, which has an entry for each loop and one named `own`."""

    def respond(self, seen: Values, memory: Memory) -> tuple[Values, Memory]:
        size = self.loop_memory
        memories = {name: memory[size * index : size * (index + 1)] for index, name in enumerate(self._loops)}
        memories["own"] = memory[size * len(self._loops) :]
        levels = self.levels(seen, self.parameters, memories)
        return levels, tuple(part for each in memories.values() for part in each)
