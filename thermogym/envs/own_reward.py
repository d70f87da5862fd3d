"""A user's `reward_fn` as part of the compiled step, where that can't change what it gives."""

import dis
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from thermogym.compiler.tracing import Node, Tracer
from thermogym.envs.trace import Trace
from thermogym.physics.values import Value
from thermogym.tasks.task import Task

_SPELLINGS: dict[str, Callable[..., Value]] = {
    "greater": lambda xp, a, b: xp.less(b, a),
    "greater_equal": lambda xp, a, b: xp.less_equal(b, a),
    "absolute": lambda xp, a: xp.abs(a),
    "square": lambda xp, a: xp.multiply(a, a),
    "bitwise_and": lambda xp, a, b: xp.logical_and(a, b),
    "bitwise_or": lambda xp, a, b: xp.logical_or(a, b),
}
_PURE_BUILTINS = ("abs", "sum", "pow")
_PURE_ATTRIBUTES = {"where", "clip", "get", *(name for name, value in vars(np).items() if isinstance(value, np.ufunc))}


class _Quantity(NDArrayOperatorsMixin):
    """Behaves as an array does under element-wise arithmetic, and refuses all else."""

    def __init__(self, xp: Tracer, value: Value) -> None:
        self._xp, self.value = xp, value

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **keywords: Any) -> Any:
        # `x += y` would change an array that other names share, but not a float.
        if method != "__call__" or keywords:
            return NotImplemented
        return self._applied(ufunc.__name__, given)

    def __array_function__(self, function: Any, types: Any, given: Any, keywords: Any) -> Any:
        return NotImplemented if keywords else self._applied(function.__name__, given)

    def __bool__(self) -> bool:
        raise TypeError("It branches on a value.")

    def _applied(self, name: str, given: Any) -> "_Quantity":
        values = [each.value if isinstance(each, _Quantity) else each + 0.0 for each in given]
        if not all(isinstance(value, Node | float) for value in values):
            raise TypeError("It isn't element-wise.")
        found = _SPELLINGS[name](self._xp, *values) if name in _SPELLINGS else getattr(self._xp, name)(*values)
        return _Quantity(self._xp, found)

    __iadd__, __isub__ = NDArrayOperatorsMixin.__add__, NDArrayOperatorsMixin.__sub__
    __imul__, __itruediv__ = NDArrayOperatorsMixin.__mul__, NDArrayOperatorsMixin.__truediv__


def traced_reward(task: Task, trace: Trace) -> tuple[Value, Callable[[], bool]]:
    """The reward or None, and a test that it still holds: the user may give a name that it reads a new value."""
    function = task.settings.reward_fn
    # Whatever stops the tracing, Python can still call the function, and will report any fault of its own.
    with suppress(Exception):
        spaces = _outside_names(function)
        quantities = {name: _Quantity(trace.xp, value) for name, value in trace.quantities.items()}
        reward = task.own_reward(quantities, _Quantity(trace.xp, trace.reward)).value
        known = [read() for read in spaces]
        return reward, lambda: not spaces or [read() for read in spaces] == known
    return None, lambda: False


def _outside_names(function: Any) -> list[Callable[[], Any]]:
    """A way to read each number that the function takes from outside. It raises if anything else could sway it."""
    if type(function) is not FunctionType:
        raise TypeError("It has a state of its own.")
    readers: list[Callable[[], Any]] = [lambda cell=cell: cell.cell_contents for cell in function.__closure__ or ()]  # type: ignore[misc]
    for instruction in _instructions(function.__code__):
        kind, name = instruction.opname, instruction.argval
        if kind == "LOAD_GLOBAL" and (name in function.__globals__ or name not in _PURE_BUILTINS):
            readers.append(lambda name=name: function.__globals__[name])  # type: ignore[misc]
        elif kind in ("LOAD_ATTR", "LOAD_METHOD") and name not in _PURE_ATTRIBUTES:
            raise TypeError("It may call anything.")
        elif kind.startswith(("STORE", "DELETE", "IMPORT", "PUSH_EXC")) and not _is_local(function, kind, name):
            raise TypeError("It has effects.")
    readers = [read for read in readers if read() is not np]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    if not all(isinstance(value, int | float | str) for value in (*defaults, *(read() for read in readers))):
        raise TypeError("It reads something that can change unseen.")
    return readers


def _is_local(function: FunctionType, kind: str, name: Any) -> bool:
    return kind.startswith("STORE_FAST") or (kind == "STORE_DEREF" and name not in function.__code__.co_freevars)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
