"""Paired comparisons: agents' scores on the same episodes, with a row for each training seed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 5000
Centre = Callable[[np.ndarray], np.ndarray]


class Difference(NamedTuple):
    """An estimate and its 95% interval."""

    mean: float
    lo: float
    hi: float


def mean_between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """The mean between two quantiles, along the first axis. A value that straddles a cut counts in part.

    >>> round(float(mean_between(np.array([60.0, 0, 6]), 0.25, 0.75)), 9)
    14.0
    """
    weights = np.diff(np.clip(np.linspace(0, 1, len(values) + 1), low, high))
    return np.average(np.sort(values, axis=0), axis=0, weights=weights)


def plain_mean(values: np.ndarray) -> np.ndarray:
    return values.mean(axis=0)


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    return mean_between(values, 0.25, 0.75)


def worst_tenth(scores: ArrayLike, higher_is_better: bool) -> float:
    return float(mean_between(np.ravel(scores), *((0.0, 0.1) if higher_is_better else (0.9, 1.0))))


def paired_difference(
    scores: ArrayLike, baseline: ArrayLike, percent: bool = False, centre: Centre = plain_mean
) -> Difference:
    """The mean of `scores` less that of `baseline`. `centre` combines the training seeds' means.

    In percent it is relative to the size of the baseline's mean, and NaN where that is 0.

    >>> paired_difference([9, 18, 27], [10, 20, 30], percent=True)
    Difference(mean=-10.0, lo=-10.0, hi=-10.0)
    """

    def formula(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return _percent(ours - theirs, np.abs(theirs)) if percent else ours - theirs

    return _estimate(formula, scores, [baseline], centre)


def share_of_gain(returns: ArrayLike, baseline: ArrayLike, oracle: ArrayLike) -> Difference:
    """The gain over the baseline in percent of the oracle's. NaN unless the oracle's own gain is clear."""
    if not paired_difference(oracle, baseline).lo > 0:
        return Difference(np.nan, np.nan, np.nan)
    return _estimate(lambda ours, low, high: _percent(ours - low, high - low), returns, [baseline, oracle], plain_mean)


def headline_saving(cost_percent: Difference, violation_kh: Difference) -> bool:
    """A saving counts only if its interval excludes 0, and the mean violation is no worse than the baseline's."""
    return cost_percent.hi < 0 and violation_kh.mean <= 0


def _estimate(
    formula: Callable[..., np.ndarray], scores: ArrayLike, references: list[ArrayLike], centre: Centre
) -> Difference:
    """`formula` of the means, with a percentile bootstrap that gives all rows the same resampled episodes.

    Resampling a handful of training seeds would give far too narrow an interval. So each resample instead adds
    Student's t times the seeds' jackknife standard error.
    """
    runs = np.atleast_2d(np.asarray(scores, dtype=float))
    rows, count, rng = np.vstack([runs, *references]), len(runs), np.random.default_rng(0)
    means = rows.mean(axis=1)
    resampled = stats.bootstrap(
        (rows,), np.mean, axis=1, n_resamples=RESAMPLES, method="percentile", batch=100, rng=rng
    ).bootstrap_distribution
    centres = centre(resampled[:count])
    if count > 1:
        without_each = [centre(np.delete(means[:count], index)) for index in range(count)]
        luck = stats.t.ppf((rng.permutation(RESAMPLES) + 0.5) / RESAMPLES, count - 1)
        centres = centres + luck * np.sqrt((count - 1) * np.var(without_each))
    bounds = np.percentile(formula(centres, *resampled[count:]), [2.5, 97.5])
    return Difference(*(round(float(each), 12) for each in (formula(centre(means[:count]), *means[count:]), *bounds)))


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return 100 * part / np.where(whole != 0, whole, np.nan)
