"""A calculation recorded as a list of native calls, which run without Python and give its gradient too.

The calls are compiled loops, and SciPy's BLAS and LAPACK. Each number has a cell in one block of memory, so NumPy's
indexing and stacking of arrays of cells cost nothing when the tape runs.
"""

import ctypes
import math
import platform
import threading
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

from thermogym.compiler.loops import Body, Form, Loop, Named, compiled_loop
from thermogym.compiler.native import machine_code, widest_lanes

CELL = np.dtype([("place", np.int64)])
"""Arithmetic on these raises an error. Wherever a tape takes cells, it takes plain numbers too."""
Cells = Any
_VECTOR_BYTES, _MOST_ARGUMENTS = 64, 13
# Two threads would both compile what a cache lacks, and the code that it then dropped would be freed while in use.
_COMPILING = threading.Lock()


class _At(NamedTuple):
    """A place in a thread's memory: its `values`, the `pulls` on them, or its `scratch`."""

    region: str
    start: int


class Tape:
    """Record with `inputs`, `loop`, `product` and `solve`. Then `run` it, from any number of threads at once."""

    def __init__(self, with_gradient: bool = True) -> None:
        self._with_gradient, self._sizes = with_gradient, {"values": 0, "scratch": 0}
        self._constants: list[tuple[int, np.ndarray]] = []
        self._forward: list[Sequence[Any]] = []
        self._backward: list[Sequence[Any]] = []
        self._loops: list[Loop] = []
        self._threads = threading.local()

    def inputs(self, *shape: int) -> Cells:
        start = self._reserve("values", math.prod(shape))
        return np.arange(start, start + math.prod(shape)).view(CELL).reshape(shape)

    def cells(self, values: Any) -> Cells:
        if (values := np.asarray(values)).dtype == CELL:
            return values
        self._constants.append((_start(cells := self.inputs(*values.shape)), values.ravel()))
        return cells

    def loop(
        self,
        body: Body,
        static: Sequence[Hashable],
        fixed: Named,
        first: Named,
        points: Named,
        single: bool = False,
        summed: bool = False,
    ) -> tuple[dict[Any, Cells], dict[Any, Cells]]:
        """The last state, as [lane], and what the body found, as [step, lane] unless it is `summed` over the steps.

        `fixed` and `first` are scalars or [lane]. `points` are [step], or plain numbers as [step, lane], whose lanes
        are repeated in turn. Without `points` there is one step. The body is compiled once for each `static`.
        """
        # The compiled loop checks no bounds, and takes at least one step.
        steps, *other_lengths = {len(values) for values in points.values()} or {1}
        if other_lengths or not steps:
            raise ValueError("A loop's points must all have the same number of steps, and at least one.")
        data = {name: values for name, values in points.items() if values.size > len(values)}
        shared = {name: self.cells(values).ravel() for name, values in points.items() if name not in data}
        given = [self.cells(values) for values in (*fixed.values(), *first.values())]
        data_lanes = math.lcm(*(values.shape[1] for values in data.values()))
        lanes = max(data_lanes, *(each.size for each in given))
        own = np.dtype(np.float32 if single else np.float64)
        width = widest_lanes() * (1 + single) if lanes > 1 else 1
        names = tuple(static), tuple(fixed), tuple(first), tuple(shared), tuple(data)
        with _COMPILING:
            loop = compiled_loop(Form(body, *names, width, own, summed, self._with_gradient))
        self._loops.append(loop)

        blocks = math.ceil(lanes / width)
        data_blocks = min(blocks, math.lcm(data_lanes, width) // width)
        packed = _aligned(data_blocks * steps * len(data) * width, own).reshape(data_blocks, steps, len(data), width)
        for k, values in enumerate(data.values()):
            by_lane = values[:, np.arange(data_blocks * width) % values.shape[1]]
            packed[:, :, k] = by_lane.reshape(steps, data_blocks, width).swapaxes(0, 1)
        turns = np.arange(blocks * width).reshape(blocks, width)
        by_lane = np.stack([each["place"].take(turns % each.size) for each in given], axis=1).view(CELL)
        by_step = np.stack(list(shared.values()), axis=1) if shared else self.inputs(1)
        read = self._gathered(by_lane, copy=True), self._gathered(by_step)
        last = self.inputs(blocks, len(first), width)
        found = self.inputs(len(loop.found_names), *(() if summed else (steps,)), blocks * width)
        history = self._reserve("scratch", self._with_gradient * blocks * steps * last[0].size * own.itemsize // 8 + 1)
        sizes = _At("scratch", history), steps, blocks, data_blocks
        self._forward.append((loop.forward, *map(_values, read), packed, _values(last), _values(found), *sizes))
        self._backward.append(
            (loop.backward, *map(_values, read), packed, _pulls(last), _pulls(found), *sizes, *map(_pulls, read))
        )
        last = last.swapaxes(0, 1).reshape(len(first), blocks * width)[:, :lanes]
        return dict(zip(first, last, strict=True)), dict(zip(loop.found_names, found[..., :lanes], strict=True))

    def product(self, left: Cells, right: Cells, plus: Cells = None) -> Cells:
        """`left @ right + plus`, of matrices."""
        left, right = self.cells(left), self.cells(right)
        (rows, inner), columns = left.shape, right.shape[1]
        a, b = self._gathered(left), self._gathered(right)
        result = self.inputs(rows, columns) if plus is None else self._gathered(self.cells(plus), copy=True)
        added = float(plus is not None)
        self._forward.append(_gemm("NN", rows, columns, inner, _values(a), _values(b), _values(result), 1.0, added))
        self._backward.append(_gemm("NT", rows, inner, columns, _pulls(result), _values(b), _pulls(a)))
        self._backward.append(_gemm("TN", inner, columns, rows, _values(a), _pulls(result), _pulls(b)))
        return result

    def solve(self, matrix: Cells, right: Cells) -> Cells:
        """The matrix's inverse times `right`."""
        (size, columns), pivots = right.shape, _At("scratch", self._reserve("scratch", len(right)))
        # LAPACK reads by columns, and overwrites both.
        a, x = (self._gathered(self.cells(each).T, copy=True) for each in (matrix, right))
        n, count, status = np.int32(size), np.int32(columns), _At("scratch", self._reserve("scratch", 1))
        self._forward.append((_routine("dgesv"), n, count, _values(a), n, pivots, _values(x), n, status))
        self._backward.append(_gemm("TN", size, size, columns, _values(x), _pulls(x), _pulls(a), -1.0))
        self._backward.append((_routine("dgetrs"), b"T", n, count, _values(a), n, pivots, _pulls(x), n, status))
        return x.T

    def run(self, given: Sequence[tuple[Cells, Any]] = (), slope_of: Cells = None) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's value with these inputs, and the slope of one cell with respect to each input, by `place`.

        This thread's next run overwrites both.
        """
        values, pulls, call = getattr(self._threads, "linked", None) or self._link()
        for cells, numbers in given:
            values[cells["place"]] = numbers
        if slope_of is not None:
            pulls.fill(0.0)
            pulls[slope_of["place"]] = 1.0
        call(len(self._forward) + (slope_of is not None) * len(self._backward))
        return values, pulls

    def _link(self) -> tuple[np.ndarray, np.ndarray, Callable[[int], None]]:
        sizes = self._sizes | {"pulls": self._sizes["values"] * self._with_gradient}
        memory = {region: _aligned(size, np.dtype(float)) for region, size in sizes.items()}
        starts, kept = {region: array.ctypes.data for region, array in memory.items()}, []
        for start, numbers in self._constants:
            memory["values"][start : start + len(numbers)] = numbers

        def word(argument: Any) -> int:
            if isinstance(argument, _At):
                return starts[argument.region] + 8 * argument.start
            if isinstance(argument, int):
                return argument
            kept.append(np.asarray(argument))
            return kept[-1].ctypes.data

        calls = [*self._forward, *reversed(self._backward * self._with_gradient)]
        table = np.array([[*map(word, call), *[0] * (1 + _MOST_ARGUMENTS - len(call))] for call in calls], np.uint64)
        address, caller = table.ctypes.data, ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(_routine("calls"))
        self._threads.kept = memory, kept, table
        self._threads.linked = memory["values"], memory["pulls"], lambda count: caller(address, count)
        return self._threads.linked

    def _reserve(self, region: str, doubles: int) -> int:
        start = self._sizes[region]
        self._sizes[region] += doubles + -doubles % (_VECTOR_BYTES // 8)
        return start

    def _gathered(self, cells: Cells, copy: bool = False) -> Cells:
        """These cells, side by side in memory."""
        places = np.ascontiguousarray(cells["place"]).ravel()
        if not copy and (np.diff(places) == 1).all():
            return cells
        result = self.inputs(*cells.shape)
        self._forward.append((_routine("gather"), _values(result), _At("values", 0), places, len(places)))
        self._backward.append((_routine("scatter"), _pulls(result), _At("pulls", 0), places, len(places)))
        return result


def looped(
    body: Body, static: Sequence[Hashable], fixed: Named, first: Named, points: Named, single: bool = False
) -> tuple[dict[Any, np.ndarray], dict[Any, np.ndarray]]:
    """`Tape.loop`, run at once on numbers."""
    tape = Tape(with_gradient=False)
    last, found = tape.loop(body, static, fixed, first, points, single)
    values = tape.run()[0]

    def numbers(cells: Cells) -> np.ndarray:
        # A loop's results lie in memory as their cells do, so they need no copy.
        return np.lib.stride_tricks.as_strided(values[_start(cells) :], cells.shape, cells.strides)

    return {name: values[cells["place"]] for name, cells in last.items()}, {n: numbers(c) for n, c in found.items()}


def _start(cells: Cells) -> int:
    return int(cells["place"].flat[0]) if cells.size else 0


def _values(cells: Cells) -> _At:
    return _At("values", _start(cells))


def _pulls(cells: Cells) -> _At:
    return _At("pulls", _start(cells))


def _aligned(size: int, dtype: np.dtype) -> np.ndarray:
    array = np.zeros(size + _VECTOR_BYTES, dtype)
    return array[-array.ctypes.data % _VECTOR_BYTES // dtype.itemsize :][:size]


def _gemm(
    turned: str, rows: int, columns: int, inner: int, a: _At, b: _At, c: _At, factor: float = 1.0, kept: float = 1.0
) -> tuple[Any, ...]:
    """c = factor·a·b + kept·c, where T transposes a or b. BLAS reads by columns, so it is given cᵀ = bᵀ·aᵀ."""
    a_row, b_row = rows if turned[0] == "T" else inner, inner if turned[1] == "T" else columns
    n, m, k, a_step, b_step = map(np.int32, (columns, rows, inner, a_row, b_row))
    return _routine("dgemm"), turned[1].encode(), turned[0].encode(), n, m, k, factor, b, b_step, a, a_step, kept, c, n


@cache
def _routine(name: str) -> int:
    """The address of a routine of BLAS, of LAPACK or of `_helpers`."""
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__).get(name)
    if capsule is None:
        with _COMPILING:
            return _helpers().get_function_address(name)
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return address_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule))


@cache
def _helpers() -> Any:
    def counted(name: str, arguments: str, body: str, before: str = "", after: str = "") -> str:
        return f"""define void @{name}({arguments}, i64 %count) {{
            entry: {before} br label %loop
            loop: %i = phi i64 [0, %entry], [%next, %loop] {body}
            %next = add i64 %i, 1  %more = icmp ult i64 %next, %count  br i1 %more, label %loop, label %done
            done: {after} ret void }}"""

    places = """%at = getelementptr i64, ptr %places, i64 %i  %place = load i64, ptr %at
        %near = getelementptr double, ptr %row, i64 %i  %far = getelementptr double, ptr %all, i64 %place
        %there = load double, ptr %far """
    moves = {
        "gather": "store double %there, ptr %near",
        "scatter": "%here = load double, ptr %near  %sum = fadd double %here, %there  store double %sum, ptr %far",
    }
    functions = [counted(name, "ptr %row, ptr %all, ptr %places", places + move) for name, move in moves.items()]
    words = range(1 + _MOST_ARGUMENTS)
    call = "".join(
        f"%p{k} = getelementptr [{len(words)} x ptr], ptr %table, i64 %i, i64 {k}  %w{k} = load ptr, ptr %p{k} "
        for k in words
    )
    call += f"call void %w0({', '.join(f'ptr %w{k}' for k in words[1:])})"
    flush = restore = ""
    if platform.machine().lower() in ("x86_64", "amd64"):
        # Loads that die away become subnormal numbers, which take x86 a hundred times as long unless it flushes them.
        functions += [f"declare void @llvm.x86.sse.{each}mxcsr(ptr)" for each in ("st", "ld")]
        flush = """%mode = alloca i32  call void @llvm.x86.sse.stmxcsr(ptr %mode)  %usual = load i32, ptr %mode
            %flushing = or i32 %usual, 32832  store i32 %flushing, ptr %mode
            call void @llvm.x86.sse.ldmxcsr(ptr %mode)"""
        restore = "store i32 %usual, ptr %mode  call void @llvm.x86.sse.ldmxcsr(ptr %mode)"
    return machine_code("\n".join([*functions, counted("calls", "ptr %table", call, flush, restore)]))
