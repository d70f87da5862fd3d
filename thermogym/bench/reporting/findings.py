"""The benchmark's findings as sentences and tables, for the report and the terminal."""

import math
from collections.abc import Callable, Iterable

from thermogym.agents.rules.as_logged import AS_LOGGED
from thermogym.bench.reporting.assumptions import assumptions, counted_test_days
from thermogym.bench.reporting.cautions import NO_CONTROLLERS, cautions, outside_log, too_short
from thermogym.bench.results import ELECTRIC_KPIS, Results, ResultsByScenario
from thermogym.bench.running.entrants import BASELINE, ORACLE
from thermogym.bench.statistics import Difference
from thermogym.report.page import shown

LABELS = {
    "return": "Return",
    "energy_kwh": "Energy, kWh",
    "cost": "Cost",
    "settled_cost": "Settled cost",
    "emissions_kg": "CO₂, kg",
    "peak_kw": "Peak, kW",
    "violation_kh": "Violation, K·h",
    "starts": "Starts",
}
SIDE_EFFECTS = {"settled_energy_kwh": "energy", "settled_emissions_kg": "CO₂"}
Rows = list[dict[str, str]]


def headline(results: Results) -> str:
    """The answer against the tuned thermostat, and then against the log's own."""
    return " ".join([_against_tuned(results), *_against_logged(results)])


def _against_logged(results: Results) -> list[str]:
    if AS_LOGGED not in results.rollouts or results.baseline_idles or too_short(results):
        return []
    rivals = [name for name in results.rollouts if name not in (AS_LOGGED, ORACLE, *NO_CONTROLLERS)]
    savings = {
        name: saving.mean
        for name in rivals
        if (saving := results.saving(name, AS_LOGGED)).lo > 0 and results.keeps_limits(name, AS_LOGGED)
    }
    opening = f"Against the log's own thermostat ({AS_LOGGED}),"
    if not savings:
        return [f"{opening} none is both clearly cheaper and as good at holding the temperature."]
    best = max(savings, key=savings.__getitem__)
    return [f"{opening} {best} saves {savings[best]:.1f}% with no more violation."]


def _against_tuned(results: Results) -> str:
    """The largest saving that counts, or that there is none. The oracle is no controller, so it never leads."""
    others = [name for name in results.rollouts if name not in (BASELINE, ORACLE)]
    savings = {name: results.saving(name).mean for name in others if results.saves(name)}
    if results.baseline_idles:
        return "The tuned thermostat hardly runs, so there is nothing to save."
    if not others:
        return "No controller but the tuned thermostat has results, so there is nothing to compare."
    if not savings:
        return "No controller is both clearly cheaper than the tuned thermostat and as good at holding the temperature."
    if too_short(results):
        return "These episodes are too short to tell what a controller saves on this plant."
    best = max(savings, key=savings.__getitem__)
    said = (
        f"{best} costs {savings[best]:.1f}% less than the tuned thermostat, and holds the temperature at least as well."
    )
    if results.too_few_days:
        said += f" That holds for {counted_test_days(results.task)} alone."
    # Shifting load to cheap hours can take more electricity in all.
    rises = {word: results.difference(best, score, percent=True) for score, word in SIDE_EFFECTS.items()}
    if clear := [f"{rise.mean:.1f}% more {word}" for word, rise in rises.items() if rise.lo > 0 and rise.mean >= 0.05]:
        said += f" That takes {' and '.join(clear)}."
    if outside_log(results, best) or outside_log(results, BASELINE):
        said += " This is an extrapolation beyond the model's log."
    return said


def ranking(results: Results) -> Rows:
    """A row for each agent, best mean return first."""
    rows, relative, labels = [], not results.baseline_idles, _labels(results, electric=True)
    for name in results.rollouts:
        row = {
            "Agent": name,
            "Saving, %" if relative else "Saving": interval(results.saving(name)) * (name != BASELINE),
        }
        if AS_LOGGED in results.rollouts and relative:
            row[f"Against {AS_LOGGED}, %"] = interval(results.saving(name, AS_LOGGED)) * (name != AS_LOGGED)
        row |= {labels[score]: _rounded(results.mean(name, score)) for score in (*results.task.violations, "return")}
        if ORACLE in results.rollouts and relative:
            share = results.oracle_share(name).mean
            # A loss many times the oracle's gain has no useful size.
            row["% of oracle"] = "< -100" if share < -100 else "–" if math.isnan(share) else f"{share:z.0f}"
        rows.append(row | {"Verdict": results.verdict(name)})
    return rows + [dict.fromkeys(rows[0], "") | {"Agent": name, "Verdict": "failed"} for name in results.failures]


def legend(results: Results) -> list[str]:
    """What the columns of the ranking mean."""
    scope = " for their days alone" * results.too_few_days
    return [
        f"Every agent met the same {len(results.seeds):,} simulated episodes. Brackets give 95% intervals{scope}.",
        *_conditions(results),
        "Saving: the cut in the thermostat's electricity cost. Ending an episode warmer or colder saves nothing.",
        "Savings and the headline's energy count the heat that is left stored. The report's metered figures don't.",
        *[f"Against {AS_LOGGED}: the same cut in the cost of the log's own thermostat, which keeps its own set points."]
        * (AS_LOGGED in results.rollouts and not results.baseline_idles),
        "Violation: how far and how long the temperature was outside its band, in kelvin-hours per episode.",
        "Return: an episode's total reward, which weighs cost, violation and starts. Higher is better.",
    ] + ["% of oracle: the share of the gain in return that the oracle, which knows the future, makes."] * (
        ORACLE in results.rollouts
    )


def _conditions(results: Results) -> list[str]:
    lines = []
    if results.design_task:
        kept = [name for name in (ORACLE, AS_LOGGED) if name in results.rollouts]
        lines.append(
            f"Agents were tuned and planned on the design model ({results.design_model}), and scored on another "
            f"({results.model})." + f" The exceptions, made for that one: {', '.join(kept)}." * bool(kept)
        )
    if names := ", ".join(name for name, _ in results.wrappers):
        lines.append(f"Episodes ran behind the wrappers {names}. Returns are theirs, and other scores the plant's own.")
    return lines


def levels(results: Results, statistic: Callable[[str, str], float]) -> Rows:
    """A statistic of each agent and score. Where electricity is known only up to a factor, it is left out."""
    labels = _labels(results, electric=not results.nominal_power)
    return [
        {"Agent": name} | {label: shown(statistic(name, score)) for score, label in labels.items()}
        for name in results.rollouts
    ]


def changes(results: Results, agents: Iterable[str], iqm: bool = False) -> Rows:
    """Each score's difference from the thermostat, with its interval. Electricity is in percent."""
    rows = {name: {"Agent": name} for name in agents}
    for score, label in _labels(results, electric=not results.baseline_idles).items():
        percent = score in ELECTRIC_KPIS
        heading = f"{label.partition(',')[0]}, %" if percent else label.replace("%", "points")
        for name, row in rows.items():
            row[heading] = interval(results.difference(name, score, percent, iqm))
    return list(rows.values())


def as_text(results: Results | ResultsByScenario) -> str:
    """What the terminal shows: the answer, the table, and then the cautions and assumptions."""
    if isinstance(results, ResultsByScenario):
        return "\n\n".join(f"Scenario {name}\n{as_text(each)}" for name, each in results.items())
    lines = [headline(results), "", *in_columns(ranking(results)), "", *legend(results)]
    notes = {
        "Take care:": cautions(results),
        "Assumed (--set changes the keyword in brackets):": assumptions(results.task),
    }
    for title, listed in notes.items():
        lines += ["", title, *(f"  - {line}" for line in listed)] if listed else []
    return "\n".join(lines)


def in_columns(rows: Rows) -> list[str]:
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) + 1 for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells]


def interval(difference: Difference) -> str:
    """All three with the decimals that the interval's width calls for.

    >>> interval(Difference(-4.321, -5.05, -3.2)), interval(Difference(2134.2, 2011.0, 2260.9))
    ('-4.3 [-5.0, -3.2]', '+2134 [2011, 2261]')
    """
    width = difference.hi - difference.lo
    if math.isnan(width):
        return shown(difference.mean)
    decimals = min(max(1 - math.floor(math.log10(width)), 0), 5) if width > 1e-6 else 1
    return f"{difference.mean:+z.{decimals}f} [{difference.lo:z.{decimals}f}, {difference.hi:z.{decimals}f}]"


def _rounded(value: float) -> str:
    """With at most three decimals."""
    return f"{value:z.3f}" if 0.0005 <= abs(value) < 0.1 else shown(round(value, 3))


def _labels(results: Results, electric: bool) -> dict[str, str]:
    labels = {**LABELS, **results.task.extra_kpis}
    return {score: label for score, label in labels.items() if electric or score not in ELECTRIC_KPIS}
