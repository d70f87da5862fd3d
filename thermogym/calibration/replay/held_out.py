"""Held-out days as they were measured, beside the model's under the log's thermostat."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from thermogym.calibration.holdout import first_held_out
from thermogym.calibration.inference.forecast import filtered_draws
from thermogym.calibration.replay.closed_loop import LANES, shocks, simulate, with_starts
from thermogym.calibration.replay.stretches import Columns, joined, states_before, stretch_of
from thermogym.calibration.timeline import row_spacing_s
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.model import Model

MOST_STEPS = 20_000
LEAST_HOURS = 3
_KWH_A_DAY_PER_W = 24 / 1000


class Replay(NamedTuple):
    """`measured` has an element for each step, and `simulated` a row, with a column for each simulation."""

    at_s: np.ndarray
    step_s: float
    measured: Columns
    simulated: Columns
    machine: str
    reading: str


def replay(
    model: Model, rule: Mapping[str, Any], runs: Sequence[pd.DataFrame], share: float, seed: int = 0
) -> Replay | None:
    """Each run's held-out end, from the states that the rows before imply. Only the surroundings come from the log."""
    rng, task, draws = np.random.default_rng(seed), model.task, filtered_draws(model.draws)
    # Neighbouring lanes share a draw, and have opposite shocks.
    of_lane = np.arange(LANES) // 2 % len(next(iter(draws.values())))
    times, measured, simulated = [], [], []
    for run in runs:
        if (split := first_held_out(run, share)) >= len(run) - 1:
            continue
        if not len(part := stretch_of(model, run, rule["defrost"], split)[: MOST_STEPS // len(runs)]):
            continue
        first = {name: v[0, of_lane] for name, v in states_before(model, run, part.at_s[:1]).items()}
        first |= {each["name"]: np.nan_to_num(run[each["name"]].to_numpy()[[split - 1]]) for each in task["controls"]}
        given = {name: v[:, None] for name, v in part.given.items()} | shocks(model.equations, len(part), LANES, rng)
        found = simulate(model, rule, {name: values[of_lane] for name, values in draws.items()}, first, given)
        simulated.append(with_starts(found, task, row_spacing_s(runs)))
        times.append(part.at_s)
        measured.append(part.measured)
    machine, reading = (rule["loops"][0][key] for key in ("control", "reading"))
    known = sum(np.isfinite(each[machine] + each[reading]).sum() for each in measured)
    if known * task["step_s"] < LEAST_HOURS * HOUR_S:
        return None
    return Replay(np.concatenate(times), task["step_s"], joined(measured), joined(simulated), machine, reading)


def figures(played: Replay, steady: bool, inferred: bool) -> dict[str, Any]:
    """What `diagnostics["replay"]` holds. Steps that weren't measured are left out of the simulations too."""
    machine, reading, steps_a_day = played.machine, played.reading, DAY_S / played.step_s

    def compared(name: str, statistic: Any, factor: float = 1.0) -> dict[str, float]:
        known = np.isfinite(played.measured[name])
        each = factor * statistic(played.simulated[name][known], axis=0)
        values = factor * statistic(played.measured[name][known], axis=0), each.mean(), *np.quantile(each, [0.05, 0.95])
        return {
            key: round(float(v), 4) for key, v in zip(("measured", "simulated", "low", "high"), values, strict=True)
        }

    metered = np.isfinite(played.measured.get("power", np.nan)).any()
    return {
        "machine": machine,
        "reading": reading,
        "days": round(float(np.isfinite(played.measured[machine]).sum() / steps_a_day), 2),
        "held_out_starts": int(np.nansum(played.measured[f"{machine}_starts"])),
        "steady": steady,
        "inferred": inferred,
        "duty": compared(machine, np.mean),
        "starts_per_day": compared(f"{machine}_starts", np.mean, steps_a_day),
        "mean_temp": compared(reading, np.mean),
        "swing_k": compared(reading, _swing_k),
        **({"daily_kwh": compared("power", np.mean, _KWH_A_DAY_PER_W)} if metered else {}),
        "guideline_14": {"of": "electricity" if metered else "duty"} | _errors(played, "power" if metered else machine),
    }


def block_means(played: Replay, name: str, length_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each day or hour that is mostly measured: its first step, its mean, and each simulation's."""
    firsts = np.arange(0, len(played.at_s), max(round(length_s / played.step_s), 1))
    known = np.isfinite(played.measured[name])
    counts = np.add.reduceat(known, firsts)
    whole = counts * played.step_s >= 0.75 * length_s
    measured = np.add.reduceat(np.nan_to_num(played.measured[name]), firsts)[whole]
    simulated = np.add.reduceat(played.simulated[name] * known[:, None], firsts)[whole]
    return firsts[whole], measured / counts[whole], simulated / counts[whole, None]


def guideline_14(measured: np.ndarray, simulated: np.ndarray) -> tuple[float | None, float | None]:
    """ASHRAE Guideline 14's NMBE and CV(RMSE), with its n − 1. NMBE is positive where the model uses too little.

    >>> guideline_14(np.array([10.0, 12.0, 8.0]), np.array([9.0, 11.0, 8.0]))
    (0.1, 0.1)
    """
    if len(measured) < 2 or not measured.mean() > 0:
        return None, None
    errors, free = (measured - simulated) / measured.mean(), len(measured) - 1
    return round(float(errors.sum() / free), 4), round(float(np.sqrt((errors**2).sum() / free)), 4)


def _errors(played: Replay, name: str) -> dict[str, float | None]:
    found = {}
    for label, length_s in (("daily", DAY_S), ("hourly", HOUR_S)):
        _, measured, simulated = block_means(played, name, length_s)
        found["nmbe"], found[f"{label}_cv_rmse"] = guideline_14(measured, simulated.mean(axis=1))
    return found


def _swing_k(temps: np.ndarray, axis: int) -> np.ndarray:
    return np.ptp(np.quantile(temps, [0.05, 0.95], axis=axis), axis=0)
