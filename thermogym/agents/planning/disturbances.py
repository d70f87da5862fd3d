"""What each plant meets by chance, and which observations tell of it. Planning knows nothing else about a plant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value
from thermogym.plants.dx.task import DXTask
from thermogym.plants.fridge.task import FridgeTask
from thermogym.tasks.task import Episode


@dataclass(frozen=True)
class Disturbance:
    """The function `slot` of `owner`, a part of a task, gives its value in a step.

    It departs from its daily pattern as the one that it `follows` does, which is observed: by the same difference or,
    if `proportional`, the same ratio. Past the last forecast, that fades over `memory_h`. One that follows nothing
    comes as events, without warning.
    """

    name: str
    owner: Any
    slot: str
    follows: str | None = None
    memory_h: float = 48.0
    proportional: bool = False

    @property
    def _functions(self) -> dict[str, Callable[..., Value]]:
        return self.owner if isinstance(self.owner, dict) else vars(self.owner)

    def sample(self, episode: Episode, steps: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        function = self._functions.get(self.slot) or getattr(self.owner, self.slot)
        values = function(NUMPY, episode, ticks) if self.follows else function(NUMPY, episode, steps, ticks)
        return np.broadcast_to(values, ticks.shape)

    def replace(self, value: Value) -> None:
        self._functions[self.slot] = lambda *_: value


def disturbances(task: Any) -> list[Disturbance]:
    if isinstance(task, FridgeTask):
        return [
            Disturbance("ambient_temp", task.ambient, "temp", "ambient_temp"),
            Disturbance("door", task.doors, "amount"),
            Disturbance("food", task.food.events, "amount"),
        ]
    sunny = partial(Disturbance, follows="solar", memory_h=12.0, proportional=True)
    weather = [
        Disturbance("outdoor_temp", task.outdoors, "temp", "outdoor_temp"),
        Disturbance("outdoor_dew_point", task.outdoors, "dew_point", "outdoor_dew_point"),
        sunny("solar", task.outdoors, "solar"),
    ]
    if isinstance(task, DXTask):
        process = Disturbance("process_w", task.shifts, "sensible_w", "process_w", 4.0, proportional=True)
        return [*weather, process, Disturbance("door", task.doors, "amount")]
    faces = [sunny(f"sun on {name}", task.zone.sun, name) for name in task.zone.sun]
    return [*weather, Disturbance("sky_temp", task.outdoors, "sky_temp", "outdoor_temp"), *faces]
