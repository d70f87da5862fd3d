"""A room's log as the paper's series: evenly spaced, shifted, and with the discomfort indices."""

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import elapsed_s, row_spacing_s
from thermogym.data.logs.log import Log
from thermogym.errors import InputError
from thermogym.plants.room.physics.comfort import discomfort_index
from thermogym.plants.room.smrnn import index_gap
from thermogym.studies import readings_at

SPECIMENS = ("reference", "indoor")
WEATHER = ("outdoor_temp", "outdoor_rh")
PAPER_STEP_S = 600.0
FEWEST_STEPS, MOST_STEPS = 100, 110_000
_LONGEST_BRIDGE_S = 3 * 3600.0


def specimens_of(log: Log) -> tuple[str, ...]:
    return tuple(name for name in SPECIMENS if f"{name}_temp" in log.roles)


def spacing_s(frame: pd.DataFrame, role: str) -> float:
    return row_spacing_s([frame.dropna(subset=role)])


def resample(log: Log) -> tuple[pd.DataFrame, float]:
    """A row every 10 minutes, or as often as the specimens were read if that is less, and that step.

    Only steps with every reading are kept, so that the specimens compare over the same hours. `fresh` marks the first
    step after a gap.
    """
    if "outdoor_rh" not in log.roles:
        raise InputError("the discomfort index needs outdoor_rh. Name its column: --map outdoor_rh=COLUMN.")
    frame, temps = log.to_frame(), [f"{name}_temp" for name in specimens_of(log)]
    step_s = max(PAPER_STEP_S, *(60.0 * round(spacing_s(frame, role) / 60) for role in temps))
    seconds = elapsed_s(frame)
    at_s, fresh = _grid(seconds[frame["indoor_temp"].notna()], step_s)
    steps = pd.DataFrame({"time": frame["time"].iloc[0] + pd.to_timedelta(at_s, "s")})
    for role in (*WEATHER, *temps):
        widest_s = max(1.5 * step_s, min(1.5 * spacing_s(frame, role), _LONGEST_BRIDGE_S))
        steps[role] = readings_at(at_s, seconds, frame[role], widest_s)
    complete = steps.notna().all(axis=1)
    steps = steps.assign(fresh=fresh | ~complete.shift(fill_value=False))[complete].reset_index(drop=True)
    if not FEWEST_STEPS <= (count := int((~steps["fresh"]).sum())) <= MOST_STEPS:
        raise InputError(
            f"the study takes {FEWEST_STEPS} to {MOST_STEPS:,} steps of {step_s / 60:g} minutes with "
            f"{', '.join([*WEATHER, *temps])} at both ends, but found {count:,}."
        )
    return steps.assign(outdoor_rh=steps["outdoor_rh"].clip(upper=100)), step_s


def _grid(read_s: np.ndarray, step_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Even times through each unbroken stretch, from its first reading, and which of them start a stretch."""
    stretches = np.split(read_s, np.flatnonzero(np.diff(read_s) > 1.5 * step_s) + 1)
    counts = [np.arange((part[-1] - part[0]) // step_s + 1) for part in stretches]
    times = [part[0] + step_s * count for part, count in zip(stretches, counts, strict=True)]
    return np.concatenate(times), np.concatenate(counts) == 0


def with_indices(steps: pd.DataFrame, specimens: tuple[str, ...], shift_k: float) -> pd.DataFrame:
    """Lower each specimen's temperature by `shift_k`, and add its discomfort index `NAME_di` and gap `NAME_d`."""
    temp, rh = (steps[role] for role in WEATHER)
    columns = {"outdoor_di": discomfort_index(temp, rh)}
    for name in specimens:
        inside = steps[f"{name}_temp"] - shift_k
        columns |= {f"{name}_temp": inside, f"{name}_di": discomfort_index(inside, rh)}
        columns[f"{name}_d"] = index_gap(temp, rh, inside)
    return steps.assign(**columns)
