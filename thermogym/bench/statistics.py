"""Paired comparisons: two agents' scores on the same episodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 5000


class Difference(NamedTuple):
    """An estimate and its 95% interval."""

    mean: float
    lo: float
    hi: float


def paired_difference(scores: ArrayLike, baseline: ArrayLike, percent: bool = False) -> Difference:
    """The mean of `scores` less that of `baseline`, with a percentile bootstrap over episodes.

    In percent it is relative to the size of the baseline's mean, and NaN where that is 0.

    >>> paired_difference([9, 18, 27], [10, 20, 30], percent=True)
    Difference(mean=-10.0, lo=-10.0, hi=-10.0)
    """

    def statistic(ours: np.ndarray, theirs: np.ndarray, axis: int = -1) -> np.ndarray:
        change = (ours - theirs).mean(axis)
        size = np.abs(theirs.mean(axis))
        return 100 * change / np.where(size > 0, size, np.nan) if percent else change

    pair = np.asarray(scores, dtype=float), np.asarray(baseline, dtype=float)
    resampled = stats.bootstrap(
        pair, statistic, paired=True, n_resamples=RESAMPLES, method="percentile", batch=500, rng=0
    )
    return Difference(*(round(float(each), 12) for each in (statistic(*pair), *resampled.confidence_interval)))


def headline_saving(cost_percent: Difference, violation_kh: Difference) -> bool:
    """A saving counts only if its interval excludes 0, and the mean violation is no worse than the baseline's."""
    return cost_percent.hi < 0 and violation_kh.mean <= 0
