"""How near does a fit come to the true equations? python benchmarks/two_compartments.py [--seed N] [--out FOLDER]

A simulated fridge-freezer that shares no code with thermogym runs for 14 days. It has one evaporator with frost, a fan,
a damper, two doors under one switch, a defrost heater and lagging probes. thermogym fits the first 70% of its log, and
forecasts the rest with the readings hidden for 1,000 minutes at a time. So do the true equations, which start from the
true state, and know all but the random loads and which door was opened.
"""

import argparse
import math

import numpy as np
import pandas as pd

import thermogym

DAYS, STEP_S, STEPS_A_ROW = 14, 5.0, 12
HIDDEN_ROWS, SHOWN_ROWS = 1000, 250
FREEZER_DOOR_SHARE, LOAD_MEMORY_S, LOAD_SD_W, NOISE_K = 0.2, 3600.0, (0.3, 0.2), 0.05
START = {"fresh": 4, "food": 4, "freezer": -19, "frozen": -19, "coil": -19, "fresh_probe": 4, "freezer_probe": -19}


def after_a_row(state, row, freezer_door, loads_w):
    """Explicit Euler steps. Heat flows are in watts, and heat capacities in J/K."""
    fresh, food, freezer, frozen, coil, fresh_probe, freezer_probe, frost = state
    ambient, compressor, fan, damper, door, defrost = row
    for _ in range(STEPS_A_ROW):
        pumped = compressor * 130 * math.exp(0.035 * (coil + 28)) * (1 - 0.008 * (ambient - 22))
        to_coil = (0.8 + 13 * fan) / (1 + frost) * (freezer - coil)
        # The fan blows some of the coil's air through the damper, and fresh air returns to the coil.
        through_damper = damper * (0.05 + 2.0 * fan) * (fresh - (0.7 * coil + 0.3 * freezer))
        across = 0.2 * (fresh - freezer)
        to_food, to_frozen = 9 * (fresh - food), 12 * (freezer - frozen)
        into_fresh = (1.1 + 16 * door * (1 - freezer_door)) * (ambient - fresh) + loads_w[0]
        into_freezer = (0.7 + 9 * door * freezer_door) * (ambient - freezer) + loads_w[1] + 2.5 * fan
        fresh += STEP_S * (into_fresh - through_damper - across - to_food) / 7e3
        freezer += STEP_S * (into_freezer - to_coil + across - to_frozen + 0.3 * through_damper) / 5e3
        coil += STEP_S * (to_coil + 0.7 * through_damper - pumped + 90 * defrost * (coil < 8)) / 1.8e3
        food, frozen = food + STEP_S * to_food / 60e3, frozen + STEP_S * to_frozen / 35e3
        fresh_probe += STEP_S * (fresh - fresh_probe) / 240
        freezer_probe += STEP_S * (freezer - freezer_probe) / 150
        frost = 0.0 if coil > 0 else frost + STEP_S * 0.2 / 43_200
    return fresh, food, freezer, frozen, coil, fresh_probe, freezer_probe, frost


def simulated(seed):
    """The log, and the true state and loads at each row."""
    rng, state, loads_w = np.random.default_rng(seed), (*START.values(), 0.0), np.zeros(2)
    kept, compressor, damper, rows, truths = math.exp(-60 / LOAD_MEMORY_S), False, False, [], []
    for minute in range(DAYS * 1440):
        hour, moved_k = minute / 60 % 24, (0, 1, -1)[minute // 2880 % 3]
        fresh, freezer = state[5:7] + rng.normal(0, NOISE_K, 2)
        ambient = 22 + 1.5 * math.cos((hour - 16) * math.pi / 12) + math.sin(minute / 1100)
        defrost = minute % 720 >= 700
        compressor = not defrost and freezer > -19 + moved_k + (-1.5 if compressor else 1.5)
        damper = fresh > 4 - moved_k + (-1 if damper else 1)
        fan = not defrost and (compressor or damper)
        door = (rng.random() < 0.025 * (7 < hour < 22)) * rng.uniform(0.1, 0.6)
        row = ambient, *map(float, (compressor, fan, damper, door, defrost))
        rows.append((fresh, freezer, *row))
        truths.append((state, loads_w))
        state = after_a_row(state, row, float(rng.random() < FREEZER_DOOR_SHARE), loads_w.tolist())
        loads_w = kept * loads_w + math.sqrt(1 - kept**2) * rng.normal(0, LOAD_SD_W)
    names = ["fresh_temp", "freezer_temp", "ambient_temp", "compressor", "freezer_fan", "valve", "door", "defrost"]
    log = pd.DataFrame(rows, columns=names)
    return log.assign(time=pd.date_range("2024-05-06", periods=len(log), freq="min")), truths


def true_forecast(log, truths, hidden):
    forecast, inputs = np.full((len(log), 2), np.nan), log.iloc[:, 2:8].to_numpy().tolist()
    for row in np.flatnonzero(hidden):
        if not hidden[row - 1]:
            state, loads_w = truths[row]
        forecast[row] = state[5:7]
        state = after_a_row(state, inputs[row], FREEZER_DOOR_SHARE, loads_w.tolist())
        loads_w = loads_w * math.exp(-60 / LOAD_MEMORY_S)
    return forecast


def compared(model, log, truths, split):
    roles, since = ["fresh_temp", "freezer_temp"], np.arange(len(log)) - split
    hidden = (since >= 0) & (since % (HIDDEN_ROWS + SHOWN_ROWS) < HIDDEN_ROWS)
    fitted = thermogym.predict(model, log.assign(**{role: log[role].mask(hidden) for role in roles}))
    forecasts = {
        "fitted, K": fitted[[f"{r}_mean" for r in roles]].to_numpy(),
        "true, K": true_forecast(log, truths, hidden),
    }
    table = pd.DataFrame({name: ((log[roles] - each)[hidden] ** 2).mean() ** 0.5 for name, each in forecasts.items()})
    return table.assign(ratio=table["fitted, K"] / table["true, K"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", default="build/two-compartments")
    arguments = parser.parse_args()
    log, truths = simulated(arguments.seed)
    split = int(0.7 * len(log))
    model = thermogym.fit("fridge", log[:split], arguments.out, simulated=True, progress=False)
    print(compared(model, log, truths, split).round(3).to_string())
