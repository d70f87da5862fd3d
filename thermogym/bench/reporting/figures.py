"""The benchmark's plots."""

from collections.abc import Iterable, Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thermogym.bench.results import BASELINE, Results
from thermogym.data.series import HOUR_S
from thermogym.envs.rendering import READINGS
from thermogym.report import plots

PLOTTED_HOURS = 72
PLOTTED_AGENTS = 3
MARKERS = "sD^vPX<>p"
# An agent whose return is within this share of the thermostat's, or better, is drawn again close up.
CONTENDER_LOSS = 0.25
Styles = Mapping[str, tuple[str, str]]


def styles_of(agents: Iterable[str]) -> Styles:
    """Each agent's colour and marker."""
    others = enumerate(name for name in dict.fromkeys(agents) if name != BASELINE)
    styles = {name: (plots.COLOURS[n % len(plots.COLOURS)], MARKERS[n % len(MARKERS)]) for n, name in others}
    return {BASELINE: (plots.INK, "o"), **styles}


def contenders(results: Results) -> list[str]:
    least = (baseline := results.mean(BASELINE, "return")) - CONTENDER_LOSS * abs(baseline)
    return [name for name in results.rollouts if results.mean(name, "return") >= least]


def cost_against_violation(results: Results) -> Figure:
    """Agents that are far behind would squeeze the rest into one spot, so those get a panel of their own."""
    panels = {"All agents": list(results.rollouts)}
    if 1 < len(close := contenders(results)) < len(results.rollouts):
        panels = {"Close up": close, **panels}
    fig, (axes,) = plots.figure(1, len(panels), height=4.8)
    styles = styles_of(results.entries)
    for ax, (title, agents) in zip(axes, panels.items(), strict=True):
        draw_cost_against_violation(ax, results, agents, styles)
        ax.set_title(title if len(panels) > 1 else "", loc="left", fontsize=11, fontweight="bold")
    fig.legend(*axes[-1].get_legend_handles_labels(), loc="outside upper left", ncols=5, frameon=False)
    return fig


def draw_cost_against_violation(ax: Axes, results: Results, agents: Iterable[str], styles: Styles) -> None:
    allowed_kh, percent = results.mean(BASELINE, "violation_kh"), not results.baseline_idles
    for name in agents:
        cost, violation = results.difference(name, "settled_cost", percent), results.difference(name, "violation_kh")
        (colour, marker), violation_kh = styles[name], results.mean(name, "violation_kh")
        ax.plot([violation_kh] * 2, [cost.lo, cost.hi], color=colour, linewidth=1)
        reach_kh = np.maximum(allowed_kh + np.array([violation.lo, violation.hi]), 0)
        ax.plot(reach_kh, [cost.mean] * 2, color=colour, linewidth=1)
        ax.plot(violation_kh, cost.mean, marker, color=colour, markersize=7, label=_short(name), clip_on=False)
    ax.axhline(0, color=plots.INK, linewidth=0.6, linestyle=":")
    ax.axvline(allowed_kh, color=plots.INK, linewidth=0.6, linestyle=":")
    ax.set(xlabel="violation, K·h per episode", ylabel="settled cost against the thermostat" + ", %" * percent)
    linear_kh, worst_kh = 10 ** np.ceil(np.log10(max(allowed_kh, 0.01))), ax.dataLim.xmax
    if logarithmic := worst_kh > 10 * linear_kh:
        ax.set_xscale("symlog", linthresh=linear_kh)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xlabel(f"{ax.get_xlabel()} (log beyond {linear_kh:g})")
    ax.set(xlim=(0, max((1.6 if logarithmic else 1.1) * worst_kh, 0.001)), ylim=ax.get_ylim())
    ax.fill_between([0, allowed_kh], ax.get_ylim()[0], 0, color=plots.COLOURS[2], alpha=0.1, linewidth=0)


def episode(results: Results) -> Figure:
    """A column for each agent, since cycling lines drawn over each other can't be read."""
    task, styles = results.task, styles_of(results.entries)
    agents = [BASELINE, *[name for name in results.rollouts if name != BASELINE][: PLOTTED_AGENTS - 1]]
    panels = {}
    # The shading shows these.
    edges = {f"{role}_{end}" for role in task.bands for end in ("low", "high")}
    for label, listed in task.chart_panels().items():
        quantities = [quantity for quantity in listed if quantity not in edges]
        for quantity in quantities:
            panels[quantity] = label if len(quantities) == 1 and quantity not in task.action_names else quantity
    if results.nominal_power:
        panels["power_w"] = "power, % of most"
    first = max(task.episode_steps - task.clock.whole_steps(PLOTTED_HOURS * HOUR_S), 0)
    steps = {name: {key: rows[0, first:] for key, rows in results.rollouts[name].steps.items()} for name in agents}
    most_w = max(steps[name]["power_w"].max() for name in agents) or 1.0
    hours = np.arange(first, task.episode_steps + 1) * task.step_s / HOUR_S
    fig, axes = plots.figure(len(panels), len(agents), height=0.8 + 1.15 * len(panels), sharex=True)
    for row, (quantity, label) in zip(axes, panels.items(), strict=True):
        row[0].set_ylabel(plots.plain(label), fontsize=9)
        for ax, name in zip(row, agents, strict=True):
            values, colour = steps[name][quantity], styles[name][0]
            if quantity in task.bands:
                bottoms, tops = (
                    steps[name].get(f"{quantity}_{end}", np.full(len(values), limit))
                    for end, limit in zip(("low", "high"), task.bands[quantity], strict=True)
                )
                ax.stairs(tops, hours, baseline=bottoms, fill=True, color=plots.COLOURS[2], alpha=0.1, linewidth=0)
            if quantity.endswith(READINGS):
                ax.plot(hours[1:], values, color=colour, linewidth=0.9)
            else:
                scale = 100 / most_w if quantity == "power_w" and results.nominal_power else 1
                ax.stairs(values * scale, hours, color=colour, fill=True, alpha=0.7, linewidth=0)
            if ax is not row[0]:
                ax.sharey(row[0])
                ax.tick_params(labelleft=False)
        row[0].autoscale(axis="y")
    for top, bottom, name in zip(axes[0], axes[-1], agents, strict=True):
        top.set_title(_short(name), fontsize=10, fontweight="bold")
        bottom.set(xlabel="hours from the start", xlim=(hours[0], hours[-1]))
    fig.align_ylabels()
    return fig


def _short(name: str) -> str:
    return plots.plain(name if len(name) <= 20 else f"…{name[-19:]}")
