"""Whether a temperature switches a machine, or a timer or test signal does."""

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import hour_of_day

CLEAR_EVIDENCE = 3.3
LEAST_CHANGES = 6
_LEVEL_LAGS = 4
# A test signal whose pace changes can seem to follow the temperature that it causes, up to this much more.
_MIMICRY = 4.0


def evidence_of_feedback(
    levels: pd.DataFrame, control: str, temp: pd.Series, times: pd.Series, on_above: float
) -> dict[int, float]:
    """For a heater (1) and a cooler (−1): how clearly the temperature moves the control's level, as a t statistic."""
    level, temp = levels[control], temp.ffill(limit=_LEVEL_LAGS)
    if (level.diff().abs() > 0.02).sum() < LEAST_CHANGES or _repeats_daily(times, level):
        return {1: 0.0, -1: 0.0}
    whole, own = (_t_statistics(level, each, times, on_above) for each in (temp, _unexplained(temp, levels)))
    return {sign: float(max((-sign * own).max(), (-sign * whole).max() - _MIMICRY)) for sign in (1, -1)}


def _unexplained(temp: pd.Series, levels: pd.DataFrame) -> pd.Series:
    """The part of the temperature that the equipment's past doesn't account for. Only a thermostat answers that."""
    past = levels.ffill().fillna(0.0).shift(fill_value=0.0)
    design = np.column_stack([np.ones(len(past)), past, *(past.ewm(halflife=3.0**n).mean() for n in range(6))])
    return temp - design @ np.linalg.lstsq(design[temp.notna()], temp.dropna())[0]


def _t_statistics(level: pd.Series, temp: pd.Series, times: pd.Series, on_above: float) -> np.ndarray:
    """Of several measures of warmth, in regressions of the next level: during rests, during runs, and during both.

    A timer's runs also end warmer or colder than they began. So rows are compared only with others that have run or
    rested as long, and the time of day and the last few levels may explain all that they can.
    """
    on = (level > on_above).astype(int)
    age = on.groupby(on.diff().ne(0).cumsum()).cumcount()
    alike = 2 * np.where(age < 64, age, 64 + np.floor(8 * np.log2(1 + age / 64))) + on.to_numpy()
    angle = hour_of_day(times) * np.pi / 12
    others = [level.shift(lag) for lag in range(_LEVEL_LAGS)]
    others += [wave(order * angle) for wave in (np.sin, np.cos) for order in (1, 2)]
    # Set points move, so warmth is measured from the recent past, from where it last switched, and as a slope.
    last_start, last_stop = (temp.where(on.diff() == change).ffill().fillna(temp) for change in (1, -1))
    recent = temp.ewm(
        halflife=max(pd.Timedelta(hours=6) / times.diff().abs().replace(pd.Timedelta(0), pd.NaT).median(), 1)
    ).mean()
    warmths = [
        (temp - recent) / 2,
        2 * (temp - last_start.mask(on == 1, last_stop)),
        temp.diff(2) / (2 * temp.diff(2).std() + 1e-9),
    ]
    # In a row that is a mean, the reading may already show the next run.
    warmths = [np.tanh(each.shift(lag)) for each in warmths for lag in (0, 1)]

    table = pd.DataFrame(np.column_stack([level.shift(-1), *warmths, *others]), alike).dropna()
    groups = table.groupby(level=0)
    centred, sizes = (table - groups.transform("mean")).to_numpy(), groups[0].transform("size").to_numpy()
    sums, variances = [], []
    for rows in (table.index % 2 == 0, table.index % 2 == 1):
        own, rest = np.hsplit(centred[rows], [1 + len(warmths)])
        own = own - rest @ np.linalg.lstsq(rest, own)[0]
        products = own[:, :1] * own[:, 1:]
        sums.append(products.sum(axis=0))
        # Switches are rare, so each row brings its own variance. A group's mean has used up one of its rows.
        variances.append(sizes[rows] / np.maximum(sizes[rows] - 1, 1) @ products**2 + 1e-9)
    return np.array([*sums, sum(sums)]) / np.sqrt([*variances, sum(variances)])


def _repeats_daily(times: pd.Series, level: pd.Series) -> bool:
    """Whether most days on which it runs are the same to the minute."""
    dates = times.dt.normalize()
    if dates.nunique() < 3:
        return False
    usual = level.groupby(np.round(hour_of_day(times) * 60)).transform("median")
    unexplained, varying = (level - usual).abs(), (level - level.groupby(dates).transform("mean")).abs()
    return bool((unexplained.groupby(dates).sum() / varying.groupby(dates).sum().replace(0, np.nan)).median() < 0.05)
