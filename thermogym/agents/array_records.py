"""A typed record that holds arrays, as one `.npz` file. Its header is JSON, with a number in place of each array."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from thermogym.outputs import new_file

Record = TypeVar("Record")


def save_record(record: object, path: Path) -> None:
    """Write a dataclass whole or not at all."""
    arrays: list[np.ndarray] = []

    def numbered(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays.append(value)
        return len(arrays) - 1

    header = msgspec.json.encode(record, enc_hook=numbered)
    with new_file(path) as file:
        np.savez(file, *arrays, header=header, allow_pickle=False)


def load_record(kind: type[Record], path: Path) -> Record:
    """Read a record, and check it against its type. A damaged file may raise an error of any kind."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return msgspec.json.decode(stored["header"].item(), type=kind, dec_hook=lambda _, at: stored[f"arr_{at}"])
