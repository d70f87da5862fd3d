"""A plant's options for `fit` and `study`: a dataclass whose fields are both keywords and command-line options."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from thermogym.errors import InputError, require_known, unknown_name, whole_number


def option(
    default: Any,
    help: str,
    metavar: str | None = None,
    parse: Callable[[str], Any] | None = None,
    *,
    within: tuple[Any, Any] | None = None,
    among: Collection[str] = (),
) -> Any:
    """Declare a field of an options dataclass that the command line offers too, `rated_power` as `--rated-power`.

    Args:
        default: Its value when not given. A field annotated as `bool` becomes a flag.
        help: What `--help` says. A default other than None is added to it.
        metavar: What stands for the value in `--help`, such as its unit.
        parse: Turns the typed text into the value, or raises ValueError. By default, the field's annotation.
        within: Its lowest and highest value, which `CheckedOptions` enforces.
        among: The names that it may take, which `CheckedOptions` enforces.
    """
    about = {"help": help, "metavar": metavar or "|".join(among) or None, "parse": parse}
    return field(default=default, metadata=about | {"within": within, "among": among})


@dataclass(frozen=True)
class CheckedOptions:
    """A base for options dataclasses, which refuses a value that its `option` doesn't allow."""

    def __post_init__(self) -> None:
        for each in fields(self):
            value, among, within = getattr(self, each.name), each.metadata.get("among"), each.metadata.get("within")
            if among and value not in among:
                raise unknown_name(f"{each.name} setting", value, among)
            if not within or value is each.default:
                continue
            if each.type is int:
                whole_number(each.name, value, *within)
            elif not (isinstance(value, Real) and within[0] <= value <= within[1]):
                unit = " W" if each.metadata["metavar"] == "W" else ""
                raise InputError(f"{each.name} must lie from {within[0]:g} to {within[1]:g}{unit}, not {value!r}.")


def chosen_options(options_class: type, given: Mapping[str, Any]) -> Any:
    """An instance of the dataclass, with a suggestion for a keyword that it lacks."""
    require_known("setting", *given, among=[each.name for each in fields(options_class)])
    return options_class(**given)
