"""Notice that the equipment and the thermometer aren't logged at the same moment: hours apart, or as means."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import elapsed_s, row_spacing_s
from thermogym.data.logs.log import Log
from thermogym.errors import InputError

GRID_S = 120
SLIPS_H = [slip for slip in range(-14, 15) if slip]
LAGS_S = range(-GRID_S, 1801, GRID_S)  # how long a temperature may take to answer
LEAST_POINTS = 300
SLOW_S = 2 * 3600
CLEAR_GAIN = 0.25  # in correlation
SHORTEST_MEAN_S = 240.0  # half of a shorter row is too short to matter
LEAST_ROWS, CLEAR_ERRORS = 100, 5.0


def reading_delay_s(runs: Sequence[pd.DataFrame], reading: str, warming: Mapping[str, int], inputs: list[str]) -> float:
    """Half a row if the rows are means, since each reading then belongs in its interval's middle; else 0.

    An instant can't feel the heat that follows it, and a thermostat ties the two with the opposite sign. So a reading
    that clearly follows its own row's heat is a mean.
    """
    if (spacing_s := row_spacing_s(runs)) < SHORTEST_MEAN_S:
        return 0.0
    for role in (role for role in warming if warming[role] and role in inputs):
        parts = (run.filter(["time", reading, *inputs]).rename(columns={reading: "temp", role: "own"}) for run in runs)
        table = pd.concat(_with_earlier_rows(part, warming[role], spacing_s) for part in parts).dropna()
        if len(table) < LEAST_ROWS or table["own"].nunique() < 2:
            continue
        temps, terms = table.pop("temp").to_numpy(), table.to_numpy(float)
        inverse = np.linalg.pinv(terms)
        own, before = (weights := inverse @ temps)[:2]
        error = np.std(temps - terms @ weights) * np.linalg.norm(inverse[0])
        # A mean follows its own row about as much as the row before.
        if own > max(CLEAR_ERRORS * error, abs(before) / 2):
            return spacing_s / 2
    return 0.0


def _with_earlier_rows(run: pd.DataFrame, warming: int, spacing_s: float) -> pd.DataFrame:
    heat, temp, others = warming * run["own"].abs(), run["temp"], run.drop(columns=["time", "own", "temp"])
    columns = {"own": heat, **{f"heat {lag}": heat.shift(lag) for lag in (1, 2, 3)}, "temp": temp, "constant": 1.0}
    columns |= {f"temp {lag}": temp.shift(lag) for lag in (1, 2, 3)}
    columns |= {f"{name} {lag}": others[name].shift(lag) for name in others for lag in (0, 1)}
    return pd.DataFrame(columns)[(pd.Series(elapsed_s(run), run.index).diff(3) / spacing_s).between(2.5, 3.5)]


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
