"""Errors that a user can act on. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class ThermogymError(Exception):
    """A failure whose message names the cause and, where there is one, the fix."""


class InputError(ThermogymError, ValueError):
    """A file, option or argument that can't be used."""


def unknown_name(kind: str, name: object, known: Iterable[str]) -> InputError:
    """Build the error for a name that isn't among `known`.

    >>> str(unknown_name("scenario", "defualt", ["default", "heavy-use"]))
    "Unknown scenario 'defualt'. Did you mean 'default'? Choose from: default, heavy-use."
    """
    choices = list(known)
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
