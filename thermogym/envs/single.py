"""The driver for one environment."""

from dataclasses import replace
from math import isfinite
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from thermogym.envs import driver
from thermogym.envs.program import Program
from thermogym.envs.rendering import Chart
from thermogym.errors import InputError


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
        # It is compiled at the first reset, so an environment that is only inspected costs little.
        self._program: Any = None
        self._step = self._last_step = 0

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
        key, draw = driver.keys_and_draws(self.task, self._seed[0], None if pinned is None else pinned[0])
        self._draws, self._program = np.array([draw]), self._program or Program(self.task, 1)
        observation = self._program.start(key, self._draws)[:, 0].copy()
        self._step, self._last_step = 0, self.task.episode_steps
        if self._chart:
            self._chart.clear()
        return observation, {"draw": self._draws.item(), "seed": self._seed.item()}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        program, step = self._program, self._step
        if step == self._last_step:
            ended = f"The episode ended after {step} steps. Call reset before the next step."
            raise ResetNeeded(ended if step else "Call reset before step.")
        if type(action) is np.ndarray and action.shape == self._box_shape and action.dtype.kind == "f":
            program.commands[...] = action
        elif self._box_shape is None and isinstance(action, int | np.integer) and 0 <= action < self.task.action_count:
            program.commands[0] = action
        else:
            program.commands[...] = driver.checked_actions(self.task, action, ())
        observation, rewards, quantities = program.results
        if not program.step(step, program.memory, program.commands, observation, rewards, quantities):
            driver.checked_actions(self.task, program.commands, ())
        self._step = step = step + 1
        info, reward = dict(zip(program.quantity_names, quantities.tolist())), rewards.item(0)  # noqa: B905
        if self._reward_fn is not None:
            reward = rewards.item(1) if program.reward_is_compiled() else float(self.task.own_reward(info, reward))
            if not isfinite(reward):
                raise InputError(f"reward_fn returned {reward} for {info}.")
        if self._chart:
            self._chart.record(info)
        if step == self._last_step:
            info["kpis"] = self.task.kpis(self.hidden_state)
            return observation.copy(), reward, False, True, info
        return observation.copy(), reward, False, False, info

    def render(self) -> Any:
        return self._chart.draw() if self._chart else None

    @property
    def hidden_state(self) -> dict[str, float]:
        """The true state, for tests and plots. A controller that reads it is an oracle."""
        return dict(zip(self._program.state_names, self._program.memory.ravel().tolist(), strict=False))

    @property
    def progress(self) -> driver.Progress | None:
        return None if self._seed is None else driver.Progress(self._seed, self._draws, self._step)
