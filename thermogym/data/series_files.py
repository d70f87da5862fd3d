"""Prices and carbon intensity from a user's file."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.logs import zones
from thermogym.data.logs.layout import Layout, expected_names
from thermogym.data.logs.log import Log, in_utc, read_log
from thermogym.data.logs.table import Source, read_table
from thermogym.data.logs.times import ends_interval
from thermogym.data.logs.values import Column
from thermogym.data.options import Cell, ReadOptions, from_keywords
from thermogym.data.roles import ROLES
from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError, unknown_name

KEYWORDS = {"price": "prices", "carbon": "carbon"}  # of an environment
_HEADINGS = {"price": r"(?i)price|preis|prix|precio|tariff|/\s*[km]Wh", "carbon": r"(?i)carbon intensity|CO[2₂]"}
_OTHER_HEADINGS = {"price": r"(?i)export|feed.?in|sell|carbon|CO[2₂]", "carbon": r"(?i)price|ppm"}
_SMALL_COINS = re.compile(r"(?i)pence|(?<![a-z])(cents?|ct|[öø]re)(?![a-z])|¢|[(\[][pc][)\]]")  # never per MWh
# No grid is this clean all year, so such a column holds kilograms.
LEAST_PEAK_CARBON_G_PER_KWH = 2.0
# Dollars, euros or crowns for a kWh stay under this. Above it lie both prices per MWh and yen or won per kWh.
HIGHEST_PLAIN_PRICE = 5.0


def read_series(
    source: Source, role: str, column: Cell | None = None, unit: str | None = None, **options: Any
) -> Series:
    """Read `price` (per kWh) or `carbon` (kg/kWh). `options` are those of `ReadOptions`.

    A stamp starts its interval, unless the file shows that it ends it. Times count from 1970 on the local clock, so
    that files line up by date. A file that covers exactly one day repeats every day.
    """
    if role not in KEYWORDS:
        raise unknown_name("series", role, KEYWORDS)
    for field, value in (("columns", column), ("units", unit)):
        options[field] = {**options.get(field, {}), **({role: value} if value else {})}
    given = from_keywords("series", options, ["column", "unit"]).ignoring(ROLES.keys() - {role})
    try:
        return _read_series(source, role, given)
    except InputError as error:
        if fix := _reworded_option(role, str(error)):
            raise InputError(f"{error} For {KEYWORDS[role]}, such an option goes with the path: {fix}") from None
        raise


def _reworded_option(role: str, message: str) -> str | None:
    """The log reader's advice is in the options of `inspect`, which an environment doesn't take."""
    if flag := re.search(r"--(map|unit) (\w+)=(\S*\w)", message):
        name = f"{'columns' if flag[1] == 'map' else 'units'}.{role if flag[2] == 'ROLE' else flag[2]}"
        return _option(role, name, ["DATE", "CLOCK"] if flag[3] == "DATE" else flag[3])
    if flag := re.search(r"--timezone (.+):ZONE", message):
        return f'{KEYWORDS[role]}={{"path": FILE, "file_timezones": {json.dumps({flag[1]: "ZONE"})}}}.'
    if flag := re.search(
        r"--(date-format|decimal|timezone|separator|sheet|encoding)(?: (?!from)(\S*\w|[.,]))?", message
    ):
        return _option(role, flag[1].replace("-", "_"), flag[2] or "VALUE")
    return None


def _read_series(source: Source, role: str, given: ReadOptions) -> Series:
    layout = Layout(read_table(source, given, expected_names(given)), given)
    name, table = layout.table.name, layout.table
    if not (clock := layout.find("time")):
        fix = _option(role, "columns.time", 1)
        raise InputError(f"{name}: no column is clearly the time. Give its position or heading: {fix}")
    if not given.mapped(role) and not layout.find(role):
        given = replace(given, columns={**given.columns, role: _only_column(layout, role, clock)})
        layout = Layout(table, given)
    log = _read_log(source, given)
    frame = log.to_frame()
    if in_utc(frame["time"]) and not given.timezone:
        raise InputError(
            f"{name} is stamped in UTC, and {role} runs on the local clock. Name the local zone, which may be UTC: "
            + _option(role, "timezone", "Europe/Berlin")
        )
    times = frame["time"]
    columns = [Column("time", name, table.label(at), table.header[at], table.cells[at], table.decimal) for at in clock]
    if len(times) > 1 and not given.stamps and ends_interval(columns):
        times = times - times.diff().median()
    series = _on_wall_clock(name, role, times, frame[role].to_numpy())
    if log.stated_unit(role) is None:
        _check_default_unit(name, role, layout.names[layout.find(role)[0]], series.values)
    return series if role == "price" else Series(series.times_s, series.values / 1000, series.end_s, series.repeats)


def _option(role: str, name: str, value: Cell | list[str]) -> str:
    """How to give an option, in each of the places that take a file."""
    keyword, (outer, _, inner) = KEYWORDS[role], name.partition(".")
    return (
        f'{keyword}={{"path": FILE, "{outer}": {json.dumps({inner: value} if inner else value)}}} in Python, '
        f'{keyword} = {{path = "FILE", {name} = {json.dumps(value)}}} in a scenario file, '
        f"or --set {keyword}.path=FILE --set {keyword}.{name}={value}."
    )


def _only_column(layout: Layout, role: str, clock: list[int]) -> Cell:
    """The one column whose heading suits the role. A price for export is not what the plant pays."""
    others = [at for at in range(len(layout.names)) if layout.key_and_value or at not in clock]
    suiting = [at for at in others if re.search(_HEADINGS[role], layout.names[at])]
    fitting = [at for at in suiting if not re.search(_OTHER_HEADINGS[role], layout.names[at])]
    if len(fitting) == 1:
        return layout.names[fitting[0]] if layout.key_and_value else fitting[0] + 1
    listed = "; ".join(layout.names[at] or str(at + 1) for at in (fitting or others)[:60])
    problem = f"{len(fitting)} columns may be the {role}" if fitting else f"no column is named {role}"
    fix = _option(role, "column", "HEADING")
    raise InputError(f"{layout.table.name}: {problem}. Choose one: {fix} Columns: {listed}.")


def _read_log(source: Source, options: ReadOptions) -> Log:
    try:
        return read_log(source, options=options)
    except zones.ClockChange as change:
        if not change.zone:
            raise
        # A series keeps the wall clock, so any zone that changes at the same time will do.
        return read_log(source, options=replace(options, timezone=change.zone))


def _check_default_unit(name: str, role: str, heading: str, values: np.ndarray) -> None:
    if role == "carbon" and 0 < values.max() < LEAST_PEAK_CARBON_G_PER_KWH:
        raise InputError(
            f"{name} gives no unit, and its carbon never passes {values.max():.3g}, which is too little for g/kWh. "
            "State the unit, kg/kWh or g/kWh: " + _option(role, "unit", "kg/kWh")
        )
    usual = np.abs(values).mean()
    if role == "price" and usual > HIGHEST_PLAIN_PRICE and not _SMALL_COINS.search(heading):
        raise InputError(
            f"{name} gives no unit, and its prices are about {usual:.4g}. That may be per MWh, or per kWh in cents, "
            "yen or won. State the unit, /MWh or /kWh, in the heading, as in 'price (EUR/MWh)', or as an option: "
            + _option(role, "unit", "/MWh")
        )


def _on_wall_clock(name: str, role: str, times: pd.Series, values: np.ndarray) -> Series:
    """Evenly spaced rows end one step after the last. Rows that only mark changes end at the next midnight."""
    stamps = times.dt.tz_localize(None)
    # A market's file may have an empty row for the hour that summer time skips.
    kept = ~(np.isnan(values) & _never_come(stamps, times))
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
        gaps &= ~((steps_s <= step_s + HOUR_S) & (_never_come(middles, times) | (step_s > HOUR_S)))
        if gaps.any():
            after, hours = pd.Timestamp(times_s[gaps.argmax()], unit="s"), steps_s[gaps.argmax()] / HOUR_S
            raise InputError(f"{name} has a gap of {hours:g} hours after {after}. Fill it, or cut the file.")
        end_s = times_s[-1] + min(step_s, np.median(steps_s[-3:]))
    return Series(times_s, values[first], end_s, repeats=bool(end_s - times_s[0] == DAY_S))


def _never_come(stamps: pd.Series, times: pd.Series) -> np.ndarray:
    """Which `stamps` are skipped in the zone of `times` or, if they have none, where clocks commonly change."""
    candidates = [times.dt.tz] if times.dt.tz else zones.CHANGING_ZONES
    return np.logical_or.reduce([zones.skipped(stamps, zone).to_numpy() for zone in candidates])
