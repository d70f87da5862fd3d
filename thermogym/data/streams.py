"""Read a table's rows into streams: values that share their time stamps."""

from dataclasses import dataclass, field, replace

import pandas as pd

from thermogym.data.layout import HOME_ASSISTANT, Layout
from thermogym.data.roles import ROLES, find_unit
from thermogym.data.table import Table
from thermogym.data.times import read_times
from thermogym.data.values import Column, read_values
from thermogym.errors import InputError


@dataclass
class Stream:
    """`frame` is in time order without repeats; `row_times` keeps the file's own order."""

    frame: pd.DataFrame
    row_times: pd.Series
    logs_changes: bool  # a row is written only when the value changes, so silence is no gap
    file_end: pd.Timestamp | None = None  # in a long file, the last time of any key that was read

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
        columns = [_column(table, role, position) for role, positions in found.items() for position in positions]
        if columns:
            reading.streams.append(_read_stream(layout, clock, columns, reading))
    elif len(found.get("power", ())) > 1:
        raise InputError(f"{table.name}: power can't be summed over the keys of a long file. Map one.")
    else:
        for role, (position,) in found.items():
            key = layout.names[position]
            cells = layout.cells_of(position)
            column = Column(role, table.name, f"key {key!r}", key, cells, table.decimal)
            reading.streams.append(_read_stream(layout, clock, [column], reading))
        if clock and found:
            end = max(stream.frame["time"].iloc[-1] for stream in reading.streams)
            reading.streams = [replace(stream, file_end=end) for stream in reading.streams]
    reading.ignored = [name or str(at + 1) for at, name in enumerate(layout.names) if at not in used]
    return reading


def _column(table: Table, role: str, position: int, rows: pd.Index | None = None) -> Column:
    cells, heading = table.cells[position], table.header[position]
    for cell in cells.head(3):  # a row of units under the header
        if isinstance(cell, str) and find_unit(role, cell):
            heading += f" [{cell.strip('()[] ')}]"
    return Column(
        role, table.name, table.label(position), heading, cells if rows is None else cells.reindex(rows), table.decimal
    )


def _read_stream(layout: Layout, clock: list[int], columns: list[Column], reading: FileReading) -> Stream:
    table, rows, notes = layout.table, columns[0].cells.index, reading.notes
    if not clock:
        frame, row_times = pd.DataFrame(index=rows), pd.Series(pd.NaT, rows, "datetime64[us]", "time")
    else:
        times = read_times([_column(table, "time", position, rows) for position in clock], layout.options, notes, table)
        row_times = times.dropna().rename("time")
        if row_times.empty:
            raise InputError(f"{table.name}, {table.label(clock[0])}: no row has a time that can be read.")
        if len(row_times) < len(times):
            _check_same_header(table, times.index[times.isna()])
            notes.append(f"{times.isna().sum():,} row(s) dropped: no valid time (row {times.isna().idxmax()} first)")
        if not row_times.is_monotonic_increasing:
            notes.append(f"rows put in order: time went back {(row_times.diff() < pd.Timedelta(0)).sum():,} time(s)")
        frame = (row_times if row_times.is_monotonic_increasing else row_times.sort_values(kind="stable")).to_frame()
    for column in columns:
        values, stated = read_values(replace(column, cells=column.cells.reindex(frame.index)), layout.options, notes)
        if stated is None and ROLES[column.role].may_be_state and values.abs().max() <= 1:
            stated = "level"
        unit = stated or ROLES[column.role].unit
        if values.notna().any():
            reading.units[column.role] = stated
        frame[column.role] = frame[column.role] + values if column.role in frame else values
        reading.origins.append((column.role, column.label + ("" if unit == "level" else f", in {unit}")))
    if clock and (frame["time"].diff() == pd.Timedelta(0)).any():
        frame = _without_repeats(frame, table.name, notes)
    changes = bool(layout.key_and_value) and table.header[layout.key_and_value[0]].casefold() == HOME_ASSISTANT[0]
    return Stream(frame.reset_index(drop=True), row_times.reset_index(drop=True), changes or _only_switches(frame))


def _check_same_header(table: Table, rows: pd.Index) -> None:
    """A logger that restarts writes its header again. That is harmless only if the columns haven't moved."""
    names = set(table.header) - {""}
    for row, *cells in table.cells.loc[rows].head(1000).astype(object).astype("string").fillna("").itertuples():
        again = [cell.strip() for cell in cells]
        if len(names.intersection(again)) >= 2 and again != table.header:
            raise InputError(f"{table.name}, row {row}: a second header, with other columns. Split the file there.")


def _without_repeats(frame: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    """Keep each role's first value at each time."""
    merged = frame.groupby("time", as_index=False).first()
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
    if any(not ROLES[role].may_be_state or states[role].nunique() > 2 for role in states):
        return False
    return bool((states.diff().iloc[1:] != 0).any(axis=1).mean() > 0.8)
