"""A timeline cut into windows, which the likelihood runs side by side."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import Timeline
from thermogym.physics.loads import daily_waves
from thermogym.physics.values import Value, Values

HORIZON_S = 16 * 3600
MOST_LEADS = 2000
SETTLING_SHARE = 0.25
MOST_POINTS, FILTERED_POINTS = 60_000, 8000
HISTORY_BLOCKS = 400
FOLDS = 3


class Windows(NamedTuple):
    """Arrays by step and window, with the sensors first where there is one for each.

    A filter follows the readings through the first steps of each window. Then it stops in the `open_loop` ones.
    """

    inputs: Values
    """With `step_s`, unless every step is the usual one."""
    readings: Value
    corrects: Value
    scored: Value
    open_loop: Value
    fold: Value
    """Which of `FOLDS` each window is in. They take turns by whole days, so that the others cover all hours."""
    lead: Value
    first_readings: Values
    history: Values
    """Means over blocks of the timeline, each of which lasts `span_s`."""
    blocks_before: Value
    usual_inputs: Values
    usual_readings: Values
    usual_step_s: Value


def cut_windows(timeline: Timeline, hold_out: float = 0.0) -> Windows:
    """Run the whole log open loop, and filter it too, or a sample of it if it is long.

    The last `hold_out` of each run isn't scored. Past `MOST_POINTS`, windows are spread out and no longer touch.
    """
    usual_step_s = float(np.median(timeline.step_s))
    horizon = max(round(min(HORIZON_S / usual_step_s, len(timeline) / 6, MOST_LEADS)), 16)
    settling = round(min(horizon * SETTLING_SHARE, len(timeline) / 8))
    settling += -(settling + horizon) % 4
    whole = np.arange(0, len(timeline) - settling, max(horizon, horizon * len(timeline) // MOST_POINTS))
    extra = min(max(len(whole) // 5, FILTERED_POINTS // horizon, 6), len(whole))
    # A multiple of eight windows fills the processor's vectors.
    extra += -(len(whole) + extra) % 8
    again = whole[np.unique(np.linspace(0, len(whole) - 1, extra).astype(int))]
    starts = np.concatenate([whole, again, np.full(extra - len(again), len(timeline))])
    unaided = np.arange(len(starts)) < len(whole)

    offsets = np.arange(settling + horizon)[:, None]
    points = np.minimum(starts + offsets, len(timeline) - 1)
    readings = np.stack([values[points] for values in timeline.readings.values()])
    seen = np.isfinite(readings) & (starts + offsets < len(timeline))
    lead = np.maximum(offsets - settling, 0)
    followed = _points_followed(timeline)[np.minimum(starts + offsets - lead * unaided, len(timeline) - 1)]
    unbroken = _run_length(timeline.known)[points] >= lead * unaided

    fitted = np.broadcast_to(timeline.progress < 1 - hold_out, len(timeline))[points]

    inputs = timeline.inputs | daily_waves(np, timeline.inputs)
    stepped = {} if np.allclose(timeline.step_s[timeline.known], usual_step_s) else {"step_s": timeline.step_s}
    filled = {role: pd.Series(values).ffill().bfill().to_numpy() for role, values in timeline.readings.items()}
    edges = np.unique(np.concatenate([np.linspace(0, len(timeline), HISTORY_BLOCKS).astype(int), whole]))
    windows_a_day = math.ceil(86_400 / (horizon * usual_step_s))
    history = {r: np.add.reduceat(v, edges[:-1]) / np.diff(edges) for r, v in (timeline.inputs | filled).items()}
    return Windows(
        inputs={role: values[points].astype(np.float32) for role, values in (inputs | stepped).items()},
        readings=np.nan_to_num(readings).astype(np.float32),
        corrects=(seen & ~(unaided & (offsets >= settling))).astype(np.float32),
        scored=seen & (offsets >= settling) & (followed >= horizon // 16) & unbroken & fitted,
        open_loop=unaided,
        fold=np.searchsorted(whole, starts) // max(min(windows_a_day, len(whole) // FOLDS), 1) % FOLDS,
        lead=lead[:, 0],
        first_readings={role: values[points[0]] for role, values in filled.items()},
        history=history | {"span_s": np.add.reduceat(timeline.step_s, edges[:-1])},
        blocks_before=np.searchsorted(edges[:-2], starts),
        usual_inputs={role: values[timeline.known].mean() for role, values in timeline.inputs.items()},
        usual_readings={role: values.mean() for role, values in filled.items()},
        usual_step_s=usual_step_s,
    )


def _run_length(good: np.ndarray) -> np.ndarray:
    """How many good elements come directly before each one."""
    index = np.arange(len(good))
    return index - np.maximum.accumulate(np.where(np.append(False, good[:-1]), 0, index))


def _points_followed(timeline: Timeline) -> np.ndarray:
    """For how long the filter has had inputs and readings. It rides out a few missing readings."""
    unread = np.isfinite(list(timeline.readings.values())).sum(0) == 0
    return _run_length(timeline.known & ~(unread & (_run_length(unread) >= 3)))
