"""A plant's step as matrices, and what the Kalman filter makes of them."""

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.physics import ThermalNetwork
from thermogym.physics.values import Value, Values


def mean_step(
    plant: ThermalNetwork, params: Values, state: Value, inputs: Values, step_s: Value, shocks: Value = None
) -> Value:
    """The plant's own step, on a sequence of states."""
    shocked = dict(zip(plant.shock_names, [0.0] * len(plant.shock_names) if shocks is None else shocks, strict=True))
    named = dict(zip(plant.state_names, state, strict=True))
    after, _ = plant.step(jnp, params, named, inputs, {**inputs, **shocked}, step_s)
    return [after[name] for name in plant.state_names]


def linearise(
    plant: ThermalNetwork, params: Values, state: Value, inputs: Values, step_s: Value
) -> tuple[Value, Value, Value]:
    """The next state, the transition matrix and the covariance of the process noise.

    Unit nudges are exact for a plant that is linear in its state, and compile much faster than a Jacobian.
    """
    states = len(plant.state_names)
    nudges = np.eye(states + len(plant.shock_names), states + len(plant.shock_names) + 1, 1)
    after = jnp.stack(mean_step(plant, params, state[:, None] + nudges[:states], inputs, step_s, nudges[states:]))
    response = after[:, 1:] - after[:, :1]
    return after[:, 0], response[:, :states], response[:, states:] @ response[:, states:].T


def sensor_rows(plant: ThermalNetwork) -> list[int]:
    return [plant.state_names.index(name) for name in plant.sensors.values()]


def sensor_variance(plant: ThermalNetwork, params: Values) -> Value:
    return jnp.stack([params[f"{role}_noise_k"] for role in plant.sensors]) ** 2


def settled_covariance(transition: Value, process: Value, information: Value, doublings: int = 12) -> Value:
    """The filter's predicted covariance after 2**`doublings` steps, by the doubling algorithm for Riccati equations."""

    def double(carry: tuple[Value, Value, Value], _: None) -> tuple[tuple[Value, Value, Value], None]:
        a, g, h = carry
        solved = jnp.linalg.solve(jnp.eye(len(a)) + g @ h, jnp.concatenate([a, g], axis=1))
        damped_a, damped_g = solved[:, : len(a)], solved[:, len(a) :]
        return (a @ damped_a, g + a @ damped_g @ a.T, h + a.T @ h @ damped_a), None

    return jax.lax.scan(double, (transition.T, information, process), length=doublings)[0][2]


def forecast_variance(transition: Value, process: Value, covariance: Value, rows: list[int], leads: int) -> Value:
    """The variance of the states in `rows`, 0 to `leads` − 1 steps on from `covariance`, with shape (lead, row)."""
    reach, power = jnp.eye(len(transition))[np.array(rows)][None], transition
    while len(reach) < leads:
        reach, power = jnp.concatenate([reach, reach @ power]), power @ power
    reach = reach[:leads]
    added = ((reach @ process) * reach).sum(-1)
    return ((reach @ covariance) * reach).sum(-1) + jnp.cumsum(added, axis=0) - added
