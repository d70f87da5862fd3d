"""Moist air as an ideal mixture, after the ASHRAE Handbook of Fundamentals (2017), chapter 1.

Temperatures are in °C, pressures in Pa, relative humidity in %, and humidity ratios in kg of water per kg of dry air.
"""

from thermogym.physics.values import Namespace, Value, Values

STANDARD_PRESSURE_PA = 101_325.0
STANDARD_DENSITY_KG_M3 = 1.2
DRY_AIR_J_PER_KG_K = 1006.0
VAPOUR_J_PER_KG_K = 1860.0
VAPORISATION_J_PER_KG = 2_501_000.0
_MOLAR_MASS_RATIO = 0.621945
_FREEZING_PRESSURE_PA = 611.21
_OVER_WATER, _OVER_ICE = (18.678, 234.5, 257.14), (23.036, 333.7, 279.82)
_LEAST_PRESSURE_PA = 1e-3


def pressure_at_pa(elevation_m: float) -> float:
    """The standard atmosphere.

    >>> round(pressure_at_pa(1500))
    84556
    """
    return STANDARD_PRESSURE_PA * (1 - 2.25577e-5 * elevation_m) ** 5.2559


def pressure_in(conditions: Values) -> float:
    """The site's `pressure_pa`, or that of sea level. It is a constant of a task, never an array or a traced value."""
    return conditions.get("pressure_pa", STANDARD_PRESSURE_PA)


def density_share(pressure_pa: float) -> float:
    """The air's density over that at sea level, at the same temperature."""
    return pressure_pa / STANDARD_PRESSURE_PA


def density_kg_m3(pressure_pa: float) -> float:
    """Of dry air near 21 °C, as fans are rated."""
    return STANDARD_DENSITY_KG_M3 * density_share(pressure_pa)


def saturation_pressure_pa(xp: Namespace, temp: Value) -> Value:
    """Buck's (1996) equation: over ice below 0 °C, and good to 0.1% from −40 to 80 °C.

    >>> import numpy as np
    >>> round(float(saturation_pressure_pa(np, 20.0)))
    2338
    """
    a, b, c = _buck_constants(xp, temp < 0)
    return _FREEZING_PRESSURE_PA * xp.exp((a - temp / b) * temp / (c + temp))


def humidity_ratio_from_rh(xp: Namespace, temp: Value, rh: Value, pressure_pa: Value = STANDARD_PRESSURE_PA) -> Value:
    vapour_pa = xp.minimum(rh / 100 * saturation_pressure_pa(xp, temp), 0.99 * pressure_pa)
    return _MOLAR_MASS_RATIO * vapour_pa / (pressure_pa - vapour_pa)


def saturation_humidity_ratio(xp: Namespace, temp: Value, pressure_pa: Value = STANDARD_PRESSURE_PA) -> Value:
    return humidity_ratio_from_rh(xp, temp, 100.0, pressure_pa)


def relative_humidity(
    xp: Namespace, temp: Value, humidity_ratio: Value, pressure_pa: Value = STANDARD_PRESSURE_PA
) -> Value:
    return 100 * _vapour_pressure_pa(humidity_ratio, pressure_pa) / saturation_pressure_pa(xp, temp)


def dew_point(xp: Namespace, humidity_ratio: Value, pressure_pa: Value = STANDARD_PRESSURE_PA) -> Value:
    """The exact inverse of `saturation_humidity_ratio`: Buck's exponent gives a quadratic in the temperature."""
    vapour_pa = xp.maximum(_vapour_pressure_pa(humidity_ratio, pressure_pa), _LEAST_PRESSURE_PA)
    exponent = xp.log(vapour_pa / _FREEZING_PRESSURE_PA)
    a, b, c = _buck_constants(xp, exponent < 0)
    return 2 * c * exponent / (a - exponent + xp.sqrt((a - exponent) ** 2 - 4 * c * exponent / b))


def specific_heat_j_per_kg_k(humidity_ratio: Value) -> Value:
    """Per kg of dry air."""
    return DRY_AIR_J_PER_KG_K + VAPOUR_J_PER_KG_K * humidity_ratio


def enthalpy_j_per_kg(temp: Value, humidity_ratio: Value) -> Value:
    """Per kg of dry air, from dry air and liquid water at 0 °C.

    >>> round(enthalpy_j_per_kg(22.0, 0.0138))
    57210
    """
    return specific_heat_j_per_kg_k(humidity_ratio) * temp + VAPORISATION_J_PER_KG * humidity_ratio


def temp_from_enthalpy(enthalpy: Value, humidity_ratio: Value) -> Value:
    return (enthalpy - VAPORISATION_J_PER_KG * humidity_ratio) / specific_heat_j_per_kg_k(humidity_ratio)


def _vapour_pressure_pa(humidity_ratio: Value, pressure_pa: Value) -> Value:
    return pressure_pa * humidity_ratio / (_MOLAR_MASS_RATIO + humidity_ratio)


def _buck_constants(xp: Namespace, frozen: Value) -> list[Value]:
    return [xp.where(frozen, ice, water) for ice, water in zip(_OVER_ICE, _OVER_WATER, strict=True)]
