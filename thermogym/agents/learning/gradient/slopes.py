"""Play episodes on the exact plant, and find how each one's return changes with each of its commands."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.learning.gradient.rollout import Matrices, Rollouts, TrainingStep, layer_values
from thermogym.compiler.dense import LANES
from thermogym.compiler.derivatives import moved_by, pulled_back, straight_through
from thermogym.compiler.kernel import Argument, Kernel, Layout
from thermogym.compiler.tracing import Node, Stage, cut

EPISODES = LANES
# The layers' values for this many steps stay in the processor's cache.
STEPS_AT_ONCE = 32


class Episodes(NamedTuple):
    """The network's inputs, and the slopes in its commands. Both are [step, value, episode]."""

    inputs: np.ndarray
    slopes: np.ndarray


class Slopes:
    """The episodes are exact. On the way back through them, each switch has the slope of a logistic curve."""

    def __init__(self, step: TrainingStep, widths: list[int], settings: Mapping[str, Any]) -> None:
        self.rollouts, task, trace = Rollouts(step, widths, EPISODES), step.task, step.trace
        self._width, self._changing = settings["switch_width"], len(step.written)
        limit = "largest_fed_back_slope" + "_if_all_on_off" * all(control.on_off for control in task.controls)
        self._limit = np.float32(settings[limit] * task.repeats)
        self._start_weight = 0.0 if task.settings.reward_fn else task.accounts.start_weight
        rows = {name: step.kept.index(trace.state[name]) for name in step.after}
        self._equipment = {
            index: (rows[f"{machine.name}_running"], rows.get(f"{machine.name}_wait"))
            for index, machine in enumerate(task.machines)
            if machine.counts_starts and f"{machine.name}_running" in rows
        }

        rules, nodes = straight_through(self._width), cut([*step.written, *step.inputs], Stage.STEP)[0]
        changes = dict(list(zip(step.kept, step.written, strict=False))[step.totals :])
        steered: list[Node] = []
        while True:
            moved = moved_by([*trace.action, *steered], nodes, rules)
            if len(more := [old for old, new in changes.items() if new in moved]) == len(steered):
                break
            steered = more
        # A control's last level feeds straight back into it, with a gain that has no meaning across a switch.
        named = enumerate(zip(step.input_names, step.inputs, strict=True))
        self._fed = [at for at, (name, value) in named if value in moved and name not in task.action_names]
        on_state, on_inputs, so_far = (
            [trace.xp.input(Stage.STEP) for _ in each] for each in (steered, self._fed, trace.action)
        )
        pulls = [
            (step.written[0], 1.0),
            *((each, 1 - settings["first_caution"]) for each in step.written[1 : step.totals]),
        ]
        pulls += zip(map(changes.get, steered), on_state, strict=True)
        pulls += zip((step.inputs[at] for at in self._fed), on_inputs, strict=True)
        found = pulled_back(nodes, pulls, moved, rules)
        backwards = [
            Argument(Layout.NUMBER, [trace.step]),
            Argument(Layout.ROWS, trace.given),
            Argument(Layout.BLOCKS, step.kept[: self._changing]),
            Argument(Layout.BLOCKS, [None] * self._changing + step.kept[self._changing :]),
            Argument(Layout.ROWS, trace.action, dtype=np.float32),
            Argument(Layout.ROWS, on_inputs, dtype=np.float32),
            Argument(Layout.ROWS, on_state, [found.get(node, 0.0) for node in steered]),
            Argument(
                Layout.ROWS,
                so_far,
                [a + found.get(b, 0.0) for a, b in zip(so_far, trace.action, strict=True)],
                np.float32,
            ),
        ]
        self._back, self._steered = Kernel(backwards, LANES).over(EPISODES), len(steered)

    def play(self, matrices: Matrices, steps: range, noise: np.ndarray) -> Episodes:
        """`noise` is added to the network's commands, and is [step, control, episode]."""
        rollouts, repeats = self.rollouts, self.rollouts.task.repeats
        rollouts.use(matrices)
        changing = rollouts.memory[:, : self._changing]
        history = np.empty((len(steps), repeats, *changing.shape))
        inputs, commands = np.empty((len(steps), *rollouts.inputs.shape), np.float32), noise.astype(np.float32)
        for step, seen, given, states in zip(steps, inputs, commands, history, strict=True):
            seen[:] = rollouts.inputs
            given += rollouts.decide()
            for each, state in enumerate(states, step * repeats):
                state[:] = changing
                rollouts.step(each, rollouts.memory, given, rollouts.inputs)
        rollouts.totals()  # refuses a reward that isn't finite

        first, *later = (matrix[:, :-1].T.astype(np.float32) for matrix in matrices)
        slopes, on_state, first = np.zeros_like(commands), np.zeros((self._steered, EPISODES)), first[self._fed]
        on_inputs = np.zeros((len(first), EPISODES), np.float32)
        for begin in reversed(range(0, len(steps), STEPS_AT_ONCE)):
            _, *hidden, _ = layer_values(matrices, inputs[begin : begin + STEPS_AT_ONCE])
            layers = [(weights, 1 - each * each) for weights, each in zip(later, hidden, strict=True)][::-1]
            for at in reversed(range(begin, begin + len(hidden[0]))):
                for part in reversed(range(repeats)):
                    before = rollouts.given, history[at, part], rollouts.memory, commands[at]
                    self._back(steps[at] * repeats + part, *before, on_inputs, on_state, slopes[at])
                    on_inputs.fill(0.0)
                # A stiff loop that is stable only because its actuators saturate would otherwise blow the slopes up.
                pull = np.minimum(np.maximum(slopes[at], -self._limit), self._limit)
                for weights, gains in layers:
                    pull = weights.dot(pull) * gains[at - begin]
                first.dot(pull, on_inputs)

        for index, (running, wait) in self._equipment.items():
            margin = commands[:, index] - rollouts.task.controls[index].threshold
            free = True if wait is None else history[:, 0, :, wait].reshape(margin.shape) <= 0
            saved = starts_saved(margin, history[:, 0, :, running].reshape(margin.shape) > 0, free, self._width)
            slopes[:, index] += self._start_weight * saved
        # A `reward_fn` may have no finite slope, as a root has none at 0. The second stage needs none.
        return Episodes(inputs, np.nan_to_num(slopes, posinf=0.0, neginf=0.0))


def starts_saved(margin: np.ndarray, running: np.ndarray, free: np.ndarray | bool, width: float) -> np.ndarray:
    """The slope of the starts that longer cycles save, in each command.

    Putting off a switch only moves it, so straight-through gradients see no gain, and machines learn to cycle as fast
    as they may. But one more step in spells of n steps stretches the cycle by 1/n, and so saves 1/n of a start.
    """
    starts = (running[1:] & ~running[:-1]).sum(0)
    per_step = np.where(running, starts / (running.sum(0) + 1), -starts / ((~running).sum(0) + 1))
    return free * per_step * (1 - np.tanh(margin / (2 * width)) ** 2) / (4 * width)
