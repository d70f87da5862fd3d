"""Improve continuous levels by iterative LQR (Li and Todorov, 2004), with a barrier at the ends of their range.

Arrays are [value, step, episode], or [value, episode] if they hold throughout. The functions that take `xp` are
compiled: they see one step of one episode, as arrays of traced values.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.peak import PaidPeak
from thermogym.compiler.broadcasting import Compiled
from thermogym.compiler.derivatives import moved_by, pulled_back
from thermogym.compiler.tracing import cut
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value

STRIDES = np.array([1.0, 0.5, 0.2, 0.05, 0.0])
LEAST_DAMPING, GUIDE_DAMPING = 0.03, 0.3
_EDGE = 1e-4
# Written out number by number, products of larger matrices take too long to compile.
MOST_COMPILED_STATES = 16


class Problem(NamedTuple):
    """Each level is `base` + `span` · share, for a share from 0 to 1. Only `active` steps count.

    If `relaxed` is 1, equipment starts and stops freely. Each limit moves in by its `margin`, and its corner is
    rounded off over its `softness`.
    """

    rows: Any
    active: Any
    base: Any
    span: Any
    first: Any
    margin: Any
    softness: Any
    relaxed: Any


class Guide(NamedTuple):
    """At each step: the steered `states` before it, its `shares`, and their `gains` on a departure from those states.

    The cost of all later steps, near the states `after` it, has this `slope` and `curvature`. Matrices are flattened.
    """

    states: Any
    shares: Any
    gains: Any
    after: Any
    slope: Any
    curvature: Any


def soft_excess(xp: Namespace, excess: Value, softness: Value) -> Value:
    """max(excess, 0) with a round corner. Its long tail lets a plan feel a limit from afar."""
    return xp.maximum(excess, 0.0) + 2 * softness * softness / (_root(xp, excess, softness) + abs(excess))


def penalty(xp: Namespace, excesses: Any, weights: Any, softness: Any) -> Value:
    return sum(w * soft_excess(xp, excess, s) for excess, w, s in zip(excesses, weights, softness, strict=True))


def steered_to(dynamics: Dynamics, state: Any, states: Any, shares: Any, gains: Any) -> Any:
    """The shares that a guide has for this state."""
    return shares + gains.reshape(len(shares), -1) @ (state[dynamics.steered_places] - states)


class Descent:
    def __init__(self, dynamics: Dynamics) -> None:
        self._forward, self._backward, self._sloped = (
            Compiled(partial(each, dynamics)) for each in (_forward, _backward, _sloped)
        )
        self._scan_back = (
            self._backward.scan if len(dynamics.steered) <= MOST_COMPILED_STATES else self._scan_back_on_numpy
        )
        self._places, self._results = dynamics.steered_places, len(dynamics.steered) + len(dynamics.excesses) + 1
        self._peak = PaidPeak(dynamics, dynamics) if dynamics.task.accounts.peak_price_per_w else None

    def __call__(self, problem: Problem, guide: Guide, barriers: np.ndarray, easing: Any, share: float = 1.0) -> Guide:
        """Start from a guide's states, shares and gains. Each round has its barrier, and multiplies the softness."""
        shifts, damping = np.zeros((len(guide.shares), 1, 1)), np.ones(guide.shares.shape[-1])
        if peak := self._peak:
            peak_w = peak.of_guide(guide, self._followed(problem, guide, shifts, np.zeros((2, 1)), 0.0)[0][:, 0])
        for index, (barrier, ease) in enumerate(np.broadcast(barriers, easing)):
            eased = problem._replace(softness=problem.softness * ease)
            if peak:
                eased = peak.paid(eased, peak.improved(guide, share) if index else peak_w)
            costs = self._followed(eased, guide, shifts, STRIDES[:, None], barrier)[0][-1]
            stride = STRIDES[np.argmin(np.where(np.isnan(costs), np.inf, costs), axis=0)]
            states, shares = (part[:, :, 0] for part in self._followed(eased, guide, shifts, stride[None], barrier)[1:])
            if index:
                factor = np.where(stride >= 1, 0.5, np.where(stride >= 0.5, 1.0, 3.0))
                damping = np.clip(damping * factor, LEAST_DAMPING, 1e3)
            settings = np.array(np.broadcast_arrays(barrier, GUIDE_DAMPING if index == len(barriers) - 1 else damping))
            last = np.zeros((len(guide.slope) + len(guide.curvature), 1))
            backwards = (part[:, ::-1] if part.ndim == 3 else part for part in (states, shares, *eased))
            found = self._scan_back(last, settings.reshape(2, -1), *backwards)[1:]
            steered, gains, after, slope, curvature, shifts = (part[:, ::-1] for part in found)
            guide = Guide(steered, shares, gains, after, slope, curvature)
        return guide

    def _followed(self, problem: Problem, guide: Guide, shifts: Any, strides: np.ndarray, barrier: float) -> Any:
        """Follow the guide with each of the strides times the shifts. Of several, only the costs are kept."""
        first = np.vstack([problem.first, np.zeros(problem.first.shape[-1])])
        given = (part[:, :, None] if part.ndim == 3 else part for part in (shifts, *guide[:3], *problem))
        return self._forward.scan(first, strides[None], np.full((1, 1), barrier), *given, every_step=len(strides) == 1)

    def _scan_back_on_numpy(self, last: np.ndarray, *given: np.ndarray) -> list[np.ndarray]:
        """As a scan of `_backward`, for which only the plant's step and its slopes are compiled."""
        (settings, states, shares, *problem), episodes = given, []
        for at in range(shares.shape[-1]):
            own = [part[..., min(at, part.shape[-1] - 1), None] for part in (states, shares, *problem)]
            own = [part.swapaxes(1, 2) if part.ndim == 3 else part for part in own]
            slopes, *values = self._sloped(np.arange(self._results, dtype=float)[None, :, None], *own)
            later, steps, limits = last[:, 0], [], Problem(*own[2:])
            for step in range(shares.shape[1]):
                now = limits._replace(active=limits.active[:, 0, step], softness=limits.softness[:, 0])
                found = (*(part[:, 0, step] for part in values), np.ascontiguousarray(slopes[..., step].T))
                point = states[self._places, step, at], shares[:, step, at]
                later, *guide = _earlier(NUMPY, later, settings[:, at % settings.shape[1]], *point, now, *found)
                steps.append(guide)
            episodes.append([np.transpose(part) for part in zip(*steps, strict=True)])
        return [last, *(np.stack(part, axis=-1) for part in zip(*episodes, strict=True))]


def _root(xp: Namespace, excess: Value, softness: Value) -> Value:
    return xp.sqrt(excess * excess + 4 * softness * softness)


def _step(dynamics: Dynamics, xp: Namespace, problem: Problem, state: Any, shares: Any) -> tuple[Any, ...]:
    free = {name: value for machine in dynamics.task.machines for name, value in machine.warmed_up.items()}
    freed = [
        xp.where(problem.relaxed[0] > 0, free[name], value) if name in free else value
        for name, value in zip(dynamics.after, state, strict=True)
    ]
    levels = problem.base + problem.span * shares
    after, reward, excesses, weights = dynamics.advance(xp, problem.rows, freed, levels, paid_ahead=True)
    return after, reward, excesses + problem.margin, weights


def _forward(dynamics: Dynamics, xp: Namespace, carried: Any, stride: Any, barrier: Any, *given: Any) -> Any:
    """It carries the state and the cost so far, and gives the state before the step and the shares."""
    (shift, states, old, gains, *rest), state = given, carried[:-1]
    problem, wanted = Problem(*rest), steered_to(dynamics, state, states, old + stride * shift, gains)
    shares = np.array(
        [
            xp.clip(share, xp.maximum(was / 10, _EDGE), 1 - xp.maximum((1 - was) / 10, _EDGE))
            for share, was in zip(wanted, old, strict=True)
        ]
    )
    after, reward, excesses, weights = _step(dynamics, xp, problem, state, shares)
    cost = penalty(xp, excesses, weights, problem.softness) - reward
    cost = cost - barrier[0] * xp.log(math.prod(shares * (1 - shares)))
    return [*after, carried[-1] + problem.active[0] * cost], state, shares


def _backward(dynamics: Dynamics, xp: Namespace, later: Any, settings: Any, state: Any, shares: Any, *rest: Any) -> Any:
    problem, places = Problem(*rest), dynamics.steered_places
    after, reward, excesses, weights = _step(dynamics, xp, problem, state, shares)
    jacobian = _jacobian([*after[places], *excesses, reward], [*state[places], *shares])
    return _earlier(xp, later, settings, state[places], shares, problem, after[places], excesses, weights, jacobian)


def _sloped(dynamics: Dynamics, xp: Namespace, row: Any, state: Any, shares: Any, *rest: Any) -> Any:
    """One row of the Jacobian that `_earlier` takes, and the step's results."""
    places = dynamics.steered_places
    after, reward, excesses, weights = _step(dynamics, xp, Problem(*rest), state, shares)
    results = enumerate([*after[places], *excesses, reward])
    picked = sum(xp.where(abs(row[0] - index) < 0.5, result, 0.0) for index, result in results)
    return _jacobian([picked], [*state[places], *shares])[0], after[places], excesses, weights


def _earlier(xp: Namespace, later: Any, settings: Any, states: Any, shares: Any, problem: Problem, *found: Any) -> Any:
    """From the slope and curvature of the later cost: those a step earlier, the guide, and the shifts that improve it.

    The Jacobian is that of the steered states, the excesses and the reward, on the steered states and the shares.
    """
    (after, excesses, weights, jacobian), (barrier, damping), n = found, settings, len(states)
    slope, curvature, active = later[:n], _symmetric(later[n:].reshape(n, n)), problem.active[0]
    moves, rises, gains = jacobian[:n], jacobian[n:-1], jacobian[-1]
    pushes, bends = [], []
    for excess, weight, softness in zip(excesses, weights, problem.softness, strict=True):
        root = _root(xp, excess, softness)
        pushes.append(weight * soft_excess(xp, excess, softness) / root)
        # Beyond the limit the true curvature vanishes, and a Newton step would overshoot.
        bends.append(active * weight * xp.where(excess < 0, 2 * softness * softness / (root * root), 0.5) / root)
    slopes = (pushes @ rises - gains) * problem.active + slope @ moves
    square = moves.T @ (curvature @ moves) + (rises.T * bends) @ rises
    diagonal = {}
    for j, (low, high) in enumerate(zip(1 / shares, 1 / (1 - shares), strict=True), n):
        diagonal[j] = barrier * (low * low + high * high) + damping
        slopes[j], square[j, j] = slopes[j] + barrier * (high - low), square[j, j] + diagonal[j]
    table = np.column_stack([_symmetric(square), slopes])
    # Gauss–Jordan elimination of the shares leaves the states' quadratic above, and the feedback below.
    for j, least in diagonal.items():
        pivot = table[j] * [1 / xp.maximum(table[j, j], least)]
        table = table - table[:, j, None] * pivot
        table[j] = pivot
    earlier = np.append(table[:n, -1], _symmetric(table[:n, :n]))
    return earlier, states, -table[n:, :n].ravel(), after, slope, curvature.ravel(), -table[n:, -1]


def _jacobian(results: Any, point: list[Value]) -> np.ndarray:
    nodes = cut(results)[0]
    moved = moved_by(point, nodes)
    rows = (pulled_back(nodes, [(result, 1.0)], moved) for result in results)
    return np.array([[row.get(value, 0.0) for value in point] for row in rows], object).reshape(-1, len(point))


def _symmetric(matrix: np.ndarray) -> np.ndarray:
    """Its upper triangle, mirrored. What is below is then never worked out."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)
