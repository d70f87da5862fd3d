"""The types that let one function run on floats, NumPy arrays and JAX arrays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

Value: TypeAlias = Any
"""A float, or an array with one element per environment. Never branch on one: use `xp.where`."""

Values: TypeAlias = Mapping[str, Value]

Namespace: TypeAlias = Any
"""The `xp` of a plant or task: NumPy, `jax.numpy`, or a stand-in with the same element-wise functions."""
