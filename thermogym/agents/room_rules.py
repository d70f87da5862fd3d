"""The room's baseline. It knows when people come and go, but not the prices or the forecast."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.fridge_rules import calls
from thermogym.agents.tuning import Knob, TunedRule
from thermogym.physics.values import Value

# With these signs, one rule serves a cooler and a heater.
_SIGNS = {"cooling": 1.0, "heating": -1.0}


class RoomThermostat(TunedRule):
    """A programmable thermostat, with one set point while people are in, one while they are out, and an early start.

    A switch with a deadband calls for each control, whose level then rises with the distance from the set point, and
    creeps while that lasts.
    """

    def __init__(self, task: Any, parameters: Mapping[str, Value]) -> None:
        super().__init__(task, parameters)
        self.memory_size = 2 * len(task.controls)

    @property
    def description(self) -> str:  # type: ignore[override]
        settings = ", ".join(f"{name} {value:.2f}" for name, value in self.parameters.items())
        return f"A modulating thermostat with set-back and an early start, tuned on training seeds: {settings}."

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        (low, high), (idle_low, idle_high) = task.bands["indoor_temp"], task.idle_band
        knobs = {"deadband_k": Knob(0.0, (high - low) / 2), "lead_h": Knob(0.0, 1.0), "hours_per_k": Knob(0.0, 2.0)}
        for control in task.controls:
            idle = Knob(low, idle_high) if control.name == "cooling" else Knob(idle_low, high)
            knobs |= {f"{control.name}_setpoint": Knob(low, high), f"{control.name}_idle_setpoint": idle}
        if not all(control.on_off for control in task.controls):
            knobs |= {"least_level": Knob(0.0, 0.6), "gain_per_k": Knob(0.0, 0.6), "creep_per_k": Knob(0.0, 0.3)}
        return knobs

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        seen, knobs = self.task.readings(observations), self.parameters
        levels = {}
        remembered: list[np.ndarray] = []
        for control, was_called, base in zip(self.task.controls, memory[::2], memory[1::2], strict=True):
            excess_k = self._excess_k(seen, control.name)
            # A heater waits while the cooler is called for.
            called = calls(excess_k, knobs["deadband_k"], was_called) & ~np.any(remembered[::2], axis=0)
            level: Value = control.high
            if not control.on_off:
                base = np.clip(base + knobs["creep_per_k"] * excess_k, 0.0, control.high)
                level = np.maximum(base + knobs["gain_per_k"] * excess_k, knobs["least_level"] * control.high + 1e-9)
            levels[control.name] = called * level
            remembered += [called, base]
        return self.task.action(levels), tuple(remembered)

    def _excess_k(self, seen: Mapping[str, Value], name: str) -> np.ndarray:
        """How far the room is beyond the set point, which ramps from the idle one ahead of an arrival."""
        knobs, sign = self.parameters, _SIGNS[name]
        occupied, idle = sign * knobs[f"{name}_setpoint"], sign * knobs[f"{name}_idle_setpoint"]
        slack_k = np.maximum(seen["next_arrival_h"] - knobs["lead_h"], 0.0) / (knobs["hours_per_k"] + 1e-6)
        setpoint = np.where(seen["next_arrival_h"] > 1e-3, np.minimum(occupied + slack_k, idle), occupied)
        return sign * seen["indoor_temp"] - setpoint
