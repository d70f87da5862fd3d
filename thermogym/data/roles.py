"""What a column can mean, which roles each plant needs, and the units that a role may come in."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Literal

from thermogym.errors import unknown_name


@dataclass(frozen=True)
class Quantity:
    """A physical quantity: `value = scale * written + offset` for each unit, the default unit first."""

    units: dict[str, tuple[float, float]]
    possible: tuple[float, float]  # outside this range a value is a logger's code for "failed"
    usual_peak: tuple[float, float] = (0.0, math.inf)  # a column that peaks elsewhere is probably in another unit


def _scaled(scales: dict[str, float]) -> dict[str, tuple[float, float]]:
    return {unit: (scale, 0.0) for unit, scale in scales.items()}


TEMPERATURE = Quantity({"°C": (1.0, 0.0), "F": (5 / 9, -160 / 9), "K": (1.0, -273.15)}, (-98.0, 200.0))
# Speeds stay as logged: scaling by a file's own maximum would give `fit` and `predict` different scales.
LEVEL = Quantity(_scaled({"level": 1, "%": 0.01, "rpm": 1, "Hz": 1, "W": 1, "A": 1, "V": 1}), (0.0, 1e6))
POWER = Quantity(_scaled({"W": 1, "kW": 1e3, "Btu/h": 0.29307107, "ton": 3516.8528}), (-98.0, 1e8), (15.0, math.inf))
HEAT = Quantity(POWER.units, (-1e8, 1e8), POWER.usual_peak)
_WATTS_OR_LEVEL = POWER.units | _scaled({"level": 1, "%": 0.01})
HUMIDITY = Quantity(_scaled({"%": 1, "fraction": 100}), (0.0, 110.0), (1.5, math.inf))
AIRFLOW = Quantity(
    _scaled({"m³/s": 1, "m³/min": 1 / 60, "m³/h": 1 / 3600, "L/s": 1e-3, "cfm": 0.3048**3 / 60}),
    (-1.0, 1e3),
    (0.0, 30.0),
)
IRRADIANCE = Quantity(_scaled({"W/m²": 1, "kW/m²": 1e3, "MJ/m²/h": 1e6 / 3600}), (-98.0, 2500.0), (5.0, math.inf))
MASS_FLOW = Quantity(
    _scaled({"kg/s": 1, "g/s": 1e-3, "kg/h": 1 / 3600, "lb/min": 0.45359237 / 60, "lb/h": 0.45359237 / 3600}),
    (-1.0, 1e3),
)
PRESSURE = Quantity(
    _scaled({"Pa": 1, "mbar": 100, "inH2O": 249.08891, "mmH2O": 9.80665}), (-98.0, 1e4), (1.0, math.inf)
)
PRICE = Quantity(_scaled({"/kWh": 1, "/MWh": 1e-3}), (-math.inf, math.inf))
CARBON = Quantity(_scaled({"g/kWh": 1, "kg/kWh": 1e3, "kg/MWh": 1, "lb/MWh": 0.45359237}), (0.0, 5000.0))
SECONDS_PER_TIME_UNIT = {"s": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0, "d": 86400.0}


@dataclass(frozen=True)
class Role:
    """A `reading` belongs to its own instant. An `input` or a `level` (0 is off) holds until the next row."""

    kind: Literal["reading", "input", "level"]
    quantity: Quantity
    highest_median: float = math.inf  # for temperatures: a median above this was probably not logged in °C
    may_be_state: bool = False  # it may be logged as on or off

    @property
    def unit(self) -> str:
        return next(iter(self.quantity.units))


_LEVEL = Role("level", LEVEL, may_be_state=True)
ROLES = {
    "fresh_temp": Role("reading", TEMPERATURE, 31.0),
    "freezer_temp": Role("reading", TEMPERATURE, -8.0),
    "contents_temp": Role("reading", TEMPERATURE, 32.0),
    "ambient_temp": Role("input", TEMPERATURE, 46.0),
    "indoor_temp": Role("reading", TEMPERATURE, 46.0),
    "outdoor_temp": Role("input", TEMPERATURE, 48.0),
    "reference_temp": Role("reading", TEMPERATURE, 46.0),
    "supply_temp": Role("reading", TEMPERATURE, 45.0),
    "discharge_temp": Role("reading", TEMPERATURE, 120.0),
    "outdoor_exhaust_temp": Role("reading", TEMPERATURE, 62.0),
    "indoor_dew_point": Role("reading", TEMPERATURE, 32.0),
    "supply_dew_point": Role("reading", TEMPERATURE, 32.0),
    "indoor_rh": Role("reading", HUMIDITY),
    "outdoor_rh": Role("input", HUMIDITY),
    "supply_rh": Role("reading", HUMIDITY),
    **dict.fromkeys(("compressor", "fresh_fan", "freezer_fan", "valve", "door", "defrost", "heater"), _LEVEL),
    **dict.fromkeys(("fan_speed", "stage"), _LEVEL),
    "power": Role("input", POWER),
    "heating": Role("input", replace(POWER, units=_WATTS_OR_LEVEL), may_be_state=True),
    "cooling": Role("input", replace(HEAT, units=_WATTS_OR_LEVEL), may_be_state=True),
    "capacity": Role("reading", HEAT),
    **dict.fromkeys(("solar", "direct_solar", "diffuse_solar"), Role("input", IRRADIANCE)),
    "outdoor_dew_point": Role("input", TEMPERATURE, 32.0),
    "airflow": Role("input", AIRFLOW),
    "velocity_pressure": Role("input", PRESSURE),
    "refrigerant_flow": Role("reading", MASS_FLOW),
    "price": Role("input", PRICE),
    "carbon": Role("input", CARBON),
}


@dataclass(frozen=True)
class PlantRoles:
    """Every entry of `needed` must be met, by any one of its choices; a choice may be "ROLE with ROLE"."""

    needed: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...]

    @property
    def roles(self) -> set[str]:
        return {role for need in self.needed for choice in need for role in choice.split(" with ")} | {*self.optional}


PLANTS = {
    "fridge": PlantRoles(
        (("time",), ("fresh_temp", "freezer_temp"), ("compressor", "power")),
        ("ambient_temp", "contents_temp", "fresh_fan", "freezer_fan", "valve", "door", "defrost", "heater"),
    ),
    "room": PlantRoles(
        (("time",), ("indoor_temp",), ("outdoor_temp",)),
        ("solar", "heating", "cooling", "indoor_rh", "outdoor_rh", "reference_temp"),
    ),
    "dx": PlantRoles(
        (
            ("indoor_temp",),
            ("outdoor_temp",),
            ("capacity", *(f"{flow} with supply_temp" for flow in ("airflow", "velocity_pressure", "fan_speed"))),
        ),
        (
            *("time", "stage", "indoor_rh", "indoor_dew_point", "supply_rh", "supply_dew_point"),
            *("power", "discharge_temp", "refrigerant_flow", "outdoor_exhaust_temp"),
        ),
    ),
}

_UNIT_SYNONYMS = {
    **{"celsius": "c", "fahrenheit": "f", "kelvin": "k", "percent": "%", "%rh": "%", "watt": "w", "watts": "w"},
    **{"ft3/min": "cfm", "btu/hr": "btu/h", "sec": "s", "seconds": "s", "minutes": "min", "hours": "h", "days": "d"},
    **{"lbs/mwh": "lb/mwh", "kilowatts": "kw", "btuh": "btu/h", "rh%": "%"},
}


def find_unit(role: str, spelling: str) -> str | None:
    """The unit of `role` that `spelling` stands for, if any.

    >>> find_unit("fresh_temp", "deg F"), find_unit("price", "EUR/MWh"), find_unit("power", "kWh")
    ('F', '/MWh', None)
    """
    if role == "price":
        spelling = re.sub(r"^[^/\d]*?(/|\bper )", "/", spelling)
    elif role == "carbon":
        spelling = re.sub(r"(?i)\s*CO[2₂]\s*-?(eq?\.?)?", "", spelling)
    return next((unit for unit in units_of(role) if _unit_key(unit) == _unit_key(spelling)), None)


def require_unit(role: str, spelling: str) -> str:
    """As `find_unit`, but refuse a spelling that is no unit of `role`."""
    unit = find_unit(role, spelling)
    if unit is None:
        raise unknown_name(f"unit of {role}", spelling, units_of(role))
    return unit


def units_of(role: str) -> list[str]:
    return list(SECONDS_PER_TIME_UNIT if role == "time" else ROLES[role].quantity.units)


def _unit_key(spelling: str) -> str:
    key = re.sub(r"degrees?|deg|[°\s_^()\[\]]", "", unicodedata.normalize("NFKC", spelling.replace("º", "")).casefold())
    return _UNIT_SYNONYMS.get(key, key)
