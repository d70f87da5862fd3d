"""PPO through Stable-Baselines3."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO

from thermogym.agents.learning.gradient import averages
from thermogym.agents.learning.sb3_critics import TwinRollouts, compare_twins, hide_true_state
from thermogym.agents.learning.sb3_learner import SB3Learner
from thermogym.agents.learning.sb3_soap import TorchSoap

STEPS = 12_000_000
ACTIONS = ("continuous", "discrete", "setpoint")
ACTIVATION = "relu"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = {
    "envs": 576,
    "twins": 4,
    "shared_error_weight": 0.003,
    "critic_sees_state": True,
    "n_steps": 32,
    "batch_size": 2048,
    "n_epochs": 1,
    "first_learning_rate": 8e-3,
    "gae_lambda": 0.9,
    "first_log_std": -1.0,
    "last_log_std": -2.7,
    "violation_weight_factor": 3.0,
    "most_spread_ratio": 3.0,
    "hidden_units": [64, 64],
    # Under a shorter one, cooling a heavy wall half a day ahead no longer seems to pay.
    "discount_horizon_h": 48.0,
    "reward_scale": 0.05,
}


class Learner(SB3Learner):
    settings, averages = SETTINGS, staticmethod(averages)

    def build(self) -> PPO:
        twins, shared_weight = SETTINGS["twins"], SETTINGS["shared_error_weight"]
        model = PPO(
            **self.common(activation_fn=torch.nn.ReLU),
            **{name: SETTINGS[name] for name in ("n_steps", "n_epochs", "gae_lambda")},
            rollout_buffer_class=TwinRollouts,
            rollout_buffer_kwargs={
                "twins": twins,
                "scenarios": len(self.envs.parts),
                "most_spread_ratio": SETTINGS["most_spread_ratio"],
            },
        )
        policy = model.policy
        hide_true_state(policy.mlp_extractor.policy_net[0], self.envs.features.count)
        policy.value_net.register_forward_hook(lambda _, __, values: compare_twins(values, twins, shared_weight))
        policy.optimizer = TorchSoap(policy.modules())
        return model

    def anneal(self) -> None:
        """Noise around a switching point acts as a duty cycle. The saved policy has none, so wean it off.

        Left to learn its noise, a policy drops it before it has found out that precooling pays.
        """
        if hasattr(self.model.policy, "log_std"):
            log_std = np.interp(self.share_done, (0, 1), (SETTINGS["first_log_std"], SETTINGS["last_log_std"]))
            self.model.policy.log_std.requires_grad_(False).fill_(log_std)

    def actor(self) -> list[torch.nn.Module]:
        return [*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net]
