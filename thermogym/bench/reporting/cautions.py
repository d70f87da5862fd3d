"""What a reader must know before quoting a saving."""

import math

import numpy as np

from thermogym.bench.results import Results
from thermogym.bench.running.entrants import BASELINE
from thermogym.bench.running.extrapolation import ENVELOPE_KPI, FARTHEST, HOURS, logged_ranges
from thermogym.tasks.settlement import MOST_SETTLED_SHARE

ASSUMED_POWER = "This model's power is assumed, not measured, and every saving rests on it."
NOMINAL_POWER = "The log had no power, so electricity is known only in percent. For kWh, fit again with --rated-power."
FEW_DAYS = "The test days are too few to tell how other days would turn out. Give a longer series of dates."
FEW_EPISODES = 30
NOTABLE_SHARE, NOTABLE_K = 0.05, 0.5
# They leave every range, and nobody quotes them.
NO_CONTROLLERS = ("random", "off")
# A thermostat that is this near its band on average is as good as in it.
IN_BAND_K = 0.1


def cautions(results: Results) -> list[str]:
    """Sentences on all that makes the savings less sure than their intervals say."""
    model, days = results.task.model, results.task.clock.days
    found = (
        [_idle_advice(results)] if results.baseline_idles else [_length_advice(results)] if too_short(results) else []
    )
    for name in results.rollouts:
        if results.entries[name].trained_here:
            found.append(f"{name} was trained for this run, with default settings. To keep one, use `thermogym train`.")
        if name not in NO_CONTROLLERS and (ways := outside_log(results, name)):
            found.append(f"The result of {name} is an extrapolation: {'; '.join(ways)}.")
    applies = {
        ASSUMED_POWER: model.task["power"] == "assumed",
        FEW_DAYS: results.too_few_days,
        NOMINAL_POWER: results.nominal_power,
        "The model was fitted to no log: its draws cover ranges that we assume.": "assumed_ranges" in model.provenance,
        "The model was fitted to a simulated log, so it describes no real appliance.": model.provenance["simulated"],
        f"With fewer than {FEW_EPISODES} episodes, the intervals are too narrow.": len(results.seeds) < FEW_EPISODES,
    }
    found += [*filter(applies.get, applies), *results.task.cautions, *_unequal_terms(results)]
    found += [f"The fit warned: {caution}" for caution in model.diagnostics.get("cautions", ())]
    if days.dated and not days.held_out:
        found.append(
            f"The {' and '.join(days.dated)} cover too few days to hold any out, so the rules were tuned on their test "
            "days. A learner given as an object or a factory can't be checked: it scores too well if it met them."
        )
    return found


def _unequal_terms(results: Results) -> list[str]:
    found = []
    if results.design_task and (bands := results.design_task.bands) != results.task.bands:
        aimed = " and ".join(f"{role} within {low:g} to {high:g} °C" for role, (low, high) in bands.items())
        found.append(
            f"Agents aimed for the design model's {aimed}, but were scored on other bands. Set bands for both models."
        )
    if results.design_model not in (None, results.model):
        met = [name for name, entry in results.entries.items() if results.model in entry.trained_on]
        found += [f"{name} was trained on the model that scores it, so its result shows no transfer." for name in met]
    if results.wrappers:
        found.append("The rules were tuned without the wrappers, so an agent that learnt behind them has an advantage.")
    if names := ", ".join(name for name, changes_spaces in results.wrappers if changes_spaces):
        found.append(f"thermogym's own agents ran without {names}, as they can't read a space that it has changed.")
    return found


def too_short(results: Results) -> bool:
    return _settled_share(results) > MOST_SETTLED_SHARE


def outside_log(results: Results, agent: str) -> list[str]:
    """Each way in which this agent is notably outside the log, and for how much of its time."""
    scores, ways = results.rollouts[agent].scores, []
    hours, ranges = results.task.settings.episode_hours, logged_ranges(results.task)
    if ranges and ENVELOPE_KPI in scores and (share := scores[ENVELOPE_KPI].mean() / hours) > NOTABLE_SHARE:
        ways.append(f"for {share:.0%} of the time, it runs in conditions that the log doesn't cover")
    for role, (low, high) in ranges.items():
        share, farthest_k = np.mean(scores.get(role + HOURS, 0)) / hours, np.max(scores.get(role + FARTHEST, 0))
        if share > NOTABLE_SHARE and farthest_k > NOTABLE_K:
            logged = f"the log's {low:.1f} to {high:.1f} °C"
            ways.append(f"for {share:.0%} of the time, {role} is up to {farthest_k:.1f} K outside {logged}")
    return ways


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
        f"The episodes are too short for this plant: the heat that it stores in one is worth a {kind} of {share:.0%} "
        f"of the thermostat's electricity. Pass --set episode_hours={max(scaled_h, results.usual_hours):.0f}."
    )


def _settled_share(results: Results) -> float:
    settled_kwh, used_kwh = (results.mean(BASELINE, score) for score in ("settlement_kwh", "settled_energy_kwh"))
    # Where a credit for stored heat outweighs all that was metered, the total is negative.
    return abs(settled_kwh / used_kwh) if abs(used_kwh) > 1e-9 else 0.0
