"""From a timeline to posterior draws, choosing how far to trust each horizon. docs/calibration.md has the reasons."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.model_zoo.calibration.landscape import Landscape
from thermogym.model_zoo.calibration.likelihood import Scores, cut_windows, score_windows
from thermogym.model_zoo.calibration.nuts import sample
from thermogym.model_zoo.calibration.priors import Prior
from thermogym.model_zoo.calibration.problem import Problem
from thermogym.model_zoo.timeline import Timeline
from thermogym.physics.values import Namespace, Value


class Weights(NamedTuple):
    """What counts as one observation: `one_step` for each reading, and `open_loop` for each window."""

    one_step: float
    open_loop: float


EXACT, BOTH_HORIZONS = Weights(1.0, 0.0), Weights(0.05, 6.0)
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


class Calibration:
    """A problem and a timeline. Making one finds the mode under both horizons; `start` may say where to look."""

    def __init__(self, problem: Problem, timeline: Timeline, start: "Calibration | None" = None) -> None:
        self.problem, self.priors = problem, _priors(problem)
        near = dict(zip(start.priors, start._mode, strict=True)) if start else {}
        with jax.enable_x64(True):
            self._windows = jax.device_put(cut_windows(timeline))
            self._mode: np.ndarray = self._mode_under(
                BOTH_HORIZONS, np.array([near.get(name, 0.0) for name in self.priors])
            )

    @property
    def best(self) -> dict[str, Value]:
        """The sampled quantities at the mode."""
        return _sampled(self.problem, np, self._mode)

    def evidence_for(self, inputs: Sequence[str]) -> float:
        """How much the log posterior falls when these inputs are replaced by their means and all else is refitted."""
        windows = self._windows
        with jax.enable_x64(True):
            flat = {role: jnp.full_like(windows.inputs[role], windows.usual_inputs[role]) for role in inputs}
            blind = self.problem, windows._replace(inputs={**windows.inputs, **flat}), BOTH_HORIZONS
            without = _LANDSCAPE.at(_LANDSCAPE.mode(self._mode, blind), blind)[0]
            return without - _LANDSCAPE.at(self._mode, self._data(BOTH_HORIZONS))[0]

    def posterior(self, draws: int, seed: int, progress: bool) -> Posterior:
        with jax.enable_x64(True):
            weights, mode, method = self._choose_weights()
            data = self._data(weights)
            axes = _LANDSCAPE.axes(mode, data)
            chains, divergences = sample(_LANDSCAPE, data, mode, axes, draws, seed, progress)
        z = np.moveaxis(chains, -1, 0)
        params = {name: np.broadcast_to(v, chains.shape[:2]) for name, v in _parameters(self.problem, np, z).items()}
        return Posterior(
            _sampled(self.problem, np, z),
            params,
            self.priors,
            method | weights._asdict() | {"divergences": divergences},
        )

    def _choose_weights(self) -> tuple[Weights, np.ndarray, dict[str, Any]]:
        """The exact likelihood where the log shows no sign against it; otherwise both horizons, tempered."""
        mode = self._mode_under(EXACT, self._mode)
        ratio = float(self._scores(mode).open_loop_rmse_k / self._scores(self._mode).open_loop_rmse_k)
        misfit = self._misfit(EXACT, mode)
        found = {"one_step_misfit": misfit, "one_step_rmse_ratio": ratio}
        if misfit <= MOST_TRUSTED_MISFIT and ratio <= MOST_TRUSTED_RMSE_RATIO:
            return EXACT, mode, {"likelihood": "exact"} | found
        tempering = max(self._misfit(BOTH_HORIZONS, self._mode), 1.0)
        weights = Weights(*(weight / tempering for weight in BOTH_HORIZONS))
        return weights, self._mode_under(weights, self._mode), {"likelihood": "both horizons"} | found

    def _misfit(self, weights: Weights, mode: np.ndarray) -> float:
        """How much more the windows disagree about the parameters than the likelihood's curvature says they should.

        It is the mean ratio of the sandwich variance to the naive one, over the directions that the log informs.
        """
        axes = _LANDSCAPE.axes(mode, self._data(weights))
        changes = [jax.tree.map(np.subtract, self._scores(mode + a / 2), self._scores(mode - a / 2)) for a in axes.T]
        pulls = np.array([weights.one_step * c.one_step + weights.open_loop * c.open_loop for c in changes])
        pulls = pulls[:, np.asarray(self._windows.scored).any(axis=(0, 1, 2))]
        informed = len(mode) - (axes**2).sum()
        return float(pulls.var(axis=1, ddof=1).sum() * pulls.shape[1] / max(informed, 1.0))

    def _data(self, weights: Weights) -> Any:
        return self.problem, self._windows, weights

    def _mode_under(self, weights: Weights, start: np.ndarray) -> np.ndarray:
        return _LANDSCAPE.mode(start, self._data(weights))

    def _scores(self, z: np.ndarray) -> Scores:
        return _LANDSCAPE.at(z, self._data(EXACT))[2]


def _priors(problem: Problem) -> dict[str, Prior]:
    return {**problem.priors, **_TAIL}


def _sampled(problem: Problem, xp: Namespace, z: Value) -> dict[str, Value]:
    return {name: prior.value(xp, z[i]) for i, (name, prior) in enumerate(_priors(problem).items())}


def _parameters(problem: Problem, xp: Namespace, z: Value) -> dict[str, Value]:
    sampled = _sampled(problem, xp, z)
    return problem.parameters(xp, sampled) | {"tail_dof": 2 + sampled["extra_tail_dof"]}


def _potential(z: Value, data: Any) -> tuple[Value, Scores]:
    problem, windows, weights = data
    params = _parameters(problem, jnp, z)
    scores = score_windows(problem, params, windows)
    fit = weights.one_step * scores.one_step.sum() + weights.open_loop * scores.open_loop.sum()
    return z @ z / 2 + problem.implausibility(jnp, params) - fit, scores


_LANDSCAPE = Landscape(_potential)
