"""A loop over time whose gradient is cheap on a CPU."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

Advance = Callable[[Any, Any, Any], Any]
BLOCKS = 20


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def trajectory(advance: Advance, params: Any, start: Any, points: Any) -> Any:
    """The state before each point, under `advance(params, state, point)`, which is element-wise with scalar params.

    `lax.scan`'s own gradient launches a kernel per parameter and step. Here only the adjoint state goes through the
    backward loop, and the parameters' gradient is taken for many steps at once, in `BLOCKS` that fit the cache.
    """
    return jax.lax.scan(lambda state, point: (advance(params, state, point), state), start, points)[1]


def _forward(advance: Advance, params: Any, start: Any, points: Any) -> tuple[Any, Any]:
    states = trajectory(advance, params, start, points)
    return states, (params, states, points)


def _backward(advance: Advance, saved: Any, state_pulls: Any) -> tuple[Any, Any, None]:
    params, states, points = saved

    def back(adjoint: Any, step: Any) -> tuple[Any, Any]:
        state, point, pull = step
        (carried,) = jax.vjp(lambda state: advance(params, state, point), state)[1](adjoint)
        return jax.tree.map(jnp.add, carried, pull), adjoint

    nothing = jax.tree.map(lambda values: jnp.zeros_like(values[0]), states)
    start_pull, adjoints = jax.lax.scan(back, nothing, (states, points, state_pulls), reverse=True)

    def of_block(block: Any) -> Any:
        states, points, adjoints = block
        return jax.vjp(lambda params: advance(params, states, points), params)[1](adjoints)[0]

    blocks = jax.tree.map(lambda v: v.reshape(math.gcd(len(v), BLOCKS), -1), (states, points, adjoints))
    return jax.tree.map(lambda pulls: pulls.sum(0), jax.lax.map(of_block, blocks)), start_pull, None


trajectory.defvjp(_forward, _backward)
