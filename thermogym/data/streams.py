"""Find each role's column in a table, and read the rows into streams: values that share their time stamps."""

import re
from dataclasses import dataclass, field, replace

import pandas as pd

from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, find_unit
from thermogym.data.table import Table, plain_name
from thermogym.data.times import looks_like_stamps, read_times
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
        if position is None:
            position = self._named(role, [_without_unit(role, name) for name in self.names])
        taken = (self.locate(other, given) for other in self.options.columns for given in self.options.mapped(other))
        return [] if position is None or (not self.key_and_value and position in taken) else [position]

    def mentions(self, role: str) -> set[int]:
        """As `find`, for a role that won't be read, so that nothing about it is refused."""
        mapped = {self.locate(role, given) for given in self.options.mapped(role)}
        named = {position for position, name in enumerate(self.names) if plain_name(name) == plain_name(role)}
        return {position for position in mapped or named if position is not None}

    def choices(self, role: str = "time") -> list[str]:
        names = self.table.header if role == "time" else self.names
        return [name or str(position + 1) for position, name in enumerate(names[:60])]

    def _time_columns(self) -> list[int]:
        header = self.table.header
        stamped = any(plain_name(name) in ("timestamp", "datetime") for name in header)  # finer than an hour beside it
        clock_names = ("time",) if stamped else ("time", "hour")
        date, clocks = self._named("date", header), (self._named(name, header) for name in clock_names)
        if date is not None and (clock := next((at for at in clocks if at is not None), None)) is not None:
            return [date, clock]
        named = next(([at] for name in TIME_NAMES if (at := self._named(name, header)) is not None), [])
        if named:
            return named
        texts = self.table.cells.head(20).select_dtypes(exclude=["number", "bool"])
        stamps = [position for position, cells in texts.items() if looks_like_stamps(cells)]
        return stamps if len(stamps) == 1 else []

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


def _without_unit(role: str, name: str) -> str:
    """A heading such as power_kW names its role too."""
    rest, _, unit = name.replace(" ", "_").rpartition("_")
    return rest if plain_name(rest) == plain_name(role) and unit not in "AVKavk" and find_unit(role, unit) else ""


def check_options_apply(layouts: list[Layout], options: ReadOptions) -> None:
    """Refuse a name that no file has, since it is a slip and the role would go missing."""
    files = ", ".join(layout.table.name for layout in layouts)
    if options.key_column is not None and not any(layout.key_and_value for layout in layouts):
        wanted = f"{options.key_column!r} and {options.value_column!r}"
        raise InputError(f"{files}: no key and value columns {wanted}. Columns: {', '.join(layouts[0].choices())}.")
    for name in options.file_timezones.keys() - {layout.table.name for layout in layouts}:
        raise unknown_name("file for --timezone", name, (layout.table.name for layout in layouts))
    for role in (role for role in options.columns if role not in options.ignore):
        for given in options.mapped(role):
            if all(layout.locate(role, given) is None for layout in layouts):
                choices = dict.fromkeys(name for layout in layouts for name in layout.choices(role))
                raise InputError(f"{files}: {unknown_name(f'column for {role}', given, choices)}")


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
            cells = table.cells.loc[layout.keys.index[layout.keys == key], layout.key_and_value[1]]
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
        times = read_times([_column(table, "time", position, rows) for position in clock], layout.options, notes)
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
