"""What the drivers that keep their own state share."""

from typing import Any, NoReturn

import numpy as np

from thermogym.envs import driver
from thermogym.envs.batch import Batch, Seeds, Snapshot


class HiddenState(dict[str, Any]):
    """It refuses changes, which would have no effect on the environment. Its copies are plain dicts."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("hidden_state can't be changed. Use reset(options={'state': ...}) or set_state.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class StatefulDriver(driver.Driver):
    _batch: Batch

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

    def _unbatched(self, values: Any) -> Any:
        """An array with an entry for each environment, or a dict of them, as this driver shows it."""
        return values
