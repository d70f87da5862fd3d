"""The environments that Stable-Baselines3 trains on: a mix of scenarios, on training seeds only."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn, VecEnvWrapper

from thermogym.agents.learning.features import CountdownFeatures
from thermogym.agents.rollout import keywords_of
from thermogym.envs.sb3 import NativeVecEnv
from thermogym.errors import InputError
from thermogym.seeds import training_block
from thermogym.tasks.task import Task

# The usual reward follows the last few hundred steps. A cap keeps an untrained policy's violations out of it.
_USUAL_RATE, _USUAL_LIMIT = 0.004, 4.0


class TrainingEnvs(VecEnvWrapper):
    """An equal share of about `settings["envs"]` for each task. Each `twins` neighbours play the same episodes.

    Rewards are centred on what is usual for their scenario and hour, which no action changes, so a value network need
    not learn the daily round of prices and loads. The discount's horizon is in hours, so that an agent looks as far
    ahead whatever the step.
    """

    def __init__(self, env_id: str, tasks: Sequence[Task], settings: Mapping[str, Any]) -> None:
        twins = settings.get("twins", 1)
        if len({task.episode_steps for task in tasks}) > 1:
            raise InputError("The scenarios of a mix must have episodes of one length. Set episode_hours for them all.")
        count = max(settings["envs"] // twins // len(tasks), 1) * twins
        self.parts = [_staggered(env_id, task, count, settings["violation_weight_factor"]) for task in tasks]
        self.features = CountdownFeatures(tasks[0])
        super().__init__(self.parts[0], spaces.Box(-np.inf, np.inf, (self.features.count,), np.float32))
        self.num_envs = sum(part.num_envs for part in self.parts)
        self.gamma = math.exp(-tasks[0].step_s / (3600 * settings["discount_horizon_h"]))
        self.reward_scale, self._twins, self._seed = 10 * (1 - self.gamma), twins, 0
        self._knee = settings.get("penalty_knee")
        self._usual = np.full(24 * len(tasks), -1.0)
        self._first_slots = np.repeat(24 * np.arange(len(tasks)), count)
        self._hour_columns = [tasks[0].observation_names.index(name) for name in ("hour_sin", "hour_cos")]
        # With the seed, these two say where the episodes stand: how many came before, and the actions in these.
        self._episode, self._taken = 0, list[np.ndarray]()

    def seed(self, seed: int | None = None) -> list[int | None]:
        self._seed = seed or 0
        return [seed] * self.num_envs

    def reset(self) -> np.ndarray:
        rng, self._taken = np.random.default_rng([self._seed, self._episode]), []
        for part in self.parts:
            part._seeds = np.repeat(training_block(rng, part.num_envs // self._twins), self._twins).tolist()
        return self._shown(np.concatenate([part.reset() for part in self.parts]))

    def step_async(self, actions: np.ndarray) -> None:
        self._taken.append(np.array(actions))

    def step_wait(self) -> VecEnvStepReturn:
        shares = np.split(self._taken[-1], len(self.parts))
        results: list[Any] = [part.step(actions) for part, actions in zip(self.parts, shares, strict=True)]
        observations, rewards, dones = (np.concatenate([each[index] for each in results]) for index in range(3))
        rewards, infos = self._centred(rewards) * self.reward_scale, [info for each in results for info in each[3]]
        if not dones[0]:
            return self._shown(observations), rewards, dones, infos
        for info in infos:
            info["terminal_observation"] = self.features(info["terminal_observation"])
        # Left to themselves they would go on to seeds from anywhere, the test seeds included.
        self._episode += 1
        return self.reset(), rewards, dones, infos

    def state(self) -> dict[str, np.ndarray]:
        return {
            "envs.episode": np.array(self._episode),
            "envs.actions": np.array(self._taken),
            "envs.usual": self._usual.copy(),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> tuple[Any, np.ndarray]:
        """Play the episodes again as far as they had come. Returns the observations, and whether they are the first."""
        self._episode = int(state["envs.episode"])
        observations: Any = self.reset()
        for actions in state["envs.actions"]:
            observations = self.step(actions)[0]
        self._usual = state["envs.usual"].copy()
        return observations, np.full(self.num_envs, not self._taken)

    def _shown(self, observations: np.ndarray) -> np.ndarray:
        sine, cosine = observations[:, self._hour_columns].T
        # The nudge keeps a step that starts on the hour in that hour.
        hours = np.floor(np.arctan2(sine, cosine) * (12 / np.pi) + 1e-3).astype(int) % 24
        self._slots = self._first_slots + hours
        return self.features(observations)

    def _centred(self, rewards: np.ndarray) -> np.ndarray:
        usual = self._usual[self._slots]
        surprises = np.bincount(self._slots, rewards.clip(-_USUAL_LIMIT, _USUAL_LIMIT) - usual, len(self._usual))
        self._usual += _USUAL_RATE * surprises / np.maximum(np.bincount(self._slots, minlength=len(self._usual)), 1)
        centred = rewards - usual
        if self._knee:
            # A few far excursions would otherwise take up all of a Q-network's squared error.
            beyond = np.maximum(-centred - self._knee, 0)
            centred += beyond - self._knee * np.log1p(beyond / self._knee)
        return centred.astype(np.float32)


def _staggered(env_id: str, task: Task, count: int, violation_factor: float) -> NativeVecEnv:
    """Episodes start at any time of day, so that each update sees all of it, unless that would leave their days."""
    keywords = keywords_of(task)
    keywords["violation_weight"] = violation_factor * task.accounts.violation_weight
    with suppress(InputError):
        envs = NativeVecEnv(env_id, count, **dict[str, Any](keywords, start_hour="random"))
        if envs.task.clock.days.learnt_from <= task.clock.days.learnt_from:
            return envs
    return NativeVecEnv(env_id, count, **keywords)
