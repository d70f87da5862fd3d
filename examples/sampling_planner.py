"""Plan by trying many futures from a saved state, each time under other noise than the real one."""

import sys

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter1d

import thermogym

SIZE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
PLANS, NOISES, HORIZON, TASK = 64, 4, 24, {"scenario": "time-of-use", "decision_s": 1200}
env = gym.make("thermogym/PCMRoom-v0", **TASK).unwrapped
copies, rng = gym.make_vec("thermogym/PCMRoom-v0", PLANS * NOISES, **TASK), np.random.default_rng(0)
thermostat = thermogym.agents.make("thermostat", plain := gym.make(env.env_id, **TASK | {"decision_s": None}).unwrapped)
returns = np.zeros((max(round(10 * SIZE), 1), 2))
for seed, totals in enumerate(returns):
    (seen, _), memory, plan = plain.reset(seed=seed), None, np.full((HORIZON, 1), -0.5)
    for _ in range(plain.task.episode_steps):
        action, memory = thermostat.predict(seen, memory)
        seen, reward, *_ = plain.step(action)
        totals[0] += reward
    env.reset(seed=seed)
    for left in range(env.task.episode_steps, 0, -1):
        for size in (1.0, 0.3, 0.1):
            changes = gaussian_filter1d(rng.normal(0, size, (HORIZON, PLANS)), 1.0, axis=0) * (np.arange(PLANS) > 0)
            tried = np.clip(plan + changes, -0.6, 1)
            copies.set_state(env.get_state(), seed=np.tile(rng.integers(10**6, size=NOISES), PLANS))
            paid = sum(copies.step(actions.repeat(NOISES)[:, None])[1] for actions in tried[:left])
            plan = tried[:, np.argsort(-paid.reshape(PLANS, NOISES).mean(axis=1))[:4]].mean(axis=1, keepdims=True)
        totals[1] += env.step(plan[0])[1]
        plan = np.vstack([plan[1:], plan[-1:]])
print("Mean return of the tuned thermostat and of the planner:", returns.mean(axis=0).round(1))
plt.plot(returns, "o", label=["tuned thermostat", "sampling planner"])
plt.gca().set(xlabel="episode", ylabel="return"), plt.legend(), plt.savefig("sampling_planner.png")
