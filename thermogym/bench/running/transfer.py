"""Agents that were made for one model, and are scored on another."""

from typing import Any

import numpy as np

from thermogym.agents.network import interface
from thermogym.envs.driver import checked_actions
from thermogym.errors import InputError
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.task import Task

# These are no designs: the plant's own thermostat, the plan that knows the plant, and two that know nothing.
NEVER_DESIGNED = ("as-logged", "oracle", "random", "off")


def check_alike(design: Task, scored: Task) -> None:
    """Refuse a design model whose controllers couldn't run on the scored one."""

    def refuse(why: str) -> None:
        raise InputError(f"A controller for the design model can't run on the scored one: {why}.")

    if set(design.action_names) != set(scored.action_names):
        refuse(f"its actions are ({', '.join(design.action_names)}), not ({', '.join(scored.action_names)})")
    # A machine that shows no wait never has one.
    known = {*scored.observation_names, *(f"{name}_wait_s" for name in scored.plant.action_names)}
    if missing := [name for name in design.observation_names if name not in known]:
        refuse(f"it reads {', '.join(missing)}, which that one doesn't have")
    for keyword in ("step_s", "episode_hours"):
        if (theirs := getattr(design.settings, keyword)) != (ours := getattr(scored.settings, keyword)):
            refuse(f"its {keyword} is {theirs:g}, not {ours:g}. Set one for both, as in --set {keyword}={ours:g}")


def same_scales(design: Task, scored: Task) -> bool:
    return design.observation_names == scored.observation_names and (
        (interface(design), design.controls) == (interface(scored), scored.controls)
    )


class Translated:
    """A single or vector environment whose observations and actions mean what they do in the `design` task.

    Readings and levels keep their physical values. A level that the machine lacks becomes the nearest that it has.
    """

    def __init__(self, env: Any, design: Task) -> None:
        self._env, self._design, self.task = env, design, env.task

    def reset(self, seed: Any) -> Any:
        observation, info = self._env.reset(seed=seed)
        self._batch = np.shape(seed)
        return self._shown(observation), info

    def step(self, action: Any) -> Any:
        observation, *rest = self._env.step(self.task.action(self._levels(action)))
        return self._shown(observation), *rest

    def _shown(self, observation: np.ndarray) -> np.ndarray:
        seen, none = self.task.readings(observation), np.zeros(self._batch)
        columns = [(seen.get(each.name, none) - each.centre) / each.scale for each in self._design.observations]
        return np.stack(columns, axis=-1).astype(np.float32)

    def _levels(self, action: Any) -> dict[str, Any]:
        design, controls = self._design, self._design.controls
        checked = checked_actions(design, action, self._batch)
        if design.discrete:
            choices = np.unravel_index(checked[..., 0].astype(int), [len(each.levels) for each in controls])
            return {each.name: each.levels[choice] for each, choice in zip(controls, choices, strict=True)}
        setpoints = design.settings.actions == "setpoint"
        return {
            each.name: each.running_level(NUMPY, command) * (1.0 if setpoints else each.wanted(NUMPY, command))
            for each, command in zip(controls, np.moveaxis(checked.astype(float), -1, 0), strict=True)
        }
