"""The two agents that control nothing: random actions that repeat when the episode does, and none at all."""

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY


class RandomAgent(Agent):
    """Its seed is a hash of the episode's first observation, which is all that an agent is told of the episode."""

    description = "Uniformly random actions."
    memory_size = 2

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        key, step = memory[0].astype(np.uint32), memory[1]
        if not step.all():
            key = np.where(step == 0, _hashed(observations), key)
        if self.task.discrete:
            actions = (NUMPY.uniform(key, 0, step) * self.task.action_count).astype(int)
        else:
            shares = [NUMPY.uniform(key, noise.stream_number(name), step) for name in self.task.action_names]
            actions = (2 * np.stack(shares, axis=-1) - 1).astype(np.float32)
        return actions, (key.astype(float), step + 1)


def _hashed(observations: np.ndarray) -> np.ndarray:
    # Rounded, so that a last digit which differs between drivers or machines seldom matters.
    key = np.zeros(len(observations), np.uint32)
    for column in np.round(observations.T * 1000).astype(np.int64).astype(np.uint32):
        key = noise.episode_key(np, key ^ column)
    return key


class Off(Agent):
    description = "Everything stays off."

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        return self.task.action({self.task.action_names[0]: np.zeros(len(observations))}), memory


class OutOfReach(Agent):
    description = "Each set point is at the idle end of its range, so a machine runs only well outside the band."

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        ends = [-control.sign for control in self.task.controls]  # type: ignore[attr-defined]
        return np.tile(np.array(ends, np.float32), (len(observations), 1)), memory
