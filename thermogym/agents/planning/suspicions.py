"""What a controller may know of a task's faults: the ranges that the keyword declares, but no episode's own values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermogym.data.series import DAY_S
from thermogym.tasks.research.faults import SIZE_CHOICES, Fault
from thermogym.tasks.sensors import Sensor
from thermogym.tasks.task import Task


class Suspicions:
    """Each bias, drift and loss of capacity is an unknown that is 0 until it changes. Tables are [decision, unknown].

    A machine that is late or stuck is not foreseen, nor is a fault of a reading that is no `Sensor`.

    Attributes:
        plant: The task to plan with. Its only faults are capacities, which are inputs of its model.
        names: The unknowns. A sensor's is its error, and a machine's is the name of that input.
        centres: The value of each name while all is well.
        units: What one unit of the unknown adds to that.
        ends: The least and the most that each can be.
        changes: The chance that it has changed since the last decision, and that change's mean and variance.
        shown: How much each sensor reads too high for one unit of each unknown, as [sensor, unknown].
        noise: The variance that faults add to each reading, as [decision, sensor].
        holds: Whether each sensor may repeat its last reading in place of a new one.
    """

    def __init__(self, task: Any) -> None:
        plant: Task = task.plant
        sensors = [plant.faults.of_sensors.get(each.name, []) for each in plant.sensors if isinstance(each, Sensor)]
        weak = {name: _of_kind(faults, "capacity") for name, faults in plant.faults.of_machines.items()}
        free = {name: [{"capacity": {"uniform": [0, 1]}}] * len(faults) for name, faults in weak.items() if faults}
        self.plant = plant.with_keywords(faults=free) if plant.settings.faults else plant
        errors = [fault for faults in sensors for fault in _of_kind(faults, "bias", "drift")]
        inputs = [fault.name for faults in self.plant.faults.of_machines.values() for fault in faults]
        self.names = [fault.name for fault in errors] + inputs
        self.centres = np.array([0.0] * len(errors) + [SIZE_CHOICES - 1.0] * len(inputs))
        self.units = np.maximum(self.centres, 1.0)
        unknowns = [*errors, *(fault for faults in weak.values() for fault in faults)]
        self.shown = np.array([[fault in faults for fault in unknowns] for faults in sensors], float)
        self.holds = np.array([bool(_of_kind(faults, "stuck", "dropout")) for faults in sensors])

        steps = np.arange(task.episode_steps + 1.0) * task.repeats
        self.changes, self.ends = np.zeros((3, len(steps), len(unknowns))), np.zeros((len(unknowns), 2))
        for at, fault in enumerate(unknowns):
            low, high = np.subtract(fault.ends or (), fault.kind == "capacity")
            mean, variance, chances = (low + high) / 2, (high - low) ** 2 / 12, np.diff(_begun(fault, steps), prepend=0)
            if fault.kind == "drift":
                # It is taken as a random walk that has the same mean and spread at all times.
                step_days = task.step_s / DAY_S
                age = step_days * np.append(0, chances.cumsum().cumsum()[:-1])
                square = step_days * np.cumsum(age + np.append(0, age[:-1]))
                means, spreads = mean * age, (variance + mean**2) * square - (mean * age) ** 2
                found: Any = 1.0, np.diff(means, prepend=0), np.maximum(np.diff(spreads, prepend=0), 0.0)
                low, high = np.multiply((low, high), step_days * task.episode_steps)
            else:
                found = chances, mean, variance
            self.changes[..., at], self.ends[at] = np.broadcast_arrays(*found), (min(low, 0), max(high, 0))
        self.noise = np.zeros((len(steps), len(sensors)))
        for at, faults in enumerate(sensors):
            for fault in _of_kind(faults, "noise"):
                self.noise[:, at] += _begun(fault, steps) * np.mean(fault.ends or ()) ** 2


def _of_kind(faults: Sequence[Fault], *kinds: str) -> list[Fault]:
    return [fault for fault in faults if fault.kind in kinds]


def _begun(fault: Fault, steps: np.ndarray) -> np.ndarray:
    """The chance that it has begun by each of these steps."""
    first, last = fault.steps
    return np.clip((steps - first + 1) / (last - first + 1), 0.0, 1.0)
