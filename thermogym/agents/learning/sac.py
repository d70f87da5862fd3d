"""SAC through Stable-Baselines3."""

from typing import Any

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.utils import update_learning_rate

from thermogym.agents.learning.gradient import averages
from thermogym.agents.learning.sb3_critics import TwinReplay, compare_twins, hide_true_state
from thermogym.agents.learning.sb3_learner import ReplayLearner
from thermogym.agents.learning.sb3_soap import TorchSoap

STEPS = 2_600_000
ACTIONS = ("continuous", "setpoint")
ACTIVATION = "relu"
OUTPUT = "tanh"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = {
    "envs": 240,
    "twins": 4,
    "shared_error_weight": 0.0,
    "critic_sees_state": True,
    "critics": 1,
    "train_freq": 8,
    "gradient_steps": 8,
    "batch_size": 512,
    "buffer_size": 100_000,
    "n_steps": 2,
    "first_learning_rate": 4e-3,
    "actor_rate_share": 0.2,
    "first_log_std": -1.0,
    "tau": 0.04,
    # In the environment's reward for each nat. It falls geometrically, as the saved policy has no noise.
    "first_entropy_weight": 0.035,
    "last_entropy_weight": 0.005,
    "violation_weight_factor": 5.0,
    # Penalties beyond this, in the environment's reward, grow only as their logarithm.
    "penalty_knee": 3.0,
    "hidden_units": [64, 64],
    "discount_horizon_h": 24.0,
    "reward_scale": 1.0,
}


class Learner(ReplayLearner):
    settings, averages = SETTINGS, staticmethod(averages)

    def build(self) -> SAC:
        model: Any = SAC(
            **self.common(n_critics=SETTINGS["critics"]),
            ent_coef=1.0,
            replay_buffer_class=TwinReplay,
            replay_buffer_kwargs={"twins": SETTINGS["twins"], "n_steps": SETTINGS["n_steps"], "gamma": self.envs.gamma},
        )
        hide_true_state(model.actor.latent_pi[0], self.envs.features.count)
        model.critic.register_forward_hook(_compare_stored_twins)
        for network in (model.actor, model.critic):
            network.optimizer = TorchSoap(network.modules())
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


def _compare_stored_twins(_: Any, given: tuple[torch.Tensor, ...], each_critics: tuple[torch.Tensor, ...]) -> None:
    """The actor's loss passes through the critic too, on actions that have a gradient. That one stays as it is."""
    if not given[1].requires_grad:
        for values in each_critics:
            compare_twins(values, SETTINGS["twins"], SETTINGS["shared_error_weight"])
