"""The range that an operation's result is sure to lie in, given those of its operands."""

import math
from typing import NamedTuple


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


def bounds_after(operation: str, operands: list[Bounds]) -> Bounds:
    """Unbounded where no rule is known.

    >>> bounds_after("multiply", [Bounds(0, 1), Bounds(-2, 3)]), bounds_after("maximum", [Bounds(), Bounds(0, 0)])
    (Bounds(low=-2, high=3), Bounds(low=0, high=inf))
    """
    match operation, operands:
        case "add", [a, b]:
            ends = [a.low + b.low, a.high + b.high]
        case "subtract", [a, b]:
            ends = [a.low - b.high, a.high - b.low]
        case "multiply", [a, b]:
            ends = [x * y if x and y else 0 for x in a for y in b]
        case "minimum", [a, b]:
            ends = list(map(min, a, b))
        case "maximum", [a, b]:
            ends = list(map(max, a, b))
        case "where", [_, a, b]:
            ends = [*a, *b]
        case "switch" | "uniform", _:
            ends = [0.0, 1.0]
        case "integer", [*_, count]:
            ends = [0.0, count.high - 1]
        case "lookup" | "stairs", [table, *_]:
            return table
        case _:
            return Bounds()
    return Bounds() if any(map(math.isnan, ends)) else Bounds(min(ends), max(ends))
