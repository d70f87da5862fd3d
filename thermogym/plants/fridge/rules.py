"""Rules for the fridge. They work from what each control drives, so they suit any fitted model."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.agents.rules.loops import calls
from thermogym.agents.rules.thermostat import Thermostat, switch_knobs
from thermogym.agents.rules.tuning import Knob
from thermogym.physics.values import Value, Values

PAPER_DEADBAND_K = {"fresh": 2.0, "freezer": 3.0}


class FridgeThermostat(Thermostat):
    """Each compartment has a switch that calls for the compressor, at a speed of its own, and for its fan.

    A fan or valve has one level while its compartment calls, and another while it doesn't. A heater has its own switch,
    and waits while the compressor is called for.
    """

    summary = "Set points, deadbands and fixed speeds."
    scheduled: ClassVar = {"coast": ("_setpoint", "_for_"), "charge": ("_setpoint", "_for_", "_called")}

    def __init__(self, task: Any, parameters: Mapping[str, Value]) -> None:
        super().__init__(task, parameters)
        self._zones, self._duties = _zones(task), _duties(task)

    @classmethod
    def loops(cls, task: Any) -> dict[str, tuple[float, float]]:
        loops = {zone: task.bands[f"{zone}_temp"] for zone in _zones(task)}
        return loops | ({"heating": loops[_zones(task)[0]]} if "heater" in _duties(task).values() else {})

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        zones, duties = _zones(task), _duties(task)
        knobs: dict[str, Knob] = {}
        for zone in zones:
            knobs |= switch_knobs(zone, *task.bands[f"{zone}_temp"])
        for control in task.controls:
            name, duty, span = control.name, duties[control.name], (control.low, control.high)
            if duty == "heater":
                knobs |= switch_knobs("heating", *task.bands[f"{zones[0]}_temp"])
            if duty in ("compressor", "heater"):
                served = zones if duty == "compressor" else ["heating"]
                knobs |= {f"{name}_for_{each}": Knob(*span) for each in served if not control.on_off}
            else:
                # Which way a valve points is the log's convention, so either way is as likely.
                knobs[f"{name}_called"] = Knob(*span, off_share=0.5 if duty == "valve" else 0.1)
                knobs[f"{name}_idle"] = Knob(*span, off_share=0.5)
        return knobs

    @classmethod
    def usual(cls, task: Any) -> dict[str, float]:
        """Fans run, and the valve opens, only while their compartment calls."""
        knobs, duties = super().usual(task), _duties(task)
        for control in (each for each in task.controls if f"{each.name}_called" in knobs):
            on = duties[control.name] != "valve" or _valve_opens_at_1(task)
            knobs |= {f"{control.name}_called": control.high * on, f"{control.name}_idle": control.high * (not on)}
        return knobs

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        zones, controls = self._zones, {self._duties[control.name]: control for control in self.task.controls}

        def asked(loop: str, duty: str, excess_k: Value) -> np.ndarray:
            most = controls[duty].high
            speed = np.maximum(knobs.get(f"{controls[duty].name}_for_{loop}", most), 1e-9)
            level, memories[loop] = self.loop(loop, knobs, excess_k, speed, most, memories[loop])
            return level

        cooling = {z: asked(z, "compressor", seen[f"{z}_temp"] - knobs[f"{z}_setpoint"]) for z in zones}
        compressor = reduce(np.maximum, cooling.values())
        levels: dict[str, Value] = {}
        for name, duty in self._duties.items():
            if duty == "compressor":
                levels[name] = compressor
            elif duty == "heater":
                shortfall_k = knobs["heating_setpoint"] - seen[f"{zones[0]}_temp"]
                levels[name] = asked("heating", duty, shortfall_k) * (compressor == 0)
            else:
                called = compressor if duty == "fans" else cooling[zones[0] if duty == "valve" else duty]
                levels[name] = np.where(called > 0, knobs[f"{name}_called"], knobs[f"{name}_idle"])
        return levels


class PaperAppliance(Agent):
    """The appliance of Yoo (2024), *Machines* 12(1), 12, at full speed and untuned.

    The freezer alone switches the compressor, and the fan runs with it. The fresh-food fan or the valve is the damper,
    which opens while that compartment is warm. The paper's 4 and −18 °C lie three quarters of the way up the default
    bands, and so do the set points on any other. The deadbands are assumed. A heater mirrors the cooling switch.
    """

    description = "The source paper's appliance: the coldest compartment switches everything, at full speed. Not tuned."

    def __init__(self, task: Any) -> None:
        super().__init__(task)
        self._zones, self._duties = _zones(task), _duties(task)
        self.memory_size = len(self._zones) + 1
        self._switches = {}
        for zone in self._zones:
            low, high = task.bands[f"{zone}_temp"]
            self._switches[zone] = (low + 3 * high) / 4, min(PAPER_DEADBAND_K[zone], (high - low) / 2)
        self._valve_opens_at_1 = _valve_opens_at_1(task)

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        seen, first = self.task.readings(observations), self._zones[0]
        cooling = {
            zone: calls(seen[f"{zone}_temp"] - setpoint, deadband_k, called)
            for (zone, (setpoint, deadband_k)), called in zip(self._switches.items(), memory, strict=False)
        }
        running = cooling[self._zones[-1]]
        setpoint, deadband_k = self._switches[first]
        heating_setpoint = sum(self.task.bands[f"{first}_temp"]) - setpoint
        heating = calls(heating_setpoint - seen[f"{first}_temp"], deadband_k, memory[-1]) & ~cooling[first]
        damper = running & cooling[first]
        by_duty = {first: damper, "valve": damper == self._valve_opens_at_1, "heater": heating}
        levels = {c.name: c.high * by_duty.get(self._duties[c.name], running) for c in self.task.controls}
        return self.task.action(levels), (*cooling.values(), heating)


def _zones(task: Any) -> list[str]:
    """The compartments, warmest first."""
    return list(task.equations.compartments)


def _valve_opens_at_1(task: Any) -> bool:
    return bool(np.median(task.model.draws.get(f"{_zones(task)[0]}_valve_share", 1.0)) >= 0.5)


def _duties(task: Any) -> dict[str, str]:
    """What each control is for: `compressor`, `heater`, a compartment whose fan it is, `fans` for both, or `valve`."""
    duties = {}
    for name, drives in ((machine.name, machine.drives) for machine in task.machines):
        fans = [each.removesuffix("_fan") for each in drives if each.endswith("_fan")]
        main = [each for each in ("compressor", "heater") if each in drives]
        duties[name] = (main or (["fans"] if len(fans) > 1 else fans) or ["valve"])[0]
    return duties


RULES = {"thermostat": FridgeThermostat, "paper": PaperAppliance}
