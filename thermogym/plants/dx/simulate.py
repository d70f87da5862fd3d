"""A simulated field log of the paper's 51 kW unit, with start-ups and sensor faults planted in it."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from thermogym.errors import InputError
from thermogym.physics import moist_air
from thermogym.plants.dx.fit.measurements import latent_w, sensible_w
from thermogym.plants.dx.physics.unit import PAPER_AIRFLOWS_M3_S, PAPER_PARAMS, eq12_capacity_w, paper_power_w

CAPACITY_NOISE_W, POWER_NOISE_W, NOISE_MEMORY_S = 2880.0, 500.0, 900.0
FAN_SPEEDS = (20, 40, 50, 60, 80, 100)
FAULTS = ("no refrigerant flow", "outdoor sensor in the sun", "condenser idle", "supply sensor loose", "airflow spike")
# A cycle of fan steps whose airflow has the mean and spread of the paper's data: 1.25 ± 0.47 m³/s.
_STEP_CYCLE = (0, 1, 2, 3, 4, 4, 5, 5, 5, 5, 5)
_DAY_ROWS, _OFF_S, _START_UP_S, _STEP_S = 13_372, 120, 1800, 1200
_FAULT_SLOT_S, _FAULT_S, _POWER_RECORD_S = 1500, 120, 1800
_WARM_DISCHARGE_TEMP, _SUPPLY_RH = 70.0, 95.0


class SimulatedLog(NamedTuple):
    """`log` has the columns of a tidy DX log. `planted` says "off", "start-up", a fault's name or "" for each row."""

    log: pd.DataFrame
    planted: pd.Series


def simulate_dx(rows: int = 133_718, seed: int = 0) -> SimulatedLog:
    """Simulate a row a second, in sessions of 3.7 hours a day. The default length is that of the paper's log.

    Steady capacity is Eq. 12, with no limits, plus noise of 2.88 kW that is correlated over 15 minutes. The supply air
    is whatever gives that capacity, so at the lowest fan step it can be below freezing. Each session begins with two
    minutes off and half an hour of warming up. Power is missing in about a third of the half-hours.

    Args:
        rows: The log's length in seconds of running.
        seed: Fixes the weather, the noise and the order of the fan steps.
    """
    if not 1 <= rows <= 5_000_000:
        raise InputError(f"Can't simulate {rows:,} rows: give 1 to 5,000,000.")
    rng = np.random.default_rng(seed)

    def wander(sd: float, memory_s: float) -> np.ndarray:
        kept = math.exp(-1 / memory_s)
        shocks = rng.normal(0, sd * math.sqrt(1 - kept**2), rows)
        return lfilter([1.0], [1.0, -kept], shocks, zi=[kept * rng.normal(0, sd)])[0]

    def held(values: np.ndarray, each_s: int) -> np.ndarray:
        return np.repeat(values[: rows // each_s + 1], each_s)[:rows]

    day, second = np.divmod(np.arange(rows), _DAY_ROWS)
    cycles = rows // (_STEP_S * len(_STEP_CYCLE)) + 1
    step = held(np.concatenate([rng.permutation(_STEP_CYCLE) for _ in range(cycles)]), _STEP_S)
    running = second >= _OFF_S
    warmth = np.clip((second - _OFF_S) / _START_UP_S, 0, None)
    planted = np.select([~running, warmth < 1], ["off", "start-up"], "").astype(object)
    in_fault = (np.arange(rows) % _FAULT_SLOT_S < _FAULT_S) & (warmth > 1.2)
    planted[in_fault] = np.array(FAULTS, dtype=object)[np.flatnonzero(in_fault) // _FAULT_SLOT_S % len(FAULTS)]
    lost_flow, in_sun, condenser_idle, loose, spiking = (planted == fault for fault in FAULTS)

    airflow = np.array(PAPER_AIRFLOWS_M3_S)[step]
    indoor_temp = np.clip(22.0 + wander(2.14, 3600), 18, 32)
    outdoor_temp = np.clip(30.7 + wander(3.09, 3600), 23, 39.5)
    humidity_ratio = moist_air.humidity_ratio_from_rh(np, indoor_temp, np.clip(83 + wander(3.5, 1800), 70, 96))
    steady_w = eq12_capacity_w(indoor_temp, outdoor_temp, airflow)
    output = (1 - np.maximum(1 - warmth, 0) ** 2) * np.where(lost_flow | condenser_idle, 0.6, 1.0)
    capacity_w = output * np.maximum(steady_w + wander(CAPACITY_NOISE_W, NOISE_MEMORY_S), 2000.0)
    power_w = paper_power_w(PAPER_PARAMS, output * steady_w, outdoor_temp, airflow)
    supply_temp, supply_rh = _supply_air(indoor_temp, humidity_ratio, airflow, capacity_w)

    hot = 82 + 0.4 * (outdoor_temp - 31) + wander(1.5, 900)
    discharge_temp = np.where(
        warmth < 1,
        outdoor_temp + (_WARM_DISCHARGE_TEMP - 0.3 - outdoor_temp) * warmth * (2 - warmth),
        hot - (hot - _WARM_DISCHARGE_TEMP) * np.exp(-15 * (warmth - 1)),
    )
    condenser_rise_k = np.where(condenser_idle, 1.5, output * (7.5 + 9e-5 * steady_w))
    recorded = held(rng.random(rows // _POWER_RECORD_S + 1) > 1 / 3, _POWER_RECORD_S)
    metered_w = np.maximum(power_w + wander(POWER_NOISE_W, NOISE_MEMORY_S), 0)
    readings = {
        "indoor_temp": (indoor_temp, 0.03),
        "indoor_rh": (moist_air.relative_humidity(np, indoor_temp, humidity_ratio), 0.2),
        "supply_temp": (np.where(loose, 0.8 * indoor_temp + 0.2 * supply_temp, supply_temp), 0.03),
        "supply_rh": (supply_rh, 0.2),
        "outdoor_temp": (outdoor_temp + 25 * in_sun, 0.03),
        "outdoor_exhaust_temp": (outdoor_temp + condenser_rise_k, 0.1),
        "discharge_temp": (discharge_temp, 0.05),
        "power": (np.where(recorded, running * metered_w, np.nan), 0),
    }
    log = pd.DataFrame(
        {
            "time": pd.Timestamp("2025-07-01 11:00") + pd.to_timedelta(86_400 * day + second, "s"),
            "fan_speed": running * np.array(FAN_SPEEDS)[step],
            "airflow": running * airflow * np.where(spiking, 2.5, 1.0),
            "refrigerant_flow": (~lost_flow * capacity_w / 160_000).round(4),
        }
        | {name: (values + rng.normal(0, sd, rows)).round(2) for name, (values, sd) in readings.items()}
    )
    return SimulatedLog(log, pd.Series(planted, name="planted"))


def _supply_air(
    indoor_temp: np.ndarray, humidity_ratio: np.ndarray, airflow: np.ndarray, capacity_w: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The temperature and relative humidity from which Eqs. 5 to 7 give back `capacity_w`, by bisection."""
    colder, warmer = np.full_like(indoor_temp, -60.0), indoor_temp
    for _ in range(16):
        temp = (colder + warmer) / 2
        left = np.minimum(humidity_ratio, moist_air.humidity_ratio_from_rh(np, temp, _SUPPLY_RH))
        too_cold = sensible_w(airflow, indoor_temp - temp) + latent_w(airflow, humidity_ratio - left) > capacity_w
        colder, warmer = np.where(too_cold, temp, colder), np.where(too_cold, warmer, temp)
    return temp, moist_air.relative_humidity(np, temp, left)
