import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.plants.fridge.simulated_physics import FUSION_J_PER_KG, HOUSEHOLD, RichFridge, compressor_power_w

PLANT = RichFridge()
CALM = dict.fromkeys(PLANT.shock_names, 0.0)
KITCHEN = {"ambient_temp": 23.0, "door": 0.0} | CALM
OFF = dict.fromkeys(("compressor", "freezer_fan", "fresh_fan", "defrost"), 0.0)
COLD = PLANT.start(np, HOUSEHOLD, {"fresh_temp": 4.0, "freezer_temp": -18.0}, CALM)
levels = st.floats(0, 1)


def run(action, steps, state=COLD, step_s=60.0, params=HOUSEHOLD):
    for _ in range(steps):
        state, outputs = PLANT.step(np, params, state, OFF | action, KITCHEN, step_s)
    return state, outputs


@given(st.fixed_dictionaries(dict.fromkeys(OFF, levels)), levels, st.floats(1, 3600), st.floats(0, 1))
def test_energy_balances(action, door, step_s, frost_kg):
    before = COLD | {"frost_kg": frost_kg}
    after, outputs = PLANT.step(np, HOUSEHOLD, before, action, KITCHEN | {"door": door, "fresh_extra_w": 9.0}, step_s)
    change_j = PLANT.stored_heat_j(HOUSEHOLD, after) - PLANT.stored_heat_j(HOUSEHOLD, before)
    assert change_j == pytest.approx((outputs["heat_in_w"] - outputs["cooling_w"]) * step_s, abs=1e-3)
    assert after["frost_kg"] >= 0
    assert tuple(after) == PLANT.state_names


def test_left_off_it_reaches_the_room():
    state, _ = run({}, 400, step_s=3600.0)
    assert [state["fresh_temp"], state["freezer_temp"]] == pytest.approx([23, 23], abs=0.05)


def test_efficiency_falls_with_lift_and_peaks_at_part_speed():
    def cop(level=1.0, evaporator_temp=-28.0, ambient_temp=23.0):
        return 155 * level / compressor_power_w(np, HOUSEHOLD, level, 155 * level, evaporator_temp, ambient_temp)

    carnot = (273.15 - 28) / (23 + 28)
    assert cop(evaporator_temp=-35.0) < cop() < cop(level=0.5) < carnot
    assert cop(ambient_temp=32.0) < cop()
    assert cop(level=0.05) < cop(level=0.5)


def test_frost_holds_the_coil_at_freezing_until_it_has_melted():
    frosted = COLD | {"frost_kg": 0.4, "evaporator_temp": 0.0}
    state, _ = run({"defrost": 1.0}, 60, frosted, step_s=10.0)
    assert state["evaporator_temp"] == pytest.approx(0, abs=1e-9)
    lost_to_freezer_w = 18
    assert 0.4 - state["frost_kg"] == pytest.approx((150 - lost_to_freezer_w) * 600 / FUSION_J_PER_KG, rel=0.05)
    state, _ = run({"defrost": 1.0}, 60, state)
    assert state["frost_kg"] == 0
    assert 0 < state["evaporator_temp"] <= HOUSEHOLD["defrost_cutout_temp"]
