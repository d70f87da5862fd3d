"""A fleet's report.html and flexibility.csv."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.bench.fleet import findings
from thermogym.bench.fleet.jobs import spread_names
from thermogym.bench.fleet.results import FleetResults
from thermogym.bench.reporting.assumptions import assumptions
from thermogym.bench.reporting.figures import ALLOWED, PLOTTED_HOURS, styles_of
from thermogym.bench.reporting.report import add_repetition
from thermogym.bench.running.entrants import BASELINE
from thermogym.data.csv_out import write_csv
from thermogym.data.series import HOUR_S
from thermogym.report import plots
from thermogym.report.page import Page

PLOTTED_AGENTS, TRACKED_HOURS = 4, (12, 18)


def write_fleet_report(found: list[Any], folder: Path) -> None:
    first, several = found[0], len(found) > 1
    tables = [each.flexibility.assign(scenario=each.scenario) for each in found]
    write_csv(pd.concat(tables, ignore_index=True), folder / "flexibility.csv")
    title = f"Controllers compared: a fleet of {first.fleet.size:,} ({first.task.model.plant})"
    page = Page(title, "" if several else findings.headline(first))
    if several:
        page.items([f"{each.scenario}: {findings.headline(each)}" for each in found])
    for each in found:
        _add_scenario(page, each, f"{each.scenario}: " * several)
    add_repetition(page, first)
    page.write(folder / "report.html")


def _add_scenario(page: Page, results: FleetResults, prefix: str) -> None:
    page.heading(f"{prefix}Leaderboard")
    page.table(findings.ranking(results))
    page.items(findings.legend(results))
    for notice in (*(f"{name} failed. {why}" for name, why in results.failures.items()), *findings.cautions(results)):
        page.notice(notice)
    page.heading(f"{prefix}One episode")
    page.figure(power(results), "The fleet's summed power in the first test episode.")
    page.figure(
        temperatures(results),
        "The median, the middle half and the middle 90% of the true temperatures in that episode. Each member's is "
        "less the shift of its own band, which is shaded green.",
    )
    page.heading(f"{prefix}How much can it shed?")
    page.table(findings.shedding(results), findings.shedding_method(results))
    page.heading(f"{prefix}Every score")
    caption = "The thermostats' mean per episode, and each other agent's difference from that, with its 95% interval."
    page.table(findings.every_score(results), caption, compact=True)
    page.heading(f"{prefix}What was assumed")
    given = {name: f"{value!s:.200}" for name, value in results.keywords.items()}
    page.facts({"Models": results.model, "Scenario": results.scenario, **given})
    settings = results.fleet.settings
    spread = (
        f"Members differ in size by up to {settings.size_spread:.0%} (size_spread), and in their bands by up to "
        f"{settings.setpoint_spread_k:g} K (setpoint_spread_k). Otherwise they differ only as a model's draws do, "
        "which is less than real appliances would (param_scale)."
    )
    page.items([spread, *dict.fromkeys(line for each in results.fleet.groups for line in assumptions(each.member))])
    page.heading(f"{prefix}Agents")
    page.items([f"{name}: {results.entries[name].description}" for name in results.rollouts])


def _first_episode(results: FleetResults) -> tuple[np.ndarray, dict[str, dict[str, np.ndarray]]]:
    """The steps' edges in hours, and the steps of the thermostat and of the best others."""
    count = min(results.fleet.episode_steps, results.task.clock.whole_steps(PLOTTED_HOURS * HOUR_S))
    agents = list(dict.fromkeys([BASELINE, *results.rollouts]))[:PLOTTED_AGENTS]
    steps = {name: {key: rows[0, :count] for key, rows in results.rollouts[name].steps.items()} for name in agents}
    return np.arange(count + 1) * results.fleet.step_s / HOUR_S, steps


def power(results: FleetResults) -> Figure:
    """A regulation signal is too quick to follow over a day, so a second panel has a few hours of it."""
    (hours, steps), styles = _first_episode(results), styles_of(results.entries)
    close_up = results.fleet.grid.regulated and hours[-1] >= TRACKED_HOURS[1]
    fig, axes = plots.figure(1 + close_up, height=3.6 + 2.4 * close_up)
    usual = steps[BASELINE]
    for ax in axes.flat:
        for name, own in steps.items():
            colour = "#9aa5b1" if name == BASELINE else styles[name][0]
            ax.stairs(own["power_w"] / 1000, hours, baseline=None, color=colour, label=plots.plain(name[-20:]))
        for asked in (name for name in ("target", "cap") if f"{name}_w" in usual):
            kw = np.where(np.isfinite(usual[f"{asked}_w"]), usual[f"{asked}_w"] / 1000, np.nan)
            ax.stairs(kw, hours, baseline=None, color=plots.INK, linestyle="--", linewidth=1.1, label=asked)
        ax.set(ylabel="kW", xlim=hours[[0, -1]])
    if np.ptp(usual["price"]):
        price = axes[0, 0].twinx()
        price.stairs(usual["price"], hours, fill=True, color=plots.INK, alpha=0.07)
        price.set(ylabel="price per kWh, shaded")
    axes[-1, 0].set(xlabel="hours from the start", xlim=TRACKED_HOURS if close_up else hours[[0, -1]])
    plots.legend(axes[0, 0])
    return fig


def temperatures(results: FleetResults) -> Figure:
    (hours, steps), styles, names = _first_episode(results), styles_of(results.entries), spread_names(results.fleet)
    fig, axes = plots.figure(len(names), len(steps), 0.8 + 1.8 * len(names), sharex=True, sharey="row")  # type: ignore[arg-type]
    for column, (agent, own) in zip(axes.T, steps.items(), strict=True):
        for ax, name in zip(column, names, strict=True):
            ax.fill_between(hours[1:], own[f"{name}_low"], own[f"{name}_high"], **ALLOWED)
            for low, high in ((5, 95), (25, 75)):
                spread = own[f"{name}_p{low}"], own[f"{name}_p{high}"]
                ax.fill_between(hours[1:], *spread, color=styles[agent][0], alpha=0.25, linewidth=0)
            ax.plot(hours[1:], own[f"{name}_p50"], color=styles[agent][0], linewidth=0.9)
            ax.set_ylabel(f"{plots.plain(name)}, °C" * (agent == BASELINE), fontsize=9)
        column[0].set_title(plots.plain(agent[-20:]), fontsize=10, fontweight="bold")
        column[-1].set(xlabel="hours from the start", xlim=hours[[0, -1]])
    return fig
