import numpy as np
import pytest
from scipy import stats

from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.episode import Episode

SIZE = 700


@pytest.fixture(scope="module")
def episodes():
    """Consecutive seeds, as users choose them."""
    return Episode(NUMPY, {}, noise.episode_key(np, np.arange(SIZE, dtype=np.uint32)))


STEPS = np.arange(SIZE)[:, None]


def test_the_distributions_are_right(episodes):
    normal = episodes.normal("a", STEPS).ravel()
    assert stats.kstest(normal, "norm").pvalue > 0.001
    assert stats.kurtosis(normal) == pytest.approx(0, abs=0.03)
    assert np.mean(abs(normal) > 3) == pytest.approx(0.0027, rel=0.1)
    assert stats.kstest(episodes.uniform("a", STEPS).ravel(), "uniform").pvalue > 0.001
    assert stats.chisquare(np.bincount(episodes.integer("a", 16).astype(int), minlength=16)).pvalue > 0.001


def test_neighbouring_steps_seeds_and_streams_are_independent(episodes):
    first, second = episodes.uniform("a", STEPS), episodes.uniform("b", STEPS)
    lagged = [(first[lag:], first[:-lag]) for lag in (1, 2, 16)]
    for one, other in [*lagged, (first[:, 1:], first[:, :-1]), (first, second), (first, first.T[::-1])]:
        counts, *_ = np.histogram2d(one.ravel(), other.ravel(), 32, [[0, 1], [0, 1]])
        assert stats.chi2_contingency(counts).pvalue > 0.001


def test_no_two_episodes_are_related(episodes):
    """The largest singular value of independent noise is known, and any shared pattern raises it."""
    normal = episodes.normal("a", STEPS)
    assert np.linalg.norm(normal, 2) < 2.05 * np.sqrt(SIZE)
    assert normal.sum(axis=0).std() == pytest.approx(np.sqrt(SIZE), rel=0.1)
    assert abs(np.corrcoef(normal.T) - np.eye(SIZE)).max() < 6 / np.sqrt(SIZE)
