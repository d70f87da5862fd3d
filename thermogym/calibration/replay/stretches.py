"""A run of a log on the environment's steps: what was measured, and all that a simulation of it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.inference.forecast import hidden_states
from thermogym.calibration.network_fit import LEAST_SHARE
from thermogym.calibration.replay.defrosts import defrost_shares, unix_s
from thermogym.calibration.timeline import elapsed_s, input_hold_s, longest_hold_s, make_timeline, row_spacing_s
from thermogym.model import Model

Columns = dict[str, np.ndarray]
_FILTER_MEMORY_STEPS = 2000


@dataclass(frozen=True)
class Stretch:
    """Arrays with an element for each step. Gaps are left out.

    Attributes:
        at_s: When the step begins, in Unix time.
        given: The surroundings, and the share of the step that the thermostat's clock takes for a `defrost`.
        measured: The readings as it begins, the controls' mean levels, their `CONTROL_starts` and any `power`.
    """

    at_s: np.ndarray
    given: Columns
    measured: Columns

    def __len__(self) -> int:
        return len(self.at_s)

    def __getitem__(self, steps: Any) -> "Stretch":
        given, measured = ({name: v[steps] for name, v in each.items()} for each in (self.given, self.measured))
        return Stretch(self.at_s[steps], given, measured)


def is_running(levels: np.ndarray, lowest: float) -> np.ndarray:
    """A row that is a mean may hold only a small part of a run."""
    return levels > min(lowest / 2, LEAST_SHARE)


def joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def stretch_of(model: Model, run: pd.DataFrame, clock: Mapping[str, float] | None, first_row: int = 0) -> Stretch:
    """From `first_row` on. Unless that is 0, only the rows before it may set the defrost clock."""
    task, seconds, step_s = model.task, elapsed_s(run), model.task["step_s"]
    spacing_s = row_spacing_s([run])
    grid_s = np.arange(seconds[first_row], seconds[-1] + max(spacing_s, step_s) - step_s + 1e-3, step_s)
    grid_s = grid_s[grid_s - seconds[np.searchsorted(seconds, grid_s, side="right") - 1] <= longest_hold_s(spacing_s)]

    def mean(values: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
        total = np.append(0.0, np.cumsum(values * np.diff(edges_s)))
        return (np.interp(grid_s + step_s, edges_s, total) - np.interp(grid_s, edges_s, total)) / step_s

    timeline = make_timeline([run], model.data_range["usual_inputs"], list(model.equations.sensors), step_s, True)
    points_s = np.append(0.0, np.cumsum(timeline.step_s))
    latest = np.searchsorted(points_s[:-1], grid_s + step_s / 2, side="right") - 1
    given = {name: mean(values, points_s) for name, values in timeline.inputs.items()}
    middles_s = points_s[latest] + timeline.step_s[latest] / 2
    given["hour"] = (timeline.inputs["hour"][latest] + (grid_s + step_s / 2 - middles_s) / 3600) % 24
    at_s = unix_s(run["time"].iloc[:1]) + grid_s
    given["defrost"] = defrost_shares(clock, run.iloc[: first_row or None], task, at_s, step_s)

    measured, edges_s = {}, np.append(seconds, seconds[-1] + max(spacing_s, step_s))
    lowest = {control["name"]: control["range"][0] for control in task["controls"]}
    for role in run.columns.intersection([*model.equations.sensors, *lowest, "power"]):
        logged = run[role].notna().to_numpy()
        logged_s, values = seconds[logged], run[role].to_numpy(float)[logged]
        since_s = grid_s + step_s / 2 - np.append(-np.inf, logged_s)[np.searchsorted(logged_s, grid_s + step_s / 2)]
        fresh = np.where(since_s <= input_hold_s([run], role), 1.0, np.nan)
        if role in model.equations.sensors:
            measured[role] = fresh * np.interp(grid_s, logged_s, values) if logged.any() else fresh
            continue
        measured[role] = fresh * mean(run[role].ffill().fillna(0.0).to_numpy(float), edges_s)
        if role in lowest:
            starts_s = logged_s[1:][np.diff((is_running(values, lowest[role])).astype(int)) > 0]
            counts = np.searchsorted(starts_s, grid_s + step_s) - np.searchsorted(starts_s, grid_s)
            measured[f"{role}_starts"] = fresh * counts
    return Stretch(at_s, given, measured)


def states_before(model: Model, run: pd.DataFrame, at_s: np.ndarray) -> Columns:
    """The states that `filtered_draws` infer for these times from the rows before, as [time, draw]."""
    seen, row_s = model.data_range, unix_s(run["time"])
    first, last = np.searchsorted(row_s, [at_s.min() - _FILTER_MEMORY_STEPS * seen["step_s"], at_s.max()], side="right")
    part, delay_s = run.iloc[max(first - 1, 0) : last + 1], seen.get("reading_delay_s", 0.0)
    timeline = make_timeline(
        [part], seen["usual_inputs"], list(model.equations.sensors), seen["step_s"], False, delay_s
    )
    points_s = unix_s(part["time"])[timeline.row[0]] + np.cumsum(timeline.step_s) - timeline.step_s
    points = np.maximum(np.searchsorted(points_s, at_s + 1e-3) - 1, 0)
    states = hidden_states(model.equations, model.draws, timeline, usual_readings(model), points)
    return dict(zip(model.equations.state_names, states.T, strict=True))


def usual_readings(model: Model) -> dict[str, tuple[float, float]]:
    ranges = model.data_range["roles"]
    return {role: (ranges[role]["mean"], ranges[role]["sd"]) for role in model.equations.sensors}
