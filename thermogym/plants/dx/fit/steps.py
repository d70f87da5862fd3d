"""The steps at which a DX unit's log shows it running, and how soon it switches."""

import numpy as np
import pandas as pd

from thermogym.calibration.operation import with_least_times
from thermogym.plants.dx.fit.filters import COMPLETE, RUNNING
from thermogym.plants.dx.fit.prepare import log_bins
from thermogym.plants.dx.structure import ASSUMED_TIMES

ASSUMED_M3_S_PER_W = 5.37e-5
"""400 cfm per ton of cooling, the trade's rule of thumb."""

MOST_STEPS = 8
_LEAST_SHARE = 0.01
_WIDEST_STEP = 1.3


def running_steps(rows: pd.DataFrame, levels: list[str]) -> dict[str, list[float]]:
    """Each step's median `airflow`, ascending, and of its `levels`. Of steps with one airflow, the highest stays."""
    airflow = rows["airflow"]
    low, high = (airflow.groupby(rows["step"], observed=True).transform("quantile", share) for share in (0.1, 0.9))
    bins = log_bins(airflow).where(high > _WIDEST_STEP * low, 0)
    groups = rows[["airflow", *levels]].groupby([rows["step"], bins.rename("bin")], observed=True)
    steps = groups.median()[groups.size() >= _LEAST_SHARE * groups.size().max()].sort_values("airflow")
    # A fan's own setting tells close steps apart. Without it, they are one step that straddles two bins.
    closest = 1.01 if "fan_speed" in rows else 1.08
    alike = (steps["airflow"] > closest * steps["airflow"].shift()).cumsum()
    steps = steps.assign(alike=alike).sort_values(["alike", *levels, "airflow"]).groupby("alike").last()
    chosen = np.unique(np.linspace(0, len(steps) - 1, MOST_STEPS).round().astype(int))
    return {name: [float(f"{value:.6g}") for value in column] for name, column in steps.iloc[chosen].items()}


def least_times(rows: pd.DataFrame) -> dict[str, int]:
    """The assumed times, with longer on and off times if all `rows`, filtered or not, show none shorter."""
    known = rows[rows["removed_by"] != COMPLETE]
    states = known.filter(["time"]).assign(running=(known["removed_by"] != RUNNING).astype(float))
    runs = [run for _, run in states.groupby(known["run"]) if len(run) > 1 and "time" in run]
    if not runs:
        return ASSUMED_TIMES
    logged = with_least_times(runs, [{"name": "running", "range": [1.0, 1.0]}], ASSUMED_TIMES["step_s"])
    return ASSUMED_TIMES | {name: max(logged[name], ASSUMED_TIMES[name]) for name in ("min_on_s", "min_off_s")}


def assumed_airflow(rows: pd.DataFrame) -> pd.Series:
    """For a log with capacity but no airflow."""
    return ASSUMED_M3_S_PER_W * rows["capacity"].groupby(rows["step"], observed=True).transform("median")
