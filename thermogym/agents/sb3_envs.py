"""The environments that Stable-Baselines3 trains on: a mix of scenarios, on training seeds only."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from thermogym.agents.rollout import keywords_of
from thermogym.agents.seeds import training_block
from thermogym.envs.sb3 import NativeVecEnv
from thermogym.envs.task import Task
from thermogym.errors import InputError


class TrainingEnvs(VecEnvWrapper):
    """An equal share of about `count` environments for each task.

    Rewards are about −1 a step. They are centred and scaled, so that a new value network starts near the truth.
    Episodes have a fixed length, so neither changes which policy is best.
    """

    def __init__(self, env_id: str, tasks: Sequence[Task], count: int, reward_scale: float) -> None:
        self.parts = [_staggered(env_id, task, max(count // len(tasks), 1)) for task in tasks]
        super().__init__(self.parts[0])
        self.num_envs = sum(part.num_envs for part in self.parts)
        self._reward_scale, self._rng = reward_scale, np.random.default_rng(0)

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._rng = np.random.default_rng(seed)
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        return np.concatenate([self._restart(part) for part in self.parts])

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.split(actions, len(self.parts))

    def step_wait(self) -> VecEnvStepReturn:
        results: list[tuple[Any, ...]] = []
        for part, actions in zip(self.parts, self._actions, strict=True):
            observations, rewards, dones, infos = part.step(actions)
            # Left to itself it would go on to seeds from anywhere, the test seeds included.
            results.append((self._restart(part) if dones[0] else observations, rewards, dones, infos))
        observations, rewards, dones = (np.concatenate([each[index] for each in results]) for index in range(3))
        return observations, (rewards + 1) * self._reward_scale, dones, [info for each in results for info in each[3]]

    def _restart(self, part: NativeVecEnv) -> np.ndarray:
        part.seed(training_block(self._rng, part.num_envs)[0])
        return part.reset()


def _staggered(env_id: str, task: Task, count: int) -> NativeVecEnv:
    """Episodes start at any time of day, so that each update sees all of it, unless the user's series are too short."""
    try:
        return NativeVecEnv(env_id, count, **keywords_of(task) | {"start_hour": "random"})
    except InputError:
        return NativeVecEnv(env_id, count, **keywords_of(task))
