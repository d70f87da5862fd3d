"""An unfinished training run, which is kept in one file beside the agent's folder."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from thermogym.agents.network import Layers

Arrays = dict[str, np.ndarray]


@dataclass
class Checkpoint:
    """What was asked for, the validation return at each count of steps, the best policy, and the learner's state.

    The best has the highest return less its `forfeits`, which are for violating more than the thermostat.
    """

    arguments: dict[str, Any]
    returns: dict[int, float] = field(default_factory=dict)
    best: Layers = ()
    learner: Arrays = field(default_factory=dict)
    forfeits: dict[int, float] = field(default_factory=dict)
    keeps_last: bool = False
    format_version: Literal[2] = 2

    @property
    def done(self) -> int:
        return max(self.returns, default=0)

    @property
    def best_steps(self) -> int:
        merits = {done: found - self.forfeits.get(done, 0.0) for done, found in self.returns.items()}
        return self.done if self.keeps_last else max(merits, key=merits.__getitem__)
