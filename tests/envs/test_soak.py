"""benchmarks/soak.py in miniature: it passes the real plants, and notices faults that are put into them."""

import runpy
from pathlib import Path

import pytest

import thermogym
from thermogym.physics import Tie, thermal_network
from thermogym.plants.fridge import physics as fridge

SOAK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "soak.py"))["soak"]
FRIDGE = "thermogym/Fridge-v0"


@pytest.mark.parametrize("env_id", [each.env_id for each in thermogym.registered_plants().values()])
def test_the_plants_keep_their_bounds(env_id):
    assert not SOAK(env_id, {"episode_hours": 12}, "numpy", 30)[1]


@pytest.mark.parametrize(
    ("fault", "driver", "rule"),
    [
        (lambda name, temp: temp + 1e-3, "numpy", "heat is not conserved"),
        (lambda name, temp: temp + 5.0, "numpy", "fresh_temp is too high"),
        (lambda name, temp: temp * 1e30 if name == "fresh" else temp, "jax", "fresh_temp is not finite"),
    ],
)
def test_a_faulty_solver_is_noticed(monkeypatch, fault, driver, rule):
    def advance(*given, right=thermal_network.advance):
        after, mean = right(*given)
        return {name: fault(name, temp) for name, temp in after.items()}, mean

    monkeypatch.setattr(thermal_network, "advance", advance)
    assert rule in SOAK(FRIDGE, {"model": "fermenter", "episode_hours": 6}, driver, 6)[1]


def test_a_compressor_that_pumps_past_its_limit_is_noticed(monkeypatch):
    def pump(self, params, level):
        return Tie("evaporator", -200.0, level * params["cooling_w"] / 200)

    monkeypatch.setattr(fridge.Fridge, "_pump", pump)
    assert "evaporator_temp is too low" in SOAK(FRIDGE, {}, "numpy", 30)[1]
