"""A fleet under one controller, as a Gymnasium environment."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from thermogym.envs import driver
from thermogym.errors import InputError
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.run import Run
from thermogym.physics import noise
from thermogym.tasks.sensors import OBSERVATION_LIMIT
from thermogym.tasks.settlement import J_PER_KWH


class FleetEnv(gymnasium.Env[np.ndarray, Any]):
    """What `make_fleet` builds. See docs/fleets.md.

    Attributes:
        size: The number of members.
        sizes: Each member's size, where its model's is 1.
        band_shifts_k: How far each member's bands and set points lie above its model's.
        observation_names: The names along an observation's last axis.
        action_names: The names along an action's last axis.
    """

    metadata = {"render_modes": []}  # noqa: RUF012

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.task, self.size, self.run = fleet, fleet.task, fleet.size, Run(fleet)
        self.observation_names, self.action_names = fleet.task.observation_names, fleet.task.action_names
        self.sizes = np.concatenate([group.sizes for group in fleet.groups])
        self.band_shifts_k = np.concatenate([group.shifts_k for group in fleet.groups])
        self._members = () if fleet.broadcast else (fleet.size,)
        self._seed: Any = None

    @cached_property
    def observation_space(self) -> spaces.Box:  # type: ignore[override]
        shape = (*self._members, len(self.observation_names))
        return spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, shape, np.float32)

    @cached_property
    def action_space(self) -> spaces.Space[Any]:  # type: ignore[override]
        if self.task.discrete:
            return spaces.MultiDiscrete(np.full(self.size, self.task.action_count))
        return spaces.Box(-1.0, 1.0, (*self._members, len(self.action_names)), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if options:
            raise InputError(f"A fleet's reset takes no options, not {options!r:.60}. Give keywords to make_fleet.")
        clock = self.task.clock
        if seed is not None:
            self._seed = np.array([driver.chosen_seed(self.task, seed)], np.uint32)
            super().reset(seed=int(seed))
        elif self._seed is None:
            self._seed = clock.seed_like(self.np_random.integers(2**32, size=1, dtype=np.uint32))
        else:
            self._seed = clock.seed_like(noise.next_seed(self._seed), self._seed)
        return self._shown(self.run.reset(seed := int(self._seed[0]))), {"seed": seed}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        run, actions = self.run, driver.checked_actions(self.task, action, self._members)
        actions = actions[..., 0] if self.task.discrete else actions
        step = run.steps_taken
        seen, reward, sums = run.step(
            np.broadcast_to(actions, (1, self.size, 1)) if not self._members else actions[None]
        )
        (power_w, violation_kh), price = sums[:, 0].tolist(), run.prices.item(step)
        energy_kwh = power_w * self.fleet.step_s / J_PER_KWH
        info: dict[str, Any] = {
            "power_w": power_w,
            "energy_kwh": energy_kwh,
            "price": price,
            "cost": energy_kwh * price,
            "emissions_kg": energy_kwh * run.carbon.item(step),
            "violation_kh": violation_kh,
            **run.request.info(step, power_w),
        }
        if run.finished:
            info["kpis"] = {name: float(values[0]) for name, values in run.kpis().items()}
        return self._shown(seen), float(reward[0]), False, run.finished, info

    def members(self) -> dict[str, np.ndarray]:
        """Each member's `power_w`, `violation_kh`, true temperatures, levels and own `reward` in the last step.

        Any edges of a band are those before the member's shift.

        After an episode's last step, `kpis` has each member's.
        """
        found: dict[str, Any] = {name: values[0] for name, values in self.run.members().items()}
        found["reward"] = self.run.member_rewards[0]
        if self.run.finished:
            found["kpis"] = {name: values[0] for name, values in self.run.member_kpis().items()}
        return found

    def readings(self, observation: ArrayLike) -> dict[str, Any]:
        """An observation by name and in physical units. Temperatures are less each member's `band_shifts_k`."""
        if self.fleet.broadcast:
            if len(self.fleet.groups) > 1:
                raise InputError("Each model has its own scales, so the mean over several has no physical units.")
            return self.task.readings(observation)
        if np.shape(observation) != (shape := (self.size, len(self.observation_names))):
            raise InputError(f"An observation has shape {shape}, not {np.shape(observation)}.")
        parts = [group.member.readings(np.asarray(observation)[group.rows]) for group in self.fleet.groups]
        return {name: np.concatenate([each[name] for each in parts]) for name in self.observation_names}

    def _shown(self, seen: np.ndarray) -> np.ndarray:
        return np.einsum("vm->v", seen[:, 0]) / np.float32(self.size) if self.fleet.broadcast else seen[:, 0].T
