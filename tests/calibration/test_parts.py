import numpy as np
import pytest
from scipy.linalg import solve_discrete_are
from scipy.signal import lfilter
from scipy.special import digamma, polygamma

from thermogym.calibration.inference import bands, linear, sampler
from thermogym.calibration.inference.forecast import Forecast
from thermogym.calibration.inference.landscape import Landscape
from thermogym.calibration.inference.mixing import effective_draws, split_r_hat
from thermogym.calibration.inference.thinning import balanced
from thermogym.calibration.power import sample_power
from thermogym.calibration.timeline import Timeline
from thermogym.compiler.tape import Tape

TRANSITION, PROCESS = np.array([[0.9, 0.09], [0.0, 0.995]]), np.diag([0.01, 0.002])


def test_the_settled_covariance_is_scipys():
    expected, tape = solve_discrete_are(TRANSITION.T, np.array([[1.0], [0.0]]), PROCESS, np.array([[0.25]])), Tape()
    covariance = linear.settled_covariance(tape, TRANSITION, PROCESS, np.diag([4.0, 0.0]))
    np.testing.assert_allclose(tape.run()[0][covariance["place"]], expected)


@pytest.mark.parametrize("leads", [2, 11, 64, 65])
def test_echoes_are_the_step_by_step_ones(leads):
    kicks, tape = np.arange(6.0).reshape(2, 3), Tape()
    echoes = linear.echoes(tape, TRANSITION, kicks, [1, 0], leads)
    expected = [(np.linalg.matrix_power(TRANSITION, lead) @ kicks)[::-1] for lead in range(leads)]
    np.testing.assert_allclose(tape.run()[0][echoes["place"]], expected)


def test_mixing_is_that_of_known_chains():
    chains = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(4, 20_000)))
    assert effective_draws(chains) == pytest.approx(chains.size * (1 - 0.6) / (1 + 0.6), rel=0.05)
    assert split_r_hat(chains) == pytest.approx(1, abs=0.001)
    # Each chain jumps by two standard deviations halfway, so the eight halves' means have a variance of 8/7.
    jumping = chains / chains.std() + 2 * (np.arange(20_000) >= 10_000)
    assert split_r_hat(jumping) == pytest.approx(np.sqrt(1 + 8 / 7), rel=0.02)


def test_slopes_give_a_normals_axes_from_points_that_have_not_mixed():
    covariance = np.array([[4.0, 1.2], [1.2, 0.5]])
    points = np.random.default_rng(0).normal(size=(4, 500, 2)) * [3, 8] + 1
    axes = sampler.rounder_axes(np.eye(2), points, points @ np.linalg.inv(covariance))
    np.testing.assert_allclose(axes @ axes.T, covariance, rtol=0.01)


def test_the_sampler_draws_a_badly_scaled_normal():
    covariance = np.array([[1e-4, 0.0045], [0.0045, 0.25]])

    def potential(z, centre):
        slope = np.linalg.solve(covariance, z - centre)
        return (z - centre) @ slope / 2, slope, None

    landscape, centre = Landscape(potential), np.array([1.0, -2.0])
    mode = landscape.mode([np.zeros(2)], centre)
    chains, divergences, _ = sampler.sample(landscape, centre, mode, landscape.axes(mode, centre), 3000, 0, False)
    assert (chains.shape, divergences) == ((4, 750, 2), 0)
    np.testing.assert_allclose(chains.mean((0, 1)), centre, rtol=0.03)
    np.testing.assert_allclose(np.cov(chains.reshape(-1, 2).T), covariance, rtol=0.15)


def test_the_sampler_draws_a_skewed_distribution():
    """The logarithms of gamma variables, whose moments are known."""
    shapes = np.array([1.0, 2.0, 8.0])
    landscape = Landscape(lambda z, _: (np.exp(z).sum() - shapes @ z, np.exp(z) - shapes, None))
    draws = sampler.sample(landscape, None, np.log(shapes), np.eye(3), 20_000, 0, False).kept.reshape(-1, 3)
    np.testing.assert_allclose(draws.mean(axis=0), digamma(shapes), atol=0.04)
    np.testing.assert_allclose(draws.var(axis=0), polygamma(1, shapes), rtol=0.08)


def test_the_sampler_gives_the_same_draws_on_any_number_of_threads(monkeypatch):
    landscape, found = Landscape(lambda z, _: (z @ z / 2, z, None)), []
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(sampler.sample(landscape, None, np.zeros(3), np.eye(3), 400, 0, False).kept)
    np.testing.assert_array_equal(*found)


def test_chains_that_have_not_mixed_go_on_for_longer_and_are_thinned(monkeypatch):
    judged, r_hats, landscape = [], iter([2.0, 1.1, 1.0]), Landscape(lambda z, _: (z @ z / 2, z, None))
    monkeypatch.setattr(sampler, "split_r_hat", lambda chains: judged.append(chains) or np.array([next(r_hats)]))
    chains, *_ = sampler.sample(landscape, None, np.zeros(3), np.eye(3), 400, 0, False)
    assert [each.shape for each in judged] == [(4, 100, 3)] * 3
    np.testing.assert_array_equal(chains, judged[2])
    # The draws of chains that were far apart are dropped, and the later ones are pooled.
    np.testing.assert_array_equal(chains[:, :50], judged[1][:, 1::2])
    assert chains.std() == pytest.approx(1, rel=0.1)


def test_power_intervals_allow_for_errors_that_last():
    rng = np.random.default_rng(0)
    on = (np.arange(6000) // 10 % 2).astype(float)
    power_w = 20 + 90 * on + rng.normal(0, 3, 30).repeat(200)
    draws = sample_power({"standby": 1.0, "running": on}, power_w, 500, 0)
    assert draws["running"].mean() == pytest.approx(90, abs=0.1)
    assert draws["standby"].std() == pytest.approx(3 / np.sqrt(30), rel=0.3)


def test_a_fan_that_always_runs_with_the_compressor_leaves_it_the_power():
    on = (np.arange(600) // 10 % 2).astype(float)
    power_w = 2 + 90 * on + np.random.default_rng(0).normal(0, 1, 600)
    draws = sample_power({"standby": 1.0, "compressor": on, "fan": on}, power_w, 50, 0)
    assert draws["compressor"] == pytest.approx(90, abs=1)
    assert not draws["fan"].any()


def test_a_slow_meter_gives_the_same_power():
    on = (np.random.default_rng(0).random(600) < 0.4).repeat(10).astype(float)
    draws = sample_power({"standby": 1.0, "running": on}, (2 + 60 * on).reshape(-1, 15).mean(1).repeat(15), 20, 0)
    assert (draws["standby"].mean(), draws["running"].mean()) == pytest.approx((2, 60))


def test_bands_are_scaled_to_the_errors_by_lead():
    count = 20_000
    blind = bands.hidden_at(60.0 * np.arange(1, count + 1) - bands.SHOWN_S)
    readings = np.random.default_rng(0).normal(size=count) * np.where(blind, 3, 0.8)
    timeline = Timeline(np.full(count, 60.0), {}, {"temp": readings}, np.ones(count, bool), np.arange(count))
    band = Forecast(np.zeros(count), np.full(count, -1.96), np.full(count, 1.96))
    scales = bands.Misses.of(timeline, lambda shown: {"temp": band}).band_scales()["temp"]
    assert scales == pytest.approx([0.8, 3], rel=0.05)
    readings[100:] = np.nan
    assert bands.scaled(band, scales, timeline, "temp", 60, (0, 3)).hi[[100, 200]] == pytest.approx(
        1.96 * np.array(scales)
    )


def test_balanced_draws_have_the_mean_and_the_spread_of_all():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(1500, 20)) @ rng.normal(size=(20, 20))
    chosen = balanced({"fixed": np.ones(1500)} | {str(i): np.exp(column) for i, column in enumerate(logs.T)}, 64)
    assert len(set(chosen)) == 64
    effects = logs @ rng.normal(size=(20, 200))
    errors = (effects[chosen].mean(axis=0) - effects.mean(axis=0)) / effects.std(axis=0)
    # A random sample's would be 1/8.
    assert np.sqrt(np.mean(errors**2)) < 1 / 40
    assert np.mean(effects[chosen].std(axis=0) / effects.std(axis=0)) == pytest.approx(1, abs=0.05)
