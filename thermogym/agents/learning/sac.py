"""SAC through Stable-Baselines3."""

from typing import Any

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.utils import update_learning_rate

from thermogym.agents.learning.sb3_learner import ReplayLearner

STEPS = 900_000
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
    "first_learning_rate": 3e-3,
    "actor_rate_share": 0.15,
    "first_log_std": -1.0,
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
        model: Any = SAC(**self.common(), ent_coef=1.0)
        # An actor that outruns its critic runs to the actions' limits and stays there. So it starts with little noise,
        # and learns more slowly, for which `anneal` sets the rates in place of SB3.
        model.actor.log_std.bias.data.fill_(SETTINGS["first_log_std"])
        model._update_learning_rate = lambda optimisers: None
        return model

    def anneal(self) -> None:
        first, last = SETTINGS["first_entropy_weight"], SETTINGS["last_entropy_weight"]
        self.model.ent_coef_tensor.fill_(self.envs.reward_scale * first * (last / first) ** self.share_done)
        for optimiser, share in zip(self.optimisers(), (SETTINGS["actor_rate_share"], 1.0), strict=True):
            update_learning_rate(optimiser, share * self.model.lr_schedule(1.0))

    def actor(self) -> list[torch.nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [self.model.actor.optimizer, self.model.critic.optimizer]
