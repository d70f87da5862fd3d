"""A task's start and step as machine code, with the memory of the episodes that run on it."""

from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np

from thermogym.compiler.kernel import MANY_ELEMENTS, Argument, Kernel, Layout, aligned_empty, lanes_for
from thermogym.compiler.threads import in_parallel
from thermogym.compiler.tracing import Node, Stage, cut
from thermogym.envs.compile.own_reward import traced_reward
from thermogym.envs.compile.trace import Trace, lasting
from thermogym.physics.values import Value
from thermogym.tasks.episode import Fork, Now
from thermogym.tasks.research.parameters import used_in
from thermogym.tasks.task import Task


class Program:
    """`step(step, memory, actions, observations, rewards, quantities)` moves `count` episodes on by one action.

    It returns False, and changes nothing, if an action is not valid. Environments run along the rows of its results,
    which are `padded` to a whole number of the processor's lanes. The rewards are the usual one, and then that of a
    `reward_fn` that could be traced.

    What is `given` for the episodes has a row for each of the trace's `given` inputs.
    """

    def __init__(self, task: Task, count: int, forked: bool = False) -> None:
        self._task, self._count, self._trace = task, count, (trace := Trace(task, forked))
        self.state_names, self.quantity_names = tuple(trace.state), tuple(trace.quantities)
        own, self.reward_is_compiled = traced_reward(task, trace)
        rewards = [trace.reward] if own is None else [trace.reward, own]

        # What one step works out for the next one's observation, such as the weather, is carried to it.
        carried = trace.known_a_step_early()
        nodes, earlier = cut([*trace.results, *rewards, *carried.values()], Stage.TIME, carried)
        constants = [node for node in earlier if node.stage == Stage.EPISODE]
        kept, after = [*trace.state.values(), *carried, *constants], [*trace.after.values(), *carried.values()]
        self.parameter_names = used_in([*trace.first.values(), *constants], trace.episode)

        self._lanes, step = lanes_for(count, len(nodes)), Argument(Layout.NUMBER, [trace.step])
        stepping = [
            step,
            Argument(Layout.BLOCKS, kept, after),
            Argument(Layout.COLUMNS, trace.action),
            Argument(Layout.ROWS, writes=trace.observation, dtype=np.float32),
            Argument(Layout.ROWS, writes=rewards),
            Argument(Layout.ROWS, writes=list(trace.quantities.values())),
        ]
        kernel = Kernel(stepping, self._lanes, _is_valid(task, trace))
        self.step, self.padded = _repeated(in_parallel(kernel, count), task.repeats), kernel.padded(count)
        self._shapes = [(argument.size, self.padded) for argument in stepping[3:]]
        self._resume = self._compiled(
            step,
            Argument(Layout.ROWS, trace.given),
            Argument(Layout.ROWS, list(trace.state.values())),
            Argument(Layout.BLOCKS, writes=kept),
            Argument(
                Layout.ROWS, writes=task.observation(trace.xp, trace.episode, trace.state, trace.step), dtype=np.float32
            ),
            Argument(Layout.ROWS, writes=_at_rest(task, trace)),
        )
        self.memory = aligned_empty((self.padded // self._lanes, len(kept), self._lanes))
        self.actions = np.zeros((self.padded, len(trace.action)))
        self.commands = self.actions[0] if count == 1 else self.actions[:count]
        self.results = tuple(rows[:, 0] for rows in self.new_results()) if count == 1 else ()

    def first_state(self, given: np.ndarray) -> np.ndarray:
        state = np.empty((len(self.state_names), self.padded))
        self._start(self._filled(given), state)
        return state

    def resume(self, given: np.ndarray, state: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Go on from this state, and return its observations and the quantities of a step that takes no time."""
        observations, _, quantities = self.new_results()
        self._resume(
            step * self._task.repeats, self._filled(given), self._filled(state), self.memory, observations, quantities
        )
        return observations[:, : self._count], quantities[:, : self._count]

    def observations(self, given: np.ndarray, step: int) -> np.ndarray:
        """Those of the present state, which stays as it is."""
        observations, _, quantities = self.new_results()
        state, spare = self._filled(self.state), aligned_empty(self.memory.shape)
        self._resume(step * self._task.repeats, self._filled(given), state, spare, observations, quantities)
        return observations[:, : self._count]

    def forked(self, given: np.ndarray, keys: np.ndarray, step: int) -> np.ndarray:
        """What is given for episodes whose chance follows these keys from this step on."""
        key_row = len(self._trace.params)
        found = np.zeros((len(self._trace.given), self.padded))
        found[: len(given)] = self._filled(given)
        if len(given) == key_row + 1:
            found[key_row + 1] = found[key_row]
        self._fork(step * self._task.repeats, found, self._filled(1.0 * keys[None]))
        return found[:, : self._count]

    def new_results(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Arrays for a step's observations, rewards and quantities. A kept reward holds no quantities in memory."""
        observations, rewards, quantities = self._shapes
        empty: Any = np.empty if self._count < MANY_ELEMENTS else aligned_empty
        return empty(observations, np.float32), np.empty(rewards), empty(quantities)

    @property
    def state(self) -> np.ndarray:
        """A copy, with a row for each of `state_names`."""
        rows = self.memory[:, : len(self.state_names)].transpose(1, 0, 2).copy()
        return rows.reshape(-1, self.padded)[:, : self._count]

    @cached_property
    def _start(self) -> Callable[..., bool]:
        trace = self._trace
        return self._compiled(Argument(Layout.ROWS, trace.given), Argument(Layout.ROWS, writes=[*trace.first.values()]))

    @cached_property
    def _fork(self) -> Callable[..., bool]:
        task, trace = self._task.plant, self._trace
        key, before = trace.xp.input(Stage.EPISODE), Now(task, trace.episode, trace.step)
        after = Now(task, trace.episode._replace(fork=Fork(key, trace.step, {})), trace.step)
        gaps = [task.disturbances[name].gap(after, before[name]) for name in lasting(task)]
        unchanged = [None] * (len(trace.params) + 1)
        return self._compiled(
            Argument(Layout.NUMBER, [trace.step]),
            Argument(Layout.ROWS, trace.given, [*unchanged, key, trace.step, *gaps]),
            Argument(Layout.ROWS, [key]),
        )

    def _compiled(self, *arguments: Argument) -> Callable[..., bool]:
        return Kernel(arguments, self._lanes).over(self._count)

    def _filled(self, rows: np.ndarray) -> np.ndarray:
        return filled(rows, self.padded)


def filled(rows: np.ndarray, width: int) -> np.ndarray:
    """One column stands for all, and the first fills the spare lanes."""
    if rows.shape[1] == width:
        return np.ascontiguousarray(rows, float)
    found = np.empty((len(rows), width))
    found[:, : rows.shape[1]], found[:, rows.shape[1] :] = rows, rows[:, :1]
    return found


def _repeated(run: Callable[..., bool], repeats: int) -> Callable[..., bool]:
    def held(step: int, *arrays: np.ndarray) -> bool:
        return all(run(each, *arrays) for each in range(step * repeats, (step + 1) * repeats))

    return run if repeats == 1 else held


def _at_rest(task: Task, trace: Trace) -> list[Value]:
    """Temperatures, prices and the like are as they stand. Nothing runs, and nothing is used."""
    now = Now(task.plant, trace.episode, trace.step)
    true, timed = task.sense(now, trace.state), {*task.signals, *task.disturbances} - {*task.accounts.summed}
    return [true[name] if name in true else now[name] if name in timed else 0.0 for name in trace.quantities]


def _is_valid(task: Task, trace: Trace) -> Node:
    xp, index = trace.xp, trace.action[0]
    if task.discrete:
        return (index >= 0) & (index < task.action_count) & (index <= xp.floor(index))
    return reduce(xp.logical_and, [abs(command) < np.inf for command in trace.action])
