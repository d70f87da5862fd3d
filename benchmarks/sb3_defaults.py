"""Stable-Baselines3's PPO as it comes, with no wrappers, against `random`: python benchmarks/sb3_defaults.py [ENV]"""

import argparse

import gymnasium as gym
from stable_baselines3 import PPO

import thermogym
from thermogym.bench.reporting.findings import as_text
from thermogym.bench.statistics import paired_difference

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", nargs="?", default="fridge")
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--episodes", type=int, default=100)
    given = parser.parse_args()
    ppo = PPO("MlpPolicy", gym.make(thermogym.plant.find_plant(given.env).env_id), seed=0).learn(given.steps)
    results = thermogym.bench.run(given.env, agents={"default-ppo": ppo, "random": "random"}, episodes=given.episodes)
    gain = paired_difference(results.scores("default-ppo", "return"), results.scores("random", "return"))
    print(as_text(results), "Return against random: {:+.0f} [{:.0f}, {:.0f}]".format(*gain), sep="\n")
