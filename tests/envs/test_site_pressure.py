"""Moist air at a site's own pressure, against PsychroLib."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import psychrolib
import pytest

import thermogym
from thermogym.physics import moist_air
from thermogym.physics.coil import saturation_temp
from thermogym.plants.dx.physics import factory
from thermogym.plants.dx.physics.unit import PAPER_PARAMS, PaperUnit
from thermogym.plants.room.exposure import exposure
from thermogym.plants.room.physics.conditioner import condition

psychrolib.SetUnitSystem(psychrolib.SI)
CASE = Path(__file__).parents[1] / "data/cases/epw-station-pressure"
HIGH_PA, SEA_PA = 83_500.0, 101_325.0


def air_at(pressure_pa, temp=26.0, rh=0.6):
    ratio = psychrolib.GetHumRatioFromRelHum(temp, rh, pressure_pa)
    return {"indoor_temp": temp, "indoor_humidity_ratio": ratio, "outdoor_temp": 33.0, "pressure_pa": pressure_pa}


@pytest.mark.parametrize(("name", "g_per_kg"), [("high.epw", 9.28), ("sea-level.epw", 7.63)])
def test_outdoor_air_holds_the_water_of_its_pressure(name, g_per_kg):
    weather = thermogym.read_weather(CASE / name)
    ratios = exposure(None, weather, weather.temp.times_s[:3], 300)["outdoor_humidity_ratio"]
    assert ratios * 1000 == pytest.approx(g_per_kg, abs=0.01)
    # A factory with nothing in it and a gale through it fills with that air.
    settings = {"load_scale": 0, "factory": {"leak_kg_s": 1000}, "start_day": 0}
    env = gym.make("thermogym/DXUnit-v0", weather=weather, **settings)
    env.reset(seed=0)
    for _ in range(10):
        info = env.step(env.action_space.low)[-1]
    ratio = psychrolib.GetHumRatioFromRelHum(info["indoor_temp"], info["indoor_rh"] / 100, weather.pressure_pa)
    assert ratio * 1000 == pytest.approx(g_per_kg, abs=0.01)


@pytest.mark.parametrize("pressure_pa", [62_000.0, HIGH_PA, 105_000.0])
def test_saturated_air_and_density_are_psychrolibs(pressure_pa):
    for temp in np.linspace(0.5, 55, 25):
        found = saturation_temp(np, psychrolib.GetSatAirEnthalpy(temp, pressure_pa), pressure_pa)
        assert found == pytest.approx(temp + 0.015, abs=0.035)
    assert moist_air.density_kg_m3(pressure_pa) == pytest.approx(psychrolib.GetDryAirDensity(21, pressure_pa), rel=2e-3)


@pytest.mark.parametrize("airflow", [0.296, 0.854, 1.69])
def test_a_unit_in_thin_air_balances_its_energy_and_leaves_no_fog(airflow):
    air = air_at(HIGH_PA)
    high, low = (PaperUnit().performance(np, PAPER_PARAMS, each, airflow) for each in (air, air_at(SEA_PA)))
    temp, ratio = float(high["supply_temp"]), float(high["supply_humidity_ratio"])
    drop = psychrolib.GetMoistAirEnthalpy(26.0, air["indoor_humidity_ratio"]) - psychrolib.GetMoistAirEnthalpy(
        temp, ratio
    )
    flow_kg_s = airflow * psychrolib.GetDryAirDensity(21, HIGH_PA)
    assert high["capacity_w"] == pytest.approx(flow_kg_s * drop, rel=2e-3)
    assert 0.85 < psychrolib.GetRelHumFromHumRatio(temp, ratio, HIGH_PA) < 1.001
    assert high["sensible_w"] < 0.97 * low["sensible_w"]
    cooling = factory.run_units(np, PaperUnit(), PAPER_PARAMS, air, [(airflow, 1.0, 1.0)])
    assert cooling.flow_kg_s == pytest.approx(flow_kg_s, rel=2e-3)


def test_a_rooms_conditioner_dries_more_and_cools_less_in_thin_air():
    params, action = {"cooling_w": 2500.0, "rated_cop": 3.3}, {"cooling": 0.8, "running": 1, "starts": 0}
    high, low = (condition(np, params, action, air_at(each), 600) for each in (HIGH_PA, SEA_PA))
    assert high.sensible_w < 0.97 * low.sensible_w and high.drying_kg_s > 1.05 * low.drying_kg_s


@pytest.mark.parametrize("env_id", ["thermogym/DXUnit-v0", "thermogym/PCMRoom-v0"])
def test_the_two_sites_differ_indoors_and_agree_on_the_outdoor_air(env_id):
    seen = []
    for name in ("high.epw", "sea-level.epw"):
        env = gym.make(env_id, weather=CASE / name, start_day=0)
        env.reset(seed=0)
        seen.append([env.step(env.action_space.high)[-1] for _ in range(6)][-1])
    high, low = seen
    assert high["outdoor_temp"] == low["outdoor_temp"]
    assert high["indoor_temp"] > low["indoor_temp"] + 0.01
