"""What a posterior says of each sampled quantity, and whether its chains can be trusted."""

from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from thermogym.calibration.inference.mixing import effective_draws, split_r_hat
from thermogym.calibration.inference.posterior import Posterior

PINNED_BELOW = 0.5
"""The log pins a quantity down if the posterior is at most this share as wide as the prior."""


def summarise(posterior: Posterior) -> dict[str, Any]:
    quantities = {}
    for name, chains in posterior.sampled.items():
        normal = ndtri((rankdata(chains).reshape(chains.shape) - 0.5) / chains.size)
        with np.errstate(invalid="ignore", divide="ignore"):
            r_hat, effective = split_r_hat(normal), effective_draws(normal)
        low, median, high = np.quantile(chains, [0.05, 0.5, 0.95])
        quantities[name] = {
            "median": median,
            "low": low,
            "high": high,
            "r_hat": np.nan_to_num(r_hat, nan=99.0, posinf=99.0),
            "effective_draws": np.clip(np.nan_to_num(effective), 1, chains.size),
        }
        if prior := posterior.priors.get(name):
            quantities[name]["width_to_prior"] = prior.standardised(chains).std()
    rounded = {name: {key: float(f"{value:.5g}") for key, value in row.items()} for name, row in quantities.items()}
    return posterior.method | {
        "worst_r_hat": max(row["r_hat"] for row in rounded.values()),
        "least_effective_draws": round(min(row["effective_draws"] for row in rounded.values())),
        "not_pinned_down": [name for name, row in rounded.items() if row.get("width_to_prior", 0) > PINNED_BELOW],
        "quantities": rounded,
    }
