"""A unit's rating, and the times that are assumed for it."""

import numpy as np

from thermogym.physics.coil import RATING_OUTDOOR_TEMP
from thermogym.physics.moist_air import STANDARD_PRESSURE_PA, humidity_ratio_from_rh
from thermogym.physics.values import Values
from thermogym.plants.dx.physics.unit import Unit

ASSUMED_TIMES = {"step_s": 300, "min_on_s": 300, "min_off_s": 300, "start_lag_s": 180}


def rating_point(pressure_pa: float = STANDARD_PRESSURE_PA) -> dict[str, float]:
    """26.7 °C and 50% RH indoors and 35 °C outdoors, at a site's pressure."""
    indoors = {"indoor_temp": 26.7, "indoor_humidity_ratio": float(humidity_ratio_from_rh(np, 26.7, 50.0, pressure_pa))}
    return indoors | {"outdoor_temp": RATING_OUTDOOR_TEMP, "pressure_pa": pressure_pa}


def ratings(unit: Unit, params: Values, airflow_m3_s: float, point: Values) -> dict[str, float]:
    found = unit.performance(np, params, point, airflow_m3_s)
    return {f"rated_{name}": round(float(found[name]), 1) for name in ("capacity_w", "sensible_w", "power_w")}
