"""A task's forecasts of any length, as machine code."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.envs.compile.trace import episode_of
from thermogym.physics.values import Namespace
from thermogym.tasks.episode import Now
from thermogym.tasks.research.forecasts import error_weights
from thermogym.tasks.task import Task

LEAST_REACH_H = 48
_OUTLOOKS: WeakKeyDictionary[Task, dict[int, "Outlook"]] = WeakKeyDictionary()


class Outlook:
    """Its `task` is a healthy copy of a plant's, whose tables go on for so many hours past the end of any episode.

    What is `given` for the episodes is as in `Program`, and steps are the plant's.
    """

    def __init__(self, task: Task, reach_h: int) -> None:
        self.task = task.with_keywords(forecast_hours=[reach_h], faults={}, params={}, param_scale={})
        self._kept: dict[Any, Any] = {}

    def forecast(self, given: np.ndarray, step: int, count: int) -> dict[str, np.ndarray]:
        """As [episode, step]."""
        (found,) = self.kept(_compiled)(given, np.array([float(step)]), leads(self.task.step_s, count)[..., None])
        return dict(zip(self.task.forecasts.names, np.ascontiguousarray(found.swapaxes(1, 2)), strict=True))

    def kept(self, build: Callable[[Task], Any]) -> Any:
        """Something that is compiled from the task, once."""
        if build not in self._kept:
            self._kept[build] = build(self.task)
        return self._kept[build]


def outlook(task: Task, count: int) -> Outlook:
    """One that reaches `count` of the plant's steps ahead."""
    kept, hours = _OUTLOOKS.setdefault(task.plant, {}), count * task.plant.step_s / HOUR_S
    reach_h = LEAST_REACH_H * 2 ** max(math.ceil(math.log2(hours / LEAST_REACH_H)), 0)
    if reach_h not in kept:
        kept[reach_h] = Outlook(task.plant, reach_h)
    return kept[reach_h]


@lru_cache(maxsize=16)
def leads(step_s: float, count: int) -> np.ndarray:
    """A row of the steps ahead, and then their `error_weights`."""
    return np.vstack([np.arange(count), error_weights(np.arange(count) * (step_s / HOUR_S))])


def _compiled(task: Task) -> Any:
    # The JAX driver uses an outlook's task too, and must not need LLVM.
    from thermogym.compiler.broadcasting import Compiled

    return Compiled(partial(_ahead, task))


def _ahead(task: Task, xp: Namespace, given: Any, step: Any, lead: Any) -> list[list[Any]]:
    now = Now(task, episode_of(xp, task, given), step[0])
    return [list(task.forecasts.ahead(now, lead[0], lead[1:]).values())]
