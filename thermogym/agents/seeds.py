"""Three ranges of episode seeds that never meet, all far above the small seeds that people type."""

from typing import Any

import numpy as np

from thermogym.errors import InputError

TEST = range(1_000_000_000, 2_000_000_000)
VALIDATION = range(2_000_000_000, 3_000_000_000)
TRAINING = range(3_000_000_000, 4_000_000_000)
LARGEST_SEED = 999_000_000


def training_block(rng: np.random.Generator, count: int) -> range:
    """`count` consecutive training seeds, from anywhere in their range."""
    first = int(rng.integers(len(TRAINING) - count))
    return TRAINING[first : first + count]


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r:.40}.")
    return int(value)
