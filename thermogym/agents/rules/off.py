"""The agent that does nothing."""

import numpy as np

from thermogym.agents.base import Agent, Memory


class Off(Agent):
    description = "Everything stays off."

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        return self.task.action({self.task.action_names[0]: np.zeros(len(observations))}), memory
