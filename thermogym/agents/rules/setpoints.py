"""The rules under `actions="setpoint"`, for every plant. They steer the thermostat inside it."""

from typing import Any

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule
from thermogym.agents.rules.pid import filtered
from thermogym.agents.rules.tuning import Knob
from thermogym.data.series import HOUR_S
from thermogym.physics.values import Value, Values


class SetPoints(LoopRule):
    """Constant set points. Where the band widens for part of the day, each has a second value for that time, from
    which it ramps back so as to arrive `lead_h` early."""

    summary = "Constant set points, with a setback and an early start where the band moves."
    loop_memory = 0
    task: Any

    @classmethod
    def loops(cls, task: Any) -> dict[str, tuple[float, float]]:
        return {control.name: (control.low, control.high) for control in task.controls}

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        knobs = {name: Knob(*ends) for name, ends in cls.loops(task).items()}
        if task.thermostat.setback_wait:
            knobs |= {f"idle_{name}": knob for name, knob in knobs.items()}
            early_h = 1 + task.step_s / HOUR_S
            knobs |= {
                "lead_h": Knob(0.0, early_h, reach=5 + early_h),
                "hours_per_k": Knob(0.0, 2.0, power=2, reach=8.0),
            }
        return knobs

    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[Value, Memory]:
        """How far to lower the set point, from `least` to `most`, when the reading is this far above its target."""
        return 0 * excess_k, memory

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        levels = {}
        for control in self.task.controls:
            name, target = control.name, knobs[control.name]
            if wait := self.task.thermostat.setback_wait:
                slack_k = np.maximum(seen[wait] - knobs["lead_h"] - 1e-3, 0.0) / (knobs["hours_per_k"] + 1e-6)
                idle = knobs[f"idle_{name}"]
                # Working ahead may go on until the band narrows, as long as it ends within that band.
                low, high = self.task.bands[control.role]
                far = np.clip(idle, low - slack_k, high + slack_k)
                near = np.clip(idle, target - slack_k, target + slack_k)
                target = np.where(seen[wait] > 1e-3, np.where(control.sign * (idle - target) > 0, far, near), target)
            least, most = target - control.high, target - control.low
            trim_k, memories[name] = self.loop(name, knobs, seen[control.role] - target, least, most, memories[name])
            levels[name] = target - trim_k
        return levels


class Cascade(LoopRule):
    """Goes ahead of `SetPoints` among a class's bases. Its set points become targets for the readings."""

    summary = "PID with anti-windup, which trims each set point so that the reading meets a target."
    loop_memory = 2

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        step_h = task.step_s / HOUR_S
        gains = {"p": Knob(0.0, 8.0, power=3), "i_per_h": Knob(0.0, 1 / step_h, power=3)}
        gains["d_h"] = Knob(0.0, 8 * step_h, power=3)
        loops = (name.removesuffix("_setpoint") for name in cls.loops(task))
        return super().knobs(task) | {f"{loop}_{name}": knob for loop in loops for name, knob in gains.items()}

    @classmethod
    def first_guess(cls, task: Any, tuned: dict[str, float]) -> dict[str, tuple[float, float]]:
        """With no gain, it is the thermostat."""
        return dict.fromkeys(cls.knobs(task), (0.0, 0.4)) | super().first_guess(task, tuned)

    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[Value, Memory]:
        (integral_k, filtered_k), step_h, name = memory, self.task.step_s / HOUR_S, name.removesuffix("_setpoint")
        filtered_k, change_k = filtered(filtered_k, excess_k)
        direct_k = knobs[f"{name}_p"] * excess_k + knobs[f"{name}_d_h"] * change_k / step_h
        lowest, highest = np.minimum(integral_k, least - direct_k), np.maximum(integral_k, most - direct_k)
        integral_k = np.clip(integral_k + knobs[f"{name}_i_per_h"] * step_h * excess_k, lowest, highest)
        return np.clip(direct_k + integral_k, least, most), (integral_k, filtered_k)
