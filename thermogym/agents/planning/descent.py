"""Improve continuous levels by iterative LQR (Li and Todorov, 2004), with a barrier at the ends of their range.

Arrays have steps first and episodes last.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.physics.values import Value, Values

STRIDES = (1.0, 0.5, 0.2, 0.05, 0.0)
LEAST_DAMPING, GUIDE_DAMPING = 0.03, 0.3
_EDGE = 1e-4


class Problem(NamedTuple):
    """Each level is `base` + `span` · share, for a share from 0 to 1. Only `active` steps count.

    If `relaxed`, equipment starts and stops freely. Each limit moves in by its `margin`, and its corner is
    rounded off over its `softness`.
    """

    rows: Any
    first: Values
    active: Any
    margin: Any
    softness: Any
    base: Any
    span: Any
    relaxed: Any


class Guide(NamedTuple):
    """At each step: the steered `states` before it, its `shares`, and their `gains` on a departure from those states.

    The cost of all later steps, near the states `after` it, has this `slope` and `curvature`.
    """

    states: Any
    shares: Any
    gains: Any
    after: Any
    slope: Any
    curvature: Any


def soft_excess(excess: Value, softness: Value) -> Value:
    """max(excess, 0) with a round corner. Its long tail lets a plan feel a limit from afar."""
    root = jnp.sqrt(excess * excess + 4 * softness * softness)
    return jnp.maximum(excess, 0.0) + 2 * softness * softness / (root + jnp.abs(excess))


def penalty(excesses: Any, weights: Any, softness: Any) -> Value:
    return sum(w * soft_excess(excess, s) for excess, w, s in zip(excesses, weights, softness, strict=True))


def steered_to(shares: Any, gains: Any, departures: list[Value]) -> Any:
    return shares + sum(gains[:, index] * departure for index, departure in enumerate(departures))


def descend(dynamics: Dynamics, problem: Problem, guide: Guide, barriers: Any, easing: Any, rounds: Any) -> Guide:
    """Start from a guide's states, shares and gains. Each round has its barrier, and multiplies the softness."""

    def improve(index: Any, carried: tuple[Any, ...]) -> tuple[Any, ...]:
        guide, shifts, damping = carried
        eased, barrier = problem._replace(softness=problem.softness * easing[index]), barriers[index]
        stride, states, shares = _best_stride(dynamics, eased, guide, shifts, barrier)
        factor = jnp.where(stride >= 1, 0.5, jnp.where(stride >= 0.5, 1.0, 3.0))
        damping = jnp.clip(damping * jnp.where(index > 0, factor, 1.0), LEAST_DAMPING, 1e3)
        used = jnp.where(index == rounds - 1, GUIDE_DAMPING, damping)
        return *_backward(dynamics, eased, states, shares, barrier, used), damping

    start = guide, jnp.zeros_like(guide.shares), jnp.ones(guide.shares.shape[-1])
    return jax.lax.fori_loop(0, rounds, improve, start)[0]


def _step(dynamics: Dynamics, problem: Problem, row: Any, state: Values, levels: Any) -> tuple[Any, ...]:
    free = {name: value for machine in dynamics.task.machines for name, value in machine.warmed_up.items()}
    freed = {name: jnp.where(problem.relaxed, free[name], state[name]) for name in free if name in state}
    after, reward, excesses, weights = dynamics.advance(row, {**state, **freed}, list(levels))
    return after, reward, [each + margin for each, margin in zip(excesses, problem.margin, strict=True)], weights


def _best_stride(dynamics: Dynamics, problem: Problem, guide: Guide, shifts: Any, barrier: Any) -> tuple[Any, ...]:
    """Follow the guide with each of `STRIDES` times the shifts, and keep the cheapest."""
    strides = jnp.array(STRIDES)[:, None]

    def forward(state: Any, given: Any) -> tuple[Any, Any]:
        row, active, base, span, states, old, gains, shift = given
        departures = [state[name] - states[index] for index, name in enumerate(dynamics.steered)]
        old = old[:, None]
        shares = steered_to(old + strides * shift[:, None], gains[:, :, None], departures)
        shares = jnp.clip(shares, jnp.maximum(old / 10, _EDGE), 1 - jnp.maximum((1 - old) / 10, _EDGE))
        after, reward, excesses, weights = _step(dynamics, problem, row, state, base[:, None] + span[:, None] * shares)
        cost = penalty(excesses, weights, problem.softness) - reward - barrier * sum(jnp.log(shares * (1 - shares)))
        return after, (jnp.stack([state[name] for name in dynamics.after]), shares, active * cost)

    first = {name: value + 0 * strides for name, value in problem.first.items()}
    given = (problem.rows, problem.active, problem.base, problem.span, *guide[:3], shifts)
    states, shares, costs = jax.lax.scan(forward, first, given)[1]
    best = jnp.argmin(jnp.nan_to_num((costs - costs[:, -1:]).sum(axis=0), nan=jnp.inf), axis=0)
    states, shares = (jnp.take_along_axis(each, best[None, None, None], axis=2)[:, :, 0] for each in (states, shares))
    return strides[best, 0], states, shares


def _backward(
    dynamics: Dynamics, problem: Problem, states: Any, shares: Any, barrier: Any, damping: Any
) -> tuple[Guide, Any]:
    """The guide around this trajectory, and the shifts in its shares that should improve it."""
    names, n, m = list(dynamics.after), len(dynamics.steered), len(dynamics.controls)
    state = dict(zip(names, states.swapaxes(0, 1), strict=True))

    def outcome(point: list[Value]) -> tuple[Any, ...]:
        levels = [problem.base[:, j] + problem.span[:, j] * share for j, share in enumerate(point[n:])]
        moved = state | dict(zip(dynamics.steered, point[:n], strict=True))
        after, *scores = _step(dynamics, problem, problem.rows.swapaxes(0, 1), moved, levels)
        return [after[name] for name in dynamics.steered], *scores

    def along(direction: Any) -> Any:
        return jax.jvp(outcome, (point,), ([each + 0 * point[0] for each in direction],))

    point = [*(state[name] for name in dynamics.steered), *shares.swapaxes(0, 1)]
    (after, _, excesses, weights), (moves, gains, rises, _) = jax.vmap(along, out_axes=(None, 1))(jnp.eye(n + m))
    pushes, bends = [], []
    for excess, weight, softness in zip(excesses, weights, problem.softness, strict=True):
        root = jnp.sqrt(excess * excess + 4 * softness * softness)
        pushes.append(weight * soft_excess(excess, softness) / root)
        # Beyond the limit the true curvature vanishes, and a Newton step would overshoot.
        bends.append(weight * jnp.where(excess < 0, 2 * softness * softness / root**3, 0.5 / root))
    slopes = sum(push[:, None] * rise for push, rise in zip(pushes, rises, strict=True)) - gains
    on_shares = ((0, 0), (n, 0), (0, 0))
    slopes = slopes * problem.active[:, None] + jnp.pad(barrier * (1 / (1 - shares) - 1 / shares), on_shares)
    diagonals = jnp.pad(barrier * (shares**-2 + (1 - shares) ** -2) + damping, on_shares)
    roots = [jnp.sqrt(bend * problem.active)[:, None] * rise for bend, rise in zip(bends, rises, strict=True)]

    def earlier(later: tuple[Any, Any], given: tuple[Any, ...]) -> tuple[tuple[Any, Any], Any]:
        (slope, curvature), (move, own_slope, diagonal, root) = later, given
        weighed: Any = sum(curvature[:, i, None] * move[i] for i in range(n))
        square = sum(move[i][:, None] * weighed[i] for i in range(n)) + sum(each[:, None] * each for each in root)
        square = square + jnp.eye(n + m)[..., None] * diagonal
        table = jnp.concatenate([square, (own_slope + sum(move[i] * slope[i] for i in range(n)))[:, None]], axis=1)
        # Gauss–Jordan elimination of the shares leaves the states' quadratic above, and the feedback below.
        for j in range(n, n + m):
            pivot = table[j] / jnp.maximum(table[j, j], diagonal[j])
            table = jnp.where((jnp.arange(n + m) == j)[:, None, None], pivot, table - table[:, j, None] * pivot)
        kept = table[:n, :n]
        return (table[:n, -1], (kept + kept.swapaxes(0, 1)) / 2), (-table[n:, :n], -table[n:, -1], *later)

    last = jnp.zeros((n, shares.shape[-1])), jnp.zeros((n, n, shares.shape[-1]))
    feedback, shifts, slope, curvature = jax.lax.scan(earlier, last, (moves, slopes, diagonals, roots), reverse=True)[1]
    return Guide(jnp.stack(point[:n], axis=1), shares, feedback, jnp.stack(after, axis=1), slope, curvature), shifts
