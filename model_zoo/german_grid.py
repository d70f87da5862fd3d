"""Fit the embedded day-ahead prices and carbon, and print the table of german-grid.md.

python model_zoo/german_grid.py FOLDER
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd

from thermogym.data.outdoors.grid import GRID_FILE, Grid, day_ahead

SHAPES = 14
SHARES = [0.005, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995]
HELD_OUT = np.arange(365) // 7 % 3 == 2
"""Every third week, so that both parts have all seasons."""


def measured_days(folder: Path) -> np.ndarray:
    """As [day, value], on the German clock. The carbon file is in UTC."""
    prices = pd.read_csv(folder / "DE-LU_electricity_prices_2023.csv", index_col=0, parse_dates=True).iloc[:, 0]
    carbon = (
        pd.read_csv(folder / "DE-LU_2023_hourly.csv", index_col=0, parse_dates=True).filter(like="(LCA)").iloc[:, 0]
    )
    carbon = carbon.tz_localize("UTC").tz_convert("Europe/Berlin").tz_localize(None)
    carbon = carbon[~carbon.index.duplicated()].reindex(prices.index, method="nearest")
    return np.hstack([each.to_numpy().reshape(-1, 24) / 1000 for each in (prices, carbon)])


def fitted(days: np.ndarray, used: np.ndarray) -> Grid:
    """Principal components of each hour's normal scores, and a regression of each day's on the day before's."""
    scores = np.vectorize(NormalDist().inv_cdf)((pd.DataFrame(days[used]).rank().to_numpy() - 0.5) / used.sum())
    shapes = np.linalg.svd(scores, full_matrices=False)[2][:SHAPES]
    shapes *= np.sign(shapes[:, :1])
    weights, follows = scores @ shapes.T, np.diff(np.flatnonzero(used)) == 1
    before, after = weights[:-1][follows], weights[1:][follows]
    memory = np.linalg.lstsq(before, after, rcond=None)[0]
    surprise = np.linalg.cholesky(np.cov((after - before @ memory).T)).T
    quantiles = np.quantile(days[used], SHARES, axis=0).T
    return Grid(*(np.round(part, 4).tolist() for part in (shapes, memory, surprise, SHARES, quantiles)))


def statistics(days: np.ndarray, used: np.ndarray) -> dict[str, float]:
    """Prices are in units of their mean."""
    prices, carbon = np.hsplit(days[used], 2)
    prices, follows = prices / prices.mean(), np.diff(np.flatnonzero(used)) == 1
    means, ranked = prices.mean(axis=1), np.sort(prices)
    return {
        "spread of days' mean prices": means.std(),
        "dearest 4 hours less cheapest 4": (ranked[:, -4:] - ranked[:, :4]).mean(),
        "change from hour to hour": np.abs(np.diff(prices)).mean(),
        "change at midnight": np.abs(prices[1:, 0] - prices[:-1, -1])[follows].mean(),
        "share of hours below 0": (prices < 0).mean(),
        "correlation of a day's price with the next's": np.corrcoef(means[:-1][follows], means[1:][follows])[0, 1],
        "mean carbon, kg/kWh": carbon.mean(),
        "spread of carbon, kg/kWh": carbon.std(),
        "correlation of price and carbon": np.corrcoef(prices.ravel(), carbon.ravel())[0, 1],
    }


def shipped_days() -> np.ndarray:
    return np.hstack([each.values.reshape(-1, 24) for each in day_ahead(1.0).values()])


if __name__ == "__main__":
    real = measured_days(Path(sys.argv[1]))
    GRID_FILE.write_text(json.dumps(asdict(fitted(real, ~HELD_OUT))).replace("], ", "],\n") + "\n", encoding="utf-8")
    found = statistics(real, ~HELD_OUT), statistics(real, HELD_OUT), statistics(shipped_days(), np.ones(365, bool))
    print("| | fitted days | held-out days | generated year |\n| --- | --- | --- | --- |")
    for name in found[0]:
        print(f"| {name} | {' | '.join(f'{each[name]:.3f}' for each in found)} |")
