"""A plant is one value. Registering it gives it an environment, the commands, the agents and the reports."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import gymnasium

from thermogym.data.roles import ROLES, LogRoles
from thermogym.errors import InputError, unknown_name

ENTRY_POINT_GROUP = "thermogym.plants"


@dataclass(frozen=True, kw_only=True)
class Plant:
    """All that thermogym needs to know of one kind of equipment.

    Each field that holds code may instead be `"module:name"`, which is imported on first use.

    Attributes:
        name: What commands call it, such as `water-heater`.
        env_id: Its Gymnasium id, such as `thermogym/WaterHeater-v0`.
        task: Its subclass of `thermogym.tasks.Task`.
        models: The models that come with it, each a `Model` or its folder. The first is the default.
        log: The columns that its logs need, and those that they may have.
        fit: How a log becomes a model. Without it, the plant has no `fit` and no `predict`.
        fit_options: A dataclass of its own options of `fit`, declared with `thermogym.options.option`. `--help` imports
            it. By default, `rated_power` and `nominal_cop`.
        rules: Its own controllers, as classes by name. A `thermostat` among them replaces the shared one, and is the
            base of `schedule` and `pid`.
        trained_agents: Folders from `train` that come with it, by name.
        read_agent: A function of a folder and a task that opens agents in a format of its own, or returns None.
        study: Its source paper's analysis, for `thermogym study`: a function of a log, its options, a seed and whether
            to show progress, which returns a `thermogym.studies.Study`.
        study_options: As `fit_options`, for the study. The first line of its docstring is the command's help.
    """

    name: str
    env_id: str
    task: Any
    models: Mapping[str, Any]
    log: LogRoles | None = None
    fit: Any = None
    fit_options: Any = "thermogym.calibration.options:PowerOptions"
    rules: Any = field(default_factory=dict)
    trained_agents: Mapping[str, Path] = field(default_factory=dict)
    read_agent: Any = None
    study: Any = None
    study_options: Any = "thermogym.options:CheckedOptions"

    @property
    def default_model(self) -> str:
        return next(iter(self.models))

    def load(self, part: str) -> Any:
        """One of its fields, imported now if it was given by name."""
        if (value := getattr(self, part)) is None:
            raise InputError(f"The plant {self.name} has no {part}.")
        return resolve_name(value) if isinstance(value, str) else value


_PLANTS: dict[str, Plant] = {}


def register(plant: Plant) -> Plant:
    """Make a plant known to Gymnasium and to every command, and return it. It replaces one of the same name and id.

    To have a package's plant registered whenever thermogym is imported, name it in an entry point of the group
    `thermogym.plants`.
    """
    if not isinstance(plant, Plant) or not plant.models:
        raise InputError(f"register takes a Plant with at least one model, not {plant!r:.80}.")
    for other in _PLANTS.values():
        if (other.name == plant.name) != (other.env_id == plant.env_id):
            raise InputError(f"The plant {other.name} ({other.env_id}) already has that name or id. Choose another.")
    own_roles = plant.log.own if plant.log else {}
    if taken := [name for name, role in own_roles.items() if ROLES.get(name, role) != role]:
        raise InputError(f"The role {taken[0]} of {plant.name} already means something else. Rename it.")
    if plant.name not in _PLANTS:
        gymnasium.register(
            plant.env_id,
            entry_point="thermogym.envs.single:SingleEnv",
            vector_entry_point="thermogym.envs.vector:NativeVectorEnv",
            kwargs={"env_id": plant.env_id},
        )
    ROLES.update(own_roles)
    _PLANTS[plant.name] = plant
    return plant


def registered_plants() -> dict[str, Plant]:
    """Every plant by name, those of installed packages included."""
    waiting = _unloaded_entry_points()
    for _ in range(len(waiting)):
        if waiting:
            _load(waiting.pop(0))
    return dict(_PLANTS)


def find_plant(name: str) -> Plant:
    """The plant of this name or Gymnasium id."""
    known = {alias: plant for plant in registered_plants().values() for alias in (plant.name, plant.env_id)}
    if (bare := str(name).rpartition(":")[2]) not in known:
        raise unknown_name("plant or environment", name, known)
    return known[bare]


def folders_in(parent: Path, file: str, first: str = "") -> dict[str, Path]:
    """The folders that hold this file, by name, with `first` ahead of the rest."""
    folders = sorted((found.parent for found in parent.glob(f"*/{file}")), key=lambda f: (f.name != first, f.name))
    return {folder.name: folder for folder in folders}


@cache
def _unloaded_entry_points() -> list[EntryPoint]:
    return list(entry_points(group=ENTRY_POINT_GROUP))


def _load(entry: EntryPoint) -> None:
    if entry.module in sys.modules and entry.attr and not hasattr(sys.modules[entry.module], entry.attr):
        # It is importing thermogym right now, and has yet to define its plant.
        _unloaded_entry_points().append(entry)
        return
    try:
        register(entry.load())
    except Exception as error:  # one broken package mustn't take the other plants with it
        warnings.warn(f"The plant {entry.name} ({entry.value}) can't be loaded: {error!r}", stacklevel=2)
