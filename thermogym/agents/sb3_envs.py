"""The environments that Stable-Baselines3 trains on: a mix of scenarios, on training seeds only."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from thermogym.agents.features import Features
from thermogym.agents.rollout import keywords_of
from thermogym.agents.seeds import training_block
from thermogym.envs.sb3 import NativeVecEnv
from thermogym.envs.task import Task
from thermogym.errors import InputError


class TrainingEnvs(VecEnvWrapper):
    """An equal share of about `count` environments for each task. Each `twins` neighbours play the same episodes.

    Rewards are about −1 a step. They are centred and scaled, so that a new value network starts near the truth.
    Episodes have a fixed length, so neither changes which policy is best. The discount's horizon is in hours, so that
    an agent looks as far ahead whatever the step.
    """

    def __init__(self, env_id: str, tasks: Sequence[Task], count: int, horizon_h: float, twins: int = 1) -> None:
        if len({task.episode_steps for task in tasks}) > 1:
            raise InputError("The scenarios of a mix must have episodes of one length. Set episode_hours for them all.")
        self.parts = [_staggered(env_id, task, max(count // twins // len(tasks), 1) * twins) for task in tasks]
        self.features = Features(tasks[0])
        super().__init__(self.parts[0], spaces.Box(-np.inf, np.inf, self.features.biases.shape, np.float32))
        self.num_envs = sum(part.num_envs for part in self.parts)
        self.gamma = math.exp(-tasks[0].step_s / (3600 * horizon_h))
        self.reward_scale, self._twins, self._seed = 10 * (1 - self.gamma), twins, 0
        # With the seed, these two say where the episodes stand: how many came before, and the actions in these.
        self._episode, self._taken = 0, list[np.ndarray]()

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._seed = seed or 0
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        rng, self._taken = np.random.default_rng([self._seed, self._episode]), []
        for part in self.parts:
            part._seeds = np.repeat(training_block(rng, part.num_envs // self._twins), self._twins).tolist()
        return self.features(np.concatenate([part.reset() for part in self.parts]))

    def step_async(self, actions: np.ndarray) -> None:
        self._taken.append(np.array(actions))

    def step_wait(self) -> VecEnvStepReturn:
        shares = np.split(self._taken[-1], len(self.parts))
        results: list[Any] = [part.step(actions) for part, actions in zip(self.parts, shares, strict=True)]
        observations, rewards, dones = (np.concatenate([each[index] for each in results]) for index in range(3))
        rewards, infos = (rewards + 1) * self.reward_scale, [info for each in results for info in each[3]]
        if not dones[0]:
            return self.features(observations), rewards, dones, infos
        for info in infos:
            info["terminal_observation"] = self.features(info["terminal_observation"])
        # Left to themselves they would go on to seeds from anywhere, the test seeds included.
        self._episode += 1
        return self.reset(), rewards, dones, infos

    def state(self) -> dict[str, np.ndarray]:
        return {"envs.episode": np.array(self._episode), "envs.actions": np.array(self._taken)}

    def restore(self, state: Mapping[str, np.ndarray]) -> tuple[Any, np.ndarray]:
        """Play the episodes again as far as they had come. Returns the observations, and whether they are the first."""
        self._episode = int(state["envs.episode"])
        observations: Any = self.reset()
        for actions in state["envs.actions"]:
            observations = self.step(actions)[0]
        return observations, np.full(self.num_envs, not self._taken)


def _staggered(env_id: str, task: Task, count: int) -> NativeVecEnv:
    """Episodes start at any time of day, so that each update sees all of it, unless the user's series are too short."""
    try:
        return NativeVecEnv(env_id, count, **keywords_of(task) | {"start_hour": "random"})
    except InputError:
        return NativeVecEnv(env_id, count, **keywords_of(task))
