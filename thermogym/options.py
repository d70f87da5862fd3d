"""A plant's options for `fit` and `study`: a dataclass whose fields are both keywords and command-line options."""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from typing import Any

from thermogym.errors import unknown_name


def option(default: Any, help: str, metavar: str | None = None, parse: Callable[[str], Any] | None = None) -> Any:
    """Declare a field of an options dataclass that the command line offers too, `rated_power` as `--rated-power`.

    Args:
        default: Its value when not given. A field annotated as `bool` becomes a flag.
        help: What `--help` says. A default other than None is added to it.
        metavar: What stands for the value in `--help`, such as its unit.
        parse: Turns the typed text into the value, or raises ValueError. By default, the field's annotation.
    """
    return field(default=default, metadata={"help": help, "metavar": metavar, "parse": parse})


def chosen_options(options_class: type, given: Mapping[str, Any]) -> Any:
    """An instance of the dataclass, with a suggestion for a keyword that it lacks."""
    known = [each.name for each in fields(options_class)]
    if unknown := [name for name in given if name not in known]:
        raise unknown_name("setting", unknown[0], known)
    return options_class(**given)
