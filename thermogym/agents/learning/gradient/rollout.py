"""A network and its plant as machine code, which plays many training episodes side by side."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from thermogym.agents.network import Average, averaging, context_scale, interface
from thermogym.agents.recurrence import Recurrence
from thermogym.compiler.dense import LANES, dense_network
from thermogym.compiler.kernel import Argument, Kernel, Layout, aligned_empty
from thermogym.compiler.tracing import Stage, cut
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.envs import driver
from thermogym.envs.compile.own_reward import required_reward
from thermogym.envs.compile.trace import Trace
from thermogym.errors import InputError
from thermogym.tasks import make_task
from thermogym.tasks.controls import Control
from thermogym.tasks.task import Task

# A long episode would leave few updates, so it is played in stretches of about this many steps, or a day at least.
STRETCH_STEPS = 1000
SAMPLED_EVERY = 13

Matrices = list[np.ndarray]
"""Each layer's weights as [output, input], with its biases as the last column."""


class TrainingStep:
    """A task's traced step, on continuous commands. It has only what the reward and the network's `inputs` need.

    `kept` is all that the future depends on, and the step replaces the first of those with `written`. They begin with
    `totals` sums: the reward, and each of the task's `violations`, in the reward that as many kelvin-hours lose.
    With a `reward_fn`, the user has said what a violation costs, so there is only the first.
    """

    def __init__(self, task: Task, lead: Task, averages: Sequence[Average]) -> None:
        keywords = driver.keywords_of(task) | {"actions": "continuous"}
        self.task, self.trace = task, (trace := Trace(make_task(task.env_id, **keywords) if task.discrete else task))
        xp, self.violation_unit = trace.xp, task.accounts.violation_weight * HOUR_S / task.plant.step_s
        summed = [trace.reward, *(trace.quantities[name] * self.violation_unit for name in task.violations)]
        if task.settings.reward_fn:
            summed = [required_reward("gradient", xp, task, trace.quantities, trace.reward)]
        self.totals = len(summed)
        self.after = Recurrence(xp, trace.state, trace.after, [*summed, *trace.observation]).after

        scales = list(zip(*(each.tolist() for each in context_scale(task, interface(lead))), strict=True))
        first_seen, seen = (
            [value * factor + offset for value, (factor, offset) in zip(each, scales, strict=True)]
            for each in (task.observation(xp, trace.episode, trace.first, trace.step), trace.observation)
        )
        columns, rates = (each.tolist() for each in averaging(task, averages))
        totals, means = ([xp.input(Stage.STEP) for _ in each] for each in (summed, averages))
        ends = xp.where(task.within_decision(xp, trace.step + 1), 0.0, 1.0) if task.repeats > 1 else 1.0
        moved = [mean + (seen[at] - mean) * (rate * ends) for mean, at, rate in zip(means, columns, rates, strict=True)]
        first_means = [first_seen[at] for at in columns]
        self.first_inputs, self.inputs = first_seen + first_means, seen + moved
        self.input_names = [*task.observation_names, *(name for name, _ in averages)]

        # What one step works out for the next one's observation, such as the weather, is carried to it.
        carried = trace.known_a_step_early()
        added = [total + value * ends for total, value in zip(totals, summed, strict=True)]
        self.written = [*added, *moved, *self.after.values(), *carried.values()]
        earlier = cut([*self.written, *self.inputs], Stage.TIME, carried)[1]
        further = [*carried, *(node for node in earlier if node.stage == Stage.EPISODE)]
        self.kept = [*totals, *means, *(trace.state[name] for name in self.after), *further]
        self.first_kept = [*[0.0] * self.totals, *first_means, *(trace.first[name] for name in self.after), *further]

    def given(self, seeds: Sequence[int]) -> np.ndarray:
        """The parameters and the key of each seed's episode, in columns."""
        episode = driver.begin(self.task, np.array(seeds, np.uint32), None)[0]
        return np.array([*episode.params.values(), episode.key], float)


class Rollouts:
    """`count` episodes in lockstep, each with a variation of its own on one network.

    `memory` has what the step keeps, as [block, value, lane]. `inputs` and `commands` are [value, episode].
    """

    def __init__(self, step: TrainingStep, widths: Sequence[int], count: int) -> None:
        self.task, self.count, self._totals, task, trace = step.task, count, step.totals, step.task, step.trace
        longest = max(STRETCH_STEPS, task.plant.clock.whole_steps(DAY_S))
        self.stretches = min(math.ceil(task.plant.episode_steps / longest), task.episode_steps)
        self.memory = aligned_empty((count // LANES, len(step.kept), LANES))
        self.given, self._given = np.empty((len(trace.given), count)), step.given
        self.inputs, self.commands = (aligned_empty((widths[at], count), np.float32) for at in (0, -1))
        rows = sum(inputs + 1 + outputs for inputs, outputs in pairwise(widths))
        self._variations = aligned_empty((count // LANES, rows, LANES), np.float32)
        self.arrays = [self.given, self.memory, self.inputs]
        for array in self.arrays:
            array.fill(0.0)
        self._network, time = dense_network(tuple(widths), count), Argument(Layout.NUMBER, [trace.step])
        starting = [
            time,
            Argument(Layout.ROWS, trace.given),
            Argument(Layout.BLOCKS, writes=step.first_kept),
            Argument(Layout.ROWS, writes=step.first_inputs, dtype=np.float32),
        ]
        stepping = [
            time,
            Argument(Layout.BLOCKS, step.kept, step.written),
            Argument(Layout.ROWS, trace.action, dtype=np.float32),
            Argument(Layout.ROWS, writes=step.inputs, dtype=np.float32),
        ]
        self._start, self.step = (Kernel(each, LANES).over(count) for each in (starting, stepping))

    def stretch(self, number: int) -> range:
        """The steps of this stretch. After an episode's last comes the first of the next."""
        place, steps = number % self.stretches, self.task.episode_steps
        return range(place * steps // self.stretches, (place + 1) * steps // self.stretches)

    def start(self, seeds: Sequence[int]) -> None:
        """Fewer seeds than episodes are repeated in turn."""
        self.given[:] = np.tile(self._given(seeds), self.count // len(seeds))
        self._start(0.0, self.given, self.memory, self.inputs)

    def use(self, matrices: Matrices, variations: np.ndarray | None = None) -> None:
        """Play this network from now on, with new totals. `variations` has those of `dense_network` in columns."""
        self._weights = np.concatenate([matrix.ravel() for matrix in matrices], dtype=np.float32)
        self._variations[:] = 0 if variations is None else variations.reshape(len(variations), -1, LANES).swapaxes(0, 1)
        self.memory[:, : self._totals] = 0.0

    def decide(self) -> np.ndarray:
        self._network(self._weights, self._variations, self.inputs, self.commands)
        return self.commands

    def play(self, steps: range) -> np.ndarray:
        """Play these steps as the environment would, and return a sample of the network's inputs."""
        task, sample = self.task, []
        for step in steps:
            if (step - steps.start) % SAMPLED_EVERY == 0:
                sample.append(self.inputs[:, :LANES].copy())
            commands = self.decide()
            if task.discrete:
                commands[:] = list(map(rounded, task.controls, commands))
            self.obey(step)
        return np.hstack(sample)

    def obey(self, step: int) -> None:
        """Hold `commands` through this step of the environment."""
        for each in range(step * self.task.repeats, (step + 1) * self.task.repeats):
            self.step(each, self.memory, self.commands, self.inputs)

    def totals(self) -> np.ndarray:
        """As [total, episode]."""
        found = self.memory[:, : self._totals].swapaxes(0, 1).reshape(self._totals, -1).copy()
        if self.task.settings.reward_fn and not np.isfinite(found).all():
            raise InputError("reward_fn returned NaN or an infinity.")
        return found


def layer_values(matrices: Matrices, inputs: np.ndarray) -> list[np.ndarray]:
    """Each layer's inputs, and then the commands. Values run along the last axis but one."""
    values = [inputs]
    for matrix in (each.astype(np.float32) for each in matrices):
        values.append(found := matrix[:, :-1] @ values[-1])
        found += matrix[:, -1:]
        if len(values) <= len(matrices):
            np.tanh(found, out=found)
    return values


def boundaries(control: Control) -> np.ndarray:
    """The commands at which each of a control's discrete levels gives way to the next."""
    running = control.command(control.levels[1:])
    return np.append(control.threshold, (running[1:] + running[:-1]) / 2)


def rounded(control: Control, commands: np.ndarray) -> np.ndarray:
    return control.command(control.levels)[np.searchsorted(boundaries(control), commands)]
