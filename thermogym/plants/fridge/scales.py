"""A fridge model's typical power, its capacity, and how long its episodes must last."""

from typing import Any

import numpy as np

from thermogym.data.series import DAY_S
from thermogym.model import Model
from thermogym.physics.values import Values
from thermogym.tasks.settlement import J_PER_KWH, MOST_SETTLED_SHARE, StoredHeat

STOPPED_BY_DEFROST = {"compressor", "freezer_fan", "fresh_fan"}
# A plant near room temperature has almost no steady load, and its rewards would have no scale.
LEAST_TYPICAL_DUTY = 0.15
# Every run's time grows with the episode. `bench` flags a plant for which even this is too short.
MOST_DEFAULT_DAYS = 28


def fridge_scales(model: Model) -> dict[str, Any]:
    return {
        "typical_power_w": _steady_power_w(model, LEAST_TYPICAL_DUTY),
        "capacity_w": float(np.median(model.draws["cooling_w"])),
        "episode_days": _needed_days(model),
    }


def stored_heat(model: Model) -> tuple[StoredHeat, dict[str, np.ndarray]]:
    """How the fridge settles, and any further draws that this needs. With a heater, ending cold is charged too."""
    if "heater" not in model.equations.inputs:
        return StoredHeat("nominal_cop"), {}
    (idle_w, idle_gain_w), (power_w, gain_w) = _probe(model, {}), _probe(model, {"heater": 1.0})
    heating_cop = np.maximum(gain_w - idle_gain_w, 1e-9) / np.maximum(power_w - idle_w, 1e-9)
    return StoredHeat("nominal_cop", "heating_cop"), {"heating_cop": heating_cop}


def start_range(band: tuple[float, float], switching: Any) -> tuple[float, float]:
    """Where the log's thermostat kept it, if that is within the band, or else the band's middle half."""
    (low, high), points = band, sorted(switching)
    if points and low <= points[0] and points[-1] <= high:
        return points[0], points[-1]
    return (3 * low + high) / 4, (low + 3 * high) / 4


def _probe(model: Model, inputs: Values, share_of_band: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    """Each draw's mean power and heat gain over a day, with these inputs, this far up the model's own bands."""
    logged, plant, params = model.task, model.equations, model.draws
    shocks = dict.fromkeys(plant.shock_names, 0.0)
    temps = {role: (1 - share_of_band) * low + share_of_band * high for role, (low, high) in logged["bands"].items()}
    state = plant.start(np, params, temps, shocks)
    hours = np.arange(0.0, 24.0, 4.0)[:, None]
    around = {"ambient_temp": logged["ambient"]["mean"], "hour": hours, "door": 0.0, **shocks}
    _, outputs = plant.step(np, params, state, {**dict.fromkeys(plant.inputs, 0.0), **inputs}, around, logged["step_s"])
    power_w, gain_w, _ = np.broadcast_arrays(outputs["power_w"], outputs["heat_in_w"], hours)
    return power_w.mean(axis=0), gain_w.mean(axis=0)


def _steady_power_w(model: Model, least_duty: float = 0.0, share_of_band: float = 0.5) -> float:
    idle_w, gain_w = map(np.median, _probe(model, {}, share_of_band))
    full_w = np.median(_probe(model, dict.fromkeys(STOPPED_BY_DEFROST, 1.0), share_of_band)[0])
    duty = np.clip(abs(gain_w) / np.median(model.draws["cooling_w"]), least_duty, 1.0)
    return float(idle_w + (full_w - idle_w) * duty)


def _needed_days(model: Model) -> int:
    """The fewest after which little is left to settle, with the air held at the band's cheaper edge throughout."""
    settled, further_draws = stored_heat(model)
    logged, plant, params = model.task, model.equations, model.draws | further_draws
    heated = "heater" in plant.inputs and np.median(_probe(model, {})[1]) < 0
    lengths_s, gained_j = DAY_S * np.arange(1, MOST_DEFAULT_DAYS)[:, None], 0.0
    for zone in plant.compartments:
        low, high = band = logged["bands"][f"{zone}_temp"]
        start = np.mean(start_range(band, logged["switching"].get(f"{zone}_temp") or ()))
        j_per_k = params[f"{zone}_j_per_k"] + params.get(f"{zone}_air_j_per_k", 0.0)
        if f"{zone}_contents" in plant.nodes:
            contents_j_per_k, w_per_k = params[f"{zone}_contents_j_per_k"], params[f"{zone}_contents_w_per_k"]
            j_per_k = j_per_k - contents_j_per_k * np.expm1(-lengths_s * w_per_k / contents_j_per_k)
        gained_j = gained_j + j_per_k * ((low if heated else high) - start)
    owed_w = np.mean(settled.owed_kwh(np, params, gained_j) * J_PER_KWH / lengths_s, axis=1)
    return 1 + int(np.sum(owed_w > MOST_SETTLED_SHARE * _steady_power_w(model, share_of_band=0.0 if heated else 1.0)))
