"""Tell whether two tasks give the same episodes."""

import hashlib
import os
from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from thermogym.envs.driver import keywords_of
from thermogym.tasks.task import Task


def fingerprint(task: Task) -> str:
    """A digest of the model, the settings and the files that they name, in any process. It leaves out `reward_fn`."""
    return hashlib.sha256(repr(frozen(keywords_of(task) | {"reward_fn": None})).encode()).hexdigest()[:16]


def frozen(value: Any) -> Hashable:
    """Equal for settings that give the same episodes."""
    if callable(value):
        return value if isinstance(value, Hashable) else object()
    if is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in fields(value)}
    if isinstance(value, Mapping):
        return tuple((name, frozen(each)) for name, each in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113 (Path raises on long text)
        return Path(value).read_bytes()
    return value
