"""Gymnasium's vector interface to a batch of episodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from thermogym.envs import driver
from thermogym.envs.batch import Batch, Seeds
from thermogym.envs.stateful import StatefulDriver
from thermogym.errors import InputError, unknown_name


class NativeVectorEnv(StatefulDriver, VectorEnv[np.ndarray, Any, np.ndarray]):
    """What `gymnasium.make_vec` builds. See docs/environments.md."""

    metadata = {"render_modes": driver.RENDER_MODES, "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        env_id: str,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(env_id, keywords)
        # `make_vec(env.spec)` passes it.
        if max_episode_steps not in (None, steps := self.task.episode_steps):
            raise InputError(f"These episodes have {steps} steps, not {max_episode_steps}. Set episode_hours instead.")
        if autoreset_mode not in (modes := [mode.value for mode in AutoresetMode]) + list(AutoresetMode):
            raise unknown_name("autoreset_mode", autoreset_mode, modes)
        self._batch = Batch(self.task, num_envs, render_mode)
        self.num_envs, self.render_mode, self.autoreset_mode = num_envs, render_mode, AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = driver.observation_space(self.task)
        self.single_action_space = driver.action_space(self.task)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._nowhere, self._everywhere = np.zeros(num_envs, bool), np.ones(num_envs, bool)
        # All steps' infos share it.
        self._everywhere.flags.writeable = False
        self._step_masks: dict[str, Any] = {}

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        """Environment i plays the episode of seed + i, or of the i-th seed in a list, where None goes on unseeded."""
        if not isinstance(options, Mapping | None):
            raise InputError(f"options must be one dict, whose values may be lists, not {options!r:.60}.")
        options = dict(options or {})
        if not np.all(options.pop("reset_mask", True)):
            raise InputError("These environments end their episodes together, so reset_mask must select them all.")
        observations, info = self._batch.reset(seed, options)
        if isinstance(seed, int):
            super().reset(seed=seed)
        return observations, self._masked(info)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        batch, terminated, truncated = self._batch, self._nowhere.copy(), self._nowhere.copy()
        if batch.finished and self.autoreset_mode == AutoresetMode.NEXT_STEP:
            observations, info = self.reset()
            info |= self._masked(batch.named(batch.quantities_at_rest))
            return observations, np.zeros(self.num_envs), terminated, truncated, info
        observations, rewards, quantities = batch.step(actions)
        if not self._step_masks:
            self._step_masks = self._masked(dict.fromkeys(batch.program.quantity_names))
        info = self._step_masks.copy()
        info.update(zip(batch.program.quantity_names, quantities))  # noqa: B905
        if not batch.finished:
            return observations, rewards, terminated, truncated, info
        info |= self._masked({"kpis": batch.kpis()})
        if self.autoreset_mode == AutoresetMode.SAME_STEP:
            final = {"final_obs": np.fromiter(observations, object, self.num_envs), "final_info": info}
            observations, info = self.reset()
            info |= (
                self._masked(batch.named(quantities.copy())) | final | {f"_{name}": self._everywhere for name in final}
            )
        return observations, rewards, terminated, ~truncated, info

    def render(self) -> Any:
        frames = self._batch.render()
        return None if frames is None else tuple(frames)

    def _masked(self, info: dict[str, Any]) -> dict[str, Any]:
        """Gymnasium pairs each key with `_key`, the environments that have it."""
        nested = {name: self._masked(each) for name, each in info.items() if isinstance(each, dict)}
        return info | nested | {f"_{name}": self._everywhere for name in info}
