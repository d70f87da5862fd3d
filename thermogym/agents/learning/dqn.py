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
    "batch_size": 256,
    "buffer_size": 150_000,
    "n_steps": 3,
    "violation_weight_factor": 2.0,
    # Penalties beyond this, in the environment's reward, grow only as their logarithm.
    "penalty_knee": 2.0,
    "hidden_units": [64, 64],
    "discount_horizon_h": 4.0,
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
        interval = SETTINGS["train_freq"] * self.envs.num_envs
        return DQN(**self.common(), n_steps=SETTINGS["n_steps"], target_update_interval=interval)

    def anneal(self) -> None:
        self.model.exploration_rate = rate = float(np.interp(self.share_done, *SETTINGS["exploration"]))
        self.model.exploration_schedule = lambda _: rate

    def actor(self) -> list[torch.nn.Module]:
        return list(self.model.q_net.q_net)
