"""Stable-Baselines3's vector interface to a batch of episodes."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from thermogym.envs import driver
from thermogym.envs.batch import Batch, Seeds, Snapshot
from thermogym.envs.stateful import StatefulDriver


class NativeVecEnv(StatefulDriver, VecEnv):
    """What `thermogym.make_sb3` builds. Until an episode's last step, infos hold only any `constraint`."""

    def __init__(
        self, env_id: str, num_envs: int, render_mode: str | None = None, constraint: bool = False, **keywords: Any
    ) -> None:
        super().__init__(env_id, keywords)
        self._batch = Batch(self.task, num_envs, render_mode)
        self.num_envs, self.render_mode, self._constraint = num_envs, render_mode, constraint
        VecEnv.__init__(self, num_envs, driver.observation_space(self.task), driver.action_space(self.task))
        self._returns, self._began = np.zeros(num_envs), time.monotonic()

    def reset(self) -> np.ndarray:
        # Given one dict, `set_options` repeats it. Any list in it has a value for each environment.
        options = self._options[0]
        if any(each is not options for each in self._options):
            options = {key: [each.get(key) for each in self._options] for key in set().union(*self._options)}
        observations, info = self._batch.reset(self._seeds, options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos, self._returns = _split(info), np.zeros(self.num_envs)
        return np.ascontiguousarray(observations)

    def get_state(self) -> Snapshot:
        return super().get_state()._replace(returns=self._returns.copy())

    def set_state(self, state: Snapshot, seed: Seeds = None) -> np.ndarray:
        """The episodes' returns go back too. Other drivers keep none, so from their states the count starts here."""
        observations = super().set_state(state, seed)
        self._returns = np.zeros(self.num_envs) + state.returns
        return np.ascontiguousarray(observations)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, quantities = self._batch.step(self._actions)
        observations = np.ascontiguousarray(observations)
        self._returns += rewards
        dones = np.zeros(self.num_envs, bool)
        if self._constraint:
            infos = [{"constraint": each} for each in self._batch.named(quantities)["constraint"].tolist()]
        else:
            infos = [{} for _ in range(self.num_envs)]
        if not self._batch.finished:
            return observations, rewards.astype(np.float32), dones, infos
        episode = {"l": self.task.episode_steps, "t": time.monotonic() - self._began}
        for info, last, total, kpis in zip(
            infos, observations, self._returns.tolist(), _split(self._batch.kpis()), strict=True
        ):
            info |= {
                "terminal_observation": last,
                "TimeLimit.truncated": True,
                "episode": {"r": total, **episode},
                "kpis": kpis,
            }
        observations, info = self._batch.reset()
        self.reset_infos, self._returns = _split(info), np.zeros(self.num_envs)
        return np.ascontiguousarray(observations), rewards.astype(np.float32), ~dones, infos

    def close(self) -> None:
        """There is nothing to release."""

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames = self._batch.render()
        return [None] * self.num_envs if frames is None else frames

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise NotImplementedError("A native batch has no separate environments to change. Pass keywords to make_sb3.")

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **keywords: Any) -> list[Any]:
        raise NotImplementedError("A native batch has no separate environments to call. Call the VecEnv itself.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """It reports episodes as `Monitor` does, and SB3's evaluation asks for that by class."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def _split(columns: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(
        *(_split(column) if isinstance(column, dict) else column.tolist() for column in columns.values()), strict=True
    )
    return [dict(zip(columns, row, strict=True)) for row in rows]
