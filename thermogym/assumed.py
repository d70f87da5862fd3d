"""The draws and provenance of a model that rests on assumed ranges, not on a log."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thermogym import __version__

Ranges = Mapping[str, Sequence[float]]


def assumed_draws(central: Mapping[str, float], ranges: Ranges, count: int, seed: int) -> dict[str, np.ndarray]:
    """Draw 0 is the central one, and the others are uniform over the ranges."""
    values, rng = {name: np.full(count, value) for name, value in central.items()}, np.random.default_rng(seed)
    for name, (low, high) in ranges.items():
        values[name][1:] = rng.uniform(low, high, count - 1)
    return values


def assumed_provenance(credit: str, ranges: Ranges, seed: int) -> dict[str, Any]:
    return {
        "thermogym": __version__,
        "logs": [],
        "rows": 0,
        "simulated": False,
        "credit": credit,
        "assumed_ranges": {name: [float(f"{end:.4g}") for end in ends] for name, ends in ranges.items()},
        "seed": seed,
    }
