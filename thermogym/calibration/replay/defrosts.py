"""The clock that stops the cooling every few hours, and its phase."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.operation import spells


def unix_s(times: pd.Series) -> np.ndarray:
    return (times - pd.Timestamp(0, tz=times.dt.tz)).dt.total_seconds().to_numpy()


def defrost_ends_s(run: pd.DataFrame, task: Mapping[str, Any], duration_s: float) -> np.ndarray:
    """When each defrost was seen to be over: from its own column, or else from a rest that lasts about as long."""
    flagged = "defrost" in run and run["defrost"].nunique() > 1
    main = task["controls"][0]
    role, on_above = ("defrost", 0.5) if flagged else (main["name"], main["range"][0] / 2)
    if run[role].count() < 2:
        return np.zeros(0)
    found = spells([run[["time", role]]], role, on_above)
    found = found[found["on"] if flagged else ~found["on"] & (found["length_s"] / duration_s).between(0.7, 1.4)]
    return unix_s(found["time"]) + found["length_s"].to_numpy()


def learn_clock(runs: Sequence[pd.DataFrame], task: Mapping[str, Any]) -> dict[str, float] | None:
    """The task's defrosts, with a period that is exact enough to look days ahead."""
    if not (usual := task.get("defrost")):
        return None
    period_s, duration_s = usual["period_s"], usual["duration_s"]
    ends_s = [defrost_ends_s(run, task, duration_s) for run in runs]
    periods = np.concatenate([np.diff(each) for each in ends_s]) / period_s
    if (regular := (np.abs(periods - periods.round()) < 0.02) & (periods > 0.5)).any():
        period_s = float(period_s * periods[regular].sum() / periods[regular].round().sum())
    seen_s = np.concatenate(ends_s)
    ended_s = _by_the_last_few(seen_s, period_s)[-1] if len(seen_s) else 0.0
    return {"period_s": period_s, "duration_s": duration_s, "began_unix_s": float(ended_s - duration_s)}


def defrost_shares(
    clock: Mapping[str, float] | None, run: pd.DataFrame, task: Mapping[str, Any], at_s: np.ndarray, step_s: Any
) -> np.ndarray:
    """The share of each step that is a defrost. The clock is set by those that the run has shown by then."""
    if not clock:
        return np.zeros(len(at_s))
    period_s, duration_s = clock["period_s"], clock["duration_s"]
    ends_s = defrost_ends_s(run, task, duration_s)
    began_s = np.append(clock["began_unix_s"], _by_the_last_few(ends_s, period_s) - duration_s)
    since_s = (at_s - began_s[np.searchsorted(ends_s, at_s, side="right")]) % period_s

    def spent_s(until_s: np.ndarray) -> np.ndarray:
        return until_s // period_s * duration_s + np.minimum(until_s % period_s, duration_s)

    return np.round((spent_s(since_s + step_s) - spent_s(since_s)) / step_s, 6)


def _by_the_last_few(ends_s: np.ndarray, period_s: float) -> np.ndarray:
    """Each time, or where the two before it both put it, so that one stray rest doesn't set the clock."""
    places = np.arange(len(ends_s))
    offsets_s = [(ends_s[np.maximum(places - back, 0)] - ends_s + period_s / 2) % period_s for back in range(3)]
    return ends_s + np.median(offsets_s, axis=0) - period_s / 2
