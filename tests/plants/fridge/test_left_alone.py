"""Far outside its log, a model must still behave as a cabinet does."""

from dataclasses import replace

import numpy as np
import pytest

import thermogym

AMBIENT_TEMP = 21.0


def settled(model, level, step_s):
    """Each draw's temperatures after 30 days at one level of every machine, and the heat that went missing."""
    plant, params = model.equations, model.draws
    around = {"ambient_temp": AMBIENT_TEMP, "door": 0.0, **dict.fromkeys(plant.shock_names, 0.0)}
    levels = dict.fromkeys(plant.inputs, level) | {"defrost": 0.0, "door": 0.0}
    state = plant.start(np, params, {"fresh_temp": 3.0, "freezer_temp": -20.0}, around)
    stored_j = plant.stored_heat_j(params, state)
    for time_s in range(0, 30 * 86_400, step_s):
        state, outputs = plant.step(np, params, state, levels, around | {"hour": time_s / 3600 % 24}, step_s)
        stored_j = stored_j + (outputs["heat_in_w"] - outputs["cooling_w"]) * step_s
    return np.array([state[role] for role in plant.sensors]), stored_j - plant.stored_heat_j(params, state)


@pytest.mark.parametrize("step_s", [3600, 86_400])
def test_the_paper_fridge_left_on_stays_above_its_evaporator_and_conserves_heat(step_s):
    temps, missing_j = settled(thermogym.load_model("fridge/paper"), 1.0, step_s)
    assert temps.min() > -40 and np.abs(missing_j).max() < 1e-3
    assert step_s > 3600 or temps.max() < -30


def test_the_paper_fridge_left_off_settles_at_the_ambient_temperature():
    assert settled(thermogym.load_model("fridge/paper"), 0.0, 21_600)[0] == pytest.approx(AMBIENT_TEMP, abs=0.01)


def test_the_limit_changes_nothing_near_the_bands():
    model = thermogym.load_model("fridge/paper")
    limited, params = model.equations, model.draws
    state, levels = {"fresh_temp": -5.0, "freezer_temp": -29.9}, dict.fromkeys(limited.inputs, 0.7)
    around = {"ambient_temp": AMBIENT_TEMP, **dict.fromkeys(limited.shock_names, 0.3)}
    found, expected = (
        plant.step(np, params, state, levels, around, 180.0) for plant in (limited, replace(limited, coldest_temp=None))
    )
    np.testing.assert_equal(found, expected)
