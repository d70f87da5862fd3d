"""From a column's cells to a role's values in its default unit. No value is changed on account of a later row."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, TEMPERATURE, find_unit, require_unit, units_of
from thermogym.data.table import EITHER_MARK
from thermogym.errors import InputError

ON_WORDS = {"on", "true", "yes", "y", "open", "opened", "running", "run", "active", "high"}
OFF_WORDS = {"off", "false", "no", "n", "closed", "close", "shut", "stopped", "stop", "idle", "inactive"}
MISSING_WORDS = {"", "null", "none", "nan", "na", "nat", "unknown", "unavailable", "missing", "error"}
MISSING_WORDS |= {"div0", "value", "ref", "num", "nv"}  # a spreadsheet's errors
FAILURE_CODES = (-127.0, -999.0, -9999.0)
RESET_VALUE_C = 85.0  # what a DS18B20 reads after a loss of power
SPIKE_K = 5.0

_ENERGY_IS_NOT_POWER = (
    "That is energy, not power. Export the plug's power instead, or divide each row's energy by its hours."
)
_NUMBER = re.compile(r"([-+]?(?:\d{1,3}(?:[ ']\d{3})+|\d*)[\d.,]*(?<![.,]{2}))(e[-+]?\d+)?\s*(\D.*)?", re.IGNORECASE)
_TYPOGRAPHY = str.maketrans("−–º\N{RIGHT SINGLE QUOTATION MARK}", "--°'")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")


class AmbiguousNumber(ValueError):
    pass


@dataclass(frozen=True)
class Column:
    """The cells that feed one role. `heading` is all the text above them, where a unit may stand."""

    role: str
    file: str
    label: str
    heading: str
    cells: pd.Series
    decimal: str | None

    def error(self, problem: str, row: object = None) -> InputError:
        place = self.label if row is None else f"row {row}, {self.label}"
        return InputError(f"{self.file}, {place} ({self.role}): {problem}")


def stated_unit(column: Column, options: ReadOptions, in_cells: frozenset[str] = frozenset()) -> str | None:
    """The unit given as an option, else the one that the header or the cells spell out, else None."""
    role = column.role
    if role in options.units:
        return require_unit(role, options.units[role])
    spellings = in_cells | _units_in_heading(role, column.heading)
    units = {find_unit(role, spelling) for spelling in spellings}
    if role == "power" and any(re.fullmatch("[km]?wh", text.casefold()) for text in spellings):
        raise column.error(f"it is given in {' and '.join(sorted(spellings))}. {_ENERGY_IS_NOT_POWER}")
    if None in units or len(units) > 1:
        raise column.error(
            f"it is given in {' and '.join(sorted(spellings))}, but must be in one of {', '.join(units_of(role))}. "
            f"If it is, say which with --unit {role}=UNIT."
        )
    return units.pop() if units else None


def _units_in_heading(role: str, heading: str) -> set[str]:
    """In brackets, or as a word: "Power (kW)", "Temp, °F", "Temperature_Fahrenheit", "temp_f" or "Energy Wh"."""
    heading = tidy(heading)
    if re.search(r"(?i)/\s*[km]Wh|per[ _][km]Wh", heading) is None and role == "price":
        heading = re.sub(r"(?i)[ _]([km]Wh)", r" /\1", heading)
    bracketed = {text.strip() for text in re.findall(r"(?<=[(\[])[^()\[\]]+|°\s?[CFcf]\b", heading)}
    heading = re.sub(r"(?i)[ _]per[ _]|\s*/\s*(?=[km]Wh)", "/", heading)
    words = {word for word in re.split(r"[\s_,;:.()\[\]]+", heading) if len(word) > 1 or word == "%"}
    words = {word for word in words if word.casefold() not in ("level", "fraction")}
    # After any other word, a lone letter may tell probes or phases apart.
    words.update(re.findall(r"(?i)(?:temp|temperature|point|deg|degrees|power|time)[\s_,]*([fwsh])$", heading))
    for spellings in (bracketed, words):
        if found := {text for text in spellings if find_unit(role, text) or _is_other_unit(role, text)}:
            return found
    return set()


def _is_other_unit(role: str, text: str) -> bool:
    # A bracket may also hold a remark, as in "Temperature (door)" or "Probe (A)".
    if role == "time" or ROLES[role].quantity is TEMPERATURE:
        return False
    return bool(re.fullmatch(r"(?i)[km]?Wh(/.*)?|[km]?J/.*|.+/[km]Wh|k?VA|m[WA]", text))


def read_values(column: Column, options: ReadOptions, notes: list[str]) -> tuple[pd.Series, str | None]:
    """Return the values, NaN where missing, and their unit if it was stated. `cells` must be in time order."""
    role = ROLES[column.role]
    written, in_cells = _numbers(column, options, notes)
    stated: str | None
    if len(in_cells) > 1:
        stated = role.unit  # each cell has been converted from its own
    else:
        stated = None if options.on(column.role) else stated_unit(column, options, in_cells)
    scale, offset = role.quantity.units[stated or role.unit]
    failed = written.isin(FAILURE_CODES if column.role not in ("price", "capacity", "cooling") else ())
    values = written.mask(failed) * scale + offset
    if stated is None:
        _check_default_unit(column, values)
        _check_one_quantity(column, values.dropna())
    if role.kind == "level" and (values < 0).any():
        raise column.error(f"{written[values < 0].iloc[0]:g} is negative, but 0 means off.", (values < 0).idxmax())
    failed |= values.notna() & ~(values.between(*role.quantity.possible) & np.isfinite(values))
    if role.quantity is TEMPERATURE:
        failed |= _resets(values.mask(failed))
        values = values.round(10) if offset else values
    if failed.any():
        codes = ", ".join(f"{code:g}" for code in written[failed].unique()[:4])
        notes.append(f"{column.role}: {failed.sum():,} failed reading(s) ({codes}) count as missing")
    values = values.mask(failed)
    _note_oddities(column.role, values.dropna(), stated, notes)
    return values, stated


def _numbers(column: Column, options: ReadOptions, notes: list[str]) -> tuple[pd.Series, frozenset[str]]:
    cells, on_values = column.cells, {tidy(value).casefold() for value in options.on(column.role)}
    role = ROLES[column.role]
    if cells.dtype.kind in "iuf" and not on_values:
        return cells.astype(float), frozenset()
    codes, distinct = pd.factorize(cells)
    numbers, units, words = np.full(len(distinct) + 1, np.nan), {}, []  # the last stands for blank cells
    for index, cell in enumerate(distinct):
        text = tidy(cell)
        word = re.sub(r"[\W_]", "", text.casefold())
        try:
            if word in MISSING_WORDS:
                continue
            if on_values:
                numbers[index] = text.casefold() in on_values
            elif role.may_be_state and word in ON_WORDS | OFF_WORDS:
                numbers[index] = word in ON_WORDS
            elif isinstance(cell, float):
                numbers[index] = cell
            elif re.search(r"\d", text):
                numbers[index], units[index] = parse_number(text, column)
            elif role.kind == "level":
                raise ValueError(f"is neither on nor off. List the values that mean on: --on {column.role}=A,B.")
            else:
                words.append(index)
        except ValueError as error:
            raise column.error(f"{text[:40]!r} {error}", cells.index[np.argmax(codes == index)]) from None
    if words:
        example = tidy(distinct[words[0]])[:40]
        if np.isnan(numbers).all():
            raise column.error(f"it holds text, such as {example!r}, and no numbers.")
        notes.append(f"{column.role}: {np.isin(codes, words).sum():,} cells of text ({example!r}) count as missing")
    spellings = {find_unit(column.role, unit) or unit: unit for unit in set(units.values()) - {""}}
    if len(spellings) > 1:
        # A dashboard's export picks a prefix for each cell: 900 W, then 1.2 kW.
        for index, spelling in units.items():
            if (unit := find_unit(column.role, spelling)) is None:
                problem = f"{tidy(distinct[index])[:40]!r} is in none of {', '.join(units_of(column.role))}"
                raise column.error(f"{problem}, and other cells mix units.", cells.index[np.argmax(codes == index)])
            scale, offset = role.quantity.units[unit]
            numbers[index] = round(numbers[index] * scale + offset, 10)
    return pd.Series(numbers[codes], cells.index), frozenset(spellings.values())


def tidy(cell: object) -> str:
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    return unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).strip(" \t\r\n'\"")


def parse_number(text: str, column: Column) -> tuple[float, str]:
    """Read "-3,5 °C", "1.234,5" or "5 822 W" as a number and a unit."""
    match = _NUMBER.fullmatch(re.sub("[$€£¥₩]", "", text).strip() if column.role == "price" else text)
    if not match or not re.search(r"\d", match[1]):
        raise ValueError("is not a number.")
    digits, unit = re.sub(r"[ ']", "", match[1]), match[3] or ""
    if re.search(r"\d|^[-+]", unit) and not find_unit(column.role, unit):
        raise ValueError("is not a number.")
    decimal = "," if digits.rfind(",") > digits.rfind(".") else "."
    grouped = _THOUSANDS.fullmatch(digits)
    if grouped and not match[2] and (column.role == "time" or ROLES[column.role].quantity.possible[1] >= 1000):
        shown = None if column.decimal == EITHER_MARK else column.decimal
        if not shown and not grouped[2] and (grouped[1] == "," or column.decimal == EITHER_MARK):
            raise AmbiguousNumber("may be thousands or a decimal. Settle it with --decimal . or --decimal ,")
        decimal = shown or ("," if grouped[2] and grouped[1] == "." else ".")
    whole, _, fraction = digits.partition(decimal)
    if re.search("[.,]", fraction) or (re.search("[.,]", whole) and not _THOUSANDS.fullmatch(whole)):
        raise ValueError("is not a number.")
    return float(f"{re.sub('[.,]', '', whole)}.{fraction}{match[2] or ''}"), unit


def _check_default_unit(column: Column, values: pd.Series) -> None:
    role = ROLES[column.role]
    median, peak = values[np.isfinite(values)].median(), values[np.isfinite(values)].max()
    likely: str | None
    if median > role.highest_median:
        finding, likely = f"its median is {median:g}", "K" if median > 230 else "F"
    elif role.may_be_state and peak == 1:
        return
    elif peak > 0 and not role.quantity.usual_peak[0] <= peak <= role.quantity.usual_peak[1]:
        finding, likely = f"its highest value is {peak:g}", "cfm" if column.role == "airflow" else None
    else:
        return
    raise column.error(
        f"{finding}, which doesn't look like {role.unit}. State the unit, as in "
        f"--unit {column.role}={likely or units_of(column.role)[1]}, "
        f"or --unit {column.role}={role.unit.lstrip('°')} if it is right."
    )


def _check_one_quantity(column: Column, values: pd.Series) -> None:
    """Refuse a meter's running total as power, and a thermometer whose unit was switched on the way."""
    if column.role == "power":
        steps = np.diff(values)
        if (steps > 0).sum() >= 20 + 20 * (steps < 0).sum():
            problem = "it keeps rising, as a meter's total does"
            raise column.error(f"{problem}. {_ENERGY_IS_NOT_POWER} If it is in watts, say so with --unit power=W.")
    elif ROLES[column.role].quantity is TEMPERATURE:
        temps = values.to_numpy()
        for jump in np.flatnonzero(np.abs(np.diff(temps)) > 15)[:1000] + 1:
            before, after = temps[max(jump - 5, 0) : jump], temps[jump : jump + 5]
            low, high = sorted(temps[jump - 1 : jump + 1])
            lasting = len(before) == len(after) == 5 and max(np.ptp(before), np.ptp(after)) < 5
            if lasting and high > ROLES[column.role].highest_median and abs(high - (1.8 * low + 32)) < 2:
                problem = f"it jumps from {before[-1]:g} to {after[0]:g}, as if its unit changed between °C and °F"
                fix = f"Split the file there, or pass --unit {column.role}=C if the jump is real."
                raise column.error(f"{problem}. {fix}", values.index[jump])


def _resets(values_c: pd.Series) -> pd.Series:
    """Readings of exactly 85 °C that the last reading before them was nowhere near."""
    suspect = (values_c - RESET_VALUE_C).abs() < 1e-6
    return suspect & ~((values_c.mask(suspect).ffill() - RESET_VALUE_C).abs() < 2 * SPIKE_K)


def _note_oddities(name: str, values: pd.Series, stated: str | None, notes: list[str]) -> None:
    role = ROLES[name]
    if role.quantity is TEMPERATURE:
        rise, fall = values.diff(), values.diff(-1)
        spikes = (rise * fall > 0) & (np.minimum(rise.abs(), fall.abs()) > SPIKE_K)
        if spikes.any():
            notes.append(f"{name}: {spikes.sum():,} spike(s) of over {SPIKE_K:g} K kept (row {spikes.idxmax()} first)")
    elif role.may_be_state and values.nunique() == 1:
        notes.append(f"{name} never switches, so the log can't show its effect")
    elif role.kind == "level" and stated is None and values.max() > 1 and name != "stage":
        notes.append(f"{name} reaches {values.max():g} and is read as a speed; for state codes, use --on {name}=A,B")
