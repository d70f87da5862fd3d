"""From a column's cells to numbers and their unit. No reading is changed on account of a later row."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from thermogym.data.logs.headings import looks_like_unit, units_in_heading
from thermogym.data.logs.table import EITHER_MARK, Table, plain_name
from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, RUN_TIME_S, TEMPERATURE, find_unit, require_unit, units_of
from thermogym.errors import InputError

ON_WORDS = {"on", "true", "yes", "y", "open", "opened", "running", "run", "active", "high"}
OFF_WORDS = {"off", "false", "no", "n", "closed", "close", "shut", "stopped", "stop", "idle", "inactive"}
MISSING_WORDS = {"", "null", "none", "nan", "na", "nat", "unknown", "unavailable", "missing", "error"}
MISSING_WORDS |= {"div0", "value", "ref", "num", "nv"}  # a spreadsheet's errors
FAILURE_CODES = (-127.0, -999.0, -9999.0)
RESET_VALUE_C = 85.0  # what a DS18B20 reads after a loss of power
SPIKE_K = 5.0

_NUMBER = re.compile(r"([-+]?(?:\d{1,3}(?:[ ']\d{3})+|\d*)[\d.,]*(?<![.,]{2}))(e[-+]?\d+)?\s*(\D.*)?", re.IGNORECASE)
_UNIT_HEADING = re.compile(r"\w*(units?|einheit)|uom|unitofmeasure(ment)?")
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

    def at(self, rows: pd.Index) -> "Column":
        return replace(self, cells=self.cells.reindex(rows))

    def error(self, problem: str, row: object = None) -> InputError:
        place = self.label if row is None else f"row {row}, {self.label}"
        return InputError(f"{self.file}, {place} ({self.role}): {problem}")


def column_of(table: Table, role: str, position: int, rows: pd.Index | None = None) -> Column:
    """Those `rows` of a table's column, with the unit that a row under the header, or a column of units, gives it."""
    cells, heading = table.cells[position], table.header[position]
    for cell in cells.head(3 if rows is None else 0):
        if isinstance(cell, str) and _is_unit(role, cell):
            heading += f" [{cell.strip('()[] ')}]"
    column = Column(role, table.name, table.label(position), heading, cells, table.decimal)
    column = column if rows is None else column.at(rows)
    if role == "time":
        return column
    for at in _unit_columns(table, position, shared=rows is not None or ROLES[role].quantity is TEMPERATURE):
        units = table.cells[at].reindex(column.cells.dropna().index).dropna()
        distinct = [str(unit).strip() for unit in units.unique()[:20]]
        is_own = at == position + 1
        if distinct and all(_is_unit(role, unit) if is_own else find_unit(role, unit) for unit in distinct):
            if len(distinct) == 1:
                return replace(column, heading=f"{heading} [{distinct[0]}]")
            return replace(column, cells=column.cells.astype("string").str.cat(units.astype("string"), sep=" "))
    return column


def _is_unit(role: str, cell: str) -> bool:
    text = tidy(cell).strip("()[]")
    return bool(find_unit(role, cell)) or (looks_like_unit(text) and not text[0].isdigit())


def _unit_columns(table: Table, position: int, shared: bool) -> list[int]:
    """The columns that may hold this one's unit. One that follows other numbers is theirs, unless it is `shared`."""
    named = [at for at, name in enumerate(table.header) if _UNIT_HEADING.fullmatch(plain_name(name))]
    if position + 1 in named:
        return [position + 1]
    return [at for at in named if shared or not _has_numbers(table.cells.get(at - 1))]


def _has_numbers(cells: pd.Series | None) -> bool:
    return cells is not None and cells.head(100).astype(str).str.fullmatch(r"[-+]?[\d.,]+").any()


def stated_unit(column: Column, options: ReadOptions, in_cells: frozenset[str] = frozenset()) -> str | None:
    """The unit given as an option, else the one that the header or the cells spell out, else None."""
    role = column.role
    if role in options.units:
        return require_unit(role, options.units[role])
    spellings = in_cells | units_in_heading(role, tidy(column.heading))
    units = {find_unit(role, spelling) for spelling in spellings}
    given = " and ".join(sorted(spellings))
    if None in units:
        raise column.error(
            f"it is given in {given}, which is not a known unit of {role}. If this is the right column, convert it to "
            f"one of {', '.join(units_of(role))}. If it is in one of those already, say which: --unit {role}=UNIT."
        )
    if len(units) > 1:
        raise column.error(f"it is given in both {given}. Say which is right: --unit {role}=UNIT.")
    return units.pop() if units else None


def read_numbers(column: Column, options: ReadOptions, notes: list[str]) -> tuple[pd.Series, str | None, pd.Series]:
    """The numbers as written, NaN where missing or failed; their unit if it was stated; and the failure codes."""
    written, in_cells, stated = parse_cells(column, options.on(column.role), notes)
    if not stated and not options.on(column.role):
        stated = stated_unit(column, options, in_cells)
    failed = written.isin([code for code in FAILURE_CODES if code < ROLES[column.role].quantity.possible[0]])
    return written.mask(failed), stated, written[failed]


def plausible_values(
    column: Column, values: pd.Series, stated: str | None, codes: pd.Series, notes: list[str]
) -> pd.Series:
    """`values`, which are in the default unit and in time order, without those that can't be right."""
    role = ROLES[column.role]
    if role.kind == "level" and (values < 0).any():
        fix = f"If these are state codes, list those that mean on: --on {column.role}=A,B."
        raise column.error(f"{values[values < 0].iloc[0]:g} is negative, but 0 means off. {fix}", (values < 0).idxmax())
    failed = values.notna() & ~(values.between(*role.quantity.possible) & np.isfinite(values))
    if role.quantity is TEMPERATURE:
        failed |= _resets(values.mask(failed))
    if len(codes := pd.concat([codes, values[failed]]).sort_index()):
        shown = ", ".join(f"{code:g}" for code in codes.unique()[:4])
        notes.append(f"{column.role}: {len(codes):,} failed reading(s) ({shown}) count as missing")
    values = values.mask(failed)
    _note_oddities(column.role, values.dropna(), stated, notes)
    return values


def parse_cells(
    column: Column, on_values: list[str], notes: list[str] | None
) -> tuple[pd.Series, frozenset[str], str | None]:
    """The numbers, the units in their cells, and the one that they were converted to if they mix several.

    A word counts as missing, with a note. Where there are no `notes` to add that to, it is refused.
    """
    cells, role, on_values = column.cells, ROLES[column.role], [tidy(value).casefold() for value in on_values]
    if cells.dtype.kind in "iuf" and not on_values:
        return cells.astype(float), frozenset(), None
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
            elif re.search(r"\d", text) or notes is None:
                numbers[index], units[index] = parse_number(text, column)
            elif role.kind == "level":
                raise ValueError(f"is neither on nor off. List the values that mean on: --on {column.role}=A,B.")
            else:
                words.append(index)
        except ValueError as error:
            raise column.error(f"{text[:40]!r} {error}", cells.index[np.argmax(codes == index)]) from None
    if words and notes is not None:
        example = tidy(distinct[words[0]])[:40]
        if np.isnan(numbers).all():
            raise column.error(f"it holds text, such as {example!r}, and no numbers.")
        notes.append(f"{column.role}: {np.isin(codes, words).sum():,} cells of text ({example!r}) count as missing")
    spellings = {find_unit(column.role, unit) or unit: unit for unit in set(units.values()) - {""}}
    common = None
    if len(spellings) > 1:
        # A dashboard's export picks a prefix for each cell: 900 W, then 1.2 kW.
        common, scales, amounts = role.unit, role.quantity.units, role.quantity.amounts
        if spellings.keys() <= amounts.keys() and len({unit in RUN_TIME_S for unit in spellings}) == 1:
            common, scales = min(spellings, key=amounts.__getitem__), amounts
        for index, spelling in units.items():
            if (unit := find_unit(column.role, spelling) or "") not in scales:
                problem = f"{tidy(distinct[index])[:40]!r} is in none of {', '.join(scales)}"
                raise column.error(f"{problem}, and other cells mix units.", cells.index[np.argmax(codes == index)])
            scale, offset = scales[unit] / scales[common], role.quantity.offsets.get(unit, 0)
            numbers[index] = round(numbers[index] * scale + offset, 10)
    return pd.Series(numbers[codes], cells.index), frozenset(spellings.values()), common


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
    elif role.kind == "level" and stated is None and values.max() > 1 and not role.counts:
        notes.append(f"{name} reaches {values.max():g} and is read as a speed; for state codes, use --on {name}=A,B")
