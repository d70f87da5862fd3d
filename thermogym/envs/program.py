"""A task's start and step as machine code, with the memory of the episodes that run on it."""

from functools import reduce
from typing import Any

import numpy as np

from thermogym.compiler.kernel import MANY_ELEMENTS, Argument, Kernel, Layout, aligned_empty, lanes_for
from thermogym.compiler.threads import in_parallel
from thermogym.compiler.tracing import Node, Stage, cut
from thermogym.envs.own_reward import traced_reward
from thermogym.envs.trace import Trace
from thermogym.tasks.task import Task


class Program:
    """`step(step, memory, actions, observations, rewards, quantities)` moves `count` episodes on by one step.

    It returns False, and changes nothing, if an action is not valid. Environments run along the rows of its results,
    which are `padded` to a whole number of the processor's lanes. The rewards are the usual one, and then that of a
    `reward_fn` that could be traced.
    """

    def __init__(self, task: Task, count: int) -> None:
        self._task, self._count, trace = task, count, Trace(task)
        self.state_names, self.quantity_names = tuple(trace.state), tuple(trace.quantities)
        own, self.reward_is_compiled = traced_reward(task, trace)
        rewards = [trace.reward] if own is None else [trace.reward, own]

        # What one step works out for the next one's observation, such as the weather, is carried to it.
        carried = trace.known_a_step_early()
        constants = _constants([*trace.results, *rewards], carried)
        kept, after = [*trace.state.values(), *carried, *constants], [*trace.after.values(), *carried.values()]
        first = [*trace.first.values(), *trace.at_step(list(carried), 0.0), *constants]
        seen = task.observation(trace.xp, trace.episode, trace.first, 0.0)

        lanes = lanes_for(count, len(cut(trace.results, Stage.TIME, carried)[0]))
        starting = [
            Argument(Layout.ROWS, [*trace.params.values(), trace.key]),
            Argument(Layout.BLOCKS, writes=first),
            Argument(Layout.ROWS, writes=seen, dtype=np.float32),
        ]
        stepping = [
            Argument(Layout.NUMBER, [trace.step]),
            Argument(Layout.BLOCKS, kept, after),
            Argument(Layout.COLUMNS, trace.action),
            Argument(Layout.ROWS, writes=trace.observation, dtype=np.float32),
            Argument(Layout.ROWS, writes=rewards),
            Argument(Layout.ROWS, writes=list(trace.quantities.values())),
        ]
        kernel = Kernel(stepping, lanes, _is_valid(task, trace))
        self.step, self.padded = in_parallel(kernel, count), kernel.padded(count)
        self._shapes = [(argument.size, self.padded) for argument in stepping[3:]]
        self._start = Kernel(starting, lanes).over(count)
        self.memory = aligned_empty((self.padded // lanes, len(kept), lanes))
        self.memory.fill(0.0)
        self.actions = np.zeros((self.padded, len(trace.action)))
        self.commands = self.actions[0] if count == 1 else self.actions[:count]
        self.results = tuple(rows[:, 0] for rows in self.new_results()) if count == 1 else ()
        # A row for each draw, and a last column for the key.
        self._draws = np.column_stack([*task.draws.values(), np.zeros(task.model.draw_count)])

    def start(self, keys: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Begin the episodes of these noise keys and draws, and return their observations as rows."""
        given = np.empty((self._draws.shape[1], self.padded))
        given[:, : self._count] = self._draws[draws].T
        given[-1, : self._count] = keys
        given[:, self._count :] = given[:, :1]
        observations = np.empty(self._shapes[0], np.float32)
        self._start(given, self.memory, observations)
        return observations[:, : self._count]

    def new_results(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Arrays for a step's observations, rewards and quantities. A kept reward holds no quantities in memory."""
        observations, rewards, quantities = self._shapes
        empty: Any = np.empty if self._count < MANY_ELEMENTS else aligned_empty
        return empty(observations, np.float32), np.empty(rewards), empty(quantities)

    @property
    def values(self) -> np.ndarray:
        """A copy of the memory, with a row for each value. The state comes first."""
        return self.memory.transpose(1, 0, 2).copy().reshape(-1, self.padded)[:, : self._count]

    @property
    def state(self) -> dict[str, np.ndarray]:
        return dict(zip(self.state_names, self.values, strict=False))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy compiles its own code, perhaps for a processor with other lanes."""
        return Program, (self._task, self._count), {"values": self.values}

    def __setstate__(self, copied: dict[str, np.ndarray]) -> None:
        values = np.pad(copied["values"], ((0, 0), (0, self.padded - self._count)), "edge")
        self.memory[...] = values.reshape(len(values), len(self.memory), -1).transpose(1, 0, 2)


def _constants(results: list[Any], carried: dict[Node, Node]) -> list[Node]:
    """What holds through an episode, and so is worked out as it starts."""
    _, earlier = cut([*results, *carried.values()], Stage.TIME, carried)
    return [node for node in earlier if node.stage == Stage.EPISODE]


def _is_valid(task: Task, trace: Trace) -> Node:
    xp, index = trace.xp, trace.action[0]
    if task.discrete:
        return (index >= 0) & (index < task.action_count) & (index <= xp.floor(index))
    return reduce(xp.logical_and, [abs(command) < np.inf for command in trace.action])
