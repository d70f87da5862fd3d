"""A task whose actions are set points, or are held over several of the plant's steps."""

import math
from pkgutil import resolve_name
from typing import Any

from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.episode import Episode
from thermogym.tasks.interface import Interface, State
from thermogym.tasks.keywords import number
from thermogym.tasks.task import Task

# The thermostats are agents, which are built on tasks, so they are found by name as a plant's own rules are.
_THERMOSTAT = "thermogym.agents.rules.inside:thermostat_inside"


class Supervised(Interface):
    """Its `controls`, `step_s` and `episode_steps` are the controller's. All else is as in its `plant`."""

    def __init__(self, plant: Task) -> None:
        settings, self.plant = plant.settings, plant
        decision_s = plant.step_s if settings.decision_s is None else number("decision_s", settings.decision_s, 1)
        self.repeats = max(round(decision_s / plant.step_s), 1)
        if not math.isclose(self.repeats * plant.step_s, decision_s):
            raise InputError(
                f"decision_s={decision_s:g} is not a whole number of the plant's {plant.step_s:g} s steps."
            )
        if plant.episode_steps % self.repeats:
            raise InputError(
                f"episode_hours={settings.episode_hours:g} is not a whole number of {decision_s:g} s decisions."
            )
        self.step_s, self.episode_steps = self.repeats * plant.step_s, plant.episode_steps // self.repeats
        self.thermostat = resolve_name(_THERMOSTAT)(plant) if settings.actions == "setpoint" else None
        self.controls = self.thermostat.setpoints if self.thermostat else plant.controls
        self.action_names = tuple(control.name for control in self.controls)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "plant":
            raise AttributeError(name)
        return getattr(self.plant, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Supervised, (self.plant,)

    def start(self, xp: Namespace, episode: Episode, temps: Values | None = None) -> State:
        memory = dict.fromkeys(self.thermostat.memory_names if self.thermostat else (), 0.0)
        return self.plant.start(xp, episode, temps) | memory | dict.fromkeys(map(_so_far, self._shares), 0.0)

    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> State:
        return self.plant.observe(xp, episode, state, step)

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[State, Value, State]:
        """One of the plant's steps. The reward and the quantities are those of the decision so far."""
        memory: State = {}
        setpoints: State = {}
        if self.thermostat:
            setpoints = {control.name: control.running_level(xp, commands[control.name]) for control in self.controls}
            commands, memory = self.thermostat.step(xp, episode, state, step, setpoints)
        after, reward, quantities = self.plant.step(xp, episode, state, step, commands)
        found = quantities | setpoints | {"reward": reward}
        goes_on = self.within_decision(xp, step)
        for name, share in self._shares.items():
            found[name] = memory[_so_far(name)] = xp.where(goes_on, state[_so_far(name)], 0.0) + found[name] * share
        return after | memory, found.pop("reward"), found

    @property
    def _shares(self) -> dict[str, float]:
        """Over a decision, amounts are summed and rates are averaged. Temperatures are those at its end."""
        if self.repeats == 1:
            return {}
        rates = (
            *self.plant.action_names,
            "price",
            *(name for name in self.plant.quantity_names if name.endswith("_w")),
        )
        return dict.fromkeys((*self.plant.accounts.summed, "constraint", "reward"), 1.0) | dict.fromkeys(
            rates, 1 / self.repeats
        )


def supervised(task: Task) -> Any:
    """The task as its controller meets it."""
    return Supervised(task) if task.settings.actions == "setpoint" or task.settings.decision_s is not None else task


def _so_far(name: str) -> str:
    return f"decision_{name}"
