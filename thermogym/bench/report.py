"""The benchmark's report.html."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from thermogym.bench import leaderboard
from thermogym.bench.results import BASELINE, Results, versions
from thermogym.bench.statistics import RESAMPLES
from thermogym.data.series import HOUR_S
from thermogym.envs import plant_name
from thermogym.envs.rendering import READINGS
from thermogym.report import plots
from thermogym.report.page import Page

FEW_EPISODES = 30
PLOTTED_AGENTS = 3
MARKERS = "osD^vP"


def write_report(results: Results, path: Path, out: object) -> None:
    """`out` is the folder that the repeating command names."""
    task, count = results.task, len(results.seeds)
    page = Page(f"Controllers compared: {plant_name(results.env_id)}", leaderboard.headline(results))
    page.facts(
        {
            "Model": results.model,
            "Fitted to": task.model.source,
            "Scenario": results.scenario,
            "Test episodes": f"{count:,} of {task.episode_steps * task.step_s / HOUR_S:g} h",
            **{f"{role} band": task.band_in_words(role) for role in task.bands},
        }
    )
    for notice in _notices(results):
        page.notice(notice)

    page.heading("Leaderboard")
    page.text(
        "Every agent met the same simulated episodes: the same draws of the model, surroundings and sensor noise. "
        "A saving counts only if its interval excludes zero and the mean violation, the kelvin-hours outside the "
        "band, is no more than the thermostat's."
    )
    page.table(
        leaderboard.ranking(results),
        "Best mean return first. Δ is the paired difference from the thermostat, with its 95% bootstrap interval.",
    )
    page.table(leaderboard.means(results), "Means per episode.")
    if changes := leaderboard.changes(results):
        page.table(changes, "The other paired differences from the thermostat.")

    page.heading("Cost against violation")
    page.figure(
        _cost_against_violation(results),
        "Means, with the 95% intervals of their differences from the thermostat. Lower left is better.",
    )
    page.heading("One episode")
    page.figure(
        _episode(results),
        f"The first test episode (seed {results.seeds[0]}) under the thermostat and the best other agents. "
        "Temperatures are true values, not readings, and the allowed band is shaded.",
    )
    page.heading("Agents")
    page.table([{"Agent": name, "What it is": entry.description} for name, entry in results.entries.items()])

    page.heading("Repeat it")
    if command := results.command(out):
        page.code(command)
    else:
        page.text("This run was given Python objects, so no command repeats it. The same Python call does.")
    page.text(
        f"The test seeds are {results.seeds[0]} to {results.seeds[-1]}; tuning and thermogym train never use them. "
        f"Intervals come from {RESAMPLES:,} resamples of the episodes, and leave out the luck of a training run."
    )
    page.facts(
        {"Environment": results.env_id, "Step": f"{task.step_s:g} s", "Actions": task.settings.actions, **versions()}
    )
    page.write(path)


def _notices(results: Results) -> list[str]:
    notices = [f"{name} failed, and has no results. {failure}" for name, failure in results.failures.items()]
    if results.task.model.provenance["simulated"]:
        notices.append("This model was fitted to a simulated log, so these figures describe no real appliance.")
    if results.nominal_power:
        notices.append(
            "The model's log had no power, so its electricity use is nominal. Energy, cost, CO₂ and peak are given in "
            "percent of the thermostat's. In results.csv only their ratios mean anything."
        )
    if results.assumed_power:
        notices.append(leaderboard.ASSUMED_POWER)
    if len(results.seeds) < FEW_EPISODES:
        notices.append(f"With fewer than {FEW_EPISODES} episodes, bootstrap intervals are too narrow.")
    return notices


def _colour(results: Results, agent: str) -> str:
    others = [name for name in results.rollouts if name != BASELINE]
    return plots.INK if agent == BASELINE else plots.COLOURS[others.index(agent) % len(plots.COLOURS)]


def _cost_against_violation(results: Results) -> Figure:
    fig, ((ax,),) = plots.figure(height=4)
    allowed_kh = results.mean(BASELINE, "violation_kh")
    for index, name in enumerate(results.rollouts):
        cost, violation = results.difference(name, "cost", percent=True), results.difference(name, "violation_kh")
        colour, violation_kh = _colour(results, name), results.mean(name, "violation_kh")
        ax.plot([violation_kh] * 2, [cost.lo, cost.hi], color=colour)
        ax.plot(np.maximum(allowed_kh + np.array([violation.lo, violation.hi]), 0), [cost.mean] * 2, color=colour)
        marker = MARKERS[index % len(MARKERS)]
        ax.plot(violation_kh, cost.mean, marker, color=colour, label=plots.plain(name), clip_on=False)
    ax.axhline(0, color=plots.INK, linewidth=0.6, linestyle=":")
    ax.axvline(allowed_kh, color=plots.INK, linewidth=0.6, linestyle=":")
    linear_kh = 10 ** np.ceil(np.log10(max(allowed_kh, 0.01)))
    worst_kh = ax.dataLim.xmax
    ax.set(xlabel="violation, K·h per episode", ylabel="cost against the thermostat, %")
    ax.set_xlim(0, max(1.1 * worst_kh, 0.01))
    if worst_kh > 3 * linear_kh:
        ax.set_xscale("symlog", linthresh=linear_kh)
        ax.xaxis.set_major_formatter("{x:g}")
        ax.set_xlabel(f"{ax.get_xlabel()} (logarithmic beyond {linear_kh:g})")
    plots.legend(ax)
    return fig


def _episode(results: Results) -> Figure:
    """A column for each agent, since cycling lines drawn over each other can't be read."""
    task = results.task
    agents = [BASELINE, *[name for name in results.rollouts if name != BASELINE][: PLOTTED_AGENTS - 1]]
    panels = {}
    for label, quantities in task.chart_panels().items():
        for quantity in quantities:
            panels[quantity] = label if len(quantities) == 1 and quantity not in task.action_names else quantity
    if results.nominal_power:
        panels["power_w"] = "power, % of most"
    most_w = max(results.rollouts[name].steps["power_w"][0].max() for name in agents) or 1.0
    hours = np.arange(task.episode_steps + 1) * task.step_s / HOUR_S
    fig, axes = plots.figure(len(panels), len(agents), height=0.8 + 1.15 * len(panels), sharex=True)
    for row, (quantity, label) in zip(axes, panels.items(), strict=True):
        row[0].set_ylabel(plots.plain(label), fontsize=9)
        for ax, name in zip(row, agents, strict=True):
            values, colour = results.rollouts[name].steps[quantity][0], _colour(results, name)
            if quantity in task.bands:
                low, high = task.bands[quantity]
                tops = results.rollouts[name].steps.get(f"{quantity}_high", np.full((1, len(values)), high))[0]
                ax.stairs(tops, hours, baseline=low, fill=True, color=plots.COLOURS[2], alpha=0.1, linewidth=0)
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
        top.set_title(plots.plain(name if len(name) <= 30 else f"…{name[-29:]}"), fontsize=10, fontweight="bold")
        bottom.set(xlabel="hours from the start", xlim=(0, hours[-1]))
    fig.align_ylabels()
    return fig
