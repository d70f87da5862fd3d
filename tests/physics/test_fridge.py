import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.physics import loads
from thermogym.plants.fridge.fit.priors import FridgePriors
from thermogym.plants.fridge.physics import INPUTS, Fridge

PLANT = Fridge(("fresh", "freezer"), INPUTS, variable_speed=True, contents_probe=True, slow_probes=True)
USUAL = dict.fromkeys(INPUTS, 0.4) | {"fresh_temp": 3.0, "freezer_temp": -20.0, "ambient_temp": 23.0}


def prior_draw(plant, rng):
    power = plant.power_terms(np, {"mean_ambient_temp": 23.0}, USUAL, USUAL)
    fixed = {"cooling_w": 150.0, "mean_ambient_temp": 23.0} | dict.fromkeys(power, 1.0)
    priors = FridgePriors(plant, USUAL, {}, fixed, 150.0)
    return priors.all_parameters(np, rng.normal(size=len(priors.all_priors)))


@given(st.integers(0, 10_000), st.floats(1, 1e5))
def test_stored_heat_follows_the_reported_flows(seed, step_s):
    rng = np.random.default_rng(seed)
    params, shocks = prior_draw(PLANT, rng), {name: rng.normal() for name in PLANT.shock_names}
    state, levels = PLANT.start(np, params, USUAL, shocks), {name: rng.random() for name in INPUTS}
    around = levels | shocks | {"ambient_temp": 25.0, "hour": 7.0, "fresh_extra_w": 9.0}
    after, flows = PLANT.step(np, params, state, levels, around, step_s)
    change_j = PLANT.stored_heat_j(params, after) - PLANT.stored_heat_j(params, state)
    assert change_j == pytest.approx((flows["heat_in_w"] - flows["cooling_w"]) * step_s, rel=1e-6, abs=1e-3)


def test_steady_state_is_that_of_resistances_in_series():
    plant = Fridge(("fresh",), ("compressor",))
    p = prior_draw(plant, np.random.default_rng(1)) | {f"fresh_{term}": 0.0 for term in (*loads.DAILY_TERMS, "load_w")}
    around = dict.fromkeys(plant.shock_names, 0.0) | {"ambient_temp": 25.0 - p["ambient_shift_k"], "hour": 0.0}
    settled, _ = plant.step(np, p, plant.start(np, p, USUAL, around), {"compressor": 1.0}, around, 1e12)
    resistances = [1 / p["fresh_wall_w_per_k"], 1 / p["fresh_coil_w_per_k"], p["cooling_span_k"] / p["cooling_w"]]
    flow_w = (25 - (p["reference_temp"] - p["cooling_span_k"])) / sum(resistances)
    assert settled["fresh_temp"] == pytest.approx(25 - flow_w * resistances[0], abs=1e-3)


@pytest.mark.parametrize("step_s", [30, 600])
def test_a_random_load_has_its_spread_and_memory_at_any_step(step_s):
    rng = np.random.default_rng(0)
    first = load = 5 * rng.normal(size=20_000)
    for _ in range(600 // step_s):
        load = loads.wander(np, load, 5.0, 600.0, rng.normal(size=load.size), step_s)
    assert load.std() == pytest.approx(5, rel=0.02)
    assert np.corrcoef(first, load)[0, 1] == pytest.approx(np.exp(-1), abs=0.02)
