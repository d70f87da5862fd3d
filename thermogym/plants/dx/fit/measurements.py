"""Airflow, humidity and capacity from a DX unit's sensors (Min and Kim 2025, Eqs. 2 to 7), at the site's pressure.

As in the environment, an airflow is the volume that the fan really moves, and the air's density follows the pressure.
"""

from typing import Any

import numpy as np
import pandas as pd

from thermogym.errors import InputError
from thermogym.physics import moist_air
from thermogym.physics.moist_air import STANDARD_PRESSURE_PA, density_kg_m3
from thermogym.plants.dx.options import FilterOptions

CONDITIONS = ("indoor_temp", "outdoor_temp", "indoor_humidity_ratio", "airflow", "fan_speed", "stage")
_MOST_WEATHER_RATIO = 1.04


def sensible_w(airflow: Any, temp_drop_k: Any, pressure_pa: Any = STANDARD_PRESSURE_PA) -> Any:
    """Eq. 5."""
    return density_kg_m3(pressure_pa) * airflow * moist_air.DRY_AIR_J_PER_KG_K * temp_drop_k


def latent_w(airflow: Any, humidity_ratio_drop: Any, pressure_pa: Any = STANDARD_PRESSURE_PA) -> Any:
    """Eq. 6."""
    return density_kg_m3(pressure_pa) * airflow * moist_air.VAPORISATION_J_PER_KG * humidity_ratio_drop


def site_pressure(rows: pd.DataFrame, elevation_m: float | None, otherwise_pa: float) -> tuple[pd.Series, str]:
    """Each row's air pressure in Pa, and where it comes from: the log, the elevation, or `otherwise_pa`."""
    logged = rows.reindex(columns=["outdoor_pressure"])["outdoor_pressure"].where(lambda pa: pa > 0)
    usual_pa = otherwise_pa if elevation_m is None else moist_air.pressure_at_pa(elevation_m)
    # Weather reports reduce their pressure to sea level, which puts it further above the site's than weather can.
    if logged.count() and not (elevation_m and logged.mean() > _MOST_WEATHER_RATIO * usual_pa):
        return logged.fillna(logged.mean()), "the mean of the log's outdoor_pressure"
    if elevation_m is None:
        return pd.Series(usual_pa, rows.index), "that of sea level; for a higher site, give --elevation"
    return pd.Series(usual_pa, rows.index), f"that at an elevation of {elevation_m:,.0f} m"


def with_conditions(rows: pd.DataFrame, options: FilterOptions) -> pd.DataFrame:
    """Add the airflow and the humidity ratios, where the sensors give them. The rows have `pressure_pa`."""
    rows, pressure_pa = rows.copy(), rows["pressure_pa"]
    if options.duct_area and "velocity_pressure" in rows:
        # A Pitot tube that reads a little below zero is in still air.
        speed_m_s = np.sqrt(2 * rows["velocity_pressure"].clip(lower=0) / density_kg_m3(pressure_pa))
        rows["airflow"] = options.duct_area * speed_m_s
    elif options.fan_airflow and "fan_speed" in rows:
        rows["airflow"] = _from_fan_table(rows["fan_speed"], np.array(list(options.fan_airflow.items()), float))
    for place in ("indoor", "supply"):
        ratio = f"{place}_humidity_ratio"
        if f"{place}_rh" in rows and f"{place}_temp" in rows:
            rows[ratio] = moist_air.humidity_ratio_from_rh(np, rows[f"{place}_temp"], rows[f"{place}_rh"], pressure_pa)
        if f"{place}_dew_point" in rows:
            better = moist_air.saturation_humidity_ratio(np, rows[f"{place}_dew_point"], pressure_pa)
            rows[ratio] = better.fillna(rows.get(ratio, np.nan))
    return rows


def with_capacities(rows: pd.DataFrame, options: FilterOptions) -> pd.DataFrame:
    """Add the conditions and capacities. A logged capacity stands; without both humidities, the total is unknown."""
    rows = with_conditions(rows, options)
    if "airflow" in rows and "supply_temp" in rows:
        rows["sensible"] = sensible_w(rows["airflow"], rows["indoor_temp"] - rows["supply_temp"], rows["pressure_pa"])
        if "indoor_humidity_ratio" in rows and "supply_humidity_ratio" in rows and "capacity" not in rows:
            dried = rows["indoor_humidity_ratio"] - rows["supply_humidity_ratio"]
            rows["capacity"] = rows["sensible"] + latent_w(rows["airflow"], dried, rows["pressure_pa"])
    return rows


def _from_fan_table(speeds: pd.Series, table: np.ndarray) -> pd.Series:
    known, airflows = table[table[:, 0].argsort()].T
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
