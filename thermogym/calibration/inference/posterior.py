"""From a timeline to posterior draws, choosing how far to trust each horizon. docs/calibration.md has the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.calibration.inference.landscape import Landscape
from thermogym.calibration.inference.likelihood import Scores, score_windows
from thermogym.calibration.inference.nuts import sample
from thermogym.calibration.inference.priors import Prior
from thermogym.calibration.inference.problem import Problem
from thermogym.calibration.inference.windows import Windows, cut_windows
from thermogym.calibration.timeline import Timeline
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value


class Evidence(NamedTuple):
    """All that the posterior depends on. A reading counts as its window's weight in observations."""

    problem: Problem
    windows: Windows
    weights: Value


READING_WEIGHT, OPEN_LOOP_WINDOW_WEIGHT = 0.05, 6.0
MOST_TRUSTED_MISFIT = 2.0
MOST_TRUSTED_RMSE_RATIO = 1.5
_TAIL = {"extra_tail_dof": Prior("log", 6, 1.0, "degrees of freedom of the errors, above 2")}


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


class Calibration:
    """A problem and a timeline. Making one finds the mode under both horizons.

    Each of `guesses` starts a search of its own, with these quantities so many prior spreads from their centres.
    """

    def __init__(
        self,
        problem: Problem,
        timeline: Timeline,
        guesses: Sequence[dict[str, float]] = ({},),
    ) -> None:
        self.problem, self.priors = problem, _priors(problem)
        filtered, mixed = cut_windows(timeline, open_loop=False), cut_windows(timeline, open_loop=True)
        if not (mixed.scored & mixed.open_loop).any() or not (mixed.scored & ~mixed.open_loop).any():
            raise InputError("Gaps cut the log into pieces too short to learn from. It needs several unbroken hours.")
        # The filtered sample stands for the whole log.
        reading_weight = min(READING_WEIGHT * filtered.scored.sum() / (mixed.scored & ~mixed.open_loop).sum(), 1.0)
        weights = np.where(mixed.open_loop, OPEN_LOOP_WINDOW_WEIGHT / mixed.lead.max(), reading_weight)
        with jax.enable_x64(True):
            self._exact = Evidence(problem, jax.device_put(filtered), np.ones_like(weights))
            self._both = Evidence(problem, jax.device_put(mixed), weights)
            firsts = (np.array([guess.get(name, 0.0) for name in self.priors]) for guess in guesses)
            modes = (_LANDSCAPE.mode(first, self._both) for first in firsts)
            self._mode: np.ndarray = min(modes, key=lambda z: _LANDSCAPE.at(z, self._both)[0])

    @property
    def best(self) -> dict[str, Value]:
        """The sampled quantities at the mode."""
        return _sampled(self.problem, np, self._mode)

    @property
    def as_guess(self) -> dict[str, float]:
        """The mode, as a start for a related problem."""
        return dict(zip(self.priors, self._mode, strict=True))

    @cached_property
    def _exact_mode(self) -> np.ndarray:
        # Two lags in series can swap places, which makes a second, lower mode. So search from the prior's centre too.
        modes = [_LANDSCAPE.mode(start, self._exact) for start in (self._mode, np.zeros_like(self._mode))]
        return min(modes, key=lambda z: _LANDSCAPE.at(z, self._exact)[0])

    def evidence_over(self, other: "Calibration") -> float:
        """How much higher the log posterior peaks than another problem's, under the likelihood that says least."""
        with jax.enable_x64(True):
            both, exact = (
                _LANDSCAPE.at(other._mode, other._both)[0] - _LANDSCAPE.at(self._mode, self._both)[0],
                _LANDSCAPE.at(other._exact_mode, other._exact)[0] - _LANDSCAPE.at(self._exact_mode, self._exact)[0],
            )
        return min(both, exact)

    def evidence_for(self, inputs: Sequence[str]) -> float:
        """How much the log posterior falls when these inputs are replaced by their means and all else is refitted.

        It uses the exact likelihood where the fit does, as the other would undersell a short log.
        """
        with jax.enable_x64(True):
            exact = self._chosen[0] is self._exact
            evidence, mode = (self._exact, self._exact_mode) if exact else (self._both, self._mode)
            windows = evidence.windows
            flat = {role: jnp.full_like(windows.inputs[role], windows.usual_inputs[role]) for role in inputs}
            blind = evidence._replace(windows=windows._replace(inputs={**windows.inputs, **flat}))
            without = _LANDSCAPE.at(_LANDSCAPE.mode(mode, blind), blind)[0]
            return without - _LANDSCAPE.at(mode, evidence)[0]

    def posterior(self, draws: int, seed: int, progress: bool) -> Posterior:
        with jax.enable_x64(True):
            evidence, mode, axes, method = self._chosen
            chains, divergences = sample(_LANDSCAPE, evidence, mode, axes, draws, seed, progress)
        z = np.moveaxis(chains, -1, 0)
        params = {name: np.broadcast_to(v, chains.shape[:2]) for name, v in _parameters(self.problem, np, z).items()}
        return Posterior(_sampled(self.problem, np, z), params, self.priors, method | {"divergences": divergences})

    @cached_property
    def _chosen(self) -> tuple[Evidence, np.ndarray, np.ndarray, dict[str, Any]]:
        """The exact likelihood where the log shows no sign against it; otherwise both horizons, tempered."""
        mode = self._exact_mode
        exact_k, both_k = (_LANDSCAPE.at(z, self._both)[2].open_loop_rmse_k for z in (mode, self._mode))
        axes, misfit = _axes_and_misfit(mode, self._exact)
        found = {"one_step_misfit": misfit, "one_step_rmse_ratio": float(exact_k / both_k)}
        if misfit <= MOST_TRUSTED_MISFIT and exact_k <= MOST_TRUSTED_RMSE_RATIO * both_k:
            return self._exact, mode, axes, {"likelihood": "exact"} | found
        evidence, mode = self._both, self._mode
        axes, tempering = _axes_and_misfit(mode, evidence)
        if tempering > 1:
            evidence = evidence._replace(weights=evidence.weights / tempering)
            mode = _LANDSCAPE.mode(mode, evidence)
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


def _priors(problem: Problem) -> dict[str, Prior]:
    return {**problem.priors, **_TAIL}


def _sampled(problem: Problem, xp: Namespace, z: Value) -> dict[str, Value]:
    return {name: prior.value(xp, z[i]) for i, (name, prior) in enumerate(_priors(problem).items())}


def _parameters(problem: Problem, xp: Namespace, z: Value) -> dict[str, Value]:
    sampled = _sampled(problem, xp, z)
    return problem.parameters(xp, sampled) | {"tail_dof": 2 + sampled["extra_tail_dof"]}


def _potential(z: Value, evidence: Evidence) -> tuple[Value, Scores]:
    problem, windows, weights = evidence
    params = _parameters(problem, jnp, z)
    scores = score_windows(problem, params, windows)
    return z @ z / 2 + problem.implausibility(jnp, params) - weights @ scores.log_likelihood, scores


_LANDSCAPE = Landscape(_potential)
