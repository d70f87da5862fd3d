"""A log as a model steps through it: readings at their own times, and mean inputs between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from thermogym.data.logs.times import GAP_STEPS

INPUT_HOLD_S = 300.0
AMBIENT_HOLD_S = 3 * 3600.0
AMBIENT_ROLES = ("ambient_temp", "outdoor_temp")
MINOR_ROLES = ("door", "ambient_temp")
"""Inputs whose mean stands in well enough where they are blank, so the step still counts."""


@dataclass(frozen=True)
class Timeline:
    """Arrays of one length, an element per point. A step leads from its point to the next.

    Readings are never interpolated: a point is a row of the log, or a filler without readings in a long interval.
    """

    step_s: np.ndarray
    inputs: dict[str, np.ndarray]
    readings: dict[str, np.ndarray]
    known: np.ndarray
    """False where the step's inputs weren't logged, as in a gap or after a run's last row."""
    row: np.ndarray
    """The point's row in its run, or −1 for a filler."""
    reading_delay_s: float = 0.0
    progress: np.ndarray | float = 0.0
    """The share of its run's rows that come before the point."""

    def __len__(self) -> int:
        return len(self.step_s)

    def before(self, progress: float) -> "Timeline":
        """Without the end of each run."""
        kept = np.broadcast_to(self.progress < progress, len(self))
        inputs, readings = ({name: each[kept] for name, each in d.items()} for d in (self.inputs, self.readings))
        known = (self.known & np.append(kept[1:], False))[kept]
        return Timeline(self.step_s[kept], inputs, readings, known, self.row[kept], self.reading_delay_s)


def elapsed_s(run: pd.DataFrame) -> np.ndarray:
    return (run["time"] - run["time"].min()).dt.total_seconds().to_numpy()


def row_spacing_s(runs: Sequence[pd.DataFrame]) -> float:
    """The length of the interval between rows in which a typical moment of the log falls, gaps apart."""
    intervals = np.sort(np.concatenate([np.diff(elapsed_s(run)) for run in runs]))
    if not len(intervals):
        return 60.0
    # Weighted by length, so that bursts of extra rows don't count; capped, so that one long gap doesn't either.
    share = np.cumsum(np.minimum(intervals, np.quantile(intervals, 0.9)))
    return float(intervals[np.searchsorted(share, share[-1] / 2)])


def fitting_step_s(runs: Sequence[pd.DataFrame], readings: Sequence[str], wanted_s: float) -> float:
    """The longest whole number of readings of the slowest sensor within about `wanted_s`, and at least one."""
    spacing_s = max(row_spacing_s([run.dropna(subset=role) for run in runs]) for role in readings)
    return spacing_s * max(int(1.1 * wanted_s / spacing_s), 1)


def longest_hold_s(spacing_s: float) -> float:
    """The longest silence that a spell of the equipment, or a statistic of the log, reaches across."""
    return max(900.0, GAP_STEPS * spacing_s)


def input_hold_s(runs: Sequence[pd.DataFrame], role: str) -> float:
    """How long a logged input holds as evidence. A longer silence is a gap."""
    spacing_s = row_spacing_s([run.loc[run[role].notna(), ["time"]] for run in runs if role in run] or runs)
    return max(AMBIENT_HOLD_S if role in AMBIENT_ROLES else INPUT_HOLD_S, GAP_STEPS * spacing_s)


def hour_of_day(times: pd.Series) -> np.ndarray:
    return (times.dt.hour + times.dt.minute / 60 + times.dt.second / 3600).to_numpy(float)


def make_timeline(
    runs: Sequence[pd.DataFrame],
    usual_inputs: Mapping[str, float],
    readings: Sequence[str],
    step_s: float,
    every_row: bool = False,
    reading_delay_s: float = 0.0,
) -> Timeline:
    """Lay the runs end to end, with points about `step_s` apart, or at `every_row`.

    `usual_inputs` names the inputs and gives the value that stands in where one wasn't logged.
    `reading_delay_s` is how long after its stamp a reading is taken to be: half a row, if rows are means.
    """
    spacing_s = row_spacing_s(runs)
    holds_s = {role: input_hold_s(runs, role) for role in usual_inputs if any(role in run for run in runs)}
    parts = [
        _of_run(run, usual_inputs, holds_s, readings, step_s, spacing_s, every_row, reading_delay_s) for run in runs
    ]
    return Timeline(
        step_s=np.concatenate([part.step_s for part in parts]),
        inputs={role: np.concatenate([part.inputs[role] for part in parts]) for role in parts[0].inputs},
        readings={role: np.concatenate([part.readings[role] for part in parts]) for role in readings},
        known=np.concatenate([part.known for part in parts]),
        row=np.concatenate([part.row for part in parts]),
        reading_delay_s=reading_delay_s,
        progress=np.concatenate([part.progress for part in parts]),
    )


def _of_run(
    run: pd.DataFrame,
    usual_inputs: Mapping[str, float],
    holds_s: Mapping[str, float],
    readings: Sequence[str],
    step_s: float,
    spacing_s: float,
    every_row: bool,
    delay_s: float,
) -> Timeline:
    seconds = elapsed_s(run)
    logged = run.reindex(columns=[*usual_inputs, *readings])
    if every_row:
        rows = np.arange(len(run))
    else:
        # Sensors on separate clocks never share a row, so each lends its latest reading, if that is fresh.
        for role in readings:
            logged[role] = logged[role].ffill().where(seconds - _logged_at(seconds, logged[role]) < step_s)
        instead = logged[readings[0]].isna() & run[list(readings)].notna().any(axis=1)
        rows = _thin(seconds, np.flatnonzero(run[readings[0]].notna() | instead), step_s, spacing_s)

    edges = np.append(seconds, seconds[-1] + step_s)
    inputs_by_row, unknown = {}, np.zeros(len(run), bool)
    unknown[-1] = True
    for role, usual in usual_inputs.items():
        held = logged[role].ffill()
        # Without its column an ambient temperature is assumed, which the fit says.
        if role in holds_s or role not in AMBIENT_ROLES:
            # A fit drops a gap from its start. A forecast can't know that one has begun.
            until_s = edges[1:] if every_row else np.fmax(edges[1:], _next_logged_at(seconds, logged[role]))
            stale = ~(until_s - _logged_at(seconds, logged[role]) <= holds_s.get(role, 0.0))
            unknown |= stale & (role not in MINOR_ROLES)
            held = held if role in AMBIENT_ROLES else held.mask(stale)
        inputs_by_row[role] = held.fillna(usual).to_numpy(float)

    def integral(values: np.ndarray, until: np.ndarray) -> np.ndarray:
        return np.interp(until, edges, np.append(0.0, np.cumsum(values * np.diff(edges))))

    bounds = np.append(seconds[rows], seconds[rows[-1]] + step_s)
    in_gap = np.diff(integral(unknown, bounds)) > 0.5 * np.diff(bounds)
    pieces = np.where(in_gap, 1, np.maximum(np.round(np.diff(bounds) / step_s), 1)).astype(int)
    position = np.concatenate([[0], np.cumsum(pieces)])
    points = np.interp(np.arange(position[-1] + 1), position, bounds)
    lengths = np.diff(points)
    row = np.full(len(lengths), -1)
    row[position[:-1]] = rows

    inputs = {role: np.diff(integral(values, points + delay_s)) / lengths for role, values in inputs_by_row.items()}
    earlier = np.searchsorted(seconds, points[:-1], side="right") - 1
    middles_s = points[:-1] - seconds[earlier] + lengths / 2 + delay_s
    days, inputs["hour"] = np.divmod(hour_of_day(run["time"])[earlier] + middles_s / 3600, 24)
    inputs["weekend"] = 1.0 * ((run["time"].dt.day_of_week.to_numpy()[earlier] + days) % 7 >= 5)
    known = np.diff(integral(unknown, points)) < 1e-3
    known[-1] = False
    at_points = {role: np.where(row >= 0, logged[role].to_numpy(float)[row], np.nan) for role in readings}
    return Timeline(lengths, inputs, at_points, known, row, delay_s, earlier / len(run))


def _logged_at(seconds: np.ndarray, values: pd.Series) -> np.ndarray:
    """When each row's latest value was logged."""
    return pd.Series(np.where(values.notna(), seconds, np.nan)).ffill().to_numpy()


def _next_logged_at(seconds: np.ndarray, values: pd.Series) -> np.ndarray:
    """When the value after each blank row was logged; the end of the run if there is none."""
    return pd.Series(np.where(values.notna(), seconds, np.nan)).bfill().fillna(seconds[-1]).to_numpy()


def _thin(seconds: np.ndarray, candidates: np.ndarray, step_s: float, spacing_s: float) -> np.ndarray:
    """Rows about `step_s` apart."""
    if not len(candidates):
        return np.array([0])
    times, chosen = seconds[candidates], [0]
    least_s = step_s - min(spacing_s, step_s) / 2
    while (following := int(np.searchsorted(times, times[chosen[-1]] + least_s))) < len(times):
        chosen.append(following)
    return candidates[chosen]
