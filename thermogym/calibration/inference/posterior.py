"""From a timeline to posterior draws, choosing how far to trust each horizon."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.calibration.inference.landscape import Landscape, axes_of
from thermogym.calibration.inference.likelihood import Scores, score_windows
from thermogym.calibration.inference.nuts import sample
from thermogym.calibration.inference.priors import NetworkPriors, Part, Prior
from thermogym.calibration.inference.windows import Windows, cut_windows
from thermogym.calibration.timeline import Timeline
from thermogym.errors import InputError
from thermogym.physics import ThermalNetwork
from thermogym.physics.values import Value

# Neighbouring errors aren't independent, so a window's long forecast counts as this many observations. Its one-step
# errors count for little more, or a log with short rows would be fitted to little else.
WINDOW_WEIGHT, ONE_STEP_SHARE = 6.0, 1.5
MOST_TRUSTED_MISFIT, MOST_TRUSTED_RMSE_RATIO = 2.0, 1.02
FOLDS = 3
# A longer log's posterior is dearer to explore, but also rounder, so that shorter trajectories do.
LONG_LOG_POINTS = 15_000


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Evidence:
    """All that the posterior depends on. A reading counts as its window's weight in observations.

    The priors are taken apart, so that code compiled for their class and equations serves every log of one shape. It
    serves the equations without some of their parts too, as a coordinate is `held` unless that is NaN.
    """

    priors_class: type[NetworkPriors] = field(metadata={"static": True})
    equations: ThermalNetwork = field(metadata={"static": True})
    figures: list[Any]
    windows: Windows
    weights: Value
    held: Value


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
        evidence = replace(self.evidence, **jax.device_put(changes))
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
    """A candidate on a timeline, fitted to forecasts of `both` horizons. The last `hold_out` of each run is unseen."""

    priors: NetworkPriors
    timeline: Timeline
    hold_out: float
    both: Fit
    without: tuple[Part, ...] = ()

    @classmethod
    def of(cls, priors: NetworkPriors, timeline: Timeline, hold_out: float) -> "Calibration":
        equations, *figures = (getattr(priors, each.name) for each in fields(priors))
        data = jax.device_put(_both_horizons(timeline, hold_out) | {"figures": figures, "held": _held(priors, ())})
        firsts = [np.array([guess.get(name, 0.0) for name in priors.all_priors]) for guess in priors.guesses]
        return cls(priors, timeline, hold_out, Fit.found(Evidence(type(priors), equations, **data), firsts))

    def less(self, part: Part) -> "Calibration":
        without = (*self.without, part)
        return replace(self, without=without, both=self.both.again(held=_held(self.priors, without)))

    @property
    def equations(self) -> Any:
        """Without the parts that were left out."""
        return replace(self.priors.equations, **{k: v for part in self.without for k, v in part.without.items()})

    @cached_property
    def held_out(self) -> HeldOut:
        return self._cross_validated(self.both)

    def evidence_for(self, inputs: Sequence[str]) -> float:
        """How much the log posterior falls when these inputs are replaced by their means and all else is refitted.

        It scores every forecast one step ahead, as both horizons would undersell a short log.
        """
        windows = self._exact.evidence.windows
        flat = {role: np.full_like(windows.inputs[role], windows.usual_inputs[role]) for role in inputs}
        blind = self._exact.again(windows=windows._replace(inputs={**windows.inputs, **flat}))
        return blind.potential - self._exact.potential

    def posteriors(self, draws: int, seed: int, progress: bool) -> tuple[Posterior, Posterior]:
        """Given all the rows; and, with fewer draws, given those before the held-out end."""
        fit, method = self._trusted()
        best = np.where(np.isnan(fit.evidence.held), fit.mode, fit.evidence.held)
        decided = [name in self.priors.decided for name in self.priors.all_priors]
        earlier = fit.again(held=np.where(decided, best, fit.evidence.held))
        whole = _one_step(self.timeline, 0.0) if method["likelihood"] == "exact" else _both_horizons(self.timeline, 0.0)
        evidence = replace(earlier.evidence, windows=whole["windows"], weights=whole["weights"] / method["tempering"])
        depth = 5 if evidence.windows.scored.size < LONG_LOG_POINTS else 4
        found = sample(_LANDSCAPE, evidence, earlier.mode, earlier.axes, draws, seed, progress, earlier.evidence, depth)
        method |= {"divergences": found.divergences}
        return self._posterior(found.kept, evidence, method), self._posterior(found.early, evidence, method)

    @cached_property
    def _exact(self) -> Fit:
        return Fit.found(
            replace(self.both.evidence, **jax.device_put(_one_step(self.timeline, self.hold_out))), [self.both.mode]
        )

    def _cross_validated(self, fit: Fit) -> HeldOut:
        windows, weights = jax.device_get((self.both.evidence.windows, self.both.evidence.weights))
        log_likelihood, squares_k2 = np.zeros((2, len(weights)))
        for fold in range(FOLDS):
            seen = np.asarray(fit.evidence.windows.place) % FOLDS != fold
            mode, unseen = (
                fit.again(weights=seen * np.asarray(fit.evidence.weights)).mode,
                windows.place % FOLDS == fold,
            )
            scores = _LANDSCAPE.at(mode, self.both.evidence)[2]
            log_likelihood[unseen], squares_k2[unseen] = scores.log_likelihood[unseen], scores.squares_k2[unseen]
        counts, kinds = windows.scored.sum((0, 1)), {"rmse_k": windows.open_loop, "one_step_rmse_k": ~windows.open_loop}
        errors = {name: round(float(squares_k2 @ each / (counts @ each)) ** 0.5, 4) for name, each in kinds.items()}
        return HeldOut(float(weights @ log_likelihood), errors)

    def _trusted(self) -> tuple[Fit, dict[str, Any]]:
        """The exact likelihood where the log shows no sign against it; otherwise both horizons, tempered."""
        ratio = self._cross_validated(self._exact).errors["rmse_k"] / self.held_out.errors["rmse_k"]
        found = {"one_step_rmse_ratio": ratio}
        if ratio <= MOST_TRUSTED_RMSE_RATIO:
            fit, found["one_step_misfit"] = _with_misfit(self._exact)
            if found["one_step_misfit"] <= MOST_TRUSTED_MISFIT:
                return fit, {"likelihood": "exact", "tempering": 1.0} | found
        fit, misfit = _with_misfit(self.both)
        tempering = max(misfit, 1.0)
        fit = fit._replace(axes=fit.axes * tempering**0.5).again(weights=fit.evidence.weights / tempering)
        return fit, {"likelihood": "both horizons", "tempering": tempering} | found

    def _posterior(self, chains: np.ndarray, evidence: Evidence, method: dict[str, Any]) -> Posterior:
        """The quantities and parameters of `equations` at these coordinates."""
        names, free = list(self.priors.all_priors), np.isnan(evidence.held)
        priors = replace(self.priors, equations=self.equations)
        z = np.moveaxis(np.where(free, chains, evidence.held), -1, 0)[[names.index(each) for each in priors.all_priors]]
        sampled = {name: values for name, values in priors.sampled(np, z).items() if free[names.index(name)]}
        # A term of a pattern that was left out is zero, and a model needn't store it.
        absent = {f"{name}_w" for part in self.without for name, value in part.absent.items() if value == 0}
        params = {
            n: np.broadcast_to(v, z.shape[1:]) for n, v in priors.all_parameters(np, z).items() if n not in absent
        }
        return Posterior(sampled, params, {name: priors.all_priors[name] for name in sampled}, method)


def _one_step(timeline: Timeline, hold_out: float) -> dict[str, Any]:
    windows = cut_windows(timeline, False, hold_out)
    return {"windows": windows, "weights": np.ones(len(windows.place))}


def _both_horizons(timeline: Timeline, hold_out: float) -> dict[str, Any]:
    windows = cut_windows(timeline, True, hold_out)
    unaided, filtered = ((windows.scored & kind).sum() for kind in (windows.open_loop, ~windows.open_loop))
    if not unaided or not filtered:
        raise InputError("Gaps cut the log into pieces too short to learn from. It needs several unbroken hours.")
    # The filtered sample stands for the whole log.
    weights = WINDOW_WEIGHT / windows.lead.max() * np.where(windows.open_loop, 1.0, ONE_STEP_SHARE * unaided / filtered)
    return {"windows": windows, "weights": np.minimum(weights, 1.0)}


def _held(priors: NetworkPriors, without: Sequence[Part]) -> np.ndarray:
    absent = {name: value for part in without for name, value in part.absent.items()}
    return np.array(
        [prior.standardised(np.array(absent.get(name, np.nan))) for name, prior in priors.all_priors.items()]
    )


def _with_misfit(fit: Fit) -> tuple[Fit, float]:
    """The misfit is how much more the windows disagree than the likelihood's curvature says they should.

    It is the mean ratio of the sandwich variance to the naive one, over the directions that the log informs.
    """
    evidence, mode, axes = fit.evidence, fit.mode, _LANDSCAPE.axes(fit.mode, fit.evidence, fit.axes)
    here, *moved = (_LANDSCAPE.at(z, evidence)[2].log_likelihood for z in (mode, *(mode + axes.T / 10)))
    pulls = (10 * (np.array(moved) - here) * np.asarray(evidence.weights))[
        :, np.asarray(evidence.windows.scored).any(axis=(0, 1))
    ]
    informed = len(mode) - (axes**2).sum()
    return Fit(evidence, mode, axes), float(pulls.var(axis=1).sum() * pulls.shape[1] / max(informed, 1.0))


def _potential(z: Value, evidence: Evidence) -> tuple[Value, Scores]:
    priors = evidence.priors_class(evidence.equations, *evidence.figures)
    params = priors.all_parameters(jnp, jnp.where(jnp.isnan(evidence.held), z, evidence.held))
    scores = score_windows(priors, params, evidence.windows)
    return z @ z / 2 + priors.implausibility(jnp, params) - evidence.weights @ scores.log_likelihood, scores


_LANDSCAPE = Landscape(_potential)
