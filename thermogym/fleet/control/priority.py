"""The priority stack of Hao, Sanandaji, Poolla and Vincent (2015), *IEEE Trans. Power Systems* 30(1), 189."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.agents.rules.tuning import Knob
from thermogym.fleet.control.steering import PUSHES, Steering, limit_knobs
from thermogym.fleet.control.tuning import FleetRule
from thermogym.fleet.fleet import Fleet
from thermogym.physics.values import Value


class Priority(FleetRule):
    """Those members switch first that are nearest to switching anyway, until the sum is what was asked for.

    Nearness is the shift in set points that it takes, which also suits several compartments and variable speeds.
    """

    summary = "A priority stack, which switches the members that are nearest to switching anyway."

    def __init__(self, fleet: Fleet, parameters: Mapping[str, Value]) -> None:
        super().__init__(fleet, parameters)
        self._steering = Steering(fleet, parameters)

    @classmethod
    def knobs(cls, fleet: Fleet) -> dict[str, Knob]:
        knobs = super().knobs(fleet) | limit_knobs(fleet)
        return {name: knob for name, knob in knobs.items() if fleet.grid.regulated or "_more_if_" not in name}

    def use(self, parameters: Mapping[str, Value]) -> None:
        super().use(parameters)
        self._steering.use(parameters)

    def decide(self, rows: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        grid = self.shared(rows)
        return self.within(rows, memory, self.storing(grid), *self.wanted(grid))

    def within(
        self, rows: np.ndarray, memory: Any, storing: Value, least: Value, most: Value
    ) -> tuple[np.ndarray, Any]:
        """Actions that bring the sum into this range, which is over the fleet's typical power."""
        given = self._steering.given(rows, memory, storing)
        powers_w = self._steering.powers_w(given)
        sums_w, middle, copies = powers_w.sum(axis=-1), len(PUSHES) // 2, np.arange(rows.shape[1])
        typical_w = self.fleet.typical_power_w
        needed_w = np.clip(sums_w[middle], np.ravel(least) * typical_w, np.ravel(most) * typical_w) - sums_w[middle]
        given_shares = np.divide(sums_w - sums_w[middle], needed_w, out=np.zeros_like(sums_w), where=needed_w != 0)
        # The gentlest push that is enough, or else the one that helps most. Some members get the one before it.
        outer = (np.minimum(given_shares, 1.0) - 1e-9 * abs(PUSHES)[:, None]).argmax(axis=0)
        inner = outer - np.sign(outer - middle)
        reached_w = np.cumsum(powers_w[outer, copies] - powers_w[inner, copies], axis=-1)
        counts = abs(reached_w - (needed_w + sums_w[middle] - sums_w[inner, copies])[:, None]).argmin(axis=-1)
        pushed = np.arange(rows.shape[2]) <= counts[:, None]
        return self._steering.actions(given, np.where(pushed, PUSHES[outer, None], PUSHES[inner, None]))
