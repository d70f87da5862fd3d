"""How controllers that were set up for a healthy fridge fare when something breaks at a random time."""

import sys

import gymnasium as gym
import numpy as np
import pandas as pd

import thermogym

SIZE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
EPISODES, AT_RANDOM = round(200 * SIZE), {"start_h": "random"}
FAULTS = {
    "none": {},
    "reads 1 K low": {"fresh_temp": {"bias": -1.0, **AT_RANDOM}},
    "drifts 2 K a day": {"fresh_temp": {"drift": 2.0, **AT_RANDOM}},
    "noise of 0.5 K": {"sensors": {"noise": 0.5, **AT_RANDOM}},
    "80% of readings lost": {"sensors": {"dropout": 0.8, **AT_RANDOM}},
    "9 minutes late": {"compressor": {"delay": 540, **AT_RANDOM}},
    "70% capacity": {"compressor": {"capacity": 0.7, **AT_RANDOM}},
}
healthy, table = gym.make("thermogym/Fridge-v0", scenario="time-of-use"), pd.DataFrame(index=list(FAULTS))
for name in ("thermostat", "pid", "gradient"):
    agent = thermogym.agents.make(name, healthy)
    for label, faults in FAULTS.items():
        envs = gym.make_vec("thermogym/Fridge-v0", EPISODES, scenario="time-of-use", faults=faults)
        (seen, _), memory = envs.reset(seed=0), None
        for _ in range(envs.task.episode_steps):
            actions, memory = agent.predict(seen, memory)
            seen, *_, info = envs.step(actions)
        table.loc[label, name] = np.mean(info["kpis"]["violation_kh"])
print("Violation in K·h a day", table.round(2), sep="\n")
table[::-1].plot.barh(xlabel="violation in K·h a day").figure.savefig("faults.png", bbox_inches="tight")
