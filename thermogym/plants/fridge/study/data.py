"""The paper's preparation of a log: a regular grid, missing data, splits and Pearson screening."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import elapsed_s, longest_hold_s, make_timeline, row_spacing_s
from thermogym.data.logs.log import Log
from thermogym.errors import InputError
from thermogym.plants.fridge.physics import INPUTS
from thermogym.studies import readings_at

ZONES = ("fresh", "freezer")
LEAST_STEPS = 100


def grid_step_s(runs: Sequence[pd.DataFrame], step_minutes: float) -> float:
    """The step asked for, unless the rows are further apart than that."""
    return max(60.0 * step_minutes, float(round(row_spacing_s(runs))))


def with_compressor(log: Log, like: Log) -> list[pd.DataFrame]:
    """The log's runs. Without a `compressor` column, power is scaled to a level, by its range in the log `like`."""
    if not {"compressor", "power"} & set(log.roles):
        raise InputError("the study needs compressor or power. Name its column, as in --map compressor=COLUMN.")
    if "compressor" in log.roles or "power" not in like.roles:
        return log.runs
    idle_w, full_w = pd.concat(run["power"] for run in like.runs).quantile([0.01, 0.99])
    if not full_w > idle_w:
        raise InputError("power hardly ever changes, so it can't stand in for the compressor. Map a compressor column.")
    return [run.assign(compressor=((run["power"] - idle_w) / (full_w - idle_w)).clip(lower=0)) for run in log.runs]


def resample(runs: Sequence[pd.DataFrame], step_s: float, ambient_temp: float) -> pd.DataFrame:
    """A row every `step_s`, with the runs end to end in time order and long gaps left out.

    Inputs are means until the next row, and `known` says whether they were logged. `ROLE` is the reading at the row's
    time, from the log's rows just around it. `ROLE_imputed` also bridges short gaps. `ambient_temp` stands in where
    the log has none.
    """
    spacing_s = row_spacing_s(runs)
    in_order = sorted(runs, key=lambda run: run["time"].iloc[0].tz_localize(None))
    logged_ambient = pd.concat([run.get("ambient_temp", pd.Series([ambient_temp])) for run in runs])
    usual = {role: 0.0 for role in INPUTS if role in runs[0]} | {"ambient_temp": float(logged_ambient.mean())}
    return pd.concat([_resample_run(run, usual, step_s, spacing_s) for run in in_order], ignore_index=True)


def _resample_run(run: pd.DataFrame, usual: dict[str, float], step_s: float, spacing_s: float) -> pd.DataFrame:
    seconds, hold_s, first = elapsed_s(run), longest_hold_s(spacing_s), run["time"].iloc[0]
    slots = np.unique(np.unique(seconds // step_s)[:, None] + np.arange(hold_s // step_s + 1))
    slots_s = slots[slots * step_s <= seconds[-1]] * step_s
    grid = pd.DataFrame({"time": first + pd.to_timedelta(slots_s, "s"), "grid": 0})
    timeline = make_timeline([run.merge(grid, how="outer", on="time", sort=True)], usual, ["grid"], step_s)
    at_s = np.round(np.cumsum(timeline.step_s) - timeline.step_s, 3)
    times = pd.DatetimeIndex(first + pd.to_timedelta(at_s, "s")).tz_localize(None)
    steps = pd.DataFrame({"time": times, "elapsed_s": at_s, "step_s": timeline.step_s, "known": timeline.known})
    steps = steps.assign(**timeline.inputs)
    for role in (f"{zone}_temp" for zone in ZONES if f"{zone}_temp" in run):
        steps[role] = readings_at(at_s, seconds, run[role], max(step_s, 1.9 * spacing_s))
        steps[f"{role}_imputed"] = readings_at(at_s, seconds, run[role], max(step_s, hold_s))
    return steps


def zones_of(steps: pd.DataFrame) -> tuple[str, ...]:
    return tuple(zone for zone in ZONES if f"{zone}_temp" in steps)


def inputs_of(steps: pd.DataFrame) -> tuple[str, ...]:
    return tuple(role for role in INPUTS if role in steps)


def increments(steps: pd.DataFrame, column: str) -> pd.Series:
    """Each step's change in `column`; NaN unless it has both ends and its inputs."""
    return (steps[column].shift(-1) - steps[column]).where(steps["known"])


def split(steps: pd.DataFrame, shares: Sequence[float]) -> list[pd.DataFrame]:
    """Contiguous parts in time order, with these shares of the complete steps.

    A part's last step is marked as unknown, so parts can be joined in any way and no change spans two.
    """
    complete = np.any([increments(steps, f"{zone}_temp_imputed").notna() for zone in zones_of(steps)], axis=0).cumsum()
    ends = np.searchsorted(complete, np.round(np.cumsum(shares[:-1]) * complete[-1])) + 1
    parts = [steps[start:end] for start, end in zip([0, *ends], [*ends, len(steps)], strict=True)]
    return [part.assign(known=part["known"] & (np.arange(len(part)) < len(part) - 1)) for part in parts]


def check_enough(steps: pd.DataFrame, column: str, least: int, where: str) -> None:
    if (count := increments(steps, column).count()) < least:
        raise InputError(
            f"The study needs {least} steps in {where} with {column.removesuffix('_imputed')} read at both ends and "
            f"the inputs logged, but found {count}. Use a longer log or, for sparse readings, --step-minutes."
        )


def screening(training: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r (Eqs. 3–4) of each input with each temperature, and with the increment that the learners predict."""
    logged = training[training["known"]]
    rows = []
    for role in (f"{zone}_temp" for zone in zones_of(training)):
        for name in (*inputs_of(training), "ambient_temp"):
            r_temp, r_change = (_pearson(logged[name], y) for y in (training[role], increments(training, role)))
            rows.append((role, name, r_temp, _magnitude(r_temp), r_change, _magnitude(r_change)))
    return pd.DataFrame(rows, columns=["role", "input", "r_temp", "size_temp", "r_increment", "size_increment"])


def _pearson(x: pd.Series, y: pd.Series) -> float:
    pairs = pd.DataFrame({"x": x, "y": y}).dropna()
    return float(pairs["x"].corr(pairs["y"])) if (pairs.std() > 1e-6).all() else np.nan


def _magnitude(r: float) -> str:
    sizes = (("large", 0.5), ("medium", 0.3), ("small", 0.1), ("none", 0.0))
    return next((name for name, least in sizes if abs(r) >= least), "constant")
