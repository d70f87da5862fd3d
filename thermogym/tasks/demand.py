"""The peak of power, and the charge that a tariff puts on it."""

import math
from dataclasses import dataclass

from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.sensors import Reading

PEAK_WINDOW_S = 900.0
MONTH_H = 730.0
BILLED = "billed_peak_w"
"""The state that holds the peak which is paid for. Only in a plan is that ever more than the peak so far."""


@dataclass(frozen=True)
class PeakMeter:
    """The highest mean power over any window, wherever it starts. Its state holds the last few steps' power."""

    window_steps: float

    @property
    def _slots(self) -> list[str]:
        return [f"power_{age}_ago_w" for age in range(1, math.ceil(self.window_steps - 1e-9))]

    def start(self) -> dict[str, Value]:
        return dict.fromkeys([*self._slots, "recent_power_w", "peak_w"], 0.0)

    def step(self, xp: Namespace, state: Values, power_w: Value) -> dict[str, Value]:
        powers_w = [power_w, *(state[slot] for slot in self._slots)]
        total_w = state["recent_power_w"] + power_w
        # A window that is no whole number of steps leaves out part of the first or the last, whichever is lower.
        spare = len(powers_w) - self.window_steps
        mean_w = (total_w - spare * xp.minimum(powers_w[0], powers_w[-1])) / self.window_steps
        after = dict(zip(self._slots, powers_w, strict=False)) | {"recent_power_w": total_w - powers_w[-1]}
        return after | {name: xp.maximum(state[name], mean_w) for name in ("peak_w", BILLED) if name in state}


def peak_reading(typical_power_w: float) -> Reading:
    # Rounded, so that a slightly different fit of the same plant still suits a trained agent.
    scale_w = float(f"{2 * typical_power_w:.2g}")
    return Reading("peak_w", "W", scale_w, scale_w, "highest mean power over 15 minutes so far, which is paid for")
