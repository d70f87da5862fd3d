"""Values that belong to the time between rows: energy, run time, a meter's total, and means."""

from typing import Literal

import numpy as np
import pandas as pd

from thermogym.data.logs.times import GAP_STEPS, usual_step
from thermogym.data.logs.zones import HOUR
from thermogym.data.roles import ROLES

LEAST_COUNTS = 5  # of a meter's last digit, for a rise to give a power within about 20%
SHORTEST_GAP_S = 300.0


def spans_s(times: pd.Series, ending: bool) -> pd.Series:
    """The length of the interval that each row starts or, if `ending`, ends. Beside missing rows, the usual length."""
    steps_s = times.diff(1 if ending else -1).dt.total_seconds().abs()
    # The median of the rows nearby, since a logger's step may be changed on the way.
    nearby_s = steps_s.rolling(7, 1, center=True).median()
    is_even = ((steps_s / nearby_s - 1).abs() < 0.2).sum() >= 0.6 * steps_s.count()
    return steps_s.where(steps_s <= (1.5 if is_even else GAP_STEPS) * nearby_s, nearby_s)


def time_weights_s(times: pd.Series, logs_changes: bool, end: pd.Timestamp | None) -> pd.Series:
    """How long each row's value holds. A gap counts for one usual step."""
    steps_s = -times.diff(-1).dt.total_seconds()
    if logs_changes and (end is not None or steps_s.nunique() > 1):
        return steps_s.fillna(0.0 if end is None else max((end - times.iloc[-1]).total_seconds(), 0.0))
    # A long step, so that bursts of extra rows don't make gaps of all the others.
    long_s = steps_s.quantile(0.9, interpolation="lower")
    return steps_s.where(steps_s <= max(GAP_STEPS * long_s, SHORTEST_GAP_S), steps_s.median())


def form_of(amounts: pd.Series, times: pd.Series) -> Literal["total", "per row"] | None:
    """Whether these are a running total or each row's own amount; None if they could be either."""
    values = _without_dips(amounts.dropna())
    steps = values.diff()
    rises, falls = int((steps > 0).sum()), steps < 0
    if not values.any():
        return "per row"
    if not (amounts.dropna().diff() < 0).any():
        return "total" if rises >= 3 or 0 < values.iloc[-1] - values.iloc[0] < 0.1 * values.iloc[0] else None
    # A total falls only when it is reset, to what was used since.
    resets = falls & (values <= np.minimum(steps.max(), values.shift() / 2))
    changes = amounts.dropna().diff()
    if (falls & ~resets).sum() > rises / 20 + 1 or (changes < 0).sum() > (changes > 0).sum() / 3:
        return "per row"
    new_day = times[values.index].dt.normalize().diff() > pd.Timedelta(0)
    daily = (new_day | new_day.shift(fill_value=False))[falls].all()
    # A load that grows all day and is then switched off falls as seldom, but stays at zero.
    return "total" if daily or (rises >= 20 * falls.sum() and (values == 0).mean() < 0.2) else None


def rate_of_total(totals: pd.Series, times: pd.Series, logs_changes: bool) -> tuple[pd.Series, float, list[str]]:
    """The rise per second from each row to the next, the seconds that a value is usually a mean over, and remarks."""
    seconds = (times - times.iloc[0]).dt.total_seconds()
    values = _without_dips(totals.dropna())
    if len(values) < 2:
        return totals * np.nan, 0.0, []
    at_s, rises = seconds[values.index].to_numpy(), np.diff(values)
    steps_s, reset = np.diff(at_s), rises < 0
    # A meter that restarts shows what was used since. If that is nothing, the last of the old count is lost.
    since = values.to_numpy()[1:]
    unknown = reset & ~((since > 0) & (since <= rises.max()))
    remarks = [f"its total is reset {reset.sum():,} time(s)"] if reset.any() else []
    if not logs_changes:
        # The rise over a gap doesn't say when the equipment ran.
        unknown |= time_weights_s(times[values.index], False, None).to_numpy()[:-1] < steps_s
    rises = np.where(unknown, 0.0, np.where(reset, since, rises))
    knots_s, counted = at_s, np.append(0.0, np.cumsum(rises))
    if rises.any() and np.median(rises[rises > 0]) < 2.5 * (count := _last_digit(values)):
        knots_s, counted = _between_counts(at_s, counted, count)
        remarks.append("its last digit is coarse for its rows, so each rise is spread over the time that it took")
    rates = pd.Series(np.interp(seconds, knots_s, counted), totals.index).diff(-1) / seconds.diff(-1)
    interval = np.searchsorted(at_s, seconds, side="right") - 1
    mean_over_s = np.diff(knots_s)[np.diff(counted) > 0]
    known = ~np.append(unknown, True)[interval]
    return rates.abs().where(known), float(np.median(mean_over_s)) if len(mean_over_s) else 0.0, remarks


def _without_dips(totals: pd.Series) -> pd.Series:
    """A meter that is offline may report 0, and then carries on where it was."""
    changes = totals[totals.diff() != 0]
    before, after = changes.shift(), changes.shift(-1)
    dips = (changes < before) & (after >= before)
    return totals[~dips.reindex(totals.index).astype(float).ffill().astype(bool)]


def _last_digit(values: pd.Series) -> float:
    digits = (10.0**power for power in range(2, -7, -1))
    return next((digit for digit in digits if np.allclose(values / digit, (values / digit).round(), 0, 1e-3)), 0.0)


def _between_counts(at_s: np.ndarray, counted: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """Points on a coarse total that lie some counts apart while it runs, and at both ends of each pause."""
    ticks = np.flatnonzero(np.diff(counted) > 0) + 1
    waits_s = np.diff(at_s[ticks], prepend=at_s[0])
    usual_s = np.median(waits_s)
    paused = waits_s > 2.5 * usual_s
    counts = pd.Series(np.diff(counted)[ticks - 1] / count).round().groupby(np.cumsum(paused))
    in_spell = counts.transform("sum")
    # Each spell is cut into equal parts, so that none is too short to give a power.
    parts = np.maximum(in_spell // LEAST_COUNTS, 1)
    done, before = counts.cumsum(), counts.cumsum().groupby(np.cumsum(paused)).shift(fill_value=0)
    kept = (done * parts // in_spell > before * parts // in_spell).to_numpy()
    knots_s = np.concatenate([at_s[:1], at_s[ticks[paused]] - usual_s, at_s[ticks[kept]]])
    totals = np.concatenate([counted[:1], counted[ticks[paused] - 1], counted[ticks[kept]]])
    return np.sort(knots_s), totals[np.argsort(knots_s)]


def moved_to_starts(frame: pd.DataFrame, roles: list[str], starts: pd.Series) -> pd.DataFrame:
    """Give `roles` the times `starts`, from which they hold. The rest keep their own."""
    moved = frame[roles].assign(time=starts)
    if len(roles) == frame.shape[1] - 1:
        return moved[frame.columns]
    return frame.drop(columns=roles).merge(moved, "outer", "time", sort=True)[frame.columns]


def with_centred_readings(frame: pd.DataFrame, times: pd.Series, middles: pd.Series) -> pd.DataFrame:
    """Move the readings at `times` to `middles`, where a mean is closest to the truth. Inputs hold through them."""
    readings = [role for role in frame.columns.drop("time") if ROLES[role].kind == "reading"]
    moved = frame.set_index("time").loc[times, readings].assign(time=middles.array).reset_index(drop=True)
    if len(readings) == frame.shape[1] - 1:
        return moved[frame.columns]
    inputs = frame.drop(columns=readings)
    rows = pd.concat([inputs, pd.merge_asof(moved, inputs, on="time")])
    return rows.sort_values("time", ignore_index=True)[frame.columns]


def hourly_statistics(times: pd.Series) -> int:
    """How many of a Home Assistant sensor's first rows are hourly means, which it stamps exactly on the hour.

    It keeps states for ten days, and a download fills the time before with such means, unmarked.
    """
    instants = times if times.dt.tz is None else times.dt.tz_convert(None)
    count = int((instants == instants.dt.floor("h")).cummin().sum())
    # A single such row is the state at the start of the download.
    return count if count >= 2 and usual_step(times.iloc[:count]) == HOUR else 0
