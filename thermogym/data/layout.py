"""Find each role's column in a table."""

import re

from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, find_unit
from thermogym.data.table import Table, plain_name
from thermogym.data.times import looks_like_stamps
from thermogym.errors import InputError, unknown_name

TIME_NAMES = ("time", "timestamp", "datetime", "timedate", "last_changed", "last_updated", "date")
HOME_ASSISTANT = ("entity_id", "state")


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
