"""PPO through Stable-Baselines3."""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer

from thermogym.agents.learning.sb3_learner import SB3Learner

STEPS = 8_000_000
ACTIONS = ("continuous", "discrete", "setpoint")
ACTIVATION = "relu"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = {
    "envs": 576,
    "twins": 4,
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 2,
    "first_learning_rate": 2.5e-3,
    "gae_lambda": 0.9,
    "first_log_std": -1.0,
    "last_log_std": -2.7,
    "violation_weight_factor": 2.0,
    "most_spread_ratio": 3.0,
    "hidden_units": [64, 64],
    "discount_horizon_h": 8.0,
}


class _TwinBuffer(RolloutBuffer):
    """Twins meet the same draw and disturbances. What their advantages share is luck, so it is taken out.

    A scenario with large penalties would drown the others, so its spread is capped at a multiple of the median.
    """

    def __init__(self, *arguments: Any, scenarios: int, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._scenarios = scenarios

    def compute_returns_and_advantage(self, last_values: torch.Tensor, dones: np.ndarray) -> None:
        super().compute_returns_and_advantage(last_values, dones)
        grouped = self.advantages.reshape(self.buffer_size, self._scenarios, -1, SETTINGS["twins"])
        grouped -= grouped.mean(axis=-1, keepdims=True)
        spreads = grouped.std(axis=(0, 2, 3), keepdims=True) + 1e-12
        grouped /= np.maximum(spreads / (SETTINGS["most_spread_ratio"] * np.median(spreads)), 1.0)


class Learner(SB3Learner):
    settings = SETTINGS

    def build(self) -> PPO:
        return PPO(
            **self.common(activation_fn=torch.nn.ReLU),
            **{name: SETTINGS[name] for name in ("n_epochs", "gae_lambda")},
            rollout_buffer_class=_TwinBuffer,
            rollout_buffer_kwargs={"scenarios": len(self.envs.parts)},
        )

    def anneal(self) -> None:
        """Noise around a switching point acts as a duty cycle. The saved policy has none, so wean it off.

        Left to learn its noise, a policy drops it before it has found out that precooling pays.
        """
        if hasattr(self.model.policy, "log_std"):
            log_std = np.interp(self.share_done, (0, 1), (SETTINGS["first_log_std"], SETTINGS["last_log_std"]))
            self.model.policy.log_std.requires_grad_(False).fill_(log_std)

    def actor(self) -> list[torch.nn.Module]:
        return [*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net]
