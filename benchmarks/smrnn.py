"""What the room paper's rule does in closed loop: python benchmarks/smrnn.py"""

import gymnasium as gym
import numpy as np

import thermogym
from thermogym.agents.rollout import play
from thermogym.seeds import TEST

EPISODES = 100
CASES = [(model, scenario) for scenario in ("default", "mild") for model in ("nc", "ec100", "pcm-board")]

if __name__ == "__main__":
    print("| scenario | model | agent | AC, h | settled kWh | starts | lowest, °C | least | cold, K·h | warm, K·h |")
    print("|---" * 10 + "|")
    for model, scenario in CASES:
        envs = gym.make_vec("thermogym/PCMRoom-v0", EPISODES, model=model, scenario=scenario).unwrapped
        agents = {f"`{name}`": thermogym.agents.make(name, envs) for name in ("smrnn-paper", "smrnn")}
        agents["28 °C alone"] = thermogym.agents.make("smrnn", envs)
        agents["28 °C alone"].index_threshold = -np.inf
        for name, agent in agents.items():
            played = play(envs, agent, TEST[:EPISODES], recorded=EPISODES)
            temp, low, high = (played.steps[f"indoor_temp{end}"] for end in ("", "_low", "_high"))
            settled_kwh = played.scores["energy_kwh"] + played.scores["settlement_kwh"]
            figures = [played.scores["ac_hours"].mean(), settled_kwh.mean(), played.scores["starts"].mean()]
            figures += [temp.min(axis=1).mean(), temp.min()]
            figures += [k.clip(0).sum(axis=1).mean() * envs.task.step_s / 3600 for k in (low - temp, temp - high)]
            print("|", " | ".join([scenario, model, name, *(f"{figure:.1f}" for figure in figures)]), "|", flush=True)
