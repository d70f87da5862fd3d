"""A traced step as a list of calls to NumPy, each of which writes into an array that it is given."""

from collections.abc import Callable, Iterable
from enum import IntFlag
from functools import cache, partial, partialmethod
from typing import Any

import numpy as np

from thermogym.envs.compile.tracing import Node, Stage, Trace, bounds_of, constant_in
from thermogym.physics import noise
from thermogym.physics.namespace import Arrays
from thermogym.physics.values import Value, Values
from thermogym.tasks.task import Task

Call = Callable[[], Any]
_PICKS = (np.minimum, np.maximum)


class Varies(IntFlag):
    NEVER = 0
    BY_ENV = 1
    BY_STEP = 2
    BY_BOTH = 3


class Entry:
    """A value on the tape. `bind(*operands, out)`, given arrays, returns the call that works it out."""

    __array_ufunc__ = None

    def __init__(
        self, tape: "Tape", varies: Varies, dtype: Any = float, bind: Any = None, operands: tuple[Any, ...] = ()
    ) -> None:
        self.tape, self.varies, self.dtype, self.bind, self.operands = tape, varies, np.dtype(dtype), bind, operands

    @property
    def sources(self) -> list["Entry"]:
        return list(dict.fromkeys(each for each in self.operands if isinstance(each, Entry)))

    def astype(self, dtype: Any) -> "Entry":
        return self if self.dtype == dtype else self.tape.record(copied, dtype, self)

    def _call(self, name: str, other: Value) -> "Entry":
        return getattr(self.tape, name)(self, other)

    __xor__, __rshift__ = partialmethod(_call, "bitwise_xor"), partialmethod(_call, "right_shift")
    __mul__, __mod__ = partialmethod(_call, "multiply"), partialmethod(_call, "mod")


class Filled(float):
    """A constant that an operation reads from a whole array, as `minimum` is three times as slow on a scalar."""


class Tape:
    """Stands in for NumPy, and keeps each distinct call once."""

    def __init__(self) -> None:
        self.entries: dict[tuple[Any, ...], Entry] = {}

    def __getattr__(self, name: str) -> Callable[..., Entry]:
        return partial(self._ufunc, getattr(np, name))

    def asarray(self, value: Value) -> Value:
        return value if isinstance(value, Entry) else np.asarray(value)

    def record(self, bind: Any, dtype: Any, *operands: Any) -> Entry:
        key = (bind, np.dtype(dtype), *(_identity(each) for each in operands))
        if key not in self.entries:
            varies = Varies.NEVER
            for each in operands:
                varies |= getattr(each, "varies", Varies.NEVER)
            self.entries[key] = Entry(self, varies, dtype, bind, operands)
        return self.entries[key]

    def _ufunc(self, ufunc: np.ufunc, *operands: Value) -> Value:
        if not any(isinstance(each, Entry) for each in operands):
            return ufunc(*operands)
        *inputs, output = ufunc.resolve_dtypes((*(getattr(each, "dtype", type(each)) for each in operands), None))
        # NumPy converts a Python number, or an array of another type, again in every call.
        typed = [
            each.astype(dtype)
            if isinstance(each, Entry)
            else Filled(each)
            if ufunc in _PICKS
            else np.array(each, dtype)
            for each, dtype in zip(operands, inputs, strict=True)
        ]
        return self.record(_binder(ufunc), output, *typed)


class _Recorder(Arrays):
    """The operations that NumPy has no quick in-place form of."""

    def timer(self, value: Value) -> Value:
        return value

    def where(self, condition: Entry, chosen: Value, otherwise: Value) -> Entry:
        if isinstance(chosen, float) and otherwise == 0:
            return condition.astype(float) if chosen == 1 else condition.astype(float) * chosen
        return self.library.record(_chosen, float, condition, chosen, otherwise)

    def lookup(self, table: np.ndarray, index: Value, within: bool = False) -> Value:
        """Wrapping is quicker than clipping, and the same for an index that is `within` the table."""
        within = within or table is noise.normal_quantiles()
        return self.library.record(_taken, float, np.asarray(table, float), index.astype(np.intp), within)

    def stairs(self, levels: np.ndarray, edges: np.ndarray, value: Value) -> Entry:
        tape = self.library
        passed = [tape.greater(value, edge).astype(np.min_scalar_type(len(edges))) for edge in edges.tolist()]
        while len(passed) > 1:
            passed.append(tape.add(passed.pop(), passed.pop()))
        return self.lookup(levels, passed[0], within=True)


class Recording:
    """A task's step on a tape: its inputs, the entries that its results need, in order, and those results.

    What one step works out for the next one's observation, such as the weather, is carried to it after the state.
    """

    def __init__(self, task: Task) -> None:
        self._trace = trace = Trace(task)
        self.state_names, self.quantity_names = tuple(trace.state), tuple(trace.quantities)
        self._carried = trace.known_a_step_early()
        tape = Tape()
        self.key, self.step = Entry(tape, Varies.BY_ENV, np.uint32), Entry(tape, Varies.BY_STEP)
        known: dict[Value, Any] = trace.tables | {trace.key: self.key, trace.step: self.step}

        def given(nodes: Iterable[Node], varies: Varies) -> list[Entry]:
            return [known.setdefault(node, Entry(tape, varies)) for node in nodes]

        self.params, self.action = given(trace.params.values(), Varies.BY_ENV), given(trace.action, Varies.BY_BOTH)
        self.state = given([*trace.state.values(), *self._carried], Varies.BY_BOTH)
        _record(tape, trace, known)
        self.observation, self.scores, after = (
            [known.get(value, value) for value in values]
            for values in (
                trace.observation,
                [trace.reward, *trace.quantities.values()],
                [*trace.after.values(), *self._carried.values()],
            )
        )
        needed = {*self.observation, *self.scores, *after}
        for entry in reversed(tape.entries.values()):
            if entry in needed:
                needed.update(entry.sources)
        # A state that moves to another's place is copied before anything can overwrite it.
        moved = [
            each for each, place in zip(after, self.state, strict=True) if each in self.state and each is not place
        ]
        copies = {each: Entry(tape, each.varies, float, copied, (each,)) for each in moved}
        self.after = [copies.get(each, each) for each in after]
        self._entries = [*copies.values(), *(entry for entry in tape.entries.values() if entry in needed)]

    def that_vary(self, varies: Varies) -> list[Entry]:
        return [entry for entry in self._entries if entry.varies == varies]

    def first_carried(self, params: Values, key: np.ndarray) -> list[Value]:
        trace = self._trace
        return trace.on_numpy(list(self._carried), trace.fixed(params, key) | {trace.step: 0.0})


def _record(tape: Tape, trace: Trace, known: dict[Value, Any]) -> None:
    xp = _Recorder(tape)
    for node in trace.cut(trace.results, Stage.EPISODE)[0]:
        if node in known:
            continue
        operands: list[Any] = [known.get(value, value) for value in node.operands]
        if node.operation == "lookup":
            low, high = bounds_of(node.operands[1])
            index = _index(tape, node.operands[1], known)
            known[node] = xp.lookup(operands[0], index, within=low >= 0 and high < len(operands[0]))
        elif node.operation == "switch":
            value, shift = constant_in(node.operands[0], "add")
            known[node] = tape.greater(known[value], -(shift or 0.0)).astype(float)
        else:
            known[node] = getattr(xp, node.operation)(*operands)


def _index(tape: Tape, node: Node, known: dict[Value, Any]) -> Entry:
    """A place in a table plus an episode's whole offset is summed in integers, so neither is converted each step."""
    if node.operation == "add":
        place, offset = node.operands
        if getattr(offset, "operation", None) == "integer" and bounds_of(place).low >= 0:
            return tape.add(known[place].astype(np.intp), known[offset].astype(np.intp))
    return known[node]


def copied(source: Value, out: np.ndarray) -> Call:
    return partial(out.__setitem__, ..., source)


def _taken(table: np.ndarray, index: np.ndarray, within: bool, out: np.ndarray) -> Call:
    return partial(table.take, index, None, out, "wrap" if within else "clip")


def _chosen(condition: np.ndarray, chosen: Value, otherwise: Value, out: np.ndarray) -> Call:
    def call() -> None:
        out[...] = np.where(condition, chosen, otherwise) if np.count_nonzero(condition) else otherwise

    return call


@cache
def _binder(ufunc: np.ufunc) -> Any:
    """`out` is quicker to pass by position, which NumPy deprecates for `minimum` and `maximum`."""
    return (
        (lambda *arrays: partial(ufunc, *arrays[:-1], out=arrays[-1])) if ufunc in _PICKS else partial(partial, ufunc)
    )


def _identity(operand: Any) -> Any:
    if isinstance(operand, np.ndarray):
        return ("table", id(operand)) if operand.ndim else operand.item()
    return operand
