"""From a timeline to posterior draws, choosing how far to trust each horizon."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.calibration.inference.landscape import Landscape
from thermogym.calibration.inference.likelihood import Scores, score_windows
from thermogym.calibration.inference.nuts import sample
from thermogym.calibration.inference.priors import NetworkPriors, Prior
from thermogym.calibration.inference.windows import Windows, cut_windows
from thermogym.calibration.timeline import Timeline
from thermogym.errors import InputError
from thermogym.physics import ThermalNetwork
from thermogym.physics.values import Value


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Evidence:
    """All that the posterior depends on. A reading counts as its window's weight in observations.

    The priors are taken apart, so that code compiled for their class and equations serves every log of one shape.
    """

    priors_class: type[NetworkPriors] = field(metadata={"static": True})
    equations: ThermalNetwork = field(metadata={"static": True})
    figures: list[Any]
    windows: Windows
    weights: Value


READING_WEIGHT, OPEN_LOOP_WINDOW_WEIGHT = 0.05, 6.0
MOST_TRUSTED_MISFIT = 2.0
MOST_TRUSTED_RMSE_RATIO = 1.5
LEAST_EVIDENCE_FOR_MORE = 5.0


@dataclass(frozen=True)
class Posterior:
    """Each array is `[chain, draw]`."""

    sampled: dict[str, np.ndarray]
    params: dict[str, np.ndarray]
    priors: dict[str, Prior] = field(default_factory=dict)
    method: dict[str, Any] = field(default_factory=dict)

    def pooled(self, draws: int) -> dict[str, np.ndarray]:
        """So many draws of each parameter, from the chains in turn."""
        return {name: chains.T.ravel()[:draws] for name, chains in self.params.items()}


def best_of(candidates: Sequence[NetworkPriors], timelines: Sequence[Timeline], step_s: float) -> "Calibration":
    """Of candidates listed simplest first, the simplest that no richer one clearly beats.

    The timelines place the same rows in different ways. The first is kept unless another clearly fits better.
    """
    richest = candidates[-1]
    best = Calibration(richest, timelines[0], richest.guesses)
    for timeline in timelines[1:]:
        other = Calibration(richest, timeline, [best.as_guess, {}])
        best = other if other.evidence_over(best) > LEAST_EVIDENCE_FOR_MORE else best
    for priors in reversed(candidates[:-1]):
        simpler = Calibration(priors, best.timeline, [best.as_guess, *priors.guesses])
        needed = best.priors.is_needed(best.priors.sampled(np, best.mode), step_s)
        best = best if needed and best.evidence_over(simpler) > LEAST_EVIDENCE_FOR_MORE else simpler
    return best


class Calibration:
    """A candidate on a timeline. Making one finds the `mode` under both horizons, by a search from each guess."""

    def __init__(self, priors: NetworkPriors, timeline: Timeline, guesses: Sequence[dict[str, float]]) -> None:
        self.priors, (equations, *figures) = priors, (getattr(priors, each.name) for each in fields(priors))
        self.timeline = timeline
        filtered, mixed = cut_windows(timeline, open_loop=False), cut_windows(timeline, open_loop=True)
        if not (mixed.scored & mixed.open_loop).any() or not (mixed.scored & ~mixed.open_loop).any():
            raise InputError("Gaps cut the log into pieces too short to learn from. It needs several unbroken hours.")
        # The filtered sample stands for the whole log.
        reading_weight = min(READING_WEIGHT * filtered.scored.sum() / (mixed.scored & ~mixed.open_loop).sum(), 1.0)
        weights = np.where(mixed.open_loop, OPEN_LOOP_WINDOW_WEIGHT / mixed.lead.max(), reading_weight)
        with jax.enable_x64(True):
            self._exact = Evidence(type(priors), equations, figures, jax.device_put(filtered), np.ones_like(weights))
            self._both = Evidence(type(priors), equations, figures, jax.device_put(mixed), weights)
            firsts = [np.array([guess.get(name, 0.0) for name in priors.all_priors]) for guess in guesses]
            self.mode = _LANDSCAPE.mode(firsts, self._both)

    @property
    def as_guess(self) -> dict[str, float]:
        return dict(zip(self.priors.all_priors, self.mode, strict=True))

    @cached_property
    def _exact_mode(self) -> np.ndarray:
        # Two lags in series can swap places, which makes a second, lower mode. So search from the prior's centre too.
        return _LANDSCAPE.mode([self.mode, np.zeros_like(self.mode)], self._exact)

    def evidence_over(self, other: "Calibration") -> float:
        """How much higher the log posterior peaks than another candidate's, under the likelihood that says least."""
        with jax.enable_x64(True):
            both, exact = (
                _LANDSCAPE.at(other.mode, other._both)[0] - _LANDSCAPE.at(self.mode, self._both)[0],
                _LANDSCAPE.at(other._exact_mode, other._exact)[0] - _LANDSCAPE.at(self._exact_mode, self._exact)[0],
            )
        return min(both, exact)

    def evidence_for(self, inputs: Sequence[str]) -> float:
        """How much the log posterior falls when these inputs are replaced by their means and all else is refitted.

        It uses the exact likelihood where the fit does, as the other would undersell a short log.
        """
        with jax.enable_x64(True):
            exact = self._chosen[0] is self._exact
            evidence, mode = (self._exact, self._exact_mode) if exact else (self._both, self.mode)
            windows = evidence.windows
            flat = {role: jnp.full_like(windows.inputs[role], windows.usual_inputs[role]) for role in inputs}
            blind = replace(evidence, windows=windows._replace(inputs={**windows.inputs, **flat}))
            without = _LANDSCAPE.at(_LANDSCAPE.mode([mode], blind), blind)[0]
            return without - _LANDSCAPE.at(mode, evidence)[0]

    def posterior(self, draws: int, seed: int, progress: bool) -> Posterior:
        with jax.enable_x64(True):
            evidence, mode, axes, method = self._chosen
            chains, divergences = sample(_LANDSCAPE, evidence, mode, axes, draws, seed, progress)
        priors, z = self.priors, np.moveaxis(chains, -1, 0)
        params = {name: np.broadcast_to(value, z.shape[1:]) for name, value in priors.all_parameters(np, z).items()}
        return Posterior(priors.sampled(np, z), params, priors.all_priors, method | {"divergences": divergences})

    @cached_property
    def _chosen(self) -> tuple[Evidence, np.ndarray, np.ndarray, dict[str, Any]]:
        """The exact likelihood where the log shows no sign against it; otherwise both horizons, tempered."""
        mode = self._exact_mode
        exact_k, both_k = (_LANDSCAPE.at(z, self._both)[2].open_loop_rmse_k for z in (mode, self.mode))
        axes, misfit = _axes_and_misfit(mode, self._exact)
        found = {"one_step_misfit": misfit, "one_step_rmse_ratio": float(exact_k / both_k)}
        if misfit <= MOST_TRUSTED_MISFIT and exact_k <= MOST_TRUSTED_RMSE_RATIO * both_k:
            return self._exact, mode, axes, {"likelihood": "exact"} | found
        evidence, mode = self._both, self.mode
        axes, tempering = _axes_and_misfit(mode, evidence)
        if tempering > 1:
            evidence = replace(evidence, weights=evidence.weights / tempering)
            mode = _LANDSCAPE.mode([mode], evidence)
            axes = _LANDSCAPE.axes(mode, evidence)
        return evidence, mode, axes, {"likelihood": "both horizons", "tempering": max(tempering, 1.0)} | found


def _axes_and_misfit(mode: np.ndarray, evidence: Evidence) -> tuple[np.ndarray, float]:
    """The misfit is how much more the windows disagree than the likelihood's curvature says they should.

    It is the mean ratio of the sandwich variance to the naive one, over the directions that the log informs.
    """
    axes = _LANDSCAPE.axes(mode, evidence)
    here, *moved = (_LANDSCAPE.at(z, evidence)[2].log_likelihood for z in (mode, *(mode + axes.T / 10)))
    pulls = (10 * (np.array(moved) - here) * evidence.weights)[:, np.asarray(evidence.windows.scored).any(axis=(0, 1))]
    informed = len(mode) - (axes**2).sum()
    return axes, float(pulls.var(axis=1).sum() * pulls.shape[1] / max(informed, 1.0))


def _potential(z: Value, evidence: Evidence) -> tuple[Value, Scores]:
    priors = evidence.priors_class(evidence.equations, *evidence.figures)
    params = priors.all_parameters(jnp, z)
    scores = score_windows(priors, params, evidence.windows)
    return z @ z / 2 + priors.implausibility(jnp, params) - evidence.weights @ scores.log_likelihood, scores


_LANDSCAPE = Landscape(_potential)
