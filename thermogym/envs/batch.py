"""Many episodes in lockstep: the engine of the vector environment and of SB3's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from thermogym.envs import driver
from thermogym.envs.program import Program
from thermogym.envs.rendering import Chart
from thermogym.errors import InputError
from thermogym.physics import noise
from thermogym.tasks.task import Task

Seeds = int | Sequence[int | None] | np.ndarray | None


class Batch:
    """Episodes never end early, so all share one step count and restart together."""

    def __init__(self, task: Task, count: int, render_mode: str | None) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"num_envs must be a whole number, 1 or more, not {count!r}.")
        self.task, self.count = task, int(count)
        self._program = Program(task, self.count)
        self.quantity_names, self._reward_fn = self._program.quantity_names, task.settings.reward_fn
        self._action_shape = (self.count,) if task.discrete else (self.count, len(task.controls))
        self._chart = Chart(task, self.count) if driver.checked_render_mode(render_mode) else None
        self._seeds: np.ndarray | None = None
        self._step, self.finished = 0, False
        # The state changes in place, so Ctrl-C can leave it half changed.
        self._whole = False

    @property
    def progress(self) -> driver.Progress | None:
        return None if self._seeds is None else driver.Progress(self._seeds, self._draws, self._step)

    @property
    def state(self) -> dict[str, np.ndarray]:
        return self._program.state

    def reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        pinned = driver.pinned_draw(self.task, options, self.count)
        self._seeds, self._whole = self._seeds_from(seed), False
        keys, self._draws = driver.keys_and_draws(self.task, self._seeds, pinned)
        observations = self._program.start(keys, self._draws)
        self._step, self._whole, self.finished = 0, True, False
        if self._chart:
            self._chart.clear()
        return observations.T, {"draw": self._draws.copy(), "seed": self._seeds.astype(np.int64)}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, the rewards, and a row for each of `quantity_names`."""
        if self.finished or not self._whole:
            raise ResetNeeded(self._why_stopped())
        program, count = self._program, self.count
        if type(actions) is not np.ndarray or actions.shape != self._action_shape or actions.dtype.kind not in "fi":
            program.commands[...] = driver.checked_actions(self.task, actions, (count,))
        else:
            program.commands[...] = actions[:, None] if self.task.discrete else actions
        observations, rewards, quantities = program.new_results()
        self._whole = False
        if not program.step(self._step, program.memory, program.actions, observations, rewards, quantities):
            self._whole = True
            driver.checked_actions(self.task, np.asarray(actions, float), (count,))
        self._step += 1
        self._whole, self.finished = True, self._step == self.task.episode_steps
        if program.padded != count:
            observations, rewards, quantities = observations[:, :count], rewards[:, :count], quantities[:, :count]
        if self._chart:
            self._chart.record(self.named(quantities))
        reward = rewards[0] if self._reward_fn is None else self._own_reward(rewards, quantities)
        return observations.T, reward, quantities

    def named(self, quantities: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.quantity_names, quantities, strict=True))

    def _own_reward(self, rewards: np.ndarray, quantities: np.ndarray) -> np.ndarray:
        if self._program.reward_is_compiled():
            reward = rewards[1]
        else:
            reward = np.full(self.count, self.task.own_reward(self.named(quantities), rewards[0]), float)
        if np.count_nonzero(np.isfinite(reward)) < self.count:
            raise InputError("reward_fn returned NaN or an infinity.")
        return reward

    def _why_stopped(self) -> str:
        if self._seeds is None:
            return "Call reset before step."
        cause = (
            f"The episodes ended after {self._step} steps" if self._whole else "The last step or reset was interrupted"
        )
        return f"{cause}. Call reset before the next step."

    def kpis(self) -> dict[str, np.ndarray]:
        return self.task.kpis(self._program.state)

    def render(self) -> list[np.ndarray] | None:
        """Each environment's chart."""
        return [self._chart.draw(index) for index in range(self.count)] if self._chart else None

    def _seeds_from(self, seed: Any) -> np.ndarray:
        if seed is None:
            seed = [None] * self.count
        elif np.ndim(seed) == 0:
            noise.checked_seed(seed)
            seed = range(int(seed), int(seed) + self.count)
        if len(seed) != self.count:
            raise InputError(f"Give one seed, or one for each of the {self.count} environments, not {len(seed)}.")
        return driver.episode_seeds(self.task, seed, self._seeds, np.random.default_rng())
