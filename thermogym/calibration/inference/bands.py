"""Scale a forecast's band to the errors that the fitted log shows.

A model with the wrong structure has only roughly the right spread, and a tempered posterior widens it further.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from thermogym.calibration.inference.forecast import Forecast
from thermogym.calibration.timeline import Timeline

HIDDEN_S, SHOWN_S = 60_000, 15_000
# Errors on fitted data are optimistic, so a band may shrink only so far.
LEAST_SCALE = 0.5
_LONG_LEAD_STEPS = 30


def hidden_at(since_s: np.ndarray) -> np.ndarray:
    """Readings are hidden for 1,000 minutes, then shown for 250."""
    return (since_s >= 0) & (since_s % (HIDDEN_S + SHOWN_S) < HIDDEN_S)


def band_scales(timeline: Timeline, forecaster: Callable[[Timeline], Mapping[str, Forecast]]) -> dict[str, list[float]]:
    """The factors that make each role's band cover 95% of the timeline: one step ahead, and open loop."""
    since_s = np.cumsum(timeline.step_s) - SHOWN_S
    hidden = hidden_at(since_s)
    shown = replace(timeline, readings={role: np.where(hidden, np.nan, v) for role, v in timeline.readings.items()})
    scales = {}
    for role, band in forecaster(shown).items():
        reach = np.abs(timeline.readings[role] - band.mean) / (band.hi - band.mean)
        scales[role] = [_scale(reach[np.isfinite(reach) & rows]) for rows in (~hidden, hidden)]
    return scales


def _scale(reach: np.ndarray) -> float:
    """How a plant is used changes, so later errors say more about the future: weights halve each quarter back."""
    if not len(reach):
        return 1.0
    weights = 2 ** np.linspace(0, 4, len(reach))
    return max(float(np.quantile(reach, 0.95, weights=weights, method="inverted_cdf")), LEAST_SCALE)


def scaled(band: Forecast, scales: Sequence[float], timeline: Timeline, role: str, step_s: float) -> Forecast:
    """Move from the one-step factor to the open-loop one as the last reading ages."""
    clock_s = np.cumsum(timeline.step_s) - timeline.step_s
    read_s = np.maximum.accumulate(np.where(np.isfinite(timeline.readings[role]), clock_s, -np.inf))
    lead_steps = (clock_s - np.append(-np.inf, read_s[:-1])) / step_s
    half_width = (band.hi - band.mean) * np.interp(np.log(lead_steps), [0, np.log(_LONG_LEAD_STEPS)], scales)
    return Forecast(band.mean, band.mean - half_width, band.mean + half_width)
