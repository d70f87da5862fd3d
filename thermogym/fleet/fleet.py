"""What a fleet consists of. It never changes, and any number of runs can share it."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from thermogym.agents.catalog import rules_of
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.errors import InputError, require_known, whole_number
from thermogym.fleet.grid import Grid
from thermogym.fleet.group import Forerunners, Group
from thermogym.fleet.keywords import REFUSED, SCENARIOS, FleetKeywords
from thermogym.fleet.member import own_readings
from thermogym.plant import find_plant
from thermogym.tasks import make_task
from thermogym.tasks.making import read_scenario
from thermogym.tasks.task import Task

LARGEST_SIZE = 1_000_000


class Fleet:
    """The members are shared out evenly among the models, in their order."""

    def __init__(
        self, plant: str, size: int, models: Any = None, scenario: Any = "default", model: Any = None, **keywords: Any
    ) -> None:
        size, self.env_id = whole_number("size", size, 1, LARGEST_SIZE), find_plant(plant).env_id
        if model is not None and models is not None:
            raise InputError("Give model or models, not both.")
        models = model if models is None else models
        self.models = list(models) if isinstance(models, list | tuple) else [models]
        if not 1 <= len(self.models) <= size:
            raise InputError(f"A fleet of {size} takes from 1 to {size} models, not {len(self.models)}.")
        self.scenario, self.keywords = scenario, keywords
        self.settings, scenario, keywords = _parted(plant, scenario, keywords)
        tasks = _alike_tasks(plant, self.models, scenario, keywords)
        self.step_s, steps = tasks[0].step_s, tasks[0].episode_steps
        self.grid = Grid(self.settings, self.step_s, steps)
        if self.grid.capped and not self.grid.cap_comes(tasks[0].clock):
            raise InputError("No episode reaches the hours of demand_cap. Change those, start_hour or episode_hours.")
        self._plants, day_steps = tasks, tasks[0].clock.whole_steps(DAY_S)
        # Steady cycling needs a whole day of weather, and a thermostat that doesn't count on the episode's end.
        if day_steps > steps:
            tasks = [task.with_keywords(episode_hours=day_steps * self.step_s / HOUR_S) for task in tasks]
        self._tuned = [rules_of(plant)["thermostat"].tuned(task) for task in tasks]
        self._assemble(size)

    def _assemble(self, size: int, only: int | None = None) -> None:
        self.size, self.episode_steps, self.broadcast = size, self.grid.steps, self.settings.control == "broadcast"
        readings = [[*each.task.observations, *own_readings(each, self.broadcast)] for each in self._tuned]
        everyones = {each.name: each for own in readings for each in own}
        chosen = range(len(self._tuned)) if only is None else [only]
        bounds = pairwise(size * index // len(chosen) for index in range(len(chosen) + 1))
        self.groups = []
        for index, (first, end) in zip(chosen, bounds, strict=True):
            shown = [*(everyones | {each.name: each for each in readings[index]}).values(), *self.grid.observations]
            plant, rule = self._plants[index], self._tuned[index]
            plant = plant if plant.episode_steps >= self.episode_steps else rule.task
            self.groups.append(Group(plant, rule, self.grid, range(first, end), shown))
        self.task: Any = self.groups[0].member
        typical_w = np.concatenate([each.sizes * each.plant.accounts.typical_power_w for each in self.groups])
        self.typical_power_w = float(typical_w.sum())
        self.weights = typical_w / self.typical_power_w

    def cut_to(self, size: int, steps: int, only: int | None = None, **settings: Any) -> "Fleet":
        """The same with another number of members and of steps, and perhaps `only` one model or other `settings`.

        What is asked of it is to scale.
        """
        other = object.__new__(Fleet)
        vars(other).update(vars(self))
        other.settings = replace(self.settings, **settings)
        other.grid = Grid(other.settings, self.step_s, self.episode_steps)
        other.grid.steps = steps
        other._assemble(size, only)
        other.grid.cap_kw = self.grid.cap_kw and self.grid.cap_kw * other.typical_power_w / self.typical_power_w
        return other

    def baseline_w(self, others: Sequence[Forerunners]) -> np.ndarray:
        return np.sum([group.baseline_w(each) for group, each in zip(self.groups, others, strict=True)], axis=0)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy compiles its own code, but takes over the thermostats' tuning."""
        tuned = [(each.task, each.parameters) for each in self._tuned]
        return _rebuilt, (tuned, self.env_id, self.size, self.models, self.scenario, self.keywords)


def _rebuilt(tuned: list[Any], plant: str, size: int, models: Any, scenario: Any, keywords: dict[str, Any]) -> Fleet:
    for task, parameters in tuned:
        rules_of(plant)["thermostat"].remember(task, parameters)
    return Fleet(plant, size, models, scenario, **keywords)


def _parted(plant: str, scenario: Any, keywords: dict[str, Any]) -> tuple[FleetKeywords, Any, dict[str, Any]]:
    """The fleet's keywords, and the plant's scenario and keywords."""
    task_type, ours = find_plant(plant).load("task"), [each.name for each in fields(FleetKeywords)]
    built_on, own = read_scenario([*SCENARIOS, *task_type.scenarios], scenario)
    given = SCENARIOS.get(built_on, {}) | own | keywords
    for name in given.keys() & REFUSED:
        raise InputError(f"A fleet doesn't take {name}. {REFUSED[name]}")
    if "demand_cap" in task_type.scenarios.get(built_on, {}):
        raise InputError(f"The scenario {built_on} caps one plant. A fleet's cap is in the scenario peak-cap.")
    theirs = [each.name for each in fields(task_type.keywords_type) if each.name not in REFUSED]
    require_known("keyword", *given, among=dict.fromkeys(["models", "scenario", *ours, *theirs]))
    settings = FleetKeywords(**{name: given.pop(name) for name in ours if name in given})
    return settings, "default" if built_on in SCENARIOS else built_on, given


def _alike_tasks(plant: str, models: Sequence[Any], scenario: Any, keywords: dict[str, Any]) -> list[Task]:
    """With the shortest step and the longest episode of any model, and the weather and prices of the first."""
    tasks = [make_task(plant, model=each, scenario=scenario, **keywords) for each in models]
    if (first := tasks[0]).plant is not first:
        raise InputError('A fleet doesn\'t take actions="setpoint". control="broadcast" moves its set points.')
    if len(tasks) == 1:
        return tasks
    step_s, hours = min(each.step_s for each in tasks), max(each.settings.episode_hours for each in tasks)
    shared = {
        **first.clock.sources,
        "step_s": step_s,
        "episode_hours": hours,
        "typical_price": first.accounts.typical_price,
    }
    tasks = [task.with_keywords(**shared) for task in tasks]
    for place, task in enumerate(tasks[1:], 2):
        if task.action_names != first.action_names or (task.discrete and task.action_count != first.action_count):
            raise InputError(
                f"A fleet's models need the same controls, but the first has {', '.join(first.action_names)} and "
                f"number {place} has {', '.join(task.action_names)}{', with other levels' * task.discrete}."
            )
        if not all(map(np.array_equal, task.clock.days.pools, tasks[0].clock.days.pools)):
            raise InputError(f"Model number {place} has another season than the first. Choose the days with start_day.")
    return tasks
