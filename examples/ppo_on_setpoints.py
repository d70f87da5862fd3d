"""Stable-Baselines3's PPO moves a fridge's set points every quarter of an hour, under a time-of-use tariff."""

import sys

import matplotlib.pyplot as plt
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import thermogym

SIZE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
KEYWORDS = {"scenario": "time-of-use", "actions": "setpoint", "decision_s": 900}

torch.set_num_threads(1)
envs = VecNormalize(thermogym.make_sb3("fridge", 128, stagger=True, **KEYWORDS), gamma=0.97)
settings = {"n_steps": 32, "batch_size": 512, "n_epochs": 4, "gamma": 0.97, "policy_kwargs": {"log_std_init": -1.5}}
ppo = PPO("MlpPolicy", envs, lambda left: 2e-3 * left, seed=0, device="cpu", **settings)
envs.seed(3_000_000_000)  # training episodes, apart from those of the test
ppo.learn(int(1_500_000 * SIZE))

episodes = max(int(100 * SIZE), 2)
results = thermogym.bench.run("fridge", agents={"ppo": ppo}, episodes=episodes, trajectories=True, **KEYWORDS)
figure, axes = plt.subplots(3, sharex=True, figsize=(7, 5), layout="constrained")
for name, steps in results.trajectories.groupby("agent"):
    returned, violation = results.mean(name, "return"), results.mean(name, "violation_kh")
    print(f"{name}: return {returned:.1f}, violation {violation:.3f} K·h, {results.verdict(name)}")
    mean = steps.groupby(steps.elapsed_s / 3600)[["fresh_setpoint", "freezer_setpoint", "power_w"]].mean()
    for ax, column, label in zip(axes, mean, ("fresh set point, °C", "freezer set point, °C", "W"), strict=True):
        ax.step(mean.index, mean[column], where="post", label=name)
        ax.set_ylabel(label)
axes[2].axvspan(16, 21, color="0.9", zorder=0, label="high price")
axes[2].set_xlabel("hour of the day (means over the test episodes)")
axes[2].legend()
figure.savefig("ppo_on_setpoints.png", dpi=90)
