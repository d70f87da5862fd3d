"""What a fridge's log shows of its task: controls, shortest spells, defrosts, doors and a fitting step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.errors import InputError
from thermogym.model_zoo import usage
from thermogym.model_zoo.timeline import elapsed_s, row_spacing_s
from thermogym.physics.fridge import Fridge

ASSUMED_AMBIENT = {"mean": 23.0, "daily_swing_k": 0.0, "peak_hour": 15.0, "day_sd_k": 0.0}
STEPS_S = (10, 30, 60, 180)
CONTROLLED = ("compressor", "freezer_fan", "fresh_fan", "valve", "heater")


def task_of(plant: Fridge, runs: Sequence[pd.DataFrame]) -> dict[str, Any]:
    rows = joined(runs)
    controls = _controls(rows, [role for role in CONTROLLED if role in plant.inputs])
    spells = usage.spells(runs, "compressor", controls[0]["range"][0] / 2)
    on, off = spells[spells["on"]], spells[~spells["on"]]
    task = {
        "step_s": STEPS_S[-1],
        "min_on_s": 0,
        "min_off_s": 0,
        "bands": {f"{zone}_temp": usage.band(rows[f"{zone}_temp"]) for zone in plant.compartments},
        "controls": controls,
        "defrost": _defrost(plant, runs, off),
        "ambient": usage.ambient_pattern(rows["time"], rows["ambient_temp"])
        if "ambient_temp" in rows
        else ASSUMED_AMBIENT,
        "doors": _doors(runs) if "door" in plant.inputs else None,
        "switching": {},
    }
    if len(on) and len(off):
        shorter_s = min(on["length_s"].median(), off["length_s"].median())
        step_s = task["step_s"] = max(step for step in STEPS_S if step <= max(shorter_s / 2, STEPS_S[0]))
        # A spell seen on rows this far apart may have been up to a row shorter.
        spacing_s = row_spacing_s(runs)
        for name, seen in (("min_on_s", on), ("min_off_s", off)):
            task[name] = int(max(seen["length_s"].quantile(0.02) - spacing_s / 2, 0) // step_s * step_s)
        role = f"{plant.compartments[-1]}_temp"
        if off[role].median() < on[role].median():
            task["switching"] = {role: [float(off[role].median()), float(on[role].median())]}
    return task


def joined(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """All rows in one frame, on the local clock."""
    return pd.concat([run.assign(time=run["time"].dt.tz_localize(None)) for run in runs], ignore_index=True)


def level_scales(runs: Sequence[pd.DataFrame], roles: Sequence[str]) -> dict[str, float]:
    """What counts as full level for each input, and, without a compressor column, the power above which it runs."""
    rows = joined(runs)
    scales = {role: max(float(rows[role].max()), 1.0) for role in roles if role in rows}
    if "compressor" not in rows:
        power_w = rows["power"].dropna()
        threshold_w = power_w.quantile([0.02, 0.98]).mean()
        if not power_w.min() < threshold_w:
            raise InputError("The power hardly changes, so it doesn't show when the compressor runs. Log its state.")
        # Half way from standby to typical running, which a defrost heater's rare peaks don't move.
        running_w = power_w[power_w > min(power_w.mean(), threshold_w)].median()
        scales["compressor_on_above_w"] = float(power_w.quantile(0.02) + running_w) / 2
    return scales


def with_levels(run: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
    """The run with each input as a level from 0 to 1."""
    levels = {role: run[role] / scale for role, scale in scales.items() if role in run}
    if "compressor" not in run and "power" in run and "compressor_on_above_w" in scales:
        running = (run["power"] > scales["compressor_on_above_w"]).astype(float).where(run["power"].notna())
        for heater in {"heater", "defrost"} & set(levels):
            running = running.mask(levels[heater] > 0.5, 0.0)
        levels["compressor"] = running
    return run.assign(**levels)


def _controls(rows: pd.DataFrame, roles: Sequence[str]) -> list[dict[str, Any]]:
    """A control per input, except that inputs which always moved in proportion share one."""
    controls: list[dict[str, Any]] = []
    for role in roles:
        for control in controls:
            pair = rows[[control["name"], role]].dropna()
            leader, follower = pair[pair.sum(axis=1) > 0].to_numpy().T
            factor = float(np.median(follower[leader > 0] / leader[leader > 0])) if leader.any() else 0.0
            if factor and np.mean(np.abs(follower - factor * leader) > usage.LEVEL_TOLERANCE) < 0.02:
                control["drives"][role] = factor
                break
        else:
            controls.append({"name": role, "drives": {role: 1.0}, "range": list(usage.level_range(rows[role]))})
    return controls


def _defrost(plant: Fridge, runs: Sequence[pd.DataFrame], rests: pd.DataFrame) -> dict[str, float] | None:
    """From the defrost column or, without one, from unusually long rests that come by the clock."""
    logged = "defrost" in plant.inputs
    if logged:
        events = usage.spells(runs, "defrost", 0.5).query("on")
    else:
        events = rests[rests["length_s"] > max(4 * rests["length_s"].median(), 600)]
    intervals_s = events.groupby("run")["since_s"].diff().dropna()
    if logged and len(events):
        period_s = intervals_s.median() if len(intervals_s) else max(elapsed_s(run)[-1] for run in runs)
    elif len(intervals_s) >= 4 and (abs(intervals_s / intervals_s.median() - 1) < 0.1).mean() >= 0.6:
        period_s = intervals_s.median()
    else:
        return None
    duration_s = events["length_s"].mean()
    return {"period_s": round(period_s), "duration_s": round(duration_s)} if duration_s < period_s / 2 else None


def _doors(runs: Sequence[pd.DataFrame]) -> dict[str, Any]:
    spacing_s = row_spacing_s(runs)
    rows = joined([run.assign(row_s=np.diff(elapsed_s(run), append=np.inf).clip(0, 2 * spacing_s)) for run in runs])
    rows = rows[rows["door"].notna()]
    open_s = rows["door"] * rows["row_s"]
    openings = max(int(((rows["door"] > 0) & ~(rows["door"].shift() > 0)).sum()), 1)
    hours = rows["time"].dt.hour
    share_open = (open_s.groupby(hours).sum() / rows["row_s"].groupby(hours).sum()).reindex(range(24), fill_value=0.0)
    mean_open_s = float(open_s.sum() / openings)
    return {
        "per_day": float(share_open.sum() * 3600 / mean_open_s),
        "open_s": mean_open_s,
        "hourly_share": (share_open / share_open.sum()).tolist(),
    }
