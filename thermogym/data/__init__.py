"""Logs, prices and weather as validated arrays.

A plant says which columns its logs have with `LogRoles`, and describes a column of its own with a `Role` of one of the
quantities here, or of a `Quantity` of its own.
The readers then convert its units, and check it, as they do for any other column.
"""

from thermogym.data.roles import HEAT, HUMIDITY, LEVEL, POWER, SWITCHED, TEMPERATURE, Doubt, LogRoles, Quantity, Role

__all__ = ["HEAT", "HUMIDITY", "LEVEL", "POWER", "SWITCHED", "TEMPERATURE", "Doubt", "LogRoles", "Quantity", "Role"]
