"""The posterior of a DX unit's curve, where each run has an offset and slopes of its own about that curve.

Given the five sizes in `PRIORS`, everything is normal. So the runs' deviations and the coefficients are integrated out
in closed form, the sizes are found by importance sampling, and the coefficients are drawn exactly. A curve can absorb
the offsets of a few runs, and the integral knows that small residuals are then no evidence of small offsets.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special, stats

from thermogym.calibration.inference.priors import Prior
from thermogym.data.logs.times import usual_step
from thermogym.plants.dx.fit import curves

MOST_BLOCKS = 3000
_LONGEST_BLOCK_S, _WANTED_BLOCKS = 1800.0, 30
_UNRELATED_GAP = 1e6
_LEAST_ERROR_SHARE, _HIGHEST_Z = 1e-4, 5.0
_TRIALS, _MOST_ROUNDS, _LEAST_EFFECTIVE_SHARE = 300, 30, 0.2

# Outputs are shares of their mean here, and inputs are in spans. A span is a change that moves an output by up to 30%.
_CONDITION_SPANS = {"indoor_temp": 8.0, "indoor_humidity_ratio": 0.008, "outdoor_temp": 12.0}
_SPAN_SHARE = 0.3
# A coil follows the changes within a run only in part, so slopes seen there may miss the steady ones by this much.
_UNSTEADY_SLOPE, _UNSTEADY_SHARE_OF_CURVATURE = 0.06, 0.5
PRIORS = {
    "block_correlation": Prior("logit", 0.5, 2.0, "the correlation of one block's error with the next"),
    "block_error_share": Prior("log", 0.01, 1.0, "a block's own error, as a share of the output"),
    "run_offset_share": Prior("log", 0.015, 0.7, "the spread of whole runs about the curve, as a share of the output"),
    "run_slope_share": Prior("log", 0.04, 0.5, "the spread of the runs' slopes, as a share of the output per span"),
    "curvature_share": Prior("log", 0.03, 1.0, "the usual size of a square or product, as a share of the output"),
}


class CurvePosterior(NamedTuple):
    """`coefficients` is `[draw, term]`, and each of the `sizes` is `[draw]`.

    A reading in a new run differs from the curve by the noise and offset in `scatter`, and by each input's slope.
    """

    coefficients: np.ndarray
    sizes: dict[str, np.ndarray]
    prior_mean: np.ndarray
    prior_sd: np.ndarray
    blocks: int
    scatter: dict[str, float]
    run_slope_sds: dict[str, float]


def block_length_s(rows: pd.DataFrame) -> float:
    """Up to half an hour, so that the coil's lag behind its inputs averages out."""
    step_s = max(usual_step(rows["time"][rows["run"] == rows["run"].mode()[0]]).total_seconds(), 1e-3)
    running_s = step_s * len(rows)
    return max(min(running_s / _WANTED_BLOCKS, _LONGEST_BLOCK_S), running_s / MOST_BLOCKS, step_s)


def sample_curve(
    rows: pd.DataFrame,
    output: str,
    terms: Sequence[curves.Term],
    centres: Mapping[str, float],
    block_s: float | None,
    draws: int,
    rng: np.random.Generator,
) -> CurvePosterior:
    """`terms` start with the constant and the linear ones. Without `block_s`, rows are steady points."""
    if block_s is None:
        rows = rows.sample(min(len(rows), MOST_BLOCKS), random_state=rng).sort_index()
    spans = {name: _CONDITION_SPANS.get(name, _SPAN_SHARE * centre) for name, centre in centres.items()}
    scales = np.array([math.prod(map(spans.__getitem__, term)) for term in terms])
    usual_w, order = rows[output].mean(), np.array([len(term) for term in terms])
    table, excess = curves.design(rows, terms, centres) / scales, rows[output].to_numpy() / usual_w - 1

    usual = _sizes(np.zeros(len(PRIORS)))
    prior_sd = _coefficient_sds(order, usual)
    ridge = np.diag((usual["block_error_share"] / prior_sd) ** 2)
    expected = 1 + table @ np.linalg.solve(table.T @ table + ridge, table.T @ excess)
    exponent = curves.scatter_exponent(1 + excess - expected, expected, 1.0)
    shape = curves.scatter_shape(expected, 1.0, exponent)

    # One file of steady points is taken to be as many separate tests, whose offsets are part of their scatter.
    has_runs = bool(block_s) or rows["run"].nunique() > 1
    # The airflow and the stage are set, not suffered, and their effects differ less from run to run.
    run_slopes = has_runs * np.array([1.0 if name in _CONDITION_SPANS else _SPAN_SHARE for name in centres])
    own = np.column_stack([has_runs * expected, table[:, order == 1] * run_slopes])
    block = _block_numbers(rows, block_s)
    blocks = _Blocks(rows.assign(block=block, shape=shape, excess=excess), block_s, own, table, order)

    trials, weights = _importance_sample(blocks.log_likelihood, rng)
    picked = rng.choice(len(trials), draws, p=weights)
    coefficients = np.empty((draws, len(terms)))
    for trial in np.unique(picked):
        coefficients[picked == trial] = blocks.coefficients(trials[trial], np.sum(picked == trial), rng)

    rms = {name: math.sqrt(weights @ values**2) for name, values in _sizes(trials).items()}
    residual = pd.Series((excess - table @ coefficients.mean(axis=0)) / shape)
    within_block = curves.scatter_w((residual - residual.groupby(block).transform("mean")).to_numpy())
    # One steady point has no neighbours in time, and one file of them no runs.
    unknown = ["block_correlation"] * (not block_s) + ["run_offset_share", "run_slope_share"] * (not has_runs)
    noise = {"noise_w": usual_w * math.hypot(within_block, rms["block_error_share"]), "noise_exponent": exponent}
    slope_sds = usual_w * rms["run_slope_share"] * run_slopes / scales[order == 1]
    prior_mean = usual_w * (order == 0)
    return CurvePosterior(
        coefficients=prior_mean + coefficients * usual_w / scales,
        sizes={name: values for name, values in _sizes(trials[picked]).items() if name not in unknown},
        prior_mean=prior_mean,
        prior_sd=prior_sd * usual_w / scales,
        blocks=int(block.max()) + 1,
        scatter=noise | {"run_offset_share": has_runs * rms["run_offset_share"]},
        run_slope_sds=dict(zip(centres, slope_sds, strict=True)),
    )


def _sizes(z: np.ndarray) -> dict[str, Any]:
    z = np.minimum(z, _HIGHEST_Z)  # or a stray trial could drown the factorisation in rounding
    found = {name: prior.value(np, z[..., index]) for index, (name, prior) in enumerate(PRIORS.items())}
    # The floor keeps a log without any noise from shrinking the posterior for ever.
    return found | {"block_error_share": found["block_error_share"] + _LEAST_ERROR_SHARE}


def _coefficient_sds(order: np.ndarray, sizes: Mapping[str, float]) -> np.ndarray:
    return np.array([1.0, _SPAN_SHARE, sizes["curvature_share"]])[order]


def _seconds(rows: pd.DataFrame) -> np.ndarray:
    return (rows["time"] - rows["time"].min()).dt.total_seconds().to_numpy()


def _block_numbers(rows: pd.DataFrame, block_s: float | None) -> np.ndarray:
    if block_s is None:
        return np.arange(len(rows))
    return rows.groupby(["run", _seconds(rows) // block_s, "step"], observed=True).ngroup().to_numpy()


class _Blocks:
    """Block means. Each is the curve, plus its run's `own` terms, plus a first-order autoregression in time."""

    def __init__(
        self, rows: pd.DataFrame, block_s: float | None, own: np.ndarray, table: np.ndarray, order: np.ndarray
    ) -> None:
        about = {"run": pd.factorize(rows["run"])[0], "step": rows["step"].cat.codes}
        about["place"] = _seconds(rows) / block_s if block_s else 0.0
        block = rows["block"].to_numpy()
        groups = rows[["shape", "excess"]].assign(**about).groupby(block)
        blocks = groups.mean().assign(size=groups.size()).sort_values(["run", "place"], kind="stable")
        own_means, terms = (pd.DataFrame(part).groupby(block).mean().loc[blocks.index] for part in (own, table))
        unsteady = bool(block_s) * (terms - terms.groupby([blocks["run"], blocks["step"]]).transform("mean"))
        # Between the errors of rows that are independent, which averaging shrinks, and of those that are alike.
        sd = blocks["shape"] * (blocks["size"] / blocks["size"].mean()) ** -0.25
        self._series = np.column_stack([own_means, terms, unsteady, blocks["excess"]]) / sd.to_numpy()[:, None]
        first = np.diff(blocks["run"], prepend=-1) != 0
        self._gap = np.where(first | (not block_s), _UNRELATED_GAP, np.diff(blocks["place"], prepend=0).clip(0.5))
        self._starts, self._own, self._order = np.flatnonzero(first), own.shape[1], order
        self._known: dict[float, tuple[np.ndarray, np.ndarray, float]] = {}

    def log_likelihood(self, z: np.ndarray) -> float:
        root, _, log_determinant = self._integrated(z)
        return -(root[-1, -1] ** 2) / 2 - np.log(np.diag(root)[:-1]).sum() - log_determinant

    def coefficients(self, z: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        root, sds, _ = self._integrated(z)
        shaken = root[-1, :-1] + rng.normal(size=(count, len(root) - 1))
        return (sds[:-1] * linalg.solve_triangular(root[:-1, :-1].T, shaken.T).T)[:, : len(self._order)]

    def _integrated(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """With the runs' own terms integrated out: the Cholesky factor of the coefficients' precision, whose last row
        holds the values; the coefficients' prior spreads; and half the log determinant of the errors' covariance."""
        sizes, own = _sizes(z), self._own
        error, curvature = sizes["block_error_share"], sizes["curvature_share"]
        # Rounding the correlation lets trials share the one step whose cost grows with the log.
        by_run, gram, log_determinant = self._products(round(float(z[0]), 1))
        ratios = np.array([sizes["run_offset_share"], *[sizes["run_slope_share"]] * (own - 1)]) / error
        run_roots = np.linalg.cholesky(by_run[:, :, :own] + np.diag(ratios**-2))
        absorbed = np.linalg.solve(run_roots, by_run[:, :, own:]).reshape(-1, len(gram))
        unsteady = np.array([0.0, _UNSTEADY_SLOPE, _UNSTEADY_SHARE_OF_CURVATURE * curvature])[self._order]
        sds = np.concatenate([_coefficient_sds(self._order, sizes), unsteady, [1.0]])
        root = np.linalg.cholesky((gram - absorbed.T @ absorbed) * np.outer(sds, sds) / error**2 + np.eye(len(gram)))
        log_determinant += np.log(np.diagonal(run_roots, 0, 1, 2) * ratios).sum() + len(self._gap) * math.log(error)
        return root, sds, log_determinant

    def _products(self, correlation_z: float) -> tuple[np.ndarray, np.ndarray, float]:
        """Cross products of the whitened series: those of each run's own terms, and those of the rest."""
        if correlation_z not in self._known:
            kept = (0.999 * PRIORS["block_correlation"].value(np, correlation_z)) ** self._gap
            fresh = np.sqrt(1 - kept**2)
            white = (self._series - kept[:, None] * np.roll(self._series, 1, axis=0)) / fresh[:, None]
            by_run = np.array([run[:, : self._own].T @ run for run in np.split(white, self._starts[1:])])
            rest = white[:, self._own :]
            self._known[correlation_z] = by_run, rest.T @ rest, float(np.log(fresh).sum())
        return self._known[correlation_z]


def _importance_sample(
    log_likelihood: Callable[[np.ndarray], float], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Trials of `PRIORS`, standardised, and their weights. Each round aims the next, until two were on target."""
    centre, covariance, on_target = np.zeros(len(PRIORS)), np.eye(len(PRIORS)), 0
    for _ in range(_MOST_ROUNDS):
        proposal = stats.multivariate_t(centre, covariance, df=7)
        trials = proposal.rvs(_TRIALS, rng)
        log_weights = np.array([log_likelihood(z) - z @ z / 2 for z in trials]) - proposal.logpdf(trials)
        # While a few trials have all the weight, flatten it, or the next round would aim at those alone.
        for power in 0.7 ** np.arange(100):
            weights = special.softmax(power * log_weights)
            if 1 / (weights @ weights) > _LEAST_EFFECTIVE_SHARE * _TRIALS:
                break
        if (on_target := on_target + (power == 1)) == 2:
            break
        centre, covariance = weights @ trials, np.cov(trials.T, aweights=weights)
    return trials, special.softmax(log_weights)
