import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from thermogym.physics import moist_air
from thermogym.plants.dx.physics import factory
from thermogym.plants.dx.physics.unit import PAPER_AIRFLOWS_M3_S, PAPER_PARAMS, PaperUnit
from thermogym.tasks.machines import ramp

BUILDING = factory.PAPER_FACTORY
AROUND = {"outdoor_temp": 33.0, "outdoor_humidity_ratio": 0.018, "solar": 700.0, "door": 0.1}
AROUND |= {"process_w": 60e3, "process_kg_s": 0.004}
START = {"indoor_temp": 27.0, "slab_temp": 25.0, "indoor_humidity_ratio": 0.011}


def advance(state, airflows, step_s, around=AROUND):
    settings = [(airflow or 1.0, float(airflow > 0), 1.0) for airflow in airflows]
    cooling = factory.run_units(np, PaperUnit(), PAPER_PARAMS, state | around, settings)
    return factory.step(np, BUILDING, state, cooling, around, step_s)


@given(
    st.lists(st.lists(st.sampled_from([0, *PAPER_AIRFLOWS_M3_S]), min_size=3, max_size=3), min_size=1, max_size=12),
    st.sampled_from([1, 60, 300, 3600, 86400]),
    st.floats(-20, 45),
    st.floats(0, 1),
    st.floats(0, 90e3),
)
def test_heat_and_water_balance_and_the_air_is_never_supersaturated(actions, step_s, outdoor_temp, door, process_w):
    outdoor_ratio = moist_air.saturation_humidity_ratio(np, outdoor_temp)
    around = AROUND | {"outdoor_temp": outdoor_temp, "outdoor_humidity_ratio": outdoor_ratio}
    around, state = around | {"door": door, "process_w": process_w}, START
    for airflows in actions:
        after, flows = advance(state, airflows, step_s, around)
        heat_j = factory.stored_heat_j(BUILDING, after) - factory.stored_heat_j(BUILDING, state)
        assert heat_j / step_s == pytest.approx(flows["heat_in_w"] - flows["sensible_w"], abs=1e-3)
        water_kg = BUILDING["moist_air_kg"] * (after["indoor_humidity_ratio"] - state["indoor_humidity_ratio"])
        net_kg_s = flows["water_in_kg_s"] - flows["drying_kg_s"] - flows["condensed_kg_s"]
        assert water_kg / step_s == pytest.approx(net_kg_s, abs=1e-10)
        assert 0 < moist_air.relative_humidity(np, after["indoor_temp"], after["indoor_humidity_ratio"]) <= 100 + 1e-9
        assert flows["power_w"] >= 0 and flows["condensed_kg_s"] >= 0
        if not any(airflows):
            assert flows["sensible_w"] == flows["capacity_w"] == flows["drying_kg_s"] == flows["power_w"] == 0
        state = after


def test_it_follows_the_continuous_equations():
    """Written out here, with the steady unit at every instant."""
    airflows, fresh_kg_s = (1.69, 0.854), 0.144 + 0.204

    def rates(_, values):
        temp, slab, ratio, _ = values
        air = {"indoor_temp": temp, "indoor_humidity_ratio": ratio, "outdoor_temp": 33.0}
        units = PaperUnit().performance(np, PAPER_PARAMS, air, np.array(airflows))
        drying_kg_s = 1.2 * np.dot(airflows, ratio - units["supply_humidity_ratio"])
        gain_w = 61_400 + (250 + 1006 * fresh_kg_s) * (33 - temp) + 1200 * (slab - temp) - units["sensible_w"].sum()
        water_kg_s = 0.004 + fresh_kg_s * (0.018 - ratio) - drying_kg_s
        return [gain_w / 3e6, 1200 * (temp - slab) / 39e6, water_kg_s / 5200, units["power_w"].sum()]

    *exact, used_j = solve_ivp(rates, (0, 3600), [*START.values(), 0], rtol=1e-7, atol=1e-9).y[:, -1]
    for step_s, tolerance in ((20, 1e-3), (300, 1e-2)):
        state, metered_j = START, 0.0
        for _ in range(3600 // step_s):
            state, flows = advance(state, airflows, step_s)
            metered_j += flows["power_w"] * step_s
        assert [*state.values(), metered_j] == pytest.approx([*exact, used_j], rel=tolerance)


@pytest.mark.parametrize("step_s", [300, 3600, 86400])
def test_no_step_carries_the_room_below_the_frost_limit(step_s):
    state = START
    for _ in range(40):
        state, _ = advance(state, [1.69] * 3, step_s, AROUND | {"process_w": 0.0, "door": 0.0})
        assert state["indoor_temp"] > 0 and state["indoor_humidity_ratio"] > 0.0037
    assert state["indoor_temp"] < 8


def test_water_condenses_at_saturation_and_warms_the_air():
    damp = {**START, "indoor_humidity_ratio": moist_air.saturation_humidity_ratio(np, 27.0)}
    still = AROUND | {"outdoor_temp": 27.0, "door": 0.0, "process_w": 0.0, "solar": 0.0}
    wet, flows = advance(damp, [0], 300, still | {"process_kg_s": 0.02})
    dry, _ = advance(START, [0], 300, still)
    assert flows["condensed_kg_s"] > 0.003
    assert (wet["indoor_temp"] - dry["indoor_temp"]) * 3e6 == pytest.approx(flows["condensed_kg_s"] * 300 * 2.501e6)
    assert moist_air.relative_humidity(np, wet["indoor_temp"], wet["indoor_humidity_ratio"]) > 98


@pytest.mark.parametrize("step_s", [10, 60, 300])
def test_a_start_loses_the_same_cooling_at_any_step(step_s):
    reached, lost_s = 0.0, 0.0
    for _ in range(math.ceil(1200 / step_s)):
        reached, share = ramp(np, reached, 0.8, 180, step_s)
        lost_s += (1 - share) * step_s
    assert lost_s == pytest.approx(60)
    assert ramp(np, reached, 0.3, 180, step_s) == (0.3, 1.0)
