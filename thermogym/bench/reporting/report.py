"""The benchmark's report.html."""

from functools import partial
from pathlib import Path

from thermogym.bench.reporting import figures, findings
from thermogym.bench.reporting.assumptions import assumptions
from thermogym.bench.reporting.cautions import cautions
from thermogym.bench.results import Results
from thermogym.bench.running.entrants import BASELINE
from thermogym.bench.running.jobs import versions
from thermogym.report.page import Page


def write_report(found: list[Results], path: Path) -> None:
    """The answer, the evidence and the assumptions for each scenario, and then how to repeat the run."""
    first, several = found[0], len(found) > 1
    lead = "Each scenario has a thermostat of its own, tuned for it." if several else findings.headline(first)
    page = Page(f"Controllers compared: {first.task.model.plant}", lead)
    if several:
        page.items([f"{each.scenario}: {findings.headline(each)}" for each in found])
        agents = dict.fromkeys(agent for each in found for agent in each.entries)
        page.table([{"Agent": agent} | {each.scenario: each.verdict(agent) for each in found} for agent in agents])
    for each in found:
        _add_scenario(page, each, f"{each.scenario}: " * several)
    add_repetition(page, first)
    page.write(path)


def add_repetition(page: Page, results: Results) -> None:
    page.heading("Repeat it")
    page.code(results.command or "This run was given Python objects, so no command repeats it. The same call does.")
    page.facts({"Environment": results.task.env_id, "First test seed": str(results.seeds[0]), **versions()})


def _add_scenario(page: Page, results: Results, prefix: str) -> None:
    task, table = results.task, partial(page.table, compact=True)
    page.heading(f"{prefix}Leaderboard")
    page.table(findings.ranking(results))
    page.items(findings.legend(results))
    for notice in (*(f"{name} failed. {why}" for name, why in results.failures.items()), *cautions(results)):
        page.notice(notice)
    page.figure(
        figures.cost_against_violation(results),
        "Lower left is better. A saving counts only in the shaded corner, where an agent is cheaper than the "
        "thermostat with no more violation. The bars are 95% intervals. Agents that are far behind are left out.",
    )

    page.heading(f"{prefix}What was assumed")
    given = {name: f"{value!s:.200}" for name, value in results.keywords.items()}
    models = {"Model": results.model, "Fitted to": task.model.source}
    if results.design_task:
        models |= {
            "Design model": str(results.design_model),
            "Design model fitted to": results.design_task.model.source,
        }
    page.facts({**models, "Scenario": results.scenario, **given})
    page.text("A log doesn't show all that surrounds a plant. To change one of these, --set the keyword in brackets.")
    page.items(assumptions(task))

    page.heading(f"{prefix}One episode")
    ending = f", in its last {figures.PLOTTED_HOURS} hours," * (task.settings.episode_hours > figures.PLOTTED_HOURS)
    page.figure(
        figures.episode(results),
        f"The first test episode{ending} under the thermostat and the best other agents. Temperatures are true "
        "values, not noisy readings, and the allowed band is shaded."
        + f" Levels and power are means over each decision of {task.step_s:g} s." * (task.repeats > 1)
        + " Set points are dashed." * (task.settings.actions == "setpoint"),
    )

    page.heading(f"{prefix}Every score")
    table(
        findings.levels(results, results.mean),
        "Means per episode. Energy, cost and CO₂ are what a meter and a bill show. Savings use the settled cost, "
        "which adds the electricity that would bring the plant back to the temperatures at which it began.",
    )
    if others := [name for name in results.rollouts if name != BASELINE]:
        caption = "Differences from the thermostat. The 95% intervals cover luck, but not what the model leaves out."
        table(findings.changes(results, others), caption)
    if repeated := [name for name in others if len(results.entries[name].train_seeds) > 1]:
        table(findings.changes(results, repeated, iqm=True), "Interquartile means of those over the training seeds.")
    table(findings.levels(results, results.worst_tenth), "Means of the worst tenth of episodes, for each score.")

    page.heading(f"{prefix}Agents")
    page.items([f"{name}: {results.entries[name].description}" for name in results.rollouts])
