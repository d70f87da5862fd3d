import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thermogym
from thermogym.model_zoo import preset_room
from thermogym.physics import moist_air
from thermogym.plants.room.exposure import FLOATS
from thermogym.plants.room.physics.conditioner import best_cop, condition
from thermogym.plants.room.physics.layered import OFF
from thermogym.plants.room.physics.pcm import Melting

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
ACCURACY, BESTEST = (runpy.run_path(BENCHMARKS / f"{name}.py") for name in ("wall_accuracy", "bestest"))


def room_and_params(preset="pcm-board", **changes):
    model = preset_room(preset, **changes)
    return model.equations, {name: float(values[0]) for name, values in model.draws.items()}


def weather(temp, sun_w=0.0, occupied=0.0, ratio=0.002):
    around = {"outdoor_temp": temp, "sky_temp": temp, "outdoor_humidity_ratio": ratio, "occupied": occupied}
    return around | {"shell_sun_w": 20 * sun_w, "window_sun_w": sun_w}


@pytest.mark.parametrize("case", [("pcm-board", 0.015, 32, 5, 1800, 4, 0), ("ec100", 0.15, 64, 5, 3600, 8, 2)])
def test_the_melt_front_follows_neumann(case):
    assert abs(ACCURACY["melt_front_error"](*case)) < 0.02


@pytest.mark.parametrize(("cells", "size", "minutes"), [(32, 0.002, 0.5), (4, 0.02, 6)])
def test_a_plain_wall_has_the_analytic_periodic_response(cells, size, minutes):
    error, lag = ACCURACY["periodic_error"](cells, 600.0)
    assert abs(error) < size
    assert abs(lag) < minutes


@pytest.mark.parametrize("case", ["600", "900"])
def test_bestest_floats_within_the_reference_ranges(shared_data, case):
    temps = BESTEST["hourly_temps"](case, thermogym.read_weather(shared_data / "bestest/725650TYCST.epw.gz"), 1)
    for name, (low, high) in BESTEST["RANGES"][case].items():
        margin_k = 0 if name == "mean" else 1
        assert low - margin_k <= getattr(temps, name)() <= high + margin_k


def test_energy_closes_over_a_month():
    room, params = room_and_params()
    state = room.start(FLOATS, params, 25.0, 50.0, weather(30.0))
    before_j, net_j, cooled_j, melted = room.stored_heat_j(params, state), 0.0, 0.0, []
    for step in range(30 * 144):
        wave = np.sin(step * np.pi / 72)
        action = {"cooling": 0.6, "running": float(wave < 0), "starts": 0.0}
        state, outputs = room.step(FLOATS, params, state, action, weather(30 + 4 * wave, max(900 * wave, 0), 1), 600)
        net_j += (outputs["heat_in_w"] - outputs["cooling_w"]) * 600
        cooled_j += outputs["cooling_w"] * 600
        melted.append(outputs["melt_fraction"])
    assert np.ptp(melted[-144:]) > 0.5
    assert abs(room.stored_heat_j(params, state) - before_j - net_j) < 1e-9 * cooled_j


def test_a_sealed_room_ends_where_its_enthalpy_says():
    room, params = room_and_params(leak_kg_s=0, window_w_per_m2_k=0, gain_w=0, melt_range_k=0)
    params["outside_w_per_m2_k"] = 1e-12
    state = room.start(FLOATS, params, 26.0 - 1e-3, 20.0, weather(26.0 - 1e-3)) | {"indoor_temp": 36.0}
    for _ in range(200):
        state, outputs = room.step(FLOATS, params, state, OFF, weather(26.0), 600)
    assert state["indoor_temp"] == pytest.approx(26.0, abs=1e-3)
    assert outputs["melt_fraction"] == pytest.approx(10 * 0.5e6 / (56.2 * 0.015 * 19.9e6), rel=2e-3)


@given(
    pcm=st.sampled_from(["smartboard-21", "rt28hc", "sp24e"]),
    range_k=st.sampled_from([0.0, 0.3, 4.0]),
    grid=st.sampled_from([1, 4]),
    step_s=st.sampled_from([60.0, 600.0, 3600.0, 86_400.0]),
    temps=st.tuples(st.floats(15, 40), st.floats(15, 40)),
)
def test_any_step_stays_between_the_start_and_the_outdoors(pcm, range_k, grid, step_s, temps):
    room, params = room_and_params(pcm=pcm, melt_range_k=range_k, grid=grid, gain_w=0)
    state = room.start(FLOATS, params, temps[0], 10.0, weather(temps[0]))
    # The second-order scheme may overshoot once, in a step that is long beside the room's time constants.
    slack_k = 1e-6 + np.ptp(temps) * (0.25 if step_s > 3600 else 0.02)
    for _ in range(40):
        state, _ = room.step(FLOATS, params, state, OFF, weather(temps[1]), step_s)
        for temp in (state["indoor_temp"], room.surface_temp(FLOATS, params, state)):
            assert min(temps) - slack_k <= temp <= max(temps) + slack_k


def test_the_start_is_steady_and_loses_heat_at_the_walls_u_value():
    room, params = room_and_params("nc", gain_w=0, leak_kg_s=0, air_j_per_k=1e12)
    state = room.start(FLOATS, params, 24.0, 50.0, weather(34.0))
    after, outputs = room.step(FLOATS, params, state, OFF, weather(34.0), 600)
    assert after["shell_1"] == pytest.approx(state["shell_1"], abs=1e-4)
    assert outputs["heat_in_w"] == pytest.approx(59.2 * 10 / (1 / 20 + 0.15 / 1.8 + 1 / 7), rel=1e-4)


def test_water_settles_where_the_leak_carries_off_what_people_give():
    room, params = room_and_params()
    state = room.start(FLOATS, params, 25.0, 50.0, weather(25.0))
    for _ in range(300):
        state, _ = room.step(FLOATS, params, state, OFF, weather(25.0, occupied=1.0, ratio=0.008), 3600)
    assert state["indoor_humidity_ratio"] == pytest.approx(0.008 + 3e-5 / 0.007)


@given(level=st.floats(0.2, 1), temp=st.floats(18, 32), rh=st.floats(10, 100), outdoor_temp=st.floats(5, 48))
def test_no_level_beats_the_cop_at_which_heat_is_settled(level, temp, rh, outdoor_temp):
    ratio, (_, params) = moist_air.humidity_ratio_from_rh(np, temp, rh), room_and_params()
    air = {"indoor_temp": temp, "indoor_humidity_ratio": ratio, "outdoor_temp": outdoor_temp}
    steady, starting = (condition(np, params, {"cooling": level, "running": 1, "starts": n}, air, 600) for n in (0, 1))
    total_w = steady.sensible_w + steady.drying_kg_s * moist_air.VAPORISATION_J_PER_KG
    assert 0 < total_w / steady.power_w <= best_cop(np, params, temp, outdoor_temp) * (1 + 1e-9)
    assert (starting.sensible_w, starting.power_w) == pytest.approx((0.9 * steady.sensible_w, steady.power_w))


@given(temp=st.floats(15, 35), latent_k=st.floats(0, 100))
def test_a_curve_gives_one_fraction_by_temperature_and_by_enthalpy(temp, latent_k):
    melting = Melting(np, 25.0, 8.0, ((-0.75, 0.0), (-0.25, 0.1), (0.0, 0.1), (0.25, 1.0)))
    melted = np.interp(temp, [19, 23, 25, 27], [0, 0.1, 0.1, 1])
    assert melting.fraction(temp) == pytest.approx(melted, abs=1e-5)
    assert melting.fraction(temp + latent_k * melted, latent_k) == pytest.approx(melted, abs=1e-5)
