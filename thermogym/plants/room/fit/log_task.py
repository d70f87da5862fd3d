"""What a room's log shows of its task: capacities, controls, bands and weather."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import usage
from thermogym.data.roles import POWER
from thermogym.errors import InputError
from thermogym.plants.room.fit.bands import logged_bands
from thermogym.plants.room.physics.fitted import INPUTS, FittedRoom

STEP_S = 600


def task_of(plant: FittedRoom, runs: Sequence[pd.DataFrame]) -> dict[str, Any]:
    rows = usage.evenly(runs)
    controls = usage.controls(rows, plant.inputs)
    machines: dict[str, Any] = {"min_on_s": 0, "min_off_s": 0, "controls": []}
    bands: dict[str, Any] = {"bands": {}}
    if controls:
        occupied, idle = logged_bands(rows["indoor_temp"], plant.inputs)
        bands = {"bands": {"indoor_temp": occupied}, "idle_band": idle}
        machines = usage.with_least_times(runs, controls, STEP_S)
    return {
        "step_s": STEP_S,
        **machines,
        **bands,
        "outdoor": usage.ambient_pattern(rows["time"], rows["outdoor_temp"]),
        "sun": sun_pattern(rows["time"], rows["solar"] if plant.sunlit else pd.Series(0.0, rows.index)),
    }


def sun_pattern(times: pd.Series, sun_w_m2: pd.Series) -> dict[str, Any]:
    """The mean in each hour from midnight, and the brightest reading."""
    sun_w_m2 = sun_w_m2.dropna().clip(lower=0.0)
    by_hour = sun_w_m2.groupby(times.dt.hour).mean()
    hourly = np.interp(np.arange(24), by_hour.index, by_hour, period=24)
    return {"hourly_w_m2": hourly.tolist(), "most_w_m2": float(sun_w_m2.max())}


def level_scales(runs: Sequence[pd.DataFrame]) -> dict[str, float]:
    """Full level for each input that moves: 1 if it is logged as a level, and negative for cooling logged so."""
    rows = usage.evenly(runs)
    moving = [role for role in INPUTS if role in rows and _moves(rows[role])]
    signs = {role: -1 if role == "cooling" and rows[role].mean() < 0 else 1 for role in moving}
    return {role: sign * usage.full_level(sign * rows[role]) for role, sign in signs.items()}


def in_watts(full: float) -> bool:
    return abs(full) >= POWER.usual_peak[0]


def with_levels(run: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
    """The run with each input as a share of its capacity. Watts are real, so a share may exceed 1."""
    levels = {}
    for role in (role for role in INPUTS if role in run):
        if role not in scales:
            if _moves(run[role]):
                warnings.warn(f"The forecast ignores {role}, which didn't change in the fitted rows.", stacklevel=2)
            continue
        levels[role], peak = run[role] / scales[role], run[role].abs().max()
        watts = in_watts(scales[role])
        if peak == 1 if watts else in_watts(peak) and peak > 2 * abs(scales[role]):
            fitted_as = "in watts" if watts else "as a level"
            raise InputError(f"{role} peaks at {peak:g}, but the fitted log has it {fitted_as}. Give both in one unit.")
        if levels[role].mean() < -usage.LEVEL_TOLERANCE:
            raise InputError(f"{role} has the opposite sign to that in the fitted log. Give both the same sign.")
    return run.assign(**levels)


def _moves(values: pd.Series) -> bool:
    """By more than a meter's noise."""
    return bool(values.max() - values.min() > 2 * usage.LEVEL_TOLERANCE * values.abs().max())
