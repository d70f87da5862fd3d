"""From a timeline to posterior draws, choosing how far to trust each horizon."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from thermogym.calibration.inference.landscape import Landscape, axes_of
from thermogym.calibration.inference.likelihood import Likelihood, Scores
from thermogym.calibration.inference.priors import NetworkPriors, Part, Prior, Sum
from thermogym.calibration.inference.sampler import sample
from thermogym.calibration.inference.windows import FOLDS, cut_windows
from thermogym.calibration.timeline import Timeline
from thermogym.compiler.threads import side_by_side
from thermogym.errors import InputError

# Neighbouring errors aren't independent, so a window's long forecast counts as this many observations. Unless they are
# trusted, its one-step errors count for little more, or a log with short rows would be fitted to nothing else.
WINDOW_WEIGHT, ONE_STEP_SHARE = 6.0, 1.5
LONG_LOG_POINTS = 50_000
_NUDGE = 1e-3
# A search starts without heavy tails, or it would write off as outliers the rare events that it has yet to explain.
_LIGHT_TAILS = Part("heavy tails", {"extra_tail_dof": 50.0})


class Evidence(NamedTuple):
    """All that the posterior depends on. A reading counts as its window's weight in observations.

    It serves the equations without some of their parts too, as a coordinate is `held` unless that is NaN.
    """

    likelihood: Likelihood
    weights: np.ndarray
    held: np.ndarray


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


class Fit(NamedTuple):
    """A mode, and the posterior's axes there or nearby."""

    evidence: Evidence
    mode: np.ndarray
    axes: np.ndarray

    @classmethod
    def found(cls, evidence: Evidence, starts: Sequence[np.ndarray]) -> "Fit":
        mode = _LANDSCAPE.mode(starts, evidence)
        return cls(evidence, mode, _LANDSCAPE.rough_axes(mode, evidence))

    def again(self, **changes: Any) -> "Fit":
        """With these parts of the evidence changed."""
        evidence = self.evidence._replace(**changes)
        free = np.isnan(evidence.held)
        axes = axes_of(np.linalg.inv(self.axes @ self.axes.T) * np.outer(free, free))
        return Fit(evidence, *_LANDSCAPE.mode_near(self.mode * free, evidence, axes))

    @property
    def potential(self) -> float:
        return _LANDSCAPE.at(self.mode, self.evidence)[0]


class HeldOut(NamedTuple):
    """How well the windows are forecast by fits that never saw them. The score is the weighted log likelihood."""

    score: float
    errors: dict[str, float]


@dataclass(frozen=True)
class Calibration:
    """A candidate on a timeline, fitted to its forecasts. The last `hold_out` of each run is unseen.

    Where the one-step errors are `trusted`, each counts in full.
    """

    priors: NetworkPriors
    timeline: Timeline
    hold_out: float
    trusted: bool
    fit: Fit
    without: tuple[Part, ...] = ()

    @classmethod
    def of(cls, priors: NetworkPriors, timeline: Timeline, hold_out: float, trusted: bool) -> "Calibration":
        firsts = [np.array([guess.get(name, 0.0) for name in priors.all_priors]) for guess in priors.guesses]
        evidence = Evidence(*_weighted(priors, timeline, hold_out, trusted), _held(priors, [_LIGHT_TAILS]))
        fit = Fit.found(evidence, firsts)
        fit = fit.again(held=_held(priors, ()))
        return cls(priors, timeline, hold_out, trusted, fit)

    def helped_by(self, other: "Calibration") -> "Calibration":
        """Itself, unless a search from the other's mode finds a better one."""
        found = other.fit.again(likelihood=self.fit.evidence.likelihood, weights=self.fit.evidence.weights)
        return replace(self, fit=found) if found.potential < self.fit.potential - 1 else self

    def less(self, part: Part) -> "Calibration":
        without = (*self.without, part)
        return replace(self, without=without, fit=self.fit.again(held=_held(self.priors, without)))

    @property
    def equations(self) -> Any:
        """Without the parts that were left out."""
        fields = {name: value for part in self.without for name, value in part.without.items()}
        return replace(self.priors.equations, **fields)  # type: ignore[type-var]

    @property
    def tail_dof(self) -> float:
        return float(self.priors.all_parameters(np, self.fit.mode)["tail_dof"])

    @cached_property
    def held_out(self) -> HeldOut:
        likelihood, weights, _ = self.fit.evidence
        windows = likelihood.windows

        def unseen_scores(fold: int) -> np.ndarray:
            mode = self.fit.again(weights=weights * (windows.fold != fold)).mode
            return np.where(windows.fold == fold, _LANDSCAPE.at(mode, self.fit.evidence)[2], 0.0)

        log_likelihood, squares_k2 = np.sum(side_by_side(unseen_scores, range(FOLDS)), axis=0)
        counts, kinds = windows.scored.sum((0, 1)), {"rmse_k": windows.open_loop, "one_step_rmse_k": ~windows.open_loop}
        errors = {name: round(float(squares_k2 @ each / (counts @ each)) ** 0.5, 4) for name, each in kinds.items()}
        return HeldOut(float(weights @ log_likelihood), errors)

    @cached_property
    def misfit(self) -> float:
        """How much more the windows disagree than the likelihood's curvature says they should.

        It is the mean ratio of the sandwich variance to the naive one, over the directions that the log informs.
        """
        evidence, mode, axes = self.fit.evidence, self.fit.mode, self._axes
        here, *moved = (Scores(*_LANDSCAPE.at(z, evidence)[2]).log_likelihood for z in (mode, *(mode + axes.T / 10)))
        pulls = 10 * (np.array(moved) - here) * evidence.weights
        pulls = pulls[:, evidence.likelihood.windows.scored.any(axis=(0, 1))]
        informed = len(mode) - (axes**2).sum()
        return float(pulls.var(axis=1).sum() * pulls.shape[1] / max(informed, 1.0))

    def evidence_for(self, inputs: Sequence[str]) -> float:
        """How much the log posterior falls when these inputs are replaced by their means and all else is refitted."""
        windows = self.fit.evidence.likelihood.windows
        flat = {role: np.full_like(windows.inputs[role], windows.usual_inputs[role]) for role in inputs}
        blind = self.fit.again(likelihood=Likelihood(self.priors, windows._replace(inputs={**windows.inputs, **flat})))
        return blind.potential - self.fit.potential

    def posteriors(self, draws: int, seed: int, progress: bool) -> tuple[Posterior, Posterior]:
        """Given all the rows; and, with fewer draws, given those before the held-out end. Any misfit widens both.

        The chains run on the equations without the parts that were left out, and on the coordinates that are free.
        """
        tempering, (evidence, mode, _) = max(self.misfit, 1.0), self.fit
        names, priors = list(self.priors.all_priors), replace(self.priors, equations=self.equations)
        held = np.where(np.isin(names, self.priors.decided) & np.isnan(evidence.held), mode, evidence.held)
        start = Fit(evidence, mode, self._axes * tempering**0.5).again(held=held, weights=evidence.weights / tempering)
        kept = [names.index(name) for name in priors.all_priors]
        held, free = held[kept], np.isnan(held[kept])
        logs = {name for name, prior in compress(priors.all_priors.items(), free) if prior.scale == "log"}
        sums = [[term for term in terms if term.keys() <= logs] for terms in priors.sums()]
        sums = [terms for terms in sums if len(terms) > 1]

        def evidence_without(end: float) -> Evidence:
            likelihood, weights = _weighted(priors, self.timeline, end, self.trusted, sums)
            return Evidence(likelihood, weights / tempering, held)

        earlier, whole = evidence_without(self.hold_out), evidence_without(0.0)
        nearby = start.mode[kept, None] + _NUDGE * np.pad(start.axes[kept], ((0, 0), (1, 0)))
        mode, moved = np.hsplit(np.array(priors.bent(np, nearby, sums, -1))[free], [1])
        axes = np.linalg.cholesky((moved - mode) @ (moved - mode).T) / _NUDGE
        found = sample(_ON_THE_FREE, whole, mode[:, 0], axes, draws, seed, progress, earlier, _path_steps(whole))
        likelihood = "exact" if self.trusted else "both horizons"
        method = {"likelihood": likelihood, "tempering": tempering, "divergences": found.divergences}
        return self._posterior(found.kept, whole, method), self._posterior(found.early, whole, method)

    @cached_property
    def _axes(self) -> np.ndarray:
        return _LANDSCAPE.axes(self.fit.mode, self.fit.evidence, self.fit.axes)

    def _posterior(self, chains: np.ndarray, evidence: Evidence, method: dict[str, Any]) -> Posterior:
        """The quantities and parameters at these free coordinates."""
        priors, free = evidence.likelihood.priors, np.isnan(evidence.held)
        z = np.tile(evidence.held[:, None, None], (1, *chains.shape[:2]))
        z[free] = np.moveaxis(chains, -1, 0)
        z = np.array(priors.bent(np, z, evidence.likelihood.sums))
        sampled = dict(compress(priors.sampled(np, z).items(), free))
        # A term of a pattern that was left out is zero, and a model needn't store it.
        absent = {f"{name}_w" for part in self.without for name, value in part.absent.items() if value == 0}
        params = {
            n: np.broadcast_to(v, z.shape[1:]) for n, v in priors.all_parameters(np, z).items() if n not in absent
        }
        return Posterior(sampled, params, {name: priors.all_priors[name] for name in sampled}, method)


def _path_steps(evidence: Evidence) -> int:
    """A longer log's posterior is dearer to explore, but also rounder, so that shorter trajectories do."""
    return 21 if evidence.likelihood.windows.scored.size < LONG_LOG_POINTS else 12


def _weighted(
    priors: NetworkPriors, timeline: Timeline, hold_out: float, trusted: bool, sums: Sequence[Sum] = ()
) -> tuple[Likelihood, np.ndarray]:
    windows = cut_windows(timeline, hold_out)
    unaided, filtered = ((windows.scored & kind).sum() for kind in (windows.open_loop, ~windows.open_loop))
    if not unaided or not filtered:
        raise InputError("Gaps cut the log into pieces too short to learn from. It needs several unbroken hours.")
    far = WINDOW_WEIGHT / windows.lead.max()
    # The filtered sample stands for the whole log.
    near = 1.0 if trusted else min(ONE_STEP_SHARE * far * unaided / filtered, 1.0)
    return Likelihood(priors, windows, sums), np.where(windows.open_loop, far, near)


def _held(priors: NetworkPriors, without: Sequence[Part]) -> np.ndarray:
    absent = {name: value for part in without for name, value in part.absent.items()}
    return np.array(
        [prior.standardised(np.array(absent.get(name, np.nan))) for name, prior in priors.all_priors.items()]
    )


def _potential(z: np.ndarray, evidence: Evidence) -> tuple[float, np.ndarray, np.ndarray]:
    free = np.isnan(evidence.held)
    misfit, slope, scores = evidence.likelihood.at(np.where(free, z, evidence.held), evidence.weights)
    return z.dot(z) / 2 + misfit, z + free * slope, scores


def _potential_of_the_free(z: np.ndarray, evidence: Evidence) -> tuple[float, np.ndarray, None]:
    free, every = np.isnan(evidence.held), evidence.held.copy()
    every[free] = z
    misfit, slope, _ = evidence.likelihood.at(every, evidence.weights)
    return z.dot(z) / 2 + misfit, z + slope[free], None


_LANDSCAPE, _ON_THE_FREE = Landscape(_potential), Landscape(_potential_of_the_free)
