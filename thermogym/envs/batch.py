"""Many episodes in lockstep on NumPy arrays: the engine of the vector environment and of SB3's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from thermogym.envs import driver, noise
from thermogym.envs.namespace import NUMPY
from thermogym.envs.program import Program
from thermogym.envs.rendering import Chart
from thermogym.envs.task import Task
from thermogym.errors import InputError
from thermogym.physics.values import Value

# A small batch works out this many steps' worth of noise and weather at a time, to spread NumPy's cost per call.
BLOCK_ELEMENTS = 4096
Seeds = int | Sequence[int] | np.ndarray | None


class Batch:
    """Episodes never end early, so all share one step count and restart together."""

    def __init__(self, task: Task, count: int, render_mode: str | None) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"num_envs must be a whole number, 1 or more, not {count!r}.")
        self.task, self.count = task, int(count)
        self._program = Program(task, on_floats=False)
        self._chart = Chart(task) if driver.checked_render_mode(render_mode) else None
        self._seeds: np.ndarray | None = None
        self._step = 0

    @property
    def finished(self) -> bool:
        return self._step == self.task.episode_steps

    @property
    def progress(self) -> driver.Progress | None:
        return None if self._seeds is None else driver.Progress(self._seeds, self._draws, self._step)

    def reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        pinned = driver.pinned_draw(self.task, options, self.count)
        self._seeds = self._seeds_from(seed)
        episode, self._draws = driver.begin(self.task, self._seeds, pinned)
        state = self.task.start(NUMPY, episode)
        self._state = self._full(list(state.values()))
        self._constants = self._program.constants(episode.params.values(), episode.key)
        self._rows: list[tuple[np.ndarray, ...]] = []
        self._step = 0
        if self._chart:
            self._chart.clear()
        observations = self._stacked(self.task.observation(NUMPY, episode, state, 0.0), np.float32).T
        return observations, {"draw": self._draws.copy(), "seed": self._seeds.astype(np.int64)}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        if self._seeds is None:
            raise ResetNeeded("Call reset before step.")
        if self.finished:
            raise ResetNeeded(f"The episodes ended after {self._step} steps. Call reset before the next step.")
        commands = driver.checked_actions(self.task, actions, (self.count,))
        row = (self._rows or self._plan()).pop()
        state, observation, reward, named = self._program.step(self._constants, row, self._state, commands)
        self._state = self._full(state)
        self._step += 1
        quantities = dict(zip(named, self._stacked(list(named.values()), float), strict=True))
        if (reward_fn := self.task.settings.reward_fn) is not None:
            reward = np.full(self.count, reward_fn({**quantities, "reward": reward}), float)
            if not np.isfinite(reward).all():
                raise InputError("reward_fn returned NaN or an infinity.")
        if self._chart:
            self._chart.record({name: values.item(0) for name, values in quantities.items()})
        return self._stacked(observation, np.float32).T, reward, quantities

    def kpis(self) -> dict[str, np.ndarray]:
        return self.task.kpis(dict(zip(self._program.state_names, self._state, strict=True)))

    def render(self) -> np.ndarray | None:
        """The first environment's chart."""
        return self._chart.draw() if self._chart else None

    def _seeds_from(self, seed: Any) -> np.ndarray:
        if seed is None and self._seeds is not None:
            return noise.next_seed(self._seeds)
        if seed is None:
            return np.random.default_rng().integers(2**32, size=self.count, dtype=np.uint32)
        if np.ndim(seed) == 0:
            noise.checked_seed(seed)
            seed = range(int(seed), int(seed) + self.count)
        if len(seed) != self.count:
            raise InputError(f"Give one seed, or one for each of the {self.count} environments, not {len(seed)}.")
        return np.array([noise.checked_seed(each) for each in seed], np.uint32)

    def _plan(self) -> list[tuple[np.ndarray, ...]]:
        end = min(self._step + max(BLOCK_ELEMENTS // self.count, 1), self.task.episode_steps)
        steps = np.arange(self._step, end, dtype=float)[::-1, None]
        columns = self._program.timeline(self._constants, steps)
        self._rows = list(zip(*(c[:, 0] if c.shape[1] == 1 else c for c in columns), strict=True))
        return self._rows

    def _full(self, values: Sequence[Value]) -> list[np.ndarray]:
        shape = (self.count,)
        return [value if getattr(value, "shape", ()) == shape else np.full(shape, value, float) for value in values]

    def _stacked(self, values: Sequence[Value], dtype: type) -> np.ndarray:
        """A fresh array with a row for each value, so nothing that a caller does to it reaches the state."""
        rows: np.ndarray = np.empty((len(values), self.count), dtype)
        for index, value in enumerate(values):
            rows[index] = value
        return rows
