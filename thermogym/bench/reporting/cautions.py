"""What a reader must know before quoting a saving."""

import math

from thermogym.bench.results import BASELINE, Results
from thermogym.bench.running.extrapolation import ENVELOPE_KPI, FARTHEST, HOURS, logged_ranges
from thermogym.tasks.settlement import MOST_SETTLED_SHARE

ASSUMED_POWER = "This model's power at part load is our assumption, not a measurement, and so every saving rests on it."
NOTABLE_SHARE, NOTABLE_K = 0.05, 0.5
# They leave every range, and nobody quotes them.
NO_CONTROLLERS = ("random", "off")
# A thermostat that is this near its band on average is as good as in it.
IN_BAND_K = 0.1


def cautions(results: Results) -> list[str]:
    model, days = results.task.model, results.task.clock.days
    found = [
        f"{name} was trained for this run, with default settings and on other episodes. `thermogym train` saves one."
        for name, entry in results.entries.items()
        if entry.trained_here
    ]
    if results.baseline_idles:
        found.append(_idle_advice(results))
    elif too_short(results):
        found.append(_length_advice(results))
    found += [
        f"Extrapolation: {condition} for {shares}. The log can't vouch for the model there."
        for condition, shares in _extrapolations(results).items()
    ]
    found += [ASSUMED_POWER] * results.assumed_power
    if "assumed_ranges" in model.provenance:
        found.append("The model was fitted to no log: its draws cover ranges that we assume.")
    found += results.task.cautions
    found += [f"The fit warned: {caution}" for caution in model.diagnostics.get("cautions", ())]
    if days.dated and not days.held_out:
        found.append(
            f"The {' and '.join(days.dated)} cover too few days to hold any out, so the rules were tuned on the days "
            "on which they are tested, with other noise and draws."
        )
    return found


def too_short(results: Results) -> bool:
    return _settled_share(results) > MOST_SETTLED_SHARE


def outside_log(results: Results, agent: str) -> dict[str, str]:
    """Each way in which this agent is notably outside the log, and for how much of its time."""
    task, scores, found = results.task, results.rollouts[agent].scores, {}
    hours, ranges = task.settings.episode_hours, logged_ranges(task)
    if ranges and ENVELOPE_KPI in scores and (share := results.mean(agent, ENVELOPE_KPI) / hours) > NOTABLE_SHARE:
        found["a unit runs in conditions that the log doesn't cover"] = f"{share:.0%} of the time"
    for role, (low, high) in ranges.items():
        if role + HOURS in scores:
            share, farthest_k = results.mean(agent, role + HOURS) / hours, scores[role + FARTHEST].max()
            if share > NOTABLE_SHARE and farthest_k > NOTABLE_K:
                condition = f"{role} is outside the log's {low:.1f} to {high:.1f} °C"
                found[condition] = f"{share:.0%} of the time (by up to {farthest_k:.1f} K)"
    return found


def _extrapolations(results: Results) -> dict[str, str]:
    agents: dict[str, dict[str, list[str]]] = {}
    for name in results.rollouts:
        for condition, share in ({} if name in NO_CONTROLLERS else outside_log(results, name)).items():
            agents.setdefault(condition, {}).setdefault(share, []).append(name)
    return {
        condition: "; ".join(f"{share} under {', '.join(names)}" for share, names in shares.items())
        for condition, shares in agents.items()
    }


def _idle_advice(results: Results) -> str:
    task = results.task
    outside_k = results.mean(BASELINE, "violation_kh") / task.settings.episode_hours
    cause = (
        "The plant stays in its band by itself, so the band needs no control."
        if outside_k < IN_BAND_K
        else f"The plant is {outside_k:.1f} K outside its band on average, but running doesn't help or doesn't pay."
    )
    return f"{cause} Give bands the limits that you need: --set 'bands.{next(iter(task.bands))}=[LOW,HIGH]'."


def _length_advice(results: Results) -> str:
    share = _settled_share(results)
    # A slow store goes on filling in a longer episode, so scaling this one up gives only the least that may do.
    scaled_h = 24 * math.ceil(results.task.settings.episode_hours / 24 * share / MOST_SETTLED_SHARE)
    kind = "credit" if results.mean(BASELINE, "settlement_kwh") < 0 else "charge"
    return (
        f"This plant stores much heat for so short an episode: a {kind} of {share:.0%} of the thermostat's electricity "
        "is settled at the end, at the lowest price. These figures describe the time after a controller takes over. "
        f"For continuous running, pass --set episode_hours={max(scaled_h, results.usual_hours):.0f}."
    )


def _settled_share(results: Results) -> float:
    settled_kwh, used_kwh = (results.mean(BASELINE, score) for score in ("settlement_kwh", "settled_energy_kwh"))
    # Where a credit for stored heat outweighs all that was metered, the total is negative.
    return abs(settled_kwh / used_kwh) if abs(used_kwh) > 1e-9 else 0.0
