"""Values that may not be in their role's default unit, though nothing states another. Each doubt names its fix."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from thermogym.data.logs.intervals import form_of, time_weights_s
from thermogym.data.logs.values import Column, tidy
from thermogym.data.roles import ROLES, TEMPERATURE

LONGEST_REAL_JUMP_S = 3 * 3600.0


def check_default_unit(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    """Refuse `values` that can't well be in the default unit."""
    name, role, values = column.role, ROLES[column.role], values[np.isfinite(values)]
    if values.empty:
        return
    is_metered = role.kind == "input" and "kWh" in role.quantity.amounts
    if is_metered and not (role.may_be_state and values.max() <= 1):
        _check_no_amount(column, values, times)
    if finding := unusual(name, values):
        others = (
            ["K" if values.median() > 230 else "F"] if role.quantity is TEMPERATURE else [*role.quantity.units][1:4]
        )
        choices = [f"--unit {name}={tidy(unit)}, " for unit in others]
        if is_metered:
            choices = [f"--unit {name}=kW for power, --unit {name}=kWh or =Wh for the energy in each row, "]
            choices += [f"--unit {name}=level for a share of full output, =min for run time, "] * role.may_be_state
        raise column.error(
            f"it has no unit, and {finding}, which doesn't look like {role.unit}. State the unit: {''.join(choices)}"
            f"or --unit {name}={tidy(role.unit).lstrip('°')} if that is right."
        )
    if role.quantity is TEMPERATURE:
        _check_no_switch(column, values, times)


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


def _check_no_amount(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    name, steps = column.role, np.diff(values)
    if re.search(r"(?i)run.?time", column.heading) and ROLES[name].may_be_state:
        raise column.error(f"it is a run time, with no unit. State that: --unit {name}=s, =min or =h, or =W for watts.")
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
