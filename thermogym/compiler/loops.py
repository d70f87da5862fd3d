"""A loop over steps, for many lanes at once, as machine code; and its adjoint, which runs the steps backwards.

Both take the `_ARGUMENTS`. Lanes go through in blocks that fill the processor's vectors.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from thermogym.compiler.derivatives import moved_by, pulled_back
from thermogym.compiler.instructions import FLOAT, INT32, INT64, Code, Operations, Register
from thermogym.compiler.native import FRAME_FIRST, machine_code
from thermogym.compiler.tracing import Node, Stage, Tracer, cut, evaluate
from thermogym.physics.values import Value

Named = Mapping[Any, Value]
Body = Callable[..., tuple[Named, Named]]
"""`body(*static, xp, fixed, state, point)` gives the next state, and what it found at that point."""

_ARGUMENTS = {
    "lanes": "ptr",  # [block, fixed and first state, lane]
    "shared": "ptr",  # [step, name]
    "data": "ptr",  # [block, step, name, lane], in the loop's precision
    "last": "ptr",  # [block, state, lane]; the adjoint reads the pulls on it here
    "found": "ptr",  # [name, step, block, lane]; likewise
    "history": "ptr",  # [block, step, state, lane], in the loop's precision, if there is an adjoint
    "steps": "i64",
    "blocks": "i64",
    "data_blocks": "i64",  # fewer than `blocks` are repeated in turn
    "lane_pulls": "ptr",
    "shared_pulls": "ptr",
}


class Form(NamedTuple):
    """All that a loop's code depends on. What it finds is `summed` over the steps, or else kept for each."""

    body: Body
    static: tuple[Hashable, ...]
    fixed: tuple[Hashable, ...]
    state: tuple[Hashable, ...]
    shared: tuple[Hashable, ...]
    data: tuple[Hashable, ...]
    width: int
    real: np.dtype
    summed: bool
    with_adjoint: bool


class Loop:
    """`forward` and `backward` are addresses, which are valid for as long as this object lives."""

    def __init__(self, form: Form) -> None:
        self.form, self._xp = form, Tracer()
        self._fixed, self._state = self._inputs(form.fixed, Stage.EPISODE), self._inputs(form.state, Stage.STEP)
        self._shared, self._data = self._inputs(form.shared, Stage.TIME), self._inputs(form.data, Stage.TIME)
        point = dict(zip(form.shared + form.data, self._shared + self._data, strict=True))
        fixed, state = dict(zip(form.fixed, self._fixed, strict=True)), dict(zip(form.state, self._state, strict=True))
        after, found = form.body(*form.static, self._xp, fixed, state, point)
        self.found_names, self._found, self._after = list(found), list(found.values()), [after[n] for n in form.state]
        functions = [self._forward(), *([self._backward()] if form.with_adjoint else [])]
        declared = {line: None for each in functions for line in each.code.declarations}
        self._code = machine_code("\n".join([*declared, *(line for each in functions for line in each.lines)]))
        self.forward, self.backward = map(self._code.get_function_address, ("forward", "backward"))

    def _inputs(self, names: Iterable[Any], stage: Stage) -> list[Node]:
        return [self._xp.input(stage) for _ in names]

    def _forward(self) -> "_Function":
        out, form, states = _Function(self.form, self._xp.tables), self.form, len(self._state)
        with out.each_block("forward"):
            given = out.load(out.lane_row("lanes"), len(self._fixed) + states)
            out.known |= zip(self._fixed, given, strict=False)
            out.work_out(cut(self._after + self._found, Stage.TIME)[1])
            first = [(value, form.real) for value in given[len(self._fixed) :]]
            with out.counting("%steps", first + [(0.0, FLOAT)] * (len(self._found) * form.summed)) as (step, carried):
                out.known |= zip(self._state, carried, strict=False)
                if form.with_adjoint:
                    out.store(out.own_row("history", out.block, step, states), carried[:states])
                self._read_point(out, step)
                results = out.work_out(self._after + self._found)
                carried[:states] = results[:states]
                for k, value in enumerate(results[states:]):
                    if form.summed:
                        carried[states + k] = out.in_double(carried[states + k], value)
                    else:
                        out.store(out.found_row(k, step), [value])
            out.store(out.row("last", out.block, states), carried[:states])
            for k, total in enumerate(carried[states:]):
                out.store(out.found_row(k, 0), [total])
        return out

    def _backward(self) -> "_Function":
        """Pulls on what holds through the loop are summed over the steps, and only then taken back to `fixed`."""
        form, states, results = self.form, len(self._state), self._after + self._found
        within, held = cut(results, Stage.TIME)
        moved = moved_by(self._fixed + self._state + self._shared, cut(results)[0])
        on_after = self._inputs(self._after, Stage.STEP)
        on_found = self._inputs(self._found, Stage.EPISODE if form.summed else Stage.TIME)
        pulls = pulled_back(within, list(zip(results, on_after + on_found, strict=True)), moved)
        held = [node for node in held if node in pulls]
        sums, totals = self._inputs(held, Stage.STEP), self._inputs(held, Stage.STEP)
        carried_on = [pulls.get(node, 0.0) for node in self._state]
        carried_on += [so_far + pulls[node] for node, so_far in zip(held, sums, strict=True)]
        on_shared = {k: pulls[node] for k, node in enumerate(self._shared) if node in pulls}
        on_fixed = pulled_back(cut(held)[0], list(zip(held, totals, strict=True)), moved)

        out = _Function(form, self._xp.tables)

        def read_pulls(step: Value) -> None:
            out.known |= {node: out.load(out.found_row(k, step), 1)[0] for k, node in enumerate(on_found)}

        with out.each_block("backward"):
            out.read(self._fixed, out.lane_row("lanes"))
            if form.summed:
                read_pulls(0)
            out.work_out(cut([*carried_on, *on_shared.values()], Stage.TIME)[1])
            first = [*out.load(out.row("last", out.block, states), states), *[0.0] * len(sums)]
            with out.counting("%steps", [(value, form.real) for value in first]) as (count, carried):
                step = out.steps - 1 - count
                out.known |= zip(on_after + sums, carried, strict=True)
                out.read(self._state, out.own_row("history", out.block, step, states))
                self._read_point(out, step)
                if not form.summed:
                    read_pulls(step)
                carried[:] = out.work_out(carried_on)
                for k, pull in zip(on_shared, out.work_out(list(on_shared.values())), strict=True):
                    out.add_lanes(out.row("shared_pulls", step * len(self._shared) + k, 1, wide=False), pull)
            out.known |= zip(totals, carried[states:], strict=True)
            found = out.work_out([on_fixed.get(node, 0.0) for node in self._fixed])
            out.store(out.lane_row("lane_pulls"), found + carried[:states])
        return out

    def _read_point(self, out: "_Function", step: Register) -> None:
        out.read(self._data, out.own_row("data", out.block % out.size("data_blocks"), step, len(self._data)))
        out.read(self._shared, out.row("shared", step, len(self._shared), wide=False))


compiled_loop = lru_cache(maxsize=64)(Loop)


class _Row(NamedTuple):
    """Values side by side in memory."""

    address: str
    dtype: np.dtype
    wide: bool


class _Function(Operations):
    """The instructions of one function, in the order in which they are asked for. Graphs are evaluated on it."""

    def __init__(self, form: Form, tables: Named) -> None:
        super().__init__(code := Code(form.width, "v", form.real))
        self.form, self.code, self.known, self._label = form, code, dict(tables), "entry"
        self.lines = code.before = code.loop
        self.steps = self.size("steps")

    def lookup(self, table: np.ndarray, index: Register) -> Register:
        code, name = self.code, f"@table{id(table)}"
        entries = ", ".join(code.typed(entry, FLOAT, False) for entry in table)
        code.declarations[f"{name} = private constant [{len(table)} x double] [{entries}]"] = None
        index = code.minimum(code.maximum(0.0, index), len(table) - 1.0)
        return code.take(Register(code, name, INT64, False), index.astype(INT32))

    def work_out(self, results: Sequence[Value]) -> list[Value]:
        evaluate(self, cut(results, given=self.known)[0], self.known)
        return [self.known.get(value, value) for value in results]

    def size(self, name: str) -> Register:
        return Register(self.code, f"%{name}", INT64, False)

    @contextmanager
    def each_block(self, name: str) -> Iterator[None]:
        arguments = ", ".join(f"{kind} %{name}" for name, kind in _ARGUMENTS.items())
        self.lines += [
            f'define void @{name}({arguments}) nounwind "probe-stack"="inline-asm" {{',
            "entry:",
            FRAME_FIRST,
        ]
        with self.counting("%blocks", []) as (self.block, _):
            yield
        self.lines += ["ret void", "}"]

    @contextmanager
    def counting(self, count: str, first: Sequence[tuple[Value, np.dtype]]) -> Iterator[tuple[Register, list[Value]]]:
        """A loop that runs at least once. Put the next values into the list that it carries."""
        code, outside, loop = self.code, self._label, f"loop{len(self.lines)}"
        starts = [(0, INT64, False), *((value, dtype, True) for value, dtype in first)]
        entering = [f"{code.type_of(*each[1:])} [{code.spelled(*each)}, %{outside}]" for each in starts]
        self.lines += [f"br label %{loop}", f"{loop}:"]
        self._label, place = loop, len(self.lines)
        index, *carried = registers = [Register(code, f"%{loop}.{k}", *each[1:]) for k, each in enumerate(starts)]
        yield index, carried
        again = [code.spelled(v, r.dtype, r.wide) for v, r in zip([index + 1, *carried], registers, strict=True)]
        self.lines[place:place] = [
            f"{register.name} = phi {one}, [{other}, %{self._label}]"
            for register, one, other in zip(registers, entering, again, strict=True)
        ]
        self.lines += [f"%{loop}.more = icmp ult i64 {again[0]}, {count}"]
        self.lines += [f"br i1 %{loop}.more, label %{loop}, label %{loop}.done", f"{loop}.done:"]
        self._label = f"{loop}.done"

    def row(self, array: str, index: Register, length: int, dtype: np.dtype = FLOAT, wide: bool = True) -> _Row:
        kind = f"[{length} x {self.code.type_of(dtype, wide)}]"
        address = self.code.emit(f"getelementptr {kind}, ptr %{array}, i64 {index.name}", INT64, False)
        return _Row(address.name, dtype, wide)

    def lane_row(self, array: str) -> _Row:
        return self.row(array, self.block, len(self.form.fixed + self.form.state))

    def own_row(self, array: str, block: Register, step: Register, length: int) -> _Row:
        return self.row(array, block * self.steps + step, length, self.form.real)

    def found_row(self, number: int, step: Value) -> _Row:
        of_step = number if self.form.summed else self.steps * number + step
        return self.row("found", self.size("blocks") * of_step + self.block, 1)

    def _place(self, row: _Row, k: int) -> str:
        kind = self.code.type_of(row.dtype, row.wide)
        return f"ptr {self.code.emit(f'getelementptr {kind}, ptr {row.address}, i64 {k}', INT64, False).name}, align 4"

    def load(self, row: _Row, count: int, dtype: np.dtype | None = None) -> list[Register]:
        loads = (f"load {self.code.type_of(row.dtype, row.wide)}, {self._place(row, k)}" for k in range(count))
        wanted = self.form.real if dtype is None else dtype
        return [self.code.emit(each, row.dtype, row.wide).astype(wanted) for each in loads]

    def read(self, nodes: Sequence[Node], row: _Row) -> None:
        self.known |= zip(nodes, self.load(row, len(nodes)), strict=True)

    def store(self, row: _Row, values: Sequence[Value]) -> None:
        for k, value in enumerate(values):
            self.lines.append(f"store {self.code.typed(value, row.dtype, row.wide)}, {self._place(row, k)}")

    def in_double(self, total: Register, more: Value) -> Register:
        """Their sum, as a long one would lose too much in single precision."""
        operands = f"{self.code.typed(total, FLOAT, total.wide)}, {self.code.spelled(more, FLOAT, total.wide)}"
        return self.code.emit(f"fadd {operands}", FLOAT, total.wide)

    def add_lanes(self, row: _Row, value: Register) -> None:
        code, real = self.code, self.form.real
        if code.lanes > 1:
            name, kind = f"@llvm.vector.reduce.fadd.v{code.lanes}f{8 * real.itemsize}", code.type_of(real, False)
            code.declarations[f"declare {kind} {name}({kind}, {code.type_of(real, True)})"] = None
            value = code.emit(f"call reassoc {kind} {name}({kind} -0.0, {code.typed(value, real, True)})", real, False)
        self.store(row, [self.in_double(self.load(row, 1, FLOAT)[0], value)])
