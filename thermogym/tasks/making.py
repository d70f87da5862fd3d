"""The environments, and how keywords become a task. A new plant adds one line to `ENVIRONMENTS`."""

from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from thermogym.errors import InputError, unknown_name

if TYPE_CHECKING:
    from thermogym.tasks.task import Task

ENVIRONMENTS = {
    "thermogym/Fridge-v0": ("fridge", "thermogym.plants.fridge.task:FridgeTask"),
    "thermogym/PCMRoom-v0": ("room", "thermogym.plants.room.task:RoomTask"),
    "thermogym/DXUnit-v0": ("dx", "thermogym.plants.dx.task:DXTask"),
}


def resolve(name: str) -> str:
    """The full id of an environment, given that or its plant.

    >>> resolve("fridge")
    'thermogym/Fridge-v0'
    """
    ids = {alias: env_id for env_id, (plant, _) in ENVIRONMENTS.items() for alias in (plant, env_id)}
    if (bare := str(name).removeprefix("thermogym:")) not in ids:
        raise unknown_name("environment", name, ids)
    return ids[bare]


def plant_name(name: str) -> str:
    return ENVIRONMENTS[resolve(name)][0]


def scenarios(name: str) -> list[str]:
    return list(_task_type(name).scenarios)


def make_task(name: str, /, model: Any = None, scenario: Any = "default", **keywords: Any) -> "Task":
    """Keywords win over the scenario, which wins over the model."""
    from thermogym.local_clock import on_local_clock
    from thermogym.model import SHIPPED, load_model

    task_type, plant = _task_type(name), plant_name(name)
    # By path, so that a local folder of the same name can't stand in for the default.
    model = load_model(SHIPPED / plant / task_type.default_model if model is None else model, plant)
    chosen = _scenario(task_type, scenario) | keywords
    known = [item.name for item in fields(task_type.settings_type)]
    for keyword in chosen:
        if keyword not in known:
            raise unknown_name("keyword", keyword, ["model", "scenario", *known])
    model = on_local_clock(model, chosen.get("timezone"))
    task = task_type(model, task_type.settings_type(**task_type.model_settings(model) | chosen))
    if model.data_range.get("clock") == "UTC" and (hourly := task.clock.hourly_sources):
        raise InputError(
            f"The model's log is stamped in UTC, so its daily pattern would be hours off against the {hourly[0]}, "
            "whose hours are local. Name the plant's zone, as in timezone='Europe/Berlin' or --set "
            "timezone=Europe/Berlin (timezone=UTC if that is the local time)."
        )
    return task


def _task_type(name: str) -> type["Task"]:
    return resolve_name(ENVIRONMENTS[resolve(name)][1])


def _scenario(task_type: type["Task"], scenario: Any) -> dict[str, Any]:
    from thermogym.tasks.keywords import SERIES_ROLES

    keywords: dict[str, Any] = {}
    if str(scenario).lower().endswith(".toml"):
        import tomllib

        path = Path(scenario)
        try:
            keywords = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read the scenario {path}: {error}.") from error
        if "model" in keywords:
            raise InputError(f"{path} names a model, but a scenario suits any. Pass the model beside it.")
        keywords |= {key: _beside(path, keywords[key]) for key in (*SERIES_ROLES, "weather") if key in keywords}
        scenario = keywords.pop("scenario", "default")
    if not isinstance(scenario, str) or scenario not in task_type.scenarios:
        raise unknown_name("scenario", scenario, [*task_type.scenarios, "a .toml file"])
    return task_type.scenarios[scenario] | keywords


def _beside(scenario: Path, source: Any) -> Any:
    """A scenario's weather, prices or carbon, with any path in it taken from the scenario's folder."""
    from thermogym.data.outdoors.generator import climates

    if isinstance(source, dict) and isinstance(source.get("path"), str):
        return source | {"path": scenario.parent / source["path"]}
    return scenario.parent / source if isinstance(source, str) and source not in (*climates(), "log") else source
