"""Values that may not be in their role's default unit, though nothing states another. Each doubt names its fix."""

import re

import numpy as np
import pandas as pd

from thermogym.data.logs.intervals import form_of, time_weights_s
from thermogym.data.logs.values import Column
from thermogym.data.roles import ROLES, TEMPERATURE, units_of

WARMEST_PLAIN_FREEZER_C = -14.0  # −14 °F is −26 °C, as usual for a freezer as −14 °C is rare
LONGEST_DEFROST_S = 3 * 3600.0
_METERED = ("power", "heating", "cooling")


def check_default_unit(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    """Refuse `values` that can't well be in the default unit."""
    values = values[np.isfinite(values)]
    if values.empty:
        return
    if column.role in _METERED:
        _check_no_amount(column, values, times)
    _check_range(column, values)
    if ROLES[column.role].quantity is TEMPERATURE:
        _check_no_switch(column, values, times)


def freezer_doubt(values: pd.Series) -> str | None:
    """What to say of a freezer whose readings suit both °C and °F."""
    if not (median := values.median()) > WARMEST_PLAIN_FREEZER_C:
        return None
    return (
        f"freezer_temp has no unit, and its median of {median:.3g} is warm for a freezer in °C. In °F it would be "
        f"{(median - 32) / 1.8:.3g} °C. State the unit: --unit freezer_temp=F or --unit freezer_temp=C"
    )


def _check_no_amount(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    name, steps = column.role, np.diff(values)
    if ROLES[name].may_be_state and values.max() <= 1:
        return
    if re.search(r"(?i)run.?time", column.heading) and name != "power":
        raise column.error(f"it is a run time, with no unit. State that: --unit {name}=s, =min or =h, or =W for watts.")
    rises = (steps > 0).sum()
    if rises >= 20 + 20 * (steps < 0).sum() or (rises >= 40 and times is not None and _is_daily_total(values, times)):
        cause = "it keeps rising, as a meter's total of energy does"
    elif re.search("(?i)energy", column.heading) and not re.search("(?i)power|rate|watt", column.heading):
        cause = "its heading speaks of energy, with no unit"
    else:
        return
    raise column.error(f"{cause}. State the meter's unit: --unit {name}=kWh or =Wh, or =W if it is power after all.")


def _is_daily_total(values: pd.Series, times: pd.Series) -> bool:
    days = (times.iloc[-1] - times.iloc[0]) / pd.Timedelta(days=1)
    return (np.diff(values) < 0).sum() <= days + 1 and form_of(values, times) == "total"


def _check_range(column: Column, values: pd.Series) -> None:
    name, role = column.role, ROLES[column.role]
    median, peak = values.median(), values.max()
    if median > role.highest_median:
        finding, others = f"its median is {median:g}", ["K" if median > 230 else "F"]
    elif role.may_be_state and peak == 1:
        return
    elif peak > 0 and not role.quantity.usual_peak[0] <= peak <= role.quantity.usual_peak[1]:
        finding = f"its highest value is {peak:g}"
        others = ["cfm", "m3/h", "L/s"] if name == "airflow" else units_of(name)[1:3]
    else:
        return
    choices = " or ".join(f"--unit {name}={unit}" for unit in others)
    if name in _METERED:
        choices = f"--unit {name}=kW for power, --unit {name}=kWh or =Wh for the energy in each row"
        choices += f", --unit {name}=level for a share of full output, =min for run time" * role.may_be_state
    raise column.error(
        f"it has no unit, and {finding}, which doesn't look like {role.unit}. State the unit: {choices}, "
        f"or --unit {name}={role.unit.lstrip('°')} if that is right."
    )


def _check_no_switch(column: Column, values: pd.Series, times: pd.Series | None) -> None:
    """Refuse a thermometer that was switched between °C and °F on the way. A defrost may jump as far, but it ends."""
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
            if holds_s[warm_side][stays].sum() < LONGEST_DEFROST_S and not (is_sudden and stays.all()):
                continue
        problem = f"it jumps from {before[-1]:g} to {after[0]:g}, as if its unit changed between °C and °F"
        fix = (
            f"Split the file there, and head the column '{column.role} (F)' in the part with the higher numbers and "
            f"'{column.role} (C)' in the other. If the jump is real, pass --unit {column.role}=C."
        )
        raise column.error(f"{problem}. {fix}", values.index[jump])
