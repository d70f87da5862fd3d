"""A posterior for a power model that is linear in its parameters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from thermogym.calibration.network_fit import TrainingLog
from thermogym.calibration.timeline import MINOR_ROLES, input_hold_s, row_spacing_s
from thermogym.physics import ThermalNetwork

BLOCKS = 30


def power_draws(
    log: TrainingLog, equations: ThermalNetwork, usual_inputs: Mapping[str, float], draws: int, seed: int
) -> dict[str, np.ndarray]:
    """Draws of each parameter in the equations' `power_terms`, from the log's `power`."""
    rows, spacing_s, held = log.rows, row_spacing_s(log.runs), dict(usual_inputs)
    for role in rows.columns.intersection(held):
        limit = None if role in MINOR_ROLES else int(input_hold_s(log.runs, role) / spacing_s)
        held[role] = rows[role].ffill(limit=limit).to_numpy()
    terms = equations.power_terms(np, {"mean_ambient_temp": usual_inputs.get("ambient_temp")}, held, held)
    if np.ptp(rows["time"][rows["power"].notna()]) < pd.Timedelta(days=1):
        # Less than a day can't show how power changes with a temperature.
        terms |= {name: 0.0 for name in terms if name.endswith("_per_k")}
    return sample_power(terms, rows["power"].to_numpy(), draws, seed)


def sample_power(terms: Mapping[str, np.ndarray], power_w: np.ndarray, draws: int, seed: int) -> dict[str, np.ndarray]:
    """Non-negative least squares under a Bayesian bootstrap of blocks of time, which allows for autocorrelation."""
    table = np.column_stack(np.broadcast_arrays(*terms.values(), power_w))
    table = table[np.isfinite(table).all(axis=1)]
    # A term that only repeats an earlier one, as a fan that runs with its compressor does, leaves the power to that.
    gram = table[:, :-1].T @ table[:, :-1]
    repeats = np.triu(gram**2 > (1 - 1e-9) * np.outer(gram.diagonal(), gram.diagonal()), 1).any(axis=0)
    table[:, np.flatnonzero(repeats)] = 0.0
    # A meter slower than the log repeats its value, which then speaks of the mean over those rows.
    firsts = np.flatnonzero(np.diff(table[:, -1], prepend=np.nan))
    table = np.add.reduceat(table, firsts) / np.sqrt(np.diff(firsts, append=len(table)))[:, None]
    # Each block's triangular factor stands for all its rows.
    blocks = [np.linalg.qr(block, mode="r") for block in np.array_split(table, min(BLOCKS, len(table)))]
    coefficients = []
    for weights in np.random.default_rng(seed).dirichlet(np.ones(len(blocks)), draws):
        stacked = np.concatenate([np.sqrt(weight) * block for weight, block in zip(weights, blocks, strict=True)])
        coefficients.append(nnls(stacked[:, :-1], stacked[:, -1])[0])
    return dict(zip(terms, np.array(coefficients).T, strict=True))
