"""Least squares on a DX log: which terms a curve needs, and how far single readings scatter about it."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

Term = tuple[str, ...]

FOLDS = 10
TOGETHER_ABOVE = 0.9
_LEAST_GAIN, _MOST_FOLDS, _NEARLY_ALL_FOLDS = 0.03, 0.7, 0.8
_ROWS_PER_TERM = 4
_RATIO_LIMITS = (0.2, 5.0)


def design(rows: pd.DataFrame, terms: Sequence[Term], centres: Mapping[str, float]) -> np.ndarray:
    offsets = {name: rows[name].to_numpy() - centre for name, centre in centres.items()}
    return np.column_stack([np.prod([np.ones(len(rows)), *map(offsets.__getitem__, term)], axis=0) for term in terms])


def linear_terms(inputs: Collection[str]) -> list[Term]:
    return [(), *((name,) for name in inputs)]


def second_order_terms(inputs: Collection[str]) -> list[Term]:
    return list(combinations_with_replacement(inputs, 2))


def moving_together(inputs: pd.DataFrame) -> list[tuple[str, str, float]]:
    correlations = inputs.corr()
    pairs = [(a, b, round(float(correlations.loc[a, b]), 3)) for a, b in combinations(inputs.columns, 2)]
    return [pair for pair in pairs if abs(pair[2]) > TOGETHER_ABOVE]


def column_scales(table: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.mean(table**2, axis=0))
    return np.where(scales > 0, scales, 1.0)


def least_squares(table: np.ndarray, values: np.ndarray) -> np.ndarray:
    scales = column_scales(table)
    return np.linalg.lstsq(table / scales, values, rcond=1e-8)[0] / scales


def choose_terms(
    rows: pd.DataFrame, output: str, centres: Mapping[str, float], candidates: Sequence[Term]
) -> tuple[list[Term], np.ndarray]:
    """Start linear, and add the best candidates while they clearly lower the error on folds that they did not see.

    Returns the terms, and each row's residual when its `fold` is left out.
    """
    terms = [*linear_terms(centres), *candidates]
    table, values = design(rows, terms, centres), rows[output].to_numpy()
    table = np.column_stack([table / column_scales(table), values])
    folds = [np.flatnonzero(rows["fold"] == fold) for fold in rows["fold"].unique()]
    # Each fold's cross products stand for all its rows.
    grams = np.array([table[fold].T @ table[fold] for fold in folds])
    others = grams.sum(axis=0) - grams

    def residual_weights(used: list[int]) -> np.ndarray:
        weights = np.zeros((len(folds), len(terms) + 1))
        inverses = np.linalg.pinv(others[:, used][:, :, used], rcond=1e-10, hermitian=True)
        weights[:, used], weights[:, -1] = -np.einsum("fij,fj->fi", inverses, others[:, used, -1]), 1.0
        return weights

    def errors(used: list[int]) -> np.ndarray:
        weights = residual_weights(used)
        return np.einsum("fi,fij,fj->f", weights, grams, weights) + 1e-8 * grams[:, -1, -1]

    chosen = list(range(1 + len(centres)))
    spare = range(len(chosen), len(terms))
    # Slopes tend to grow with the step all together, which no single product may show.
    groups = [[column] for column in spare]
    groups += [[column for column in spare if name in terms[column]] for name in ("airflow", "stage")]
    while True:
        now = errors(chosen)
        offers = [new for group in groups if (new := tuple(column for column in group if column not in chosen))]
        tried = {new: errors([*chosen, *new]) for new in offers if len(rows) >= _ROWS_PER_TERM * len([*chosen, *new])}
        gains = {new: _gain(now, after, _NEARLY_ALL_FOLDS) / len(new) for new, after in tried.items()}
        if max(gains.values(), default=0.0) < _LEAST_GAIN:
            break
        chosen += max(gains, key=gains.__getitem__)

    # Terms may also help only in concert, and then no single one of them gets in.
    every = list(range(len(terms)))
    if len(rows) >= _ROWS_PER_TERM * len(every) and _gain(errors(chosen), errors(every), _MOST_FOLDS) >= _LEAST_GAIN:
        chosen = every

    residuals = np.empty(len(rows))
    for fold, weights in zip(folds, residual_weights(chosen), strict=True):
        residuals[fold] = table[fold] @ weights
    return [terms[column] for column in sorted(chosen)], residuals


def _gain(before: np.ndarray, after: np.ndarray, least_share_improved: float) -> float:
    """The share of the folds' squared error that goes, if enough of the folds improve."""
    return 1 - after.sum() / before.sum() if np.mean(after < before) >= least_share_improved else 0.0


def scatter_shape(expected_w: np.ndarray, usual_w: float, exponent: float) -> np.ndarray:
    """A reading's scatter, relative to that at the usual output."""
    return np.clip(expected_w / usual_w, *_RATIO_LIMITS) ** exponent


def scatter_exponent(residuals: np.ndarray, expected_w: np.ndarray, usual_w: float) -> float:
    """By maximum likelihood for Laplace errors, which a few spikes don't sway."""

    def misfit(exponent: float) -> float:
        shape = scatter_shape(expected_w, usual_w, exponent)
        return np.log(np.mean(np.abs(residuals) / shape) + 1e-9 * usual_w) + np.mean(np.log(shape))

    return float(min(np.linspace(0, 2, 9), key=misfit))


def scatter_w(residuals: np.ndarray) -> float:
    """The standard deviation of a normal whose 95% band would hold 95% of such residuals."""
    share = min(0.95 * (1 + 1 / len(residuals)), 1.0)
    return float(np.quantile(np.abs(residuals), share, method="higher")) / 1.96


def new_run_scatter(rows: pd.DataFrame, usual_w: float, exponent: float, offset_share: float) -> tuple[float, float]:
    """A reading's scatter at the usual output, and its exponent, in a run that the fit has not seen.

    `rows` has each row's `run`, `expected` value and cross-validated `residual`. Folds that are cut from within runs
    show only part of the runs' offsets, whose spread is `offset_share` of the output. The rest is added.
    """
    expected_w = rows["expected"].to_numpy()
    shape = scatter_shape(expected_w, usual_w, exponent)
    seen_w = scatter_w(rows["residual"].to_numpy() / shape)
    means = rows[["residual", "expected"]].groupby(rows["run"]).transform("mean")
    unseen = max(offset_share**2 - ((means["residual"] / means["expected"]) ** 2).mean(), 0.0)
    # The two parts' exponents, weighted by their variances, give the sum's slope at the usual output.
    variances = np.array([seen_w**2, unseen * usual_w**2]) + 1e-12
    return float(np.sqrt(variances.sum())), float(np.average([exponent, 1.0], weights=variances))
