"""A task's own step, traced with everything that chance decides left as an input. It has no noise key to leak."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from thermogym.agents.recurrence import Recurrence, sources
from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.compiler.tracing import Node, Stage, Tracer
from thermogym.data.series import HOUR_S
from thermogym.envs.compile.own_reward import required_reward
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import ByLevel
from thermogym.tasks.demand import BILLED
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.task import Task

# In a relaxed plan, passing the peak for this long costs as much as raising it.
OVER_PEAK_H = 0.25


class _Inputs:
    """Stands in for an `Episode`. Each stream of noise becomes an input of its name."""

    def __init__(self, xp: Tracer, names: Sequence[str]) -> None:
        self.xp, self.params = xp, {name: xp.input(Stage.EPISODE) for name in names}
        self.streams: dict[str, Node] = {}
        self.choices: dict[str, Callable[[Episode], Value]] = {}

    def normal(self, stream: str, counter: Value = 0) -> Node:
        return self.streams.setdefault(stream, self.xp.input(Stage.TIME))

    def integer(self, stream: str, count: int) -> Value:
        self.choices[stream] = lambda episode: episode.integer(stream, count)
        return self.normal(stream) if count > 1 else 0.0

    def one_of(self, stream: str, pools: Sequence[np.ndarray]) -> Value:
        self.choices[stream] = lambda episode: episode.one_of(stream, pools)
        return self.normal(stream) if max(map(np.max, pools)) else 0.0


class Dynamics:
    """The step gives the next state, the reward within all limits, and for each limit its excess and its weight.

    A planner rounds off the corner at each limit for itself. The state has only what the reward or a sensor needs.
    Methods take `inputs`, arrays by name: the parameters, the episode's `choices` of day, hour and phase, the
    disturbances, day-ahead rates, the `shocks`, `step`, and `closing`, which is 1 in a plan's last step.
    """

    kept: Sequence[str] = ()
    """States to keep, even if nothing needs them."""

    def __init__(self, task: Task) -> None:
        self.task, xp = task, Tracer()
        self.controls = tuple(map(ByLevel.of, task.controls))
        episode: Any = _Inputs(xp, list(task.draws))
        step, closing = episode.normal("step"), episode.normal("closing")
        now = Now(task, episode, step, {name: episode.normal(name) for name in task.forecasts.uncertain})
        first = task.start(NUMPY, Episode(NUMPY, task.draws, np.zeros(1, np.uint32)))
        self.state = {name: xp.input(Stage.STEP) for name in (*first, *self.kept)}
        self.action = [xp.input(Stage.STEP) for _ in self.controls]
        commands = dict(zip(task.action_names, self.action, strict=True))
        after, measured = self.evolved(now, commands)

        # Where heat is settled either way, each step's share has a corner that the next step takes back. So it is
        # settled once. No action moves the credit that an idle plant forfeits, so that is left out.
        once, gained_j = task.stored_heat.both_ways, measured.pop("gained_j")
        owed_kwh = task.owed_kwh(now, self.state, after["heat_gained_j"] if once else gained_j)
        measured["settlement_kwh"] = closing * owed_kwh if once else owed_kwh
        after |= task.accounts.meter.step(xp, self.state, measured["power_w"])
        limits, self._paid_ahead = task.excesses(now, measured), xp.input(Stage.STEP)
        if BILLED in after:
            after[BILLED] = xp.where(self._paid_ahead > 0, self.state[BILLED], after[BILLED])
        quantities, reward = task.accounts.priced(now, measured, self.state, after)
        quantities |= {limit.kpi: 0.0 for limit in limits}
        sides = [(side, limit.weight, limit.kpi, limit.per_unit) for limit in limits for side in limit.sides]
        self.excesses, weights, kpis, per_units = map(list, zip(*sides, strict=True))
        if task.settings.reward_fn:
            # The user's reward within all limits, and what it loses for one unit beyond each.
            beyond = [
                required_reward("A planner", xp, task, quantities | {kpi: per_unit}, reward - weight)
                for kpi, weight, per_unit in zip(kpis, weights, per_units, strict=True)
            ]
            reward = required_reward("A planner", xp, task, quantities, reward)
            weights = [xp.maximum(reward - each, 0.0) for each in beyond]
        if BILLED in after:
            # A relaxed plan runs evenly, so a step's power stands for the mean over the meter's window.
            typical_w, share = task.accounts.typical_power_w, min(task.step_s / (OVER_PEAK_H * HOUR_S), 1.0)
            self.excesses.append((measured["power_w"] - self.state[BILLED]) / typical_w)
            weights.append(self._paid_ahead * (share * self.peak_weight_per_w * typical_w))
        self.sensors = task.measure(now.later(), after)

        watched = [*self.sensors.values(), *(self.state[name] for name in self.kept)]
        watched += [after[each.name] for each in task.accounts.peak_observations]
        self._step = Recurrence(xp, self.state, after, [reward, *self.excesses, *weights], watched)
        self.after, self._rows = self._step.after, Compiled(self._row)
        inputs = episode.params | episode.streams
        self._inputs = {name: node for name, node in inputs.items() if node in self._step.sources}
        self.choices, told = episode.choices, (*task.forecasts.uncertain, *episode.choices, "step", "closing")
        self.shocks = [name for name in episode.streams if name in self._inputs and name not in told]
        self.parameters = [name for name in task.draws if name in self._inputs]
        # The states that only remember the last actions.
        self.equipment = [name for machine in task.machines for name in machine.state_names if name in self.after]
        self.equipment += [name for name in task.accounts.meter.start() if name in self.after]

    def evolved(self, now: Now, commands: Values) -> tuple[dict[str, Value], dict[str, Value]]:
        """The traced step, before its accounts."""
        return self.task.evolve(now, self.state, self.controls, commands)

    @cached_property
    def peak_weight_per_w(self) -> float:
        """The reward that a watt more of peak loses. A `reward_fn` is taken to be linear in the cost."""
        task, accounts = self.task, self.task.accounts
        weight = accounts.peak_price_per_w / accounts.typical_step_cost
        if not task.settings.reward_fn:
            return weight
        usual = dict.fromkeys(task.quantity_names, np.float64(1.0))
        dearer = {name: usual[name] + accounts.peak_price_per_w for name in ("cost", "settled_cost", "demand_cost")}
        return max(float(task.own_reward(usual, -1.0) - task.own_reward(usual | dearer, -1.0 - weight)), 0.0)

    @cached_property
    def steered(self) -> list[str]:
        """The other states that actions move."""
        moved = set(self.action)
        for _ in self.after:
            moved |= {self.state[name] for name, node in self.after.items() if moved & sources([node])}
        return [name for name in self.after if self.state[name] in moved and name not in self.equipment]

    @cached_property
    def steered_places(self) -> list[int]:
        return [list(self.after).index(name) for name in self.steered]

    @property
    def input_names(self) -> list[str]:
        return list(self._inputs)

    def rows(self, inputs: Values) -> np.ndarray:
        """All that the step needs besides the state and the action, as [value, step, episode]."""
        shape = np.broadcast_shapes(*{getattr(value, "shape", ()) for value in inputs.values()})
        fixed, timed = ([inputs[name] for name in self._named(stage)] for stage in (Stage.EPISODE, Stage.TIME))
        return self._rows(stacked(fixed, shape[1:]), stacked(timed, shape))[0]

    def advance(
        self, xp: Namespace, row: Any, state: Any, levels: Any, paid_ahead: bool = False
    ) -> tuple[np.ndarray, Value, np.ndarray, Any]:
        """From one step's row, and the state in the order of `after`. A peak that is `paid_ahead` is a limit."""
        given = dict(zip(self.action, levels, strict=True)) | {self._paid_ahead: float(paid_ahead)}
        after, (reward, *limits) = self._step.step(xp, row, state, given)
        count = len(self.excesses)
        return np.fromiter(after, object), reward, np.fromiter(limits[:count], object), limits[count:]

    def predict(
        self, inputs: Values, state: Values, levels: Sequence[Value], xp: Namespace = NUMPY
    ) -> tuple[dict[str, Value], Any, Any]:
        """The next state, the readings of the sensors there, and the excesses."""
        given = {self.state[name]: state[name] for name in self.after} | dict(zip(self.action, levels, strict=True))
        given |= {node: inputs[name] for name, node in self._inputs.items()} | {self._paid_ahead: 0.0}
        found = self._step.replayed(xp, [*self.after.values(), *self.sensors.values(), *self.excesses], given)
        return (
            dict(zip(self.after, found, strict=False)),
            found[len(self.after) : -len(self.excesses)],
            found[-len(self.excesses) :],
        )

    def _named(self, stage: Stage) -> dict[str, Node]:
        return {name: node for name, node in self._inputs.items() if node.stage == stage}

    def _row(self, xp: Namespace, fixed: Any, timed: Any) -> list[list[Value]]:
        nodes = [*self._named(Stage.EPISODE).values(), *self._named(Stage.TIME).values()]
        return [self._step.replayed(xp, self._step.row, dict(zip(nodes, [*fixed, *timed], strict=True)))]
