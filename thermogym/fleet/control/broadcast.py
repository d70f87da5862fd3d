"""A rule that knows only the fleet's summed power, and sends all members the same number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.agents.rules.tuning import Knob
from thermogym.fleet.control.steering import Steering, limit_knobs, saving_sign
from thermogym.fleet.control.tuning import FleetRule
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.grid import FLEET_POWER
from thermogym.physics.values import Value


class Broadcast(FleetRule):
    """A PI loop on the sum gives the chance with which each member moves its set points in this step.

    Members that all obeyed would fall into step. Under `control="broadcast"` they must, so the loop gives the shift.
    """

    summary = "A PI loop on the sum, which broadcasts one number."

    def __init__(self, fleet: Fleet, parameters: Mapping[str, Value]) -> None:
        super().__init__(fleet, parameters)
        self._steering = None if fleet.broadcast else Steering(fleet, parameters)
        if self._steering:
            self.summary += " Each member obeys it with that probability."

    @classmethod
    def knobs(cls, fleet: Fleet) -> dict[str, Knob]:
        gains = dict.fromkeys(("gain", "integral_gain"), Knob(0.0, 5.0, power=3)) | {"leak": Knob(0.0, 1.0, power=2)}
        limits = dict.fromkeys(("most_more", "most_less", *["stored"] * fleet.grid.capped), Knob(0.0, 1.0))
        return super().knobs(fleet) | gains | (limits if fleet.broadcast else limit_knobs(fleet))

    def use(self, parameters: Mapping[str, Value]) -> None:
        super().use(parameters)
        if self._steering:
            self._steering.use(parameters)

    def decide(self, rows: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        (step, integral, recalled), grid, knobs = memory or (0, 0.0, None), self.shared(rows), self.parameters
        least, most = self.wanted(grid)
        # Under a cap alone it may only shed, and with nothing asked it rests.
        lowest, highest = -1.0 * np.isfinite(least), 1.0 * np.isfinite(most)
        excess = np.where(highest, grid[FLEET_POWER] - most, 0.0)
        integral = np.clip((1 - knobs["leak"]) * integral + knobs["integral_gain"] * excess, lowest, highest)
        push, storing = np.clip(integral + knobs["gain"] * excess, lowest, highest), self.storing(grid)
        if self._steering is None:
            usual = -storing * knobs.get("stored", 0.0)
            shift = usual + push * np.where(push > 0, knobs["most_less"] - usual, knobs["most_more"])
            actions = np.clip(saving_sign(self.task) * shift, -1, 1)[..., None].astype(np.float32)
        else:
            obeys = np.random.default_rng(step).random(rows.shape[2]) < abs(push)
            actions, recalled = self._steering.actions(
                self._steering.given(rows, recalled, storing), obeys * np.sign(push)
            )
        return actions, (step + 1, integral, recalled)
