import numpy as np
import psychrolib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.physics import moist_air as air

psychrolib.SetUnitSystem(psychrolib.SI)


@given(st.floats(-30, 60), st.floats(2, 100), st.floats(70e3, 107e3))
def test_every_function_is_within_a_fifth_of_a_percent_of_psychrolib(temp, rh, pressure_pa):
    ratio = psychrolib.GetHumRatioFromRelHum(temp, rh / 100, pressure_pa)
    dew_point = psychrolib.GetTDewPointFromHumRatio(temp, ratio, pressure_pa)
    pairs = [
        (air.saturation_pressure_pa(np, temp), psychrolib.GetSatVapPres(temp)),
        (air.saturation_humidity_ratio(np, temp, pressure_pa), psychrolib.GetSatHumRatio(temp, pressure_pa)),
        (air.humidity_ratio_from_rh(np, temp, rh, pressure_pa), ratio),
        (air.saturation_humidity_ratio(np, dew_point, pressure_pa), ratio),
        (air.relative_humidity(np, temp, ratio, pressure_pa), rh),
        (air.enthalpy_j_per_kg(temp, ratio), psychrolib.GetMoistAirEnthalpy(temp, ratio)),
    ]
    for ours, theirs in pairs:
        assert ours == pytest.approx(theirs, rel=0.002)
    assert air.dew_point(np, ratio, pressure_pa) == pytest.approx(dew_point, abs=0.02)


@given(st.floats(-30, 60), st.floats(0, 0.05))
def test_enthalpy_inverts(temp, ratio):
    enthalpy = air.enthalpy_j_per_kg(temp, ratio)
    assert air.temp_from_enthalpy(enthalpy, ratio) == pytest.approx(temp, abs=1e-9)
