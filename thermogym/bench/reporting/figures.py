"""The benchmark's plots."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from thermogym.bench.results import Results
from thermogym.bench.running.entrants import BASELINE
from thermogym.data.series import HOUR_S
from thermogym.envs.rendering import READINGS
from thermogym.report import plots

PLOTTED_HOURS = 72
PLOTTED_AGENTS = 3
MARKERS = "sD^vPX<>p"
# An agent whose return is within this share of the thermostat's, or better, is worth a close look.
CONTENDER_LOSS = 0.25
ALLOWED: dict[str, Any] = {"color": plots.COLOURS[2], "alpha": 0.1, "linewidth": 0}
Styles = Mapping[str, tuple[str, str]]


def styles_of(agents: Iterable[str]) -> Styles:
    """Each agent's colour and marker."""
    others = enumerate(name for name in dict.fromkeys(agents) if name != BASELINE)
    styles = {name: (plots.COLOURS[n % len(plots.COLOURS)], MARKERS[n % len(MARKERS)]) for n, name in others}
    return {BASELINE: (plots.INK, "o"), **styles}


def cost_against_violation(results: Results) -> Figure:
    """Agents that are far behind would squeeze the rest into one spot, so they show only if there are no others."""
    least = (baseline := results.mean(BASELINE, "return")) - CONTENDER_LOSS * abs(baseline)
    close = [name for name in results.rollouts if results.mean(name, "return") >= least]
    fig, ((ax,),) = plots.figure(height=4.2)
    draw_cost_against_violation(ax, results, close if len(close) > 1 else results.rollouts, styles_of(results.entries))
    fig.legend(loc="outside right upper", frameon=False)
    return fig


def draw_cost_against_violation(ax: Axes, results: Results, agents: Iterable[str], styles: Styles) -> None:
    allowed_kh, percent = results.mean(BASELINE, "violation_kh"), not results.baseline_idles
    for name in agents:
        cost, violation = results.difference(name, "settled_cost", percent), results.difference(name, "violation_kh")
        (colour, marker), violation_kh = styles[name], results.mean(name, "violation_kh")
        ax.vlines(violation_kh, cost.lo, cost.hi, colour, linewidth=1)
        ax.hlines(cost.mean, allowed_kh + violation.lo, allowed_kh + violation.hi, colour, linewidth=1)
        ax.plot(violation_kh, cost.mean, marker, color=colour, markersize=7, label=_short(name), clip_on=False)
    ax.set(xlabel="violation, K·h per episode", ylabel="cost against the thermostat" + ", %" * percent)
    ax.set(xlim=(0, max(1.1 * ax.dataLim.xmax, 0.001)), ylim=ax.get_ylim())
    ax.fill_between([0, allowed_kh], ax.get_ylim()[0], 0, **ALLOWED)


def episode(results: Results) -> Figure:
    """A column for each agent, since cycling lines drawn over each other can't be read."""
    task, styles = results.task, styles_of(results.entries)
    agents = [BASELINE, *[name for name in results.rollouts if name != BASELINE][: PLOTTED_AGENTS - 1]]
    # The shading shows these.
    edges = {f"{role}_{end}" for role in task.bands for end in ("low", "high")}
    panels: dict[str, str] = {}
    for label, listed in task.chart_panels().items():
        quantities = [quantity for quantity in listed if quantity not in edges]
        panels |= {
            each: label if len(quantities) == 1 and each not in task.plant.action_names else each for each in quantities
        }
    if results.nominal_power:
        panels["power_w"] = "nominal power"
    first = max(task.episode_steps - task.clock.whole_steps(PLOTTED_HOURS * HOUR_S) // task.repeats, 0)
    hours = np.arange(first, task.episode_steps + 1) * task.step_s / HOUR_S
    fig, axes = plots.figure(len(panels), len(agents), 0.8 + 1.15 * len(panels), sharex=True, sharey="row")  # type: ignore[arg-type]
    for column, name in zip(axes.T, agents, strict=True):
        steps, colour = {key: rows[0, first:] for key, rows in results.rollouts[name].steps.items()}, styles[name][0]
        for ax, (quantity, label) in zip(column, panels.items(), strict=True):
            ax.set_ylabel(plots.plain(label) * (name == BASELINE), fontsize=9)
            if quantity in task.bands:
                low, high = task.bands[quantity]
                ax.fill_between(
                    hours[1:], steps.get(f"{quantity}_low", low), steps.get(f"{quantity}_high", high), **ALLOWED
                )
            for setpoint in (each.name for each in task.controls if getattr(each, "role", None) == quantity):
                ax.stairs(steps[setpoint], hours, baseline=None, color=plots.INK, linestyle="--", linewidth=0.7)
            if quantity.endswith(READINGS):
                ax.plot(hours[1:], steps[quantity], color=colour, linewidth=0.9)
            else:
                ax.stairs(steps[quantity], hours, color=colour, fill=True, alpha=0.7, linewidth=0)
        column[0].set_title(_short(name), fontsize=10, fontweight="bold")
        column[-1].set(xlabel="hours from the start", xlim=(hours[0], hours[-1]))
    # Fixed margins, since measuring the labels of so many axes takes longer than playing an agent's episodes.
    fig.set_layout_engine(None)
    inch = 1 / fig.get_figheight()
    fig.subplots_adjust(left=0.1, right=0.99, bottom=0.5 * inch, top=1 - 0.3 * inch, wspace=0.07, hspace=0.15)
    for ax in axes.flat:
        ax.yaxis.set_label_coords(0.035, 0.5, blended_transform_factory(fig.transFigure, ax.transAxes))
    return fig


def _short(name: str) -> str:
    return plots.plain(name if len(name) <= 20 else f"…{name[-19:]}")
