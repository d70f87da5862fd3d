"""A small tanh network as machine code, in single precision, with a variation of its own for each element."""

import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import count, pairwise

from thermogym.compiler import native

LANES = 32
_VECTOR = f"<{LANES} x float>"
# Lambert's continued fraction for tanh, which is within 0.0001 of it when cut off here.
_ABOVE, _BELOW, _TANH_LIMIT = (1.0, 378.0, 17325.0, 135135.0), (28.0, 3150.0, 62370.0, 135135.0), 4.97
_ARGUMENTS = ("weights", "variations", "inputs", "outputs")


@lru_cache(maxsize=16)
def dense_network(widths: tuple[int, ...], elements: int) -> Callable[..., None]:
    """The function of `(weights, variations, inputs, outputs)`: C-contiguous arrays of float32, which nothing checks.

    `inputs` and `outputs` are [value, element], and the elements are a multiple of `LANES`. `weights` has each layer's
    matrix in turn, as [output, input], with its biases as the last column. An element adds the outer product of two
    vectors to each matrix. `variations` is [block, value, lane], and has each layer's row vector, then its column.
    """
    code, rows = _Function(), sum(inputs + 1 + outputs for inputs, outputs in pairwise(widths))
    block = code.begin_loop()
    own = code.place("%variations", _VECTOR, code.let(f"mul i64 {block}, {rows}"))
    source, target = (code.place(name, _VECTOR, block) for name in ("%inputs", "%outputs"))
    blocks, weights = elements // LANES, "%weights"
    values = [code.load(source, row * blocks) for row in range(widths[0])]
    for layer, (inputs, outputs) in enumerate(pairwise(widths), 2):
        along = code.dot([code.load(own, row) for row in range(inputs + 1)], values)
        own, output = code.place(own, _VECTOR, inputs + 1), code.begin_loop()
        row = code.place(weights, "float", code.let(f"mul i64 {output}, {inputs + 1}"))
        total = code.dot([code.spread(row, column) for column in range(inputs + 1)], values)
        total = code.do("fadd", total, code.do("fmul", along, code.load(own, output)))
        if last := layer == len(widths):
            code.store(total, target, code.let(f"mul i64 {output}, {blocks}"))
        else:
            code.store(code.tanh(total), "%hidden", output)
        code.end_loop(output, outputs)
        values = [] if last else [code.load("%hidden", row) for row in range(outputs)]
        own, weights = code.place(own, _VECTOR, outputs), code.place(weights, "float", outputs * (inputs + 1))
    code.end_loop(block, blocks)
    head = ['define ptr @run(ptr %self, ptr %given, i64 %count) nounwind "probe-stack"="inline-asm" {']
    head += [f"%hidden = alloca [{max(widths)} x {_VECTOR}], align 64", native.FRAME_FIRST]
    head += [line for at, name in enumerate(_ARGUMENTS) for line in native.array_argument(f"%{name}", at)]
    return native.built_in("\n".join([*head, *code.lines, "%done = call ptr @PyBool_FromLong(i64 1)\nret ptr %done }"]))


class _Function:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._numbers = count()

    def let(self, instruction: str) -> str:
        self.lines.append(f"{(name := f'%v{next(self._numbers)}')} = {instruction}")
        return name

    def begin_loop(self) -> str:
        name = f"i{next(self._numbers)}"
        self.lines.append(f"br label %{name}.before\n{name}.before:\nbr label %{name}.loop\n{name}.loop:")
        self.lines.append(f"%{name} = phi i64 [0, %{name}.before], [%{name}.next, %{name}.more]")
        return f"%{name}"

    def end_loop(self, index: str, turns: int) -> None:
        self.lines.append(f"br label {index}.more\n{index[1:]}.more:\n{index}.next = add i64 {index}, 1")
        again = self.let(f"icmp slt i64 {index}.next, {turns}")
        self.lines.append(f"br i1 {again}, label {index}.loop, label {index}.after\n{index[1:]}.after:")

    def place(self, array: str, kind: str, index: str | int) -> str:
        return self.let(f"getelementptr {kind}, ptr {array}, i64 {index}")

    def load(self, array: str, index: str | int) -> str:
        return self.let(f"load {_VECTOR}, ptr {self.place(array, _VECTOR, index)}, align 4")

    def store(self, value: str, array: str, index: str) -> None:
        self.lines.append(f"store {_VECTOR} {value}, ptr {self.place(array, _VECTOR, index)}, align 4")

    def spread(self, array: str, index: int) -> str:
        number = self.let(f"load float, ptr {self.place(array, 'float', index)}")
        first = self.let(f"insertelement {_VECTOR} poison, float {number}, i32 0")
        return self.let(f"shufflevector {_VECTOR} {first}, {_VECTOR} poison, <{LANES} x i32> zeroinitializer")

    def do(self, operation: str, first: str | float, second: str | float) -> str:
        return self.let(f"{operation} contract {_VECTOR} {_spelled(first)}, {_spelled(second)}")

    def dot(self, weights: list[str], values: list[str]) -> str:
        """The last weight is the bias. Three sums run side by side, so that none waits for the last product."""
        sums = [weights[-1]]
        for index, pair in enumerate(zip(weights, values, strict=False), 1):
            product = self.do("fmul", *pair)
            sums.append(product if index < 3 else self.do("fadd", sums.pop(0), product))
        while len(sums) > 1:
            sums.append(self.do("fadd", sums.pop(0), sums.pop(0)))
        return sums[0]

    def tanh(self, value: str) -> str:
        for comparison, limit in (("ogt", _spelled(_TANH_LIMIT)), ("olt", _spelled(-_TANH_LIMIT))):
            beyond = self.let(f"fcmp {comparison} {_VECTOR} {value}, {limit}")
            value = self.let(f"select <{LANES} x i1> {beyond}, {_VECTOR} {limit}, {_VECTOR} {value}")
        square = self.do("fmul", value, value)
        above, below = (self._polynomial(square, each) for each in (_ABOVE, _BELOW))
        return self.do("fdiv", self.do("fmul", value, above), below)

    def _polynomial(self, value: str, coefficients: tuple[float, ...]) -> str:
        total = _spelled(coefficients[0])
        for coefficient in coefficients[1:]:
            total = self.do("fadd", self.do("fmul", total, value), coefficient)
        return total


def _spelled(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"splat (float 0x{struct.pack('>d', *struct.unpack('f', struct.pack('f', value))).hex()})"
