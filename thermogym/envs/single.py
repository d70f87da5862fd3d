"""The driver for one environment, on Python floats."""

from dataclasses import replace
from functools import cached_property
from math import isfinite
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from thermogym.envs import driver
from thermogym.envs.compile.program import Program
from thermogym.envs.rendering import Chart
from thermogym.errors import InputError
from thermogym.physics.namespace import NUMPY

BLOCK_STEPS = 512


class SingleEnv(driver.Driver, gymnasium.Env[np.ndarray, Any]):
    """What `gymnasium.make` builds. See docs/environments.md."""

    metadata = {"render_modes": driver.RENDER_MODES, "render_fps": 30}  # noqa: RUF012
    _spec: EnvSpec | None = None

    def __init__(self, env_id: str, render_mode: str | None = None, **keywords: Any) -> None:
        super().__init__(env_id, keywords)
        task = self.task
        self.render_mode = driver.checked_render_mode(render_mode)
        self.observation_space, self.action_space = driver.observation_space(task), driver.action_space(task)
        self._chart = Chart(task) if render_mode else None
        self._reward_fn = task.settings.reward_fn
        self._box_shape = None if task.discrete else self.action_space.shape
        self._seed: np.ndarray | None = None
        self._rows: list[list[float]] = []
        self._planned = 0

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """Wrappers look here for the episode's length, which depends on keywords and so can't be registered."""
        self._spec = spec and replace(spec, max_episode_steps=self.task.episode_steps)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        pinned = driver.pinned_draw(self.task, options, 1)
        if seed is None:
            self._seed = driver.episode_seeds(self.task, [None], self._seed, self.np_random)
        else:
            self._seed = np.array([driver.chosen_seed(self.task, seed)], np.uint32)
            super().reset(seed=int(seed))
        # NumPy's scalars are several times as quick as arrays of one.
        episode, draw = driver.begin(self.task, self._seed[0], None if pinned is None else pinned[0])
        state, self._draws = self.task.start(NUMPY, episode), np.array([draw])
        self._state = list(map(float, state.values()))
        self._constant_arrays = self._program.constants(episode)
        self._constants = list(map(float, self._constant_arrays))
        self._rows, self._planned = [], 0
        if self._chart:
            self._chart.clear()
        observation = np.array(self.task.observation(NUMPY, episode, state, 0.0), np.float32)
        return observation, {"draw": self._draws.item(), "seed": self._seed.item()}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        rows = self._rows or self._plan()
        usual = type(action) is np.ndarray and action.shape == self._box_shape and action.dtype.kind == "f"
        if not (usual and isfinite(sum(commands := action.tolist()))):
            commands = self._checked(action)
        self._state, observation, reward, info = self._program.step(self._constants, rows.pop(), self._state, commands)
        if self._reward_fn is not None:
            reward = float(self.task.own_reward(info, reward))
            if not isfinite(reward):
                raise InputError(f"reward_fn returned {reward} for {info}.")
        if self._chart:
            self._chart.record(info)
        truncated = not rows and self._planned == self.task.episode_steps
        if truncated:
            info["kpis"] = self.task.kpis(self.hidden_state)
        return np.array(observation, np.float32), reward, False, truncated, info

    def render(self) -> Any:
        return self._chart.draw() if self._chart else None

    @property
    def hidden_state(self) -> dict[str, float]:
        """The true state, for tests and plots. A controller that reads it is an oracle."""
        return dict(zip(self._program.state_names, self._state, strict=True))

    @property
    def progress(self) -> driver.Progress | None:
        return None if self._seed is None else driver.Progress(self._seed, self._draws, self._planned - len(self._rows))

    @cached_property
    def _program(self) -> Program:
        return Program(self.task)

    def _checked(self, action: Any) -> list[float]:
        if self.task.discrete and isinstance(action, int | np.integer) and 0 <= action < self.task.action_count:
            return [float(action)]
        return driver.checked_actions(self.task, action, ()).tolist()

    def _plan(self) -> list[list[float]]:
        """Work out noise and weather for the next block of steps, last step first."""
        if self._seed is None:
            raise ResetNeeded("Call reset before step.")
        if self._planned == self.task.episode_steps:
            raise ResetNeeded(f"The episode ended after {self._planned} steps. Call reset before the next step.")
        end = min(self._planned + BLOCK_STEPS, self.task.episode_steps)
        steps = np.arange(self._planned, end, dtype=float)[::-1]
        self._rows = self._program.timeline(self._constant_arrays, steps)
        self._planned = end
        return self._rows
