"""The terms of a DX unit's curves, least squares on them, and how far single readings scatter."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

Term = tuple[str, ...]

TOGETHER_ABOVE = 0.9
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


def least_squares() -> Pipeline:
    """It scales the terms first, as a humidity ratio squared is 10⁷ times smaller than a temperature squared."""
    return make_pipeline(StandardScaler(), LinearRegression())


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
