"""A task as a controller meets it: numbered observations and actions."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from thermogym.errors import InputError, require_known
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import Control
from thermogym.tasks.episode import Episode
from thermogym.tasks.sensors import Reading

State = dict[str, Value]


class Interface(ABC):
    """An episode has `episode_steps` actions. A driver holds each for `repeats` of the plant's own steps.

    Each method's `step` counts the plant's steps.
    """

    observations: tuple[Reading, ...]
    controls: tuple[Control, ...]
    action_names: tuple[str, ...]
    discrete: bool
    step_s: float
    episode_steps: int
    repeats = 1

    def __deepcopy__(self, memo: Any) -> Self:
        """It never changes, so copies of an environment share it."""
        return self

    @abstractmethod
    def start(self, xp: Namespace, episode: Episode, temps: Values | None = None) -> State:
        """The first state, with any temperatures that are given."""

    @abstractmethod
    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> State:
        """Each of `observations` before this step, in physical units."""

    @abstractmethod
    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[State, Value, State]:
        """The next state, the reward and the step's named quantities, given each control's continuous action."""

    def within_decision(self, xp: Namespace, step: Value) -> Value:
        """Whether this step of the plant goes on with the action of the one before."""
        return step - self.repeats * xp.floor((step + 0.5) / self.repeats) > 0.5

    @cached_property
    def action_count(self) -> int:
        """The number of discrete actions: every combination of the controls' levels."""
        return math.prod(len(control.levels) for control in self.controls)

    def readings(self, observation: Any) -> dict[str, Value]:
        """An observation, or a batch of them, in physical units."""
        if np.shape(observation)[-1:] != (len(self.observations),):
            raise InputError(f"An observation has {len(self.observations)} entries, not shape {np.shape(observation)}.")
        if isinstance(observation, np.ndarray | list | tuple):
            array = np.asarray(observation, dtype=float)
            columns = array.tolist() if array.ndim == 1 else np.moveaxis(array, -1, 0)
        else:
            columns = [observation[..., index] for index in range(len(self.observations))]
        return {r.name: column * r.scale + r.centre for r, column in zip(self.observations, columns, strict=True)}

    def action(self, levels: Mapping[str, ArrayLike]) -> np.ndarray:
        """The action, or batch of them, that runs each control at its level. 0, or leaving it out, means off.

        With `actions="setpoint"`, the levels are set points in °C, and one that is left out has its usual value.
        """
        require_known("control", *levels, among=self.action_names)
        wanted = np.broadcast_arrays(*(levels.get(control.name, control.usual) for control in self.controls))
        if not np.isfinite(wanted).all():
            raise InputError(f"Levels must be finite numbers, not {levels!r:.200}.")
        pairs = list(zip(self.controls, wanted, strict=True))
        if self.discrete:
            sizes = [len(control.levels) for control in self.controls]
            return np.asarray(np.ravel_multi_index([control.choice(level) for control, level in pairs], sizes))
        return np.stack([control.command(level) for control, level in pairs], axis=-1).astype(np.float32)

    def levels(self, actions: np.ndarray) -> np.ndarray:
        """The inverse of `action`, with a row for each control."""
        commands = self.decoded(NUMPY, 1.0 * actions).get if self.discrete else None
        columns = map(commands, self.action_names) if commands else np.moveaxis(actions.astype(float), -1, 0)
        return np.array([control.level(command) for control, command in zip(self.controls, columns, strict=True)])

    def observation(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> list[Value]:
        seen = self.observe(xp, episode, state, step)
        return [(seen[reading.name] - reading.centre) / reading.scale for reading in self.observations]

    def transition(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, action: Sequence[Value]
    ) -> tuple[dict[str, Value], list[Value], Value, dict[str, Value]]:
        """One whole step, as every driver runs it. A discrete action is a sequence of one index."""
        after, reward, quantities = self.step(xp, episode, state, step, self.commands(xp, action))
        return after, self.observation(xp, episode, after, step + 1), reward, quantities

    def commands(self, xp: Namespace, action: Sequence[Value]) -> dict[str, Value]:
        """Each control's continuous action."""
        return self.decoded(xp, action[0]) if self.discrete else dict(zip(self.action_names, action, strict=True))

    def decoded(self, xp: Namespace, index: Value) -> dict[str, Value]:
        """Each control's continuous action, given a discrete one."""
        commands = {}
        for control in reversed(self.controls):
            size = len(control.levels)
            rest = xp.floor((index + 0.5) / size)
            commands[control.name] = xp.lookup(control.command(control.levels), index - rest * size)
            index = rest
        return commands
