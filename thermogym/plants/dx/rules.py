"""Rules for staging DX units. All set the temperature back between shifts, and pull it down ahead of them."""

from typing import Any, ClassVar

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule, calls, demand_knobs, demand_limit
from thermogym.agents.rules.schedule import urges
from thermogym.agents.rules.tuning import Knob, TunedRule
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value, Values
from thermogym.tasks.accounts import LOOK_AHEAD_HOURS
from thermogym.tasks.episode import at

# Near 25 °C, air holds this much more water for each kelvin.
SATURATION_PER_K = 0.06


def _setback_knobs(task: Any) -> dict[str, Knob]:
    low, high = task.bands["indoor_temp"]
    knobs = {
        "shift_setpoint": Knob(low, high),
        "idle_setpoint": Knob(low, task.idle_limit),
        "pulldown_k_per_h": Knob(1.0, 40.0),
    }
    if task.humidity_weight:
        drier = Knob(task.rh_limit - 8, task.rh_limit + 5)
        knobs |= {
            "shift_rh": drier,
            "idle_rh": Knob(drier.low, drier.high + 5),
            "overcool_k_per_rh": Knob(-0.5, 0.3),
        }
    return knobs


def _excess_k(seen: Values, knobs: Values) -> np.ndarray:
    """With a humidistat, damp air moves the set point: down to dry the air, or up to lower its relative humidity."""
    ahead = knobs["shift_setpoint"] + knobs["pulldown_k_per_h"] * seen["next_shift_h"]
    idle = np.minimum(ahead, knobs["idle_setpoint"])
    resting, temp = seen["next_shift_h"] > 1e-3, seen["indoor_temp"]
    excess_k = temp - np.where(resting, idle, knobs["shift_setpoint"])
    if "shift_rh" not in knobs:
        return excess_k
    # Cooling raises the relative humidity before it dries, so the humidistat goes by what that is at the set point.
    rh = seen["indoor_rh"] * np.exp(SATURATION_PER_K * (temp - knobs["shift_setpoint"]))
    damp = rh - np.where(resting, knobs["idle_rh"], knobs["shift_rh"])
    return excess_k + knobs["overcool_k_per_rh"] * np.maximum(damp, 0.0)


class FixedFan(TunedRule):
    """Each unit has a switch of its own, set a little above that of the unit before."""

    summary = "Each unit on or off at full fan, with staggered set points."

    def __init__(self, task: Any, parameters: Values) -> None:
        super().__init__(task, parameters)
        self.memory_size = len(task.controls)

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        low, high = task.bands["indoor_temp"]
        return _setback_knobs(task) | {"deadband_k": Knob(0.0, high - low), "stagger_k": Knob(0.0, (high - low) / 2)}

    def respond(self, seen: Values, memory: Memory) -> tuple[Values, Memory]:
        knobs, count = self.parameters, len(memory)
        excess_k = _excess_k(seen, knobs)
        called = tuple(
            calls(excess_k - knobs["stagger_k"] * (index - (count - 1) / 2) * 3 / count, knobs["deadband_k"], was)
            for index, was in enumerate(memory)
        )
        return {c.name: c.high * on for c, on in zip(self.task.controls, called, strict=True)}, called


class Sequencer(LoopRule):
    """Lead/lag staging. The call for airflow follows the temperature, and creeps while that is outside the deadband.

    A lag unit joins when those that run would pass `stage_up` of full airflow, and leaves a margin below that. They
    share the call, each on the fan step nearest to what the others leave, and at no less than `least_fan`.
    """

    summary = "Lead/lag staging with a deadband, whose units share the airflow in fan steps."
    own_memory, setback_wait = 1, "next_shift_h"
    scheduled: ClassVar = {"coast": ("shift_setpoint", "_per_k"), "charge": ("shift_setpoint",)}

    @classmethod
    def moves(cls, task: Any, mode: str, name: str) -> bool:
        """The set point between shifts moves too, if a high price or a cap ever comes then."""
        if name != "idle_setpoint":
            return super().moves(task, mode, name)
        ticks = np.flatnonzero(task.clock.in_episodes(task.shifts.wait_h) > 1e-3)
        seen = {key: at(NUMPY, table, ticks) for key, table in (task.accounts.tables | task.power_cap.signals).items()}
        return any(np.any(urges(task, seen, hours)[mode] > 1e-6) for hours in LOOK_AHEAD_HOURS)

    @classmethod
    def loops(cls, task: Any) -> dict[str, tuple[float, float]]:
        return {"airflow": task.bands["indoor_temp"]}

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        staging = {
            "deadband_k": Knob(0.0, 2.0),
            "gain_per_k": Knob(0.0, 0.12),
            "creep_per_k": Knob(0.0, 0.12),
            "stage_up": Knob(0.05, 1.0),
            "stage_margin": Knob(0.0, 0.5, reach=1.0),
            "least_fan": Knob(0.0, 1.0),
        }
        return _setback_knobs(task) | staging | demand_knobs(task)

    @classmethod
    def usual(cls, task: Any) -> dict[str, float]:
        """Units join late and leave late, so that they seldom cycle."""
        staging = {"stage_up": 0.75, "stage_margin": 0.4, "least_fan": 0.0}
        return super().usual(task) | staging | {"gain_per_k": 0.07, "creep_per_k": 0.05}

    def loop(
        self, name: str, knobs: Values, excess_k: Value, least: Value, most: Value, memory: Memory
    ) -> tuple[np.ndarray, Memory]:
        beyond_k = excess_k - np.clip(excess_k, -knobs["deadband_k"] / 2, knobs["deadband_k"] / 2)
        limit = demand_limit(knobs, excess_k)
        base = np.clip(memory[0] + knobs["creep_per_k"] * beyond_k, 0, limit)
        return most * np.clip(base + knobs["gain_per_k"] * excess_k, 0, limit), (base,)

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        controls, (running,) = self.task.controls, memories["own"]
        # The call is in units at full airflow.
        count, least = len(controls), np.maximum(knobs["least_fan"], controls[0].low / controls[0].high)
        call, memories["airflow"] = self.loop(
            "airflow", knobs, _excess_k(seen, knobs), least, count, memories["airflow"]
        )
        stages = call / knobs["stage_up"]
        running = np.clip(np.clip(running, np.ceil(stages - knobs["stage_margin"]), np.ceil(stages)), 0, count)
        levels, left = {}, call * controls[0].high
        for index, control in enumerate(controls):
            share = np.maximum(left / np.maximum(running - index, 1), knobs["least_fan"] * control.high + 1e-9)
            levels[control.name] = control.nearest(share * (index < running))
            left = left - levels[control.name]
        memories["own"] = (running,)
        return levels


RULES = {"thermostat": Sequencer, "fixed": FixedFan}
