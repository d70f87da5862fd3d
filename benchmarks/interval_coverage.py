"""How often do 90% posterior intervals hold the truth? python benchmarks/interval_coverage.py [--logs 20]

Each log is four simulated days of a one-compartment fridge under a thermostat, with its own parameters and unlogged
loads. A log shows only ratios, so ratios are compared. One counts as identifiable if its median interval spans less
than a factor of two, which is decided without a look at the truth.
"""

import argparse

import numpy as np
import pandas as pd

import thermogym
from thermogym.plants.fridge.physics import Fridge

PLANT = Fridge(("fresh",), ("compressor",))
STEP_S, STEPS = 180, 1920
FIRST_SEED = 200  # The method was developed on lower seeds.
TYPICAL = {
    "fresh_j_per_k": 15e3,
    "fresh_contents_j_per_k": 60e3,
    "evaporator_j_per_k": 3e3,
    "fresh_wall_w_per_k": 2.5,
    "fresh_contents_w_per_k": 8.0,
    "fresh_coil_w_per_k": 8.0,
    "cooling_w": 170.0,
    "cooling_span_k": 30.0,
    "fresh_load_w": 4.0,
    "fresh_daily_cos1_w": -3.0,
    "fresh_daily_sin1_w": -2.0,
    "fresh_gust_sd_w": 5.0,
    "fresh_gust_memory_s": 400.0,
    "fresh_drift_sd_w": 2.5,
    "fresh_drift_memory_s": 30e3,
    "fresh_temp_noise_k": 0.05,
}
FIXED = {"reference_temp": -3.0, "mean_ambient_temp": 22.0, "compressor_power_w": 90.0} | dict.fromkeys(
    ("fresh_daily_cos2_w", "fresh_daily_sin2_w", "standby_power_w", "ambient_power_w_per_k"), 0.0
)


def ratios(p):
    air = p["fresh_j_per_k"]
    return {
        "air over wall, s": air / p["fresh_wall_w_per_k"],
        "air over coil, s": air / p["fresh_coil_w_per_k"],
        "air over contents' conductance, s": air / p["fresh_contents_w_per_k"],
        "contents' time constant, s": p["fresh_contents_j_per_k"] / p["fresh_contents_w_per_k"],
        "evaporator over coil, s": p["evaporator_j_per_k"] / p["fresh_coil_w_per_k"],
        "cooling over air at -3 °C, K/s": p["cooling_w"] * (1 + (-3 - p["reference_temp"]) / p["cooling_span_k"]) / air,
        "fast load over air, K/s": p["fresh_gust_sd_w"] / air,
        "fast load's memory, s": p["fresh_gust_memory_s"],
        "slow load over air, K/s": p["fresh_drift_sd_w"] / air,
        "slow load's memory, s": p["fresh_drift_memory_s"],
        "sensor noise, K": p["fresh_temp_noise_k"],
    }


def simulate(seed):
    rng = np.random.default_rng(seed)
    truth = FIXED | {name: value * np.exp(rng.normal(0, 0.25)) for name, value in TYPICAL.items()}
    set_points = rng.uniform(2, 6, STEPS // 240).repeat(240)
    shocks = dict.fromkeys(PLANT.shock_names, 0.0)
    state, running, rows = PLANT.start(np, truth, {"fresh_temp": set_points[0]}, shocks), 0.0, []
    for step, set_point in enumerate(set_points):
        hour = (step + 0.5) * STEP_S / 3600 % 24
        ambient = 22 + 2 * np.cos((hour - 15) * np.pi / 12)
        reading = state["fresh_temp"] + truth["fresh_temp_noise_k"] * rng.normal()
        running = float(reading > set_point + (-1 if running else 1))
        rows.append({"time": step * STEP_S, "fresh_temp": reading, "ambient_temp": ambient, "compressor": running})
        around = {"ambient_temp": ambient, "hour": hour} | {name: rng.normal() for name in shocks}
        state, _ = PLANT.step(np, truth, state, {"compressor": running}, around, STEP_S)
    return pd.DataFrame(rows), truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20)
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + parser.parse_args().logs):
        log, truth = simulate(seed)
        try:
            model = thermogym.fit("fridge", log, draws=800, hold_out=0, seed=seed, simulated=True, progress=False)
        except thermogym.model_zoo.FitRejected as rejected:
            model = rejected.model  # Counted all the same: leaving it out would flatter the result.
        air = {"fresh_j_per_k": model.draws["fresh_air_j_per_k"]} if model.structure["slow_probes"] else {}
        for name, draws in ratios(model.draws | air).items():
            low, high = np.quantile(draws, [0.05, 0.95])
            rows.append({"ratio": name, "factor": high / low, "holds": low <= ratios(truth)[name] <= high})
        held = "".join("+" if row["holds"] else "-" for row in rows[-len(ratios(truth)) :])
        print(seed, model.diagnostics["likelihood"], f"R-hat {model.diagnostics['worst_r_hat']:.3f}", held, flush=True)
    table = pd.DataFrame(rows).groupby("ratio", sort=False).agg({"factor": "median", "holds": "mean"})
    print(table.round(2).to_string())
    print(f"Identifiable: {table[table['factor'] < 2]['holds'].mean():.0%}. All: {table['holds'].mean():.0%}.")
