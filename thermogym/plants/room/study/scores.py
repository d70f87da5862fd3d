"""The room study's statistics: distributions, the conjugate posterior, forecast skill, and hours by cause."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from thermogym.plants.room.smrnn import SmRNN

FAMILIES = {"normal": stats.norm, "logistic": stats.logistic, "Cauchy": stats.cauchy}
HORIZONS_MIN = (10, 30, 60, 120, 180)
CAUSES = ("temperature_h", "index_h", "both_h", "total_h")


def distributions(gap: np.ndarray) -> list[dict[str, Any]]:
    """Each family's maximum-likelihood fit. There are no p-values, as neighbouring readings aren't independent."""
    rows = []
    for name, family in FAMILIES.items():
        location, scale = family.fit(gap)
        fitted, row = family(location, scale), {"family": name, "location": location, "scale": scale}
        distance = stats.kstest(gap, fitted.cdf).statistic
        rows.append(row | {"log_likelihood": fitted.logpdf(gap).sum(), "ks_distance": distance})
    return rows


def posterior_of_mean(count: int, mean: float, sd: float, prior_mean: float, prior_sd: float) -> tuple[float, float]:
    """The mean and sd of the posterior (Eqs. 4–14) for independent normal readings whose `sd` is known.

    >>> posterior_of_mean(3, 4.0, 1.0, 0.0, 1.0)
    (3.0, 0.5)
    """
    prior_share = sd**2 / (sd**2 + count * prior_sd**2)  # in this form, readings that never vary are no special case
    return mean + prior_share * (prior_mean - mean), prior_sd * prior_share**0.5


def hours(hot: Any, index: Any, step_s: float) -> dict[str, float]:
    """A column of Table 4, and the share of the time that it makes.

    >>> hours(np.array([True, True, False, False]), np.array([False, True, True, False]), 1800)
    {'temperature_h': 1.0, 'index_h': 1.0, 'both_h': 0.5, 'total_h': 1.5, 'duty': 0.75}
    """
    counts = (int(np.sum(flags)) for flags in (hot, index, hot & index, hot | index))
    found = {cause: count * step_s / 3600 for cause, count in zip(CAUSES, counts, strict=True)}
    return found | {"duty": float(np.mean(hot | index))}


def forecasts(
    network: SmRNN, readings: np.ndarray, fresh: np.ndarray, first_test: int
) -> dict[float, tuple[np.ndarray, Mapping[str, np.ndarray]]]:
    """For each horizon in minutes, the test readings and each model's forecasts of them, none across a gap.

    Forecasts start at the last training row or later. Beyond one step, the network is fed its own predictions.
    """
    stretch, origins = np.cumsum(fresh), np.arange(first_test - 1, len(readings))
    predicted, hidden = (part[origins] for part in network.follow(readings, fresh))
    wanted = {max(round(60 * minutes / network.step_s), 1) for minutes in HORIZONS_MIN}
    found: dict[float, tuple[np.ndarray, Mapping[str, np.ndarray]]] = {}
    for ahead in range(1, max(wanted) + 1):
        starts = origins[:-ahead][stretch[origins[:-ahead]] == stretch[origins[ahead:]]]
        if ahead in wanted and len(starts):
            models = {"smRNN": predicted[starts - origins[0]], "persistence": readings[starts]}
            found[ahead * network.step_s / 60] = readings[starts + ahead], models
        predicted, hidden = network.step(predicted, hidden)
    return found


def spike_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """NaN where there is no spike to judge by.

    >>> spike_scores(np.array([True, True, False]), np.array([True, False, False]))
    {'spikes': 2, 'precision': 1.0, 'recall': 0.5}
    """
    hits, true, flagged = (int(flags.sum()) for flags in (observed & predicted, observed, predicted))
    return {"spikes": true, "precision": hits / (flagged or np.nan), "recall": hits / (true or np.nan)}
