"""What a fleet's controllers share, and playing an episode with one."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thermogym.agents.base import Agent, Memory
from thermogym.errors import InputError
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.run import Run


class FleetAgent(Agent):
    """It decides for a whole fleet, so its `state` is that of one episode."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet.task)
        self.fleet = fleet

    @abstractmethod
    def decide(self, rows: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        """Arrays are as in a `Run`, with one member under `broadcast`. The memory is None at first."""

    def act(self, observations: np.ndarray, memory: Any) -> tuple[np.ndarray, Memory]:
        actions, memory = self.decide(observations.T[:, None], memory)
        return actions[0], memory

    def predict(
        self, observation: ArrayLike, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        given, members = np.asarray(observation, np.float32), () if self.fleet.broadcast else (self.fleet.size,)
        # Stable-Baselines3 puts even one environment into a batch.
        if given.shape == (1, *(shape := (*members, len(self.task.observations)))):
            actions, state = self.predict(given[0], state, episode_start)
            return actions[None], state
        if given.shape != shape:
            raise InputError(f"This fleet's observation has shape {shape}, not {given.shape}.")
        if not np.isfinite(given).all():
            raise InputError("An observation must be finite, but this one holds NaN or an infinity.")
        actions, state = self.act(np.atleast_2d(given), None if np.any(episode_start) else state)
        return actions if members else actions[0], state

    def shared(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The grid's readings, as [copy, 1]."""
        readings = self.fleet.grid.observations
        return {
            r.name: row * r.scale + r.centre for r, row in zip(readings, rows[-len(readings) :, :, :1], strict=True)
        }


def play(run: Run, agent: FleetAgent, seed: int) -> dict[str, np.ndarray]:
    """Each copy's return and KPIs."""
    rows, memory, total, fleet = run.reset(seed), None, np.zeros(run.copies), run.fleet
    while not run.finished:
        actions, memory = agent.decide(rows.mean(axis=-1, keepdims=True) if fleet.broadcast else rows, memory)
        rows, reward, _ = run.step(np.broadcast_to(actions, (run.copies, fleet.size, *actions.shape[2:])))
        total += reward
    return {"return": total, **run.kpis()}
