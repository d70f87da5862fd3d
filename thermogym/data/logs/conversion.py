"""From a column's numbers to a role's values in its default unit, for which energy and run time need the clock."""

import re
from dataclasses import dataclass

import pandas as pd

from thermogym.data.logs import intervals
from thermogym.data.logs.doubts import check_default_unit
from thermogym.data.logs.values import Column
from thermogym.data.options import ReadOptions
from thermogym.data.roles import IRRADIANCE, ROLES, RUN_TIME_S, split_form

LONGEST_RUN = 1.1  # of a row's length, since stamps jitter


@dataclass(frozen=True)
class Clock:
    """The times of a stream's rows, in order and without repeats."""

    times: pd.Series
    ending: bool  # a stamp ends its row's interval
    logs_changes: bool


@dataclass(frozen=True)
class Converted:
    values: pd.Series
    unit: str | None  # as stated; "level" for a run time
    origin: str  # the unit, in words
    mean_over_s: float = 0.0
    is_total: bool = False  # so the values hold from their rows, at whichever end the stamps are


def convert(
    column: Column, written: pd.Series, unit: str | None, clock: Clock | None, options: ReadOptions, notes: list[str]
) -> Converted:
    """`unit` is the one stated, if any."""
    role = ROLES[column.role]
    if unit is None:
        check_default_unit(column, written, clock.times if clock else None)
        if role.may_be_state and written.abs().max() <= 1:
            return Converted(written, "level", "")
        return Converted(written, None, "" if role.unit == "level" else f", in {role.unit}")
    if unit in role.quantity.units:
        scale, offset = role.quantity.units[unit], role.quantity.offsets.get(unit)
        values = (written * scale + offset).round(10) if offset else written * scale
        return Converted(values, unit, "" if unit == "level" else f", in {unit}")
    if clock is None or len(written) < 2:
        raise column.error(f"{unit} is an amount, so it takes two rows with times. Name them: --map time=COLUMN.")
    scale, spans_s = role.quantity.amounts[unit], intervals.spans_s(clock.times, clock.ending)
    is_run_time = unit in RUN_TIME_S
    if is_total := _form(column, written, unit, clock, options) == "total":
        rates, mean_over_s, remarks = intervals.rate_of_total(written, clock.times, clock.logs_changes)
        notes += [f"{column.role}: {remark}" for remark in remarks]
        origin = f", a running total in {unit}"
    else:
        rates, mean_over_s = written / spans_s, float(spans_s.median())
        origin = f", {unit} in the interval that {'ends' if clock.ending else 'starts'} at each stamp"
    values = (rates * scale).round(9)
    if is_run_time and (too_long := values > LONGEST_RUN).sum() > 0.02 * (values > 0).sum():
        row = too_long.idxmax()
        raise column.error(
            f"as a run time in {unit}, this is {values[row]:.3g} times its row's {spans_s[row]:g} s. "
            f"State the right unit, as in --unit {column.role}=s.",
            row,
        )
    if is_run_time:
        return Converted(values.clip(upper=1.0), "level", f"{origin}, as a share of the time", mean_over_s, is_total)
    return Converted(values, unit, origin, mean_over_s, is_total)


def _form(column: Column, written: pd.Series, unit: str, clock: Clock, options: ReadOptions) -> str:
    """One of `FORMS`."""
    if stated := split_form(options.units.get(column.role, ""))[1]:
        return stated
    if re.search("(?i)cumul|lifetime|since", column.heading):
        return "total"
    is_simulated = re.search(r"(?i)\((timestep|hourly|each call)\)", column.heading)  # by EnergyPlus
    if is_simulated or ROLES[column.role].quantity is IRRADIANCE or written.isna().all():
        return "per row"
    form = intervals.form_of(written, clock.times)
    if form is None and unit in RUN_TIME_S:
        longest = (written * RUN_TIME_S[unit] / intervals.spans_s(clock.times, clock.ending)).max()
        return "per row" if longest <= LONGEST_RUN else "total"
    if form is None:
        raise column.error(
            f"these {unit} may be each row's own or a meter's running total. "
            f"Say which: --unit {column.role}={unit}-per-row or --unit {column.role}={unit}-total."
        )
    return form
