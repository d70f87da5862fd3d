"""Paired comparisons: agents' scores on the same episodes, with a row for each training seed."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 5000
LEAST_STRETCHES = 3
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
    scores: ArrayLike, baseline: ArrayLike, percent: bool = False, centre: Centre = plain_mean, stretches: Any = None
) -> Difference:
    """The mean of `scores` less that of `baseline`. `centre` combines the training seeds' means.

    In percent it is relative to the size of the baseline's mean, and NaN where that is 0. `stretches` has a number
    for each episode, which is the same for episodes that share their days and so are not independent.

    >>> paired_difference([9, 18, 27], [10, 20, 30], percent=True)
    Difference(mean=-10.0, lo=-10.0, hi=-10.0)
    """

    def formula(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        return _percent(ours - theirs, np.abs(theirs)) if percent else ours - theirs

    return _estimate(formula, scores, [baseline], centre, stretches)


def share_of_gain(returns: ArrayLike, baseline: ArrayLike, oracle: ArrayLike, stretches: Any = None) -> Difference:
    """The gain over the baseline in percent of the oracle's. NaN unless the oracle's own gain is clear."""
    if not paired_difference(oracle, baseline, stretches=stretches).lo > 0:
        return Difference(np.nan, np.nan, np.nan)
    bounds = [baseline, oracle]
    return _estimate(lambda ours, low, high: _percent(ours - low, high - low), returns, bounds, plain_mean, stretches)


def normalised(returns: Sequence[np.ndarray], baseline: np.ndarray, oracle: np.ndarray) -> np.ndarray:
    """Scores that are 0 for the baseline and 100 for the oracle, as [resample, task, training seed].

    `returns` has each task's [training seed, episode], and the others are [task, episode]. The first resample is the
    data as they are. Each of the rest draws training seeds within each task (Agarwal et al. 2021), and also episodes,
    since all training seeds share the luck of those.
    """
    rng, tasks = np.random.default_rng(1), []

    def means(row: np.ndarray) -> np.ndarray:
        return np.append(row.mean(), _resampled_means(np.asarray(row, float).tobytes(), RESAMPLES))

    for runs, low, high in zip(returns, map(means, baseline), map(means, oracle), strict=True):
        scores = np.stack([_percent(means(run) - low, high - low) for run in runs], axis=1)
        drawn = np.vstack([np.arange(len(runs)), rng.integers(len(runs), size=(RESAMPLES, len(runs)))])
        tasks.append(np.take_along_axis(scores, drawn, axis=1))
    return np.stack(tasks, axis=1)


def with_interval(resamples: np.ndarray) -> Difference:
    """Of a statistic whose first value is that of the data as they are."""
    return Difference(*(round(float(each), 12) for each in (resamples[0], *np.percentile(resamples[1:], [2.5, 97.5]))))


def _estimate(
    formula: Callable[..., np.ndarray], scores: ArrayLike, references: list[ArrayLike], centre: Centre, stretches: Any
) -> Difference:
    """`formula` of the means, with a percentile bootstrap that gives all rows the same resampled episodes.

    Resampling a handful of training seeds, or of stretches of days, would give far too narrow an interval. So each
    resample instead adds Student's t times their jackknife standard error.
    """
    runs = np.atleast_2d(np.asarray(scores, dtype=float))
    rows, count, rng = np.vstack([runs, *references], dtype=float), len(runs), np.random.default_rng(0)
    means, units = rows.mean(axis=1), () if stretches is None else np.unique(stretches)

    def estimate(means: np.ndarray) -> np.ndarray:
        return formula(centre(means[:count]), *means[count:])

    def luck(without_each: list[np.ndarray]) -> np.ndarray:
        freedom = len(without_each) - 1
        return rng.permutation(_students_t(freedom, RESAMPLES)) * np.sqrt(freedom * np.var(without_each))

    resampled, of_days = means[:, None], np.zeros(1)
    if len(units) >= LEAST_STRETCHES:
        of_days = luck([estimate(rows[:, stretches != unit].mean(axis=1)) for unit in units])
    else:
        resampled = np.array([_resampled_means(row.tobytes(), RESAMPLES) for row in rows])
        rng = deepcopy(_counts(runs.shape[1], RESAMPLES)[1])
    centres = centre(resampled[:count])
    if count > 1:
        centres = centres + luck([centre(np.delete(means[:count], index)) for index in range(count)])
    bounds = np.percentile(formula(centres, *resampled[count:]) + of_days, [2.5, 97.5])
    return Difference(*(round(float(each), 12) for each in (estimate(means), *bounds)))


@lru_cache(maxsize=2)
def _counts(episodes: int, resamples: int) -> tuple[np.ndarray, np.random.Generator]:
    """How often each resample has each episode, and the generator after drawing that. All scores share them."""
    rng, counts = np.random.default_rng(0), np.empty((resamples, episodes), np.uint8)
    for row in counts:
        row[:] = np.bincount(rng.integers(episodes, size=episodes), minlength=episodes)
    return counts, rng


@lru_cache(maxsize=128)
def _resampled_means(row: bytes, resamples: int) -> np.ndarray:
    """Not by BLAS, whose rounding depends on its threads."""
    scores = np.frombuffer(row)
    return np.einsum("re,e->r", _counts(len(scores), resamples)[0], scores) / len(scores)


@lru_cache(maxsize=8)
def _students_t(freedom: int, count: int) -> np.ndarray:
    """Equally likely values."""
    from scipy.special import stdtrit

    return stdtrit(freedom, (np.arange(count) + 0.5) / count)


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return 100 * part / np.where(whole != 0, whole, np.nan)
