"""A task's start and step as one graph, which every driver runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermogym.compiler.tracing import CONDITIONS, Node, Stage, Tracer, cut, stage_of
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.episode import Episode, Fork
from thermogym.tasks.task import Task


def episode_of(xp: Namespace, task: Task, given: Any) -> Episode:
    """`given` has the parameters and the noise key, and then the parts of any `Fork`."""
    params, (key, *fork) = dict(zip(task.draws, given, strict=False)), given[len(task.draws) :]
    keys = [each.astype(np.uint32) if xp is NUMPY else each for each in (key, *fork[:1])]
    forked = Fork(keys[1], fork[1], dict(zip(lasting(task), fork[2:], strict=True))) if fork else None
    return Episode(xp, params, keys[0], forked)


def lasting(task: Task) -> list[str]:
    """The disturbances whose present departure a `Fork` carries on."""
    return [name for name, each in task.disturbances.items() if each.follows]


class Trace:
    """One step of a task: the graph's inputs, and its results."""

    def __init__(self, task: Task, forked: bool = False) -> None:
        self.xp = xp = Tracer()
        self.given = [xp.input(Stage.EPISODE) for _ in range(len(task.draws) + 1 + forked * (2 + len(lasting(task))))]
        self.episode, self.step = episode_of(xp, task, self.given), xp.input(Stage.TIME)
        self.params, self.key = self.episode.params, self.episode.key
        self.first = task.start(xp, self.episode)
        self.state = {name: xp.input(Stage.STEP) for name in self.first}
        self.action = [xp.input(Stage.STEP) for _ in range(1 if task.discrete else len(task.controls))]
        after, self.observation, self.reward, self.quantities = task.transition(
            xp, self.episode, self.state, self.step, self.action
        )
        self.after = {name: after[name] for name in self.state}
        self.results = [*self.after.values(), *self.observation, self.reward, *self.quantities.values()]
        self.tables = xp.tables

    def fixed(self, params: Values, key: Value) -> dict[Value, Value]:
        """The value of each input that holds through an episode: the tables, the parameters and the noise key."""
        return self.tables | {node: params[name] for name, node in self.params.items()} | {self.key: key}

    def at_step(self, results: Sequence[Value], step: Value) -> list[Value]:
        """Values that depend on time but not on actions, at another step."""
        moved: dict[Value, Value] = {self.step: step}
        for node in cut(results, Stage.TIME)[0]:
            operands = [moved.get(value, self.tables.get(value, value)) for value in node.operands]
            moved[node] = getattr(self.xp, node.operation)(*operands)
        return [moved.get(value, value) for value in results]

    def known_a_step_early(self) -> dict[Node, Node]:
        """Each episode's own values of this step's time whose next value the step needs too, with that next value."""
        nodes, _ = cut(self.results, Stage.TIME)
        own: dict[Value, None] = {}
        for node in nodes:
            if node.stage == Stage.TIME and any(stage_of(v) == Stage.EPISODE or v in own for v in node.operands):
                own[node] = None
        ahead, needed = dict(zip(own, self.at_step(list(own), self.step + 1), strict=True)), set(nodes)
        early = {node for node in own if ahead[node] in needed and node.operation not in CONDITIONS}
        read = {*self.results, *(value for node in nodes if node not in early for value in node.operands)}
        return {node: ahead[node] for node in nodes if node in early and node in read}
