"""The benchmark's report.html."""

from functools import partial
from pathlib import Path

from thermogym.bench.reporting import figures, leaderboard
from thermogym.bench.reporting.assumptions import SETTLEMENT, assumptions
from thermogym.bench.reporting.cautions import cautions
from thermogym.bench.results import ORACLE, Results, versions
from thermogym.bench.statistics import RESAMPLES
from thermogym.data.series import HOUR_S
from thermogym.plant import find_plant
from thermogym.report.page import Page

FEW_EPISODES = 30


def write_report(results: Results, path: Path, out: object) -> None:
    """`out` is the folder that the repeating command names."""
    page = Page(f"Controllers compared: {find_plant(results.env_id).name}", leaderboard.headline(results))
    add_results(page, results, out)
    page.write(path)


def add_results(page: Page, results: Results, out: object) -> None:
    task, count = results.task, len(results.seeds)
    table = partial(page.table, compact=True)
    page.facts(
        {
            "Model": results.model,
            "Fitted to": task.model.source,
            "Scenario": results.scenario,
            **{name: f"{value!s:.200}" for name, value in results.keywords.items()},
            "Test episodes": f"{count:,} of {task.episode_steps * task.step_s / HOUR_S:g} h",
        }
    )
    for notice in _notices(results):
        page.notice(notice)
    page.text("Assumed around the model, with the keywords that --set changes:")
    page.items(assumptions(task))

    page.heading("Leaderboard")
    page.text(
        "Every agent met the same simulated episodes: the same draws of the model, surroundings and sensor noise. "
        "A saving counts only if its interval excludes zero and the mean violation, the kelvin-hours outside the "
        "band, is no more than the thermostat's."
    )
    caption = "Best mean return first. Δ is the paired difference from the thermostat, with its 95% interval."
    if ORACLE in results.rollouts:
        caption += (
            " The oracle knows the draw and the future: it is the best plan found, not a controller or a proven bound."
        )
        if not results.baseline_idles:
            caption += " The last column is the share of its gain in return, where that gain is clear."
    table(leaderboard.ranking(results), caption)
    if seeds := leaderboard.over_training_seeds(results):
        table(seeds, "Interquartile means over training seeds. These agents' intervals cover training luck.")

    page.heading("Cost against violation")
    page.figure(
        figures.cost_against_violation(results),
        "Means, with the 95% intervals of their differences from the thermostat. Lower left is better, and only "
        "savings in the shaded corner can count.",
    )
    page.heading("One episode")
    ending = f", in its last {figures.PLOTTED_HOURS} hours," * (
        results.task.settings.episode_hours > figures.PLOTTED_HOURS
    )
    page.figure(
        figures.episode(results),
        f"The first test episode (seed {results.seeds[0]}){ending} under the thermostat and the best other agents, "
        "each with its first training seed. Temperatures are true values, not readings, and the allowed band is "
        "shaded.",
    )

    page.heading("Every KPI")
    table(leaderboard.means(results), f"Means per episode. {SETTLEMENT}")
    if changes := leaderboard.changes(results):
        table(changes, "The other paired differences from the thermostat.")
    table(leaderboard.worst_tenths(results), "Means of the worst tenth of episodes, chosen anew for each column.")

    page.heading("Agents")
    for name in results.rollouts:
        page.text(f"{name}: {results.entries[name].description}")
    table(
        leaderboard.cpu_times(results),
        "CPU time, which varies from run to run. thermogym's agents decide for all episodes as one batch, and share "
        "its time among them, compilation included, so one plant alone would wait longer. Other agents are timed one "
        "episode at a time. Set-up is the time to make or tune the agent, without training.",
    )

    page.heading("Repeat it")
    if command := results.command(out):
        page.code(command)
    else:
        page.text("This run was given Python objects, so no command repeats it. The same Python call does.")
    page.text(
        f"The test seeds are {results.seeds[0]} to {results.seeds[-1]}; tuning and thermogym train never use them. "
        f"Intervals come from {RESAMPLES:,} resamples of the episodes. They leave out the luck of training for an "
        "agent with one training seed, and whatever the model's structure leaves out."
    )
    page.facts(
        {"Environment": results.env_id, "Step": f"{task.step_s:g} s", "Actions": task.settings.actions, **versions()}
    )


def _notices(results: Results) -> list[str]:
    notices = [f"{name} failed, and has no results. {failure}" for name, failure in results.failures.items()]
    if results.task.model.provenance["simulated"]:
        notices.append("This model was fitted to a simulated log, so these figures describe no real appliance.")
    if results.nominal_power:
        notices.append(_nominal_notice(results))
    notices += cautions(results)
    if len(results.seeds) < FEW_EPISODES:
        notices.append(f"With fewer than {FEW_EPISODES} episodes, bootstrap intervals are too narrow.")
    return notices


def _nominal_notice(results: Results) -> str:
    in_percent = "" if results.baseline_idles else ", and given in percent of the thermostat's"
    return (
        f"The fit didn't know the electricity used, so energy, cost, CO₂ and peak are nominal{in_percent}. In "
        f"results.csv only their ratios mean anything. For kWh, fit again with --rated-power."
    )
