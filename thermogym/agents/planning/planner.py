"""What both planners do with a model, compiled once, on NumPy arrays for any number of episodes."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from thermogym.agents.fingerprint import frozen
from thermogym.agents.planning.descent import Descent, Guide, Problem
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.peak import PaidPeak
from thermogym.agents.planning.search import Search
from thermogym.agents.planning.thermostatted import Thermostatted
from thermogym.compiler.broadcasting import stacked
from thermogym.envs.driver import keywords_of
from thermogym.physics.values import Values
from thermogym.tasks.research.supervision import supervised
from thermogym.tasks.task import Task

# So many episodes at a time fit into the processor's cache. No plan depends on its companions.
DESCENT_GROUP, SEARCH_GROUP = 16, 32

_LATEST: dict[Hashable, "Planner"] = {}


class Planner:
    """It descends on the `dynamics` of the plant's machines, and searches on the `exact` model of its controller's
    `task`. The two differ where the actions are set points, which are then the levels that a search finds."""

    def __init__(self, task: Task, foreseen: bool = False) -> None:
        self.task, self.dynamics = supervised(task), Dynamics(task)
        self.exact = Thermostatted(self.task, foreseen) if task.settings.actions == "setpoint" else self.dynamics
        self.highs = np.array([control.high for control in task.controls])[:, None, None]
        self._descent, self._search = Descent(self.dynamics), Search(self.dynamics, self.exact, self.task.repeats)
        self._peak = PaidPeak(self.dynamics, self.exact) if task.accounts.peak_price_per_w else None

    def problem(
        self, model: Dynamics, inputs: Values, first: Values, active: Any = 1.0, margin: Any = 0.0, softness: Any = 1.0
    ) -> Problem:
        """On `dynamics` to descend, with any mean level allowed in each step, or on `exact` to search."""
        rows = model.rows(inputs)
        base, limits = np.zeros((len(self.highs), 1, rows.shape[2])), np.zeros((len(self.dynamics.excesses), 1))
        state = stacked([first[name] for name in model.after], rows.shape[2:])
        active, ones = stacked([active], rows.shape[1:]), np.ones((1, rows.shape[2]))
        return Problem(
            rows, active, base, base + self.highs, state, limits + margin * ones, limits + softness * ones, ones
        )

    def blind_guide(self, shares: np.ndarray) -> Guide:
        """These shares, whatever happens."""
        m, n = len(shares), len(self.dynamics.steered)
        states, gains, curvature = (np.zeros((size, *shares.shape[1:])) for size in (n, m * n, n * n))
        return Guide(states, np.clip(shares, 0.01, 0.99), gains, states, states, curvature)

    def descend(
        self, problem: Problem, guide: Guide, barriers: np.ndarray, easing: Any = 1.0, share: float = 1.0
    ) -> Guide:
        """One round for each barrier. The problem covers this `share` of what is left of the episode."""
        descent = partial(self._descent, barriers=barriers, easing=easing, share=share)
        found = _in_groups(descent, DESCENT_GROUP, problem, guide)
        return Guide(*(np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)))

    def search(
        self, problem: Problem, guide: Guide, perturbations: np.ndarray, last: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        if self._peak:
            problem, guide = self._peak.for_search(problem, guide)
        search = partial(self._search, perturbations=perturbations)
        return np.concatenate(_in_groups(search, SEARCH_GROUP, problem, guide, last, known), axis=-1)

    def actions(self, levels: np.ndarray) -> np.ndarray:
        """The environment's actions, for levels as [control, ...]."""
        return self.task.action(dict(zip(self.task.action_names, levels, strict=True)))


def planner_for(task: Task, foreseen: bool = False) -> Planner:
    """To compile once, agents for the same settings share the latest planner."""
    task, foreseen = task.plant, foreseen and task.settings.actions == "setpoint"
    key = type(task), frozen(keywords_of(task)), foreseen
    if key not in _LATEST:
        _LATEST.clear()
        _LATEST[key] = Planner(task, foreseen)
    return _LATEST[key]


def _in_groups(
    function: Callable[..., Any], size: int, problem: Problem, guide: Guide, *others: np.ndarray
) -> list[Any]:
    """Every array has the episodes last."""

    def of_group(first: int) -> Any:
        def own(arrays: Any) -> list[np.ndarray]:
            return [each[..., first : first + size] for each in arrays]

        return function(Problem(*own(problem)), Guide(*own(guide)), *own(others))

    return [of_group(first) for first in range(0, problem.first.shape[-1], size)]
