"""The driver for one environment."""

from dataclasses import replace
from math import isfinite
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from thermogym.envs import driver
from thermogym.envs.batch import Batch
from thermogym.envs.stateful import StatefulDriver
from thermogym.errors import InputError
from thermogym.physics import noise


class SingleEnv(StatefulDriver, gymnasium.Env[np.ndarray, Any]):
    """What `gymnasium.make` builds. See docs/environments.md."""

    metadata = {"render_modes": driver.RENDER_MODES, "render_fps": 30}  # noqa: RUF012
    _spec: EnvSpec | None = None
    _batched = False

    def __init__(self, env_id: str, render_mode: str | None = None, **keywords: Any) -> None:
        super().__init__(env_id, keywords)
        task = self.task
        self._batch, self.render_mode = Batch(task, 1, render_mode), render_mode
        self.observation_space, self.action_space = driver.observation_space(task), driver.action_space(task)
        self._box_shape = None if task.discrete else self.action_space.shape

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
        if seed is not None:
            noise.checked_seed(seed)
        observation, info = self._batch.reset(seed, options, self.np_random)
        if seed is not None:
            super().reset(seed=int(seed))
        return self._unbatched(observation), self._unbatched(info)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """`Batch.step` on floats, and into arrays that are used again."""
        batch = self._batch
        if (step := batch.steps_taken) >= batch.last_step:
            raise batch.stopped()
        program = batch.program
        if type(action) is np.ndarray and action.shape == self._box_shape and action.dtype.kind == "f":
            program.commands[...] = action
        elif self._box_shape is None and isinstance(action, int | np.integer) and 0 <= action < self.task.action_count:
            program.commands[0] = action
        else:
            program.commands[...] = driver.checked_actions(self.task, action, ())
        observation, rewards, quantities = program.results
        try:
            if valid := program.step(step, program.memory, program.commands, observation, rewards, quantities):
                batch.steps_taken = step = step + 1
        except BaseException:
            # Ctrl-C is raised as the call returns, when the state has moved on but the count hasn't.
            batch.last_step = 0
            raise
        if not valid:
            driver.checked_actions(self.task, program.commands, ())
        info, reward = dict(zip(program.quantity_names, quantities.tolist())), rewards.item(0)  # noqa: B905
        if batch.reward_fn is not None:
            reward = rewards.item(1) if program.reward_is_compiled() else float(self.task.own_reward(info, reward))
            if not isfinite(reward):
                raise InputError(f"reward_fn returned {reward} for {info}.")
        if batch.chart:
            batch.chart.record(info)
        if step == batch.last_step:
            info["kpis"] = self._unbatched(batch.kpis())
            return observation.copy(), reward, False, True, info
        return observation.copy(), reward, False, False, info

    def render(self) -> Any:
        frames = self._batch.render()
        return frames and frames[0]

    def _unbatched(self, values: Any) -> Any:
        if isinstance(values, dict):
            return {name: self._unbatched(each) for name, each in values.items()}
        return values.item() if values.ndim == 1 else values[0].copy()
