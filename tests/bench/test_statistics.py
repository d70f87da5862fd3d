import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from thermogym.bench import statistics
from thermogym.bench.statistics import (
    interquartile_mean,
    paired_difference,
    share_of_gain,
    worst_tenth,
)


def test_the_interval_is_paired_and_agrees_with_students():
    rng = np.random.default_rng(0)
    baseline = rng.normal(100, 30, 200)
    scores = baseline + rng.normal(-2, 1, 200)
    mean, lo, hi = paired_difference(scores, baseline)
    assert mean == pytest.approx(scores.mean() - baseline.mean())
    assert (lo, hi) == pytest.approx(tuple(stats.ttest_rel(scores, baseline).confidence_interval()), abs=0.01)


def test_the_bootstrap_is_scipys():
    differences = np.random.default_rng(1).exponential(size=37)
    theirs = stats.bootstrap((differences,), np.mean, n_resamples=5000, method="percentile", rng=0)
    assert paired_difference(differences, np.zeros(37))[1:] == pytest.approx(tuple(theirs.confidence_interval))


def test_percent_is_a_ratio_of_means_and_keeps_its_sign_at_negative_prices():
    assert paired_difference([0.5, 9], [1, 9], percent=True).mean == pytest.approx(-5)
    assert paired_difference([-11, -22], [-10, -20], percent=True).mean == pytest.approx(-10)


def test_percent_of_nothing_is_no_saving():
    cost = paired_difference([1, 2], [0, 0], percent=True)
    assert math.isnan(cost.mean)
    assert not cost.hi < 0


def test_episodes_that_share_their_days_count_as_one():
    days = np.array([1.0, 2.0, 6.0, 4.0])
    stretches = np.repeat(np.arange(4), 25)
    _, lo, hi = paired_difference(days[stretches], np.zeros(100), stretches=stretches)
    assert (lo, hi) == pytest.approx(tuple(stats.ttest_1samp(days, 0).confidence_interval()), abs=0.05)


@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=12))
def test_the_interquartile_mean_is_scipys_trimmed_mean_of_four_copies(values):
    assert interquartile_mean(np.array(values)) == pytest.approx(stats.trim_mean(values * 4, 0.25), abs=1e-6)


def test_the_worst_tenth_by_hand():
    assert worst_tenth(range(20), higher_is_better=True) == pytest.approx(0.5)
    assert worst_tenth(range(15), higher_is_better=False) == pytest.approx((14 + 13 / 2) / 1.5)


def test_training_luck_alone_gives_students_interval():
    runs = np.array([1.0, 2.0, 6.0])
    _, lo, hi = paired_difference(np.repeat(runs[:, None], 5, axis=1), np.zeros(5))
    assert (lo, hi) == pytest.approx(tuple(stats.ttest_1samp(runs, 0).confidence_interval()), abs=0.05)


@pytest.mark.parametrize("centre", [statistics.plain_mean, interquartile_mean])
@pytest.mark.parametrize("luck", [0.2, 3.0])
def test_three_training_seeds_give_an_interval_that_covers_the_truth(monkeypatch, centre, luck):
    monkeypatch.setattr(statistics, "RESAMPLES", 400)
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        baseline = rng.normal(100, 30, 50)
        scores = baseline + rng.normal(2, 3, 50) + rng.normal(0, luck, (3, 1)) + rng.normal(0, 1, (3, 50))
        _, lo, hi = paired_difference(scores, baseline, centre=centre)
        covered.append(lo < 2 < hi)
    assert 0.91 < np.mean(covered) < 0.995


def test_the_share_of_the_oracles_gain_needs_a_clear_gain():
    baseline = np.array([-10.0, -20, -30])
    assert share_of_gain(0.97 * baseline, baseline, 0.9 * baseline) == pytest.approx((30, 30, 30))
    assert math.isnan(share_of_gain(baseline + 1, baseline, baseline + np.array([2, -1, 0])).mean)
