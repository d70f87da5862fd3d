"""What a column can mean, the units that it may come in, and how a plant lists the columns of its logs."""

import math
import re
import unicodedata
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from thermogym.errors import InputError, unknown_name


@dataclass(frozen=True)
class Quantity:
    """Something that can be measured, such as a temperature, with the units that a file may give it in.

    Attributes:
        units: What a value in each unit is multiplied by to give the default unit, which is the first.
        possible: The lowest and highest value. One outside this range is a logger's code for a failed reading.
        usual_peak: A column that states no unit, and whose highest value is outside this range, is stopped as doubtful.
        amounts: The units of its sum over time, such as kWh for power, each in default units times seconds.
        offsets: What is then added, for a unit whose zero lies elsewhere.

    >>> Quantity({"L/min": 1, "gpm": 3.785}, possible=(0, 500), amounts={"L": 60}).units["gpm"]
    3.785
    """

    units: dict[str, float]
    possible: tuple[float, float]
    usual_peak: tuple[float, float] = (0.0, math.inf)
    amounts: dict[str, float] = field(default_factory=dict)
    offsets: dict[str, float] = field(default_factory=dict)


TEMPERATURE = Quantity({"°C": 1, "F": 5 / 9, "K": 1}, (-98.0, 200.0), offsets={"F": -160 / 9, "K": -273.15})
SECONDS_PER_TIME_UNIT = {"s": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0, "d": 86400.0}
RUN_TIME_S = {unit: SECONDS_PER_TIME_UNIT[unit] for unit in ("s", "min", "h")}
_BTU_J = 1055.05585
_ENERGY_J = {"J": 1.0, "kJ": 1e3, "MJ": 1e6, "GJ": 1e9, "Wmin": 60.0, "mWh": 3.6, "Wh": 3600.0, "kWh": 3.6e6}
_ENERGY_J |= {"MWh": 3.6e9, "Btu": _BTU_J, "kBtu": 1e3 * _BTU_J, "therm": 1e5 * _BTU_J}
_POWER_W = {"W": 1, "kW": 1e3, "Btu/h": _BTU_J / 3600, "kBtu/h": _BTU_J / 3.6, "ton": 3516.8528}
_LEVELS = {"level": 1, "%": 0.01}
_SUN_J_M2 = {f"{unit}/m²": _ENERGY_J[unit] for unit in ("J", "kJ", "MJ", "Wh", "kWh")} | {"J/cm²": 1e4}
_PRESSURE_PA = {"Pa": 1, "hPa": 100, "kPa": 1e3, "mbar": 100, "inHg": 3386.389, "mmHg": 133.322, "psi": 6894.757}
# Speeds stay as logged: scaling by a file's own maximum would give `fit` and `predict` different scales.
_SPEEDS = {"rpm": 1, "Hz": 1, "W": 1, "kW": 1e3, "A": 1, "V": 1}
LEVEL = Quantity(_LEVELS | _SPEEDS, (0.0, 1e6), amounts=RUN_TIME_S | _ENERGY_J)
POWER = Quantity(_POWER_W, (-98.0, 1e8), (15.0, math.inf), _ENERGY_J)
HEAT = replace(POWER, possible=(-1e8, 1e8))
HUMIDITY = Quantity({"%": 1, "fraction": 100}, (0.0, 110.0), (1.5, math.inf))
IRRADIANCE = Quantity({"W/m²": 1, "kW/m²": 1e3, "MJ/m²/h": 1e6 / 3600}, (-98.0, 2500.0), (5.0, math.inf), _SUN_J_M2)
AIR_PRESSURE = Quantity(_PRESSURE_PA, (0.0, 120_000.0), (40_000.0, math.inf))
PRICE = Quantity({"/kWh": 1, "/MWh": 1e-3}, (-math.inf, math.inf))
# No grid stays under 2 g/kWh, so such a column holds kilograms.
CARBON = Quantity({"g/kWh": 1, "kg/kWh": 1e3, "kg/MWh": 1, "lb/MWh": 0.45359237}, (0.0, 5000.0), (2.0, math.inf))
FORMS = ("total", "per row")  # after the unit of an amount, as in "kWh total"


class Doubt(NamedTuple):
    """Temperatures that are likely both in °C and in °F. `inspect` points them out, and a fit asks for their unit.

    Attributes:
        above_c: A column that states no unit is in doubt if its median is above this.
        warm_for: What such a median is warm for, as in "a cellar".
        settled_by: Roles whose values can't pass for both. Where the file has one, its logger is known to use °C.
    """

    above_c: float
    warm_for: str
    settled_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Role:
    """What one column of a log means, so that thermogym can convert its unit and check its values.

    Attributes:
        kind: A `reading` is a sensor's value at its own instant. An `input`, such as power, holds until the next row.
            So does a `level`, which says how hard a machine runs, and is 0 when it is off.
        quantity: What it measures: `TEMPERATURE` (°C), `POWER` (W), `HUMIDITY` (%), `LEVEL`, or another `Quantity`.
        highest_median: For a temperature, in °C. A column that states no unit, and whose median is higher, may be in
            °F. The user is then asked for its unit.
        may_be_state: Whether it may be logged in words, such as on and off.
        doubt: For a temperature, the medians under `highest_median` that may be in °F all the same.
        counts: Whether a level is a whole number of steps, so that a value above 1 needs no remark.
        keeps_row: Whether its row describes one operating point, whose values must stay at one time.

    >>> Role("reading", TEMPERATURE, highest_median=90).unit
    '°C'
    """

    kind: Literal["reading", "input", "level"]
    quantity: Quantity
    highest_median: float = math.inf
    may_be_state: bool = False
    doubt: Doubt | None = None
    counts: bool = False
    keeps_row: bool = False

    @property
    def unit(self) -> str:
        return next(iter(self.quantity.units))


SWITCHED = Role("level", LEVEL, may_be_state=True)  # a machine or a door: on and off, or a speed
# Those that any plant may use. Registering a plant adds its own.
ROLES = {
    "ambient_temp": Role("input", TEMPERATURE, 46.0),
    "indoor_temp": Role("reading", TEMPERATURE, 46.0),
    "outdoor_temp": Role("input", TEMPERATURE, 48.0),
    "outdoor_dew_point": Role("input", TEMPERATURE, 32.0),
    "indoor_rh": Role("reading", HUMIDITY),
    "outdoor_rh": Role("input", HUMIDITY),
    **dict.fromkeys(("door", "heater"), SWITCHED),
    "power": Role("input", POWER),
    "heating": Role("input", replace(POWER, units=_POWER_W | _LEVELS, amounts=LEVEL.amounts), may_be_state=True),
    "cooling": Role("input", replace(HEAT, units=_POWER_W | _LEVELS, amounts=LEVEL.amounts), may_be_state=True),
    **dict.fromkeys(("solar", "direct_solar", "diffuse_solar", "sky_infrared"), Role("input", IRRADIANCE)),
    "outdoor_pressure": Role("input", AIR_PRESSURE),
    "price": Role("input", PRICE),
    "carbon": Role("input", CARBON),
}


def column_order(name: str) -> tuple[bool | str, ...]:
    """Temperatures come first, then humidities, then levels by name. Readings stand ahead of inputs."""
    role = ROLES[name]
    ranks = (role.quantity is not quantity for quantity in (TEMPERATURE, HUMIDITY, LEVEL))
    return *ranks, role.kind != "reading", name if role.kind == "level" else ""


@dataclass(frozen=True)
class LogRoles:
    """The columns of one plant's logs. Each is named by its role, as in `--map ROLE=COLUMN`.

    Any plant may use the roles `time`, `power`, `heater`, `heating`, `cooling`, `door`, `ambient_temp`, `indoor_temp`,
    `indoor_rh`, `outdoor_temp`, `outdoor_rh` and `solar`. It declares any other in `own`.

    Attributes:
        needed: Each entry must be met, by any one of its choices. A choice may be "ROLE with ROLE".
        optional: The roles that a log may have besides.
        own: The `Role` of each name that this plant brings.

    >>> tank = LogRoles(
    ...     needed=(("time",), ("water_temp",), ("heater", "power")),
    ...     optional=("ambient_temp",),
    ...     own={"water_temp": Role("reading", TEMPERATURE, highest_median=90)},
    ... )
    >>> sorted(tank.roles)
    ['ambient_temp', 'heater', 'power', 'time', 'water_temp']
    """

    needed: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...] = ()
    own: dict[str, Role] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := sorted(self.roles - {"time", *ROLES, *self.own}):
            raise InputError(f"The role {unknown[0]} is not known. Say what it means: own={{{unknown[0]!r}: Role(…)}}.")

    @property
    def roles(self) -> set[str]:
        return {role for need in self.needed for choice in need for role in choice.split(" with ")} | {*self.optional}


_UNIT_SYNONYMS = {
    **{"celsius": "c", "fahrenheit": "f", "kelvin": "k", "percent": "%", "%rh": "%", "watt": "w", "watts": "w"},
    **{"ft3/min": "cfm", "btu/hr": "btu/h", "sec": "s", "seconds": "s", "minutes": "min", "hours": "h", "days": "d"},
    **{"lbs/mwh": "lb/mwh", "kilowatts": "kw", "btuh": "btu/h", "rh%": "%"},
    **{"whs": "wh", "kwhs": "kwh", "kw-h": "kwh", "kw·h": "kwh", "kwhr": "kwh", "joule": "j", "joules": "j"},
    **{"secs": "s", "mins": "min", "hr": "h", "hrs": "h", "btus": "btu", "therms": "therm", "tons": "ton"},
    **{"mbh": "kbtu/h", "kbtu/hr": "kbtu/h", "kbtuh": "kbtu/h", "amps": "a", "volts": "v", "1/min": "rpm"},
    **{"kg/hr": "kg/h", "lb/hr": "lb/h", "m3/hr": "m3/h", "wm-2": "w/m2", "inwc": "inh2o", "j/s": "w", "ws": "j"},
}


def find_unit(role: str, spelling: str) -> str | None:
    """The unit of `role` that `spelling` stands for, if any.

    >>> find_unit("indoor_temp", "deg F"), find_unit("price", "EUR/MWh"), find_unit("power", "hp")
    ('F', '/MWh', None)
    """
    if role == "price":
        spelling = re.sub(r"^[^/\d]*?(/|\bper )", "/", spelling)
    elif role == "carbon":
        spelling = re.sub(r"(?i)\s*CO[2₂]\s*-?(eq?\.?)?", "", spelling)
    fitting = [unit for unit in units_of(role) if _unit_key(unit) == _unit_key(spelling)]
    # Only the letter case tells mWh from MWh.
    return next((unit for unit in fitting if len(fitting) == 1 or unit in spelling), None)


def require_unit(role: str, spelling: str) -> str:
    """As `find_unit`, but refuse a spelling that is no unit of `role`. An amount may be followed by its form."""
    bare, form = split_form(spelling)
    unit = find_unit(role, bare)
    if unit is None or (form and (role == "time" or unit not in ROLES[role].quantity.amounts)):
        raise unknown_name(f"unit of {role}", spelling, units_of(role))
    return unit


def split_form(spelling: str) -> tuple[str, str | None]:
    """A unit, and which of `FORMS` follows it.

    >>> split_form("kWh-total"), split_form("Wh per row"), split_form("kW")
    (('kWh', 'total'), ('Wh', 'per row'), ('kW', None))
    """
    match = re.fullmatch(r"(?i)(.+?)[\s_-]+(total|per[\s_-]row)", spelling.strip())
    return (match[1], FORMS[match[2].casefold() != "total"]) if match else (spelling, None)


def units_of(role: str) -> list[str]:
    if role == "time":
        return list(SECONDS_PER_TIME_UNIT)
    return [*ROLES[role].quantity.units, *ROLES[role].quantity.amounts]


def _unit_key(spelling: str) -> str:
    key = re.sub(r"degrees?|deg|[°\s_^()\[\]]", "", unicodedata.normalize("NFKC", spelling.replace("º", "")).casefold())
    return _UNIT_SYNONYMS.get(key, key)
