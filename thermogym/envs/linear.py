"""A linear model of a task's own step, from its exact derivatives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.compiler.derivatives import moved_by, pulled_back
from thermogym.compiler.tracing import Stage, Tracer, cut
from thermogym.envs.compile.forecast import outlook
from thermogym.envs.compile.trace import episode_of
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import ByLevel
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.keywords import merged, number
from thermogym.tasks.machines import Run
from thermogym.tasks.research.forecasts import steps_in
from thermogym.tasks.task import Task


@dataclass(frozen=True)
class LinearModel:
    """One step of a plant, in physical units, with `u` the machines' mean levels and `d` the disturbances:

        next x = A @ x + B @ u + E @ d + offset
        y = C @ x + output_offset
        power_w = power_x @ x + power_u @ u + power_d @ d + power_offset

    Attributes:
        states: The names of x.
        inputs: The names of u.
        disturbances: The names of d, each of which `forecast` has.
        outputs: The names of y, the true values that the sensors read.
        x: The true state now.
        u: The levels at which the slopes are taken.
        d: The forecast at which they are taken.
        u_max: Each machine's highest level.
    """

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    disturbances: tuple[str, ...]
    outputs: tuple[str, ...]
    x: np.ndarray
    u: np.ndarray
    d: np.ndarray
    u_max: np.ndarray
    A: np.ndarray
    B: np.ndarray
    E: np.ndarray
    offset: np.ndarray
    C: np.ndarray
    output_offset: np.ndarray
    power_x: np.ndarray
    power_u: np.ndarray
    power_d: np.ndarray
    power_offset: np.ndarray


class _Calm(Episode):
    """Random loads get no new shocks."""

    def normal(self, stream: str, counter: Value = None) -> Value:
        return super().normal(stream) if counter is None else 0.0


def linearized(
    task: Task, given: np.ndarray, state: Values, step: int, hours: Any, levels: Any, batched: bool
) -> LinearModel:
    """`given` is as in `Program`, and `step` is the controller's."""
    count, repeats = task.repeats if hours is None else steps_in(task, hours), task.repeats
    ahead, highs = outlook(task, count), {control.name: control.high for control in task.plant.controls}
    chosen = merged("levels", {} if levels is None else levels, {name: high / 2 for name, high in highs.items()})
    u = np.array([number(f"The level of {name}", chosen[name], 0, high) for name, high in highs.items()])
    names, forecast = ahead.kept(_Slopes), ahead.forecast(given, step * repeats, count)
    values = stacked([state[name] for name in (*names.states, *names.constants)])
    steps = step * repeats + np.arange(count)[:, None]
    by_step = stacked([steps, *(forecast[name].T for name in names.disturbances)], (count, given.shape[1]))
    (found,), x, d = names.compiled(given, values, u, by_step), values[: len(names.states)], by_step[1:]

    # [episode, decision, step in it, row, column]. The rows are x, power and y, and the columns x, u, d and 1.
    n, m = len(x), len(u)
    rows = found.T.reshape(given.shape[1], -1, repeats, n + 1 + len(names.outputs), n + m + len(d) + 1)
    d = d.T.reshape(*rows.shape[:3], len(d))
    moves, power = _held(rows[..., : n + 1, :], d - d.mean(axis=2, keepdims=True))
    sensed = rows[:, :, -1, n + 1 :]
    timed = {
        "d": d.mean(axis=2),
        **dict(zip(("A", "B", "E"), np.split(moves[..., :-1], [n, n + m], axis=-1), strict=True)),
        **dict(zip(("power_x", "power_u", "power_d"), np.split(power[..., :-1], [n, n + m], axis=-1), strict=True)),
        **{"offset": moves[..., -1], "power_offset": power[..., -1], "C": sensed[..., :n]},
        "output_offset": sensed[..., -1] + (sensed[..., n + m : -1] @ d[:, :, -1, :, None])[..., 0],
    }
    which = slice(None) if batched else 0
    arrays = {name: each[which, 0 if hours is None else slice(None)].copy() for name, each in timed.items()}
    named = names.states, tuple(highs), names.disturbances, names.outputs
    return LinearModel(*named, x=x.T[which], u=u, u_max=np.array([*highs.values()]), **arrays)


def _held(rows: np.ndarray, departures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The state after a decision's steps, and their mean power. Each disturbance departs so much from its mean."""
    n, repeats = rows.shape[-2] - 1, rows.shape[2]
    if repeats == 1:
        return rows[:, :, 0, :n], rows[:, :, 0, n]
    moves, power = np.eye(n, rows.shape[-1]), np.zeros(rows.shape[-1])
    for index in range(repeats):
        own = rows[:, :, index]
        after = own[..., :n] @ moves
        after[..., n:] += own[..., n:]
        after[..., -1:] += own[..., rows.shape[-1] - 1 - departures.shape[-1] : -1] @ departures[:, :, index, :, None]
        moves, power = after[..., :n, :], power + after[..., n, :] / repeats
    return moves, power


def _step(task: Task, episode: Episode, state: Values, levels: Values, around: Values, step: Value) -> tuple[Any, ...]:
    """The next state, the power and what is sensed now, with machines that are warmed up and free to switch."""
    xp, runs = episode.xp, {}
    now = Now(task, _Calm(*episode), step, around)
    for machine in task.machines:
        control, level = ByLevel.of(machine.control), levels[machine.name]
        # Without a limit at 1, whose corner would halve the slope there.
        wanted = level / control.high if control.on_off else control.wanted(xp, level)
        run = machine.step(now, machine.warmed_up, wanted, control.running_level(xp, level), task.step_s)[1]
        runs[machine.name] = Run(run.running, run.level)
    after, outputs = task.advance(now, state, runs)
    return after, outputs["power_w"], task.sense(now, state)


class _Slopes:
    """`compiled` gives a row for each next state, the power and each output: its slopes, and then its offset.

    `states` are those that a step both reads and moves, and `constants` the others that it reads.
    """

    def __init__(self, task: Task) -> None:
        self._task, xp = task, Tracer()
        episode = episode_of(xp, task, [xp.input(Stage.EPISODE) for _ in range(len(task.draws) + 1)])
        self._all = list(task.start(xp, episode))
        state, levels, around = (
            {name: xp.input(Stage.STEP) for name in names}
            for names in (self._all, task.action_names, task.disturbances)
        )
        after, power_w, sensed = _step(task, episode, state, levels, around, xp.input(Stage.TIME))
        nodes = cut([*after.values(), power_w, *sensed.values()])[0]
        read = {*sensed.values(), *(value for node in nodes for value in node.operands)}
        self.states = tuple(name for name, node in state.items() if node in read and name in after)
        self.constants = tuple(name for name, node in state.items() if node in read and name not in after)
        self.disturbances = tuple(name for name, node in around.items() if node in read)
        self.outputs, self.compiled = tuple(sensed), Compiled(self._rows)

    def _rows(self, xp: Namespace, given: Any, values: Any, u: Any, timed: Any) -> list[list[Value]]:
        task, (step, *d) = self._task, timed
        state = dict.fromkeys(self._all, 0.0) | dict(zip((*self.states, *self.constants), values, strict=True))
        around = dict.fromkeys(task.disturbances, 0.0) | dict(zip(self.disturbances, d, strict=True))
        levels = dict(zip(task.action_names, u, strict=True))
        after, power_w, sensed = _step(task, episode_of(xp, task, given), state, levels, around, step)
        point, found = [*values[: len(self.states)], *u, *d], []
        for result in (*(after[name] for name in self.states), power_w, *sensed.values()):
            nodes = cut([result])[0]
            pulls = pulled_back(nodes, [(result, 1.0)], moved_by(point, nodes))
            row = [pulls.get(node, 0.0) for node in point]
            found += [*row, result - sum(slope * node for slope, node in zip(row, point, strict=True))]
        return [found]
