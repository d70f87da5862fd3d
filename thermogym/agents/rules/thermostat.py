"""The thermostat of a plant that brings none of its own."""

from typing import Any, ClassVar

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule, calls
from thermogym.agents.rules.tuning import Knob
from thermogym.errors import InputError
from thermogym.physics.values import Value, Values


class Thermostat(LoopRule):
    """Each machine that `heats` or `cools` a band has a switch, with a set point, a deadband and a running level."""

    summary = "A set point, a deadband and a running level for each machine."
    scheduled: ClassVar = {"coast": ("_setpoint",), "charge": ("_setpoint", "_level")}

    @classmethod
    def loops(cls, task: Any) -> dict[str, tuple[float, float]]:
        loops = {each.name: task.bands[each.heats or each.cools] for each in task.machines if each.heats or each.cools}
        if not loops:
            raise InputError("The thermostat needs a machine that declares the band which it heats or cools.")
        return loops

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        knobs: dict[str, Knob] = {}
        for name, band in cls.loops(task).items():
            control = task.controls[task.action_names.index(name)]
            knobs |= switch_knobs(name, *band)
            knobs |= {} if control.on_off else {f"{name}_level": Knob(control.low, control.high)}
        return knobs

    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[np.ndarray, Memory]:
        called = calls(excess_k, knobs[f"{name}_deadband_k"], *memory)
        return called * least, (called,)

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        levels = {}
        for machine in (each for each in self.task.machines if each.name in memories):
            name, most = machine.name, machine.control.high
            above_k = seen[str(machine.heats or machine.cools)] - knobs[f"{name}_setpoint"]
            excess_k, least = -above_k if machine.heats else above_k, np.maximum(knobs.get(f"{name}_level", most), 1e-9)
            levels[name], memories[name] = self.loop(name, knobs, excess_k, least, most, memories[name])
        return levels


def switch_knobs(name: str, low: float, high: float) -> dict[str, Knob]:
    """A set point may lie beyond the band, which takes that switch out of play."""
    width_k = max(high - low, 0.5)
    return {
        f"{name}_setpoint": Knob(low - width_k / 8, high + width_k / 8),
        f"{name}_deadband_k": Knob(0.0, 0.75 * width_k, reach=width_k),
    }
