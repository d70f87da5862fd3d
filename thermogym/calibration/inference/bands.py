"""What a model's errors on its own log say of the width of its bands, and of how rough its loads are.

A model with the wrong structure has only roughly the right spread, and a tempered posterior widens it further.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from thermogym.calibration.inference.forecast import Forecast
from thermogym.calibration.timeline import Timeline

HIDDEN_S, SHOWN_S = 60_000, 15_000
# Errors on fitted data are optimistic, so a band may shrink only so far.
LEAST_SCALE = 0.5
_LONG_LEAD_STEPS, _USUAL_SDS = 30, 3.0
HEAVIEST_TAIL = 0.3
_LEAST_ROUGH_ROWS, _TAIL_SHARES = 200, (0.84, 0.99)
_FLOOR_LOSS = 1.8  # the floor flattens the logarithm of a normal error by this much


def hidden_at(since_s: np.ndarray) -> np.ndarray:
    """Readings are hidden for 1,000 minutes, then shown for 250."""
    return (since_s >= 0) & (since_s % (HIDDEN_S + SHOWN_S) < HIDDEN_S)


@dataclass(frozen=True)
class Misses:
    """Each role's errors along a timeline, in half-widths of the forecast's band. They are open loop where `hidden`."""

    errors: Mapping[str, np.ndarray]
    hidden: np.ndarray
    timeline: Timeline

    @classmethod
    def of(cls, timeline: Timeline, forecaster: Callable[[Timeline], Mapping[str, Forecast]]) -> "Misses":
        hidden = hidden_at(np.cumsum(timeline.step_s) - SHOWN_S)
        shown = replace(timeline, readings={role: np.where(hidden, np.nan, v) for role, v in timeline.readings.items()})
        bands = forecaster(shown).items()
        return cls({role: (timeline.readings[role] - b.mean) / (b.hi - b.mean) for role, b in bands}, hidden, timeline)

    def before(self, progress: float) -> "Misses":
        errors = {role: np.where(self.timeline.progress < progress, e, np.nan) for role, e in self.errors.items()}
        return replace(self, errors=errors)

    def band_scales(self) -> dict[str, list[float]]:
        """The factors that make each role's band cover 95% of the timeline: one step ahead, and open loop."""
        kinds = ~self.hidden, self.hidden
        return {role: [_scale(abs(e[np.isfinite(e) & rows])) for rows in kinds] for role, e in self.errors.items()}

    def roughness(self, role: str) -> dict[str, float]:
        """The parameters of `roughened` that give a load the pattern and the tails of the one-step errors."""
        errors, followed = self.errors[role], ~self.hidden & np.roll(~self.hidden & self.timeline.known, 1)
        rows = followed & np.isfinite(errors) & np.roll(np.isfinite(errors), 1)
        if rows.sum() < _LEAST_ROUGH_ROWS:
            return {}
        errors, angle = errors[rows] - np.median(errors[rows]), self.timeline.inputs["hour"][rows] * (np.pi / 12)
        waves = np.column_stack([np.ones_like(angle), np.cos(angle), np.sin(angle)])
        # The floor tames the logarithm, and the ridge keeps the pattern flat where there are few rows.
        sizes = np.log(abs(errors) + 0.5 * np.mean(abs(errors)))
        _, cos, sin = np.linalg.solve(waves.T @ waves + np.diag([0, 50, 50]), waves.T @ sizes) * _FLOOR_LOSS
        errors = errors / np.exp(waves[:, 1:] @ [cos, sin])
        tails = {}
        for name, side in (("warm_tail", errors), ("cold_tail", -errors)):
            (near, far), (near_z, far_z) = np.quantile(side, _TAIL_SHARES), ndtri(_TAIL_SHARES)
            tail = 2 * np.log(far / near * near_z / far_z) / (far_z**2 - near_z**2)
            tails[name] = float(np.clip(np.nan_to_num(tail), 0, HEAVIEST_TAIL))
        return tails | {"busy_cos": float(cos), "busy_sin": float(sin)}


def _scale(reach: np.ndarray) -> float:
    """How a plant is used changes, so later errors say more about the future: weights halve each quarter back."""
    if not len(reach):
        return 1.0
    weights = 2 ** np.linspace(0, 4, len(reach))
    return max(float(np.quantile(reach, 0.95, weights=weights, method="inverted_cdf")), LEAST_SCALE)


def scaled(
    band: Forecast, scales: Sequence[float], timeline: Timeline, role: str, step_s: float, usual: tuple[float, float]
) -> Forecast:
    """Move from the one-step factor to the open-loop one as the last reading ages.

    The log's errors say nothing of temperatures that it never had, so any move out of its `usual` mean and standard
    deviation is uncertain by its own size.
    """
    clock_s = np.cumsum(timeline.step_s) - timeline.step_s
    read_s = np.maximum.accumulate(np.where(np.isfinite(timeline.readings[role]), clock_s, -np.inf))
    lead_steps = (clock_s - np.append(-np.inf, read_s[:-1])) / step_s
    half_width = (band.hi - band.mean) * np.interp(np.log(lead_steps), [0, np.log(_LONG_LEAD_STEPS)], scales)
    last = pd.Series(timeline.readings[role]).ffill().shift().fillna(usual[0]).to_numpy()
    beyond_k = np.minimum(abs(band.mean - usual[0]) - _USUAL_SDS * usual[1], abs(band.mean - last)).clip(min=0)
    half_width = np.hypot(half_width, beyond_k * (lead_steps > 1.5))
    return Forecast(band.mean, band.mean - half_width, band.mean + half_width)
