"""The embedded day-ahead prices and carbon: a generated year that repeats. See model_zoo/german-grid.md."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from thermogym.data.series import Series

GRID_FILE = Path(__file__).with_name("grid_germany.json")
DAY_AHEAD = "day-ahead"
DAYS, WARM_UP_DAYS = 365, 30


@dataclass(frozen=True)
class Grid:
    """A day is 24 prices per kWh, and then 24 carbon intensities in kg/kWh.

    Its `shapes` are mixed with weights that are yesterday's times `memory`, plus normal shocks times `surprise`. The
    mix ranks the days at each hour, and `quantiles` has each hour's values at these `shares` of the days.
    """

    shapes: list[list[float]]
    memory: list[list[float]]
    surprise: list[list[float]]
    shares: list[float]
    quantiles: list[list[float]]

    def days(self, count: int, seed: int) -> np.ndarray:
        """As [day, value]. The last day leads into the first."""
        memory, weights = np.array(self.memory), np.zeros((count, len(self.shapes)))
        # NumPy promises that a bit generator's raw stream never changes, which it doesn't for distributions.
        radius, turn = (np.random.PCG64(seed).random_raw((2, *weights.shape)) + 0.5) / 2**64
        shocks = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn) @ self.surprise
        for day in range(-min(WARM_UP_DAYS, count), count):
            weights[day] = weights[day - 1] @ memory + shocks[day]
        shares = ((weights @ self.shapes).argsort(axis=0).argsort(axis=0) + 0.5) / count
        columns = zip(shares.T, self.quantiles, strict=True)
        return np.column_stack([np.interp(share, self.shares, values) for share, values in columns])


@cache
def fitted_grid() -> Grid:
    return msgspec.convert(json.loads(GRID_FILE.read_bytes()), Grid)


@cache
def day_ahead(mean_price: float) -> dict[str, Series]:
    """`prices`, scaled to this mean, and `carbon`."""
    prices, carbon = np.hsplit(fitted_grid().days(DAYS, seed=0), 2)
    hourly = {"prices": prices * (mean_price / prices.mean()), "carbon": carbon}
    return {name: Series.regular(values.ravel().round(4), repeats=True) for name, values in hourly.items()}
