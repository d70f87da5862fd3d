"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any


class ThermogymError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class InputError(ThermogymError, ValueError):
    """A file, option or argument that can't be used."""


class NewerFormat(InputError):
    """A file from a later release."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Build the error for a name that isn't among `known`.

    >>> str(unknown_name("scenario", "defualt", ["default", "heavy-use"]))
    "Unknown scenario 'defualt'. Did you mean 'default'? Choose from: default, heavy-use."
    """
    choices = list(known)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def require_known(kind: str, *names: object, among: Collection[str]) -> None:
    """Refuse the first of the names that is not `among` the known ones."""
    for name in names:
        if name not in among:
            raise unknown_name(kind, name, among)


@contextmanager
def needing(purpose: str, package: str) -> Iterator[None]:
    """Around the import of an optional library, to say how it is installed."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ThermogymError(f"{purpose} needs {error.name}. Install it with: pip install {package}") from error


@contextmanager
def blamed_on(file: object, remedy: str) -> Iterator[None]:
    """Whatever fails in the block means that this stored file is damaged. Decoders raise errors of every kind."""
    try:
        yield
    except (NewerFormat, MemoryError, PermissionError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"{file} is missing. {remedy}") from error
    except Exception as error:
        cause = f"it lacks or misnames {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{file} is damaged: {cause:.300}. {remedy}") from error


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r:.40}.")
    return int(value)
