"""Values that may not be in their role's default unit, though nothing states another. Each doubt names its fix."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from thermogym.data.logs.intervals import form_of, time_weights_s
from thermogym.data.logs.table import plain_name
from thermogym.data.logs.times import usual_step
from thermogym.data.logs.values import Column, tidy
from thermogym.data.roles import ROLES, TEMPERATURE

LONGEST_REAL_JUMP_S = 3 * 3600.0
LEEWAY_K = 15.0


def check_default_unit(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    """Refuse `values` that can't well be in the default unit."""
    name, role, values = column.role, ROLES[column.role], values[np.isfinite(values)]
    if values.empty:
        return
    is_metered = role.kind == "input" and "kWh" in role.quantity.amounts
    if is_metered and not (role.may_be_state and values.max() <= 1):
        if role.may_be_state:
            _check_no_level(column, values.max(), times)
        _check_no_amount(column, values, times)
    if finding := unusual(name, values):
        default = f"--unit {name}={tidy(role.unit).lstrip('°')} if that is right"
        raise column.error(
            f"it has no unit, and {finding}, which doesn't look like {role.unit}. "
            f"{_advice(name, values.median(), is_metered)}, or {default}."
        )
    if role.quantity is TEMPERATURE:
        _check_no_switch(column, values, times)


def _advice(name: str, median: float, is_metered: bool) -> str:
    role = ROLES[name]
    if is_metered:
        levels = f", --unit {name}=level for a share of full output, =min for run time" if role.may_be_state else ""
        return (
            f"State the unit: --unit {name}=kW for power, --unit {name}=kWh or =Wh for the energy in each row{levels}"
        )
    others, quantity = list(role.quantity.units)[1:4], role.quantity
    if quantity is TEMPERATURE:
        medians_c = {unit: median * quantity.units[unit] + quantity.offsets[unit] for unit in others}
        others = [unit for unit in others if quantity.possible[0] < medians_c[unit] < role.highest_median + LEEWAY_K]
    if not others:
        return "No other unit fits. Check the column, and divide it if it counts tenths or hundredths"
    return "State the unit: " + ", ".join(f"--unit {name}={tidy(unit)}" for unit in others)


def unusual(name: str, values: pd.Series) -> str | None:
    """What makes these values unlikely in the role's default unit, if anything."""
    role, median, peak = ROLES[name], values.median(), values.max()
    if median > role.highest_median:
        return f"its median is {median:g}"
    low, high = role.quantity.usual_peak
    is_usual = not peak > 0 or low <= peak <= high or (role.may_be_state and peak == 1)
    return None if is_usual else f"its highest value is {peak:g}"


def open_doubt(name: str, values: pd.Series, beside: Collection[str] = ()) -> str | None:
    """What to say of a temperature that suits both °C and °F, unless a role `beside` it settles that."""
    doubt = ROLES[name].doubt
    if not doubt or set(doubt.settled_by) & set(beside) or not (median := values.median()) > doubt.above_c:
        return None
    return (
        f"{name} has no unit, and its median of {median:.3g} is warm for {doubt.warm_for} in °C. In °F it would be "
        f"{(median - 32) / 1.8:.3g} °C. State the unit: --unit {name}=F or --unit {name}=C"
    )


def _check_no_level(column: Column, peak: float, times: pd.Series | None) -> None:
    """A thermostat logs how long or how hard its equipment runs, which would pass for a small power."""
    name, heading = column.role, column.heading
    fills_row = times is not None and peak == usual_step(times).total_seconds() and plain_name(heading) != name
    if fills_row or re.search(r"(?i)(?<!real)(?<!real.)time(?!.?step)|duration", heading):
        raise column.error(f"it may be a run time. State the unit: --unit {name}=s, =min or =h, or =W for watts.")
    if peak <= 100 and re.search("(?i)demand|duty|position|modulat|pct|level", heading):
        raise column.error(f"it may be a share of full output. State the unit: --unit {name}=%, or =W for watts.")


def _check_no_amount(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    name, steps = column.role, np.diff(values)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    is_total = rises >= 20 + 20 * falls
    if times is not None and not is_total:
        # A short total never falls, and a daily one only at its resets.
        days = (times.iloc[-1] - times.iloc[0]) / pd.Timedelta(days=1)
        is_total = (falls <= days + 1 if rises >= 40 else rises >= 3 and not falls) and form_of(
            values, times
        ) == "total"
    if is_total:
        cause = "it keeps rising, as a meter's total of energy does"
    elif re.search("(?i)energy", column.heading) and not re.search("(?i)power|rate|watt", column.heading):
        cause = "its heading speaks of energy, with no unit"
    else:
        return
    raise column.error(f"{cause}. State the meter's unit: --unit {name}=kWh or =Wh, or =W if it is power after all.")


def _check_no_switch(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    """Refuse a thermometer that was switched between °C and °F on the way. A real jump as large doesn't last."""
    temps = values.to_numpy()
    for jump in np.flatnonzero(np.abs(np.diff(temps)) > 15)[:1000] + 1:
        before, after = temps[max(jump - 5, 0) : jump], temps[jump : jump + 5]
        low, high = sorted(temps[jump - 1 : jump + 1])
        steady = len(before) == len(after) == 5 and max(np.ptp(before), np.ptp(after)) < 5
        if not (steady and high > ROLES[column.role].highest_median and abs(high - (1.8 * low + 32)) < 2):
            continue
        if times is not None:
            stamps = times[values.index]
            holds_s = time_weights_s(stamps, False, None).to_numpy()
            warm_side = slice(jump, None) if after[0] > before[-1] else slice(jump - 1, None, -1)
            stays = np.minimum.accumulate(temps[warm_side] > (low + high) / 2)
            is_sudden = holds_s[jump - 1] == (stamps.iloc[jump] - stamps.iloc[jump - 1]).total_seconds()
            if holds_s[warm_side][stays].sum() < LONGEST_REAL_JUMP_S and not (is_sudden and stays.all()):
                continue
        problem = f"it jumps from {before[-1]:g} to {after[0]:g}, as if its unit changed between °C and °F"
        fix = (
            f"Split the file there, and head the column '{column.role} (F)' in the part with the higher numbers and "
            f"'{column.role} (C)' in the other. If the jump is real, pass --unit {column.role}=C."
        )
        raise column.error(f"{problem}. {fix}", values.index[jump])
