"""A room's inverter air conditioner. Its curves are assumed, and its coil is that of the DX units."""

import math
from typing import NamedTuple

from thermogym.physics import moist_air
from thermogym.physics.coil import RATING_OUTDOOR_TEMP, Coil
from thermogym.physics.values import Namespace, Value, Values

RATING_LIFT_K = RATING_OUTDOOR_TEMP - 26.7
AIRFLOW_M3_S_PER_W = 6e-5
LEAST_AIRFLOW_SHARE = 0.25
COIL_CONTACT, COIL_FLOOR_TEMP = 0.85, 4.0
DERATING_PER_K, INPUT_PER_K, LEAST_INPUT_SHARE = 0.01, 0.025, 0.5
FIXED_INPUT, LINEAR_INPUT, SQUARE_INPUT = 0.08, 0.52, 0.40
BEST_LEVEL = math.sqrt(FIXED_INPUT / SQUARE_INPUT)
START_LOSS_S = 60.0
# At a fixed capacity, a wet coil takes about this share of any further water in the air that passes it.
_WET_SHARE, _LEAST_DRYING = 0.3, 1e-3


class Conditioning(NamedTuple):
    """`drying_air_kg_s` is the rise in `drying_kg_s` for each unit of the room's humidity ratio."""

    sensible_w: Value
    drying_kg_s: Value
    drying_air_kg_s: Value
    power_w: Value


def input_share(xp: Namespace, level: Value, lift_k: Value) -> Value:
    """Power as a share of the rated, while it runs. `lift_k` is the outdoor less the indoor temperature.

    >>> import numpy as np
    >>> [round(float(level / input_share(np, level, RATING_LIFT_K)), 2) for level in (0.2, BEST_LEVEL, 1.0)]
    [1.0, 1.14, 1.0]
    """
    part_load = FIXED_INPUT + level * (LINEAR_INPUT + SQUARE_INPUT * level)
    return part_load * xp.maximum(1 + INPUT_PER_K * (lift_k - RATING_LIFT_K), LEAST_INPUT_SHARE)


def best_cop(xp: Namespace, params: Values, temp: Value, outdoor_temp: Value) -> Value:
    """Total cooling over power, at the most efficient level."""
    capacity_share = BEST_LEVEL * _derating(xp, outdoor_temp)
    return params["rated_cop"] * capacity_share / input_share(xp, BEST_LEVEL, outdoor_temp - temp)


def condition(xp: Namespace, params: Values, action: Values, air: Values, step_s: Value) -> Conditioning:
    """A step's means. `air` has `indoor_temp`, `indoor_humidity_ratio` and `outdoor_temp`.

    `action` has `cooling`, a level from 0 to 1 of `cooling_w`, the total capacity at 35 °C outdoors; `running`, 1 or 0;
    and `starts`, 1 in the first step of a run. All results are linear in the last two, which a planner may smooth.
    """
    level, temp, outdoor_temp, rated_w = action["cooling"], air["indoor_temp"], air["outdoor_temp"], params["cooling_w"]
    airflow_m3_s = rated_w * AIRFLOW_M3_S_PER_W * (LEAST_AIRFLOW_SHARE + (1 - LEAST_AIRFLOW_SHARE) * level)
    coil = Coil.meeting(xp, air, airflow_m3_s, COIL_CONTACT, COIL_FLOOR_TEMP)
    capacity_w = xp.minimum(level * (rated_w * _derating(xp, outdoor_temp)), coil.most_capacity_w())
    sensible_w = xp.clip(coil.sensible_w(capacity_w), 0.0, capacity_w)
    drying_kg_s = (capacity_w - sensible_w) / moist_air.VAPORISATION_J_PER_KG
    drying_air_kg_s = xp.minimum(_WET_SHARE * coil.flow_kg_s, drying_kg_s / _LEAST_DRYING)
    power_w = rated_w / params["rated_cop"] * input_share(xp, level, outdoor_temp - temp)
    share = action["running"] - action["starts"] * xp.minimum(START_LOSS_S / step_s, 1.0)
    return Conditioning(share * sensible_w, share * drying_kg_s, share * drying_air_kg_s, action["running"] * power_w)


def _derating(xp: Namespace, outdoor_temp: Value) -> Value:
    return 1 - DERATING_PER_K * xp.clip(outdoor_temp - RATING_OUTDOOR_TEMP, 0.0, 50.0)
