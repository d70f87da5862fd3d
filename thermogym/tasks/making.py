"""How a plant's name and keywords become a task."""

import tomllib
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import Any

from thermogym.data.outdoors.generator import climates
from thermogym.data.outdoors.grid import DAY_AHEAD
from thermogym.errors import InputError, require_known, unknown_name
from thermogym.local_clock import on_local_clock
from thermogym.model import load_model
from thermogym.plant import find_plant
from thermogym.tasks.keywords import SERIES_ROLES
from thermogym.tasks.research.supervision import supervised
from thermogym.tasks.task import Task


def make_task(name: str, /, model: Any = None, scenario: Any = "default", **keywords: Any) -> Task:
    """The task of a plant, given its name or id. Keywords win over the scenario, which wins over the model."""
    plant = find_plant(name)
    # Not by its name, so that a local folder of the same name can't stand in for the default.
    model = load_model(plant.models[_default_model(name, scenario)] if model is None else model, plant.name)
    built_on, own = read_scenario(model.task_type.scenarios, scenario)
    chosen = model.task_type.scenarios[built_on] | own | keywords
    known = [item.name for item in fields(model.task_type.keywords_type)]
    require_known("keyword", *chosen, among=["model", "scenario", *known])
    task = model.task_type(on_local_clock(model, chosen.get("timezone")), **chosen)
    built_in = isinstance(weather := chosen.get("weather"), str) and weather in climates()
    if task.model.data_range.get("clock") == "UTC" and (hourly := task.clock.hourly_sources + ["weather"] * built_in):
        raise InputError(
            f"The model's log is stamped in UTC, so its daily pattern would be hours off against the {hourly[0]}, "
            "whose hours are local. Name the plant's zone, as in timezone='Europe/Berlin' or --set "
            "timezone=Europe/Berlin (timezone=UTC if that is the local time)."
        )
    return supervised(task)


def _default_model(name: str, scenario: Any = "default") -> str:
    """The shipped model that a plant uses in this scenario if none is named."""
    task_type = (plant := find_plant(name)).load("task")
    return task_type.scenario_models.get(read_scenario(task_type.scenarios, scenario)[0], plant.default_model)


def read_scenario(named: Collection[str], scenario: Any) -> tuple[str, dict[str, Any]]:
    """The named scenario, and the keywords that a file adds to it."""
    keywords: dict[str, Any] = {}
    if str(scenario).lower().endswith(".toml"):
        path = Path(scenario)
        try:
            keywords = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Can't read the scenario {path}: {error}.") from error
        if "model" in keywords:
            raise InputError(f"{path} names a model, but a scenario suits any. Pass the model beside it.")
        keywords |= {key: _beside(path, keywords[key]) for key in (*SERIES_ROLES, "weather") if key in keywords}
        scenario = keywords.pop("scenario", "default")
    if not isinstance(scenario, str) or scenario not in named:
        raise unknown_name("scenario", scenario, [*named, "a .toml file"])
    return scenario, keywords


def _beside(scenario: Path, source: Any) -> Any:
    """A scenario's weather, prices or carbon, with any path in it taken from the scenario's folder."""
    if isinstance(source, dict) and isinstance(source.get("path"), str):
        return source | {"path": scenario.parent / source["path"]}
    return (
        scenario.parent / source
        if isinstance(source, str) and source not in (*climates(), "log", DAY_AHEAD)
        else source
    )
