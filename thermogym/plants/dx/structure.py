"""From a DX model's stored structure to its equations."""

from collections.abc import Callable

import numpy as np

from thermogym.errors import unknown_name
from thermogym.model import Model
from thermogym.physics.moist_air import humidity_ratio_from_rh
from thermogym.physics.values import Values
from thermogym.plants.dx.physics.fitted_unit import FittedUnit
from thermogym.plants.dx.physics.unit import RATING_OUTDOOR_TEMP, PaperUnit, Unit

STRUCTURES: dict[str, Callable[..., Unit]] = {"paper": PaperUnit, "regression": FittedUnit}
RATING_POINT = {
    "indoor_temp": 26.7,
    "indoor_humidity_ratio": float(humidity_ratio_from_rh(np, 26.7, 50.0)),
    "outdoor_temp": RATING_OUTDOOR_TEMP,
}
ASSUMED_TIMES = {"step_s": 300, "min_on_s": 300, "min_off_s": 300, "start_lag_s": 180}


def unit_of_model(model: Model) -> Unit:
    options = dict(model.structure)
    name = options.pop("name")
    if name not in STRUCTURES:
        raise unknown_name("DX structure", name, STRUCTURES)
    return STRUCTURES[name](**options)


def ratings(unit: Unit, params: Values, airflow_m3_s: float, point: Values = RATING_POINT) -> dict[str, float]:
    found = unit.performance(np, params, point, airflow_m3_s)
    return {f"rated_{name}": round(float(found[name]), 1) for name in ("capacity_w", "sensible_w", "power_w")}
