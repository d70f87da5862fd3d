"""How plans meet a demand charge.

A running maximum has a corner at every step, on which a descent stalls. So a relaxed plan pays for its peak at the
start, keeps within that as within any other limit, and moves it between rounds until the last watt is worth its price.
The search then starts with that peak paid, and pays exactly for any more.
"""

from typing import Any

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.demand import BILLED
from thermogym.tasks.episode import Episode
from thermogym.tasks.task import Task

# The most that a round moves the peak, as a share of it.
MOST_MOVE = 0.08


def least_peak_w(task: Task, samples: Episode) -> float:
    """The usual peak of the gentlest run that a main machine can make. Putting off the first start can't avoid it."""
    peaks_w = []
    for machine in (each for each in task.machines if each.counts_starts):
        commands = {c.name: c.command(np.array(c.low * (c.name == machine.name))) for c in task.controls}
        state = task.start(NUMPY, samples)
        for step in range(min(max(machine.on_steps, 1), task.episode_steps)):
            state = task.step(NUMPY, samples, state, float(step), commands)[0]
        peaks_w.append(float(np.median(state["peak_w"])))
    return min(peaks_w, default=0.0)


class PaidPeak:
    """Arrays have the episodes last."""

    def __init__(self, dynamics: Dynamics, model: Dynamics) -> None:
        """Guides are made on `dynamics`, and the problems here are on `model`."""
        self._dynamics, self._steered = dynamics, dynamics.steered.index(BILLED)
        self._billed, self._metered = (list(model.after).index(name) for name in (BILLED, "peak_w"))

    def of_guide(self, guide: Any, last_state: np.ndarray) -> np.ndarray:
        """The peak that it paid for. A blind guide has none, and takes the one that it reaches."""
        paid_w = guide.states[self._steered, 0]
        return np.where(paid_w > 0, paid_w, last_state[self._metered])

    def paid(self, problem: Any, peak_w: np.ndarray) -> Any:
        """The problem with this peak paid for, or with the peak so far if that is higher."""
        first, margin = problem.first.copy(), problem.margin.copy()
        # The peak is the last limit. A margin below it would only be paid for and then used.
        margin[-1] = 0.0
        first[self._billed] = np.fmax(peak_w, first[self._billed])
        return problem._replace(first=first, margin=margin)

    def improved(self, guide: Any, share: float) -> np.ndarray:
        """A Newton step. The plan bears this `share` of the charge, and the steps beyond its end bear the rest."""
        at, dynamics = self._steered, self._dynamics
        paid_w, curvature = guide.states[at, 0], guide.curvature[at * (len(guide.slope) + 1), 0]
        slope = share * dynamics.peak_weight_per_w + guide.slope[at, 0]
        most_w = MOST_MOVE * np.maximum(paid_w, dynamics.task.accounts.typical_power_w / 4)
        return paid_w - np.clip(slope / np.maximum(curvature, 1e-30), -most_w, most_w)

    def for_search(self, problem: Any, guide: Any) -> tuple[Any, Any]:
        """The guide's value of a higher peak holds only close by, so the search gets no credit for one."""
        size, at = len(guide.slope), self._steered
        kept = (np.arange(size) != at)[:, None, None]
        gains = guide.gains * np.tile(kept, (len(guide.shares), 1, 1))
        curvature = guide.curvature * (kept[:, None] & kept).reshape(-1, 1, 1)
        blind = guide._replace(gains=gains, slope=guide.slope * kept, curvature=curvature)
        return self.paid(problem, guide.states[at, 0]), blind
