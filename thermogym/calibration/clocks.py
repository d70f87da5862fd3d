"""Notice that the equipment and the thermometer were logged on clocks that are hours apart."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import elapsed_s
from thermogym.data.logs.log import Log
from thermogym.errors import InputError

GRID_S = 120
SLIPS_H = [slip for slip in range(-14, 15) if slip]
LAGS_S = range(-GRID_S, 1801, GRID_S)  # how long a temperature may take to answer
LEAST_POINTS = 300
SLOW_S = 2 * 3600
CLEAR_GAIN = 0.25  # in correlation


def check_clocks_agree(log: Log, reading: str, signs: Mapping[str, int]) -> None:
    """Refuse a join whose temperature follows its equipment far better when one is moved by whole hours."""
    run = log.runs[0]
    moving = [role for role in signs if signs[role] and role in run and run[role].nunique() > 1]
    seconds, read = elapsed_s(run), run[reading].notna().to_numpy()
    if not moving or read.sum() < 2 or log.in_one_file(reading, moving[0]):
        return
    role, grid_s = moving[0], np.arange(seconds[read][0], seconds[read][-1], GRID_S)
    warming = pd.Series(np.interp(grid_s, seconds[read], run[reading][read])).diff(-1).mul(-1).rank()
    drive = pd.Series(signs[role] * run[role].abs().to_numpy()[np.searchsorted(seconds, grid_s, side="right") - 1])
    # The weather moves both, hours apart, so only their quick changes say anything of the clocks.
    warming, drive = (each - each.rolling(SLOW_S // GRID_S + 1, 1, center=True).mean() for each in (warming, drive))

    def correlation(slip_h: int) -> float:
        with np.errstate(invalid="ignore", divide="ignore"):
            found = [
                warming.corr(drive.shift((3600 * slip_h + lag_s) // GRID_S), min_periods=LEAST_POINTS)
                for lag_s in LAGS_S
            ]
        return float(np.nan_to_num(found).max())

    if (as_logged := correlation(0)) >= 1 - CLEAR_GAIN:
        return
    best, slip_h = max((correlation(slip_h), slip_h) for slip_h in SLIPS_H)
    if best > as_logged + CLEAR_GAIN:
        way = "later" if slip_h > 0 else "earlier"
        raise InputError(
            f"{reading} follows {role} far better if {role} is moved {abs(slip_h)} h {way} "
            f"(correlation {best:.2f}, against {as_logged:.2f}), so the files' clocks seem to be in different zones. "
            "Give each its own, with --timezone FILE:ZONE. If they do agree, join them first with `inspect --out`."
        )
