"""A model that rests on assumed ranges, not on a log."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermogym.model import Model, unit_of
from thermogym.version import __version__


def assumed_model(
    plant: str,
    structure: dict[str, Any],
    central: Mapping[str, float],
    ranges: Mapping[str, Any],
    task: dict[str, Any],
    credit: str = "All figures are assumed.",
    draws: int = 256,
    seed: int = 0,
) -> Model:
    """Build a model for a plant that has no log yet.

    Args:
        plant: The plant's name.
        structure: The `name` of one of its task's structures, and that one's options.
        central: Every parameter, named with its unit at the end. These values are draw 0.
        ranges: The lowest and highest value of each uncertain parameter. The other draws are uniform between them.
        task: The model's `task` entries: at least `step_s`, `min_on_s` and `min_off_s`.
        credit: Where the figures come from, for reports.
        draws: The number of draws.
        seed: Seeds the draws.
    """
    values, rng = {name: np.full(draws, float(value)) for name, value in central.items()}, np.random.default_rng(seed)
    for name, (low, high) in ranges.items():
        values[name][1:] = rng.uniform(low, high, draws - 1)
    provenance = {"thermogym": __version__, "logs": [], "rows": 0, "simulated": False, "credit": credit}
    rounded = {name: [float(f"{end:.4g}") for end in ends] for name, ends in ranges.items()}
    return Model(
        plant=plant,
        structure=structure,
        draws=values,
        task=task | {"power": "assumed"},
        data_range={"roles": {}},
        units={name: unit_of(name) for name in values},
        provenance=provenance | {"assumed_ranges": rounded, "seed": seed},
        diagnostics={"notes": []},
    )
