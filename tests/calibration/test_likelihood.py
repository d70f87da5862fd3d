"""The compiled likelihood against plain NumPy, on the richest two-compartment fridge with no fan or valve."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import solve_discrete_are

from thermogym.calibration.inference.likelihood import Likelihood
from thermogym.calibration.inference.windows import cut_windows
from thermogym.calibration.timeline import make_timeline
from thermogym.model_zoo import simulate_household
from thermogym.plants.fridge.fit.priors import FridgePriors
from thermogym.plants.fridge.physics import Fridge

PLANT = Fridge(
    ("fresh", "freezer"), ("compressor",), slow_probes=True, supply_probes=True, shelves=True, slow_drift=True
)
STEP_S, NAMES = 180.0, PLANT.state_names


@pytest.fixture(scope="module")
def case():
    log = simulate_household(3000, 0)[["time", "fresh_temp", "freezer_temp", "ambient_temp", "compressor"]]
    usual, spread = (each.to_dict() for each in (log.iloc[:, 1:].mean(), log.iloc[:, 1:].std()))
    fixed = {"cooling_w": 100.0, "mean_ambient_temp": usual["ambient_temp"]}
    fixed |= dict.fromkeys(["standby_power_w", "compressor_power_w", "ambient_power_w_per_k"], 0.0)
    priors, inputs = FridgePriors(PLANT, usual, spread, fixed, 100.0), ("compressor", "ambient_temp")
    windows = cut_windows(make_timeline([log], {n: usual[n] for n in inputs}, list(PLANT.sensors), STEP_S))
    rng = np.random.default_rng(0)
    return priors, windows, rng.normal(0, 0.3, len(priors.all_priors)), rng.random(len(windows.fold))


def stepped(params, state, inputs, shocks=(0.0,) * 6):
    around = {**inputs, **dict(zip(PLANT.shock_names, shocks, strict=True))}
    after = PLANT.step(np, params, dict(zip(NAMES, state, strict=True)), inputs, around, STEP_S)[0]
    return np.array([after[name] for name in NAMES])


def plain_log_likelihood(params, windows):
    rows, still = [NAMES.index(name) for name in PLANT.sensors], stepped(params, np.zeros(15), windows.usual_inputs)
    transition = np.transpose([stepped(params, each, windows.usual_inputs) - still for each in np.eye(15)])
    shocked = np.transpose([stepped(params, np.zeros(15), windows.usual_inputs, each) - still for each in np.eye(6)])
    noise = np.diag([params[f"{role}_noise_k"] ** 2 for role in PLANT.sensors])
    covariance = solve_discrete_are(transition.T, np.eye(15)[:, rows], shocked @ shocked.T, noise)
    gain, scales = covariance[:, rows] @ np.linalg.inv(covariance[np.ix_(rows, rows)] + noise), []
    for _ in windows.lead:
        scales.append(np.sqrt(np.diag(covariance)[rows] + np.diag(noise)))
        covariance = transition @ covariance @ transition.T + shocked @ shocked.T

    first = PLANT.start(np, params, windows.first_readings, dict.fromkeys(PLANT.shock_names, 0 * windows.fold))
    for zone in PLANT.compartments:
        air, rate = (
            windows.history[f"{zone}_temp"],
            params[f"{zone}_contents_w_per_k"] / params[f"{zone}_contents_j_per_k"],
        )
        path = [air[0]]
        for temp, span_s in zip(air, windows.history["span_s"], strict=True):
            path.append(temp + (path[-1] - temp) * np.exp(-rate * span_s))
        first[f"{zone}_contents_temp"] = np.array(path)[windows.blocks_before]
    state, total = np.array([first[name] for name in NAMES]), 0.0
    for step, lead in enumerate(windows.lead):
        errors, scale = windows.readings[:, step] - state[rows], np.array(scales)[lead * windows.open_loop].T
        total += (windows.scored[:, step] * stats.t.logpdf(errors, params["tail_dof"], scale=scale)).sum(axis=0)
        inputs = {name: values[step].astype(float) for name, values in windows.inputs.items()}
        state = stepped(params, state + gain @ (windows.corrects[:, step] * errors), inputs)
    return total


def test_fifteen_states_compile_to_the_plain_likelihood_and_its_slope(case):
    priors, windows, z, weights = case

    def plain(z):
        params = priors.all_parameters(np, z)
        return priors.implausibility(np, params) - weights @ plain_log_likelihood(params, windows)

    value, slope, _ = Likelihood(priors, windows).at(z, weights)
    assert value == pytest.approx(plain(z), rel=1e-4)
    for way in np.random.default_rng(0).normal(0, 1e-4, (4, len(z))):
        assert slope @ way == pytest.approx((plain(z + way) - plain(z - way)) / 2, rel=2e-3)


def test_bent_coordinates_give_the_same_posterior_and_straighten_the_sums(case):
    priors, windows, z, weights = case
    sums = priors.sums()
    bent = np.array(priors.bent(np, z, sums))
    assert abs(bent - z).max() > 0.5
    np.testing.assert_allclose(priors.bent(np, bent, sums, -1), z, atol=1e-12)
    jacobian = (np.array(priors.bent(np, z[:, None] + 1e-7 * np.eye(len(z)), sums)) - bent[:, None]) / 1e-7
    assert np.linalg.det(jacobian) == pytest.approx(1, abs=1e-5)

    value, slope, _ = Likelihood(priors, windows, sums).at(z, weights)
    straight_value, straight_slope, _ = Likelihood(priors, windows).at(bent, weights)
    assert value + z @ z / 2 == pytest.approx(straight_value + bent @ bent / 2, rel=1e-6)
    np.testing.assert_allclose(slope + z, (straight_slope + bent) @ jacobian, rtol=1e-3, atol=1e-2)

    found = priors.sampled(np, priors.bent(np, np.outer(z, [-3, 0, 3]), sums))
    conductances = np.log(1 / found["fresh_contents_resistance_k"] + 1 / found["fresh_shelves_resistance_k"])
    assert np.diff(conductances, 2) == pytest.approx(0, abs=1e-12)
