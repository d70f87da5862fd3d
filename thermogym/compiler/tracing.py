"""An `xp` that records arithmetic as a graph, simplifying as it goes."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import partial, partialmethod
from operator import attrgetter
from typing import Any

import numpy as np

from thermogym.compiler.bounds import Bounds, bounds_after
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value

# Each operation that a plant or task may use, by its NumPy name or that in `Arrays`.
FUNCTIONS = ("exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh")
NOISE = ("uniform", "normal", "integer", "seed_use")
CONDITIONS = ("less", "less_equal", "logical_and", "logical_or", "logical_not")
COMMUTATIVE = ("add", "multiply", "minimum", "maximum")
OPERATIONS = {*FUNCTIONS, *NOISE, *CONDITIONS, *COMMUTATIVE, "subtract", "divide", "power", "mod", "negative", "abs"}
OPERATIONS |= {"floor", "where", "timer", "single", "switch", "lookup", "stairs", "arctan", "arccos"}


class Stage(IntEnum):
    """How often a value changes, and so how early it can be worked out."""

    FIXED = 0
    EPISODE = 1
    TIME = 2
    STEP = 3


class Operators:
    """Python's operators, each passed to `_apply` under its NumPy name."""

    __array_ufunc__ = None
    _apply: Callable[..., Value]

    def _left(self, operation: str, *others: Value) -> Value:
        return self._apply(operation, self, *others)

    def _right(self, operation: str, other: Value) -> Value:
        return self._apply(operation, other, self)

    __add__ = __radd__ = partialmethod(_left, "add")
    __mul__ = __rmul__ = partialmethod(_left, "multiply")
    __sub__, __rsub__ = partialmethod(_left, "subtract"), partialmethod(_right, "subtract")
    __truediv__, __rtruediv__ = partialmethod(_left, "divide"), partialmethod(_right, "divide")
    __pow__, __rpow__ = partialmethod(_left, "power"), partialmethod(_right, "power")
    __lt__, __gt__ = partialmethod(_left, "less"), partialmethod(_right, "less")
    __le__, __ge__ = partialmethod(_left, "less_equal"), partialmethod(_right, "less_equal")
    __and__, __or__ = partialmethod(_left, "logical_and"), partialmethod(_left, "logical_or")
    __neg__, __invert__ = partialmethod(_left, "negative"), partialmethod(_left, "logical_not")
    __mod__, __abs__ = partialmethod(_left, "mod"), partialmethod(_left, "abs")


class Node(Operators):
    """A traced value: an input, a table, or an operation on earlier nodes and floats."""

    def __init__(self, tracer: "Tracer", operation: str, operands: tuple[Value, ...], stage: Stage) -> None:
        self.tracer, self.operation, self.operands, self.stage = tracer, operation, operands, stage
        self.number, self.bounds = len(tracer.nodes), bounds_after(operation, list(map(bounds_of, operands)))
        tracer.nodes.append(self)

    def __bool__(self) -> bool:
        raise TypeError("A plant or task can't branch on a value that varies. Use xp.where.")

    def _apply(self, operation: str, *operands: Value) -> Value:
        return self.tracer.apply(operation, *operands)


def stage_of(value: Value) -> Stage:
    return value.stage if isinstance(value, Node) else Stage.FIXED


def bounds_of(value: Value) -> Bounds:
    return value.bounds if isinstance(value, Node) else Bounds(value, value)


class Tracer:
    """Folds constants, shares repeated expressions, drops limits that can't bind, and groups what changes rarely."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.tables: dict[Value, np.ndarray] = {}
        self._table_nodes: dict[int, tuple[np.ndarray, Node]] = {}
        self._known: dict[tuple[Any, ...], Node] = {}

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name not in OPERATIONS:
            raise AttributeError(f"xp.{name} can't be traced. Use clip or any of {', '.join(sorted(OPERATIONS))}.")
        return partial(self.apply, name)

    def input(self, stage: Stage) -> Node:
        return Node(self, "input", (), stage)

    def clip(self, value: Value, low: Value, high: Value) -> Value:
        return self.minimum(self.maximum(value, low), high)

    def lookup(self, table: np.ndarray, index: Value) -> Value:
        if not isinstance(index, Node):
            return float(NUMPY.lookup(table, index))
        return self.apply("lookup", self._table(table), index)

    def stairs(self, levels: np.ndarray, edges: np.ndarray, value: Value) -> Value:
        if not isinstance(value, Node) or not len(edges):
            return float(NUMPY.stairs(levels, edges, value))
        return self.apply("stairs", self._table(levels), self._table(edges), value)

    def _table(self, table: np.ndarray) -> Node:
        """Equal tables share a node, so what is worked out from them is shared too."""
        if id(table) not in self._table_nodes:
            alike = (pair for pair in self._table_nodes.values() if pair[0].shape == table.shape)
            node = next((n for other, n in alike if other[-1] == table[-1] and (other == table).all()), None)
            if node is None:
                node = self.input(Stage.FIXED)
                node.bounds, self.tables[node] = Bounds(float(table.min()), float(table.max())), table
            self._table_nodes[id(table)] = table, node
        return self._table_nodes[id(table)][1]

    def apply(self, operation: str, *given: Value) -> Value:
        operands = [value if isinstance(value, Node) else float(value) for value in given]
        if not any(isinstance(value, Node) for value in operands):
            return float(getattr(NUMPY, operation)(*operands))
        if operation != "where" and not operation.startswith("logical"):
            operands = [self.where(value, 1, 0) if _made_by(value, *CONDITIONS) else value for value in operands]
        if operation in COMMUTATIVE:
            operands.sort(key=_rank, reverse=True)
        simpler = self._simplified(operation, *operands)
        if simpler is not None:
            return simpler
        key = (operation, *operands)
        if key not in self._known:
            self._known[key] = Node(self, operation, tuple(operands), max(map(stage_of, operands)))
        return self._known[key]

    def _simplified(self, operation: str, first: Value, second: Value = None, third: Value = None) -> Value:
        if operation == "where" and not isinstance(first, Node):
            return second if first else third
        if operation in FUNCTIONS and (found := self._as_lookup(first)):
            return self.lookup(getattr(np, operation)(found[0]), found[1])
        if (operation, second) in (("add", 0.0), ("multiply", 1.0), ("power", 1.0)):
            return first
        if (operation, second) == ("multiply", 0.0) or (operation == "subtract" and first is second):
            return 0.0
        if operation in ("minimum", "maximum"):
            # Strictly apart, as a tie shares the gradient between the two.
            for lower, upper in ((first, second), (second, first)):
                if bounds_of(lower).high < bounds_of(upper).low:
                    return lower if operation == "minimum" else upper
        if (operation, second) == ("power", 2.0):
            return first * first
        if second is None or stage_of(second) >= stage_of(first):
            return None
        if operation == "divide":
            return first * (1 / second)
        if operation == "subtract":
            return first + -second
        if operation in ("add", "multiply") and _made_by(first, operation):
            quick, slow = first.operands
            if stage_of(slow) < first.stage:
                return self.apply(operation, quick, self.apply(operation, slow, second))
        if isinstance(second, float) and operation in ("add", "multiply"):
            # Three constants in a row are two.
            other = "add" if operation == "multiply" else "multiply"
            inner, middle = _constant_in(first, other)
            quick, innermost = _constant_in(inner, operation)
            if middle is not None and innermost is not None:
                if operation == "add":
                    return quick * middle + (innermost * middle + second)
                return quick * (innermost * second) + middle * second
        return None

    def _as_lookup(self, node: Node) -> tuple[np.ndarray, Node] | None:
        """A table and an index that give this value, so that a costly function of it can be tabulated too."""
        if node.operation == "lookup":
            return self.tables[node.operands[0]], node.operands[1]
        if _made_by(node, "add", "multiply") and isinstance(node.operands[1], float):
            found = self._as_lookup(node.operands[0])
            return found and (getattr(np, node.operation)(found[0], node.operands[1]), found[1])
        return None


def cut(
    results: Iterable[Value], stage: Stage = Stage.FIXED, given: Iterable[Node] = ()
) -> tuple[list[Node], list[Node]]:
    """The operations from this stage on that the results need, in order, and the earlier values that they use.

    Nodes that are `given` needn't be worked out.
    """
    waiting, known = [value for value in results if isinstance(value, Node)], set(given)
    wanted = set(waiting)
    while waiting:
        if (node := waiting.pop()).stage >= stage and node not in known:
            for value in node.operands:
                if isinstance(value, Node) and value not in wanted:
                    wanted.add(value)
                    waiting.append(value)
    used = sorted(wanted - known, key=attrgetter("number"))
    return [n for n in used if n.stage >= stage and n.operands], [n for n in used if n.stage < stage]


def evaluate(xp: Namespace, nodes: Sequence[Node], known: dict[Value, Value]) -> dict[Value, Value]:
    """Add each node's value to `known`, and return that."""
    for node in nodes:
        known[node] = getattr(xp, node.operation)(*(known.get(value, value) for value in node.operands))
    return known


def _rank(value: Value) -> tuple[int, float]:
    return (value.stage, value.number) if isinstance(value, Node) else (-1, value)


def _constant_in(value: Value, operation: str) -> tuple[Value, float | None]:
    """The two operands, where the value is this operation on something and a constant."""
    if _made_by(value, operation) and isinstance(value.operands[1], float):
        return value.operands[0], value.operands[1]
    return value, None


def _made_by(value: Value, *operations: str) -> bool:
    return isinstance(value, Node) and value.operation in operations
