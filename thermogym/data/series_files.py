"""Prices and carbon intensity from a user's file."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.logs import zones
from thermogym.data.logs.layout import Layout
from thermogym.data.logs.log import Log, read_log
from thermogym.data.logs.table import Source
from thermogym.data.options import Cell, ReadOptions, advice_as_keywords, from_keywords, with_path
from thermogym.data.roles import ROLES
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError, require_known

KEYWORDS = {"price": "prices", "carbon": "carbon"}  # of an environment
_HEADINGS = {"price": r"(?i)price|preis|prix|precio|tariff|/\s*[km]Wh", "carbon": r"(?i)carbon intensity|CO[2₂]"}
_OTHER_HEADINGS = {"price": r"(?i)export|feed.?in|sell|carbon|CO[2₂]", "carbon": r"(?i)price|ppm"}
_SMALL_COINS = re.compile(r"(?i)pence|(?<![a-z])(cents?|ct|[öø]re)(?![a-z])|¢|[(\[][pc][)\]]")  # never per MWh
# Dollars, euros or crowns for a kWh stay under this. Above it lie both prices per MWh and yen or won per kWh.
HIGHEST_PLAIN_PRICE = 5.0


def read_series(
    source: Source, role: str, column: Cell | None = None, unit: str | None = None, **options: Any
) -> Series:
    """Read a file of prices, per kWh, or of carbon intensity, in kg/kWh, for an environment to pay.

    A stamp starts its interval, unless the file shows that it ends it. Times count from 1970 on the local clock, so
    that files line up by date. A file that covers exactly one day repeats every day.

    Args:
        source: A path or a DataFrame.
        role: "price" or "carbon".
        column: Its heading, or its position from 1. It is needed only if the headings leave that open.
        unit: The unit in the file, such as "/MWh" or "g/kWh".
        **options: Those of `ReadOptions`.
    """
    require_known("series", role, among=KEYWORDS)
    for field, value in (("columns", column), ("units", unit)):
        options[field] = {**options.get(field, {}), **({role: value} if value else {})}
    given = from_keywords("series", options, ["column", "unit"]).ignoring(ROLES.keys() - {role})
    with advice_as_keywords(KEYWORDS[role]):
        layout = Layout(source, given)
        name, clock, found = layout.table.name, layout.find("time"), layout.find(role)
        if not clock:
            raise InputError(f"{name}: no column is clearly the time. Give its position or heading: --map time=1.")
    if not given.mapped(role) and not found:
        found = [_only_column(layout, role, clock)]
        chosen = layout.names[found[0]] if layout.key_and_value else found[0] + 1
        given = replace(given, columns={**given.columns, role: chosen})
    with advice_as_keywords(KEYWORDS[role]):
        log = _read_log(source, given)
        frame = log.to_frame()
        if log.clock == "UTC":
            raise InputError(
                f"{name} is stamped in UTC, and {role} runs on the local clock. Name the local zone, which may be "
                "UTC, as in --timezone Europe/Berlin."
            )
    values = frame[role].to_numpy() / (1000 if role == "carbon" else 1)
    series = _on_wall_clock(name, role, frame["time"], values, given.timezone)
    usual, in_coins = np.abs(series.values).mean(), _SMALL_COINS.search(layout.names[found[0]])
    if role == "price" and usual > HIGHEST_PLAIN_PRICE and not log.stated_unit(role) and not in_coins:
        raise InputError(
            f"{name} gives no unit, and its prices are about {usual:.4g}. That may be per MWh, or per kWh in cents, "
            "yen or won. State the unit, /MWh or /kWh, in the heading, as in 'price (EUR/MWh)', or as an option: "
            + with_path("prices", "unit", "/MWh")
        )
    return series


def _only_column(layout: Layout, role: str, clock: list[int]) -> int:
    """The one column whose heading suits the role. A price for export is not what the plant pays."""
    others = [at for at in range(len(layout.names)) if layout.key_and_value or at not in clock]
    suiting = [at for at in others if re.search(_HEADINGS[role], layout.names[at])]
    fitting = [at for at in suiting if not re.search(_OTHER_HEADINGS[role], layout.names[at])]
    if len(fitting) == 1:
        return fitting[0]
    listed = "; ".join(layout.names[at] or str(at + 1) for at in (fitting or others)[:60])
    problem = f"{len(fitting)} columns may be the {role}" if fitting else f"no column is named {role}"
    fix = with_path(KEYWORDS[role], "column", "HEADING")
    raise InputError(f"{layout.table.name}: {problem}. Choose one: {fix} Columns: {listed}.")


def _read_log(source: Source, options: ReadOptions) -> Log:
    """A series keeps the wall clock, so stamps with no zone stay as they are written, whatever the `timezone`."""
    try:
        log = read_log(source, options=replace(options, timezone=None))
        if not options.timezone or log.runs[0]["time"].dt.tz is None:
            return log
    except zones.ClockChange as change:
        # Any zone that changes at the same time will do.
        options = replace(options, timezone=change.zone or options.timezone)
    except InputError:
        if not options.timezone:
            raise
    return read_log(source, options=options)


def _on_wall_clock(name: str, role: str, times: pd.Series, values: np.ndarray, zone: str | None) -> Series:
    """Evenly spaced rows end one step after the last. Rows that only mark changes end at the next midnight."""
    stamps = times.dt.tz_localize(None)
    clocks = [times.dt.tz] if times.dt.tz else [zone or "UTC", *zones.CHANGING_ZONES]
    # A market's file may have an empty row for the hour that summer time skips.
    kept = ~(np.isnan(values) & _never_come(stamps, clocks))
    stamps, values = stamps[kept], values[kept]
    if np.isnan(values).any():
        raise InputError(f"{name} has no {role} at {stamps[np.isnan(values)].iloc[0]}. Fill it in, or cut the file.")
    # When clocks go back, the hour that comes twice counts once.
    times_s, first = np.unique((stamps - pd.Timestamp(0)).dt.total_seconds().to_numpy(), return_index=True)
    steps_s = np.diff(times_s)
    if len(steps_s) < 3 or np.mean(steps_s == np.median(steps_s)) < 0.75:
        end_s = (times_s[-1] // DAY_S + 1) * DAY_S
    else:
        # A market may move from hours to quarters on the way, so a step that recurs in a row is no gap.
        step_s, recurs = np.median(steps_s), np.diff(steps_s) == 0
        gaps = (steps_s > 1.5 * step_s) & ~((steps_s == HOUR_S) & (np.r_[recurs, False] | np.r_[False, recurs]))
        middles = pd.Series(pd.to_datetime(times_s[:-1] + steps_s / 2, unit="s"))
        gaps &= ~((steps_s <= step_s + HOUR_S) & (_never_come(middles, clocks) | (step_s > HOUR_S)))
        if gaps.any():
            after, hours = pd.Timestamp(times_s[gaps.argmax()], unit="s"), steps_s[gaps.argmax()] / HOUR_S
            raise InputError(f"{name} has a gap of {hours:g} hours after {after}. Fill it, or cut the file.")
        end_s = times_s[-1] + min(step_s, np.median(steps_s[-3:]))
    return Series(times_s, values[first], end_s, repeats=bool(end_s - times_s[0] == DAY_S))


def _never_come(stamps: pd.Series, clocks: list[Any]) -> np.ndarray:
    """Which `stamps` are skipped in any of these zones."""
    return np.logical_or.reduce([zones.skipped(stamps, zone).to_numpy() for zone in clocks])
