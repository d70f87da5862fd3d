"""What the default room's PCM saves at each melting point: python benchmarks/melting_point.py [--plot FILE.png]

Under time-of-use prices, a thermostat follows a daily schedule, with or without precooling ahead of the peak. For each
melting point the cheapest schedule of each kind that holds the band is picked on training seeds, and scored on others.
"""

import argparse
from itertools import product

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import thermogym  # noqa: F401

SETPOINT, PEAK_HOUR, MOST_VIOLATION_KH = 25.7, 16, 0.5
TRAINING_SEEDS, TEST_SEEDS = range(10**6, 10**6 + 24), range(200)
# A schedule: the set point while people are out, the hours per kelvin in which it ramps back, the precooling's set
# point, its hours before the peak, and its highest level.
PLAIN = list(product((SETPOINT, 27, 28, 29.6), (0.3, 0.6, 1.2, 2.4), [SETPOINT], [0], [1]))
PRECOOLING = list(product([29.6], [1], (22.4, 23.2, 24, 24.8), (3, 5, 7, 10, 14), (0.6, 1)))


def play(room, schedules, seeds):
    """Each schedule's episodes, as [schedule, seed]: the KPIs, and the median daily swing in melt."""
    envs = gym.make_vec("thermogym/PCMRoom-v0", len(schedules) * len(seeds), scenario="time-of-use", room=room)
    idle, hours_per_k, cold, cold_hours, cold_level = np.repeat(schedules, len(seeds), axis=0).T
    observations, _ = envs.reset(seed=list(seeds) * len(schedules))
    base, melted = 0.0, []
    for step in range(envs.task.episode_steps):
        seen, hour = envs.readings(observations), step / 6 % 24
        setpoint = np.minimum(SETPOINT + np.maximum(seen["next_arrival_h"] - 0.5, 0) / hours_per_k, idle)
        precooling = (PEAK_HOUR - cold_hours <= hour) & (hour < PEAK_HOUR)
        setpoint = np.where(precooling, cold, np.where((cold_hours > 0) & (hour >= PEAK_HOUR), SETPOINT, setpoint))
        excess_k, most = seen["indoor_temp"] - setpoint, np.where(precooling, cold_level, 1.0)
        base = np.clip(base + 0.15 * excess_k, 0, most)
        level = np.minimum(base + 0.3 * excess_k, most)
        observations, _, _, _, info = envs.step(envs.task.action({"cooling": level * (level > 0.12)}))
        melted.append(info["melt_fraction"].copy())
    swing = np.median(np.ptp(np.reshape(melted, (3, -1, envs.num_envs)), axis=1), axis=0)
    scores = info["kpis"] | {"swing": swing}
    scores["settled_energy_kwh"] = scores["energy_kwh"] + scores["settlement_kwh"]
    return {name: np.reshape(values, (len(schedules), -1)) for name, values in scores.items()}


def best_of_each_kind(room):
    tried = play(room, PLAIN + PRECOOLING, TRAINING_SEEDS)
    costs = np.where(
        tried["violation_kh"].mean(axis=1) <= MOST_VIOLATION_KH, tried["settled_cost"].mean(axis=1), np.inf
    )
    return play(room, [PLAIN[costs[: len(PLAIN)].argmin()], PRECOOLING[costs[len(PLAIN) :].argmin()]], TEST_SEEDS)


def plot(melt_temps, savings, path):
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for (plain, *melting), label, colour in zip(savings.T, ("without", "with"), ("#0072B2", "#D55E00"), strict=True):
        axes.plot(melt_temps, melting, "o-", color=colour, label=f"PCM, {label} precooling")
        axes.axhline(plain, linestyle=":", color=colour, label=f"no PCM, {label} precooling")
    axes.set(xlabel="melting point, °C", ylabel="cost saved, %", title="Simulated: a heat wave at time-of-use prices")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--melt-temps", type=float, nargs="+", default=[20, 22, 23, 24, 25, 26, 27, 28, 29, 31, 34])
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    rooms = {"no PCM": {"latent_j_per_m3": 0}} | {f"{temp:g} °C": {"melt_temp": temp} for temp in arguments.melt_temps}
    print("| melting point | cost saved, % | energy saved, % | daily swing in melt | violation, K·h |")
    print("| --- " * 5 + "|")
    savings, reference = [], None
    for label, room in rooms.items():
        means = {name: values.mean(axis=1) for name, values in best_of_each_kind(room).items()}
        reference = reference or means
        saved = [100 * (1 - means[name] / reference[name][0]) for name in ("settled_cost", "settled_energy_kwh")]
        cells = ["{:.1f} / {:.1f}".format(*each) for each in saved]
        cells += ["{:.2f} / {:.2f}".format(*means[name]) for name in ("swing", "violation_kh")]
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
        savings.append(saved[0])
    if arguments.plot:
        plot(arguments.melt_temps, np.array(savings), arguments.plot)
