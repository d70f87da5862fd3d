"""DQN through Stable-Baselines3."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN

from thermogym.agents.learning.sb3_learner import ReplayLearner

STEPS = 3_000_000
ACTIONS = ("discrete",)
ACTIVATION = "relu"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = {
    "envs": 240,
    "train_freq": 8,
    "gradient_steps": 24,
    "batch_size": 256,
    "buffer_size": 150_000,
    "n_steps": 3,
    "first_learning_rate": 2e-3,
    "tau": 0.3,
    "target_update_interval": 1920,
    # The share of random actions, by the share of the run that is done.
    "exploration": [[0.0, 0.2, 1.0], [0.5, 0.08, 0.01]],
    "violation_weight_factor": 2.0,
    "penalty_knee": 2.0,
    "hidden_units": [64, 64],
    "discount_horizon_h": 4.0,
}


class Learner(ReplayLearner):
    counters = (*ReplayLearner.counters, "_n_calls")

    settings = SETTINGS

    def build(self) -> DQN:
        return DQN(**self.common())

    def anneal(self) -> None:
        self.model.exploration_rate = rate = float(np.interp(self.share_done, *SETTINGS["exploration"]))
        self.model.exploration_schedule = lambda _: rate

    def actor(self) -> list[torch.nn.Module]:
        return list(self.model.q_net.q_net)
