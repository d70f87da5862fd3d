"""The options of `fit dx` and `study dx`. Free of pandas, so that `--help` stays quick."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from thermogym.calibration.options import PowerOptions
from thermogym.errors import InputError
from thermogym.options import CheckedOptions, option

SPLITS = ("blocked", "random")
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


def _fan_table(text: str) -> dict[float, float]:
    try:
        return {float(speed): float(airflow) for speed, airflow in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise ValueError(f"{text!r} is not of the form 20=0.3,100=1.7.") from None


def _number(text: str, metavar: str, low: float, high: float, default: float | None = None) -> Any:
    return option(default, text, metavar, within=(low, high))


@dataclass(frozen=True)
class FilterOptions(CheckedOptions):
    """How a log becomes steady rows with their capacities. A threshold left at None comes from `thresholds`."""

    thresholds: str = option("derived", "For those not given: from the log, or the paper.", among=("derived", "paper"))
    min_discharge_temp: float | None = _number("Filter 1. The paper's is 70.", "CELSIUS", -50, 200)
    min_refrigerant_flow: float | None = _number("Filter 2. The paper's is 0.", "KG_PER_S", -1, 1000)
    max_outdoor_temp: float | None = _number("Filter 3. The paper's is 40.", "CELSIUS", -50, 200)
    min_condenser_rise: float | None = _number("Filter 4. The paper's is 5.5.", "K", -100, 100)
    temp_drop_band: float | None = _number("Filter 5, either side of the mode. The paper's is 2.", "K", 0.01, 200)
    rated_capacity: float | None = _number("Filter 6 keeps up to 115% of this. The paper's is 51000.", "W", 200, 1e8)
    max_capacity: float | None = _number("Filter 6, as a catalogue's maximum.", "W", 200, 1e8)
    capacity_percentile: float | None = _number("Filter 6, as a percentile, such as 95.", "P", 50, 100)
    settle_minutes: float = _number("To drop after a start, without discharge_temp.", "N", 0, 1440, default=5.0)
    duct_area: float | None = _number("Gives airflow from a Pitot tube's velocity_pressure.", "M2", 1e-4, 100)
    fan_airflow: Mapping[float, float] | None = option(None, "Airflow by fan_speed.", "SPEED=M3_PER_S,...", _fan_table)
    elevation: float | None = _number("Of the site, for a log without outdoor_pressure. Default: 0.", "M", -500, 6000)

    def __post_init__(self) -> None:
        CheckedOptions.__post_init__(self)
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


@dataclass(frozen=True)
class DxFitOptions(FilterOptions, PowerOptions):
    """The filters' options and, for a log without power, the power at the rating point or else a COP."""

    nominal_cop: float = option(3.0, "Heat moved per unit of electricity.", "N")

    def __post_init__(self) -> None:
        FilterOptions.__post_init__(self)
        PowerOptions.__post_init__(self)


@dataclass(frozen=True)
class DxStudyOptions(FilterOptions):
    """Six filters and 46 regressions for a DX unit's capacity (Min and Kim 2025)."""

    split: str = option("blocked", "The paper's is random. The report scores both.", among=SPLITS)
    airflow_error: float = _number("Of the airflow.", "PERCENT", 0, 50, default=3.5)
    temp_error: float = _number("Of each temperature and dew point.", "K", 0, 50, default=0.5)
    rh_error: float = _number("Of each relative humidity.", "POINTS", 0, 50, default=2.5)
