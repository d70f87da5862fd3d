"""What both planners do with a model, compiled once, on NumPy arrays for any number of episodes."""

from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from thermogym.agents.fingerprint import frozen
from thermogym.agents.planning.descent import Guide, Problem, descend
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.search import Perturbations, search
from thermogym.agents.rollout import keywords_of
from thermogym.physics.values import Values
from thermogym.tasks.task import Task

# XLA rounds differently for each shape. In groups of one size, a plan doesn't depend on its companions.
GROUP = 8
MOST_ROUNDS = 64

_LATEST: dict[Hashable, "Planner"] = {}


class Planner:
    def __init__(self, task: Task) -> None:
        self.dynamics = Dynamics(task)
        self.highs = np.array([[control.high] for control in task.controls])
        compiled = partial(jax.jit, compiler_options=_quick_to_compile())
        self._descend, self._search = (compiled(partial(each, self.dynamics)) for each in (descend, search))

    def relaxed(
        self, inputs: Values, first: Values, active: Any = 1.0, margin: Any = 0.0, softness: Any = 1.0
    ) -> Problem:
        """Any mean level is allowed in each step."""
        rows = self.dynamics.rows(inputs)
        steps, _, count = rows.shape
        first = {name: np.broadcast_to(first[name], count) for name in self.dynamics.after}
        base, limits = np.zeros((steps, len(self.highs), count)), np.zeros((len(self.dynamics.excesses), count))
        active, relaxed = np.broadcast_to(active, (steps, count)), np.ones(count, bool)
        return Problem(rows, first, active, limits + margin, limits + softness, base, base + self.highs, relaxed)

    def blind_guide(self, shares: np.ndarray) -> Guide:
        """These shares, whatever happens."""
        (steps, m, count), n = shares.shape, len(self.dynamics.steered)
        states, gains, curvature = (np.zeros((steps, *shape, count)) for shape in ((n,), (m, n), (n, n)))
        return Guide(states, np.clip(shares, 0.01, 0.99), gains, states, states, curvature)

    def descend(self, problem: Problem, guide: Guide, barriers: np.ndarray, easing: Any = 1.0) -> Guide:
        """One round for each barrier."""
        rounds = len(barriers)
        barriers, easing = (np.resize(each, MOST_ROUNDS).astype(np.float32) for each in (barriers, easing))
        return _in_groups(lambda *given: self._descend(*given, barriers, easing, rounds), problem, guide)

    def search(
        self, problem: Problem, guide: Guide, perturbations: Perturbations, last: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        return _in_groups(lambda p, g, *levels: self._search(p, g, perturbations, *levels), problem, guide, last, known)

    def actions(self, levels: np.ndarray) -> np.ndarray:
        """The environment's actions, for levels as [..., control, episode]."""
        task = self.dynamics.task
        return task.action(dict(zip(task.action_names, np.moveaxis(levels, -2, 0), strict=True)))


def planner_for(task: Task) -> Planner:
    """Compiling is slow, so agents for the same settings share the latest planner."""
    key = type(task), frozen(keywords_of(task))
    if key not in _LATEST:
        _LATEST.clear()
        _LATEST[key] = Planner(task)
    return _LATEST[key]


@cache
def _quick_to_compile() -> dict[str, Any]:
    """XLA's older code generator compiles these programs in half the time, in the versions that still have it."""
    options = {"xla_cpu_use_fusion_emitters": False}
    try:
        jax.jit(abs, compiler_options=options)(1.0)
    except jax.errors.JaxRuntimeError:
        return {}
    return options


def _in_groups(function: Callable[..., Any], *arguments: Any) -> Any:
    """Every array has the episodes last."""
    count, results = jax.tree.leaves(arguments)[0].shape[-1], []
    for first in range(0, count, GROUP):
        members = np.minimum(np.arange(first, first + GROUP), count - 1)
        group = jax.tree.map(lambda each, at=members: each.take(at, axis=-1).astype(np.float32), arguments)
        results.append(jax.device_get(function(*group)))
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis=-1)[..., :count], *results)
