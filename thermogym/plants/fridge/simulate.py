"""A simulated log of the paper's 727 L fridge, under an appliance thermostat whose settings keep changing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from thermogym.errors import InputError
from thermogym.plants.fridge.simulated_physics import HOUSEHOLD, RichFridge

MIN_ON_MINUTES, MIN_OFF_MINUTES = 3, 5
DEFROST_MINUTES = 20

_DAY_MINUTES = 1440
_FAN_DELAY_MINUTES = 3
_HALF_DEADBAND_K = {"fresh": 1.0, "freezer": 1.5}
_FULL_SPEED_ABOVE_K = 3.0
_ACTUATORS = ("compressor", "freezer_fan", "fresh_fan")
_FLOATS = SimpleNamespace(exp=math.exp, sqrt=math.sqrt, minimum=min, maximum=max)


def simulate_household(minutes: int = 84_960, seed: int = 0) -> pd.DataFrame:
    """Simulate `RichFridge` in a kitchen: a row a minute, whose inputs hold until the next row.

    The set points, the compressor's level and each fan's level are redrawn independently, and now and then one of the
    three does the opposite of what the thermostat asks, so that the log shows the effect of each. Warm food is not
    logged. The default length is that of the paper's log.

    Args:
        minutes: The log's length.
        seed: Fixes the kitchen, the settings and the noise.
    """
    if minutes < 1:
        raise InputError(f"Can't simulate {minutes} minutes: give 1 or more.")
    rng = np.random.default_rng(seed)
    plant, params = RichFridge(), dict(HOUSEHOLD)
    shocks = {name: rng.standard_normal(minutes) for name in plant.shock_names}
    noise = {f"{role}_error_k": rng.normal(0, params[f"{role}_noise_k"], minutes) for role in plant.sensors}
    script = pd.DataFrame(_kitchen(rng, minutes) | _settings(rng, minutes) | shocks | noise)
    names = list(script)

    at_set_points = {f"{zone}_temp": float(script[f"{zone}_set_point"].iloc[0]) for zone in plant.compartments}
    state = plant.start(_FLOATS, params, at_set_points, dict.fromkeys(shocks, 0.0))
    thermostat, rows = _Thermostat(), []
    for values in script.itertuples(index=False, name=None):
        now = dict(zip(names, values, strict=True))
        readings = {role: round(state[role] + now[f"{role}_error_k"], 2) for role in plant.sensors}
        action = thermostat.act(readings, now)
        state, outputs = plant.step(_FLOATS, params, state, action, now, 60.0)
        rows.append((*readings.values(), *(action[name] for name in _ACTUATORS), outputs["power_w"]))

    log = pd.DataFrame(rows, columns=[*plant.sensors, *_ACTUATORS, "power"])
    log = log.join(script[["ambient_temp", "door", "defrost"]])
    log["time"] = pd.date_range("2023-01-01", periods=minutes, freq="min")
    log["power"] = (log["power"] * rng.normal(1, 0.01, minutes)).round(1)
    return log[["time", *plant.sensors, "ambient_temp", *_ACTUATORS, "door", "defrost", "power"]]


@dataclass
class _Thermostat:
    """Each compartment calls for its fan and the compressor. The compressor keeps its minimum times."""

    fresh_calls: bool = False
    freezer_calls: bool = False
    running: bool = False
    minutes_since_switch: int = MIN_OFF_MINUTES
    minutes_since_defrost: int = _DAY_MINUTES

    def act(self, readings: Mapping[str, float], now: Mapping[str, float]) -> dict[str, float]:
        excess_k = {zone: readings[f"{zone}_temp"] - now[f"{zone}_set_point"] for zone in _HALF_DEADBAND_K}
        self.fresh_calls = excess_k["fresh"] > _HALF_DEADBAND_K["fresh"] * (-1 if self.fresh_calls else 1)
        self.freezer_calls = excess_k["freezer"] > _HALF_DEADBAND_K["freezer"] * (-1 if self.freezer_calls else 1)
        wanted = (self.fresh_calls or self.freezer_calls) != bool(now["compressor_contrary"])
        # A run that the defrost would cut short doesn't start.
        wanted = wanted and not now["defrost"] and (self.running or not now["defrost_soon"])
        if wanted != self.running and self.minutes_since_switch >= (MIN_OFF_MINUTES, MIN_ON_MINUTES)[self.running]:
            self.running, self.minutes_since_switch = wanted, 0
        self.minutes_since_switch += 1
        self.minutes_since_defrost = 0 if now["defrost"] else self.minutes_since_defrost + 1

        level = 1.0 if max(excess_k.values()) > _FULL_SPEED_ABOVE_K else now["compressor_level"]
        action = {"compressor": level * self.running, "defrost": now["defrost"]}
        coil_is_cold = self.minutes_since_defrost > _FAN_DELAY_MINUTES
        for fan, calls in (("fresh_fan", self.fresh_calls), ("freezer_fan", self.freezer_calls)):
            action[fan] = now[f"{fan}_level"] * (coil_is_cold and calls != bool(now[f"{fan}_contrary"]))
        return action


def _kitchen(rng: np.random.Generator, minutes: int) -> dict[str, np.ndarray]:
    hour = np.arange(minutes) / 60 % 24
    kept = math.exp(-1 / (3 * _DAY_MINUTES))
    weather_k = lfilter([1.5 * math.sqrt(1 - kept**2)], [1, -kept], rng.standard_normal(minutes))
    ambient_temp = HOUSEHOLD["mean_ambient_temp"] + 2 * np.cos((hour - 16) * math.pi / 12) + weather_k

    meals = sum(np.exp(-0.5 * ((hour - meal) / 0.9) ** 2) for meal in (7.5, 12.5, 18.5))
    openings_per_hour = 0.05 + 0.5 * ((hour > 7) & (hour < 23)) + 1.6 * meals  # about 20 a day
    opened = rng.random(minutes) < openings_per_hour / 60
    door = opened * np.clip(rng.gamma(4, 15 / 4, minutes) / 60, 0.03, 1)
    kitchen = {"ambient_temp": ambient_temp.round(2), "door": door.round(2)}
    released = 1 - math.exp(-1 / 60)  # food gives up its heat over about an hour
    for zone, chance in (("fresh", 0.08), ("freezer", 0.02)):
        food_j = (opened & (rng.random(minutes) < chance)) * rng.uniform(20e3, 90e3, minutes)
        kitchen[f"{zone}_extra_w"] = lfilter([released / 60], [1, released - 1], food_j)
    return kitchen


def _settings(rng: np.random.Generator, minutes: int) -> dict[str, np.ndarray]:
    def held(low: float, high: float, shortest_minutes: int, longest_minutes: int) -> np.ndarray:
        lengths = rng.integers(shortest_minutes, longest_minutes + 1, minutes // shortest_minutes + 1)
        return np.repeat(rng.uniform(low, high, len(lengths)), lengths)[:minutes]

    settings = {"fresh_set_point": held(-1, 6, 240, 720), "freezer_set_point": held(-23, -17, 240, 720)}
    for name in _ACTUATORS:
        # Drawn past the top, so that full speed is common.
        settings[f"{name}_level"] = np.minimum(held(0.3, 1.15, 15, 90), 1).round(2)
        settings[f"{name}_contrary"] = held(0, 1, 4, 10) < 0.07

    # The interval varies, or the defrost could not be told from the daily pattern.
    intervals = rng.integers(_DAY_MINUTES - 180, _DAY_MINUTES + 181, minutes // (_DAY_MINUTES - 180) + 2)
    starts = np.cumsum(intervals) - _DAY_MINUTES // 2
    minute = np.arange(minutes)
    until_start = starts[np.searchsorted(starts + DEFROST_MINUTES, minute, side="right")] - minute
    return settings | {"defrost": (until_start <= 0).astype(float), "defrost_soon": until_start < MIN_ON_MINUTES}
