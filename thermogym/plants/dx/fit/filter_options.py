"""How a DX log becomes steady rows. Free of pandas, so that `--help` stays quick."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from thermogym.errors import InputError, unknown_name

# Min and Kim (2025), Table 3, for their 51 kW unit.
PAPER_THRESHOLDS = {
    "min_discharge_temp": 70.0,
    "min_refrigerant_flow": 0.0,
    "max_outdoor_temp": 40.0,
    "min_condenser_rise": 5.5,
    "temp_drop_band": 2.0,
    "rated_capacity": 51_000.0,
}
_CAPACITY_LIMITS = ("rated_capacity", "max_capacity", "capacity_percentile")
_RANGES = {
    "min_discharge_temp": (-50, 200),
    "min_refrigerant_flow": (-1, 1000),
    "max_outdoor_temp": (-50, 200),
    "min_condenser_rise": (-100, 100),
    "temp_drop_band": (0.01, 200),
    "rated_capacity": (200, 1e8),
    "max_capacity": (200, 1e8),
    "capacity_percentile": (50, 100),
    "settle_minutes": (0, 1440),
    "duct_area": (1e-4, 100),
}


@dataclass(frozen=True)
class FilterSettings:
    """A threshold that is left at None comes from `thresholds`. See docs/studies.md.

    Attributes:
        thresholds: "derived" from the log, or those of the "paper", which suit only its unit.
        min_discharge_temp: Filter 1, in °C.
        min_refrigerant_flow: Filter 2, in kg/s.
        max_outdoor_temp: Filter 3, in °C.
        min_condenser_rise: Filter 4, in K.
        temp_drop_band: Filter 5: how far the air's temperature drop may lie from its mode, in K.
        rated_capacity: Filter 6 keeps up to 115% of this, in W.
        max_capacity: Or up to this, in W.
        capacity_percentile: Or up to this percentile, such as 95.
        settle_minutes: Without a discharge temperature, how long a start or a change of step takes.
        duct_area: In m², to turn `velocity_pressure` into airflow.
        fan_airflow: `fan_speed` to airflow in m³/s, interpolated between its entries.
    """

    thresholds: str = "derived"
    min_discharge_temp: float | None = None
    min_refrigerant_flow: float | None = None
    max_outdoor_temp: float | None = None
    min_condenser_rise: float | None = None
    temp_drop_band: float | None = None
    rated_capacity: float | None = None
    max_capacity: float | None = None
    capacity_percentile: float | None = None
    settle_minutes: float = 5.0
    duct_area: float | None = None
    fan_airflow: Mapping[float, float] | None = None

    def __post_init__(self) -> None:
        if self.thresholds not in ("derived", "paper"):
            raise unknown_name("thresholds setting", self.thresholds, ("derived", "paper"))
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                unit = " W" if name.endswith("capacity") else ""
                raise InputError(f"{name} must lie from {low:g} to {high:g}{unit}, not {value:g}.")
        if len(given := [name for name in _CAPACITY_LIMITS if getattr(self, name) is not None]) > 1:
            raise InputError(f"{' and '.join(given)} each set the limit on capacity. Give one.")
        if self.duct_area and self.fan_airflow:
            raise InputError("duct_area and fan_airflow each give the airflow. Give one.")
        for speed, airflow in (self.fan_airflow or {}).items():
            if not (0 <= float(speed) < math.inf and 0 <= airflow <= 30):
                raise InputError(f"fan_airflow needs speeds from 0 up and 0 to 30 m³/s, not {speed}={airflow:g}.")

    def threshold(self, name: str) -> tuple[float, str] | None:
        """A threshold and where it came from, or None if it is to be derived from the log."""
        if (value := getattr(self, name)) is not None:
            return value, "given"
        return (PAPER_THRESHOLDS[name], "the paper's") if self.thresholds == "paper" else None
