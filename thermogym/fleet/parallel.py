"""A fleet with an agent for each member, as a PettingZoo environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from pettingzoo import ParallelEnv

from thermogym.envs import driver
from thermogym.errors import InputError, require_known
from thermogym.fleet.central import FleetEnv


class ParallelFleet(ParallelEnv):
    """What `make_parallel` builds. `central` is the same fleet under one controller."""

    metadata = {"name": "thermogym_fleet_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    def __init__(self, central: FleetEnv, reward: str) -> None:
        require_known("reward", reward, among=("shared", "local"))
        if central.fleet.broadcast:
            raise InputError('Each agent runs its own member, so make_parallel doesn\'t take control="broadcast".')
        self.central, self.fleet, self.task, self._local = central, central.fleet, central.task, reward == "local"
        self.observation_names, self.action_names = central.observation_names, central.action_names
        self.possible_agents, self.agents = [f"member_{index}" for index in range(central.size)], list[str]()
        self._observation_space, self._action_spaces = driver.observation_space(self.task), dict[str, Any]()
        self._seen: np.ndarray | None = None

    def observation_space(self, agent: str) -> spaces.Box:
        return self._observation_space

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """Each agent has its own, so that seeding one leaves the others alone."""
        if agent not in self._action_spaces:
            self._action_spaces[agent] = driver.action_space(self.task)
        return self._action_spaces[agent]

    @property
    def state_space(self) -> spaces.Box:
        return self.central.observation_space

    def state(self) -> np.ndarray:
        """All members' observations."""
        if self._seen is None:
            raise ResetNeeded("Call reset first.")
        return self._seen.copy()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """PettingZoo asks that unknown options be ignored, and a fleet has none."""
        seen, info = self.central.reset(seed=seed)
        self.agents = self.possible_agents.copy()
        return self._by_agent(seen), {agent: info.copy() for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not (agents := self.agents):
            raise ResetNeeded("Call reset before the next step.")
        try:
            in_order = [actions[agent] for agent in agents]
        except (KeyError, TypeError, IndexError) as error:
            raise InputError(f"actions must be a dict with an action for each agent: {error!r:.80}.") from error
        seen, reward, _, truncated, info = self.central.step(in_order)
        rewards = [reward] * len(agents)
        if self._local:
            own = self.central.members()["reward"]
            rewards = (own + (reward - own @ self.fleet.weights)).tolist()
        observations, self.agents = self._by_agent(seen), [] if truncated else agents
        ended = dict.fromkeys(agents, False), dict.fromkeys(agents, truncated)
        return observations, dict(zip(agents, rewards, strict=True)), *ended, {agent: info.copy() for agent in agents}

    def _by_agent(self, seen: np.ndarray) -> dict[str, np.ndarray]:
        self._seen = seen
        return dict(zip(self.agents, np.array(seen, order="C"), strict=True))
