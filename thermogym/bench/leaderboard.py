"""The benchmark's findings as text, for the report and the terminal."""

import math

from thermogym.bench.results import BASELINE, ELECTRIC_KPIS, KPIS, Results
from thermogym.bench.statistics import Difference, headline_saving
from thermogym.report.page import shown

LABELS = {
    "return": "Return",
    "cost": "Cost",
    "violation_kh": "Violation, K·h",
    "energy_kwh": "Energy, kWh",
    "emissions_kg": "CO₂, kg",
    "peak_kw": "Peak, kW",
    "starts": "Starts",
    "ac_hours": "Running, h",
    "discomfort_h": "Discomfort, h",
    "mean_rh": "Mean RH, %",
    "humid_h": "Humid, h",
    "outside_envelope_h": "Outside envelope, h",
    "over_cap_kwh": "Over cap, kWh",
}
ASSUMED_POWER = "This model's power at part load is our assumption, not a measurement, and so every saving rests on it."


def headline(results: Results) -> str:
    """The largest saving that counts, or that there is none."""
    others = [name for name in results.rollouts if name != BASELINE]
    costs = {name: results.difference(name, "cost", percent=True) for name in others}
    savers = [name for name in others if headline_saving(costs[name], results.difference(name, "violation_kh"))]
    if savers:
        best = min(savers, key=costs.__getitem__)
        mean, lo, hi = costs[best]
        return (
            f"{best} costs {-mean:.1f}% less than the tuned thermostat (95% interval {-hi:.1f} to {-lo:.1f}%), "
            "with no more violation."
        )
    if not others:
        return "Only the tuned thermostat has results, so there is nothing to compare."
    return "No agent is clearly cheaper than the tuned thermostat without more violation."


def ranking(results: Results) -> list[dict[str, str]]:
    """A row for each agent, best mean return first."""
    rows = [
        {
            "Agent": name,
            "Verdict": results.verdict(name),
            **{f"Δ {_label(score, True).lower()}": _change(results, name, score) for score in ("return", "cost")},
            "Δ violation, K·h": _change(results, name, "violation_kh"),
        }
        for name in results.rollouts
    ]
    return rows + [dict.fromkeys(rows[0], "") | {"Agent": name, "Verdict": "failed"} for name in results.failures]


def means(results: Results) -> list[dict[str, str]]:
    """The return and every KPI. Where power is nominal, those that rest on it are in percent of the thermostat's."""
    scores = ["return", *_kpis(results)]
    return [{"Agent": name} | dict(_mean(results, name, score) for score in scores) for name in results.rollouts]


def changes(results: Results) -> list[dict[str, str]]:
    """The KPIs that the ranking leaves out, as differences from the thermostat."""
    rest = [kpi for kpi in _kpis(results) if kpi not in ("cost", "violation_kh")]
    return [
        {"Agent": name} | {_label(kpi, True): _change(results, name, kpi) for kpi in rest}
        for name in results.rollouts
        if name != BASELINE
    ]


def as_text(results: Results) -> str:
    rows = ranking(results)
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join([*table, "", headline(results), *[ASSUMED_POWER] * results.assumed_power])


def _kpis(results: Results) -> list[str]:
    """The shared KPIs, and then any that the plant adds."""
    scores = results.rollouts[BASELINE].scores
    return [*KPIS, *(name for name in scores if name not in (*KPIS, "draw", "return", "settlement_kwh"))]


def _label(score: str, percent: bool) -> str:
    label = LABELS.get(score, score)
    return f"{label.partition(',')[0]}, %" if percent and score in ELECTRIC_KPIS else label


def _mean(results: Results, agent: str, kpi: str) -> tuple[str, str]:
    mean, percent = results.mean(agent, kpi), results.nominal_power and kpi in ELECTRIC_KPIS
    if percent:
        mean = 100 * mean / (results.mean(BASELINE, kpi) or math.nan)
    return _label(kpi, percent), shown(mean)


def _change(results: Results, agent: str, score: str) -> str:
    if agent == BASELINE:
        return ""
    return _interval(results.difference(agent, score, percent=score in ELECTRIC_KPIS))


def _interval(difference: Difference) -> str:
    """All three with the decimals that the interval's width calls for.

    >>> _interval(Difference(-4.321, -5.05, -3.2)), _interval(Difference(2134.2, 2011.0, 2260.9))
    ('-4.3 [-5.0, -3.2]', '+2134 [2011, 2261]')
    """
    width = difference.hi - difference.lo
    if math.isnan(width):
        return shown(difference.mean)
    decimals = min(max(1 - math.floor(math.log10(width)), 0), 5) if width > 1e-6 else 1
    return f"{difference.mean:+z.{decimals}f} [{difference.lo:z.{decimals}f}, {difference.hi:z.{decimals}f}]"
