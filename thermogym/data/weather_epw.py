"""EnergyPlus weather files: eight header lines, then a row for each interval, stamped with its end in standard time."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.options import ReadOptions
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.data.solar import Site
from thermogym.data.table import read_head, read_table
from thermogym.data.weather import YEAR_S, Rows
from thermogym.errors import InputError

# Position from 0, and the range that the format allows. Its codes for "missing" (99.9, 999, 9999) lie outside.
FIELDS = {
    "outdoor_temp": (6, -70.0, 70.0),
    "outdoor_dew_point": (7, -70.0, 70.0),
    "outdoor_rh": (8, 0.0, 110.0),
    "sky_infrared": (12, 1.0, 998.0),
    "solar": (13, 0.0, 2000.0),
    "direct_solar": (14, 0.0, 2000.0),
    "diffuse_solar": (15, 0.0, 2000.0),
}
WIDTH = 16
PLAIN_YEAR = 2001


def is_epw(source: Any) -> bool:
    return not isinstance(source, pd.DataFrame) and str(source).lower().endswith((".epw", ".epw.gz"))


def read_epw(source: Any) -> tuple[str, Rows, dict[str, np.ndarray], Site]:
    """The file's name, its rows' times, its columns with NaN where missing, and its site."""
    path = Path(source)
    head = [[cell.strip(' "\n') for cell in line.split(",")] for line in read_head(path, 40)]
    keywords = [cells[0].upper() for cells in head]
    if "LOCATION" not in keywords or "DATA PERIODS" not in keywords:
        raise InputError(f"{path.name} is not an EPW file: it lacks the line LOCATION,… or DATA PERIODS,… at its top.")
    location, last = head[keywords.index("LOCATION")], keywords.index("DATA PERIODS")
    try:
        # Counted from the end, as a place's name may hold a comma.
        site = Site(*map(float, ",".join(location).rstrip(",").split(",")[-4:-1]))
        per_hour = int(head[last][2])
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path.name}: can't read the site or the rows per hour from its header: {error}") from None
    cells = read_table(path, ReadOptions(skip_rows=last + 1, separator=",", decimal=".")).cells
    if cells.shape[1] < WIDTH:
        raise InputError(f"{path.name} has {cells.shape[1]} fields a row, and an EPW file has at least {WIDTH}.")
    used = cells[[0, 1, 2, 3, *(position for position, _, _ in FIELDS.values())]]
    numbers = used.apply(pd.to_numeric, errors="coerce")
    if (wrong := numbers.isna() & (used.notna() | (used.columns < 4))).any(axis=None):
        row, position = wrong.stack().idxmax()
        raise InputError(f"{path.name}, row {row}, field {position + 1}: {used.loc[row, position]!r} is not a number.")
    columns = {
        role: numbers[position].where(numbers[position].between(low, high)).to_numpy(float)
        for role, (position, low, high) in FIELDS.items()
    }
    return path.name, _rows(path.name, numbers[[0, 1, 2, 3]], per_hour), columns, site


def _rows(name: str, stamps: pd.DataFrame, per_hour: int) -> Rows:
    """A typical year takes each month from another year, so only the first row's year counts."""
    (year, month, day, hour), step_s = stamps.iloc[0].astype(int), HOUR_S / max(per_hour, 1)
    hours = pd.to_timedelta(hour - 1 + np.arange(len(stamps)) // max(per_hour, 1), unit="h")
    matched = 0
    for tried in (year, PLAIN_YEAR):
        times = pd.to_datetime(f"{tried}-{month}-{day}", format="%Y-%m-%d", errors="coerce")
        if times is pd.NaT:
            continue
        times += hours
        fits = (np.column_stack([times.month, times.day, times.hour + 1]) == stamps[[1, 2, 3]].to_numpy()).all(axis=1)
        if fits.all():
            start_s = (times[0] - pd.Timestamp(0)).total_seconds()
            repeats = len(stamps) * step_s == YEAR_S and (month, day, hour) == (1, 1, 1) and times[-1].day == 31
            return Rows(start_s % DAY_S if repeats else start_s, step_s, len(stamps), 1.0, bool(repeats))
        matched = max(matched, int(fits.argmin()))
    raise InputError(
        f"{name}, row {stamps.index[matched]}: its month, day and hour (1 to 24) don't follow from the rows before. "
        "Is a row missing, or repeated?"
    )
