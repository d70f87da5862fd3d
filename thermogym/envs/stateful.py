"""What the drivers that keep their own state share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np

from thermogym.envs import driver
from thermogym.envs.batch import Batch, Seeds, Snapshot
from thermogym.envs.linear import LinearModel
from thermogym.physics.values import Values
from thermogym.tasks.research.forecasts import steps_in


class HiddenState(dict[str, Any]):
    """It refuses changes, which would have no effect on the environment. Its copies are plain dicts."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("hidden_state can't be changed. Use reset(options={'state': ...}) or set_state.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class PlannersOutlook(NamedTuple):
    """`start` has the keywords that `reset`'s options changed. `forecast` takes a number of the plant's steps."""

    step_s: float
    start: tuple[tuple[str, Any], ...]
    forecast: Callable[[int], dict[str, np.ndarray]]


class StatefulDriver(driver.Driver):
    _batch: Batch
    _batched = True

    @property
    def progress(self) -> driver.Progress | None:
        return self._batch.progress

    @property
    def hidden_state(self) -> HiddenState:
        """The true state, for tests and plots. A controller that reads it is an oracle."""
        return HiddenState(self._unbatched(self._batch.state))

    def get_state(self) -> Snapshot:
        """All that the future depends on, for `set_state`."""
        return self._batch.snapshot()

    def set_state(self, state: Snapshot, seed: Seeds = None) -> np.ndarray:
        """Go back to a state from `get_state`, and return its observation. A batch also takes one environment's state.

        With a `seed`, the noise and the simulated weather go on differently. In a batch, environment i gets seed + i,
        or the i-th of a list.
        """
        return self._unbatched(self._batch.restore(state, seed))

    def forecast(self, hours: float = 24.0) -> dict[str, np.ndarray]:
        """Prices, carbon, the bands' edges, the weather and the loads, with a value for each step from the coming one.

        A batch has a row for each environment.
        """
        found = self._batch.forecast(steps_in(self.task, hours))
        return self._unbatched(self.task.forecasts.per_decision(found, self.task.repeats))

    def linearize(self, hours: float | None = None, levels: Mapping[str, float] | None = None) -> LinearModel:
        """A linear model of the coming step of the healthy plant, at the true draw and state.

        Slopes are taken at these `levels` of the machines, or else at half of their highest. With `hours`, there is a
        model for each step of `forecast(hours)`, along a first axis. In a batch, the environments come before that.
        """
        return self._batch.linearized(hours, levels, self._batched)

    def outlook_if_showing(self, seen: Values, time_s: float) -> PlannersOutlook | None:
        """What a planner may know of the future, if it is given the readings of these episodes at this time."""
        start = self._batch.start_if_showing(seen, time_s)
        return None if start is None else PlannersOutlook(self.task.plant.step_s, start, self._batch.forecast)

    def _unbatched(self, values: Any) -> Any:
        """An array with an entry for each environment, or a dict of them, as this driver shows it."""
        return values
