"""Learn a log's thermostat: guess it from the switching, then adjust it until the model runs under it as the log did.

The logged probe is seldom the thermostat's own, and a model's fastest swings are its least exact. So the temperatures
at which the log switched don't give the log's cycles. The plant's parameters are never adjusted.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.inference.forecast import filtered_draws
from thermogym.calibration.replay.closed_loop import LANES, shocks, simulate, with_starts
from thermogym.calibration.replay.first_guess import Guess, first_guess
from thermogym.calibration.replay.stretches import Columns, Stretch, joined, states_before, stretch_of
from thermogym.calibration.timeline import row_spacing_s
from thermogym.data.series import DAY_S
from thermogym.model import Model

WINDOWS, CANDIDATES = 16, LANES // 16
WINDOW_STEPS = (720, 1440)
"""The fewest and the most. Between them, a window lasts a day."""
_SPAN_S, _SPAN_STEPS = 14 * DAY_S, (4000, 16_000)
SPREADS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.15, 0.1)
"""Of each round's candidates, as shares of the usual distance from the first guess."""


def learn_thermostat(
    model: Model, runs: Sequence[pd.DataFrame], signs: Mapping[str, int], seed: int = 0
) -> dict[str, Any] | None:
    """The record of the thermostat that these runs show, with their inputs as levels. None if they show none."""
    if not model.task["controls"] or not (guess := first_guess(model, runs, signs)):
        return None
    rng, rule = np.random.default_rng(seed), guess.thermostat
    windows, params, first = _windows(model, runs, guess, rng)
    given = windows.given | shocks(model.equations, len(windows), WINDOWS, rng)
    spacing_s = row_spacing_s(runs)
    statistics = _Statistics(rule["loops"], windows.measured)
    knobs = _knobs(rule["loops"], windows.measured)

    def misfit(shifts: np.ndarray) -> np.ndarray:
        simulated = simulate(model, _shifted(rule, knobs, shifts.repeat(WINDOWS, axis=0)), params, first, given)
        return statistics.misfit(with_starts(simulated, model.task, spacing_s))

    rule = _shifted(rule, knobs, _least_squares(misfit, len(knobs), rng))

    # On logged readings, a run that starts early or late is never made up for. A shift restores the duty.
    shifts = np.linspace(-1, 1, CANDIDATES) ** 3 * 4
    setpoints = [knob for knob in knobs if knob[1] == "setpoint_temp"]
    logged = {f"{role}_logged": windows.measured[role] for role in model.equations.sensors}
    tried = _shifted(rule, setpoints, np.tile(shifts.repeat(WINDOWS)[:, None], len(setpoints)))
    simulated = simulate(model, tried, params, first, given | logged)
    for loop, (*_, spread_k) in zip(rule["loops"], setpoints, strict=True):
        duties, wanted = (
            statistics.mean(loop["control"], each[loop["control"]]) for each in (simulated, windows.measured)
        )
        loop["shift_on_readings_k"] = float(
            spread_k * shifts[(np.abs(duties - wanted) + 1e-4 * np.abs(shifts)).argmin()]
        )
    return rule


def _windows(
    model: Model, runs: Sequence[pd.DataFrame], guess: Guess, rng: np.random.Generator
) -> tuple[Stretch, Columns, Columns]:
    """Windows with the guess's set points, as [step, window], each with a draw and its first states and levels."""
    parts = [stretch_of(model, run, guess.thermostat["defrost"]) for run in runs]
    whole = Stretch(
        np.concatenate([part.at_s for part in parts]),
        joined([part.given for part in parts]),
        joined([part.measured for part in parts]),
    )
    of_run = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    loop = guess.thermostat["loops"][0]
    logged = np.flatnonzero(np.isfinite(whole.measured[loop["control"]] + whole.measured[loop["reading"]]))
    begin, end = np.clip([round(share * len(whole)) for share in guess.span], logged[0], logged[-1] + 1)
    # The first hours are left out, since the hidden states are not yet known there.
    length = int(np.clip(DAY_S / model.task["step_s"], *WINDOW_STEPS))
    begin = max(
        begin, logged[0] + (end - logged[0]) // 20, end - round(np.clip(_SPAN_S / model.task["step_s"], *_SPAN_STEPS))
    )
    length = max(min(length, end - begin), 1)
    firsts = np.linspace(begin, end - length, WINDOWS).astype(int)
    windows = whole[np.arange(length)[:, None] + firsts]

    states = joined(
        [states_before(model, runs[n], whole.at_s[firsts[of_run[firsts] == n]]) for n in np.unique(of_run[firsts])]
    )
    params = filtered_draws(model.draws)
    draws = rng.choice(len(next(iter(params.values()))), WINDOWS)
    first = {name: values[np.arange(WINDOWS), draws] for name, values in states.items()}
    first |= {each["name"]: np.nan_to_num(windows.measured[each["name"]][0]) for each in model.task["controls"]}
    return windows, {name: values[draws] for name, values in params.items()}, first


class _Statistics:
    """What a simulation must share with the log, each in units of the error that can be borne."""

    def __init__(self, loops: Sequence[Mapping[str, Any]], measured: Columns) -> None:
        self._loops, self._known = loops, {name: np.isfinite(values) for name, values in measured.items()}
        # A door left open, or a day switched off, says nothing of the thermostat.
        self._usual = {loop["reading"]: np.nanquantile(measured[loop["reading"]], [0.025, 0.975]) for loop in loops}
        self._measured = self._of({name: np.nan_to_num(values) for name, values in measured.items()})

    def misfit(self, simulated: Columns) -> np.ndarray:
        """As [candidate, statistic]."""
        pairs = zip(self._of(simulated), self._measured, strict=True)
        return np.column_stack([(value - wanted) / error for (value, _), (wanted, error) in pairs])

    def mean(self, name: str, values: np.ndarray) -> np.ndarray:
        """Each candidate's, over the steps in which this column was measured."""
        known = self._known[name]
        by_window = values.reshape(len(known), -1, WINDOWS)
        return np.sum(by_window, axis=(0, 2), where=known[:, None], dtype=float) / max(known.sum(), 1)

    def _of(self, columns: Columns) -> list[tuple[np.ndarray, Any]]:
        mean = self.mean

        def moments(name: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            middle = mean(name, values)
            return middle, np.sqrt(np.maximum(mean(name, values**2) - middle**2, 0.0) + 1e-4)

        found: list[tuple[np.ndarray, Any]] = []
        for role, (low, high) in self._usual.items():
            temp, sd_k = moments(role, columns[role].clip(low, high) - low)
            found += [(temp, 0.02 + 0.1 * sd_k), (np.log(sd_k), 0.3)]
        for loop in self._loops:
            name = loop["control"]
            level, sd = moments(name, columns[name])
            starts = mean(name, columns[f"{name}_starts"]) * self._known[name].sum() + 5
            found += [(np.log(level + 0.01), 0.05), (np.log(starts), np.sqrt(0.02**2 + 1 / starts / 4))]
            if loop["gain_per_k"]:
                changes = mean(name, np.abs(np.diff(columns[name], axis=0, prepend=columns[name][:1])))
                found += [(np.log(sd), 0.1), (np.log(changes + 1e-4), 0.3)]
        return found


Knob = tuple[int, str, float]
"""A loop's number, one of its settings, and how far that usually lies from the first guess."""
_IN_RATIOS = ("lag_s", "gain_per_k")
_LIMITS = {"deadband_k": (0.0, np.inf), "lag_share": (-4.0, 1.0)}


def _knobs(loops: Sequence[Mapping[str, Any]], measured: Columns) -> list[Knob]:
    knobs = []
    for number, loop in enumerate(loops):
        size_k = float(np.clip(np.ptp(np.nanquantile(measured[loop["reading"]], [0.25, 0.75])) / 2, 0.1, 1.0))
        spreads = {"setpoint_temp": size_k, "deadband_k": max(size_k, loop["deadband_k"]) / 2}
        spreads |= {"lag_share": 0.3, "lag_s": 0.5}
        spreads |= {"level": 0.1} if np.ptp(loop["range"]) else {}
        spreads |= {"gain_per_k": 0.5, "margin_k": size_k} if loop["gain_per_k"] else {}
        knobs += [(number, name, spread) for name, spread in spreads.items()]
    return knobs


def _shifted(rule: Mapping[str, Any], knobs: Sequence[Knob], shifts: np.ndarray) -> dict[str, Any]:
    """The thermostat with each knob moved. Rows of `shifts` give arrays of settings."""
    loops = [dict(loop) for loop in rule["loops"]]
    for (number, name, spread), shift in zip(knobs, shifts.T, strict=True):
        guess = loops[number][name]
        value = guess * np.exp(spread * shift) if name in _IN_RATIOS else guess + spread * shift
        value = np.clip(value, *_LIMITS.get(name, (-np.inf, np.inf)))
        loops[number][name] = value if shifts.ndim > 1 else float(value)
    return {**rule, "loops": loops}


def _least_squares(misfit: Callable[[np.ndarray], np.ndarray], size: int, rng: np.random.Generator) -> np.ndarray:
    """The point near 0 with the least misfit. Switching has no useful slope, so a regression on a cloud gives one."""
    best = step = np.zeros(size)
    for spread in SPREADS:
        along = best + np.array([0.0, 0.5, 1.0, 1.5])[:, None] * step
        cloud = spread * rng.standard_normal(((CANDIDATES - len(along)) // 2, size))
        points = np.concatenate([along, along[2] + cloud, along[2] - cloud])
        errors = np.nan_to_num(misfit(points), nan=1e3)
        place = ((errors**2).sum(axis=1) + (points**2).sum(axis=1)).argmin()
        best, slopes = points[place], np.linalg.lstsq(points - points.mean(axis=0), errors - errors.mean(axis=0))[0]
        step = -np.linalg.solve(slopes @ slopes.T + np.eye(size), slopes @ errors[place] + best)
        step *= min(1.0, 2 / (np.abs(step).max() + 1e-9))
    return best
