"""The types that let one function run on floats, NumPy arrays, JAX arrays and traced values."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeAlias

from msgspec import Meta

Value: TypeAlias = Any
"""A float, or an array with one element per environment. Never branch on one: use `xp.where`."""

Values: TypeAlias = Mapping[str, Value]

Namespace: TypeAlias = Any
"""The `xp` of a plant or task: NumPy, `jax.numpy`, or a stand-in with the same element-wise functions."""

Positive: TypeAlias = Annotated[float, Meta(gt=0)]
NotNegative: TypeAlias = Annotated[float, Meta(ge=0)]
"""Numbers of a stored record, which are checked as it is opened."""
