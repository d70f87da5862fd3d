"""What lets a critic resolve savings of a few percent: it sees the plant's true state, and it compares twins.

Twins are neighbouring environments that meet the same draw and disturbances, so only their actions set them apart.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples, RolloutBufferSamples


def hide_true_state(first_layer: Any, features: int) -> None:
    """An actor reads only the features, which come first, as the saved policy will have nothing else."""
    first_layer.weight.data, first_layer.in_features = first_layer.weight.data[:, :features].clone(), features
    first_layer.register_forward_pre_hook(lambda _, given: given[0][:, :features])


def compare_twins(values: torch.Tensor, twins: int, shared_weight: float) -> None:
    """In the squared error of these values, the part that twins share will count only `shared_weight` times.

    That part is mostly luck and the daily round of loads. It is far the larger, and says nothing about what to do.
    """

    def reweighed(slopes: torch.Tensor) -> torch.Tensor:
        grouped = slopes.reshape(-1, twins)
        return (grouped - (1 - shared_weight) * grouped.mean(dim=1, keepdim=True)).reshape(slopes.shape)

    if values.requires_grad:
        values.register_hook(reweighed)


class TwinRollouts(RolloutBuffer):
    """Its batches keep twins together. What their advantages share is luck, so it is taken out.

    A scenario with large penalties would drown the others, so its spread is capped at a multiple of the median.
    """

    def __init__(self, *arguments: Any, twins: int, scenarios: int, most_spread_ratio: float, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._twins, self._scenarios, self._most_spread_ratio = twins, scenarios, most_spread_ratio

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        super().compute_returns_and_advantage(last_values, dones)
        grouped = self.advantages.reshape(self.buffer_size, self._scenarios, -1, self._twins)
        grouped -= grouped.mean(axis=-1, keepdims=True)
        spreads = grouped.std(axis=(0, 2, 3), keepdims=True) + 1e-12
        grouped /= np.maximum(spreads / (self._most_spread_ratio * np.median(spreads)), 1.0)

    def get(self, batch_size: int) -> Iterator[RolloutBufferSamples]:  # type: ignore[override]
        stored = self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns
        groups = [torch.from_numpy(each).reshape(-1, self._twins, *each.shape[2:]) for each in stored]
        for chosen in torch.randperm(len(groups[0])).split(batch_size // self._twins):
            yield RolloutBufferSamples(*(each.index_select(0, chosen).flatten(0, 1) for each in groups))


class TwinReplay(ReplayBuffer):
    """Returns over `n_steps`, in batches that keep twins together. Episodes end all at once, at their limit."""

    def __init__(self, *arguments: Any, twins: int, n_steps: int, gamma: float, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.handle_timeout_termination = False
        self._twins, self._n_steps, self._gamma = twins, n_steps, gamma

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        twins, count, steps = self._twins, batch_size // self._twins, np.arange(self._n_steps)
        # As SB3's own buffers do, this draws from the global generator, which the learner seeds.
        ages = np.random.randint(self._n_steps, self.size() + 1, (count, 1))  # noqa: NPY002
        groups = np.random.randint(self.n_envs // twins, size=count)  # noqa: NPY002
        rows = (self.pos - ages + steps) % self.buffer_size
        ends = self.dones[rows, 0]
        within = np.cumsum(ends, axis=1) == ends
        lengths = within.sum(axis=1)

        def at(stored: np.ndarray, row: np.ndarray) -> np.ndarray:
            return stored.reshape(self.buffer_size, self.n_envs // twins, -1)[row, groups].reshape(count * twins, -1)

        weights = np.repeat(within * self._gamma**steps, twins, axis=0)
        found = (
            at(self.observations, rows[:, 0]),
            at(self.actions, rows[:, 0]),
            at(self.next_observations, rows[np.arange(count), lengths - 1]),
            np.zeros((count * twins, 1)),
            (weights * np.hstack([at(self.rewards, row) for row in rows.T])).sum(axis=1, keepdims=True),
            np.repeat(self._gamma**lengths, twins)[:, None],
        )
        return ReplayBufferSamples(*(torch.from_numpy(each).float() for each in found))
