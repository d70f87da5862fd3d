"""Train on one fridge or on a range of them, with and without telling the agent which, and test on a wider range."""

import sys
from tempfile import TemporaryDirectory

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import thermogym

SIZE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
TASK, EPISODES = {"scenario": "time-of-use"}, 50
RANGE, TESTED = {"param_scale": {"cooling_w": {"uniform": [0.6, 2]}}}, np.geomspace(0.5, 3, 12)
CASES = {"one fridge": {}, "a range": RANGE, "a range, observed": RANGE | {"observe_params": ["cooling_w"]}}

for label, keywords in CASES.items():
    envs = gym.make_vec("thermogym/Fridge-v0", len(TESTED) * EPISODES, **TASK, **keywords)
    with TemporaryDirectory() as folder:
        agent = thermogym.agents.train("fridge", folder, steps=round(8e6 * SIZE), **TASK, **keywords)
    options = {"param_scale": {"cooling_w": TESTED.repeat(EPISODES)}}
    (seen, _), memory, returns = envs.reset(seed=list(range(EPISODES)) * len(TESTED), options=options), None, 0
    for _ in range(envs.task.episode_steps):
        actions, memory = agent.predict(seen, memory)
        seen, rewards, *_ = envs.step(actions)
        returns += rewards
    means = returns.reshape(len(TESTED), EPISODES).mean(axis=1)
    print(f"{label:18}", means.round())
    plt.plot(TESTED, -means, "o-", label=f"trained on {label}")
plt.axvspan(0.6, 2, color="0.93", label="the range")
plt.gca().set(xlabel="cooling_w, over the model's", ylabel="minus the return")
plt.legend()
plt.savefig("generalisation.png")
