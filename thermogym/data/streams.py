"""Find each role's column in a table, and read the rows into streams: values that share their time stamps."""

import re
from dataclasses import dataclass, field, replace

import pandas as pd

from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, TEMPERATURE, find_unit
from thermogym.data.table import Table, plain_name
from thermogym.data.times import read_times
from thermogym.data.values import Column, read_values
from thermogym.errors import InputError, unknown_name

TIME_NAMES = ("time", "timestamp", "datetime", "timedate", "last_changed", "last_updated", "date")
HOME_ASSISTANT = ("entity_id", "state")


@dataclass
class Stream:
    """`frame` is in time order without repeats; `row_times` keeps the file's own order."""

    frame: pd.DataFrame
    row_times: pd.Series
    logs_changes: bool  # a row is written only when the value changes, so silence is no gap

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
    temperature_units: dict[str, str | None] = field(default_factory=dict)  # None where none was stated


def expected_names(options: ReadOptions) -> set[str]:
    """The names that may stand in a header."""
    given = [name for role in options.columns for name in options.mapped(role)]
    given += [name.partition(":")[2] for name in given] + [
        str(options.key_column or ""),
        str(options.value_column or ""),
    ]
    return {*ROLES, *TIME_NAMES, *HOME_ASSISTANT, *(name for name in given if name and not name.isdigit())}


class Layout:
    """Where the roles are in a table. They name its columns or, in a long file, its keys."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self.key_and_value = self._long_columns()
        self.names = table.header
        if self.key_and_value:
            keys = table.cells[self.key_and_value[0]].dropna()
            self.keys = keys.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
            self.names = list(self.keys.unique())

    def locate(self, role: str, given: str) -> int | None:
        """The position of what `--map role=given` names, if this table has it."""
        file, colon, rest = given.partition(":")
        given = rest if colon and file == self.table.name else given
        if role == "time" or not self.key_and_value:
            return self._position(given, self.table.header)
        return self._named(given, self.names)

    def find(self, role: str) -> list[int]:
        mapped = [self.locate(role, given) for given in self.options.mapped(role)]
        found = list(dict.fromkeys(position for position in mapped if position is not None))
        if role == "power" and found and None in mapped:
            raise InputError(f"{self.table.name} has only some of the columns that add up to power.")
        if len(found) > {"time": 2, "power": len(found)}.get(role, 1):
            raise InputError(f"{self.table.name}: {role} is mapped to {len(found)} columns. Choose one.")
        if found or (mapped and role != "time"):
            return found
        if role == "time":
            return self._time_columns()
        position = self._named(role, self.names)
        taken = (self.locate(other, given) for other in self.options.columns for given in self.options.mapped(other))
        return [] if position is None or (not self.key_and_value and position in taken) else [position]

    def choices(self, role: str = "time") -> list[str]:
        names = self.table.header if role == "time" else self.names
        return [name or str(position + 1) for position, name in enumerate(names[:60])]

    def _time_columns(self) -> list[int]:
        header = self.table.header
        date, clocks = self._named("date", header), (self._named(name, header) for name in ("time", "hour"))
        if date is not None and (clock := next((at for at in clocks if at is not None), None)) is not None:
            return [date, clock]
        return next(([at] for name in TIME_NAMES if (at := self._named(name, header)) is not None), [])

    def _long_columns(self) -> list[int]:
        header, options = self.table.header, self.options
        if options.key_column is not None:
            given = [self._position(str(name), header) for name in (options.key_column, options.value_column)]
            if None not in given:
                return [position for position in given if position is not None]
        usual = [position for name in HOME_ASSISTANT if (position := self._named(name, header)) is not None]
        return usual if len(usual) == 2 else []

    def _position(self, given: str, header: list[str]) -> int | None:
        if given.isdecimal():
            return int(given) - 1 if 1 <= int(given) <= len(header) else None
        return self._named(given, header)

    def _named(self, given: str, names: list[str]) -> int | None:
        found = [position for position, name in enumerate(names) if name.casefold() == given.casefold()]
        if not found and plain_name(given) and not re.search(r"[(\[]", given):
            found = [position for position, name in enumerate(names) if plain_name(name) == plain_name(given)]
        if len(found) > 1:
            places = " and ".join(f"{position + 1} {names[position]!r}" for position in found)
            raise InputError(f"{self.table.name}: {given!r} fits columns {places}. Choose with --map ROLE=POSITION.")
        return found[0] if found else None


def check_options_apply(layouts: list[Layout], options: ReadOptions) -> None:
    """Refuse a name that no file has, since it is a slip and the role would go missing."""
    files = ", ".join(layout.table.name for layout in layouts)
    if options.key_column is not None and not any(layout.key_and_value for layout in layouts):
        wanted = f"{options.key_column!r} and {options.value_column!r}"
        raise InputError(f"{files}: no key and value columns {wanted}. Columns: {', '.join(layouts[0].choices())}.")
    for role in options.columns:
        for given in options.mapped(role):
            if all(layout.locate(role, given) is None for layout in layouts):
                choices = dict.fromkeys(name for layout in layouts for name in layout.choices(role))
                raise InputError(f"{files}: {unknown_name(f'column for {role}', given, choices)}")


def read_file(layout: Layout, wanted: set[str]) -> FileReading:
    """Read the `wanted` roles of a table."""
    table = layout.table
    reading = FileReading(table.name, len(table.cells))
    found = {role: positions for role in ROLES if (positions := layout.find(role))}
    if others := [role for role in found if role not in wanted]:
        reading.notes.append(f"left out, as this plant has no such role: {', '.join(others)}")
    found = {role: positions for role, positions in found.items() if role in wanted}
    if (above := table.cells.index[0] - 1 - any(table.header)) > 0:
        reading.notes.append(f"{above:,} row(s) at the top passed over")
    clock = layout.find("time")
    reading.origins += [("time", table.label(position)) for position in clock]
    used = {position for positions in found.values() for position in positions}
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
            cells = table.cells.loc[layout.keys.index[layout.keys == key], layout.key_and_value[1]]
            column = Column(role, table.name, f"key {key!r}", key, cells, table.decimal)
            reading.streams.append(_read_stream(layout, clock, [column], reading))
    units = reading.temperature_units
    if "F" in units.values() and None in units.values():  # a cold day in °F would pass for a warm one in °C
        fixes = " ".join(f"--unit {role}=F" for role, unit in units.items() if unit is None)
        raise InputError(f"{table.name}: some temperatures are in °F, and others have no unit. Add {fixes} (or =C).")
    reading.ignored = [name or str(at + 1) for at, name in enumerate(layout.names) if at not in used]
    return reading


def _column(table: Table, role: str, position: int, rows: pd.Index | None = None) -> Column:
    cells, heading = table.cells[position], table.header[position]
    for cell in cells.head(3):  # a row of units under the header
        if isinstance(cell, str) and find_unit(role, cell):
            heading += f" [{cell.strip('()[] ')}]"
    return Column(
        role, table.name, table.label(position), heading, cells if rows is None else cells[rows], table.decimal
    )


def _read_stream(layout: Layout, clock: list[int], columns: list[Column], reading: FileReading) -> Stream:
    table, rows, notes = layout.table, columns[0].cells.index, reading.notes
    frame, row_times = pd.DataFrame(index=rows), pd.Series(pd.NaT, rows, "datetime64[us]", "time")
    if clock:
        times = read_times([_column(table, "time", position, rows) for position in clock], layout.options, notes)
        row_times = times.dropna().rename("time")
        if row_times.empty:
            raise InputError(f"{table.name}, {table.label(clock[0])}: no row has a time that can be read.")
        if len(row_times) < len(times):
            _check_same_header(table, times.index[times.isna()])
            notes.append(f"{times.isna().sum():,} row(s) dropped: no valid time (row {times.isna().idxmax()} first)")
        if not row_times.is_monotonic_increasing:
            notes.append(f"rows put in order: time went back {(row_times.diff() < pd.Timedelta(0)).sum():,} time(s)")
        frame = row_times.sort_values(kind="stable").to_frame()
    for column in columns:
        values, stated = read_values(replace(column, cells=column.cells[frame.index]), layout.options, notes)
        unit = stated or ROLES[column.role].unit
        if ROLES[column.role].quantity is TEMPERATURE and values.notna().any():
            reading.temperature_units[column.role] = stated
        frame[column.role] = frame[column.role] + values if column.role in frame else values
        reading.origins.append((column.role, column.label + ("" if unit == "level" else f", in {unit}")))
    if clock and not frame["time"].is_unique:
        frame = _without_repeats(frame, table.name, notes)
    changes = bool(layout.key_and_value) and table.header[layout.key_and_value[0]].casefold() == HOME_ASSISTANT[0]
    return Stream(frame.reset_index(drop=True), row_times.reset_index(drop=True), changes or _only_switches(frame))


def _check_same_header(table: Table, rows: pd.Index) -> None:
    """A logger that restarts writes its header again. That is harmless only if the columns haven't moved."""
    names = set(table.header) - {""}
    for row, *cells in table.cells.loc[rows].head(1000).astype(object).fillna("").astype(str).itertuples():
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
