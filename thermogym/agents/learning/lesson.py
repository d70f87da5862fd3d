"""The tasks that a learner trains on, and how it is judged on them."""

from collections.abc import Callable
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from thermogym.agents.base import Agent
from thermogym.agents.catalog import rules_of
from thermogym.agents.network import first_difference, interface
from thermogym.agents.rollout import play
from thermogym.agents.rules.tuning import search
from thermogym.data.series import HOUR_S
from thermogym.envs.driver import keywords_of
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.model import load_model
from thermogym.outputs import StrPath
from thermogym.plant import find_plant
from thermogym.seeds import VALIDATION
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

VALIDATION_EPISODES = 128
# Enough of a search to tell a failed run by, in a fifth of the time that the baseline's takes.
ROUGH_EFFORT = 0.25
# A saving counts at equal comfort, so violation beyond the thermostat's weighs this much more when checkpoints compete.
FORFEIT_FACTOR = 10.0
Scores = list[dict[str, np.ndarray]]
ALIKE = "They need the same sensors and machines. step_s, min_on_s and min_off_s can be set for both."


class Lesson:
    def __init__(self, env: str, models: list[Any], scenarios: list[StrPath], keywords: dict[str, Any]) -> None:
        self.tasks = _tasks(env, models, scenarios, keywords)

    def learner(self, algorithm: Any, steps: int, seed: int) -> Any:
        return algorithm.Learner(self.tasks, steps, seed)

    def validated(self, agent_for: Callable[[Task], Agent]) -> tuple[float, float]:
        """The mean return on validation episodes, and the mean `forfeit`."""
        scores = self._scores(agent_for)
        return _mean_return(scores), float(np.mean(list(map(forfeit, self.tasks, scores, self._thermostats))))

    def thermostats_return(self) -> float:
        return _mean_return(self._thermostats)

    def _scores(self, agent_for: Callable[[Task], Agent]) -> Scores:
        return [play(envs, agent_for(envs.task), VALIDATION[:VALIDATION_EPISODES]).scores for envs in self._judges]

    @cached_property
    def _thermostats(self) -> Scores:
        rule = rules_of(self.tasks[0].env_id, self.tasks[0])["thermostat"]
        return self._scores(lambda task: rule(task, search(rule, task, ROUGH_EFFORT)))

    @cached_property
    def _judges(self) -> list[NativeVectorEnv]:
        return [NativeVectorEnv(task.env_id, VALIDATION_EPISODES, **keywords_of(task)) for task in self.tasks]


def forfeit(task: Task, ours: dict[str, np.ndarray], thermostats: dict[str, np.ndarray]) -> float:
    """In reward. With a `reward_fn`, the user has said what a violation costs, so there is none."""
    if task.settings.reward_fn:
        return 0.0
    beyond = sum(max(ours[name].mean() - thermostats[name].mean(), 0.0) for name in task.violations)
    return FORFEIT_FACTOR * beyond * task.accounts.violation_weight * HOUR_S / task.plant.step_s


def _mean_return(scores: Scores) -> float:
    return float(np.mean([each["return"] for each in scores]))


def model_name(task: Task, model: Any) -> str:
    """What the user called the model."""
    if model is None:
        plant = find_plant(task.env_id)
        for name in task.scenario_models.values():
            if load_model(plant.models[name]).provenance == task.model.provenance:
                return name
        return plant.default_model
    return str(model) if isinstance(model, str | PathLike) else "given in Python"


def _tasks(env: str, models: list[Any], scenarios: list[StrPath], keywords: dict[str, Any]) -> list[Task]:
    """Each model in each scenario."""
    if not scenarios or not models:
        raise InputError(f"Give at least one {'model' if scenarios else 'scenario'} to train on.")
    tasks: list[Task] = []
    for model in models:
        own = [make_task(env, model=model, scenario=each, **keywords) for each in scenarios]
        for scenario, task in zip(scenarios, own, strict=True):
            if difference := first_difference(interface(task), interface(own[0])):
                pair = f"the scenario {scenario} beside {scenarios[0]}"
                raise InputError(f"One agent can't train on {pair}: {difference}.")
        tasks += own
        difference = first_difference(interface(own[0]), interface(tasks[0]), scales=False)
        if own[0].discrete and len({tuple(len(c.levels) for c in each.controls) for each in tasks}) > 1:
            difference = difference or "its controls have other numbers of levels"
        if difference:
            pair = f"the model {model_name(own[0], model)} beside {model_name(tasks[0], models[0])}"
            raise InputError(f"One agent can't train on {pair}: {difference}. {ALIKE}")
    return tasks
