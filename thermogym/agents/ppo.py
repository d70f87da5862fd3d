"""PPO through Stable-Baselines3."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3 import PPO

from thermogym.agents.network import Layers
from thermogym.agents.sb3_envs import TrainingEnvs
from thermogym.agents.sb3_learner import SB3Learner, linear_layers
from thermogym.envs.task import Task

STEPS = 3_000_000
ACTIONS = ("continuous", "discrete")
ACTIVATION = "tanh"
LIBRARIES = ("stable-baselines3", "torch")
SETTINGS: dict[str, Any] = {
    "envs": 120,
    "n_steps": 128,
    "batch_size": 1024,
    "n_epochs": 5,
    "first_learning_rate": 2e-3,
    "gae_lambda": 0.9,
    "log_std_init": -1.0,
    "last_log_std": -3.0,
    "hidden_units": [64, 64],
    # In hours, so that the agent looks as far ahead whatever the step.
    "discount_horizon_h": 5.0,
}


class Learner(SB3Learner):
    def build(self, env_id: str, tasks: Sequence[Task]) -> PPO:
        gamma = math.exp(-tasks[0].step_s / (3600 * SETTINGS["discount_horizon_h"]))
        return PPO(
            "MlpPolicy",
            TrainingEnvs(env_id, tasks, SETTINGS["envs"], reward_scale=10 * (1 - gamma)),
            learning_rate=lambda _: SETTINGS["first_learning_rate"] * (1.01 - self.share_done),
            gamma=gamma,
            policy_kwargs={"log_std_init": SETTINGS["log_std_init"], "net_arch": SETTINGS["hidden_units"]},
            seed=self.seed,
            device="cpu",
            **{name: SETTINGS[name] for name in ("n_steps", "batch_size", "n_epochs", "gae_lambda")},
        )

    def anneal(self) -> None:
        """Noise around a switching point acts as a duty cycle. The saved policy has none, so wean it off."""
        if hasattr(self.model.policy, "log_std"):
            most = np.interp(self.share_done, (0, 1), (SETTINGS["log_std_init"], SETTINGS["last_log_std"]))
            self.model.policy.log_std.data.clamp_(max=most)

    def policy(self) -> Layers:
        return linear_layers([*self.model.policy.mlp_extractor.policy_net, self.model.policy.action_net])
