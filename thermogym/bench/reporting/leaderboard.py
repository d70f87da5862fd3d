"""The benchmark's findings as text, for the report and the terminal."""

import math

import numpy as np

from thermogym.bench.reporting.assumptions import SETTLEMENT, assumptions
from thermogym.bench.reporting.cautions import cautions, outside_log, too_short
from thermogym.bench.results import BASELINE, ELECTRIC_KPIS, ORACLE, Results
from thermogym.bench.statistics import Difference, worst_tenth
from thermogym.report.page import shown

LABELS = {
    "return": "Return",
    "cost": "Cost",
    "violation_kh": "Violation, K·h",
    "energy_kwh": "Energy, kWh",
    "settlement_kwh": "Settlement, kWh",
    "settled_cost": "Settled cost",
    "settled_energy_kwh": "Settled energy, kWh",
    "settled_emissions_kg": "Settled CO₂, kg",
    "emissions_kg": "CO₂, kg",
    "peak_kw": "Peak, kW",
    "starts": "Starts",
}
MAIN_SCORES = ("settled_cost", "violation_kh", "return")
SIDE_EFFECTS = {"settled_energy_kwh": "energy", "settled_emissions_kg": "CO₂"}


def headline(results: Results) -> str:
    """The largest saving that counts, or that there is none. The oracle is no controller, so it never leads."""
    if results.baseline_idles:
        return "The tuned thermostat hardly runs, so there is nothing to save, and no base for percentages."
    others = [name for name in results.rollouts if name not in (BASELINE, ORACLE)]
    costs = {name: results.difference(name, "settled_cost", percent=True) for name in others if results.saves(name)}
    if costs and too_short(results):
        return "These episodes are too short for this plant's stored heat, so no saving is headlined."
    if costs:
        best = min(costs, key=costs.__getitem__)
        mean, lo, hi = costs[best]
        extrapolated = any(outside_log(results, name) for name in (best, BASELINE))
        return (
            f"{best} costs {-mean:.1f}% less than the tuned thermostat (95% interval {-hi:.1f} to {-lo:.1f}%), "
            f"with no more violation{_side_effects(results, best)}."
        ) + " This is an extrapolation beyond the model's log." * extrapolated
    if not others:
        return "No controller but the tuned thermostat has results, so there is nothing to compare."
    return "No controller is clearly cheaper than the tuned thermostat with no more violation on average."


def _side_effects(results: Results, agent: str) -> str:
    """Shifting load to cheap hours can take more electricity in all."""
    rises = {word: results.difference(agent, score, percent=True) for score, word in SIDE_EFFECTS.items()}
    clear = [f"{rise.mean:.1f}% more {word}" for word, rise in rises.items() if rise.lo > 0 and rise.mean >= 0.05]
    return f", but with {' and '.join(clear)}" if clear else ""


def ranking(results: Results) -> list[dict[str, str]]:
    """A row for each agent, best mean return first."""
    rows = []
    for name in results.rollouts:
        row = {"Agent": name, "Verdict": results.verdict(name)}
        row |= dict(_change(results, name, score) for score in MAIN_SCORES)
        if ORACLE in results.rollouts and not results.baseline_idles:
            row["Share of oracle's gain, %"] = _share(results, name)
        rows.append(row)
    return rows + [dict.fromkeys(rows[0], "") | {"Agent": name, "Verdict": "failed"} for name in results.failures]


def means(results: Results) -> list[dict[str, str]]:
    scores = ["return", *_shown_kpis(results)]
    return [
        {"Agent": name} | dict(_level(results, score, results.mean(name, score)) for score in scores)
        for name in results.rollouts
    ]


def worst_tenths(results: Results) -> list[dict[str, str]]:
    """With the episodes in which each agent does worst against the thermostat, which need not be the hardest."""
    rows, scores = [], ["return", *_shown_kpis(results)]
    for name in results.rollouts:
        gains = results.scores(name, "return") - results.scores(BASELINE, "return")
        row = {"Agent": name, "Δ return": "" if name == BASELINE else shown(worst_tenth(gains, higher_is_better=True))}
        rows.append(row | dict(_level(results, s, results.worst_tenth(name, s)) for s in scores))
    return rows


def changes(results: Results) -> list[dict[str, str]]:
    """The KPIs that the ranking leaves out, as differences from the thermostat."""
    rest = [kpi for kpi in results.kpis if kpi not in (*MAIN_SCORES, "settlement_kwh")]
    return [
        {"Agent": name} | dict(_change(results, name, kpi) for kpi in rest)
        for name in results.rollouts
        if name != BASELINE
    ]


def over_training_seeds(results: Results) -> list[dict[str, str]]:
    """Interquartile means, for the agents that entered with several training seeds."""
    rows = []
    for name in results.rollouts:
        gains = results.scores(name, "return").mean(axis=1) - results.mean(BASELINE, "return")
        if len(gains) > 1:
            row = {"Agent": name, "Seeds": str(len(gains))}
            row |= dict(_change(results, name, score, iqm=True) for score in MAIN_SCORES)
            rows.append(row | {"Δ return, worst to best seed": f"{shown(gains.min())} to {shown(gains.max())}"})
    return rows


def cpu_times(results: Results) -> list[dict[str, str]]:
    return [
        {
            "Agent": name,
            "Decision, ms a step": np.format_float_positional(results.decision_ms(name), 2, False, False, "-"),
            "Set-up, s": f"{results.entries[name].setup_s:.0f}",
        }
        for name in results.rollouts
    ]


def as_text(results: Results) -> str:
    rows = ranking(results)
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    assumed = [f"  {line}" for line in assumptions(results.task)]
    return "\n".join([*table, "", headline(results), *cautions(results), "", "Assumed:", *assumed, SETTLEMENT])


def _shown_kpis(results: Results) -> list[str]:
    """The settlement says enough of the settled energy and CO₂."""
    return [kpi for kpi in results.kpis if kpi not in SIDE_EFFECTS]


def _label(results: Results, score: str, percent: bool) -> str:
    label = {**LABELS, **results.task.extra_kpis}.get(score, score)
    nominal = results.nominal_power and score in (*ELECTRIC_KPIS, "settlement_kwh")
    return f"{label.partition(',')[0]}, {'%' if percent else 'nominal'}" if percent or nominal else label


def _level(results: Results, score: str, value: float) -> tuple[str, str]:
    """A label and a cell. Where power is nominal, what rests on it is in percent of the thermostat's mean."""
    base = "settled_energy_kwh" if score == "settlement_kwh" else score
    if percent := results.nominal_power and base in ELECTRIC_KPIS and not results.baseline_idles:
        value = 100 * value / (results.mean(BASELINE, base) or math.nan)
        if score != base:
            return "Settlement, % of the thermostat's energy", shown(value)
    return _label(results, score, percent), shown(value)


def _change(results: Results, agent: str, score: str, iqm: bool = False) -> tuple[str, str]:
    percent = score in ELECTRIC_KPIS and not results.baseline_idles
    label = _label(results, score, True) if percent else _label(results, score, False).replace("%", "points")
    label = f"Δ {label[0].lower()}{label[1:]}" if label[1:2].islower() else f"Δ {label}"
    return label, "" if agent == BASELINE else interval(results.difference(agent, score, percent, iqm))


def _share(results: Results, agent: str) -> str:
    if agent in (BASELINE, ORACLE):
        return ""
    share = results.oracle_share(agent)
    # A loss many times the oracle's gain has no useful size.
    return "< -100" if share.hi < -100 else interval(share).removeprefix("+")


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
