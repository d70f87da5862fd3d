"""The suite's fixed tasks. They are data, in the TOML file beside this one."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from thermogym.errors import InputError, require_known
from thermogym.plant import find_plant

VERSION = "suite-v1"
NAMES = ("suite", VERSION)
EPISODES = 50
FOLDER = Path(__file__).with_name(VERSION)
REFERENCE, SHIPPED_AGENTS = FOLDER / "reference.csv", FOLDER / "agents"
# What `bench` and `train` pass on when the user has set nothing.
_UNSET = {"scenario": ("default", ("default",)), "wrappers": ((), []), "seed": (0,), "trajectories": (False,)}


class SuiteTask(NamedTuple):
    """A task of the suite. `gymnasium.make(task.id, **task.keywords)` builds it."""

    name: str
    id: str
    keywords: dict[str, Any]


def suite() -> list[SuiteTask]:
    """The standard tasks, each with its `name`, its Gymnasium `id` and its `keywords`."""
    found = []
    for name, entry in _entries().items():
        keywords = {key: value for key, value in entry.items() if key != "reason"}
        found.append(SuiteTask(name, find_plant(keywords["model"].partition("/")[0]).env_id, keywords))
    return found


def reasons() -> dict[str, str]:
    """Why each task is in the suite."""
    return {name: entry["reason"] for name, entry in _entries().items()}


def chosen(names: Iterable[str] | None) -> list[SuiteTask]:
    """These tasks, in the suite's order, or all of them."""
    if names is None:
        return suite()
    if not (names := [names] if isinstance(names, str) else list(names)):
        raise InputError("Give at least one of the suite's tasks.")
    require_known("task", *names, among=reasons())
    return [task for task in suite() if task.name in names]


def refuse_changes(**given: Any) -> None:
    for name, value in given.items():
        if value is not None and not any(type(value) is type(each) and value == each for each in _UNSET.get(name, ())):
            raise InputError(f"The suite's tasks are fixed, so it takes no {name}. Name a plant to set that.")


def _entries() -> dict[str, Any]:
    return tomllib.loads((FOLDER / "tasks.toml").read_text(encoding="utf-8"))
