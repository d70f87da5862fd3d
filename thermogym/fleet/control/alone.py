"""Controllers under which each member acts for itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermogym.agents.base import Agent
from thermogym.agents.rules.tuning import TunedRule
from thermogym.fleet.control.base import FleetAgent
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.member import memory_names


class Alone(FleetAgent):
    """Each model's members share one of `agents`, which is given the observations that it knows."""

    def __init__(self, fleet: Fleet, agents: Sequence[Agent]) -> None:
        super().__init__(fleet)
        self.agents, self.train_seed = agents, agents[0].train_seed
        self.training = getattr(agents[0], "training", None)
        self.description = " ".join(["On each member:", *dict.fromkeys(each.description for each in agents)])
        names = self.task.observation_names
        self._places = [[names.index(name) for name in each.task.observation_names] for each in agents]

    def decide(self, rows: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        actions, after = [], []
        for index, (group, agent) in enumerate(zip(self.fleet.groups, self.agents, strict=True)):
            own = rows[:, :, group.rows].reshape(len(rows), -1)
            recalled = self._first_memory(group.thermostat, agent, own) if memory is None else memory[index]
            found, recalled = agent.act(own[self._places[index]].T, recalled)
            actions.append(found.reshape(rows.shape[1], -1, *found.shape[1:]))
            after.append(recalled)
        return np.concatenate(actions, axis=1), tuple(after)

    def _first_memory(self, thermostat: TunedRule, agent: Agent, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """A rule built on the thermostat goes on from its state, or all that were running would stop at once."""
        if isinstance(agent, type(thermostat)) and agent.memory_size == thermostat.memory_size:
            return tuple(
                rows[self.task.observation_names.index(name)].astype(float) for name in memory_names(thermostat)
            )
        return tuple(np.zeros((rows.shape[1], *shape)) for shape in agent.memory_shapes)


class NoSignal(FleetAgent):
    description = "No signal, so each member keeps to its own tuned thermostat."

    def decide(self, rows: np.ndarray, memory: Any) -> tuple[np.ndarray, Any]:
        return np.zeros((rows.shape[1], 1, 1), np.float32), ()
