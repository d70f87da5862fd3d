import jax
import jax.numpy as jnp
import joblib
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from thermogym.calibration.inference import bands, compiling, linear, nuts
from thermogym.calibration.inference.forecast import Forecast
from thermogym.calibration.inference.landscape import Landscape
from thermogym.calibration.inference.recurrence import trajectory
from thermogym.calibration.inference.thinning import balanced
from thermogym.calibration.power import sample_power
from thermogym.calibration.timeline import Timeline

TRANSITION, PROCESS = np.array([[0.9, 0.09], [0.0, 0.995]]), np.diag([0.01, 0.002])


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def test_the_settled_covariance_is_scipys():
    expected = solve_discrete_are(TRANSITION.T, np.array([[1.0], [0.0]]), PROCESS, np.array([[0.25]]))
    np.testing.assert_allclose(linear.settled_covariance(TRANSITION, PROCESS, np.diag([4.0, 0.0])), expected)


def test_forecast_variance_is_the_step_by_step_one():
    covariance, expected = np.eye(2), []
    for _ in range(11):
        expected.append(covariance[0, 0])
        covariance = TRANSITION @ covariance @ TRANSITION.T + PROCESS
    np.testing.assert_allclose(linear.forecast_variance(TRANSITION, PROCESS, np.eye(2), [0], 11)[:, 0], expected)


def test_the_adjoint_gradient_is_that_of_a_plain_loop():
    points = np.random.default_rng(0).normal(size=(7, 3))

    def advance(rate, state, point):
        return [jnp.sin(rate * state[1]) + point, state[0] * state[1] / 2]

    def plain(advance, rate, start, points):
        return jax.lax.scan(lambda state, point: (advance(rate, state, point), state), start, points)[1]

    def slope(loop):
        return jax.grad(lambda x: (loop(advance, x[0], [x, x**2], points)[0] ** 2).sum())(jnp.array([0.7, 1.0, -2.0]))

    np.testing.assert_allclose(slope(trajectory), slope(plain))


def test_fixed_and_unread_parameters_leave_the_gradient_right_inside_a_loop():
    """As under NUTS, where JAX prunes no unread argument."""
    points = np.ones((40, 16))

    def total(rate):
        def advance(params, state, point):
            return [params["rate"] * state[0] + params["fixed"] * point]

        params = {"rate": rate, "fixed": jnp.float64(2.0), "unread": rate**2}
        return trajectory(advance, params, [jnp.zeros(16)], points)[0][-1].mean()

    def in_a_loop(rate):
        return jax.lax.while_loop(lambda slope: slope == 0, lambda slope: jax.grad(total)(rate + slope), 0.0)

    # The last state is 2·(1 + rate + rate² + …).
    assert compiling.compiled(in_a_loop)(0.5) == pytest.approx(2 / (1 - 0.5) ** 2)


def test_an_option_that_xla_has_dropped_is_left_out(monkeypatch):
    monkeypatch.setattr(compiling, "_OPTIONS", {"xla_cpu_gone": True, "xla_cpu_prefer_vector_width": 512})
    assert compiling._known_options.__wrapped__() == {"xla_cpu_prefer_vector_width": 512}


def test_slopes_give_a_normals_axes_from_points_that_have_not_mixed():
    covariance = np.array([[4.0, 1.2], [1.2, 0.5]])
    points = np.random.default_rng(0).normal(size=(4, 500, 2)) * [3, 8] + 1
    axes = nuts.rounder_axes(np.eye(2), points, points @ np.linalg.inv(covariance))
    np.testing.assert_allclose(axes @ axes.T, covariance, rtol=0.01)


def test_nuts_draws_a_badly_scaled_normal():
    covariance = np.array([[1e-4, 0.0045], [0.0045, 0.25]])

    def potential(z, centre):
        return (z - centre) @ np.linalg.inv(covariance) @ (z - centre) / 2, None

    landscape, centre = Landscape(potential), np.array([1.0, -2.0])
    mode = landscape.mode([np.zeros(2)], centre)
    with joblib.parallel_config(backend="sequential"):
        chains, divergences, _ = nuts.sample(landscape, centre, mode, landscape.axes(mode, centre), 3000, 0, False)
    assert (chains.shape, divergences) == ((4, 750, 2), 0)
    np.testing.assert_allclose(chains.mean((0, 1)), centre, rtol=0.03)
    np.testing.assert_allclose(np.cov(chains.reshape(-1, 2).T), covariance, rtol=0.15)


def test_chains_that_have_not_mixed_go_on_for_longer_and_are_thinned(monkeypatch):
    judged, landscape = [], Landscape(lambda z, _: (z @ z / 2, None))
    monkeypatch.setattr(nuts, "split_gelman_rubin", lambda chains: judged.append(chains) or np.array([2 / len(judged)]))
    with joblib.parallel_config(backend="sequential"):
        chains, *_ = nuts.sample(landscape, None, np.zeros(3), np.eye(3), 400, 0, False)
    assert [each.shape for each in judged] == [(4, 100, 3)] * 2
    np.testing.assert_array_equal(chains, judged[1])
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
