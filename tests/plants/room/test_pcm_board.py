from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import thermogym
from thermogym.errors import InputError
from thermogym.model_zoo import with_pcm_board
from thermogym.testing import check_plant

ROOM = thermogym.load_model(Path(__file__).parents[2] / "released" / "4bc2c5b" / "models" / "room")


def heat_j(model, low, high):
    plant, calm = model.equations, dict.fromkeys(model.equations.shock_names, 0.0)
    cold, warm = (plant.start(np, model.draws, {"indoor_temp": temp}, calm) for temp in (low, high))
    return plant.stored_heat_j(model.draws, warm) - plant.stored_heat_j(model.draws, cold)


@pytest.mark.parametrize(("low", "high", "melted"), [(10, 23.8, 0), (20, 25.5, 0.5), (20, 30, 1)])
def test_the_board_adds_its_published_latent_heat_to_every_draw(low, high, melted):
    added_j = heat_j(with_pcm_board(ROOM, 40), low, high) - heat_j(ROOM, low, high)
    np.testing.assert_allclose(added_j, melted * 40 * 0.015 * 19.9e6, atol=1)


def test_a_lined_room_is_a_plant_that_says_what_is_assumed():
    lined = with_pcm_board(replace(ROOM, provenance={"simulated": False}), 40)
    check_plant("room", lined)
    assert lined.source == "log, in part" and not lined.diagnostics["held_out"]
    assert "40 m² of smartboard-21, 15 mm thick) is assumed" in lined.diagnostics["cautions"][0]


def test_a_room_of_unknown_size_or_with_pcm_is_refused():
    levels = ROOM.data_range | {"level_scales": {"heating": 1.0}}
    with pytest.raises(InputError, match="size is unknown"):
        with_pcm_board(replace(ROOM, task=ROOM.task | {"power": "nominal"}, data_range=levels), 40)
    for room in (with_pcm_board(ROOM, 40), thermogym.load_model("nc")):
        with pytest.raises(InputError, match="fitted room that has none"):
            with_pcm_board(room, 40)
