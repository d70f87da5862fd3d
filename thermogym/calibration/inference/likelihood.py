"""How well parameters forecast a log, one step ahead and hours ahead.

The errors of a Kalman filter with a settled gain, and those of open-loop runs, are scored under a Student t whose
scale is the plant's own forecast spread at that lead.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln

from thermogym.calibration.inference import linear
from thermogym.calibration.inference.priors import NetworkPriors
from thermogym.calibration.inference.recurrence import trajectory
from thermogym.calibration.inference.windows import Windows
from thermogym.physics.values import Value, Values


class Scores(NamedTuple):
    """Sums over each window's readings."""

    log_likelihood: Value
    squares_k2: Value


def score_windows(priors: NetworkPriors, params: Values, windows: Windows) -> Scores:
    gain, variance = _gain_and_variance(priors, params, windows)
    squares = _errors(priors, params, gain, windows) ** 2
    dof, variance = params["tail_dof"], variance[windows.lead].T[..., None]

    def at_lead(values: Value) -> Value:
        return jnp.where(windows.open_loop, _single(values), _single(values[:, :1]))

    peak = gammaln((dof + 1) / 2) - gammaln(dof / 2) - jnp.log(math.pi * dof * variance) / 2
    terms = at_lead(peak) - _single((dof + 1) / 2) * jnp.log1p(squares * at_lead(1 / (dof * variance)))
    return Scores(*((windows.scored * each).sum((0, 1)).astype(float) for each in (terms, squares)))


def _single(value: Value) -> Value:
    return jnp.asarray(value, jnp.float32)


def _errors(priors: NetworkPriors, params: Values, gain: Value, windows: Windows) -> Value:
    """In single precision and on a flat array per state, which XLA runs several times faster than a matrix."""
    plant, rows = priors.equations, linear.sensor_rows(priors.equations)

    def advance(given: Any, state: list[Value], point: Any) -> list[Value]:
        (params, gain, usual_step_s), (inputs, readings, corrects) = given, point
        errors = [corrects[i] * (readings[i] - state[row]) for i, row in enumerate(rows)]
        state = [sum(map(jnp.multiply, gains, errors), value) for value, gains in zip(state, gain, strict=True)]
        return linear.mean_step(plant, params, state, inputs, inputs.get("step_s", usual_step_s))

    given = (dict(params), [list(row) for row in gain], windows.usual_step_s)
    given, start = jax.tree.map(_single, (given, _start(priors, params, windows)))
    states = trajectory(advance, given, list(start), (windows.inputs, list(windows.readings), list(windows.corrects)))
    return windows.readings - jnp.stack([states[row] for row in rows])


def _gain_and_variance(priors: NetworkPriors, params: Values, windows: Windows) -> tuple[Value, Value]:
    """The settled Kalman gain under the log's mean inputs, and the variance of each reading by lead."""
    plant, rows = priors.linear_equations, np.array(linear.sensor_rows(priors.equations))
    usual = plant.start(jnp, params, windows.usual_readings, dict.fromkeys(plant.shock_names, 0.0))
    state = jnp.stack([usual[name] for name in plant.state_names])
    _, transition, process = linear.linearise(plant, params, state, windows.usual_inputs, windows.usual_step_s)
    noise = linear.sensor_variance(plant, params)
    covariance = linear.settled_covariance(transition, process, jnp.diag(jnp.zeros(len(state)).at[rows].set(1 / noise)))
    gain = jnp.linalg.solve(covariance[rows][:, rows] + jnp.diag(noise), covariance[rows]).T
    return gain, linear.forecast_variance(transition, process, covariance, list(rows), len(windows.lead)) + noise


def _start(priors: NetworkPriors, params: Values, windows: Windows) -> list[Value]:
    """Each window's first state. Slow hidden nodes would not settle in time, so they follow the log before it."""
    plant = priors.equations
    state = plant.start(jnp, params, windows.first_readings, dict.fromkeys(plant.shock_names, 0.0))
    state |= {plant.node_states[node]: priors.slow_state(jnp, params, windows, node) for node in priors.slow_nodes}
    state |= {name: windows.first_readings[role] for role, name in plant.sensors.items()}
    return jnp.broadcast_arrays(*(state[name] for name in plant.state_names))
