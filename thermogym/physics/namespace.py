"""The `xp` that a task receives when it runs on arrays."""

from typing import Any

import numpy as np

from thermogym.physics import noise
from thermogym.physics.values import Namespace, Value
from thermogym.seeds import MILLION, USE_OF_EACH_MILLION

_SEED_USES = 1.0 * USE_OF_EACH_MILLION


class Arrays:
    """An array library's element-wise functions, and the few more that tasks need."""

    def __init__(self, library: Namespace) -> None:
        self.library = library

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(self.library, name))

    def switch(self, margin: Value) -> Value:
        """1 where `margin` is above 0, else 0. The JAX driver can give it a slope."""
        return (self.library.asarray(margin) > 0).astype(float)

    def timer(self, value: Value) -> Value:
        """Mark a value that only counts steps, so that straight-through gradients don't pass through it."""
        return +value

    def single(self, value: Value) -> Value:
        """Rounded to float32, as observations and actions are."""
        return self.library.asarray(value).astype(np.float32).astype(float)

    def lookup(self, table: np.ndarray, index: Value) -> Value:
        """The entry of a fixed table, or its nearest end."""
        return self.library.asarray(table).take(self.library.asarray(index).astype(int), mode="clip")

    def stairs(self, levels: np.ndarray, edges: np.ndarray, value: Value) -> Value:
        """The first of `levels`, or the next for each of the rising `edges` that the value is above."""
        level = float(levels[0])
        for edge, rise in zip(edges.tolist(), np.diff(levels).tolist(), strict=True):
            level = level + self.switch(value - edge) * rise
        return level

    def uniform(self, key: Value, stream: float, counter: Value) -> Value:
        # 24 bits are exact in float32.
        return (noise.random_bits(self.library, key, stream, counter) >> 8).astype(np.int32) * 2.0**-24

    def normal(self, key: Value, stream: float, counter: Value) -> Value:
        bits = noise.random_bits(self.library, key, stream, counter)
        return self.lookup(noise.normal_quantiles(), bits >> (32 - noise.NORMAL_BITS))

    def integer(self, key: Value, stream: float, count: float) -> Value:
        return (noise.mix(self.library, noise.random_bits(self.library, key, stream, 0)) % np.uint32(count)).astype(
            float
        )

    def seed_use(self, key: Value) -> Value:
        return self.lookup(_SEED_USES, self.library.floor_divide(noise.seed_of(self.library, key), MILLION))


def own_tables() -> tuple[np.ndarray, ...]:
    """The tables that `Arrays` itself looks up, always at a whole number that lies within them."""
    return noise.normal_quantiles(), _SEED_USES


NUMPY = Arrays(np)
