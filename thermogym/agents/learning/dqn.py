"""DQN through Stable-Baselines3."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN

from thermogym.agents.learning.sb3_learner import REPLAY_SETTINGS, ReplayLearner

STEPS = 3_000_000
ACTIONS = ("discrete",)
ACTIVATION = "relu"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = REPLAY_SETTINGS | {
    "gradient_steps": 24,
    "first_learning_rate": 2e-3,
    "tau": 0.3,
    # The share of random actions, by the share of the run that is done.
    "exploration": [[0.0, 0.2, 1.0], [0.5, 0.08, 0.01]],
}


class Learner(ReplayLearner):
    settings = SETTINGS

    def build(self) -> DQN:
        # Once in each update, so that SB3's own count of steps means nothing to a restored run.
        return DQN(**self.common(), target_update_interval=SETTINGS["train_freq"] * self.envs.num_envs)

    def anneal(self) -> None:
        self.model.exploration_rate = rate = float(np.interp(self.share_done, *SETTINGS["exploration"]))
        self.model.exploration_schedule = lambda _: rate

    def actor(self) -> list[torch.nn.Module]:
        return list(self.model.q_net.q_net)
