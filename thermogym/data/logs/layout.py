"""Find each role's column in a table."""

import itertools
import re
from dataclasses import replace

from thermogym.data.logs.table import Source, plain_name, read_table
from thermogym.data.logs.times import CLOCK, GB_PERIOD, PARTS, looks_like_stamps, names_a_start, names_an_end
from thermogym.data.logs.values import Column, column_of
from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, find_unit
from thermogym.errors import InputError, require_known, unknown_name

TIME_NAMES = ("time", "timestamp", "datetime", "timedate", "last_changed", "last_updated", "date")
HOME_ASSISTANT = ("entity_id", "state")
_DATE = r"\d{1,4}[-./ ]\w{1,9}[-./ ]\d{1,4}|\w{3,9} \d\d?,? \d{4}"


def _expected_names(options: ReadOptions) -> set[str]:
    """The names that may stand in a header."""
    given = [name for role in options.columns for name in options.mapped(role)]
    given += [name.partition(":")[2] for name in given]
    given += [str(name or "") for name in (options.key_column, options.value_column)]
    return {*ROLES, *TIME_NAMES, *HOME_ASSISTANT, "hour", "minute", *(name for name in given if not name.isdigit())}


class Layout:
    """Where the roles are in a table. They name its columns or, in a long file, its keys."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        table = read_table(source, options, _expected_names(options))
        self.table, self.options = table, options
        self.key_and_value = self._long_columns()
        self.names = table.header
        if self.key_and_value:
            keys = table.cells[self.key_and_value[0]].dropna()
            self.keys = keys.astype(str).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
            self._sources = {key: (key, self.key_and_value[1]) for key in self.keys.unique()}
            self._sources = self._attributes() | self._sources
            self.names = sorted(self._sources, key=lambda name: self._sources[name][0] != name)

    def column_of_key(self, role: str, position: int) -> Column:
        """In a long file, the cells of one of `names`."""
        name = self.names[position]
        key, at = self._sources[name]
        column = column_of(self.table, role, at, self.keys.index[self.keys == key])
        above = column.heading if self.options.value_column else column.heading.removeprefix(self.table.header[at])
        return replace(column, label=f"key {name!r}", heading=f"{name} {above}".strip())

    def _attributes(self) -> dict[str, tuple[str, int]]:
        """Home Assistant gives an entity's attributes columns of their own. Each goes by ENTITY.ATTRIBUTE."""
        header, cells = self.table.header, self.table.cells
        if header[self.key_and_value[0]].casefold() != HOME_ASSISTANT[0]:
            return {}
        return {
            f"{key}.{name}": (key, position)
            for position, name in enumerate(header)
            if name and position not in self.key_and_value and name.casefold() not in TIME_NAMES
            for key in self.keys[cells.loc[self.keys.index, position].notna()].unique()
        }

    def _key(self, role: str, given: str) -> int | None:
        """An attribute's own name is enough where only one entity has it."""
        if (position := self._named(given, self.names)) is not None:
            return position
        owners = [
            position
            for position, (key, column) in enumerate(map(self._sources.__getitem__, self.names))
            if self.names[position] != key and self.table.header[column].casefold() == given.casefold()
        ]
        if len(owners) > 1:
            choices = " or ".join(f"--map {role}={self.names[position]}" for position in owners[:10])
            raise InputError(f"{self.table.name}: {len(owners)} entities have a {given}. Choose one: {choices}.")
        return owners[0] if owners else None

    def locate(self, role: str, given: str) -> int | None:
        """The position of what `--map role=given` names, if this table has it."""
        file, colon, rest = given.partition(":")
        given = rest if colon and file == self.table.name else given
        if role == "time" or not self.key_and_value:
            return self._position(given, self.table.header)
        return self._key(role, given)

    def find(self, role: str) -> list[int]:
        mapped = [self.locate(role, given) for given in self.options.mapped(role)]
        found = list(dict.fromkeys(position for position in mapped if position is not None))
        if role == "power" and found and None in mapped:
            raise InputError(f"{self.table.name} has only some of the columns that add up to power.")
        if len(found) > {"time": len(PARTS), "power": len(found)}.get(role, 1):
            most = f"{len(PARTS)} at most" if role == "time" else "one"
            raise InputError(f"{self.table.name}: {role} is mapped to {len(found)} columns. Choose {most}.")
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
        texts = {
            position: cells.dropna().astype(str).str.strip()
            for position, cells in self.table.cells.head(20).select_dtypes(exclude=["number", "bool"]).items()
        }
        stamps = [position for position, cells in texts.items() if looks_like_stamps(cells)]
        clocks = [position for position, cells in texts.items() if cells.str.fullmatch(CLOCK).mean() > 0.5]
        clocks = [position for position in clocks if texts[position].str.contains(r"\d\s*[-–:]").any()]
        dates = [position for position, cells in texts.items() if cells.str.fullmatch(_DATE).mean() > 0.5]
        parts = {
            part: found[0]
            for part, names in PARTS.items()
            if (found := [at for at, name in enumerate(header) if plain_name(name) in names])
        }
        if "minute" in parts and parts["minute"] != parts.get("hour", -2) + 1:  # elsewhere, "Min" is a minimum
            del parts["minute"]
        finer = list(itertools.takewhile(lambda at: at is not None, map(parts.get, ("minute", "second"))))
        stamped = any(plain_name(name) in ("timestamp", "datetime") for name in header)  # finer than an hour beside it
        if dates and (period := self._named(GB_PERIOD, header)) is not None and not stamps:
            return [dates[0], period]
        date = self._named("date", header)
        if date is not None and (clock := self._named("time", header)) is not None:
            return [date, clock]
        named = next((at for name in TIME_NAMES if (at := self._named(name, header)) is not None), None)
        if named is not None and named != date and named not in clocks:
            return [named]
        days = [date] if date is not None else dates[:1]
        if not days and not stamps and parts.keys() >= {"month", "day", "hour"}:
            days = [parts[part] for part in ("year", "month", "day") if part in parts]
        if days and not stamped and days[0] not in stamps:
            # Beside dates that don't repeat, a time of day is some other thing, such as sunrise.
            repeats = len(days) > 1 or self.table.cells[days[0]].head(20).duplicated().any()
            if (named in clocks or repeats) and (clock_columns := self._first_of(clocks)):
                return days + clock_columns
            if "hour" in parts:
                return [*days, parts["hour"], *(at for at in finer if at is not None)]
        elif date is not None and not stamped and "hour" in parts:
            return [date, parts["hour"]]
        if named is not None and not (named in dates and self._first_of(stamps)):
            return [named]
        return self._first_of(stamps)

    def _first_of(self, positions: list[int]) -> list[int]:
        """The one of these columns that is a row's own time: its start rather than its end, and UTC if it is there."""
        tests = (lambda name: not names_an_end(name), names_a_start, lambda name: "utc" in name.casefold())
        for test in tests:
            positions = [position for position in positions if test(self.table.header[position])] or positions
        return positions if len(positions) == 1 else []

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
    require_known("file for --timezone", *options.file_timezones, among=[layout.table.name for layout in layouts])
    for role in (role for role in options.columns if role not in options.ignore):
        for given in options.mapped(role):
            if all(layout.locate(role, given) is None for layout in layouts):
                choices = dict.fromkeys(name for layout in layouts for name in layout.choices(role))
                raise InputError(f"{files}: {unknown_name(f'column for {role}', given, choices)}")
