"""What a fridge's log shows of its task: its thermostat, defrosts, doors and bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import operation
from thermogym.calibration.timeline import elapsed_s, row_spacing_s
from thermogym.plants.fridge.physics import Fridge

CLEAR_OF_REST_K, LEAST_SHARE_CLEAR = 1.0, 0.05
# A defrost heater draws this many times the compressor's power. Lower ratios count only if they come by the clock.
DEFROST_POWER_RATIOS = (2.5, 2.0, 1.7, 1.4)
SHORTEST_DEFROST_PERIOD_S = 2 * 3600


def defrost_above_w(rows: pd.DataFrame, running_w: float) -> float:
    """The power above which a log that doesn't flag its defrosts is in one. The lowest that keeps to a clock wins."""
    for ratio in reversed(DEFROST_POWER_RATIOS):
        high = (rows["power"] > ratio * running_w).rolling(3).min() > 0
        intervals_s = rows["time"][high & ~high.shift(fill_value=False)].diff().dt.total_seconds().dropna()
        if _by_the_clock(intervals_s) and intervals_s.median() > SHORTEST_DEFROST_PERIOD_S:
            return ratio * running_w
    return DEFROST_POWER_RATIOS[0] * running_w


def stops_outside_defrosts(run: pd.DataFrame, fan: str) -> pd.Series:
    """For what share of each row the fan rested, unless it has done so since a defrost, as it does to let it drip."""
    resting = (1 - run[fan] / max(run[fan].max(), 1.0)).ffill()
    resting = resting.where(resting > operation.LEVEL_TOLERANCE, 0.0).where(resting.notna())
    rest_number = (resting == 0).cumsum()
    return resting.mask((run["defrost"].ffill() > 0).groupby(rest_number).cummax(), 0.0)


def stops_only_for_doors(rows: pd.DataFrame, fan: str) -> bool:
    """Whether a fan runs all the time but for rare stops, as one does that a door switch cuts."""
    stopped = stops_outside_defrosts(rows, fan) > 0
    return bool(stopped.mean() < 0.05 and (stopped & ~stopped.shift(fill_value=False)).sum() >= 5)


def _by_the_clock(intervals_s: pd.Series) -> bool:
    return len(intervals_s) >= 4 and (abs(intervals_s / intervals_s.median() - 1) < 0.1).mean() >= 0.6


def habits(plant: Fridge, runs: Sequence[pd.DataFrame], compressor: Mapping[str, Any]) -> dict[str, Any]:
    """The task's `defrost`, `doors` and `switching`, which is where the thermostat stopped and started."""
    spells, role = operation.spells(runs, "compressor", compressor["range"][0] / 2), f"{plant.compartments[-1]}_temp"
    on, off = spells[spells["on"]], spells[~spells["on"]]
    stops_at, starts_at = float(off[role].median()), float(on[role].median())
    return {
        "defrost": _defrost(plant, runs, off),
        "doors": _doors(runs) if "door" in plant.inputs else None,
        "switching": {role: [stops_at, starts_at]} if stops_at < starts_at else {},
    }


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
    low, high = band = operation.band(temps)
    if low < resting < high:
        for side in (-1, 1) if heated else (-1,):
            held = temps[side * (temps - resting) > CLEAR_OF_REST_K]
            if len(held) >= LEAST_SHARE_CLEAR * temps.count():
                return operation.band(held)
    return band


def _defrost(plant: Fridge, runs: Sequence[pd.DataFrame], rests: pd.DataFrame) -> dict[str, float] | None:
    """From the defrost column or, without one, from unusually long rests that come by the clock."""
    logged = "defrost" in plant.inputs
    if logged:
        events = operation.spells(runs, "defrost", 0.5).query("on")
    else:
        events = rests[rests["length_s"] > max(4 * rests["length_s"].median(), 600)]
    intervals_s = events.groupby("run")["since_s"].diff().dropna()
    if logged and len(events):
        # An interval across a gap may hold defrosts that weren't logged.
        whole_s = intervals_s[intervals_s <= 1.5 * intervals_s.quantile(0.25)]
        period_s = whole_s.median() if len(whole_s) else max(elapsed_s(run)[-1] for run in runs)
    elif _by_the_clock(intervals_s):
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
