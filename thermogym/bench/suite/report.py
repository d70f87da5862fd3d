"""The folder that `bench suite` writes."""

import json
import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from thermogym.bench.reporting.figures import styles_of
from thermogym.bench.running.entrants import BASELINE, ORACLE
from thermogym.bench.running.jobs import versions
from thermogym.bench.suite import tables
from thermogym.bench.suite.results import SuiteResults
from thermogym.bench.suite.tasks import reasons
from thermogym.data.csv_out import write_csv
from thermogym.report import plots
from thermogym.report.page import Page

FORMAT_VERSION = 1
THRESHOLDS = np.arange(-50, 101.0)
COLUMNS = 4


def write_suite(results: SuiteResults, folder: Path) -> None:
    """Write every file into a folder that exists."""
    for file, table in {"suite": results.summary, "tasks": results.by_task, "results": results.episodes}.items():
        write_csv(table, folder / f"{file}.csv")
    rows, caption = tables.ranking(results), tables.caption(results)
    about = {"format_version": FORMAT_VERSION, "suite": results.name, "command": results.command}
    texts = {
        "table.md": f"{tables.as_markdown(rows)}\n{caption}\n",
        "table.tex": tables.as_latex(rows, caption),
        "suite.json": json.dumps(about | {"failures": results.failures, "versions": versions()}, indent=1) + "\n",
    }
    for file, text in texts.items():
        (folder / file).write_text(text, encoding="utf-8", errors="replace")
    _page(results).write(folder / "report.html")


def profiles(results: SuiteResults) -> Figure:
    fig, ((ax,),) = plots.figure(height=4)
    styles = styles_of(agents := _rivals(results))
    for agent in agents:
        share, low, high = 100 * results.profile(agent, THRESHOLDS).T
        ax.plot(THRESHOLDS, share, color=styles[agent][0], label=plots.plain(agent[-30:]), clip_on=False)
        ax.fill_between(THRESHOLDS, low, high, color=styles[agent][0], alpha=0.15, linewidth=0)
    ax.axvline(0, color=plots.INK, linewidth=0.8, linestyle="--")
    ax.set(xlabel="score", ylabel="runs that score more, %", xlim=THRESHOLDS[[0, -1]], ylim=(0, 100))
    fig.legend(loc="outside right upper", frameon=False)
    return fig


def learning_curves(results: SuiteResults) -> Figure:
    styles, rows, lines = styles_of(_rivals(results)), math.ceil(len(results.tasks) / COLUMNS), {}
    fig, axes = plots.figure(rows, min(len(results.tasks), COLUMNS), 0.9 + 2 * rows, sharex=True)
    for ax, (task, trainings) in zip(axes.flat, results.trainings.items(), strict=False):
        for agent in _with_curves(results):
            for training in trainings[agent]:
                rule, returns = training["thermostat_validation_return"], training["validation_returns"]
                gains = 100 * (np.array(list(returns.values())) - rule) / abs(rule)
                (lines[plots.plain(agent[-30:])],) = ax.plot(
                    list(map(int, returns)), gains, ".-", color=styles[agent][0], linewidth=1, markersize=3
                )
        # An untrained network is so far behind that it would flatten the rest.
        best = ax.dataLim.ymax
        ax.axhline(0, color=plots.INK, linewidth=0.8, linestyle="--")
        reach = max(abs(best), 5)
        ax.set(xscale="log", ylim=(max(ax.get_ylim()[0], -1.5 * reach), max(best, 0) + 0.15 * reach))
        ax.xaxis.set(major_formatter=EngFormatter(), minor_formatter=NullFormatter())
        ax.set_title(task, fontsize=9, fontweight="bold")
    # Only powers of ten have a label, so the axis starts at one.
    first, last = np.log10(axes[0, 0].get_xlim())
    axes[0, 0].set_xlim(10 ** np.floor(first), 10**last)
    for ax in axes.flat[len(results.tasks) :]:
        ax.set_visible(False)
    fig.supxlabel("training steps", fontsize=10)
    fig.supylabel("gain in return, %", fontsize=10)
    fig.legend(lines.values(), lines, loc="outside upper right", ncols=6, frameon=False)
    return fig


def _page(results: SuiteResults) -> Page:
    rivals, lead = _rivals(results), "No agent ran beside the thermostat and the oracle."
    if rivals:
        best = results.score(rivals[0])
        lead = f"{rivals[0]} scores {best.mean:z.1f} (95% interval {best.lo:z.1f} to {best.hi:z.1f})"
        lead += ", the most of any agent but the oracle." if len(rivals) > 1 else "."
    page = Page(f"Controllers on {results.name}", lead)
    page.heading("Scores")
    page.table(tables.ranking(results), tables.caption(results))
    for name, why in results.failures.items():
        page.notice(f"{name} failed, and has no score. {why}")
    caption = "Each task's score, as the mean over training seeds. † marks more violation than the thermostat's."
    page.table(tables.scores_by_task(results), caption)
    if rivals:
        page.heading("Performance profiles")
        caption = "A run is one training seed on one task. Higher is better, and the shading is a 95% interval."
        page.figure(profiles(results), caption)
    if _with_curves(results):
        page.heading("Learning curves")
        page.figure(
            learning_curves(results),
            "Each training seed's return on validation episodes, against a roughly tuned thermostat. Checkpoints that "
            "are far behind it lie below the plot. The best checkpoint is the one that was scored.",
        )
    page.heading("Tasks")
    rows = [{"Task": n, "Fitted to": r.task.model.source, "Why": reasons()[n]} for n, r in results.tasks.items()]
    page.table(rows, "thermogym.suite() gives each task's keywords.")
    page.heading("Agents")
    task, first = next(iter(results.tasks.items()))
    page.text(f"As they are on the task {task}:")
    page.items([f"{agent}: {first.entries[agent].description}" for agent in results.agents])
    page.heading("Repeat it")
    page.code(results.command or "This run was given Python objects, so no command repeats it. The same call does.")
    page.facts({"First test seed": str(first.seeds[0]), "Episodes of each task": len(first.seeds), **versions()})
    return page


def _rivals(results: SuiteResults) -> list[str]:
    return [agent for agent in results.agents if agent not in (BASELINE, ORACLE)]


def _with_curves(results: SuiteResults) -> list[str]:
    def has_curve(trainings: list[dict]) -> bool:
        return all({"validation_returns", "thermostat_validation_return"} <= set(each) for each in trainings)

    tasks = results.trainings.values()
    return [agent for agent in _rivals(results) if all(has_curve(each.get(agent, [{}])) for each in tasks)]
