"""SAC through Stable-Baselines3."""

from typing import Any

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.utils import update_learning_rate

from thermogym.agents.learning.sb3_learner import REPLAY_SETTINGS, ReplayLearner

STEPS = 900_000
ACTIONS = ("continuous", "setpoint")
ACTIVATION = "relu"
OUTPUT = "tanh"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = REPLAY_SETTINGS | {
    "gradient_steps": 32,
    "first_learning_rate": 3e-3,
    "actor_rate_share": 0.15,
    "first_log_std": -1.0,
    "tau": 0.04,
    "target_update_interval": 2,
    # In the environment's reward for each nat. It falls geometrically, as the saved policy has no noise.
    "first_entropy_weight": 0.04,
    "last_entropy_weight": 0.002,
}


class Learner(ReplayLearner):
    settings = SETTINGS

    def build(self) -> SAC:
        model: Any = SAC(**self.common(), ent_coef=1.0, target_update_interval=SETTINGS["target_update_interval"])
        # An actor that outruns its critic runs to the actions' limits and stays there. So it starts with little noise,
        # and learns more slowly. SB3 gives both one rate, so each gets its own just before its steps.
        model.actor.log_std.bias.data.fill_(SETTINGS["first_log_std"])
        for optimiser in (model.actor.optimizer, model.critic.optimizer):
            optimiser.register_step_pre_hook(lambda each, *_: update_learning_rate(each, self._rates[each]))
        return model

    def anneal(self) -> None:
        first, last = SETTINGS["first_entropy_weight"], SETTINGS["last_entropy_weight"]
        self.model.ent_coef_tensor.fill_(self.envs.reward_scale * first * (last / first) ** self.share_done)
        rate, (actor, critic) = self.model.lr_schedule(1.0), self.optimisers()
        self._rates = {actor: SETTINGS["actor_rate_share"] * rate, critic: rate}

    def actor(self) -> list[torch.nn.Module]:
        return [*self.model.actor.latent_pi, self.model.actor.mu]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [self.model.actor.optimizer, self.model.critic.optimizer]
