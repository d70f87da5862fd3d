"""A posterior for a power model that is linear in its parameters."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import nnls

BLOCKS = 30


def sample_power(terms: Mapping[str, np.ndarray], power_w: np.ndarray, draws: int, seed: int) -> dict[str, np.ndarray]:
    """Non-negative least squares under a Bayesian bootstrap of blocks of time, which allows for autocorrelation."""
    table = np.column_stack(np.broadcast_arrays(*terms.values(), power_w))
    table = table[np.isfinite(table).all(axis=1)]
    # A meter slower than the log repeats its value, which then speaks of the mean over those rows.
    firsts = np.flatnonzero(np.diff(table[:, -1], prepend=np.nan))
    table = np.add.reduceat(table, firsts) / np.sqrt(np.diff(firsts, append=len(table)))[:, None]
    # Each block's triangular factor stands for all its rows.
    blocks = [np.linalg.qr(block, mode="r") for block in np.array_split(table, min(BLOCKS, len(table)))]
    coefficients = []
    for weights in np.random.default_rng(seed).dirichlet(np.ones(len(blocks)), draws):
        stacked = np.concatenate([np.sqrt(weight) * block for weight, block in zip(weights, blocks, strict=True)])
        coefficients.append(nnls(stacked[:, :-1], stacked[:, -1])[0])
    return dict(zip(terms, np.array(coefficients).T, strict=True))
