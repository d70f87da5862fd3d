"""The `predict` protocol, for one observation or a batch."""

from abc import ABC, abstractmethod
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from thermogym.errors import InputError
from thermogym.tasks.interface import Interface
from thermogym.tasks.task import Task

Memory = tuple[np.ndarray, ...]


class Agent(ABC):
    """A controller that sees observations only. All that it remembers is in `state`, so one agent serves any number
    of episodes at once."""

    description: str
    memory_size = 0
    train_seed: int | None = None

    def __init__(self, task: Task) -> None:
        self.task = task

    @property
    def memory_shapes(self) -> list[tuple[int, ...]]:
        """The shape of each array of one episode's memory. Most agents keep single numbers."""
        return [()] * self.memory_size

    @abstractmethod
    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        """A batch's actions and next memory: an array for each of `memory_shapes`, with 0 where an episode starts."""

    def predict(
        self,
        observation: ArrayLike,
        state: Memory | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, Memory]:
        """The action, and the `state` to pass next time. The same arguments always give the same action."""
        given, size = np.asarray(observation, dtype=np.float32), len(self.task.observations)
        if given.ndim not in (1, 2) or given.shape[-1] != size:
            raise InputError(f"An observation has shape ({size},), and a batch (n, {size}), not {given.shape}.")
        if not np.isfinite(given).all():
            raise InputError("An observation must be finite, but this one holds NaN or an infinity.")
        batch = np.atleast_2d(given)
        shapes = [(len(batch), *shape) for shape in self.memory_shapes]
        if state is None:
            state = tuple(map(np.zeros, shapes))
        elif [np.shape(part) for part in state] != shapes:
            raise InputError(f"state must be None, or what this agent returned for a batch of {len(batch)}.")
        elif episode_start is not None and np.any(episode_start):
            state = tuple(np.where(episode_start, 0.0, np.transpose(part)).T for part in state)
        actions, state = self.act(batch, state)
        return actions if given.ndim == 2 else actions[0], state


def task_of(env: Any) -> Task:
    """The task behind any of the drivers, through whatever wraps it."""
    task = getattr(getattr(env, "unwrapped", env), "task", None)
    if not isinstance(task, Interface):
        raise InputError(
            f"An agent needs a thermogym environment, from gym.make, make_vec or make_sb3, not {env!r:.80}."
        )
    return cast(Task, task)
