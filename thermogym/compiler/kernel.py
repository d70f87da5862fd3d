"""A traced graph as one function of machine code, which works on many elements at a time."""

import math
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from thermogym.compiler import native
from thermogym.compiler.instructions import BOOL, FLOAT, INT32, INT64, Code, Operations, Register
from thermogym.compiler.tracing import NOISE, Node, cut
from thermogym.physics.namespace import own_tables
from thermogym.physics.values import Value

Share = tuple[float, float]
"""Where a part of the elements begins and ends."""
ALL, NONE = (0.0, 1.0), (0.0, 0.0)
KEPT_KERNELS = 64
# The first entries of a kernel's own argument. The addresses of its tables follow.
_FRAME = ("check.first", "check.end", "write.first", "write.end", "count")
_CACHE_LINE_BYTES = 64
MANY_ELEMENTS, _MANY_OPERATIONS = 1024, 380
# How long a result takes, in additions.
_WAITS = {"divide": 3, "lookup": 4, "exp": 8, "normal": 8, "log": 10}
_kept: OrderedDict[Any, Callable[..., bool]] = OrderedDict()
_KEEPING = threading.Lock()


class Layout(Enum):
    """Where an argument keeps each element's values. The number of elements is a whole number of blocks of lanes."""

    NUMBER = "a Python number, for all elements"
    ROWS = "[value, element]"
    COLUMNS = "[element, value], for reading only"
    BLOCKS = "[block, value, lane], which is the quickest"
    STRIDED = "[value, outer, inner, element], with the strides that `over` is given"


class Argument(NamedTuple):
    """The nodes that are read from an argument's places, and the values then written to them. None skips a place."""

    layout: Layout
    reads: Sequence[Node | None] = ()
    writes: Sequence[Value] = ()
    dtype: Any = float

    @property
    def size(self) -> int:
        return max(len(self.reads), len(self.writes))


class Kernel:
    """Works out what its arguments write, unless the condition `valid` fails for some element.

    A node that is read is not worked out. The arguments must be C-contiguous arrays of their type and size that don't
    overlap, which nothing checks. Graphs of the same form share their code, whatever their tables hold.
    """

    def __init__(self, arguments: Sequence[Argument], lanes: int, valid: Node | None = None) -> None:
        self.lanes = lanes
        given = [node for argument in arguments for node in argument.reads if node is not None]
        nodes = cut([valid, *(value for argument in arguments for value in argument.writes)], given=given)[0]
        self.operations = len(nodes)
        operands = dict.fromkeys(value for node in nodes for value in node.operands if isinstance(value, Node))
        tables = {node: node.tracer.tables[node] for node in operands if node in node.tracer.tables}
        self._tables = [np.ascontiguousarray(table, float) for table in (*own_tables(), *tables.values())]

        numbered = {node: index for index, node in enumerate([*given, *tables, *nodes])}

        def form(values: Sequence[Value]) -> tuple[Any, ...]:
            return tuple([numbered[each] if isinstance(each, Node) else repr(each) for each in values])

        key = (
            (lanes, form([valid]), *map(len, self._tables)),
            *((each.layout, form(each.reads), form(each.writes), each.dtype) for each in arguments),
            *((node.operation, form(node.operands)) for node in nodes),
        )
        with _KEEPING:
            self._run = _kept.pop(key) if key in _kept else native.built_in(_text(arguments, lanes, valid, tables))
            _kept[key] = self._run
            if len(_kept) > KEPT_KERNELS:
                _kept.popitem(last=False)

    def padded(self, count: int) -> int:
        """The elements that arrays need for this many."""
        return count + -count % self.lanes

    def over(
        self, count: int, checked: Share = ALL, written: Share = ALL, strides: Sequence[int] = ()
    ) -> Callable[..., bool]:
        """The function of the arguments, for `count` elements. It returns whether all that it checked were valid.

        `strides` has the blocks along `element` and the length of `inner`, then each argument's first three strides.
        """
        ends = [round(share * self.padded(count) / self.lanes) for share in (*checked, *written)]
        frame = np.array(
            [*ends, self.padded(count), *(table.ctypes.data for table in self._tables), *strides], np.int64
        )
        bound: Any = partial(self._run, frame)
        bound.tables = self._tables
        return bound


def lanes_for(count: int, operations: int) -> int:
    """Several registers' worth at a time hides the wait for each result, but takes longer to compile."""
    registers = 1 if count < MANY_ELEMENTS else 2 if operations < _MANY_OPERATIONS else 4
    return 1 if count == 1 else native.widest_lanes() * registers


def _side_by_side(nodes: list[Node]) -> list[Node]:
    """Operations in the order in which they can finish, so that long chains overlap. Short ones do so unaided."""
    ready: dict[Value, int] = {}
    for node in nodes:
        ready[node] = max(ready.get(value, 0) for value in node.operands) + _WAITS.get(node.operation, 1)
    return nodes if len(nodes) < _MANY_OPERATIONS else sorted(nodes, key=ready.__getitem__)


def aligned_empty(shape: tuple[int, ...], dtype: Any = float) -> np.ndarray:
    """A block of lanes that straddles two cache lines takes twice as long to read or write."""
    spare = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % _CACHE_LINE_BYTES)


class _Loop(Operations):
    """The instructions of one pass over the elements. It is the `xp` on which the graph is evaluated."""

    def __init__(self, name: str, arguments: Sequence[Argument], lanes: int, tables: Mapping[Node, np.ndarray]) -> None:
        super().__init__(code := Code(lanes, name))
        self.name, self._code, self._arguments, self._known = name, code, arguments, dict[Value, Value](tables)
        self._tables = [id(table) for table in (*own_tables(), *tables.values())]
        self._places = {
            node: (at, row)
            for at, each in enumerate(arguments)
            for row, node in enumerate(each.reads)
            if node is not None
        }
        self._block = Register(code, f"%{name}.block", INT64, True)
        self.flagged = "false"

    def lookup(self, table: np.ndarray, index: Register) -> Register:
        code, last = self._code, float(len(table) - 1)
        if index.dtype.kind == "f":
            # In this order NaN is 0, so no index can leave the table.
            index = code.minimum(code.maximum(0.0, index), last)
        slot = code.emit(
            f"getelementptr ptr, ptr %frame, i64 {len(_FRAME) + self._tables.index(id(table))}", INT64, False
        )
        return code.take(code.emit(f"load ptr, ptr {slot.name}", INT64, False), index.astype(INT32))

    def check(self, valid: Node) -> None:
        self._work_out([valid], {})
        lanes, failed = self._code.lanes, self._code.typed(self._code.logical_not(self._value(valid)), BOOL, True)
        bits = self._code.emit(f"bitcast {failed} to i{lanes}", INT64, True)
        self.flagged = self._code.emit(f"icmp ne i{lanes} {bits.name}, 0", BOOL, True).name

    def write(self) -> None:
        """Each value is stored as soon as it is known, which frees its register."""
        places = defaultdict(list)
        for at, argument in enumerate(self._arguments):
            for row, value in enumerate(argument.writes):
                if value is not None and (at, row) != self._places.get(value):
                    places[value].append((at, row))
        self._work_out(list(places), places)
        for value in list(places):
            self._store(value, places)

    def _work_out(self, results: list[Value], places: dict[Value, list[tuple[int, int]]]) -> None:
        for node in _side_by_side(cut(results, given=self._places)[0]):
            first, *others = map(self._value, node.operands)
            # A key is kept as a float, like all else.
            first = first.astype(np.uint32) if node.operation in NOISE else first
            self._known[node] = getattr(self, node.operation)(first, *others)
            self._store(node, places)

    def _value(self, value: Value) -> Value:
        if value in self._places and value not in self._known:
            self._known[value] = self._loaded(*self._places[value])
        return self._known[value] if isinstance(value, Node) else value

    def _store(self, value: Value, places: dict[Value, list[tuple[int, int]]]) -> None:
        for at, row in places.pop(value, ()):
            argument, found = self._arguments[at], self._value(value)
            # What it overwrites may be needed later.
            for old in argument.reads[row : row + 1]:
                self._value(old)
            typed = self._code.typed(found, np.dtype(argument.dtype), True)
            self._code.loop.append(f"store {typed}, ptr {self._address(at, row)}, align 4")

    def _loaded(self, at: int, row: int) -> Register:
        code, argument = self._code, self._arguments[at]
        if argument.layout == Layout.NUMBER:
            return Register(code, f"%argument{at}", FLOAT, False)
        dtype, size = np.dtype(argument.dtype), argument.size
        if argument.layout == Layout.BLOCKS and code.lanes > native.widest_lanes():
            self._prefetch(self._address(at, row + size))
        if argument.layout != Layout.COLUMNS or code.lanes == 1:
            found = code.emit(f"load {code.type_of(dtype, True)}, ptr {self._address(at, row)}, align 4", dtype, True)
        else:
            kind = f"<{code.lanes * size} x {code.type_of(dtype, False)}>"
            whole = code.emit(f"load {kind}, ptr {self._address(at, 0)}, align 4", dtype, True)
            picks = f"{code.type_of(INT32, True)} <{', '.join(f'i32 {row + n * size}' for n in range(code.lanes))}>"
            found = code.emit(f"shufflevector {kind} {whole.name}, {kind} poison, {picks}", dtype, True)
        return found.astype(float)

    def _prefetch(self, address: str) -> None:
        """A block is read out of order, so the processor can't guess that the next one will be."""
        code = self._code
        code.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
        for offset in range(0, code.lanes * 8, _CACHE_LINE_BYTES):
            line = code.emit(f"getelementptr i8, ptr {address}, i64 {offset}", INT64, True).name
            code.loop.append(f"call void @llvm.prefetch.p0(ptr {line}, i32 0, i32 2, i32 1)")

    def _address(self, at: int, row: int) -> str:
        code, argument = self._code, self._arguments[at]
        if argument.layout == Layout.STRIDED:
            return self._strided_address(at, row)
        scalar = code.type_of(np.dtype(argument.dtype), False)
        by_rows = argument.layout == Layout.ROWS
        block = f"[{code.lanes * (1 if by_rows else argument.size)} x {scalar}]"
        first = code.emit(f"getelementptr {block}, ptr %argument{at}, i64 {self._block.name}", INT64, True)
        offset = code.emit(f"mul i64 %count, {row}", INT64, False).name if by_rows else row * code.lanes
        return code.emit(f"getelementptr {scalar}, ptr {first.name}, i64 {offset}", INT64, True).name

    def _strided_address(self, at: int, row: int) -> str:
        code = self._code

        def given(index: int) -> str:
            slot = code.emit(
                f"getelementptr i64, ptr %frame, i64 {len(_FRAME) + len(self._tables) + index}", INT64, False
            )
            return code.emit(f"load i64, ptr {slot.name}", INT64, False).name

        def each_block(instruction: str) -> str:
            return code.emit(instruction, INT64, True).name

        line, block = (each_block(f"{each} i64 {self._block.name}, {given(0)}") for each in ("udiv", "urem"))
        outer, inner = (each_block(f"{each} i64 {line}, {given(1)}") for each in ("udiv", "urem"))
        address = each_block(f"getelementptr [{code.lanes} x double], ptr %argument{at}, i64 {block}")
        for index, axis in ((outer, 1), (inner, 2), (row, 0)):
            offset = each_block(f"mul i64 {given(2 + 3 * at + axis)}, {index}")
            address = each_block(f"getelementptr i8, ptr {address}, i64 {offset}")
        return address

    def lines(self, then: str) -> list[str]:
        name = self.name
        return [
            f"{name}.before:",
            *self._code.before,
            f"%{name}.any = icmp slt i64 %{name}.first, %{name}.end",
            f"br i1 %{name}.any, label %{name}.loop, label %{then}",
            f"{name}.loop:",
            f"%{name}.block = phi i64 [%{name}.first, %{name}.before], [%{name}.next, %{name}.more]",
            *self._code.loop,
            f"br i1 {self.flagged}, label %invalid, label %{name}.more",
            f"{name}.more:",
            f"%{name}.next = add i64 %{name}.block, 1",
            f"%{name}.again = icmp slt i64 %{name}.next, %{name}.end",
            f"br i1 %{name}.again, label %{name}.loop, label %{then}",
        ]


def _text(arguments: Sequence[Argument], lanes: int, valid: Node | None, tables: Mapping[Node, np.ndarray]) -> str:
    checking, writing = (_Loop(name, arguments, lanes, tables) for name in ("check", "write"))
    if valid is not None:
        checking.check(valid)
    writing.write()

    names = {"%frame": "ptr"}
    names |= {
        f"%argument{at}": "double" if each.layout == Layout.NUMBER else "ptr" for at, each in enumerate(arguments)
    }
    unpacking = []
    for at, (name, kind) in enumerate(names.items()):
        if kind == "double":
            unpacking += [*native.object_argument(name, at), f"{name} = call double @PyFloat_AsDouble(ptr {name}.py)"]
        else:
            unpacking += native.array_argument(name, at)
    call = [f"%valid = call i64 @work({', '.join(f'{kind} {name}' for name, kind in names.items())})"]
    if lanes > 1:
        call = ["%thread = call ptr @PyEval_SaveThread()", *call, "call void @PyEval_RestoreThread(ptr %thread)"]
    parameters = ", ".join(f"{kind}{' noalias' * (kind == 'ptr')} {name}" for name, kind in names.items())
    return "\n".join(
        [
            *(checking.library.declarations | writing.library.declarations),
            f'define internal i64 @work({parameters}) nounwind alignstack(64) "probe-stack"="inline-asm" {{',
            native.FRAME_FIRST,
            *(
                f"%{name}.slot = getelementptr i64, ptr %frame, i64 {at}\n%{name} = load i64, ptr %{name}.slot"
                for at, name in enumerate(_FRAME)
            ),
            "br label %check.before",
            *checking.lines("write.before"),
            *writing.lines("done"),
            "done:\nret i64 1\ninvalid:\nret i64 0\n}",
            "define ptr @run(ptr %self, ptr %given, i64 %count) nounwind {",
            *unpacking,
            *call,
            "%result = call ptr @PyBool_FromLong(i64 %valid)\nret ptr %result\n}",
        ]
    )
