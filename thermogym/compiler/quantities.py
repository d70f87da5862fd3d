"""Trace element-wise code that was written for NumPy's or JAX's arrays, and so takes no `xp`."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from thermogym.compiler.tracing import Node, Tracer
from thermogym.physics.values import Value


def _chosen(xp: Tracer, index: Value, *choices: Value) -> Value:
    found = choices[0]
    for place, choice in enumerate(choices[1:]):
        found = xp.where(xp.less(place + 0.5, index), choice, found)
    return found


def _interpolated(xp: Tracer, x: Value, knots: Sequence[float], values: Sequence[float]) -> Value:
    found = values[0]
    for (left, low), (right, high) in pairwise(zip(knots, values, strict=True)):
        found = xp.where(x < left, found, (x - left) * ((high - low) / (right - left)) + low)
    return xp.where(x < knots[-1], found, values[-1])


def _equal(xp: Tracer, a: Value, b: Value) -> Value:
    return xp.logical_and(xp.less_equal(a, b), xp.less_equal(b, a))


# The functions that the tracer doesn't have under the same name.
_SPELLINGS: dict[str, Callable[..., Value]] = {
    "greater": lambda xp, a, b: xp.less(b, a),
    "greater_equal": lambda xp, a, b: xp.less_equal(b, a),
    "equal": _equal,
    "not_equal": lambda xp, a, b: xp.logical_not(_equal(xp, a, b)),
    "absolute": lambda xp, a: xp.abs(a),
    "sign": lambda xp, a: xp.switch(a) - xp.switch(xp.subtract(0.0, a)),
    "square": lambda xp, a: xp.multiply(a, a),
    "ceil": lambda xp, a: -xp.floor(xp.negative(a)),
    "bitwise_and": lambda xp, a, b: xp.logical_and(a, b),
    "bitwise_or": lambda xp, a, b: xp.logical_or(a, b),
    "interp": _interpolated,
    "searchsorted": lambda xp, edges, value: sum((xp.switch(value - edge) for edge in edges), 0.0),
}
_TABLES = {"interp": (1, 2), "searchsorted": (0,)}
_JAX_NAMES = {"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "pow": "power"}
_JAX_NAMES |= {"max": "maximum", "min": "minimum", "atan": "arctan", "acos": "arccos"}
_JAX_NAMES |= {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"}
_JAX_NAMES |= {"ne": "not_equal", "and": "logical_and", "or": "logical_or", "not": "logical_not"}
_JAX_SPELLINGS: dict[str, Callable[..., Value]] = {
    "select_n": _chosen,
    "rsqrt": lambda xp, a: 1 / xp.sqrt(a),
    "logistic": lambda xp, a: 1 / (1 + xp.exp(xp.negative(a))),
    **dict.fromkeys(("stop_gradient", "copy"), lambda xp, a: a),
}


class Quantity(NDArrayOperatorsMixin):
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

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("It isn't element-wise.")

    def __bool__(self) -> bool:
        raise TypeError("It branches on a value.")

    def _applied(self, name: str, given: Any) -> "Quantity":
        tables = _TABLES.get(name, ())
        values = [list(map(float, each)) if at in tables else value_of(each) for at, each in enumerate(given)]
        return Quantity(self._xp, _applied(self._xp, name, values))

    __iadd__, __isub__ = NDArrayOperatorsMixin.__add__, NDArrayOperatorsMixin.__sub__
    __imul__, __itruediv__ = NDArrayOperatorsMixin.__mul__, NDArrayOperatorsMixin.__truediv__


def value_of(given: Any) -> Value:
    """The node or the float behind a `Quantity` or a number."""
    if not isinstance(value := given.value if isinstance(given, Quantity) else given + 0.0, Node | float):
        raise TypeError("It isn't element-wise.")
    return value


def traced(xp: Tracer, function: Callable[..., Any], values: Sequence[Value]) -> Value:
    """What a function of numbers gives for these. It is written with arithmetic, and NumPy or `jax.numpy`."""
    try:
        return value_of(function(*(Quantity(xp, value) for value in values)))
    except (TypeError, ValueError, AttributeError):
        import jax

        with jax.enable_x64(True):
            (result,) = _from_jax(xp, jax.make_jaxpr(function)(*[0.0] * len(values)), values)
        return result


def _applied(xp: Tracer, name: str, values: Sequence[Any]) -> Value:
    return _SPELLINGS[name](xp, *values) if name in _SPELLINGS else getattr(xp, name)(*values)


def _from_jax(xp: Tracer, program: Any, values: Sequence[Value]) -> list[Value]:
    jaxpr = program.jaxpr
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*map(float, program.consts), *values), strict=True))

    def read(variables: Any) -> list[Value]:
        return [float(each.val) if hasattr(each, "val") else known[each] for each in variables]

    for equation in jaxpr.eqns:
        name, given, settings = equation.primitive.name, read(equation.invars), equation.params
        if any(each.aval.shape for each in equation.outvars):
            raise TypeError(f"{name} isn't element-wise.")
        if inner := settings.get("jaxpr") or settings.get("call_jaxpr"):
            found = _from_jax(xp, inner, given)
        elif name == "convert_element_type":
            found = [_converted(xp, given[0], equation.outvars[0].aval.dtype.kind)]
        elif name == "integer_pow":
            found = [xp.power(*given, settings["y"])]
        elif name in _JAX_SPELLINGS:
            found = [_JAX_SPELLINGS[name](xp, *given)]
        else:
            found = [_applied(xp, _JAX_NAMES.get(name, name), given)]
        known |= zip(equation.outvars, found, strict=True)
    return read(jaxpr.outvars)


def _converted(xp: Tracer, value: Value, kind: str) -> Value:
    if kind == "f":
        return xp.add(value, 0.0)
    return xp.less(0.0, xp.abs(value)) if kind == "b" else _applied(xp, "sign", [value]) * xp.floor(xp.abs(value))
