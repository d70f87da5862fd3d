"""What a log shows of how any plant is run: its equipment's spells and levels, its band and its surroundings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.network_fit import TrainingLog
from thermogym.calibration.timeline import elapsed_s, hour_of_day, longest_hold_s, row_spacing_s

ASSUMED_AMBIENT = {"mean": 23.0, "daily_swing_k": 0.0, "peak_hour": 15.0, "day_sd_k": 0.0}
LEVEL_TOLERANCE = 0.05
GLITCH_SHARE = 0.02
# No machine needs longer, and one that ran only in blocks of many hours could otherwise hold no band.
LONGEST_MINIMUM_S = 3600


def evenly(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """All runs in one frame on the local clock, with evenly spaced rows, so that statistics weigh time, not rows."""
    spacing_s, parts = row_spacing_s(runs), []
    for run in runs:
        seconds = elapsed_s(run)
        grid_s = np.arange(0, seconds[-1] + spacing_s / 2, spacing_s)
        latest = np.searchsorted(seconds, grid_s, side="right") - 1
        filled = run.ffill(limit=run.shape[1]).assign(time=run["time"].dt.tz_localize(None))
        parts.append(filled.iloc[latest[grid_s - seconds[latest] <= longest_hold_s(spacing_s)]])
    return pd.concat(parts, ignore_index=True)


def task_of(
    log: TrainingLog, controlled: Sequence[str], banded: Sequence[str], around: Sequence[str], steps_s: Sequence[int]
) -> dict[str, Any]:
    """The entries of a model's task that every log shows: step, controls, least times, bands and any ambient air."""
    rows = log.rows
    if "running_w" in log.scales and "modulates" not in log.scales:
        # Read from the power, a fraction is the share of a row that it ran.
        rows = rows.assign(**{controlled[0]: rows[controlled[0]].round()})
    found = controls(rows, controlled)
    task: dict[str, Any] = {"step_s": steps_s[-1], "min_on_s": 0, "min_off_s": 0, "controls": []}
    if found:
        usual_s = spells(log.runs, found[0]["name"], found[0]["range"][0] / 2).groupby("on")["length_s"].median()
        if len(usual_s) == 2:
            task["step_s"] = max((step_s for step_s in steps_s if step_s <= usual_s.min() / 2), default=steps_s[0])
        task |= with_least_times(log.runs, found, task["step_s"])
    for names in (" and ".join(control["drives"]) for control in found if len(control["drives"]) > 1):
        log.notes.append(f"{names} always move together, so they become one action.")
    if "ambient_temp" in rows:
        task["ambient"] = ambient_pattern(rows["time"], rows["ambient_temp"])
    elif "ambient_temp" in around:
        task["ambient"] = dict(ASSUMED_AMBIENT)
        log.notes.append(f"No ambient temperature is logged: about {ASSUMED_AMBIENT['mean']:g} °C is assumed.")
    return task | {"bands": {role: band(rows[role]) for role in banded}}


def level_range(levels: pd.Series) -> tuple[float, float]:
    """The lowest and highest running level. A fraction that lasts one row is the share of it that ran, not a speed."""
    steady = levels[(levels > LEVEL_TOLERANCE) & (levels.diff().abs() < LEVEL_TOLERANCE)]
    if steady.empty:
        return float(levels.max()), float(levels.max())
    low, most_above, high = steady.quantile([0.02, 0.15, 0.98])
    return (float(high if high - most_above < LEVEL_TOLERANCE else low), float(high))


def controls(rows: pd.DataFrame, roles: Sequence[str]) -> list[dict[str, Any]]:
    """A control per input, except that inputs which always moved in proportion share one."""
    found: list[dict[str, Any]] = []
    for role in roles:
        for control in found:
            pair = rows[[control["name"], role]].dropna()
            leader, follower = pair[pair.sum(axis=1) > 0].to_numpy().T
            factor = float(np.median(follower[leader > 0] / leader[leader > 0])) if leader.any() else 0.0
            if factor and np.mean(np.abs(follower - factor * leader) > LEVEL_TOLERANCE) < 0.02:
                control["drives"][role] = factor
                break
        else:
            found.append({"name": role, "drives": {role: 1.0}, "range": list(level_range(rows[role]))})
    return found


def spells(runs: Sequence[pd.DataFrame], role: str, on_above: float) -> pd.DataFrame:
    """Each whole spell: whether `role` was `on`, `length_s`, `since_s` (elapsed time), `run`, and its first row."""
    found, hold_s = [], longest_hold_s(row_spacing_s(runs))
    for number, run in enumerate(runs):
        logged = run.ffill()[run[role].notna()]
        if len(logged) < 2:
            continue
        seconds, on = elapsed_s(logged), (logged[role] > on_above).to_numpy()
        switches = np.flatnonzero(np.diff(on)) + 1
        whole = np.diff(np.append(0, np.cumsum(np.diff(seconds) > hold_s))[switches]) == 0
        first = switches[:-1][whole]
        lengths_s = np.diff(seconds[switches])[whole]
        found.append(logged.iloc[first].assign(on=on[first], length_s=lengths_s, since_s=seconds[first], run=number))
    return pd.concat(found, ignore_index=True)


def with_least_times(runs: Sequence[pd.DataFrame], controls: list[dict[str, Any]], step_s: int) -> dict[str, Any]:
    """Entries of a task: the first control's least on and off times, and the controls, each other with its own."""
    first, *others = (_least_times(spells(runs, each["name"], each["range"][0] / 2), step_s) for each in controls)
    return first | {"controls": [controls[0], *(each | own for each, own in zip(controls[1:], others, strict=True))]}


def _least_times(seen: pd.DataFrame, step_s: int) -> dict[str, int]:
    shortest = {"min_on_s": 0, "min_off_s": 0}
    for on, lengths_s in seen.groupby("on")["length_s"]:
        shortest_s = min(lengths_s.quantile(GLITCH_SHARE, "lower"), LONGEST_MINIMUM_S)
        # An environment rounds up to whole steps, which a logger's jitter mustn't set off.
        jitter_s = shortest_s % step_s
        shortest["min_on_s" if on else "min_off_s"] = round(shortest_s - jitter_s * (jitter_s < 0.1 * step_s))
    return shortest


def band(temps: pd.Series) -> list[float]:
    """Where the log spent 95% of its time, at least 1 K wide."""
    low, high = temps.quantile([0.025, 0.975])
    margin = max(1 - (high - low), 0) / 2
    return [round(float(low - margin), 1), round(float(high + margin), 1)]


def ambient_pattern(times: pd.Series, temps: pd.Series) -> dict[str, float]:
    """The mean, the daily wave and the spread of the days' means."""
    times, temps = times[temps.notna()], temps.dropna()
    angle = hour_of_day(times) * (np.pi / 12)
    waves = np.column_stack([np.cos(angle), np.sin(angle)])
    # The small ridge keeps the wave flat where the log covers little of the day.
    cos, sin = np.linalg.solve(waves.T @ waves + 0.01 * len(waves) * np.eye(2), waves.T @ (temps - temps.mean()))
    daily_means = (temps - waves @ [cos, sin]).groupby(times.dt.date).mean()
    return {
        "mean": float(temps.mean()),
        "daily_swing_k": float(np.hypot(cos, sin)),
        "peak_hour": float(np.arctan2(sin, cos) * 12 / np.pi % 24),
        "day_sd_k": float(daily_means.std(ddof=0)),
    }
