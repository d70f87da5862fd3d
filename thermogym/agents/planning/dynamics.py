"""A task's own step, traced with everything that chance decides left as an input. It has no noise key to leak."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.compiler.tracing import Node, Stage, Tracer
from thermogym.envs.functional import work_out
from thermogym.envs.trace import Trace
from thermogym.errors import InputError
from thermogym.physics.namespace import NUMPY, Arrays
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import Control
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.task import Task


@dataclass(frozen=True)
class _ByLevel(Control):
    """Its command is the step's mean level. Between 0 and `low` that is a relaxation: it runs for part of the step."""

    def wanted(self, xp: Namespace, command: Value) -> Value:
        return xp.minimum(command / self.low, 1.0)

    def running_level(self, xp: Namespace, command: Value) -> Value:
        return self.high if self.on_off else xp.maximum(command, self.low)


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


class Dynamics(Trace):
    """The step gives the next state, the reward within all limits, and for each limit its excess and its weight.

    A planner rounds off the corner at each limit for itself. The state has only what the reward or a sensor needs.
    Methods take `inputs`, arrays by name: the parameters, the episode's `choices` of day, hour and phase, the
    disturbances, the `shocks`, `step`, and `closing`, which is 1 in a plan's last step.
    """

    def __init__(self, task: Task) -> None:
        self.task, xp = task, Tracer()
        self.controls = tuple(_ByLevel(c.name, max(c.low, c.high / 1e4), c.high) for c in task.controls)
        episode: Any = _Inputs(xp, list(task.draws))
        step, closing = episode.normal("step"), episode.normal("closing")
        now = Now(task, episode, step, {name: episode.normal(name) for name in task.disturbances})
        first = task.start(NUMPY, Episode(NUMPY, task.draws, np.zeros(1, np.uint32)))
        self.state = {name: xp.input(Stage.STEP) for name in first}
        self.action = [xp.input(Stage.STEP) for _ in self.controls]
        commands = dict(zip(task.action_names, self.action, strict=True))
        after, measured = task.evolve(now, self.state, self.controls, commands)

        # Where heat is settled either way, each step's share has a corner that the next step takes back. So it is
        # settled once. No action moves the credit that an idle plant forfeits, so that is left out.
        once, gained_j = task.stored_heat.both_ways, measured.pop("gained_j")
        owed_kwh = task.stored_heat.owed_kwh(
            xp, episode.params | self.state, after["heat_gained_j"] if once else gained_j
        )
        measured["settlement_kwh"] = closing * owed_kwh if once else owed_kwh
        self.quantities, self.reward = task.accounts.priced(now, measured)
        limits = task.excesses(now, measured)
        self.quantities |= {limit.kpi: 0.0 for limit in limits}
        sides = [(side, limit.weight, limit.kpi, limit.per_unit) for limit in limits for side in limit.sides]
        self.excesses, self.weights, self._kpis, self._per_units = map(list, zip(*sides, strict=True))
        self.sensors = task.measure(now.later(), after)
        self.tables, self._nodes = xp.tables, xp.nodes

        self._scored = [self.reward, *self.excesses, *self.weights]
        self._scored += [*self.quantities.values(), *self._per_units] if task.settings.reward_fn else []
        self.after = self._needed(after, [*self._scored, *self.sensors.values()])
        self.results = [*self.after.values(), *self._scored]
        used = self._sources([*self.results, *self.sensors.values()])
        self._inputs = {name: node for name, node in (episode.params | episode.streams).items() if node in used}
        self.choices, told = episode.choices, (*task.disturbances, *episode.choices, "step", "closing")
        self.shocks = [name for name in episode.streams if name in self._inputs and name not in told]
        self.parameters = [name for name in task.draws if name in self._inputs]
        # The states that only remember the last actions.
        self.equipment = [name for machine in task.machines for name in machine.state_names if name in self.after]
        self._stepped, earlier = self.cut(self.results, Stage.STEP)
        self._row = [node for node in earlier if node.stage > Stage.FIXED]

    @cached_property
    def steered(self) -> list[str]:
        """The other states that actions move."""
        moved = set(self.action)
        for _ in self.after:
            moved |= {self.state[name] for name, node in self.after.items() if moved & self._sources([node])}
        return [name for name in self.after if self.state[name] in moved and name not in self.equipment]

    def rows(self, inputs: Values) -> np.ndarray:
        """All that the step needs besides the state and the action, as [step, value, episode]."""
        values = self._on_numpy(self._row, inputs, {})
        shape = np.broadcast_shapes(*map(np.shape, inputs.values()))
        return np.stack([np.broadcast_to(value, shape) for value in values], axis=1, dtype=np.float32)

    def advance(
        self, row: jax.Array, state: Values, levels: Sequence[Value]
    ) -> tuple[dict[str, Value], Value, Any, Any]:
        """On JAX, for arrays that broadcast with the row's entries."""
        known: Any = self.tables | dict(zip(self._row, row, strict=True)) | self._given(state, levels)
        work_out(Arrays(jnp), self._stepped, self.results, known, jnp.minimum(jnp.abs(row[0]) + 1, 1.0))
        shape = jnp.broadcast_shapes(row.shape[1:], *map(jnp.shape, (*state.values(), *levels)))
        results = (self.after, self.reward, self.excesses, self.weights)
        after, reward, excesses, weights = jax.tree.map(lambda v: jnp.broadcast_to(known.get(v, v), shape), results)
        if self.task.settings.reward_fn:
            quantities = {name: known.get(value, value) for name, value in self.quantities.items()}
            per_units = [known.get(value, value) for value in self._per_units]
            reward, weights = self._own_reward(quantities, reward, weights, per_units)
        return after, reward, excesses, weights

    def predict(self, inputs: Values, state: Values, levels: Sequence[Value]) -> tuple[dict[str, Value], Any, Any]:
        """On NumPy: the next state, the readings of the sensors there, and the excesses."""
        groups, tree = jax.tree.flatten((self.after, list(self.sensors.values()), self.excesses))
        return jax.tree.unflatten(tree, self._on_numpy(groups, inputs, self._given(state, levels)))

    def _own_reward(self, quantities: Values, reward: Value, weights: Any, per_units: Any) -> tuple[Value, Any]:
        """The user's reward within all limits, and what it loses for one unit beyond each."""
        own_reward = self.task.own_reward
        try:
            within = own_reward(quantities, reward) + 0 * reward
            losses = [
                within - own_reward({**quantities, kpi: per_unit}, reward - weight)
                for kpi, weight, per_unit in zip(self._kpis, weights, per_units, strict=True)
            ]
        except TypeError as error:
            raise InputError("A planner runs reward_fn on JAX, so write it with arithmetic or jax.numpy.") from error
        return within, [jnp.maximum(loss, 0.0) for loss in losses]

    def _sources(self, results: Sequence[Value]) -> set[Node]:
        nodes, _ = self.cut(results, Stage.EPISODE)
        values = (*results, *(value for node in nodes for value in node.operands))
        return {value for value in values if isinstance(value, Node) and not value.operands}

    def _needed(self, after: Values, results: list[Value]) -> dict[str, Value]:
        needed: dict[str, Value] = {}
        while True:
            sources = self._sources([*results, *needed.values()])
            if (more := {name: after[name] for name in self.state if self.state[name] in sources}) == needed:
                return needed
            needed = more

    def _given(self, state: Values, levels: Sequence[Value]) -> dict[Value, Value]:
        return {self.state[name]: state[name] for name in self.after} | dict(zip(self.action, levels, strict=True))

    def _on_numpy(self, results: Sequence[Value], inputs: Values, known: dict[Value, Value]) -> list[Value]:
        return self.on_numpy(results, known | {node: inputs[name] for name, node in self._inputs.items()})
