"""Draw the README's picture: python docs/overview.py"""

from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes

import thermogym
from thermogym.agents.rollout import play
from thermogym.model_zoo import simulate_household
from thermogym.report import plots
from thermogym.seeds import TEST

SHOWN_MINUTES, HIDDEN_MINUTES = 1440, 720
AGENTS = {"thermostat": ("tuned thermostat", plots.INK), "gradient": ("trained agent", plots.COLOURS[1])}


def forecast(ax: Axes) -> None:
    """The default model, on a log that it was not fitted to."""
    log = simulate_household(SHOWN_MINUTES + HIDDEN_MINUTES, seed=1)
    blanked = log.copy()
    blanked.loc[SHOWN_MINUTES:, ["fresh_temp", "freezer_temp"]] = np.nan
    predicted = thermogym.predict("household", blanked).filter(like="freezer_temp")
    predicted[:SHOWN_MINUTES] = np.nan
    hours = (log.index.to_numpy() - SHOWN_MINUTES) / 60
    seen = hours >= -3
    mean, lo, hi = (predicted[f"freezer_temp_{part}"][seen] for part in ("mean", "lo", "hi"))
    plots.forecast(ax, hours[seen], log["freezer_temp"][seen], mean, lo, hi, "freezer, °C")
    ax.set(xlabel="hours since the last reading shown", xticks=range(-3, 13, 3))


def day(temperature: Axes, cost: Axes) -> None:
    """The benchmark's first test episode."""
    envs = gym.make_vec("thermogym/Fridge-v0", 1, scenario="time-of-use")
    hours = np.arange(1, envs.task.episode_steps + 1) * envs.task.step_s / 3600
    for name, (label, colour) in AGENTS.items():
        steps = play(envs, thermogym.agents.make(name, envs), TEST[:1], recorded=1).steps
        temperature.plot(hours, steps["freezer_temp"][0], color=colour, linewidth=1.1, label=label)
        cost.plot(hours, steps["settled_cost"][0].cumsum(), color=colour, linewidth=1.4)
    dear = hours[steps["price"][0] > steps["price"].mean()]
    for ax in (temperature, cost):
        peak = ax.axvspan(dear[0] - hours[0], dear[-1], color=plots.COLOURS[4], alpha=0.18, linewidth=0)
        ax.set(xlabel="hour of the day", xlim=(0, 24), xticks=range(0, 25, 6))
    peak.set_label("peak price")
    for limit in envs.task.bands["freezer_temp"]:
        temperature.axhline(limit, color=plots.INK, linewidth=0.7, linestyle=":")
    temperature.set_ylabel("freezer, °C")
    cost.set_ylabel("cost so far")
    plots.legend(temperature)
    plots.legend(cost)


if __name__ == "__main__":
    figure, (axes,) = plots.figure(1, 3, height=2.8)
    forecast(axes[0])
    day(*axes[1:])
    for ax, title in zip(axes, ("Calibrate on a log (simulated)", "Control the model", "Compare"), strict=True):
        ax.set_title(title, loc="left", fontsize=11, fontweight="bold", pad=22)
    figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
