"""Rules for staging DX units. Both set the temperature back between shifts, and pull it down ahead of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.fridge_rules import calls
from thermogym.agents.tuning import Knob, TunedRule
from thermogym.physics.values import Value


class _Scheduled(TunedRule):
    summary: str

    @property
    def description(self) -> str:  # type: ignore[override]
        settings = ", ".join(f"{name} {value:.2f}" for name, value in self.parameters.items())
        return f"{self.summary} Tuned for mean return on training seeds: {settings}."

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        low, high = task.bands["indoor_temp"]
        return {
            "shift_setpoint": Knob(low, high),
            "idle_setpoint": Knob(low, task.idle_limit),
            "pulldown_k_per_h": Knob(1.0, 40.0),
        }

    def _excess_k(self, seen: Mapping[str, Value]) -> np.ndarray:
        knobs = self.parameters
        ahead = knobs["shift_setpoint"] + knobs["pulldown_k_per_h"] * seen["next_shift_h"]
        idle = np.minimum(ahead, knobs["idle_setpoint"])
        return seen["indoor_temp"] - np.where(seen["next_shift_h"] > 1e-3, idle, knobs["shift_setpoint"])


class FixedFan(_Scheduled):
    """Each unit has a switch of its own, set a little above that of the unit before."""

    summary = "Each unit on or off at full fan, with staggered set points."

    def __init__(self, task: Any, parameters: Mapping[str, Value]) -> None:
        super().__init__(task, parameters)
        self.memory_size = len(task.controls)

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        low, high = task.bands["indoor_temp"]
        return super().knobs(task) | {"deadband_k": Knob(0.0, high - low), "stagger_k": Knob(0.0, (high - low) / 2)}

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        excess_k, knobs, count = self._excess_k(self.task.readings(observations)), self.parameters, len(memory)
        called = tuple(
            calls(excess_k - knobs["stagger_k"] * (index - (count - 1) / 2) * 3 / count, knobs["deadband_k"], was)
            for index, was in enumerate(memory)
        )
        return self.task.action({c.name: c.high * on for c, on in zip(self.task.controls, called, strict=True)}), called


class Sequencer(_Scheduled):
    """Lead/lag staging. The call for airflow follows the temperature, and creeps while that is outside the deadband.

    A lag unit joins when those that run would pass `stage_up` of full airflow, and leaves a margin below that. They
    share the call, each on the fan step nearest to what the others leave, and at no less than `least_fan`.
    """

    summary = "Lead/lag staging with a deadband, whose units share the airflow in fan steps."
    memory_size = 2

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        return super().knobs(task) | {
            "deadband_k": Knob(0.0, 2.0),
            "gain_per_k": Knob(0.0, 0.12),
            "creep_per_k": Knob(0.0, 0.12),
            "stage_up": Knob(0.05, 1.0),
            "stage_margin": Knob(0.0, 0.5),
            "least_fan": Knob(0.0, 1.0),
        }

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        (base, running), knobs, controls = memory, self.parameters, self.task.controls
        excess_k, count = self._excess_k(self.task.readings(observations)), len(controls)
        beyond_k = excess_k - np.clip(excess_k, -knobs["deadband_k"] / 2, knobs["deadband_k"] / 2)
        base = np.clip(base + knobs["creep_per_k"] * beyond_k, 0, 1)
        call = count * np.clip(base + knobs["gain_per_k"] * excess_k, 0, 1)
        stages = call / knobs["stage_up"]
        running = np.clip(running, np.ceil(stages - knobs["stage_margin"]), np.ceil(stages)).clip(0, count)
        levels, left, steps = {}, call * controls[0].high, controls[0].levels
        for index, control in enumerate(controls):
            share = np.maximum(left / np.maximum(running - index, 1), knobs["least_fan"] * control.high + 1e-9)
            levels[control.name] = steps[control.choice(share * (index < running))]
            left = left - levels[control.name]
        return self.task.action(levels), (base, running)
