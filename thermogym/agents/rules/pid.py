"""PID control in place of any thermostat's loops."""

from typing import Any

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule, calls, demand_knobs, demand_limit
from thermogym.agents.rules.tuning import Knob
from thermogym.physics.values import Value, Values

# The settings of the thermostats' own loops.
_REPLACED = ("deadband_k", "gain_per_k", "creep_per_k")
# The share of each new reading in the filtered one that the derivative acts on.
_FILTER_SHARE = 0.5


def filtered(before_k: Value, excess_k: Value) -> tuple[Value, Value]:
    """The filtered excess, and its change in this step."""
    # Memory starts at 0, and then there is no slope to see yet.
    change_k = np.where(before_k == 0, 0.0, _FILTER_SHARE * (excess_k - before_k))
    return excess_k - change_k * (1 / _FILTER_SHARE - 1), change_k


class PID(LoopRule):
    """Goes ahead of a plant's thermostat among a class's bases.

    The output is a share of the highest level. Below the least level, and so always on on/off equipment, it is met by
    time-proportioning: the machine starts and stops as the work that it owes passes ± half of `cycle_h`.
    """

    summary = "PID with anti-windup, and time-proportioning below the lowest speed."
    loop_memory = 4

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        knobs = {name: knob for name, knob in super().knobs(task).items() if not name.endswith(_REPLACED)}
        step_h = task.step_s / 3600
        for name, (low, high) in cls.loops(task).items():
            width_k = max(high - low, 0.5)
            knobs |= {
                f"{name}_p_per_k": Knob(0.0, 10 / width_k, power=3),
                f"{name}_i_per_kh": Knob(0.0, 1.5 / width_k / step_h, power=3),
                f"{name}_d_h": Knob(0.0, 4 * step_h, power=2),
                f"{name}_cycle_h": Knob(0.0, 12 * step_h, power=2),
            }
        return knobs | demand_knobs(task)

    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[np.ndarray, Memory]:
        (integral, filtered_k, owed_h, running), step_h = memory, self.task.step_s / 3600
        filtered_k, change_k = filtered(filtered_k, excess_k)
        direct = knobs[f"{name}_p_per_k"] * (excess_k + knobs[f"{name}_d_h"] * change_k / step_h)
        # Anti-windup: the integral moves only until the output reaches its limit.
        limit = demand_limit(knobs, excess_k)
        lowest, highest = np.minimum(integral, -direct), np.maximum(integral, limit - direct)
        integral = np.clip(np.clip(integral + knobs[f"{name}_i_per_kh"] * step_h * excess_k, lowest, highest), 0, 1)
        demand, cycle_h = np.clip(direct + integral, 0, limit), knobs[f"{name}_cycle_h"]
        share = np.maximum(demand, least / most)
        owed_h = owed_h + demand * step_h
        running = calls(owed_h - share * step_h / 2, cycle_h, running)
        return running * share * most, (integral, filtered_k, owed_h - running * share * step_h, running)
