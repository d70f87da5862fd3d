"""PPO through Stable-Baselines3."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from thermogym.agents.network import Layers
from thermogym.agents.sb3_envs import TrainingEnvs
from thermogym.agents.training import Report
from thermogym.envs.task import Task

STEPS = 3_000_000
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


def learn(env_id: str, tasks: Sequence[Task], steps: int, seed: int, report: Report) -> None:
    gamma = math.exp(-tasks[0].step_s / (3600 * SETTINGS["discount_horizon_h"]))
    envs = TrainingEnvs(env_id, tasks, SETTINGS["envs"], reward_scale=10 * (1 - gamma))
    done, threads = 0, torch.get_num_threads()
    # A network this small gains nothing from more threads, and on a busy machine loses much.
    torch.set_num_threads(1)
    try:
        ppo = PPO(
            "MlpPolicy",
            envs,
            learning_rate=lambda _: SETTINGS["first_learning_rate"] * (1 - done / steps),
            gamma=gamma,
            policy_kwargs={"log_std_init": SETTINGS["log_std_init"], "net_arch": SETTINGS["hidden_units"]},
            seed=seed,
            device="cpu",
            **{name: SETTINGS[name] for name in ("n_steps", "batch_size", "n_epochs", "gae_lambda")},
        )
        # The default logger leaves a folder in the temporary directory on each call of learn.
        ppo.set_logger(Logger(None, []))
        while done < steps:
            _limit_exploration(ppo, done / steps)
            done = ppo.learn(1, reset_num_timesteps=False).num_timesteps
            report(done, lambda: layers_of(ppo))
    finally:
        torch.set_num_threads(threads)


def _limit_exploration(ppo: PPO, share_done: float) -> None:
    """Noise around a switching point acts as a duty cycle. The saved policy has none, so wean it off."""
    if hasattr(ppo.policy, "log_std"):
        most = np.interp(share_done, (0, 1), (SETTINGS["log_std_init"], SETTINGS["last_log_std"]))
        ppo.policy.log_std.data.clamp_(max=most)


def layers_of(ppo: PPO) -> Layers:
    """A copy of the deterministic policy."""
    modules = [*ppo.policy.mlp_extractor.policy_net, ppo.policy.action_net]
    linear = [module for module in modules if isinstance(module, torch.nn.Linear)]
    return [(np.array(each.weight.numpy(force=True).T), np.array(each.bias.numpy(force=True))) for each in linear]
