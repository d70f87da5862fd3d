"""The scripts in model_zoo/ that ship models."""

import importlib
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import thermogym

ZOO = Path(__file__).parents[1] / "model_zoo"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ZOO)
    return importlib.import_module


def test_a_refit_keeps_a_released_models_observations_and_scales(script):
    released, finished = thermogym.load_model("cold-room"), script("shipping").finished
    other = {"bands": {"fresh_temp": [0, 4]}, "step_s": 180, "defrost": None, "min_off_s": 600}
    refit = replace(released, task=released.task | other, draws={k: 1.2 * v for k, v in released.draws.items()})
    recipe = script("fridges").RECIPES["cold-room"]
    assert finished(refit, recipe, released).task == released.task
    with_door = replace(
        released,
        structure=released.structure | {"inputs": [*released.structure["inputs"], "door"]},
        draws=released.draws | {"fresh_door_w_per_k": released.draws["fresh_wall_w_per_k"]},
    )
    with pytest.raises(SystemExit, match="would change a released model's interface"):
        finished(with_door, recipe, released)


def test_sizing_a_house_changes_its_power_and_no_temperature(script):
    room = thermogym.load_model(Path(__file__).parent / "released" / "4bc2c5b" / "models" / "room")
    room = replace(room, draws=room.draws | {"cooling_w": np.full(room.draw_count, 1000.0)})
    last = []
    for model in (room, script("rooms").sized(room)):
        env = gym.make("thermogym/PCMRoom-v0", model=model)
        env.reset(seed=0)
        last.append([env.step(np.ones(1))[-1] for _ in range(20)][-1])
    assert last[1]["indoor_temp"] == pytest.approx(last[0]["indoor_temp"])
    assert last[1]["power_w"] == pytest.approx(7 * last[0]["power_w"])


@pytest.mark.parametrize(("plant", "name"), [("fridge", "fridges"), ("room", "rooms")])
def test_each_card_has_the_figures_of_the_shipped_models(script, plant, name):
    shipped = thermogym.registered_plants()[plant].models
    models = {each: thermogym.load_model(shipped[each]) for each in script(name).RECIPES if each in shipped}
    card = (ZOO / f"{name}.md").read_text(encoding="utf-8")
    assert card.partition("<!-- tables -->")[2].partition("<!-- end")[0].strip() == script("shipping").tables(models)
