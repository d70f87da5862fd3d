"""Choose a structure from the log: where its rows lie in time, how far to trust it, and which parts it needs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from thermogym.calibration.inference.posterior import Calibration
from thermogym.calibration.inference.priors import NetworkPriors
from thermogym.calibration.timeline import Timeline
from thermogym.compiler.threads import side_by_side

# In log probability: a clear gain on the fitted windows, and one on held-out windows that is worth a part.
CLEAR_GAIN, HELD_OUT_GAIN = 3.0, 1.0
# Under a thermostat, a plant whose equipment is too weak forecasts long windows a little better than the true one. So
# the one-step errors are trusted unless the windows disagree, the long forecasts clearly suffer, or they are wild.
MOST_TRUSTED_MISFIT, MOST_TRUSTED_RMSE_RATIO, LEAST_TRUSTED_DOF = 2.5, 1.1, 3.0
NEGLIGIBLE_SHARE = 0.1  # of the readings' own spread


class Choice(NamedTuple):
    """`by_one_step` has every part, and trusts the one-step errors. `compared` has a row for each candidate."""

    best: Calibration
    by_one_step: Calibration
    compared: list[dict[str, Any]]


def choose(candidates: Sequence[NetworkPriors], timelines: Mapping[str, Timeline], hold_out: float) -> Choice:
    """Candidates come simplest first. The timelines place the same rows in different ways, the most usual first."""
    each_way = side_by_side(lambda rows: Calibration.of(candidates[-1], rows, hold_out, True), timelines.values())
    placed = dict(zip(timelines, each_way, strict=True))
    leader = min(placed.values(), key=lambda each: each.fit.potential)
    placed = {name: each.helped_by(leader) for name, each in placed.items()}
    tried = {f"Every part, with {name}": each for name, each in placed.items()}
    best, *others = placed.values()
    for other in others:
        best = other if _gain(other, best) > CLEAR_GAIN and other.held_out.score > best.held_out.score else best
    by_one_step = best
    wary = tried["Every part, with less weight on one-step errors"] = Calibration.of(
        best.priors, best.timeline, hold_out, False
    ).helped_by(best)
    best = best if _deserves_trust(best, wary) else wary
    for number, priors in reversed(list(enumerate(candidates[:-1], 1))):
        simpler = Calibration.of(priors, best.timeline, hold_out, best.trusted)
        tried[f"Simpler equations, number {number}"] = simpler
        best = best if _earns_its_place(best, simpler) else simpler
    for part in best.priors.parts():
        simpler = tried[f"{'Also without' if best.without else 'Without'} {part.name}"] = best.less(part)
        best = best if _earns_its_place(best, simpler) else simpler
    rows = [{"name": name, **each.held_out.errors, "chosen": each is best} for name, each in tried.items()]
    return Choice(best, by_one_step, rows)


def _deserves_trust(trusting: Calibration, wary: Calibration) -> bool:
    trusting_k, wary_k = (each.held_out.errors["rmse_k"] for each in (trusting, wary))
    spread_k = min(trusting.priors.spread[role] for role in trusting.timeline.readings)
    suffers = trusting_k > np.hypot(MOST_TRUSTED_RMSE_RATIO * wary_k, NEGLIGIBLE_SHARE * spread_k)
    return not suffers and trusting.tail_dof >= LEAST_TRUSTED_DOF and trusting.misfit <= MOST_TRUSTED_MISFIT


def _gain(one: Calibration, other: Calibration) -> float:
    return other.fit.potential - one.fit.potential


def _earns_its_place(richer: Calibration, simpler: Calibration) -> bool:
    """A few windows can favour either by chance, and a spare part costs less than a missing one."""
    return _gain(richer, simpler) > CLEAR_GAIN or richer.held_out.score - simpler.held_out.score > HELD_OUT_GAIN
