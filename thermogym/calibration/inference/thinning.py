"""A few draws that stand for the whole posterior."""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

_SWEEPS = 3


def balanced(draws: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    """The indices of `count` draws that together have the mean and the spread of all.

    A forecast is nearly linear in the parameters, so its mean over these has a fraction of a random sample's error.
    """
    values = np.column_stack(list(draws.values()))
    chosen = np.linspace(0, len(values) - 1, min(count, len(values))).astype(int)
    if len(values) <= count or not np.ptp(values, axis=0).any():
        return chosen
    scores = ndtri(rankdata(values, axis=0) / (len(values) + 1))
    # Whitened, because the posterior's narrowest directions move a forecast most.
    white, spreads, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    white = white[:, spreads > 1e-6 * spreads[0]] * np.sqrt(len(values))
    remoteness = (white**2).sum(axis=1)
    features = np.column_stack([white, (remoteness - white.shape[1]) / np.sqrt(2 * white.shape[1])])
    for place in np.tile(np.arange(count), _SWEEPS):
        others = np.delete(chosen, place)
        imbalance = ((features[others].sum(axis=0) + features) ** 2).sum(axis=1)
        imbalance[others] = np.inf
        chosen[place] = imbalance.argmin()
    return chosen
