"""Forecast each reading of a log from the rows before it, with a Kalman filter for each of several draws."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import stdtrit

from thermogym.calibration.inference import linear
from thermogym.calibration.inference.compiling import compiled
from thermogym.calibration.inference.thinning import balanced
from thermogym.calibration.timeline import Timeline
from thermogym.physics import ThermalNetwork
from thermogym.physics.values import Value, Values

FILTERED_DRAWS = 64
CHUNK_POINTS = 1024
# Only simulations read these. Without them, a fit's forecasts share one compilation before and after they are found.
_ROUGHNESS = ("_warm_tail", "_cold_tail", "_busy_cos", "_busy_sin")
Draws = Mapping[str, np.ndarray]
Usual = Mapping[str, tuple[float, float]]
Belief = tuple[Value, Value, Value]
"""The states' mean and covariance, and the part of that covariance which the last step's shocks added."""


class Forecast(NamedTuple):
    """The mean and the 95% band of a reading."""

    mean: np.ndarray
    lo: np.ndarray
    hi: np.ndarray


def forecast(plant: ThermalNetwork, draws: Draws, timeline: Timeline, usual: Usual) -> dict[str, Forecast]:
    """Forecast every point of one run. `usual` gives each reading's mean and standard deviation in the fitted log."""
    params = filtered_draws(draws)
    return bands_of(plant, [band(params, *each[:2]) for each in filtered(_filter, plant, params, timeline, usual)])


def hidden_states(plant: ThermalNetwork, draws: Draws, timeline: Timeline, usual: Usual, at: np.ndarray) -> np.ndarray:
    """What the filter expects of the states at these points before it reads them, as [draw, point, state]."""
    states = np.zeros((min(FILTERED_DRAWS, len(next(iter(draws.values())))), len(at), len(plant.state_names)))
    for number, (*_, chunk) in enumerate(filtered(_filter, plant, filtered_draws(draws), timeline, usual)):
        own = at // CHUNK_POINTS == number
        states[:, own] = chunk[:, at[own] % CHUNK_POINTS]
    return states


def filtered_draws(draws: Draws) -> dict[str, np.ndarray]:
    chosen = balanced(draws, FILTERED_DRAWS)
    return {name: values[chosen] for name, values in draws.items()}


def filtered(
    kernel: Callable[..., Any], plant: ThermalNetwork, params: Draws, timeline: Timeline, usual: Usual
) -> Iterator[Any]:
    """What a filter finds, a chunk of points at a time, as [draw, point, ...]. One shape needs one compilation."""
    params = {name: values for name, values in params.items() if not name.endswith(_ROUGHNESS)}
    readings = np.stack([timeline.readings[role] for role in plant.sensors], axis=1)
    points = (timeline.step_s, timeline.inputs, readings, timeline.known)
    padded = jax.tree.map(lambda values: np.concatenate([values, values[-1:].repeat(CHUNK_POINTS, 0)]), points)
    with jax.enable_x64(True):
        belief = unknown = jax.vmap(partial(_before_any_reading, plant, dict(usual)))(params)
    for first in range(0, len(timeline), CHUNK_POINTS):
        with jax.enable_x64(True):
            chunk = jax.tree.map(itemgetter(slice(first, first + CHUNK_POINTS)), padded)
            belief, found = kernel(plant, params, unknown, belief, chunk)
        yield [np.asarray(values)[:, : len(timeline) - first] for values in found]


def band(params: Draws, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The mean over the draws, and half the width of the 95% band."""
    tail_dof = params.get("tail_dof", np.array([np.inf]))
    within = (stdtrit(tail_dof, 0.975)[:, None, None] ** 2 * variances).mean(0)
    return np.stack([means.mean(0), np.sqrt(within + 1.96**2 * means.var(0))])


def bands_of(plant: ThermalNetwork, chunks: Sequence[np.ndarray]) -> dict[str, Forecast]:
    mean, half_width = np.concatenate(chunks, axis=1).transpose(0, 2, 1)
    return {role: Forecast(m, m - w, m + w) for role, m, w in zip(plant.sensors, mean, half_width, strict=True)}


def _before_any_reading(plant: ThermalNetwork, usual: Usual, params: Values) -> Belief:
    """A plant at rest, at air temperatures that are only loosely those of the fitted log."""

    def at_rest(nudges: Value) -> Value:
        air = {role: mean + max(3 * sd, 3.0) * nudges[i] for i, (role, (mean, sd)) in enumerate(usual.items())}
        state = plant.start(jnp, params, air, dict(zip(plant.shock_names, nudges[len(usual) :], strict=True)))
        return jnp.stack([state[name] for name in plant.state_names])

    still = jnp.zeros(len(usual) + len(plant.shock_names))
    response = jax.jacfwd(at_rest)(still)
    spread_k = params.get("hidden_spread_k", max(sd for _, sd in usual.values()))
    apart = np.array([name.endswith("_temp") for name in plant.state_names]) * spread_k**2
    return at_rest(still), response @ response.T + jnp.diag(apart), jnp.diag(0 * apart)


def expected_readings(plant: ThermalNetwork, params: Values, belief: Belief) -> tuple[Value, Value]:
    """Their means and variances."""
    rows = np.array(linear.sensor_rows(plant))
    return belief[0][rows], jnp.diag(belief[1])[rows] + linear.sensor_variance(plant, params)


def after_reading(plant: ThermalNetwork, params: Values, belief: Belief, sensor: int, reading: Value) -> Belief:
    """A reading of NaN changes nothing.

    With `outlier_dof`, a wild error is put down to the last step's shocks and noise, and not to the slow states.
    """
    (state, covariance, shocked), row, seen = belief, linear.sensor_rows(plant)[sensor], jnp.isfinite(reading)
    error, noise = jnp.where(seen, reading - state[row], 0), linear.sensor_variance(plant, params)[sensor]
    excess = jnp.maximum(error**2 / (covariance[row, row] + noise) - 1, 0) / (params.get("outlier_dof", np.inf) + 1)
    covariance = covariance + excess * shocked
    gain = seen * covariance[row] / (covariance[row, row] + (1 + excess) * noise)
    return state + gain * error, covariance - jnp.outer(gain, covariance[row]), shocked


def after_step(plant: ThermalNetwork, params: Values, unknown: Belief, belief: Belief, point: Value) -> Belief:
    step_s, inputs, _, known = point
    state, transition, process = linear.linearise(plant, params, belief[0], inputs, step_s)
    covariance = transition @ belief[1] @ transition.T + process
    # Nobody knows what the equipment did in a gap, so the doubt from before the first reading returns.
    return state, (covariance + covariance.T) / 2 + ~known * jnp.minimum(step_s / 86_400, 1) * unknown[1], process


@partial(compiled, static_argnums=0)
def _filter(plant: ThermalNetwork, params: Values, unknown: Value, belief: Value, points: Value) -> tuple[Value, Value]:
    def of_draw(params: Values, unknown: Belief, belief: Belief) -> tuple[Belief, Value]:
        def advance(belief: Belief, point: Value) -> tuple[Belief, Value]:
            found = *expected_readings(plant, params, belief), belief[0]
            for sensor, reading in enumerate(point[2]):
                belief = after_reading(plant, params, belief, sensor, reading)
            return after_step(plant, params, unknown, belief, point), found

        return jax.lax.scan(advance, belief, points)

    return jax.vmap(of_draw)(params, unknown, belief)
