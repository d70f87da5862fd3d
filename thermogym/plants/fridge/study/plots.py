"""The fridge study's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.plants.fridge.study import data
from thermogym.plants.fridge.study.scores import BAYESIAN, FOREST, HORIZONS_MINUTES, LINEAR, WITH_LEAK
from thermogym.report import plots


def channels(parts: Mapping[str, pd.DataFrame]) -> Figure:
    """Every channel over the whole log, and close up over the first twelve hours of the test part."""
    steps = pd.concat(parts, names=["part", None]).reset_index("part").set_index("time")
    first = parts["test"]["time"].iloc[0]
    close = (steps["part"] == "test") & (steps.index <= first + pd.Timedelta(hours=12))
    roles = [*(f"{zone}_temp" for zone in data.zones_of(steps)), "ambient_temp", *data.inputs_of(steps)]
    fig, axes = plots.figure(len(roles), 2, height=0.8 + 1.2 * len(roles))
    for (whole, detail), role in zip(axes, roles, strict=True):
        table = pd.DataFrame({part: steps[role].where(steps["known"] & (steps["part"] == part)) for part in parts})
        plots.lines(whole, table.round(4), role.replace("_temp", ", °C"), role == roles[0], linewidth=0.5)
        plots.lines(detail, table[close].round(4), "", with_legend=False)
    return fig


def correlations(screening: pd.DataFrame) -> Figure:
    height = 1.4 + 0.32 * screening["input"].nunique()
    fig, [axes] = plots.figure(1, screening["role"].nunique(), height, sharey=True)
    labels = {"r_temp": "temperature", "r_increment": "its increment"}
    for ax, (role, rows) in zip(axes, screening.set_index("input").groupby("role", sort=False), strict=True):
        plots.bars(ax, rows.filter(labels).rename(columns=labels), xlim=(-1, 1), xlabel=f"Pearson's r with {role}")
    return fig


def forecasts(trajectory: pd.DataFrame) -> Figure:
    """The heat balance with its two bands, then each kind of learner."""
    table = trajectory.set_index("minutes").loc[: HORIZONS_MINUTES[-1]].rename_axis("minutes into the test part")
    fig, [[bayesian], [linear], [forest]] = plots.figure(3, 1, height=7.5, sharex=True)
    for kind, label, alpha in (("predictive", "predictive 95% band", 0.15), ("parameter", "the paper's 95% band", 0.5)):
        lo, hi = table[f"{kind}_lo"], table[f"{kind}_hi"]
        bayesian.fill_between(table.index, lo, hi, color=plots.COLOURS[0], alpha=alpha, linewidth=0, label=label)
    for ax, name in ((bayesian, BAYESIAN), (linear, LINEAR), (forest, FOREST)):
        plots.lines(ax, table.filter(["logged", name, name + WITH_LEAK]), "°C")
        ax.label_outer()
    return fig


def alpha_against_beta(sampled: Mapping[str, np.ndarray], zones: Sequence[str]) -> Figure:
    fig, [axes] = plots.figure(1, len(zones))
    for ax, (alpha, beta) in zip(axes, ((f"{zone}_alpha", f"{zone}_beta") for zone in zones), strict=True):
        plots.dots(ax, sampled[alpha].T, sampled[beta].T, xlabel=alpha, ylabel=beta)
    return fig
