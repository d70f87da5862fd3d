"""The options of every command that reads a log."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from thermogym.data.options import ReadOptions


def _by_role(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    given: dict[str, list[str]] = {}
    for pair in pairs:
        role, _, value = (part.strip() for part in pair.partition("="))
        if not value:
            raise click.BadParameter(f"{pair!r} is not of the form {option.metavar}.")
        given.setdefault(role.lower(), []).extend(value.split(",") if option.name == "on_values" else [value])
    if option.name != "units":
        return given
    if twice := [role for role, units in given.items() if len(set(units)) > 1]:
        raise click.BadParameter(f"{twice[0]} is given more than one unit.")
    return {role: units[0] for role, units in given.items()}


def _zones(given: tuple[str, ...]) -> dict[str, Any]:
    zones = {Path(file).name: zone for file, _, zone in (text.rpartition(":") for text in given)}
    if len(zones) < len(set(given)):
        raise click.UsageError("--timezone is given twice. For one file's clock, write --timezone FILE:ZONE.")
    return {"timezone": zones.pop("", None), "file_timezones": zones}


_per_role = functools.partial(click.option, multiple=True, callback=_by_role)
_OPTIONS = (
    _per_role("--map", "columns", metavar="ROLE=COLUMN", help="A role's column: name, position or FILE:COLUMN."),
    _per_role("--unit", "units", metavar="ROLE=UNIT", help="A role's unit in the file, such as F, kW, cfm or %."),
    _per_role("--on", "on_values", metavar="ROLE=A,B", help="The codes or words that mean on."),
    click.option("--ignore", multiple=True, metavar="ROLE", help="A role to leave unread."),
    click.option("--timezone", multiple=True, metavar="[FILE:]ZONE", help="The clock's zone, such as Europe/Berlin."),
    click.option("--date-format", metavar="FORMAT", help="day-first, month-first, year-first or a strftime pattern."),
    click.option("--stamps", metavar="start|end", help="Which end of its interval a row is stamped at."),
    click.option("--means", is_flag=True, help="The temperatures are means over each row's interval."),
    click.option("--key-column", metavar="COLUMN", help="In a long file, the column that names the sensor."),
    click.option("--value-column", metavar="COLUMN", help="In a long file, the column of values."),
    click.option("--skip-rows", type=int, default=0, metavar="N", help="Rows to pass over at the top."),
    click.option("--encoding", metavar="NAME", help="Text encoding, if not UTF-8, UTF-16 or Windows-1252."),
    click.option("--separator", metavar="CHAR", help="The character between cells."),
    click.option("--decimal", metavar="CHAR", help="The decimal mark, where 1,234 leaves it open."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
)


def log_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reader's options to a command, which receives them as one `options: ReadOptions` keyword."""

    @functools.wraps(command)
    def with_options(*args: Any, **keywords: Any) -> None:
        keywords |= _zones(keywords["timezone"])
        options = ReadOptions(**{field.name: keywords.pop(field.name) for field in fields(ReadOptions)})
        command(*args, options=options, **keywords)

    decorated: Callable[..., None] = with_options
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
