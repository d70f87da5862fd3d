"""SAC through Stable-Baselines3."""

from typing import Any

import torch
from stable_baselines3 import SAC

from thermogym.agents.sb3_learner import ReplayLearner

STEPS = 800_000
ACTIONS = ("continuous",)
ACTIVATION = "relu"
OUTPUT = "tanh"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = {
    "envs": 240,
    "train_freq": 8,
    "gradient_steps": 32,
    "batch_size": 256,
    "buffer_size": 150_000,
    "n_steps": 3,
    "first_learning_rate": 2e-3,
    "tau": 0.04,
    "target_update_interval": 2,
    # In the environment's reward for each nat. It falls geometrically, as the saved policy has no noise.
    "first_entropy_weight": 0.04,
    "last_entropy_weight": 0.002,
    "violation_weight_factor": 2.0,
    # Penalties beyond this, in the environment's reward, grow only as their logarithm.
    "penalty_knee": 2.0,
    "hidden_units": [64, 64],
    "discount_horizon_h": 4.0,
}


class Learner(ReplayLearner):
    settings = SETTINGS

    def build(self) -> SAC:
        return SAC(**self.common(), ent_coef=1.0)

    def anneal(self) -> None:
        first, last = SETTINGS["first_entropy_weight"], SETTINGS["last_entropy_weight"]
        self.model.ent_coef_tensor.fill_(self.envs.reward_scale * first * (last / first) ** self.share_done)

    def actor(self) -> list[torch.nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [self.model.actor.optimizer, self.model.critic.optimizer]
