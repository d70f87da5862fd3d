"""Choose a structure from the log: where its rows lie in time, which equations, and which of their parts."""

from collections.abc import Mapping, Sequence
from typing import Any

from thermogym.calibration.inference.posterior import Calibration
from thermogym.calibration.inference.priors import NetworkPriors
from thermogym.calibration.timeline import Timeline

# In log probability: a clear gain on the fitted windows, and one on held-out windows that is worth a part.
CLEAR_GAIN, HELD_OUT_GAIN = 3.0, 1.0


def choose(
    candidates: Sequence[NetworkPriors], timelines: Mapping[str, Timeline], hold_out: float
) -> tuple[Calibration, list[dict[str, Any]]]:
    """The best fit, and a row for each that was compared.

    Candidates come simplest first. The timelines place the same rows in different ways, the most usual first.
    """
    tried = {name: Calibration.of(candidates[-1], timeline, hold_out) for name, timeline in timelines.items()}
    best, *others = tried.values()
    for other in others:
        best = other if best.both.potential - other.both.potential > CLEAR_GAIN else best
    tried = {f"Every part, with {name}": each for name, each in tried.items()}
    for number, priors in reversed(list(enumerate(candidates[:-1], 1))):
        simpler = tried[f"Simpler equations, number {number}"] = Calibration.of(priors, best.timeline, hold_out)
        best = best if _earns_its_place(best, simpler) else simpler
    for part in best.priors.parts():
        simpler = best.less(part)
        tried[f"{'Also without' if best.without else 'Without'} {part.name}"] = simpler
        best = best if _earns_its_place(best, simpler) else simpler
    return best, [{"name": name, **each.held_out.errors, "chosen": each is best} for name, each in tried.items()]


def _earns_its_place(richer: Calibration, simpler: Calibration) -> bool:
    """A few windows can favour either by chance, and a spare part costs less than a missing one."""
    gain = simpler.both.potential - richer.both.potential
    return gain > CLEAR_GAIN or richer.held_out.score - simpler.held_out.score > HELD_OUT_GAIN
