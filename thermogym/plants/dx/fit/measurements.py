"""Airflow, humidity and capacity from a DX unit's sensors, and their uncertainty (Min and Kim 2025, Eqs. 1 to 7)."""

import math
from typing import Any

import numpy as np
import pandas as pd

from thermogym.errors import InputError
from thermogym.physics import moist_air
from thermogym.physics.moist_air import DRY_AIR_J_PER_KG_K, STANDARD_DENSITY_KG_M3, VAPORISATION_J_PER_KG
from thermogym.plants.dx.fit.filter_options import FilterSettings


def pitot_airflow(velocity_pressure_pa: Any, duct_area_m2: float) -> Any:
    """Eqs. 2 and 3, in m³/s. A gauge that reads a little below zero means still air.

    >>> round(float(pitot_airflow(60.0, 0.169)), 3)
    1.69
    """
    return duct_area_m2 * np.sqrt(2 * np.maximum(velocity_pressure_pa, 0.0) / STANDARD_DENSITY_KG_M3)


def sensible_w(airflow: Any, temp_drop_k: Any) -> Any:
    """Eq. 5, for standard air, to which airflows in cfm are also referred."""
    return STANDARD_DENSITY_KG_M3 * airflow * DRY_AIR_J_PER_KG_K * temp_drop_k


def latent_w(airflow: Any, humidity_ratio_drop: Any) -> Any:
    """Eq. 6."""
    return STANDARD_DENSITY_KG_M3 * airflow * VAPORISATION_J_PER_KG * humidity_ratio_drop


def relative_uncertainty(temp_drop_k: Any, airflow_error: float, temp_error_k: float) -> Any:
    """Eq. 1: the uncertainty of capacity as a share of it, from the airflow's share and each thermometer's error.

    >>> round(float(relative_uncertainty(9.3, airflow_error=0.01, temp_error_k=0.5)), 3)
    0.077
    """
    return np.hypot(airflow_error, math.sqrt(2) * temp_error_k / temp_drop_k)


def airflow_of(rows: pd.DataFrame, settings: FilterSettings) -> pd.Series | None:
    """Airflow in m³/s from the Pitot tube or the fan's table, if one is given; else as logged."""
    if settings.duct_area and "velocity_pressure" in rows:
        return pitot_airflow(rows["velocity_pressure"], settings.duct_area)
    if settings.fan_airflow and "fan_speed" in rows:
        return _from_fan_table(rows["fan_speed"], {float(speed): flow for speed, flow in settings.fan_airflow.items()})
    return rows.get("airflow")


def humidity_ratio_of(rows: pd.DataFrame, place: str) -> pd.Series | None:
    """In kg/kg, of the "indoor" or "supply" air: from its dew point or, failing that, its relative humidity."""
    found = None
    if f"{place}_rh" in rows and f"{place}_temp" in rows:
        found = moist_air.humidity_ratio_from_rh(np, rows[f"{place}_temp"], rows[f"{place}_rh"])
    if f"{place}_dew_point" in rows:
        from_dew_point = moist_air.humidity_ratio_from_dew_point(np, rows[f"{place}_dew_point"])
        found = from_dew_point if found is None else from_dew_point.fillna(found)
    return found


def _from_fan_table(speeds: pd.Series, table: dict[float, float]) -> pd.Series:
    known, airflows = np.array(sorted(table.items())).T
    running = speeds[speeds > 0]
    # The reader turns a column marked as % into fractions, while its user still thinks in percent.
    if known[-1] > 10 and running.max() <= 1:
        known = known / 100
    outside = running[~running.between(known[0] * (1 - 1e-9), known[-1] * (1 + 1e-9))]
    if len(outside):
        raise InputError(
            f"fan_speed reaches {outside.iloc[0]:g}, but --fan-airflow covers only {known[0]:g} to {known[-1]:g}."
        )
    return pd.Series(np.interp(speeds, known, airflows), speeds.index).mask(speeds == 0, 0.0)
