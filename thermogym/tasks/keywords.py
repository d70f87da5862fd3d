"""The keywords that every environment takes, and the checks on them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from thermogym.data.outdoors.grid import DAY_AHEAD, day_ahead
from thermogym.data.series import Series
from thermogym.errors import InputError, require_known
from thermogym.physics.values import Value, Values

FLAT_PRICE = 0.20
TIME_OF_USE = Series.daily({0: 0.12, 16: 0.36, 21: 0.12})
# Assumed: a thermometer that has lost its calibration, a bus that drops readings, and a slow leak of refrigerant.
FAULTS = {
    "sensors": [{"bias": {"uniform": [-1.0, 1.0]}, "start_h": "random"}, {"dropout": 0.1}],
    "machines": {"capacity": {"uniform": [0.8, 0.95]}, "start_h": "random"},
}
SCENARIOS: dict[str, dict[str, Any]] = {
    "default": {},
    "time-of-use": {"prices": TIME_OF_USE},
    "dynamic": {"prices": DAY_AHEAD, "carbon": DAY_AHEAD},
    "faulty": {"faults": FAULTS},
}
SERIES_ROLES = {"prices": "price", "carbon": "carbon"}
LARGEST_NUMBER: Any = 1e15


@dataclass(frozen=True, kw_only=True)
class Keywords:
    """The keywords of every environment, which the manual lists. A task's subclass adds its own."""

    step_s: float
    episode_hours: float = 24.0
    start_hour: float | str = 0.0
    start_day: int | str | tuple[int, int] = "random"
    actions: str = "continuous"
    bands: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, Any] = field(default_factory=dict)
    min_on_s: Any = None
    min_off_s: Any = None
    prices: Any = FLAT_PRICE
    carbon: Any = 0.4
    demand_charge: float = 0.0
    typical_price: float | None = None
    typical_power_w: float | None = None
    timezone: str | None = None
    violation_weight: float = 5.0
    start_charge_s: float = 30.0
    reward_fn: Callable[[Values], Value] | None = None
    params: dict[str, Any] = field(default_factory=dict)
    param_scale: dict[str, Any] = field(default_factory=dict)
    observe_params: Sequence[str] = ()
    faults: dict[str, Any] = field(default_factory=dict)
    decision_s: float | None = None
    forecast_error: float = 1.0
    forecast_hours: Sequence[float] | None = None


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(value) < LARGEST_NUMBER:
        raise InputError(f"{name} must be a finite number, below {LARGEST_NUMBER:g} in size, not {value!r:.60}.")
    if not low <= float(value) <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be {allowed}, not {float(value):g}.")
    return float(value)


def pair(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> tuple[float, float]:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != 2:
        raise InputError(f"{name} must be a pair of numbers, not {value!r}.")
    return number(name, value[0], low, high), number(name, value[1], low, high)


def interval(name: str, value: Any, low: float, high: float) -> tuple[float, float]:
    first, last = pair(name, value, low, high)
    if first > last:
        raise InputError(f"{name} must give its lowest value first, not {value!r}.")
    return first, last


def span(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> tuple[float, float]:
    """The ends of a value that is drawn for each episode. They are equal for a number.

    >>> span("size", {"uniform": [1, 2]}), span("size", 3)
    ((1.0, 2.0), (3.0, 3.0))
    """
    if isinstance(value, Mapping) and list(value) == ["uniform"]:
        return interval(name, value["uniform"], low, high)
    if isinstance(value, Mapping | list | tuple):
        raise InputError(f"{name} must be a number or {{'uniform': [low, high]}}, not {value!r:.60}.")
    return (number(name, value, low, high),) * 2


def merged(name: str, given: Any, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """`defaults` with some of its entries replaced."""
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must be a dict with any of {', '.join(defaults)}, not {given!r}.")
    require_known(f"entry of {name}", *given, among=defaults)
    return {**defaults, **given}


def series(name: str, value: Any, timezone: str | None = None) -> Series:
    """Prices or carbon. A file that states its zone is converted to the plant's `timezone`."""
    if isinstance(value, Series):
        return value
    if isinstance(value, str) and value == DAY_AHEAD:
        return day_ahead(FLAT_PRICE)[name]
    options = dict(value) if isinstance(value, Mapping) else {"path": value}
    if isinstance(path := options.pop("path", None), str | PathLike):
        from thermogym.data.series_files import read_series

        return read_series(path, SERIES_ROLES[name], **{"timezone": timezone} | options)
    if isinstance(value, Real):
        return Series.constant(number(name, value))
    if isinstance(value, list | tuple | np.ndarray) and len(value) == 24:
        return Series.regular(value, repeats=True)
    raise InputError(
        f"{name} must be a number, 24 hourly values, a Series, a file's path or a dict with a path, not {value!r:.60}."
    )


def daily_window(name: str, hours: Any) -> Series:
    """1 from the first hour to the second, and 0 for the rest of the day."""
    first, last = interval(name, hours, 0, 24)
    if first == last:
        raise InputError(f"{name} must end after it begins, not {hours!r}.")
    return Series.daily({last % 24: 0.0, first: 1.0})


def hours_in_words(first_hour: float, last_hour: float) -> str:
    """For a task's assumptions.

    >>> hours_in_words(17, 9.5), hours_in_words(0, 24)
    ('from 17:00 to 09:30 every day', 'around the clock')
    """
    if last_hour - first_hour == 24:
        return "around the clock"
    first, last = ("{:02d}:{:02d}".format(*divmod(round(hour * 60), 60)) for hour in (first_hour, last_hour))
    return f"from {first} to {last} every day"
