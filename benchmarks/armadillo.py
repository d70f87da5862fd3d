"""Fit a room to one heating test of the Armadillo Box, and run it open loop through the other. The logs are measured.

    python benchmarks/armadillo.py ../shared/data/room/armadillo

Each forecaster sees the other test's first indoor reading and its inputs. docs/validation.md credits the logs.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.signal import lsim

import thermogym

FILES = ("armadillo_data_H2.csv", "statespace.csv")
COLUMNS = ["time", "outdoor_temp", "heating", "solar", "indoor_temp"]


def two_nodes(logged_params, log):
    """Air and an envelope, with the sun on both."""
    inner_w_per_k, outer_w_per_k, air_j_per_k, wall_j_per_k, air_m2, wall_m2 = np.exp(logged_params)
    capacities = np.array([[air_j_per_k], [wall_j_per_k]])
    flows = np.array([[-inner_w_per_k, inner_w_per_k], [inner_w_per_k, -inner_w_per_k - outer_w_per_k]])
    gains = np.array([[0, 1, air_m2], [outer_w_per_k, 0, wall_m2]])
    system = flows / capacities, gains / capacities, [[1, 0]], [[0, 0, 0]]
    return lsim(system, log[COLUMNS[1:4]].to_numpy(), log["time"], [log["indoor_temp"][0]] * 2, interp=False)[1]


def compare(fitted, scored, hold_out):
    model = thermogym.fit("room", fitted, progress=False, **({} if hold_out is None else {"hold_out": hold_out}))
    forecast = thermogym.predict(model, scored.assign(indoor_temp=scored["indoor_temp"][:1]))
    start = np.log([300, 50, 2e6, 1e7, 0.3, 0.3])
    plain = least_squares(lambda params: two_nodes(params, fitted) - fitted["indoor_temp"], start).x
    forecasts = {
        "thermogym": forecast["indoor_temp_mean"],
        "two nodes": two_nodes(plain, scored),
        "first reading": scored["indoor_temp"][0],
        "training mean": fitted["indoor_temp"].mean(),
    }
    logged, low, high = scored["indoor_temp"], forecast["indoor_temp_lo"], forecast["indoor_temp_hi"]
    rmse_k = {name: ((values - logged)[1:] ** 2).mean() ** 0.5 for name, values in forecasts.items()}
    band = {"band covers": logged.between(low, high)[1:].mean(), "band, ±K": (high - low)[1:].mean() / 2}
    return rmse_k | band | {"R-hat": model.diagnostics["worst_r_hat"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hold-out", type=float)
    given = parser.parse_args()
    logs = [pd.read_csv(given.folder / name, names=COLUMNS, header=0) for name in FILES]
    rows = {f"fitted to {name}": compare(logs[i], logs[1 - i], given.hold_out) for i, name in enumerate(FILES)}
    print("RMSE in K on the other test\n" + pd.DataFrame(rows).T.round(2).to_string())
