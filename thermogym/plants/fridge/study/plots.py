"""The fridge study's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.plants.fridge.study import data as study_data
from thermogym.plants.fridge.study.scores import BAYESIAN, FOREST, LINEAR, WITH_LEAK
from thermogym.report import plots


def channels(parts: Mapping[str, pd.DataFrame]) -> Figure:
    """Every channel over the whole log, and close up over the first twelve hours of the test part."""
    steps, test = pd.concat(parts.values()), parts["test"]
    close = test[test["time"] <= test["time"].iloc[0] + pd.Timedelta(hours=12)]
    roles = [*(f"{zone}_temp" for zone in study_data.zones_of(steps)), "ambient_temp", *study_data.inputs_of(steps)]
    fig, axes = plots.figure(len(roles), 2, height=0.8 + 0.95 * len(roles))
    for (whole, detail), role in zip(axes, roles, strict=True):
        for colour, (name, part) in zip(plots.COLOURS, parts.items(), strict=False):
            whole.plot(part["time"], part[role].where(part["known"]).round(4), color=colour, linewidth=0.4, label=name)
        detail.plot(close["time"], close[role].where(close["known"]).round(4), color=plots.COLOURS[2], linewidth=0.9)
        whole.set_ylabel(role.replace("_temp", ", °C").replace("_", " "), fontsize=9)
        for ax in (whole, detail):
            plots.date_axis(ax)
            ax.xaxis.get_major_locator().maxticks = dict.fromkeys(range(8), 6)
            ax.tick_params(labelbottom=role == roles[-1])
            ax.xaxis.offsetText.set_visible(role == roles[-1])
    plots.legend(axes[0, 0])
    for line in axes[0, 0].get_legend().get_lines():
        line.set_linewidth(2)
    return fig


def correlations(screening: pd.DataFrame) -> Figure:
    roles = screening["role"].unique()
    fig, axes = plots.figure(1, len(roles), height=1.4 + 0.32 * screening["input"].nunique(), sharey=True)
    for ax, role in zip(axes[0], roles, strict=True):
        rows = screening[screening["role"] == role]
        place = -np.arange(len(rows))
        ax.barh(place + 0.19, rows["r_temp"], 0.38, label="temperature")
        ax.barh(place - 0.19, rows["r_increment"], 0.38, label="its increment")
        ax.set_yticks(place, rows["input"])
        ax.set(xlim=(-1, 1), xlabel=f"Pearson's r with {role}")
        plots.legend(ax)
    return fig


def learners(trajectory: pd.DataFrame) -> Figure:
    fig, axes = plots.figure(2, 1, height=4.6, sharex=True)
    for ax, name in zip(axes[:, 0], (LINEAR, FOREST), strict=True):
        ax.plot(trajectory["minutes"], trajectory["logged"], color=plots.INK, linewidth=0.7, label="logged")
        for model in (name, name + WITH_LEAK):
            ax.plot(trajectory["minutes"], trajectory[model], linewidth=1, label=model)
        ax.set_ylabel("°C")
        ax.margins(x=0)
        plots.legend(ax)
    axes[-1, 0].set_xlabel("minutes from the start of the test part")
    return fig


def heat_balance(trajectory: pd.DataFrame) -> Figure:
    fig, axes = plots.figure()
    ax, minutes = axes[0, 0], trajectory["minutes"]
    plots.forecast(ax, minutes, *(trajectory[name] for name in ("logged", BAYESIAN, "predictive_lo", "predictive_hi")))
    ax.collections[0].set_label("predictive 95% band")
    lo, hi = trajectory["parameter_lo"], trajectory["parameter_hi"]
    ax.fill_between(minutes, lo, hi, color=plots.COLOURS[1], alpha=0.6, linewidth=0, label="the paper's 95% band")
    ax.set_xlabel("minutes from the start of the test part")
    plots.legend(ax)
    return fig


def alpha_against_beta(sampled: Mapping[str, np.ndarray], zones: Sequence[str]) -> Figure:
    fig, axes = plots.figure(1, len(zones))
    for ax, zone in zip(axes[0], zones, strict=True):
        ax.plot(sampled[f"{zone}_alpha"].T, sampled[f"{zone}_beta"].T, ".", markersize=2.5, alpha=0.5)
        ax.set(xlabel=f"{zone}_alpha", ylabel=f"{zone}_beta")
    return fig
