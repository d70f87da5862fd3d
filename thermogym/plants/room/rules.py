"""The room's rules. They know when people come and go, but not the forecast."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule, calls, demand_knobs, demand_limit
from thermogym.agents.rules.tuning import Knob
from thermogym.physics.values import Value, Values
from thermogym.plants.room.physics.fitted import SIGNS
from thermogym.plants.room.smrnn_agents import GuardedSmRNN, PaperSmRNN


class RoomThermostat(LoopRule):
    """A programmable thermostat, with one set point while people are in, one while they are out, and an early start.

    A switch with a deadband calls for each control, whose level then rises with the distance from the set point, and
    creeps while that lasts.
    """

    summary = "A thermostat with an early start, and a second set point, higher or lower, for the empty room."
    loop_memory, setback_wait = 2, "next_arrival_h"
    scheduled: ClassVar = {"coast": ("_setpoint",), "charge": ("_setpoint", "least_level")}

    @classmethod
    def loops(cls, task: Any) -> dict[str, tuple[float, float]]:
        return dict.fromkeys(task.action_names, task.bands["indoor_temp"])

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        (low, high), idle = task.bands["indoor_temp"], Knob(*task.idle_band)
        knobs = {"deadband_k": Knob(0.0, (high - low) / 2), "lead_h": Knob(0.0, 1.0), "hours_per_k": Knob(0.0, 2.0)}
        for control in task.controls:
            knobs |= {f"{control.name}_setpoint": Knob(low, high), f"{control.name}_idle_setpoint": idle}
        if not all(control.on_off for control in task.controls):
            knobs |= {"least_level": Knob(0.0, 0.6), "gain_per_k": Knob(0.0, 0.6), "creep_per_k": Knob(0.0, 0.3)}
            knobs |= demand_knobs(task)
        if not task.fitted:
            return knobs
        # A fitted room may have a heated floor, or equipment that takes the whole night to catch up.
        reach = {"deadband_k": high - low, "lead_h": 6.0, "hours_per_k": 8.0}
        reach |= {"least_level": 1.0, "gain_per_k": 3.0, "creep_per_k": 1.0}
        return {name: replace(knob, reach=reach.get(name)) for name, knob in knobs.items()}

    @classmethod
    def usual(cls, task: Any) -> dict[str, float]:
        """Gentle enough that a light room settles and doesn't cycle."""
        return super().usual(task) | {"least_level": 0.2, "gain_per_k": 0.2, "creep_per_k": 0.08}

    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[np.ndarray, Memory]:
        called = calls(excess_k, knobs["deadband_k"], memory[0])
        most = most * demand_limit(knobs, excess_k)
        base = np.clip(memory[1] + knobs.get("creep_per_k", 0.0) * excess_k, 0.0, most)
        level = np.minimum(base + knobs.get("gain_per_k", 0.0) * excess_k, most)
        return called * np.maximum(level, least), (called, base)

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        levels: dict[str, Value] = {}
        for control in self.task.controls:
            name, most = control.name, control.high
            least = most if control.on_off else knobs["least_level"] * most + 1e-9
            level, memories[name] = self.loop(
                name, knobs, self._excess_k(seen, knobs, name), least, most, memories[name]
            )
            # A heater waits while the cooler is called for.
            levels[name] = level * (sum(levels.values()) == 0)
        return levels

    def _excess_k(self, seen: Values, knobs: Values, name: str) -> np.ndarray:
        """How far the room is beyond the set point, which ramps from the idle one into the band as people near."""
        sign = -SIGNS[name]  # so that one rule serves a cooler and a heater
        occupied, idle = sign * knobs[f"{name}_setpoint"], sign * knobs[f"{name}_idle_setpoint"]
        slack_k = np.maximum(seen["next_arrival_h"] - knobs["lead_h"], 0.0) / (knobs["hours_per_k"] + 1e-6)
        far_edge = min(sign * edge for edge in self.task.bands["indoor_temp"])
        idle = np.maximum(np.minimum(occupied + slack_k, idle), far_edge - slack_k)
        setpoint = np.where(seen["next_arrival_h"] > 1e-3, idle, occupied)
        return sign * seen["indoor_temp"] - setpoint


RULES = {"thermostat": RoomThermostat, "smrnn": GuardedSmRNN, "smrnn-paper": PaperSmRNN}
