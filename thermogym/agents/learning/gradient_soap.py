"""SOAP, of Vyas et al. (2024), arXiv:2409.11321: Adam along the principal axes of each matrix's gradients.

A rollout costs far more than these small eigenproblems, and Adam alone needs many more rollouts.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax


class _Means(NamedTuple):
    """Moving means of one matrix's gradient, its two Gram matrices, and its squares along their eigenvectors."""

    gradient: jax.Array
    rows: jax.Array
    columns: jax.Array
    squares: jax.Array


def scale_by_soap(momentum: float = 0.9, memory: float = 0.95) -> optax.GradientTransformation:
    """For a list of matrices."""

    def init(matrices: Any) -> Any:
        shapes = [(m.shape, (len(m),) * 2, (m.shape[1],) * 2, m.shape) for m in matrices]
        return jnp.zeros((), jnp.float32), [_Means(*(jnp.zeros(s, jnp.float32) for s in each)) for each in shapes]

    def scaled(gradient: jax.Array, means: _Means, count: jax.Array) -> tuple[jax.Array, _Means]:
        mean = momentum * means.gradient + (1 - momentum) * gradient
        rows = memory * means.rows + (1 - memory) * gradient @ gradient.T
        columns = memory * means.columns + (1 - memory) * gradient.T @ gradient
        left, right = jnp.linalg.eigh(rows)[1], jnp.linalg.eigh(columns)[1]
        squares = memory * means.squares + (1 - memory) * (left.T @ gradient @ right) ** 2
        sizes = jnp.sqrt(squares / (1 - memory**count))
        # Along an input that never changes, there is only rounding noise to scale up.
        along_axes = left.T @ mean @ right / (1 - momentum**count) / (sizes + 1e-6 * sizes.max() + 1e-12)
        return left @ along_axes @ right.T, _Means(mean, rows, columns, squares)

    def update(updates: Any, state: Any, params: Any = None) -> Any:
        count = state[0] + 1
        pairs = [scaled(gradient, means, count) for gradient, means in zip(updates, state[1], strict=True)]
        return [step for step, _ in pairs], (count, [means for _, means in pairs])

    return optax.GradientTransformation(init, update)
