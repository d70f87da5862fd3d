"""What a user can tell the reader about a file. Free of pandas, so that `--help` stays quick."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from zoneinfo import ZoneInfo

from thermogym.data.roles import ROLES, require_unit
from thermogym.errors import InputError, require_known, unknown_name

Cell = str | int
DATE_ORDERS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y", "year-first": "%Y %m %d"}
_FIELDS = {"map": "columns", "unit": "units", "on": "on_values", "timezone": "file_timezones"}
# A flag, the role or file that it is for, and its value.
_ADVICE = re.compile(
    r"(?<= )--([a-z][a-z-]+)(?: (?:(\w+(?==)|.+(?=:ZONE))[=:])?"
    r"(DATE --map time=CLOCK|(?<=[=:])\S*[\w%]|\w+-first|\w+/[\w/]+|ZONE|[.,](?!\w)))?"
)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a log. A tidy file, whose columns are named after their roles, needs none of these.

    Attributes:
        columns: Role to column: a name, a position from 1, or "FILE:COLUMN"; in a long file, a key. Several
            columns are summed for `power`, and are the date and the time of day for `time`.
        units: Role to the unit that the file uses, such as "F", "kW", "cfm" or "%".
        on_values: On/off role to the codes or words that mean on. All others then mean off.
        ignore: Roles to leave unread, though a column is named after them.
        skip_rows: Rows to pass over at the top of the file.
        encoding: Text encoding, if not UTF-8, UTF-16 or Windows-1252.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        sheet: The sheet of a workbook that has several.
        timezone: Zone of the logger's clock, such as "Europe/Berlin". Stamps with an offset are converted to it.
        file_timezones: File name to the zone of its clock, where that differs from `timezone`.
        date_format: "day-first", "month-first", "year-first" or a strftime pattern.
        stamps: "end" if a row's power, heat, sun and levels are those of the interval before its stamp, and "start"
            if they hold from it. Left out, it is "start" unless the file shows otherwise.
        means: Whether the temperatures are means over each row's interval too.
        key_column: In a long file, the column that says which sensor a row belongs to.
        value_column: In a long file, the column that holds the values.
    """

    columns: Mapping[str, Cell | Sequence[Cell]] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    on_values: Mapping[str, Cell | Sequence[Cell]] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    skip_rows: int = 0
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    timezone: str | None = None
    file_timezones: Mapping[str, str] = field(default_factory=dict)
    date_format: str | None = None
    key_column: Cell | None = None
    value_column: Cell | None = None
    stamps: str | None = None
    means: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "ignore", tuple(_as_texts(self.ignore)))
        require_known("role", *self.columns, *self.units, among=["time", *ROLES])
        require_known("role to ignore", *self.ignore, among=ROLES)
        require_known("on/off role", *self.on_values, among=[name for name, role in ROLES.items() if role.may_be_state])
        require_known("place of the stamps", self.stamps or "start", among=["start", "end"])
        for role, unit in self.units.items():
            require_unit(role, unit)
        if self.skip_rows < 0:
            raise InputError(f"--skip-rows must be 0 or more, not {self.skip_rows}.")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '\r\n"'):
            raise InputError(f"--separator must be one plain character, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_format and "%" not in self.date_format and self.date_format not in DATE_ORDERS:
            raise unknown_name("date format", self.date_format, [*DATE_ORDERS, "a pattern such as %d.%m.%Y"])
        if (self.key_column is None) != (self.value_column is None):
            raise InputError("A long file needs both --key-column and --value-column.")
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise InputError(f"Unknown encoding {self.encoding!r}. Examples: utf-8, latin-1, cp949.") from None
        for zone in (self.timezone or "UTC", *self.file_timezones.values()):
            zone_named(zone)

    def ignoring(self, roles: Iterable[str]) -> "ReadOptions":
        return replace(self, ignore=(*self.ignore, *roles))

    def mapped(self, role: str) -> list[str]:
        """The columns given for `role`."""
        return _as_texts(self.columns.get(role, ()))

    def on(self, role: str) -> list[str]:
        """The values that mean that `role` is on."""
        return _as_texts(self.on_values.get(role, ()))


def zone_named(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        raise InputError(f"Unknown time zone {name!r:.60}. Examples: UTC, Europe/Berlin.") from None


def from_keywords(kind: str, given: Mapping[str, Any], others: Iterable[str] = ()) -> ReadOptions:
    """Options from the keywords that a function passes on. It takes the `others` itself."""
    require_known(f"{kind} option", *given, among=[*others, *vars(ReadOptions())])
    return ReadOptions(**given)


@contextmanager
def advice_as_keywords(keyword: str) -> Iterator[None]:
    """The log reader's advice names the flags of commands. The file of an environment's `keyword` takes options."""
    try:
        yield
    except InputError as error:
        advised: list[str] = []

        def reworded(advice: re.Match[str]) -> str:
            flag, key, text = advice.groups()
            name = _FIELDS[flag] if key and flag in _FIELDS else flag.replace("-", "_")
            value = ["DATE", "CLOCK"] if "--map" in (text or "") else text
            advised.extend([] if "." in (key or "") else [with_path(keyword, name, value or "VALUE", key)])
            return f"{name}={ ({key: value} if key else value)!r}" if value else name

        message = _ADVICE.sub(reworded, str(error))
        raise InputError(f"{message} Such an option goes with the path: {advised[0]}" if advised else message) from None


def with_path(keyword: str, name: str, value: Any, key: str | None = None) -> str:
    """How to give an option of the file for an environment's `keyword`, in each of the places that take one."""
    dotted = f"{name}.{key}" if key else name
    return (
        f'{keyword}={{"path": FILE, "{name}": {json.dumps({key: value} if key else value)}}} in Python, '
        f'{keyword} = {{path = "FILE", {dotted} = {json.dumps(value)}}} in a scenario file, '
        f"or --set {keyword}.path=FILE --set {keyword}.{dotted}={value}."
    )


def _as_texts(given: Cell | Sequence[Cell]) -> list[str]:
    return list(dict.fromkeys(str(cell).strip() for cell in ([given] if isinstance(given, str | int) else given)))
