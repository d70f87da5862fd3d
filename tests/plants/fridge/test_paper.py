from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from thermogym.calibration.inference.mixing import split_r_hat
from thermogym.calibration.timeline import Timeline
from thermogym.errors import InputError
from thermogym.plants.fridge.fit import paper
from thermogym.plants.fridge.paper_physics import PaperFridge

PLANT = PaperFridge(("fresh", "freezer"), ("compressor", "freezer_fan", "fresh_fan"))
FIXED = {"cooling_w": 12e3, "compressor_power_w": 5e3}
FAN_K_PER_S, COMPRESSOR_K_PER_S, LEAK_PER_S, NOISE_K = 4e-3, 2e-3, 2e-4, 0.02


@pytest.fixture(scope="module")
def timeline():
    """A cold room on an uneven clock, from Eq. 12's closed form. The freezer's fan is locked to the compressor."""
    rng, count = np.random.default_rng(0), 1500
    step_s, compressor = rng.choice([120.0, 180.0], count), rng.integers(0, 2, count).astype(float)
    inputs = {"compressor": compressor, "freezer_fan": compressor, "fresh_fan": compressor * rng.random(count)}
    inputs["ambient_temp"] = 23 + 4 * np.sin(np.arange(count) / 60)
    readings = {}
    for zone in PLANT.compartments:
        cooling = FAN_K_PER_S * inputs[f"{zone}_fan"] + COMPRESSOR_K_PER_S * compressor
        temps = [10.0]
        for settled, seconds in zip(inputs["ambient_temp"] - cooling / LEAK_PER_S, step_s, strict=True):
            noise_k = NOISE_K * np.sqrt(seconds / 60) * rng.normal()
            temps.append(settled + (temps[-1] - settled) * np.exp(-LEAK_PER_S * seconds) + noise_k)
        readings[f"{zone}_temp"] = np.array(temps[:-1])
        readings[f"{zone}_temp"][700:] += 5 * np.exp(-LEAK_PER_S * (np.cumsum(step_s[700:]) - step_s[700:]))
        readings[f"{zone}_temp"][100::97] = np.nan
    return Timeline(step_s, inputs, readings, ~np.isin(np.arange(count), (699, count - 1)), np.arange(count))


def test_recovers_what_the_log_can_show_and_warns_of_the_rest(timeline):
    fit = paper.fit_paper(PLANT, timeline, FIXED, 1500, 0, False, "one-step")
    params, (warning,) = fit.params, fit.warnings
    assert "freezer_alpha and freezer_beta move together" in warning
    assert {draws.shape for draws in params.values()} == {(4, 375)}

    def k_per_s(zone, name, watts):
        return params[f"{zone}_{name}"] * params[watts] / params[f"{zone}_j_per_k"]

    locked = k_per_s("freezer", "alpha", "nominal_fan_w"), k_per_s("freezer", "beta", "nominal_compressor_w")
    for draws, truth in (
        (k_per_s("fresh", "alpha", "nominal_fan_w"), FAN_K_PER_S),
        (k_per_s("fresh", "beta", "nominal_compressor_w"), COMPRESSOR_K_PER_S),
        (k_per_s("fresh", "gamma", "fresh_air_w_per_k"), LEAK_PER_S),
        (sum(locked), FAN_K_PER_S + COMPRESSOR_K_PER_S),
    ):
        assert abs(draws.mean() - truth) < 3.5 * draws.std() < 0.04 * truth
        assert split_r_hat(draws) < 1.05
    assert locked[0].std() > 0.2 * FAN_K_PER_S
    assert params["fresh_process_noise_k"].mean() == pytest.approx(NOISE_K, rel=0.1)
    full = dict.fromkeys((*PLANT.inputs, *PLANT.shock_names, *PLANT.state_names, "ambient_temp"), 1.0)
    assert PLANT.thermal_step(np, params, full, full, full, 60.0)[1]["cooling_w"].mean() == pytest.approx(
        12e3, rel=0.05
    )


def test_open_loop_errors_match_a_plain_simulation(timeline):
    constants = {"nominal_fan_w": 3.0, "nominal_compressor_w": 90.0}
    upper, params = {}, {}
    for zone in PLANT.compartments:
        constants |= {f"{zone}_j_per_k": 25e3, f"{zone}_air_w_per_k": 1.3, f"{zone}_process_noise_k": 0.0}
        upper |= {f"{zone}_alpha": 60.0, f"{zone}_beta": 3.0, f"{zone}_gamma": 5.0}
        params |= {f"{zone}_alpha": 30.0, f"{zone}_beta": 0.6, f"{zone}_gamma": 3.7}
    errors = []
    for first, steps in zip(*paper._open_loop_windows(PLANT, timeline), strict=True):
        state = {role: temps[first] for role, temps in timeline.readings.items()}
        for point in range(first, first + steps):
            assert timeline.known[point]
            now = {name: values[point] for name, values in timeline.inputs.items()}
            now |= dict.fromkeys(PLANT.shock_names, 0.0)
            state, _ = PLANT.thermal_step(np, constants | params, state, now, now, timeline.step_s[point])
            errors.append(state["fresh_temp"] - timeline.readings["fresh_temp"][point + 1])
    grams, leads_s = paper._open_loop_grams(PLANT, timeline, "fresh", constants, upper)
    shares = np.array([params[name] / upper[name] for name in upper][:3])
    with jax.enable_x64(True):
        tabulated = paper._Posterior(jax.numpy.array(CubicSpline(paper._KNOTS, grams).c), 0, None)
        assert float(tabulated.sum_of_squares(shares)) == pytest.approx(np.nansum(np.square(errors)), rel=1e-5)
    assert len(leads_s) == np.isfinite(errors).sum() > 1450


@pytest.mark.parametrize(("temp", "cause"), [(4.0, "never changes"), (np.nan, "needs 10 steps with fresh_temp")])
def test_refuses_readings_that_show_nothing(timeline, temp, cause):
    useless = replace(timeline, readings=timeline.readings | {"fresh_temp": np.full(len(timeline), temp)})
    with pytest.raises(InputError, match=cause):
        paper.fit_paper(PLANT, useless, FIXED, 1500, 0, False, "one-step")


def test_the_coordinates_keep_the_prior_uniform():
    posterior = paper._Posterior(None, 0, fan_effect_share=0.3)

    @jax.jit
    @jax.vmap
    def log_density(coordinates):
        values, log_prior = posterior.values(coordinates)
        stretch = jax.numpy.linalg.slogdet(jax.jacfwd(lambda at: posterior.values(at)[0])(coordinates))[1]
        return values, log_prior - coordinates @ coordinates / 2 - stretch + (values[-1] / 0.5) ** 2 / 2

    values, density = map(np.asarray, log_density(np.random.default_rng(0).normal(0, 1, (50, 4))))
    assert np.ptp(density) < 1e-3
    assert ((values[:, :3] > 0) & (values[:, :3] < 1)).all()
