"""From a room model's stored structure to its equations."""

from collections.abc import Callable
from typing import Any

from thermogym.errors import unknown_name
from thermogym.model import Model
from thermogym.plants.room.physics.fitted import FittedRoom
from thermogym.plants.room.physics.layered import LayeredRoom

STRUCTURES: dict[str, Callable[..., Any]] = {
    "layered": LayeredRoom.from_json,
    "fitted": FittedRoom,
}


def plant_of(model: Model) -> Any:
    options = {key: tuple(value) if isinstance(value, list) else value for key, value in model.structure.items()}
    name = options.pop("name")
    if name not in STRUCTURES:
        raise unknown_name("room structure", name, STRUCTURES)
    return STRUCTURES[name](**options)
