"""A fleet's findings as sentences and tables, for the report and the terminal."""

from dataclasses import replace

from thermogym.bench.fleet.results import FleetResults
from thermogym.bench.reporting import findings
from thermogym.bench.reporting.cautions import cautions as plant_cautions
from thermogym.bench.reporting.findings import Rows, in_columns, interval
from thermogym.bench.results import ResultsByScenario
from thermogym.bench.running.entrants import BASELINE
from thermogym.fleet.control import flexibility
from thermogym.fleet.grid import REBOUND_H
from thermogym.report.page import shown

LABELS = {
    "worst_violation_kh": "Worst member, K·h",
    "daily_peak_kw": "Daily peak, kW",
    "ramping_kwh": "Ramping, kWh",
    "load_factor": "Load factor",
    "rebound_kw": "Rebound, kW",
    "rebound_kwh": "Rebound, kWh",
}


def headline(results: FleetResults) -> str:
    """Of the controllers with no more violation than the thermostats, the one that best does what the grid asks."""
    grid = results.fleet.grid
    if not (grid.capped or grid.regulated):
        said = findings.headline(results)
        if name := next((name for name in results.rollouts if said.startswith(f"{name} costs")), None):
            peak = results.difference(name, "peak_kw", percent=True).mean
            said += f" The fleet's peak is {abs(peak):.0f}% {'higher' if peak > 0 else 'lower'}."
        return said
    score = "tracking_error" if grid.regulated else "over_cap_kwh"
    if not results.mean(BASELINE, score) > 0:
        return "Thermostats alone do all that the grid asks."
    rivals = [
        name for name in results.rollouts if results.keeps_limits(name) and results.difference(name, score).hi < 0
    ]
    if not rivals:
        return "No controller clearly serves the grid better than thermostats, with no more violation."
    best = min(rivals, key=lambda name: results.mean(name, score))
    ours, theirs = results.mean(best, score), results.mean(BASELINE, score)
    tracks = f"tracks the signal with an RMS error of {ours:.1%} of the baseline"
    does = tracks if grid.regulated else f"cuts the energy over the cap by {1 - ours / theirs:.1%}"
    return f"{best} {does}, and has no more violation than thermostats."


def ranking(results: FleetResults) -> Rows:
    grid, rows = results.fleet.grid, []
    for name in results.rollouts:
        row = {"Agent": name}
        if grid.regulated:
            row["Tracking error, %"] = shown(100 * results.mean(name, "tracking_error"))
        if grid.capped:
            row["Over cap, kWh"] = shown(results.mean(name, "over_cap_kwh"))
        row["Saving, %"] = interval(results.saving(name)) * (name != BASELINE)
        labels = {**findings.LABELS, **LABELS}
        scores = ("peak_kw", "rebound_kw", "violation_kh", "worst_violation_kh", "return")
        row |= {labels[score]: shown(results.mean(name, score)) for score in scores if _applies(results, score)}
        rows.append(row | {"Verdict": "" if results.keeps_limits(name) else "more violation"})
    return rows + [dict.fromkeys(rows[0], "") | {"Agent": name, "Verdict": "failed"} for name in results.failures]


def every_score(results: FleetResults) -> Rows:
    """Each mean, and the interval of its difference from the thermostats'."""
    labels = findings.LABELS | {"over_cap_kwh": "Over cap, kWh", "tracking_error": "Tracking error"} | LABELS
    return [
        {"Score": label}
        | {
            name: shown(results.mean(name, score)) if name == BASELINE else interval(results.difference(name, score))
            for name in dict.fromkeys([BASELINE, *results.rollouts])
        }
        for score, label in labels.items()
        if _applies(results, score)
    ]


def _applies(results: FleetResults, score: str) -> bool:
    return any(score in each.scores and each.scores[score].any() for each in results.rollouts.values())


def legend(results: FleetResults) -> list[str]:
    fleet = results.fleet
    return [
        f"Every agent ran the same {fleet.size:,} members in the same {len(results.seeds):,} simulated episodes.",
        "Figures are means per episode, and sums over the members. Brackets give 95% intervals.",
        "Saving: the cut in the thermostats' electricity cost. Ending an episode warmer or colder saves nothing.",
        *[f"Rebound: the most power above the baseline, within {REBOUND_H:g} h of a cap or a high price."]
        * _applies(results, "rebound_kw"),
    ]


def cautions(results: FleetResults) -> list[str]:
    return list(
        dict.fromkeys(
            each for group in results.fleet.groups for each in plant_cautions(replace(results, task=group.member))
        )
    )


def shedding(results: FleetResults) -> Rows:
    return [
        {
            "Notice": f"{row['notice_h']:g} h" if row["notice_h"] else "none",
            "Share of baseline": f"{row['share']:.0%}",
            "Shed, kW": shown(row["shed_kw"]),
            "Held, minutes": f"{'≥ ' * (row['held_h'] >= flexibility.LONGEST_H)}{60 * row['held_h']:.0f}",
            "Rebound, kW": shown(row["rebound_kw"]),
            "Rebound, kWh": shown(row["rebound_kwh"]),
        }
        for row in results.flexibility.to_dict("records")
    ]


def shedding_method(results: FleetResults) -> str:
    return (
        f"The priority stack sheds from hour {flexibility.START_H:g} of the episode, and may use any notice to store "
        f"cold or heat. It holds until the sum is {flexibility.POWER_TOLERANCE:.0%} of the baseline over its goal, or "
        f"{flexibility.OUTSIDE_TOLERANCE:.0%} more of the members are outside their bands than under thermostats, "
        f"also in the mean over the next {flexibility.LASTING_S / 60:g} minutes. The "
        f"time is the shortest in {min(len(results.seeds), flexibility.MOST_EPISODES)} test episodes. The rebound is "
        f"the most power, and the energy, above the thermostats' in the {REBOUND_H:g} h after all are let go. "
        f"Figures are scaled from {flexibility.MEMBERS:,} members."
    )


def as_text(results: FleetResults | ResultsByScenario) -> str:
    """What the terminal shows."""
    if isinstance(results, ResultsByScenario):
        return "\n\n".join(f"Scenario {name}\n{as_text(each)}" for name, each in results.items())  # type: ignore[arg-type]
    notes = [f"  - {line}" for line in cautions(results)]
    lines = [headline(results), "", *in_columns(ranking(results)), "", *legend(results)]
    return "\n".join(lines + ["", "Take care:", *notes] * bool(notes))
