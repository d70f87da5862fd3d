from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import psychrolib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.plants.dx.physics.fitted_unit import FittedUnit
from thermogym.plants.dx.physics.unit import PAPER_PARAMS, PaperUnit, eq12_capacity_w, paper_power_w

psychrolib.SetUnitSystem(psychrolib.SI)
SEA_LEVEL_PA = 101_325

# Curves that promise far more than the air can give, so that the limits have work to do.
GREEDY = {
    "capacity_at_centre_w": 30e3,
    "capacity_per_indoor_temp": 4e3,
    "capacity_per_stage": 9e3,
    "sensible_at_centre_w": 22e3,
    "power_at_centre_w": 2e3,
    "power_per_outdoor_temp": 500.0,
    "coil_floor_temp": 0.0,
    "nominal_cop": 3.0,
}
TERMS = {"capacity": [[], ["indoor_temp"], ["stage"]], "sensible": [[]], "power": [[], ["outdoor_temp"]]}


def fitted(*outputs):
    return FittedUnit(
        {output: TERMS[output] for output in outputs},
        {"indoor_temp": 25.0, "outdoor_temp": 30.0, "stage": 1.5},
        {"indoor_temp": [20, 28], "outdoor_temp": [20, 38], "stage": [1, 2], "airflow": [0.5, 1.5]},
        {"airflow": [0.5, 1.5], "stage": [1, 2]},
    )


UNITS = {
    "paper": (PaperUnit(), PAPER_PARAMS),
    "paper, warm coil": (PaperUnit(), PAPER_PARAMS | {"coil_floor_temp": 5.0, "derating_per_k": 0.01}),
    "fitted": (fitted(*TERMS), GREEDY),
    "total only": (fitted("capacity"), GREEDY),
    "sensible only": (fitted("sensible"), GREEDY),
}


def run(name, indoor, rh, outdoor, airflow):
    unit, params = UNITS[name]
    ratio = psychrolib.GetHumRatioFromRelHum(indoor, rh / 100, SEA_LEVEL_PA)
    conditions = {"indoor_temp": indoor, "indoor_humidity_ratio": ratio, "outdoor_temp": outdoor}
    return unit.performance(np, params, conditions, airflow) | {"ratio": ratio}


@pytest.mark.parametrize(("outdoor", "capacity_kw", "power_kw"), [(28.8, 57.1, 16.5), (35, 58.4, 18), (40, 59.4, 19.1)])
def test_table_7(outdoor, capacity_kw, power_kw):
    capacity_w = eq12_capacity_w(26.7, outdoor, 1.69)
    assert capacity_w / 1e3 == pytest.approx(capacity_kw, abs=0.1)
    assert paper_power_w(PAPER_PARAMS, capacity_w, outdoor, 1.69) / 1e3 == pytest.approx(power_kw, abs=0.1)
    assert run("paper", 26.7, 83, outdoor, 1.69)["capacity_w"] == pytest.approx(min(capacity_w, 58_650))


def test_the_papers_unit_freezes_only_at_low_airflow_and_derates_on_request():
    assert run("paper", 22, 83, 31, 0.296)["supply_temp"] == pytest.approx(0, abs=0.02)
    assert run("paper", 22, 83, 31, 0.714)["supply_temp"] == pytest.approx(7.8, abs=0.2)
    assert run("paper", 26.7, 50, 35, 1.69)["sensible_w"] == pytest.approx(36e3, rel=0.02)
    assert run("paper, warm coil", 22, 83, 45, 1.69)["capacity_w"] == pytest.approx(0.9 * eq12_capacity_w(22, 40, 1.69))


@pytest.mark.parametrize("name", UNITS)
@given(st.floats(-20, 54), st.floats(0.1, 99.5), st.floats(-30, 60), st.floats(1e-3, 3))
def test_the_supply_air_is_possible_and_balances(name, indoor, rh, outdoor, airflow):
    found = run(name, indoor, rh, outdoor, airflow)
    temp, ratio = float(found["supply_temp"]), float(found["supply_humidity_ratio"])
    assert 0 <= found["sensible_w"] <= found["capacity_w"] <= 20 * found["power_w"] + 1e-9
    assert min(UNITS[name][1]["coil_floor_temp"], indoor) - 1e-6 <= temp <= indoor
    assert 0 < ratio <= min(found["ratio"], 1.002 * psychrolib.GetSatHumRatio(temp, SEA_LEVEL_PA))
    drop = psychrolib.GetMoistAirEnthalpy(indoor, found["ratio"]) - psychrolib.GetMoistAirEnthalpy(temp, ratio)
    assert found["capacity_w"] == pytest.approx(1.2 * airflow * drop, abs=1e-3)


@pytest.mark.parametrize("name", ["paper", "fitted"])
def test_extremes_stay_finite_with_their_gradients_and_off_is_off(name):
    unit, params = UNITS[name]
    points = jnp.array(list(product([-300, 0, 25, 500], [-1, 0, 0.01, 9], [-300, 30, 500], [0, 1e-9, 1, 99])))

    def outputs(point):
        conditions = dict(zip(("indoor_temp", "indoor_humidity_ratio", "outdoor_temp"), point[:3], strict=True))
        found = unit.performance(jnp, params, conditions, point[3])
        return sum(found.values()), found

    slopes, found = jax.device_get(jax.jit(jax.vmap(jax.grad(outputs, has_aux=True)))(points))
    assert all(np.isfinite(values).all() for values in (slopes, *found.values()))
    for output in ("capacity_w", "sensible_w", "power_w", "outside_envelope"):
        assert not found[output][np.asarray(points[:, 3]) == 0].any()


@pytest.mark.parametrize(
    ("name", "edge", "known"),
    [("paper", 32, "capacity_w"), ("sensible only", 28, "sensible_w"), ("total only", 28, "capacity_w")],
)
def test_leaving_the_envelope_is_flagged_and_gains_nothing(name, edge, known):
    inside, outside = run(name, edge, 70, 30, 1.115), run(name, edge + 6, 70, 30, 1.115)
    assert (inside["outside_envelope"], outside["outside_envelope"]) == (0, 1)
    assert outside[known] == pytest.approx(inside[known], rel=1e-3)


def test_the_stage_follows_the_airflow():
    conditions = {"indoor_temp": 25.0, "outdoor_temp": 30.0}
    found = fitted("capacity").curves(np, GREEDY, conditions, np.array([0.25, 0.5, 1.0, 1.5, 9.0]))
    assert found["capacity"] == pytest.approx([12_750, 25_500, 30_000, 34_500, 34_500])


@pytest.mark.parametrize("rh", [20, 50, 70, 90])
def test_a_unit_known_by_its_sensible_part_keeps_it_in_humid_air(rh):
    found = run("sensible only", 26, rh, 30, 1.5)
    assert found["sensible_w"] == pytest.approx(22e3, rel=0.003)
    saturated = psychrolib.GetSatHumRatio(float(found["supply_temp"]), SEA_LEVEL_PA)
    assert found["supply_humidity_ratio"] == pytest.approx(min(found["ratio"], saturated), rel=0.01)
