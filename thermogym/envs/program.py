"""A task as straight-line Python, generated from one trace of it."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from thermogym.envs.namespace import NUMPY
from thermogym.envs.task import Task
from thermogym.envs.tracing import CONDITIONS, FLOAT_SPELLING, NOISE, Node, Stage, Trace, spelled, stage_of
from thermogym.physics.values import Value

# Python's parser limits how deeply brackets nest.
LONGEST_EXPRESSION = 200


class Program:
    """Three functions, each doing only the work that can't be done earlier.

    - `constants(params, key)`: what stays fixed through an episode, on NumPy arrays.
    - `timeline(constants, steps)`: what depends on time but not on actions, for many steps at once, on NumPy arrays.
    - `step(constants, row, state, action)`, on floats or on arrays. `row` is one step of the timeline.
      It returns the next state, the observation, the reward and the step's quantities by name.
    """

    constants: Callable[..., tuple[Value, ...]]
    timeline: Callable[..., tuple[Value, ...]]
    step: Callable[..., tuple[Any, ...]]

    def __init__(self, task: Task, on_floats: bool) -> None:
        self._arguments = task, on_floats
        trace = Trace(task)
        self.state_names = tuple(trace.state)
        stepped, needed = trace.cut(trace.results, Stage.STEP)
        row = [node for node in needed if node.stage == Stage.TIME]
        timed, needed_earlier = trace.cut(row, Stage.TIME)
        constants = [node for node in dict.fromkeys(needed + needed_earlier) if node.stage == Stage.EPISODE]
        prepared, _ = trace.cut(constants, Stage.EPISODE)

        # Names can come from a model file, so they reach the code as variables.
        labels = {f"label{index}": name for index, name in enumerate(trace.quantities)}
        named = ", ".join(f"{label}: {spelled(trace.quantities[name])}" for label, name in labels.items())
        self.source = "\n".join(
            [
                f"def constants(params, {trace.key.name}):",
                f"    {_listed(trace.params.values())} = params",
                *_array_lines(prepared, constants),
                f"    return {_listed(constants)}",
                f"def timeline(constants, {trace.step.name}):",
                f"    {_listed(constants)} = constants",
                *_array_lines(timed, row),
                f"    return {_listed(row)}",
                "def step(constants, row, state, action):",
                f"    {_listed(constants)} = constants",
                f"    {_listed(row)} = row",
                f"    {_listed(trace.state.values())} = state",
                f"    {_listed(trace.action)} = action",
                *(_float_lines if on_floats else _array_lines)(stepped, trace.results),
                f"    return ({_listed(trace.after.values())}, {_listed(trace.observation)},",
                f"            {spelled(trace.reward)}, {{{named}}})",
            ]
        )
        functions = {f"np_{name}": getattr(NUMPY, name) for name in (*FLOAT_SPELLING, *NOISE)}
        scope: dict[str, Any] = {"math": math, **functions, **trace.tables, **labels}
        exec(_compiled(self.source), scope)
        self.constants, self.timeline, self.step = scope["constants"], scope["timeline"], scope["step"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, self._arguments


@lru_cache(maxsize=32)
def _compiled(source: str) -> CodeType:
    return compile(source, "<thermogym task>", "exec")


def _listed(values: Iterable[Value]) -> str:
    return "(" + "".join(f"{spelled(value)}, " for value in values) + ")"


def _float_lines(nodes: list[Node], results: Sequence[Value]) -> list[str]:
    """Statements on floats. A value that is used once is written in place, which saves a store and a load."""
    uses: Counter[Value] = Counter([*results, *results])
    for node in nodes:
        for position, value in enumerate(node.operands):
            uses[value] += FLOAT_SPELLING[node.operation].count(f"{{{position}}}")
    lines: list[str] = []
    pending: dict[Node, str] = {}
    for node in nodes:
        text = FLOAT_SPELLING[node.operation].format(*(pending.pop(value, spelled(value)) for value in node.operands))
        if uses[node] == 1 and len(text) < LONGEST_EXPRESSION:
            pending[node] = text
        else:
            lines.append(f"    {node.name} = {text}")
    return lines


def _array_lines(nodes: list[Node], results: Sequence[Value]) -> list[str]:
    """Statements on arrays. Each array is overwritten or freed at its last use, to keep the work in the cache."""
    temporary = set(nodes) - set(results)
    last_use = {value: node for node in nodes for value in node.operands if value in temporary}
    lines = []
    for node in nodes:
        arguments = [spelled(value) for value in node.operands]
        spent = [value for value in dict.fromkeys(node.operands) if last_use.get(value) is node]
        # Only the step's own arrays are sure to have the full shape.
        reusable = [value for value in spent if stage_of(value) == Stage.STEP and value.operation not in CONDITIONS]
        if reusable and node.operation not in CONDITIONS and isinstance(getattr(NUMPY, node.operation), np.ufunc):
            arguments.append(f"out={reusable[0].name}")
        lines.append(f"    {node.name} = np_{node.operation}({', '.join(arguments)})")
        lines += [f"    del {value.name}" for value in spent]
    return lines
