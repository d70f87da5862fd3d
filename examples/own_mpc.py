"""Your own MPC for an office: a linear program from `forecast` and `linearize`, which knows the true draw and state."""

import sys

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import linprog

import thermogym

SIZE = float(sys.argv[1]) if len(sys.argv) > 1 else 1
HOURS, MARGIN_K, REFUND = 8, 0.15, 0.1  # cold stays in the walls, so settlement refunds most of the night's price
env = gym.make("thermogym/PCMRoom-v0", model="office", scenario="time-of-use").unwrapped


def mpc(seen, memory):
    ahead, m, one = env.forecast(HOURS), env.linearize(HOURS), np.eye(round(HOURS * 3600 / env.task.step_s))
    x, gain, free = np.c_[np.zeros((len(m.x), len(one))), m.x], 0 * one, 0 * one[0]  # x is [slope in each level, rest]
    for k, d in enumerate(np.column_stack([ahead[name] for name in m.disturbances])):
        x = m.A[k] @ x + np.column_stack([m.B[k] * one[k], m.E[k] @ d + m.offset[k]])
        gain[k], free[k] = (indoor := m.C[k, m.outputs.index("indoor_temp")] @ x)[:-1], indoor[-1]
    costs = [*(ahead["price"] - REFUND) * m.power_u[:, 0] / (0.2 * env.task.typical_power_w), *[5] * len(one)]
    spare_k = np.hstack([ahead["indoor_temp_high"] - free, free - ahead["indoor_temp_low"]]) - MARGIN_K
    bounds = [(0, m.u_max[0])] * len(one) + [(0, None)] * len(one)  # the levels, then kelvins outside the band
    plan = linprog(costs, np.block([[gain, -one], [-gain, -one]]), spare_k, bounds=bounds).x
    return env.task.action({"cooling": plan[0] * (plan[0] > 0.05)}), None


for name, act in {"tuned thermostat": thermogym.agents.make("thermostat", env).predict, "own MPC": mpc}.items():
    steps, seen, memory = [], None, None
    for seed, step in np.ndindex(episodes := max(round(30 * SIZE), 1), env.task.episode_steps):
        action, memory = act(seen, memory) if step else act(env.reset(seed=seed)[0], None)
        seen, reward, *_, info = env.step(action)
        steps.append((reward, info["indoor_temp"], info["indoor_temp_high"]))
    print(f"{name}: mean return {np.sum(steps, axis=0)[0] / episodes:.1f}")
    plt.plot(hours := np.linspace(0, 72, 433)[1:], (first := np.array(steps[: len(hours)]))[:, 1], label=name)
plt.plot(hours, first[:, 2], "k:", label="top of the band"), plt.gca().set(xlabel="hour", ylabel="indoor °C")
plt.figlegend(ncols=3, loc="upper center"), plt.savefig("own_mpc.png")
