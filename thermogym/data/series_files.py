"""Prices and carbon intensity from a user's file."""

from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.log import in_utc, read_log
from thermogym.data.options import from_keywords
from thermogym.data.roles import ROLES
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.data.table import Source
from thermogym.errors import InputError, unknown_name

ROLES_OF_SERIES = ("price", "carbon")
# No grid is this clean all year, so such a column holds kilograms.
LEAST_PEAK_CARBON_G_PER_KWH = 2.0


def read_series(
    source: Source, role: str, column: str | None = None, unit: str | None = None, **options: Any
) -> Series:
    """Read `price` (per kWh) or `carbon` (kg/kWh). `options` are those of `ReadOptions`.

    Each stamp starts its interval. Times count from 1970 on the local clock, so that files line up by date.
    A file that covers exactly one day repeats every day.
    """
    if role not in ROLES_OF_SERIES:
        raise unknown_name("series", role, ROLES_OF_SERIES)
    for field, value in (("columns", column), ("units", unit)):
        options[field] = {**options.get(field, {}), **({role: value} if value else {})}
    given = from_keywords("series", options, ["column", "unit"])
    log = read_log(source, options=given.ignoring(ROLES.keys() - {role}))
    name = ", ".join(log.names)
    frame = log.to_frame()
    if role not in frame or "time" not in frame:
        raise InputError(f"{name} needs a column of times and one named {role}.")
    if in_utc(frame["time"]) and not given.timezone:
        raise InputError(
            f"{name} is stamped in UTC, and {role} runs on the local clock. Name its zone, as in "
            f"read_series(path, {role!r}, timezone='Europe/Berlin'), or save it so with `thermogym inspect --timezone "
            "ZONE --out FILE.csv`. If the local clock is UTC too, save the stamps without an offset."
        )
    stamps, values = frame["time"].dt.tz_localize(None), frame[role].to_numpy()
    if np.isnan(values).any():
        raise InputError(f"{name} has no {role} at {stamps[np.isnan(values)].iloc[0]}. Fill it in, or cut the file.")
    if role == "carbon":
        if 0 < values.max() < LEAST_PEAK_CARBON_G_PER_KWH:
            raise InputError(f"{name}: carbon is read as g/kWh and never reaches 2. Head the column 'carbon (kg/kWh)'.")
        values = values / 1000
    # When clocks go back, the hour that comes twice counts once.
    times_s, first = np.unique((stamps - pd.Timestamp(0)).dt.total_seconds().to_numpy(), return_index=True)
    end_s = _end_s(name, times_s)
    return Series(times_s, values[first], end_s, repeats=end_s - times_s[0] == DAY_S)


def _end_s(name: str, times_s: np.ndarray) -> float:
    """Evenly spaced rows end one step after the last. Rows that only mark changes end at the next midnight."""
    steps_s = np.diff(times_s)
    if len(steps_s) < 3 or np.mean(steps_s == np.median(steps_s)) < 0.75:
        return float((times_s[-1] // DAY_S + 1) * DAY_S)
    # An hour goes missing when clocks go forward.
    if steps_s.max() > np.median(steps_s) + HOUR_S:
        after = pd.Timestamp(times_s[steps_s.argmax()], unit="s")
        raise InputError(
            f"{name} has a gap of {steps_s.max() / HOUR_S:g} hours after {after}. Fill it, or cut the file."
        )
    return float(times_s[-1] + np.median(steps_s))
