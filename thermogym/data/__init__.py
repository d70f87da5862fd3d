"""Logs, prices and weather as validated arrays.

A plant says which columns its logs have with `LogRoles`, and describes a column of its own with a `Role` of one of the
quantities here. The readers then convert its units, and check it, as they do for any other column.
"""

from thermogym.data.roles import (
    AIR_PRESSURE,
    AIRFLOW,
    HEAT,
    HUMIDITY,
    IRRADIANCE,
    LEVEL,
    MASS_FLOW,
    POWER,
    PRESSURE,
    SWITCHED,
    TEMPERATURE,
    LogRoles,
    Quantity,
    Role,
)

__all__ = [
    "AIRFLOW",
    "AIR_PRESSURE",
    "HEAT",
    "HUMIDITY",
    "IRRADIANCE",
    "LEVEL",
    "MASS_FLOW",
    "POWER",
    "PRESSURE",
    "SWITCHED",
    "TEMPERATURE",
    "LogRoles",
    "Quantity",
    "Role",
]
