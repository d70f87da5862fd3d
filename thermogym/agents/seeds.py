"""Blocks of training seeds, and the checks on a seed that the user gives."""

from typing import Any

import numpy as np

from thermogym.errors import InputError
from thermogym.seeds import TEST, TRAINING, VALIDATION

__all__ = ["LARGEST_SEED", "TEST", "TRAINING", "VALIDATION", "training_block", "whole_number"]

LARGEST_SEED = 999_000_000


def training_block(rng: np.random.Generator, count: int) -> range:
    """`count` consecutive training seeds, from anywhere in their range."""
    first = int(rng.integers(len(TRAINING) - count))
    return TRAINING[first : first + count]


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r:.40}.")
    return int(value)
