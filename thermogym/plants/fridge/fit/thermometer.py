"""The compressor's runs, inferred from the saw-tooth of a thermometer.

Each clear fall of the temperature is first taken for a run. From that guess, a regression of each step's change learns
the probe's lag, the leak and the thermostat, and finds the runs that explain the changes best.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import binary_dilation
from scipy.signal import find_peaks, welch

from thermogym.calibration.network_fit import full_level
from thermogym.calibration.timeline import elapsed_s, row_spacing_s
from thermogym.data.logs.times import GAP_STEPS
from thermogym.errors import InputError
from thermogym.plants.fridge.fit.switching import Chain, Regression, chance_of_running

AIR = ("freezer_temp", "fresh_temp")  # a freezer follows its compressor more closely
AROUND, LEVELS = ("ambient_temp", "contents_temp"), ("heater", "door", "defrost")
FINEST_STEP_S, LONGEST_GAP_S = 15.0, 6 * 3600.0
LEAST_TOOTH_K, LEAST_RUNS, STEPS_PER_SPELL = 0.1, 3, 6
WEAK_STEPS, WEAK_SHARE, WEAK_DEVIATIONS = 3, 0.15, 4.0
LEAST_CLARITY = 0.5
"""The share of the state's variance that the readings must settle. Noise gives up to 0.45, and a fridge about 0.9."""
# No thermometer shows a dead time, so it is assumed, in time constants of the lag that the regression finds. It is
# longer after an unusually long rest, in which the refrigerant leaves the evaporator.
DEAD_LAGS, MOST_DEAD_LAGS_AFTER_REST, DEAD_SHARE_OF_REST = 0.25, 4.0, 0.1


class _Teeth(NamedTuple):
    """When the temperature fell, and the usual length of a whole tooth and of its shorter side."""

    falls_s: np.ndarray
    period_s: float
    spell_s: float


def compressor_runs(runs: Sequence[pd.DataFrame]) -> list[pd.Series]:
    """For each row of each run: 1 if the compressor ran, 0 if it rested, and NaN where no reading shows which.

    A row's value rests on later readings too, so it is no input for a fair forecast of them.
    """
    rows = _end_to_end(runs)
    roles = [role for role in AIR if role in rows]
    for role in roles:
        if (on := _inferred_from(rows, role)) is not None:
            parts = np.split(on, np.cumsum([len(run) for run in runs])[:-1])
            return [pd.Series(part, run.index) for part, run in zip(parts, runs, strict=True)]
    raise InputError(
        f"It has neither compressor nor power, and {' or '.join(roles)} shows no saw-tooth to infer the compressor's "
        f"runs from{', apart from what the heater causes' * ('heater' in rows)}. Name either column, as in "
        "--map compressor=COLUMN, or log the air inside every minute or two."
    )


def _end_to_end(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """All rows on one clock, from which long gaps are cut."""
    longest_s = max(LONGEST_GAP_S, 2 * GAP_STEPS * row_spacing_s(runs))
    seconds = np.concatenate([np.diff(elapsed_s(run), prepend=-np.inf) for run in runs]).clip(max=longest_s).cumsum()
    rows = pd.concat([run.filter([*AIR, *AROUND, *LEVELS]) for run in runs], ignore_index=True)
    return rows.dropna(axis=1, how="all").assign(time=pd.to_datetime(seconds - longest_s, unit="s"))


def _inferred_from(rows: pd.DataFrame, role: str) -> np.ndarray | None:
    spacing_s = row_spacing_s([rows.dropna(subset=role)])
    teeth = _teeth(_on_grid(rows, spacing_s, math.ceil(FINEST_STEP_S / spacing_s)), role)
    if teeth is None:
        return None
    per_step = max(round(teeth.spell_s / spacing_s / STEPS_PER_SPELL), 1)
    grid, step_s = _on_grid(rows, spacing_s, per_step), per_step * spacing_s
    middles_s, period = grid.index.to_numpy() + step_s / 2, teeth.period_s / step_s
    roles = sorted((each for each in AIR if each in grid), key=lambda each: each != role)
    regressions = [_regression(grid, each, period) for each in roles]
    # Where a spell spans several steps, the temperature turns about a step after the compressor.
    resolved = teeth.spell_s >= 4 * step_s
    chain = Chain(_cues(grid[roles], period), _above_half(grid, "heater", "defrost"), least_steps=1 + resolved)
    guess = _within(teeth.falls_s, middles_s + step_s * resolved) & ~chain.off
    chances = chance_of_running(regressions, chain, guess)

    seen, coefficients = chances[regressions[0].known], regressions[0].coefficients
    runs_s = _above_half_s(np.maximum(chances, _weak_runs(regressions[0], chances > 0.5) & ~chain.off), middles_s)
    unclear = np.mean(seen * (1 - seen)) >= (1 - LEAST_CLARITY) * seen.mean() * (1 - seen.mean()) if len(seen) else True
    if unclear or len(runs_s) < LEAST_RUNS or coefficients[-2:].sum() >= 0:
        return None
    seconds = elapsed_s(rows)
    # A row's input holds until the next row.
    held_s = seconds + np.minimum(np.diff(seconds, append=np.inf), 2 * spacing_s) / 2
    on = _within(_without_dead_time(runs_s, coefficients, step_s), held_s)
    unread = np.interp(seconds, grid.index, grid[role].isna()) > 0.5
    return np.where(unread & rows[role].isna(), np.nan, on)


def _on_grid(rows: pd.DataFrame, spacing_s: float, per_step: int) -> pd.DataFrame:
    """At even times: the mean of `per_step` readings around each, and each level's mean until the next time."""
    seconds, step_s, found = elapsed_s(rows), per_step * spacing_s, {}
    fine_s = np.arange((int(seconds[-1] / step_s) + 1) * per_step) * spacing_s
    times_s = fine_s.reshape(-1, per_step).mean(axis=1)
    for role in rows.columns.drop("time"):
        logged_s, values = seconds[rows[role].notna()], rows[role].dropna().to_numpy(float)
        if role in LEVELS:
            integral = np.append(0.0, np.cumsum(values[:-1] * np.diff(logged_s))) / full_level(rows[role])
            found[role] = np.diff(np.interp(np.append(times_s, times_s[-1] + step_s), logged_s, integral)) / step_s
            continue
        fine = np.interp(fine_s, logged_s, values)
        if role in AIR:
            bounds_s = np.r_[-np.inf, logged_s, np.inf]
            after = np.searchsorted(bounds_s, fine_s)
            since_s, until_s = fine_s - bounds_s[after - 1], bounds_s[after] - fine_s
            longest_s = max(GAP_STEPS * row_spacing_s([rows.dropna(subset=role)]), 2 * step_s)
            fine[(since_s + until_s > longest_s) & (np.minimum(since_s, until_s) > spacing_s / 2)] = np.nan
        found[role] = fine.reshape(-1, per_step).mean(axis=1)
    return pd.DataFrame(found, times_s)


def _teeth(grid: pd.DataFrame, role: str) -> _Teeth | None:
    read = grid.dropna(subset=role)
    temps = read[role].to_numpy()
    if len(temps) < 64 or not (changes := np.abs(np.diff(temps))).max() > LEAST_TOOTH_K / 100:
        return None
    # A saw-tooth fills only part of the spectrum, so the low part of it is the noise.
    noise_k = math.sqrt(np.quantile(welch(temps, nperseg=64, average="median")[1][1:-1], 0.2) / 2)
    least_k = max(LEAST_TOOTH_K, 4 * noise_k, 1.5 * np.quantile(changes[changes > 1e-9], 0.05))
    depths_k = find_peaks(-temps, prominence=least_k)[1]["prominences"]
    if len(depths_k) < LEAST_RUNS:
        return None
    # So weighted, neither many ripples nor a few defrosts pass for the usual tooth.
    usual_k = np.quantile(depths_k, 0.5, weights=np.sqrt(depths_k), method="inverted_cdf")
    turns = _turning_points(temps.tolist(), max(least_k, usual_k / 4))
    # A tooth's columns are the trough before its peak, the peak, the trough after, and the next peak.
    teeth = turns[np.arange(1, len(turns) - 2, 2)[:, None] + np.arange(-1, 3)]
    if "heater" in read:
        # What a heater raised falls by itself.
        heated = np.append(0.0, read["heater"].cumsum())
        teeth = teeth[heated[teeth[:, 1] + 1] - heated[teeth[:, 0]] < 0.5]
    if len(teeth) < LEAST_RUNS - 1:
        return None
    _, peak_s, trough_s, next_s = read.index.to_numpy()[teeth].T
    spell_s = min(np.median(trough_s - peak_s), np.median(next_s - trough_s))
    return _Teeth(np.column_stack([peak_s, trough_s]), float(np.median(next_s - peak_s)), float(spell_s))


def _turning_points(temps: Sequence[float], least_k: float) -> np.ndarray:
    """Troughs and peaks in turn, each over `least_k` from the last. The first stands for a trough in any case.

    >>> _turning_points([1.0, 0.0, 2.0, 1.9, 3.0, 1.0, 0.5, 2.0], least_k=1.0).tolist()
    [1, 4, 6, 7]
    """
    turns, extreme, sign = [], 0, -1
    for index, temp in enumerate(temps):
        beyond_k = sign * (temp - temps[extreme])
        if beyond_k < -least_k:
            turns.append(extreme)
            extreme, sign = index, -sign
        elif beyond_k > 0:
            extreme = index
    return np.array([*turns, extreme])


def _regression(grid: pd.DataFrame, role: str, period: float) -> Regression:
    """The first cause is the change before, which lag carries over. A slow mean stands for the contents."""
    temps = grid[role]
    causes = [temps.diff(), 0 * temps + 1, temps - temps.ewm(halflife=period).mean()]
    causes += [grid[each] - grid[each].mean() for each in (role, *AROUND) if each in grid]
    causes += [grid[each].shift(lag) for each in ("heater", "door") if each in grid for lag in range(3)]
    if "heater" in grid:
        causes += [grid["heater"].ewm(halflife=share * period).mean() for share in (0.1, 0.3, 1.0)]
    changes = temps.diff().shift(-1).mask(_above_half(grid, "defrost"))
    rough = (grid.filter(["heater", "door"]).rolling(3, min_periods=1).max() > 0).any(axis=1)
    return Regression(changes.to_numpy(), np.column_stack(causes), rough.to_numpy())


def _cues(temps: pd.DataFrame, period: float) -> np.ndarray:
    """What a thermostat may switch by: how warm it is for the whole log, and for a set point that changes."""
    nearby = temps.rolling(math.ceil(10 * period), min_periods=1, center=True).median()
    above = pd.concat([temps - temps.median(), temps - nearby], axis=1)
    return np.nan_to_num(3 * np.tanh(above.to_numpy() / (3 * above.abs().median().to_numpy() + 1e-3)))


def _weak_runs(regression: Regression, on: np.ndarray) -> np.ndarray:
    """Clear dips that nothing else explains. A cold start or a low speed cools far less than a usual run."""
    of_causes, of_input = np.split(regression.coefficients, [-2])
    unexplained = pd.Series(regression.effects - regression.causes @ of_causes)
    calm = ~binary_dilation(on | regression.rough, iterations=1)
    dips = unexplained.where(calm).rolling(WEAK_STEPS, center=True).mean()
    deep = dips < min(WEAK_SHARE * of_input.sum(), -WEAK_DEVIATIONS * 1.48 * dips.abs().median())
    deep &= pd.Series(regression.effects).rolling(WEAK_STEPS, center=True).mean() < 0
    # The air also falls once a door is shut, and goes on falling after a run.
    deep &= ~(unexplained.clip(lower=0).rolling(3 * WEAK_STEPS, min_periods=1).max() > -dips)
    deep &= ~binary_dilation(on, iterations=WEAK_STEPS + 1)
    return binary_dilation(deep)


def _without_dead_time(runs_s: np.ndarray, coefficients: np.ndarray, step_s: float) -> np.ndarray:
    lag_s = -step_s / math.log(np.clip(coefficients[0], 0.01, 0.95))
    # If most of the effect comes a step late, the regression has settled on switches that are early.
    early_s = step_s * np.clip(coefficients[-1] / coefficients[-2:].sum() - 0.5, 0.0, 0.5)
    rests_s = runs_s[1:, 0] - runs_s[:-1, 1]
    longer_s = np.clip(DEAD_SHARE_OF_REST * (rests_s - np.median(rests_s)), 0.0, MOST_DEAD_LAGS_AFTER_REST * lag_s)
    return runs_s + early_s - DEAD_LAGS * lag_s - np.outer(np.append(0.0, longer_s), [1, 0])


def _above_half(grid: pd.DataFrame, *roles: str) -> np.ndarray:
    return (grid.filter(roles) > 0.5).any(axis=1).to_numpy()


def _above_half_s(chances: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    """The start and end of each spell in which the chance is above a half, to within less than a step."""
    excess, step_s = np.pad(chances - 0.5, 1, constant_values=-1e-9), times_s[1] - times_s[0]
    before = np.flatnonzero(np.diff(excess > 0))
    steps = before - 1 + excess[before] / (excess[before] - excess[before + 1])
    return (times_s[0] + step_s * steps).reshape(-1, 2)


def _within(spells_s: np.ndarray, times_s: np.ndarray) -> np.ndarray:
    return np.searchsorted(spells_s.ravel(), times_s) % 2 == 1
