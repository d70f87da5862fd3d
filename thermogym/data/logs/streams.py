"""Read a table's rows into streams: values that share their time stamps."""

import re
from dataclasses import dataclass, field, replace

import pandas as pd

from thermogym.data.logs import intervals
from thermogym.data.logs.conversion import Clock, Converted, convert
from thermogym.data.logs.doubts import open_doubt
from thermogym.data.logs.layout import HOME_ASSISTANT, Layout
from thermogym.data.logs.table import Table
from thermogym.data.logs.times import ends_interval, read_times
from thermogym.data.logs.values import Column, column_of, plausible_values, read_numbers
from thermogym.data.roles import AIR_PRESSURE, HUMIDITY, ROLES, TEMPERATURE
from thermogym.errors import InputError


@dataclass
class Stream:
    """`frame` is in time order without repeats; `row_times` keeps the file's own order."""

    frame: pd.DataFrame
    row_times: pd.Series
    logs_changes: bool  # a row is written only when the value changes, so silence is no gap
    file_end: pd.Timestamp | None = None  # in a long file, the last time of any key that was read
    reading_times: pd.Series | None = None  # for each of `row_times`, where its readings were moved to
    missing: dict[str, int] = field(default_factory=dict)

    @property
    def roles(self) -> list[str]:
        return [role for role in self.frame.columns if role != "time"]


@dataclass
class FileReading:
    """What was understood of one file."""

    name: str
    rows: int
    streams: list[Stream] = field(default_factory=list)
    origins: list[tuple[str, str]] = field(default_factory=list)  # role; column and unit
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    units: dict[str, str | None] = field(default_factory=dict)  # of the roles with values; None if not stated
    left_out: list[str] = field(default_factory=list)
    mean_over_s: dict[str, float] = field(default_factory=dict)  # of the roles that are known to be means
    problems: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # by role; `inspect` shows them, and a fit refuses them
    shows_ends: bool = False  # each stamp ends its row's interval, by the look of the file


def read_file(layout: Layout, wanted: list[str]) -> FileReading:
    """Read the `wanted` roles of a table."""
    table = layout.table
    reading = FileReading(table.name, len(table.cells))
    found = {role: positions for role in wanted if (positions := layout.find(role))}
    used = {position for positions in found.values() for position in positions}
    unread = {role: places for role in ROLES if role not in wanted and (places := layout.mentions(role) - used)}
    if unread:
        reading.left_out = list(unread)
        reading.notes.append(f"left out, as not used here: {', '.join(reading.left_out)}")
    if (above := table.cells.index[0] - 1 - any(table.header)) > 0:
        reading.notes.append(f"{above:,} row(s) at the top passed over")
    clock = layout.find("time")
    reading.origins += [("time", table.label(position)) for position in clock]
    if not clock:
        reading.notes.append("no column of times was found; if there is one, name it with --map time=COLUMN")
    used = used.union(*unread.values())
    if not layout.key_and_value:
        used |= set(clock)
        columns = [column_of(table, role, position) for role, positions in found.items() for position in positions]
        if columns:
            reading.streams.append(_read_stream(layout, clock, columns, reading))
    elif len(found.get("power", ())) > 1:
        raise InputError(f"{table.name}: power can't be summed over the keys of a long file. Map one.")
    else:
        for role, (position,) in found.items():
            reading.streams.append(_read_stream(layout, clock, [layout.column_of_key(role, position)], reading))
        if clock and found:
            end = max(stream.frame["time"].iloc[-1] for stream in reading.streams)
            reading.streams = [replace(stream, file_end=end) for stream in reading.streams]
    if reading.problems:
        raise InputError("\n".join(reading.problems))
    for stream in reading.streams:
        for role in stream.roles:
            if not reading.units.get(role) and (doubt := open_doubt(role, stream.frame[role], reading.units)):
                reading.doubts[role] = doubt
    reading.ignored = [name or str(at + 1) for at, name in enumerate(layout.names) if at not in used]
    return reading


def _read_stream(layout: Layout, positions: list[int], columns: list[Column], reading: FileReading) -> Stream:
    table, options, rows, notes = layout.table, layout.options, columns[0].cells.index, reading.notes
    long = layout.key_and_value
    changes = bool(long) and table.header[long[0]].casefold() == HOME_ASSISTANT[0]
    means = options.means or any(re.search(r"(?i)\]\s*\(hourly\)", column.heading) for column in columns)  # EnergyPlus
    # A Campbell logger says under each heading how it summed up the interval that the row ends.
    is_campbell = bool(table.titles) and table.titles[0][0].upper() == "TOA5"
    summaries = {str(column.cells.iloc[:2].iloc[-1]).casefold() for column in columns if is_campbell}
    means, ending = means or summaries == {"avg"}, options.stamps == "end"
    if not positions:
        frame, row_times = pd.DataFrame(index=rows), pd.Series(pd.NaT, rows, "datetime64[us]", "time")
    else:
        stamps = [column_of(table, "time", position).at(rows) for position in positions]
        row_times = _row_times(layout, stamps, notes)
        frame = (row_times if row_times.is_monotonic_increasing else row_times.sort_values(kind="stable")).to_frame()
        reading.shows_ends = ends_interval(stamps) or bool(summaries & {"avg", "tot"})
        ending = ending if options.stamps else reading.shows_ends
        is_sensor = columns[0].heading.casefold().startswith("sensor.")
        if changes and is_sensor and (count := intervals.hourly_statistics(frame["time"])):
            what = f"{columns[0].role}: {count:,} rows are Home Assistant's hourly means, stamped at the hour's end"
            if len(frame) > count + 1:
                frame, row_times = frame.iloc[count:], row_times.drop(frame.index[:count])
                notes.append(f"{what}. They are left out, and its states start at {frame['time'].iloc[0]:%F %R %Z}")
            else:
                means, ending, changes = True, options.stamps != "start", False
                notes.append(what)
    frame, converted = _converted(layout, frame, columns, reading, ending, changes)
    stream = Stream(frame, row_times.reset_index(drop=True), changes or _only_switches(frame))
    totals = {role for role, each in converted.items() if each.is_total}
    # A total's last row only closes the interval before it.
    stream.missing = {role: int(frame[role].isna().sum()) - (role in totals) for role in stream.roles}
    if positions and len(frame) > 1 and (ending or means) and not any(ROLES[each.role].keeps_row for each in columns):
        _place_intervals(stream, totals, ending, means, reading)
    return stream


def _row_times(layout: Layout, stamps: list[Column], notes: list[str]) -> pd.Series:
    times = read_times(stamps, layout.options, notes, layout.table)
    row_times = times.dropna().rename("time")
    if row_times.empty:
        raise InputError(f"{layout.table.name}, {stamps[0].label}: no row has a time that can be read.")
    if len(row_times) < len(times):
        _check_same_header(layout.table, times.index[times.isna()])
        notes.append(f"{times.isna().sum():,} row(s) dropped: no valid time (row {times.isna().idxmax()} first)")
    if not row_times.is_monotonic_increasing:
        notes.append(f"rows put in order: time went back {(row_times.diff() < pd.Timedelta(0)).sum():,} time(s)")
    return row_times


def _converted(
    layout: Layout, times: pd.DataFrame, columns: list[Column], reading: FileReading, ending: bool, changes: bool
) -> tuple[pd.DataFrame, dict[str, Converted]]:
    """A frame of the roles in their default units. A column that can't be read is added to the file's problems."""
    written, units, codes, options, notes = times.copy(), {}, {}, layout.options, reading.notes
    for number, column in enumerate(columns):
        try:
            written[number], units[number], codes[number] = read_numbers(column.at(times.index), options, notes)
        except InputError as error:
            reading.problems.append(str(error))
    if "time" in written and (written["time"].diff() == pd.Timedelta(0)).any():
        written = _without_repeats(written, layout.table.name, notes)
    clock = Clock(written["time"], ending, changes) if "time" in written else None
    frame = dict(written.filter(["time"]).items())
    found: dict[str, Converted] = {}
    for number, unit in units.items():
        column, role = columns[number], columns[number].role
        try:
            converted = convert(column, written[number], unit, clock, options, notes)
            values = plausible_values(column, converted.values, unit, codes[number], notes)
        except InputError as error:
            reading.problems.append(str(error))
            continue
        if ending and role in found and found[role].is_total != converted.is_total:
            reading.problems.append(str(column.error("a total can't be added to values of the interval before a row.")))
        if values.notna().any():
            reading.units[role] = converted.unit
        if converted.mean_over_s:
            reading.mean_over_s[role] = converted.mean_over_s
        frame[role], found[role] = frame[role] + values if role in frame else values, converted
        reading.origins.append((role, column.label + converted.origin))
    return pd.DataFrame(frame).reset_index(drop=True), found


def _place_intervals(stream: Stream, totals: set[str], ending: bool, means: bool, reading: FileReading) -> None:
    """Make each input hold from its row, and each reading that is a mean stand in the middle of its interval."""
    times, roles = stream.frame["time"], [role for role in stream.roles if role not in totals]
    spans_s = intervals.spans_s(times, ending)
    spans = pd.to_timedelta((spans_s * 1e6).round(), unit="us").dt.as_unit("us")
    starts = times - spans if ending else times
    readings = [role for role in roles if ROLES[role].kind == "reading"]
    # The state of the air changes little from one row to the next, and is read at the stamp.
    of_air = [role for role in roles if ROLES[role].quantity in (TEMPERATURE, HUMIDITY, AIR_PRESSURE) and not means]
    moved = [role for role in roles if role not in readings + of_air]
    if ending and moved:
        stream.frame = intervals.moved_to_starts(stream.frame, moved, starts)
        reading.notes.append(f"stamps end their intervals, so these hold from the row before: {', '.join(moved)}")
    places = starts if len(moved) == len(stream.roles) else times
    if means:
        reading.mean_over_s |= dict.fromkeys(roles, float(spans_s.median()))
    if means and readings:
        places = (starts + spans / 2).dt.as_unit("us")
        stream.frame = intervals.with_centred_readings(stream.frame, times, places)
        reading.notes.append(f"these are means, and stand in the middle of their intervals: {', '.join(readings)}")
    stream.reading_times = places.set_axis(times).loc[stream.row_times].reset_index(drop=True)


def _check_same_header(table: Table, rows: pd.Index) -> None:
    """A logger that restarts writes its header again. That is harmless only if the columns haven't moved."""
    names = set(table.header) - {""}
    for row, *cells in table.cells.loc[rows].head(1000).astype(object).astype("string").fillna("").itertuples():
        again = [cell.strip() for cell in cells]
        if len(names.intersection(again)) >= 2 and again != table.header:
            raise InputError(f"{table.name}, row {row}: a second header, with other columns. Split the file there.")


def _without_repeats(frame: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    """Keep each role's first value at each time."""
    merged = frame.groupby("time", as_index=False).first().set_axis(frame.index[~frame["time"].duplicated()])
    differing = (frame.groupby("time").nunique().max(axis=1) - 1).clip(lower=0).sum()
    if differing > max(2, len(merged) / 2):
        raise InputError(
            f"{name}: {differing:,} of {len(frame):,} rows repeat a time with other values. If they are different "
            "sensors, name the --key-column and --value-column. If the stamps lack their seconds or time of day, "
            "export them in full, or name both columns: --map time=DATE --map time=CLOCK."
        )
    notes.append(f"{len(frame) - len(merged):,} row(s) dropped: they repeat an earlier row's time")
    return merged


def _only_switches(frame: pd.DataFrame) -> bool:
    """Whether this is a list of on and off events: nearly every row is a change of state."""
    states = frame.drop(columns="time", errors="ignore")
    if states.empty or any(not ROLES[role].may_be_state or states[role].nunique() > 2 for role in states):
        return False
    return bool((states.diff().iloc[1:] != 0).any(axis=1).mean() > 0.8)
