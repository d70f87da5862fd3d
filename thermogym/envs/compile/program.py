"""A task's step for one environment, as straight-line Python on floats, generated from one trace of it."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any

import numpy as np

from thermogym.envs.compile.tracing import FLOAT_SPELLING, Node, Stage, Trace, evaluate, spelled
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value
from thermogym.tasks.episode import Episode
from thermogym.tasks.task import Task

# Python's parser limits how deeply brackets nest.
LONGEST_EXPRESSION = 200


class Program:
    """Three functions, each doing only the work that can't be done earlier.

    `step(constants, row, state, action)` takes `constants` as floats, and one row of the `timeline`. It returns the
    next state, the observation, the reward and the step's quantities by name.
    """

    step: Callable[..., tuple[Any, ...]]

    def __init__(self, task: Task) -> None:
        self._task = task
        self._trace = trace = Trace(task)
        self.state_names = tuple(trace.state)
        stepped, needed = trace.cut(trace.results, Stage.STEP)
        self._row = [node for node in needed if node.stage == Stage.TIME]
        self._timed, needed_earlier = trace.cut(self._row, Stage.TIME)
        self._constants = [node for node in dict.fromkeys(needed + needed_earlier) if node.stage == Stage.EPISODE]
        self._prepared, _ = trace.cut(self._constants, Stage.EPISODE)

        # Names can come from a model file, so they reach the code as variables.
        labels = {f"label{index}": name for index, name in enumerate(trace.quantities)}
        named = ", ".join(f"{label}: {spelled(trace.quantities[name])}" for label, name in labels.items())
        source = "\n".join(
            [
                "def step(constants, row, state, action):",
                f"    {_listed(self._constants)} = constants",
                f"    {_listed(self._row)} = row",
                f"    {_listed(trace.state.values())} = state",
                f"    {_listed(trace.action)} = action",
                *_lines(stepped, trace.results),
                f"    return ({_listed(trace.after.values())}, {_listed(trace.observation)},",
                f"            {spelled(trace.reward)}, {{{named}}})",
            ]
        )
        tables = {node.name: trace.tables[node].tolist() for node in needed if node.stage == Stage.FIXED}
        scope: dict[str, Any] = {"math": math, "bisect_left": bisect_left, **tables, **labels}
        exec(_compiled(source), scope)
        self.step = scope["step"]

    def constants(self, episode: Episode) -> list[Value]:
        """What stays fixed through an episode, as NumPy arrays."""
        known = evaluate(NUMPY, self._prepared, self._trace.fixed(episode.params, episode.key))
        return [known[node] for node in self._constants]

    def timeline(self, constants: Sequence[Value], steps: np.ndarray) -> list[list[float]]:
        """What depends on time but not on actions, with a row for each of the steps."""
        known = self._trace.tables | dict(zip(self._constants, constants, strict=True)) | {self._trace.step: steps}
        known = evaluate(NUMPY, self._timed, known)
        return np.array([known[node] for node in self._row]).reshape(-1, len(steps)).T.tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._task,)


@lru_cache(maxsize=32)
def _compiled(source: str) -> CodeType:
    return compile(source, "<thermogym task>", "exec")


def _listed(values: Iterable[Value]) -> str:
    return "(" + "".join(f"{spelled(value)}, " for value in values) + ")"


def _lines(nodes: list[Node], results: Sequence[Value]) -> list[str]:
    """A value that is used once is written in place, which saves a store and a load."""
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
