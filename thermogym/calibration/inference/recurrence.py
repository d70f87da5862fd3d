"""A loop over time whose gradient is cheap on a CPU."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero, custom_vjp_primal_tree_values

from thermogym.calibration.inference.compiling import as_one_kernel

Advance = Callable[[Any, Any, Any], Any]
BLOCKS = 20
# The memory that XLA needs to compile one kernel grows exponentially with the network, to over 20 GB at 15 states.
MOST_STATES_IN_A_KERNEL = 10


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def trajectory(advance: Advance, params: Any, start: list[Any], points: Any) -> list[Any]:
    """The state before each point, under `advance(params, state, point)`, which is element-wise with scalar params.

    `lax.scan`'s own gradient repeats each step's work for each parameter. Here only the adjoint state goes through the
    backward loop, and one pass over all the steps then gives the gradient of every parameter.
    """
    return _runner(start)(partial(_states, advance), params, start, points)


def _runner(states: list[Any]) -> Callable[..., Any]:
    return as_one_kernel if len(states) <= MOST_STATES_IN_A_KERNEL else operator.call


def _states(advance: Advance, params: Any, start: Any, points: Any) -> Any:
    return jax.lax.scan(lambda state, point: (advance(params, state, point), state), start, points)[1]


def _forward(advance: Advance, params: Any, start: Any, points: Any) -> tuple[Any, Any]:
    free = jax.tree.map(lambda param: param.value if param.perturbed else None, params)
    params, start, points = custom_vjp_primal_tree_values((params, start, points))
    states = trajectory(advance, params, start, points)
    return states, (free, params, states, points)


def _backward(advance: Advance, saved: Any, state_pulls: list[Any]) -> tuple[Any, Any, None]:
    """XLA prunes nothing across a kernel's edge, so None stands for each fixed parameter and each unscored state."""
    (free, *given), run = saved, _runner(state_pulls)
    state_pulls = [None if isinstance(pull, SymbolicZero) else pull for pull in state_pulls]
    start_pull, adjoints = run(partial(_adjoints, advance), *given, state_pulls)
    return run(partial(_parameter_pulls, advance), free, *given, adjoints), start_pull, None


def _adjoints(advance: Advance, params: Any, states: Any, points: Any, state_pulls: Any) -> tuple[Any, Any]:
    def back(adjoint: Any, step: Any) -> tuple[Any, Any]:
        state, point, pulls = step
        (carried,) = jax.vjp(lambda state: advance(params, state, point), state)[1](adjoint)
        return [old if pull is None else old + pull for old, pull in zip(carried, pulls, strict=True)], adjoint

    nothing = [jnp.zeros_like(values[0]) for values in states]
    return jax.lax.scan(back, nothing, (states, points, state_pulls), reverse=True)


def _parameter_pulls(advance: Advance, free: Any, params: Any, states: Any, points: Any, adjoints: Any) -> Any:
    """Summed in `BLOCKS`, for less rounding; and in one reduction, as XLA would redo the step for each of several."""
    blocks = jax.tree.map(lambda v: v.reshape(math.gcd(len(v), BLOCKS), -1), (states, points, adjoints))
    states, points, adjoints = blocks

    def advanced(free: Any) -> Any:
        return advance(jax.tree.map(lambda old, new: old if new is None else new, params, free), states, points)

    at_each_point = jax.tree.map(lambda value: jnp.broadcast_to(value, states[0].shape), free)
    (pulls,) = jax.vjp(advanced, at_each_point)[1](adjoints)
    sums = jax.lax.reduce(pulls, jax.tree.map(jnp.zeros_like, free), partial(jax.tree.map, jnp.add), (1,))
    return jax.tree.map(jnp.sum, sums)


trajectory.defvjp(_forward, _backward, symbolic_zeros=True)
