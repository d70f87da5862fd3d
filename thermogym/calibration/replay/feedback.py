"""Whether a temperature switches a machine, or a timer or test signal does."""

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import hour_of_day

CLEAR_EVIDENCE = 3.2
LEAST_CHANGES = 6
_LEVEL_LAGS = 4


def evidence_of_feedback(
    rows: pd.DataFrame, control: str, reading: str, on_above: float, spacing_s: float
) -> dict[int, float]:
    """For a heater (1) and a cooler (−1): the largest t statistic of the temperature in regressions of the next level.

    A timer's runs also end warmer or colder than they began. So rows are compared only with others that have run or
    rested as long, and the time of day and the last few levels may explain all that they can.
    """
    level, temp = rows[control], rows[reading].ffill(limit=_LEVEL_LAGS)
    on = (level > on_above).astype(int)
    if (level.diff().abs() > 0.02).sum() < LEAST_CHANGES or _repeats_daily(rows["time"], level):
        return {1: 0.0, -1: 0.0}
    age = on.groupby(on.diff().ne(0).cumsum()).cumcount()
    # A test signal may switch only every few rows, so young spells are matched exactly.
    alike = 2 * np.where(age < 64, age, 64 + np.floor(8 * np.log2(1 + age / 64))) + on.to_numpy()
    angle = hour_of_day(rows["time"]) * np.pi / 12
    others = [level.shift(lag) for lag in range(_LEVEL_LAGS)]
    others += [wave(order * angle) for wave in (np.sin, np.cos) for order in (1, 2)]
    # Set points move, so the temperature is also measured from the recent past, and from where it last switched.
    last_start, last_stop = (temp.where(on.diff() == change).ffill().fillna(temp) for change in (1, -1))
    recent = temp.ewm(halflife=max(6 * 3600 / spacing_s, 1)).mean()
    warmths = [np.tanh((temp - recent) / 2), np.tanh(2 * (temp - last_start.mask(on == 1, last_stop)))]
    warmths.append(np.tanh(temp.diff(2) / (2 * temp.diff(2).std() + 1e-9)))
    # In a row that is a mean, the reading may already show the next run.
    warmths += [each.shift() for each in warmths]

    table = pd.DataFrame(np.column_stack([level.shift(-1), *warmths, *others]), alike).dropna()
    centred, products = (table - table.groupby(level=0).transform("mean")).to_numpy(), []
    for state in (0, 1):
        own, rest = np.hsplit(centred[table.index % 2 == state], [1 + len(warmths)])
        own = own - rest @ np.linalg.lstsq(rest, own)[0]
        products.append(own[:, :1] * own[:, 1:])
    # Of rests, of runs, and of both. Switches are rare, so each row brings its own variance.
    t = np.array([p.sum(axis=0) / np.sqrt((p**2).sum(axis=0) + 1e-9) for p in (*products, np.concatenate(products))])
    return {1: float(-t.min()), -1: float(t.max())}


def _repeats_daily(times: pd.Series, level: pd.Series) -> bool:
    """Whether most days on which it runs are the same to the minute."""
    dates = times.dt.normalize()
    if dates.nunique() < 3:
        return False
    usual = level.groupby(np.round(hour_of_day(times) * 60)).transform("median")
    unexplained, varying = (level - usual).abs(), (level - level.groupby(dates).transform("mean")).abs()
    return bool((unexplained.groupby(dates).sum() / varying.groupby(dates).sum().replace(0, np.nan)).median() < 0.05)
