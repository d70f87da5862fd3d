"""Reverse-mode derivatives of a traced graph, as more of that graph."""

from collections.abc import Callable, Collection, Mapping, Sequence

from thermogym.compiler.tracing import Node
from thermogym.physics.values import Value

Rule = Callable[..., Value]
Rules = Mapping[str, tuple[Rule | None, ...]]


def _share(result: Node, pull: Value, lower: Value, upper: Value) -> Value:
    return result.tracer.where(lower < upper, pull, result.tracer.where(upper < lower, 0.0, pull / 2))


# What each operand gets of the pull `p` on the result `r`. The operations that are absent have no slope.
_RULES: Rules = {
    "add": (lambda r, p, a, b: p, lambda r, p, a, b: p),
    "subtract": (lambda r, p, a, b: p, lambda r, p, a, b: -p),
    "multiply": (lambda r, p, a, b: p * b, lambda r, p, a, b: p * a),
    "divide": (lambda r, p, a, b: p * (1 / b), lambda r, p, a, b: -(p * (1 / b) * r)),
    "power": (lambda r, p, a, b: p * b * a ** (b - 1), lambda r, p, a, b: p * r * r.tracer.log(a)),
    "mod": (lambda r, p, a, b: p, lambda r, p, a, b: -p * r.tracer.floor(a / b)),
    "negative": (lambda r, p, a: -p,),
    "abs": (lambda r, p, a: r.tracer.where(a < 0, -p, p),),
    "minimum": (lambda r, p, a, b: _share(r, p, a, b), lambda r, p, a, b: _share(r, p, b, a)),
    "maximum": (lambda r, p, a, b: _share(r, p, b, a), lambda r, p, a, b: _share(r, p, a, b)),
    "where": (None, lambda r, p, c, a, b: r.tracer.where(c, p, 0), lambda r, p, c, a, b: r.tracer.where(c, 0, p)),
    "timer": (lambda r, p, a: p,),
    "exp": (lambda r, p, a: p * r,),
    "expm1": (lambda r, p, a: p * (r + 1),),
    "log": (lambda r, p, a: p / a,),
    "log1p": (lambda r, p, a: p / (1 + a),),
    "sqrt": (lambda r, p, a: p * (0.5 / r),),
    "sin": (lambda r, p, a: p * r.tracer.cos(a),),
    "cos": (lambda r, p, a: -p * r.tracer.sin(a),),
    "tanh": (lambda r, p, a: p * (1 - r * r),),
    "arctan": (lambda r, p, a: p / (1 + a * a),),
    "arccos": (lambda r, p, a: -p / r.tracer.sqrt(1 - a * a),),
}


def straight_through(width: float) -> Rules:
    """Rules under which a switch has the slope of a logistic curve of this width, and a timer has none."""

    def switch(result: Node, pull: Value, margin: Value) -> Value:
        return pull * (1 - result.tracer.tanh(margin * (0.5 / width)) ** 2) * (0.25 / width)

    def stairs(result: Node, pull: Value, levels: Node, edges: Node, value: Value) -> Value:
        heights, places = (result.tracer.tables[each].tolist() for each in (levels, edges))
        steps = zip(heights, heights[1:], places, strict=False)
        return pull * sum(switch(result, above - below, value - edge) for below, above, edge in steps)

    return {**_RULES, "switch": (switch,), "stairs": (None, None, stairs), "timer": (None,)}


def moved_by(inputs: Collection[Node], nodes: Sequence[Node], rules: Rules = _RULES) -> set[Node]:
    """These inputs, and the nodes that have a slope with respect to any of them."""
    moved = set(inputs)
    for node in nodes:
        if any(
            rule and value in moved for rule, value in zip(rules.get(node.operation, ()), node.operands, strict=False)
        ):
            moved.add(node)
    return moved


def pulled_back(
    nodes: Sequence[Node], pulls: Sequence[tuple[Value, Value]], moved: set[Node], rules: Rules = _RULES
) -> dict[Node, Value]:
    """Given the pull on some values, the pull on each `moved` value that `nodes` read from outside themselves."""
    found: dict[Node, Value] = {}
    for value, pull in pulls:
        if value in moved:
            found[value] = found.get(value, 0.0) + pull
    for node in reversed(nodes):
        if node.operands and node in found:
            pull = found.pop(node)
            for rule, value in zip(rules[node.operation], node.operands, strict=True):
                if rule and value in moved:
                    found[value] = found.get(value, 0.0) + rule(node, pull, *node.operands)
    return found
