"""The thermostat inside a plant, whose set points are the actions under `actions="setpoint"`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.agents.catalog import rules_of
from thermogym.compiler.quantities import Quantity, value_of
from thermogym.compiler.tracing import Tracer
from thermogym.physics import thermostat
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import SetPoint
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.task import Task

# A set point reaches this share of the band's width beyond it, and at least 1 K, so that a machine can be kept off.
REACH_SHARE = 0.25


class Inside(ABC):
    """It reads the plant's own sensors, with their noise and their faults."""

    setpoints: tuple[SetPoint, ...]
    memory_names: list[str]

    def __init__(self, task: Task) -> None:
        self._task, self._rule = task, rules_of(task.env_id)["thermostat"]
        wait = self._rule.setback_wait
        self.setback_wait: str | None = wait if wait and np.any(task.signals.get(wait, True)) else None

    @abstractmethod
    def levels(self, now: Now, seen: Values, memory: list[Value], setpoints: Values) -> tuple[Values, list[Value]]:
        """Each machine's level, and the next memory."""

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, setpoints: Values, read: Values | None = None
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """Each machine's command, and the thermostat's next state. A planner has its own idea of what is `read`."""
        task, memory = self._task, [state[name] for name in self.memory_names]
        seen = task.observe(xp, episode, state, step) | dict(read or {})
        levels, memory = self.levels(Now(task, episode, step), seen, memory, setpoints)
        commands = {each.name: each.command(as_array(xp, levels.get(each.name, 0.0))) for each in task.controls}
        return {name: plain(each) for name, each in commands.items()}, dict(zip(self.memory_names, memory, strict=True))

    def _setpoint(self, name: str, role: str, sign: float, usual_temp: float, shifts_k: Any = 0.0) -> SetPoint:
        """It spans the band at its widest, and any schedule of shifts from the usual value."""
        task = self._task
        low, high = task.bands.get(role) or next(iter(task.bands.values()))
        reach_k = max(REACH_SHARE * (high - low), 1.0)
        edges = [task.signals.get(f"{role}_{edge}") for edge in ("low", "high")]
        temps = np.hstack(
            [
                low,
                high,
                usual_temp,
                np.add(usual_temp, shifts_k),
                *(edge for edge in edges if isinstance(edge, np.ndarray)),
            ]
        )
        ends = float(temps.min() - reach_k), float(temps.max() + reach_k)
        return SetPoint(f"{name}_setpoint", *ends, role=role, sign=sign, usual_temp=usual_temp)


class _AsLogged(Inside):
    def __init__(self, task: Task, logged: Mapping[str, Any]) -> None:
        super().__init__(task)
        self._logged, self._names = logged, thermostat.memory_names(logged)
        self.memory_names = [f"thermostat_{name}" for name in self._names]
        self.setpoints = tuple(
            self._setpoint(loop["control"], loop["reading"], loop["sign"], loop["setpoint_temp"], loop["schedule_k"])
            for loop in logged["loops"]
        )

    def levels(self, now: Now, seen: Values, memory: list[Value], setpoints: Values) -> tuple[Values, list[Value]]:
        loops = [
            {**loop, "setpoint_temp": setpoint, "schedule_k": np.zeros(1)}
            for loop, setpoint in zip(self._logged["loops"], setpoints.values(), strict=True)
        ]
        # The environment itself cuts a step short that is a defrost in part.
        seen = {**seen, "hour": 0.0, "defrost": now.xp.floor(seen.get("defrost", 0.0))}
        remembered = dict(zip(self._names, memory, strict=True))
        levels, after = thermostat.step(now.xp, {**self._logged, "loops": loops}, remembered, seen, self._task.step_s)
        return levels, [after[name] for name in self._names]


class _Rule(Inside):
    """The plant's rule, untuned. One action stands for all of a loop's set points, such as that for the night."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        rule = self._rule
        self._knobs, self._loops = rule.usual(task), rule.setpoints(task)
        self.memory_names = [f"thermostat_memory_{index}" for index in range(rule(task, self._knobs).memory_size)]
        self.setpoints = tuple(
            self._setpoint(name, role, sign, self._knobs[knobs[0]]) for name, (role, sign, knobs) in self._loops.items()
        )

    def levels(self, now: Now, seen: Values, memory: list[Value], setpoints: Values) -> tuple[Values, list[Value]]:
        xp, knobs = now.xp, dict(self._knobs)
        for (*_, names), setpoint in zip(self._loops.values(), setpoints.values(), strict=True):
            knobs |= dict.fromkeys(names, as_array(xp, setpoint))
        seen = {name: as_array(xp, value) for name, value in seen.items()}
        levels, after = self._rule(self._task, knobs).respond(seen, tuple(as_array(xp, each) for each in memory))
        return {name: plain(level) for name, level in levels.items()}, [plain(each) for each in after]


def thermostat_inside(task: Task) -> Inside:
    logged = task.model.task.get("thermostat")
    return _AsLogged(task, logged) if logged else _Rule(task)


def as_array(xp: Namespace, value: Value) -> Any:
    """Rules are written for NumPy's arrays."""
    return Quantity(xp, value) if isinstance(xp, Tracer) else value


def plain(value: Any) -> Value:
    return (value_of(value) if isinstance(value, Quantity) else value) * 1.0
