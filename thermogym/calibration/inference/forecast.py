"""Forecast each reading of a log from the rows before it, with a Kalman filter for each of several draws."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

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
CHUNK_POINTS = 4096


class Forecast(NamedTuple):
    """The mean and the 95% band of a reading."""

    mean: np.ndarray
    lo: np.ndarray
    hi: np.ndarray


def forecast(
    plant: ThermalNetwork, draws: Mapping[str, np.ndarray], timeline: Timeline, usual: Mapping[str, tuple[float, float]]
) -> dict[str, Forecast]:
    """Forecast every point of one run. `usual` gives each reading's mean and standard deviation in the fitted log."""
    chosen = balanced(draws, FILTERED_DRAWS)
    params = {name: values[chosen] for name, values in draws.items()}
    readings = np.stack([timeline.readings[role] for role in plant.sensors], axis=1)
    points = (timeline.step_s, timeline.inputs, readings, timeline.known)
    padded = jax.tree.map(lambda values: np.concatenate([values, values[-1:].repeat(CHUNK_POINTS, 0)]), points)
    chunks = []
    with jax.enable_x64(True):
        belief = unknown = jax.vmap(partial(_before_any_reading, plant, dict(usual)))(params)
        for first in range(0, len(timeline), CHUNK_POINTS):
            chunk = jax.tree.map(lambda values, first=first: values[first : first + CHUNK_POINTS], padded)
            belief, (means, variances) = _filter(plant, params, unknown, belief, chunk)
            chunks.append(_band(np.asarray(means), np.asarray(variances), params.get("tail_dof", np.array([np.inf]))))
    mean, half_width = np.concatenate(chunks, axis=1)[:, : len(timeline)].transpose(0, 2, 1)
    return {role: Forecast(m, m - w, m + w) for role, m, w in zip(plant.sensors, mean, half_width, strict=True)}


def _band(means: np.ndarray, variances: np.ndarray, tail_dof: np.ndarray) -> np.ndarray:
    within = (stdtrit(tail_dof, 0.975)[:, None, None] ** 2 * variances).mean(0)
    return np.stack([means.mean(0), np.sqrt(within + 1.96**2 * means.var(0))])


def _before_any_reading(
    plant: ThermalNetwork, usual: Mapping[str, tuple[float, float]], params: Values
) -> tuple[Value, Value]:
    """A plant at rest, at air temperatures that are only loosely those of the fitted log."""

    def at_rest(nudges: Value) -> Value:
        air = {role: mean + max(3 * sd, 3.0) * nudges[i] for i, (role, (mean, sd)) in enumerate(usual.items())}
        state = plant.start(jnp, params, air, dict(zip(plant.shock_names, nudges[len(usual) :], strict=True)))
        return jnp.stack([state[name] for name in plant.state_names])

    still = jnp.zeros(len(usual) + len(plant.shock_names))
    response = jax.jacfwd(at_rest)(still)
    spread_k = params.get("hidden_spread_k", max(sd for _, sd in usual.values()))
    apart = np.array([name.endswith("_temp") for name in plant.state_names]) * spread_k**2
    return at_rest(still), response @ response.T + jnp.diag(apart)


@partial(compiled, static_argnums=0)
def _filter(plant: ThermalNetwork, params: Values, unknown: Value, belief: Value, points: Value) -> tuple[Value, Value]:
    rows = linear.sensor_rows(plant)

    def of_draw(params: Values, unknown: Value, belief: Value) -> tuple[Value, Value]:
        noise = linear.sensor_variance(plant, params)

        def advance(belief: tuple[Value, Value], point: Value) -> tuple[Value, Value]:
            (state, covariance), (step_s, inputs, readings, known) = belief, point
            predicted = state[np.array(rows)], jnp.diag(covariance)[np.array(rows)] + noise
            for i, row in enumerate(rows):
                seen = jnp.isfinite(readings[i])
                gain = seen * covariance[row] / (covariance[row, row] + noise[i])
                state = state + gain * jnp.where(seen, readings[i] - state[row], 0)
                covariance = covariance - jnp.outer(gain, covariance[row])
            state, transition, process = linear.linearise(plant, params, state, inputs, step_s)
            covariance = transition @ covariance @ transition.T + process
            # Nobody knows what the equipment did in a gap, so the doubt from before the first reading returns.
            covariance = (covariance + covariance.T) / 2 + ~known * jnp.minimum(step_s / 86_400, 1) * unknown[1]
            return (state, covariance), predicted

        return jax.lax.scan(advance, belief, points)

    return jax.vmap(of_draw)(params, unknown, belief)
