"""A plant from outside: registering it, finding it through an entry point, and checking it."""

import subprocess
import sys
from dataclasses import dataclass, replace

import gymnasium as gym
import pytest

import thermogym
from thermogym import plant as registry
from thermogym.errors import InputError
from thermogym.tasks import Control, Machine, Sensor, StoredHeat, Task
from thermogym.testing import check_plant


@dataclass
class Kettle:
    """Its equations are in the task, so its structure has no options."""


class KettleTask(Task):
    stored_heat = StoredHeat(heating_cop=1.0)
    structures = {"plain": Kettle}  # noqa: RUF012
    leak_share_counted = 1.0

    @classmethod
    def scales(cls, model):
        return {"typical_power_w": 200.0}

    def declare(self):
        self.bands = self.logged_bands({"water_temp": (70, 80)})
        self.machines = [Machine(Control("heater", 1.0, 1.0), heats="water_temp")]
        self.sensors = [Sensor("water_temp", "°C", 75.0, 5.0, noise=0.1)]

    def first_state(self, now):
        return {"water_temp": 72 + 6 * now.episode.uniform("start")}

    def advance(self, now, state, runs):
        power_w, leak_w = 600 * runs["heater"].mean_level, now.params["leak_w_per_k"] * (state["water_temp"] - 20)
        gained_j = (power_w - leak_w) * self.step_s
        counted_j = (power_w - self.leak_share_counted * leak_w) * self.step_s
        return {"water_temp": state["water_temp"] + gained_j / 2e5}, {"power_w": power_w, "gained_j": counted_j}

    def sense(self, now, state):
        return {"water_temp": state["water_temp"]}

    def stored_heat_j(self, params, state):
        return 2e5 * state["water_temp"]


class Secretive(KettleTask):
    def advance(self, now, state, runs):
        after, outputs = super().advance(now, state, runs)
        drawn_j = 1e4 * now.episode.uniform("tap", now.step)
        return {"water_temp": after["water_temp"] - drawn_j / 2e5}, outputs | {
            "gained_j": outputs["gained_j"] - drawn_j
        }


@pytest.fixture
def kettle(monkeypatch):
    monkeypatch.setattr(registry, "_PLANTS", dict(registry._PLANTS))
    task = {"step_s": 300, "min_on_s": 0, "min_off_s": 0}
    model = thermogym.assumed_model("kettle", {"name": "plain"}, {"leak_w_per_k": 4}, {"leak_w_per_k": (3, 5)}, task)
    yield thermogym.Plant(name="kettle", env_id="lab/Kettle-v0", task=KettleTask, models={"plain": model})
    gym.registry.pop("lab/Kettle-v0", None)


def test_a_plant_that_a_script_registers_is_benchmarked_in_workers(kettle):
    check_plant(kettle)
    results = thermogym.bench.run("kettle", agents=["off"], episodes=4, episode_hours=2, jobs=1)
    assert not results.failures
    assert results.mean("thermostat", "violation_kh") < 0.1 < results.mean("off", "violation_kh")
    with pytest.raises(InputError, match="kettle has no fit"):
        thermogym.fit("kettle", "log.csv")


def test_check_plant_names_the_rule_that_is_broken(kettle, monkeypatch):
    monkeypatch.setattr(KettleTask, "leak_share_counted", 0.9)
    with pytest.raises(AssertionError, match=r"kettle with the model plain breaks this rule: `stored_heat_j` changes"):
        check_plant(kettle)


def test_check_plant_finds_chance_that_is_not_declared(kettle):
    with pytest.raises(AssertionError, match="All that chance decides is declared"):
        check_plant(replace(kettle, task=Secretive))


def test_a_name_or_an_id_belongs_to_one_plant(kettle):
    for clash in ({"name": "fridge"}, {"env_id": "thermogym/Fridge-v0"}):
        with pytest.raises(InputError, match="already has that name or id"):
            thermogym.register(replace(kettle, **clash))
    assert thermogym.register(kettle) is thermogym.register(kettle)


PACKAGE = """
import thermogym
room = thermogym.registered_plants()["room"]
PLANT = thermogym.Plant(name="shed", env_id="lab/Shed-v0", task=room.task, models=room.models)
"""


@pytest.mark.parametrize("first", ["thermogym", "shed"])
def test_an_entry_point_is_found_whichever_is_imported_first_and_a_broken_one_is_named(first, tmp_path):
    (tmp_path / "shed.py").write_text(PACKAGE)
    (info := tmp_path / "shed-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shed\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[thermogym.plants]\nshed = shed:PLANT\nruin = ruin:PLANT\n")
    script = f"import {first}, thermogym; print(*thermogym.registered_plants())"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == "fridge room dx shed\n"
    assert "The plant ruin (ruin:PLANT) can't be loaded" in done.stderr
