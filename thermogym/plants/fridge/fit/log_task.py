"""What a fridge's log shows of its task: controls, shortest spells, defrosts, doors and a fitting step."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import usage
from thermogym.calibration.timeline import elapsed_s, row_spacing_s
from thermogym.errors import InputError
from thermogym.plants.fridge.physics import Fridge

ASSUMED_AMBIENT = {"mean": 23.0, "daily_swing_k": 0.0, "peak_hour": 15.0, "day_sd_k": 0.0}
STEPS_S = (10, 30, 60, 180)
CONTROLLED = ("compressor", "freezer_fan", "fresh_fan", "valve", "heater")
GLITCH_ABOVE = 1.5
DEFROST_POWER_RATIO = 2.5
CLEAR_OF_REST_K, LEAST_SHARE_CLEAR = 1.0, 0.05


def task_of(plant: Fridge, runs: Sequence[pd.DataFrame]) -> dict[str, Any]:
    rows = usage.evenly(runs)
    controls = usage.controls(rows, [role for role in CONTROLLED if role in plant.inputs])
    spells = usage.spells(runs, "compressor", controls[0]["range"][0] / 2)
    on, off = spells[spells["on"]], spells[~spells["on"]]
    task: dict[str, Any] = {
        "step_s": STEPS_S[-1],
        "bands": {f"{zone}_temp": usage.band(rows[f"{zone}_temp"]) for zone in plant.compartments},
        "defrost": _defrost(plant, runs, off),
        "ambient": usage.ambient_pattern(rows["time"], rows["ambient_temp"])
        if "ambient_temp" in rows
        else ASSUMED_AMBIENT,
        "doors": _doors(runs) if "door" in plant.inputs else None,
        "switching": {},
    }
    if len(on) and len(off):
        shorter_s = min(on["length_s"].median(), off["length_s"].median())
        task["step_s"] = max(step for step in STEPS_S if step <= max(shorter_s / 2, STEPS_S[0]))
        role = f"{plant.compartments[-1]}_temp"
        if off[role].median() < on[role].median():
            task["switching"] = {role: [float(off[role].median()), float(on[role].median())]}
    return task | usage.with_least_times(runs, controls, task["step_s"])


def resting_temp(plant: Fridge, draws: Mapping[str, np.ndarray], task: Mapping[str, Any]) -> float:
    """Where the plant settles with everything off: its mean heat gain, which is linear in its temperature, is zero."""
    shocks, off = dict.fromkeys(plant.shock_names, 0.0), dict.fromkeys(plant.inputs, 0.0)
    ambient = task["ambient"]["mean"]
    around = {"ambient_temp": ambient, "hour": np.arange(0.0, 24.0, 4.0)[:, None], "door": 0.0, **shocks}

    def gain_w(temp: float) -> np.ndarray:
        state = plant.start(np, draws, dict.fromkeys(task["bands"], temp), shocks)
        return np.atleast_2d(plant.step(np, draws, state, off, around, task["step_s"])[1]["heat_in_w"]).mean(axis=0)

    at_ambient_w = gain_w(ambient)
    return float(ambient + np.median(at_ambient_w / (at_ambient_w - gain_w(ambient + 1))))


def band_that_needs_control(temps: pd.Series, resting: float, heated: bool) -> list[float]:
    """A band around the resting temperature is kept by doing nothing, so take the readings that the equipment held."""
    low, high = band = usage.band(temps)
    if low < resting < high:
        for side in (-1, 1) if heated else (-1,):
            held = temps[side * (temps - resting) > CLEAR_OF_REST_K]
            if len(held) >= LEAST_SHARE_CLEAR * temps.count():
                return usage.band(held)
    return band


def level_scales(runs: Sequence[pd.DataFrame], roles: Sequence[str]) -> dict[str, float]:
    """What counts as full level for each input, and, without a compressor column, the power at which it runs."""
    rows = usage.evenly(runs)
    scales = {role: usage.full_level(rows[role]) for role in roles if role in rows}
    if "compressor" not in rows:
        power_w = rows["power"].dropna()
        idle_w, top_w = power_w.quantile([0.02, 0.98])
        if not top_w > 1.2 * max(idle_w, 0):
            raise InputError("The power hardly changes, so it doesn't show when the compressor runs. Log its state.")
        # On a log scale, standby lies further from running than running does from a defrost heater.
        running_w = power_w[power_w > np.sqrt(max(idle_w, top_w / 100) * top_w)].median()
        scales["compressor_on_above_w"] = float(idle_w + running_w) / 2
        scales["defrost_on_above_w"] = float(running_w) * DEFROST_POWER_RATIO
    return scales


def with_levels(run: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
    """The run with each input as a level from 0 to 1."""
    levels = {}
    for role in set(scales) & set(run):
        level = run[role] / scales[role]
        running = level[level > 0]
        if (running > GLITCH_ABOVE).mean() > 0.05 or running.max() < 1 / 50 < 1 < scales[role]:
            raise InputError(
                f"{role} runs at about {running.median() * scales[role]:g}, but its full level in the fitted log is "
                f"{scales[role]:g}. Give both in one unit, or pass --unit {role}=%."
            )
        levels[role] = level.mask(level > GLITCH_ABOVE).clip(upper=1.0)
    if "compressor" not in run and "power" in run and "compressor_on_above_w" in scales:
        power_w = run["power"]
        if not {"heater", "defrost"} & set(levels):
            # A single high row is a starting surge.
            high = (power_w > scales["defrost_on_above_w"]) & (power_w.shift() > scales["defrost_on_above_w"])
            levels["defrost"] = high.astype(float).where(power_w.notna())
        levels["compressor"] = (power_w > scales["compressor_on_above_w"]).astype(float).where(power_w.notna())
        for heater in {"heater", "defrost"} & set(levels):
            levels["compressor"] = levels["compressor"].mask(levels[heater] > 0.5, 0.0)
    return run.assign(**levels)


def _defrost(plant: Fridge, runs: Sequence[pd.DataFrame], rests: pd.DataFrame) -> dict[str, float] | None:
    """From the defrost column or, without one, from unusually long rests that come by the clock."""
    logged = "defrost" in plant.inputs
    if logged:
        events = usage.spells(runs, "defrost", 0.5).query("on")
    else:
        events = rests[rests["length_s"] > max(4 * rests["length_s"].median(), 600)]
    intervals_s = events.groupby("run")["since_s"].diff().dropna()
    if logged and len(events):
        # An interval across a gap may hold defrosts that weren't logged.
        whole_s = intervals_s[intervals_s <= 1.5 * intervals_s.quantile(0.25)]
        period_s = whole_s.median() if len(whole_s) else max(elapsed_s(run)[-1] for run in runs)
    elif len(intervals_s) >= 4 and (abs(intervals_s / intervals_s.median() - 1) < 0.1).mean() >= 0.6:
        period_s = intervals_s.median()
    else:
        return None
    duration_s = events["length_s"].mean()
    return {"period_s": round(period_s), "duration_s": round(duration_s)} if duration_s < period_s / 2 else None


def _doors(runs: Sequence[pd.DataFrame]) -> dict[str, Any]:
    spacing_s = row_spacing_s(runs)
    timed = (run.assign(row_s=np.diff(elapsed_s(run), append=np.inf).clip(0, 2 * spacing_s)) for run in runs)
    rows = pd.concat([run.assign(time=run["time"].dt.hour) for run in timed], ignore_index=True)
    rows = rows[rows["door"].notna()]
    open_s = rows["door"] * rows["row_s"]
    openings = max(int(((rows["door"] > 0) & ~(rows["door"].shift() > 0)).sum()), 1)
    hours = rows["time"]
    share_open = (open_s.groupby(hours).sum() / rows["row_s"].groupby(hours).sum()).reindex(range(24), fill_value=0.0)
    mean_open_s = float(open_s.sum() / openings)
    return {
        "per_day": float(share_open.sum() * 3600 / mean_open_s),
        "open_s": mean_open_s,
        "hourly_share": (share_open / share_open.sum()).tolist(),
    }
