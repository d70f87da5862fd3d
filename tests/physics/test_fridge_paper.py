from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from thermogym.plants.fridge.paper_physics import PaperFridge

PLANT = PaperFridge(("fresh", "freezer"), ("compressor", "freezer_fan", "fresh_fan", "heater"))
ZONE = {"alpha": 20.0, "beta": 0.3, "gamma": 0.9, "j_per_k": 25e3, "air_w_per_k": 1.3, "process_noise_k": 0.1}
PARAMS = defaultdict(float, nominal_fan_w=3.0, nominal_compressor_w=90.0, heater_w=40.0, compressor_power_w=90.0)
PARAMS |= {f"{zone}_{name}": value for zone in PLANT.compartments for name, value in ZONE.items()}
COLD = {"fresh_temp": 4.0, "freezer_temp": -18.0}
CALM = {"ambient_temp": 23.0, "fresh_shock": 0.0, "freezer_shock": 0.0}
OFF = dict.fromkeys(PLANT.inputs, 0.0)
step_lengths = st.floats(1, 1e5)


def step(action=OFF, step_s=180.0, state=COLD, params=PARAMS, **disturbance):
    return PLANT.step(np, params, state, OFF | action, CALM | disturbance, step_s)


@given(step_lengths)
def test_solves_equation_12(step_s):
    def rate(_, temp):
        return (0.9 * 1.3 * (23 - temp) - 20 * 3 * 0.5 - 0.3 * 90) / 25e3

    after, outputs = step({"compressor": 1.0, "fresh_fan": 0.5}, step_s)
    assert after["fresh_temp"] == pytest.approx(solve_ivp(rate, (0, step_s), [4.0], rtol=1e-10).y[0, -1], abs=1e-4)
    assert outputs["power_w"] == 90


@given(st.fixed_dictionaries(dict.fromkeys(OFF, st.floats(0, 1))), step_lengths, st.floats(-3, 3))
def test_energy_balances(action, step_s, shock):
    after, outputs = step(action, step_s, fresh_shock=shock, freezer_extra_w=12.0)
    change_j = PLANT.stored_heat_j(PARAMS, after) - PLANT.stored_heat_j(PARAMS, COLD)
    assert change_j == pytest.approx((outputs["heat_in_w"] - outputs["cooling_w"]) * step_s, abs=1e-3)


@given(st.floats(0, 1))
def test_fans_cool_no_more_than_the_compressor_pays_for(level):
    fans = {"fresh_fan": 1.0, "freezer_fan": 1.0}
    full_w = step(fans | {"compressor": 1.0})[1]["cooling_w"]
    assert step(fans | {"compressor": level})[1]["cooling_w"] == pytest.approx(level * full_w)


@pytest.mark.parametrize("gamma", [0.0, 0.9, 50.0])
def test_noise_does_not_depend_on_how_time_is_cut(gamma):
    def fresh_temp(step_s, **changes):
        return step(step_s=step_s, params=PARAMS | {"fresh_gamma": gamma}, **changes)[0]["fresh_temp"]

    def spread(step_s):
        return fresh_temp(step_s, fresh_shock=1.0) - fresh_temp(step_s)

    kept = fresh_temp(600.0, state=COLD | {"fresh_temp": 5.0}) - fresh_temp(600.0)
    assert spread(1200.0) ** 2 == pytest.approx((1 + kept**2) * spread(600.0) ** 2)
