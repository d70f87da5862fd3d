"""A user's `reward_fn` as part of the compiled step, where that can't change what it gives."""

import dis
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import call, is_
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from thermogym.compiler.quantities import Quantity, traced
from thermogym.compiler.tracing import Tracer
from thermogym.envs.compile.trace import Trace
from thermogym.errors import InputError
from thermogym.physics.values import Value, Values
from thermogym.tasks.task import Task

_PURE_BUILTINS = ("abs", "sum", "pow")
_PURE_ATTRIBUTES = {"where", "clip", "get", *(name for name, value in vars(np).items() if isinstance(value, np.ufunc))}


def traced_reward(task: Task, trace: Trace) -> tuple[Value, Callable[[], bool]]:
    """The reward or None, and a test that it still holds: the user may give a name that it reads a new value."""
    function = task.settings.reward_fn
    # Whatever stops the tracing, Python can still call the function, and will report any fault of its own.
    with suppress(Exception):
        spaces = _outside_names(function)
        quantities = {name: Quantity(trace.xp, value) for name, value in trace.quantities.items()}
        reward = task.own_reward(quantities, Quantity(trace.xp, trace.reward)).value
        known = [read() for read in spaces]
        return reward, lambda: not spaces or all(map(is_, map(call, spaces), known))
    return None, lambda: False


def required_reward(who: str, xp: Tracer, task: Task, quantities: Values, reward: Value) -> Value:
    """The `reward_fn` as it stands now, for an agent that can't do without tracing it."""

    def of_numbers(reward: Value, *values: Value) -> Value:
        return task.own_reward(dict(zip(quantities, values, strict=True)), reward)

    try:
        return traced(xp, of_numbers, [reward, *quantities.values()])
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{who} compiles reward_fn, so write it with arithmetic and the element-wise functions of NumPy or "
            "jax.numpy, with np.where in place of an if."
        ) from error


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
