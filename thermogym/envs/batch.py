"""Many episodes in lockstep on NumPy arrays: the engine of the vector environment and of SB3's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from thermogym.envs import driver
from thermogym.envs.compile.array_program import ArrayProgram
from thermogym.envs.rendering import Chart
from thermogym.errors import InputError
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.task import Task

Seeds = int | Sequence[int | None] | np.ndarray | None


class Batch:
    """Episodes never end early, so all share one step count and restart together."""

    def __init__(self, task: Task, count: int, render_mode: str | None) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"num_envs must be a whole number, 1 or more, not {count!r}.")
        self.task, self.count = task, int(count)
        self._program = ArrayProgram(task, self.count)
        self._chart = Chart(task, self.count) if driver.checked_render_mode(render_mode) else None
        self._seeds: np.ndarray | None = None
        self._step = 0
        # The state changes in place, so Ctrl-C can leave it half changed.
        self._whole = False

    @property
    def finished(self) -> bool:
        return self._step == self.task.episode_steps

    @property
    def progress(self) -> driver.Progress | None:
        return None if self._seeds is None else driver.Progress(self._seeds, self._draws, self._step)

    @property
    def state(self) -> dict[str, np.ndarray]:
        return self._program.state

    def reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        pinned = driver.pinned_draw(self.task, options, self.count)
        self._seeds, self._whole = self._seeds_from(seed), False
        episode, self._draws = driver.begin(self.task, self._seeds, pinned)
        state = self.task.start(NUMPY, episode)
        self._program.start(episode.params, episode.key, state)
        self._step, self._whole = 0, True
        if self._chart:
            self._chart.clear()
        seen = np.broadcast_arrays(*self.task.observation(NUMPY, episode, state, 0.0), self._seeds)[:-1]
        observations = np.array(seen, np.float32).T
        return observations, {"draw": self._draws.copy(), "seed": self._seeds.astype(np.int64)}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        if self._seeds is None:
            raise ResetNeeded("Call reset before step.")
        if not self._whole:
            raise ResetNeeded("The last step or reset was interrupted. Call reset before the next step.")
        if self.finished:
            raise ResetNeeded(f"The episodes ended after {self._step} steps. Call reset before the next step.")
        commands = driver.checked_actions(self.task, actions, (self.count,))
        self._whole = False
        observations, reward, rows = self._program.step(self._step, commands)
        self._step, self._whole = self._step + 1, True
        quantities = dict(zip(self._program.quantity_names, rows, strict=True))
        if self.task.settings.reward_fn is not None:
            reward = np.full(self.count, self.task.own_reward(quantities, reward), float)
            if not np.isfinite(reward).all():
                raise InputError("reward_fn returned NaN or an infinity.")
        if self._chart:
            self._chart.record(quantities)
        return observations.T, reward, quantities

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
