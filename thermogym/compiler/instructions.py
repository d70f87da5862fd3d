"""A stand-in for NumPy whose functions write LLVM instructions."""

import struct
from functools import partialmethod
from itertools import pairwise
from typing import Any

import numpy as np

from thermogym.compiler import elementary
from thermogym.compiler.tracing import Operators
from thermogym.physics.namespace import Arrays
from thermogym.physics.values import Value

FLOAT, BOOL, INT32, INT64 = map(np.dtype, (float, bool, np.int32, np.int64))
_TYPES = {"f8": "double", "f4": "float", "b1": "i1", "i4": "i32", "u4": "i32", "i8": "i64"}


class Register(Operators):
    """A value in the code: one number for all lanes, or, if it is `wide`, one for each."""

    def __init__(self, code: "Code", name: str, dtype: np.dtype, wide: bool) -> None:
        self.code, self.name, self.dtype, self.wide = code, name, dtype, wide

    def astype(self, dtype: Any) -> "Register":
        return self.code.converted(self, np.dtype(dtype))

    def view(self, dtype: Any) -> "Register":
        return self.code.cast("bitcast", self, np.dtype(dtype))

    def _apply(self, operation: str, *operands: Value) -> "Register":
        return getattr(self.code, operation)(*operands)

    __lshift__, __rshift__ = partialmethod(Operators._left, "left_shift"), partialmethod(Operators._left, "right_shift")
    __xor__ = partialmethod(Operators._left, "bitwise_xor")


class Code:
    """One loop over blocks of `lanes` elements. What is the same for all of them is worked out `before` the `loop`."""

    def __init__(self, lanes: int, prefix: str, real: np.dtype = FLOAT) -> None:
        self.lanes, self._prefix, self.real = lanes, prefix, real
        self.before: list[str] = []
        self.loop: list[str] = []
        self.declarations: dict[str, None] = {}
        self._known: dict[str, Register] = {}

    def type_of(self, dtype: np.dtype, wide: bool) -> str:
        return f"<{self.lanes} x {_TYPES[dtype.str[1:]]}>" if wide and self.lanes > 1 else _TYPES[dtype.str[1:]]

    def emit(self, instruction: str, dtype: np.dtype, wide: bool) -> Register:
        """The same instruction is written only once."""
        if instruction not in self._known:
            name = f"%{self._prefix}{len(self._known)}"
            (self.loop if wide else self.before).append(f"{name} = {instruction}")
            self._known[instruction] = Register(self, name, dtype, wide)
        known = self._known[instruction]
        return known if known.dtype == dtype else Register(self, known.name, dtype, wide)

    def spelled(self, value: Value, dtype: np.dtype, wide: bool) -> str:
        """A generated name or a number: nothing else ever enters the code."""
        scalar, vector = self.type_of(dtype, False), self.type_of(dtype, wide)
        if not isinstance(value, Register):
            text = f"0x{struct.pack('>d', dtype.type(value)).hex()}" if dtype.kind == "f" else str(int(value))
            return text if scalar == vector else f"splat ({scalar} {text})"
        value = value.astype(dtype)
        if value.wide or scalar == vector:
            return value.name
        first = self.emit(f"insertelement {vector} poison, {scalar} {value.name}, i32 0", dtype, False)
        everywhere = f"{self.type_of(INT32, True)} zeroinitializer"
        return self.emit(f"shufflevector {vector} {first.name}, {vector} poison, {everywhere}", dtype, False).name

    def typed(self, value: Value, dtype: np.dtype, wide: bool) -> str:
        return f"{self.type_of(dtype, wide)} {self.spelled(value, dtype, wide)}"

    def cast(self, instruction: str, value: Register, dtype: np.dtype) -> Register:
        given, wanted = self.typed(value, value.dtype, value.wide), self.type_of(dtype, value.wide)
        return self.emit(f"{instruction} {given} to {wanted}", dtype, value.wide)

    def converted(self, value: Register, dtype: np.dtype) -> Register:
        old = value.dtype
        if old == dtype:
            return value
        if dtype == BOOL:
            return self._binary("fcmp une", "icmp ne", BOOL, value, 0)
        if dtype.kind == "f":
            sizes = "fpext" if dtype == FLOAT else "fptrunc"
            return self.cast({"f": sizes, "i": "sitofp"}.get(old.kind, "uitofp"), value, dtype)
        if old.kind == "f":
            return self.cast("fptosi", value, INT32 if dtype == INT32 else INT64).astype(dtype)
        if old.itemsize == dtype.itemsize:
            return Register(self, value.name, dtype, value.wide)
        return self.cast(
            "trunc" if old.itemsize > dtype.itemsize else "sext" if old.kind == "i" else "zext", value, dtype
        )

    def asarray(self, value: Value) -> Register:
        real = self.real
        return value if isinstance(value, Register) else Register(self, self.spelled(value, real, False), real, False)

    def _binary(
        self, on_floats: str, on_integers: str, result: np.dtype | None, first: Value, second: Value
    ) -> Register:
        dtype, wide = _common(first, second)
        instruction = on_floats if dtype.kind == "f" else on_integers
        operands = f"{self.typed(first, dtype, wide)}, {self.spelled(second, dtype, wide)}"
        return self.emit(f"{instruction} {operands}", result or dtype, wide)

    # `contract` lets a product and a sum be rounded once. Nothing else departs from IEEE arithmetic.
    add = partialmethod(_binary, "fadd contract", "add", None)
    subtract = partialmethod(_binary, "fsub contract", "sub", None)
    multiply = partialmethod(_binary, "fmul contract", "mul", None)
    divide = partialmethod(_binary, "fdiv", "", None)
    floor_divide = partialmethod(_binary, "", "udiv", None)
    left_shift = partialmethod(_binary, "", "shl", None)
    right_shift = partialmethod(_binary, "", "lshr", None)
    bitwise_xor = partialmethod(_binary, "", "xor", None)
    less = partialmethod(_binary, "fcmp olt", "", BOOL)
    less_equal = partialmethod(_binary, "fcmp ole", "", BOOL)

    def _logical(self, instruction: str, first: Value, second: Value = True) -> Register:
        truths = (each.astype(bool) if isinstance(each, Register) else bool(each) for each in (first, second))
        return self._binary("", instruction, None, *truths)

    logical_and, logical_or = partialmethod(_logical, "and"), partialmethod(_logical, "or")
    logical_not = partialmethod(_logical, "xor")

    def _call(self, function: str, *operands: Value) -> Register:
        """LLVM makes each of these an instruction, or else a call to the C library for each lane."""
        wide = _common(*operands)[1]
        kind = self.type_of(self.real, wide)
        name = f"@llvm.{function}.{f'v{self.lanes}' * kind.startswith('<')}f{8 * self.real.itemsize}"
        self.declarations[f"declare {kind} {name}({', '.join([kind] * len(operands))})"] = None
        arguments = ", ".join(self.typed(each, self.real, wide) for each in operands)
        return self.emit(f"call {kind} {name}({arguments})", self.real, wide)

    abs, floor, sqrt = partialmethod(_call, "fabs"), partialmethod(_call, "floor"), partialmethod(_call, "sqrt")
    sin, cos, power = partialmethod(_call, "sin"), partialmethod(_call, "cos"), partialmethod(_call, "pow")
    arctan, arccos = partialmethod(_call, "atan"), partialmethod(_call, "acos")
    exp, expm1, tanh = elementary.exp, elementary.expm1, elementary.tanh
    log, log1p = elementary.log, elementary.log1p

    def negative(self, value: Register) -> Register:
        return self.emit(f"fneg {self.typed(value, self.real, value.wide)}", self.real, value.wide)

    def mod(self, value: Value, divisor: Value) -> Register:
        rest = self._binary("frem", "urem", None, value, divisor)
        return self.where(rest * divisor < 0, rest + divisor, rest) if rest.dtype.kind == "f" else rest

    def where(self, condition: Register, chosen: Value, otherwise: Value) -> Register:
        wide = _common(condition, chosen, otherwise)[1]
        options = ", ".join(self.typed(each, self.real, wide) for each in (chosen, otherwise))
        return self.emit(f"select {self.typed(condition, BOOL, wide)}, {options}", self.real, wide)

    def minimum(self, first: Value, second: Value) -> Register:
        """One instruction. It passes on a NaN in `first`, where the tracer puts what varies most."""
        return self.where(self.less(second, first), second, first)

    def maximum(self, first: Value, second: Value) -> Register:
        return self.where(self.less(first, second), second, first)

    def take(self, table: Register, index: Register) -> Register:
        """The entries at indices that are known to be within the table."""
        places = f"getelementptr double, ptr {table.name}, {self.typed(index, INT32, index.wide)}"
        address, kind = self.emit(places, INT64, index.wide).name, self.type_of(FLOAT, index.wide)
        if kind == "double":
            return self.emit(f"load double, ptr {address}", FLOAT, index.wide)
        name, pointers = f"@llvm.masked.gather.v{self.lanes}f64.v{self.lanes}p0", f"<{self.lanes} x ptr>"
        self.declarations[f"declare {kind} {name}({pointers}, i32, {self.type_of(BOOL, True)}, {kind})"] = None
        arguments = f"{pointers} {address}, i32 8, {self.typed(True, BOOL, True)}, {kind} poison"
        return self.emit(f"call {kind} {name}({arguments})", FLOAT, True)


class Operations(Arrays):
    """All of a graph's operations, on a `Code`. A subclass knows where the tables are, and so writes `lookup`."""

    def timer(self, value: Value) -> Value:
        return value

    def switch(self, margin: Value) -> Value:
        return self.library.where(margin > 0.0, 1.0, 0.0)

    def stairs(self, levels: np.ndarray, edges: np.ndarray, value: Register) -> Register:
        places = list(map(self.library.asarray, range(len(levels))))
        found = self.lookup(levels, places[0])
        for below, above in pairwise(places):
            found = self.library.where(value > self.lookup(edges, below), self.lookup(levels, above), found)
        return found


def _common(*values: Value) -> tuple[np.dtype, bool]:
    """The type of a result, and whether it is wide."""
    registers = [each for each in values if isinstance(each, Register)]
    floats = any(isinstance(each, float) for each in values) or any(each.dtype.kind == "f" for each in registers)
    return registers[0].code.real if floats else registers[0].dtype, any(each.wide for each in registers)
