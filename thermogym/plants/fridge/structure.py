"""From a fridge model's stored structure to its equations."""

from typing import Any

from thermogym.errors import unknown_name
from thermogym.model import Model
from thermogym.plants.fridge.paper_physics import PaperFridge
from thermogym.plants.fridge.physics import Fridge

STRUCTURES = {"network": Fridge, "paper": PaperFridge}


def plant_of(model: Model) -> Fridge:
    options: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in model.structure.items()
    }
    name = options.pop("name")
    if name not in STRUCTURES:
        raise unknown_name("fridge structure", name, STRUCTURES)
    return STRUCTURES[name](**options)
