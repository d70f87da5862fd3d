"""Heat flow through a small network of capacities and conductances."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from thermogym.physics.values import Value, Values

_GAMMA = 1 - math.sqrt(0.5)
_LEAD = (1 - _GAMMA) / _GAMMA
# Lets a step last no time, without a branch. Any real step rounds it away.
_INSTANT_S = 1e-20


class Link(NamedTuple):
    """A conductance between two nodes."""

    node: str
    other: str
    w_per_k: Value


class Tie(NamedTuple):
    """A conductance from a node to a given temperature."""

    node: str
    temp: Value
    w_per_k: Value


def advance(
    capacity_j_per_k: Values, links: Sequence[Link], ties: Sequence[Tie], heat_w: Values, temps: Values, step_s: Value
) -> tuple[dict[str, Value], dict[str, Value]]:
    """Return each node's temperature after the step, and its mean over the step.

    The method is the two-stage, second-order SDIRK scheme, which is L-stable: any step length is safe.
    Flows worked out from the mean temperatures balance the change in stored heat exactly.
    Nodes are eliminated in the order of `capacity_j_per_k`, so list the leaves first.

    >>> after, _ = advance({"air": 1000.0}, [], [Tie("air", 0.0, 1.0)], {}, {"air": 10.0}, 100.0)
    >>> round(after["air"], 3), round(10 * math.exp(-0.1), 3)
    (9.048, 9.048)
    """
    nodes = list(capacity_j_per_k)
    per_stage_s = 1 / (_GAMMA * step_s + _INSTANT_S)
    inertia_w_per_k = {node: capacity_j_per_k[node] * per_stage_s for node in nodes}
    net_w = {node: heat_w.get(node, 0.0) for node in nodes}
    diagonal = dict(inertia_w_per_k)
    coupling: dict[str, dict[str, Value]] = {node: {} for node in nodes}
    for tie in ties:
        net_w[tie.node] = net_w[tie.node] + tie.w_per_k * (tie.temp - temps[tie.node])
        diagonal[tie.node] = diagonal[tie.node] + tie.w_per_k
    for link in links:
        early, late = sorted((link.node, link.other), key=nodes.index)
        flow_w = link.w_per_k * (temps[late] - temps[early])
        net_w[early], net_w[late] = net_w[early] + flow_w, net_w[late] - flow_w
        diagonal[early], diagonal[late] = diagonal[early] + link.w_per_k, diagonal[late] + link.w_per_k
        coupling[early][late] = coupling[early].get(late, 0.0) + link.w_per_k

    inverse, factors = _factorise(diagonal, coupling)
    # What each stage adds to the temperatures. The second ends the step.
    first = _solve(inverse, factors, net_w)
    second = _solve(inverse, factors, {node: _LEAD * inertia_w_per_k[node] * first[node] for node in nodes})
    after = {node: temps[node] + (first[node] + second[node]) for node in nodes}
    return after, {node: after[node] - (1 - _GAMMA) * second[node] for node in nodes}


def _factorise(
    diagonal: dict[str, Value], coupling: dict[str, dict[str, Value]]
) -> tuple[dict[str, Value], dict[str, dict[str, Value]]]:
    """Sparse L·D·Lᵀ of the matrix with this diagonal and −`coupling` off it. Consumes its arguments."""
    order = list(diagonal)
    inverse, factors = {}, {}
    for node in order:
        inverse[node] = 1 / diagonal[node]
        factors[node] = {other: share * inverse[node] for other, share in coupling[node].items()}
        for other, factor in factors[node].items():
            diagonal[other] = diagonal[other] - factor * coupling[node][other]
            for third, share in coupling[node].items():
                if order.index(third) > order.index(other):
                    coupling[other][third] = coupling[other].get(third, 0.0) + factor * share
    return inverse, factors


def _solve(inverse: Values, factors: dict[str, dict[str, Value]], right: Values) -> dict[str, Value]:
    solution = dict(right)
    for node, row in factors.items():
        for other, factor in row.items():
            solution[other] = solution[other] + factor * solution[node]
    for node, row in reversed(factors.items()):
        solution[node] = solution[node] * inverse[node]
        for other, factor in row.items():
            solution[node] = solution[node] + factor * solution[other]
    return solution
