import math

import numpy as np
import pytest
from scipy import stats

from thermogym.bench.statistics import Difference, headline_saving, paired_difference


def test_the_interval_is_paired_and_agrees_with_students():
    rng = np.random.default_rng(0)
    baseline = rng.normal(100, 30, 200)
    scores = baseline + rng.normal(-2, 1, 200)
    mean, lo, hi = paired_difference(scores, baseline)
    assert mean == pytest.approx(scores.mean() - baseline.mean())
    assert (lo, hi) == pytest.approx(tuple(stats.ttest_rel(scores, baseline).confidence_interval()), abs=0.01)


def test_percent_is_a_ratio_of_means_and_keeps_its_sign_at_negative_prices():
    assert paired_difference([0.5, 9], [1, 9], percent=True).mean == pytest.approx(-5)
    assert paired_difference([-11, -22], [-10, -20], percent=True).mean == pytest.approx(-10)


@pytest.mark.filterwarnings("ignore::scipy.stats.DegenerateDataWarning")
def test_percent_of_nothing_is_no_saving():
    cost = paired_difference([1, 2], [0, 0], percent=True)
    assert math.isnan(cost.mean)
    assert not headline_saving(cost, Difference(0, 0, 0))


@pytest.mark.parametrize(
    ("cost", "violation", "counts"),
    [((-5, -6, -4), (0, 0, 0), True), ((-5, -6, -4), (0.01, -1, 1), False), ((-5, -11, 1), (-1, -2, 0), False)],
)
def test_a_saving_must_be_clear_and_cost_no_comfort(cost, violation, counts):
    assert headline_saving(Difference(*cost), Difference(*violation)) is counts
