"""How well parameters forecast a log, one step ahead and hours ahead.

The log is cut into windows that run side by side. A Kalman filter with a settled gain follows the readings through
the first part of each. From there, one copy keeps filtering and another runs open loop. The errors of both are scored
under a Student t whose scale is the plant's own forecast spread at that lead.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import gammaln

from thermogym.model_zoo.calibration import linear
from thermogym.model_zoo.calibration.problem import Problem
from thermogym.model_zoo.calibration.recurrence import BLOCKS, trajectory
from thermogym.model_zoo.timeline import Timeline
from thermogym.physics.values import Value, Values

HORIZON_S = 16 * 3600
MOST_LEADS = 2000
SETTLING_BLOCKS = 4
MOST_POINTS = 60_000
HISTORY_BLOCKS = 400


class Windows(NamedTuple):
    """A timeline by step and window. A sensor's axis, then the two copies' axis, lie between those two."""

    step_s: Value
    inputs: Values
    readings: Value
    corrects: Value
    scored: Value
    lead: Value
    first_readings: Values
    history: Values
    history_age_s: Value
    usual_inputs: Values
    usual_readings: Values
    usual_step_s: Value


class Scores(NamedTuple):
    """The log-likelihood of each window, one step ahead (a sum) and open loop (a mean over the leads)."""

    one_step: Value
    open_loop: Value
    open_loop_rmse_k: Value


def cut_windows(timeline: Timeline) -> Windows:
    """Past `MOST_POINTS`, windows are spread evenly over the log and no longer touch."""
    usual_step_s = float(np.median(timeline.step_s))
    block = max(round(min(HORIZON_S / usual_step_s, len(timeline) / 6, MOST_LEADS) / (BLOCKS - SETTLING_BLOCKS)), 1)
    settling, horizon = SETTLING_BLOCKS * block, (BLOCKS - SETTLING_BLOCKS) * block
    starts = np.arange(0, len(timeline) - settling, max(horizon, horizon * len(timeline) // MOST_POINTS))
    # Empty windows fill the processor's vectors, which is faster than a ragged end.
    starts = np.append(starts, np.full(-len(starts) % 8, len(timeline)))
    offsets = np.arange(settling + horizon)
    points = np.minimum(starts + offsets[:, None], len(timeline) - 1)
    readings = np.stack([values[points] for values in timeline.readings.values()], axis=1)
    seen = (np.isfinite(readings) & (starts + offsets[:, None] < len(timeline))[:, None])[:, :, None]

    lead = np.stack([0 * offsets, np.maximum(offsets - settling, 0)], axis=1)
    followed = (offsets[:, None] >= settling)[..., None] & (
        _points_followed(timeline)[points[offsets[:, None] - lead]] >= settling // 4
    )
    unbroken = _run_length(timeline.known)[points][:, None] >= lead[..., None]

    filled = {role: pd.Series(values).ffill().bfill().to_numpy() for role, values in timeline.readings.items()}
    edges = np.unique(np.append(np.linspace(0, len(timeline), HISTORY_BLOCKS).astype(int), starts))
    clock_s = np.append(0.0, np.cumsum(timeline.step_s))
    return Windows(
        step_s=timeline.step_s[points],
        inputs={role: values[points] for role, values in timeline.inputs.items()},
        readings=np.nan_to_num(readings),
        corrects=seen & np.stack([offsets >= 0, offsets < settling], axis=1)[:, None, :, None],
        scored=seen & (followed & unbroken)[:, None],
        lead=lead,
        first_readings={role: values[points[0]] for role, values in filled.items()},
        history={r: np.add.reduceat(v, edges[:-1]) / np.diff(edges) for r, v in (timeline.inputs | filled).items()},
        history_age_s=np.maximum(clock_s[starts, None] - clock_s[edges], 0),
        usual_inputs={role: values[timeline.known].mean() for role, values in timeline.inputs.items()},
        usual_readings={role: values.mean() for role, values in filled.items()},
        usual_step_s=usual_step_s,
    )


def _run_length(good: np.ndarray) -> np.ndarray:
    """How many good elements come directly before each one."""
    index = np.arange(len(good))
    return index - np.maximum.accumulate(np.where(np.append(False, good[:-1]), 0, index))


def _points_followed(timeline: Timeline) -> np.ndarray:
    """For how long the filter has had inputs and readings. It rides out a few missing readings."""
    unread = np.isfinite(list(timeline.readings.values())).sum(0) == 0
    return _run_length(timeline.known & ~(unread & (_run_length(unread) >= 3)))


def score_windows(problem: Problem, params: Values, windows: Windows) -> Scores:
    gain, variance = _gain_and_variance(problem, params, windows)
    errors = _errors(problem, params, gain, windows)
    dof, variance = params["tail_dof"], jnp.swapaxes(variance[windows.lead], 1, 2)[..., None]
    peak = gammaln((dof + 1) / 2) - gammaln(dof / 2) - jnp.log(math.pi * dof * variance) / 2
    surprise = _single((dof + 1) / 2) * jnp.log1p(errors**2 * _single(1 / (dof * variance)))
    one_step, open_loop = (windows.scored * (_single(peak) - surprise)).sum((0, 1)).astype(float)
    squared = (windows.scored * errors**2)[:, :, 1].sum() / windows.scored[:, :, 1].sum()
    return Scores(one_step, open_loop / windows.lead.max(), jnp.sqrt(squared))


def _single(value: Value) -> Value:
    return jnp.asarray(value, jnp.float32)


def _errors(problem: Problem, params: Values, gain: Value, windows: Windows) -> Value:
    plant, rows = problem.plant, linear.sensor_rows(problem.plant)

    # XLA is several times faster on flat arrays of one shape, in single precision.
    def twice(values: Value) -> Value:
        return jnp.tile(_single(values), 2)

    def advance(given: Any, state: list[Value], point: Any) -> list[Value]:
        (params, gain), (step_s, inputs, readings, corrects) = given, point
        errors = [corrects[i] * (readings[i] - state[row]) for i, row in enumerate(rows)]
        state = [sum(map(jnp.multiply, gains, errors), value) for value, gains in zip(state, gain, strict=True)]
        return linear.mean_step(plant, params, state, inputs, step_s)

    readings = [twice(windows.readings[:, i]) for i in range(len(rows))]
    corrects = [_single(windows.corrects[:, i]).reshape(readings[i].shape) for i in range(len(rows))]
    points = (*jax.tree.map(twice, (windows.step_s, windows.inputs)), readings, corrects)
    given = jax.tree.map(_single, (dict(params), [list(row) for row in gain]))
    states = trajectory(advance, given, [twice(value) for value in _start(problem, params, windows)], points)
    return jnp.stack([readings[i] - states[row] for i, row in enumerate(rows)], axis=1).reshape(windows.scored.shape)


def _gain_and_variance(problem: Problem, params: Values, windows: Windows) -> tuple[Value, Value]:
    """The settled Kalman gain under the log's mean inputs, and the variance of each reading by lead."""
    plant, rows = problem.plant, np.array(linear.sensor_rows(problem.plant))
    usual = plant.start(jnp, params, windows.usual_readings, dict.fromkeys(plant.shock_names, 0.0))
    state = jnp.stack([usual[name] for name in plant.state_names])
    _, transition, process = linear.linearise(plant, params, state, windows.usual_inputs, windows.usual_step_s)
    noise = linear.sensor_variance(plant, params)
    covariance = linear.settled_covariance(transition, process, jnp.diag(jnp.zeros(len(state)).at[rows].set(1 / noise)))
    gain = jnp.linalg.solve(covariance[rows][:, rows] + jnp.diag(noise), covariance[rows]).T
    return gain, linear.forecast_variance(transition, process, covariance, list(rows), len(windows.lead)) + noise


def _start(problem: Problem, params: Values, windows: Windows) -> list[Value]:
    """Each window's first state. Slow hidden nodes would not settle in time, so they follow the log before it."""
    plant = problem.plant
    state = plant.start(jnp, params, windows.first_readings, dict.fromkeys(plant.shock_names, 0.0))
    for name, (memory_s, follows) in problem.slow_nodes(params).items():
        target: Value = sum(weight * windows.history[role] for role, weight in follows.items())
        kept = jnp.exp(-windows.history_age_s / memory_s)
        state[name] = jnp.diff(kept, axis=1) @ target + kept[:, 0] * target[0]
    state |= {name: windows.first_readings[role] for role, name in plant.sensors.items()}
    return jnp.broadcast_arrays(*(state[name] for name in plant.state_names))
