"""A small network with a short memory, trained along the gradient of whole episodes' returns on the posterior's draws.

The gradient is first worked out, with a slope made up for each switch, and then measured on the exact plant. Where
switches and lags mislead the first stage, a copy of the tuned thermostat is the better start for the second.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from thermogym.agents.base import Agent
from thermogym.agents.catalog import rules_of
from thermogym.agents.learning.checkpoint import Arrays
from thermogym.agents.learning.features import MARGIN_GAIN, Features
from thermogym.agents.learning.gradient.descent import Descent
from thermogym.agents.learning.gradient.evolution import Evolution, checked_seeds
from thermogym.agents.learning.gradient.imitation import imitate, lessons
from thermogym.agents.learning.gradient.rollout import Rollouts, TrainingStep, boundaries
from thermogym.agents.learning.gradient.slopes import Slopes
from thermogym.agents.network import Average, Layers
from thermogym.agents.rollout import play
from thermogym.envs.driver import keywords_of
from thermogym.envs.vector import NativeVectorEnv
from thermogym.tasks.task import Task

STEPS = 600_000_000
# Its work lies in the plant's steps, so with `decision_s` it takes fewer of the environment's.
COUNTS_PLANT_STEPS = True
# An earlier checkpoint may have a higher return only because it violates more than the thermostat.
KEEPS_LAST = True
ACTIONS = ("continuous", "discrete", "setpoint")
ACTIVATION = "tanh"
LIBRARIES = ("numpy", "llvmlite")
SETTINGS: dict[str, Any] = {
    "hidden_units": [32, 32],
    "average_times_s": [450.0, 1800.0, 10800.0],
    "largest_over_median": 6.0,
    # A saving counts at equal comfort. So a violation weighs `caution` times as much as in the reward, and that follows
    # what it takes to stay below the tuned thermostat's violation by this margin.
    "margin_standard_errors": 3.0,
    "first_caution": 1.5,
    "most_caution": 4.0,
    "caution_rate": 0.7,
    # The first stage takes this share of the steps, or all up to so many of the plant's.
    "descent_share": 0.03,
    "least_descent_steps": 8_000_000,
    "first_learning_rate": 0.02,
    "warm_up_updates": 10,
    "first_action_noise": 0.2,
    "saturation_weight": 0.1,
    "switch_width": 0.05,
    # In reward for a unit of action. The reward of a plant's typical step is −1.
    "largest_fed_back_slope": 3.0,
    "largest_fed_back_slope_if_all_on_off": 0.5,
    # The second stage spends this share on the thermostat's copy, before it goes on from the better of the two.
    "trial_share": 0.04,
    "episodes": 1024,
    "momentum": 0.8,
    "damping": 0.03,
    "from_thermostat": {"first_spread": 0.07, "last_spread": 0.01, "first_rate": 0.022, "decay": 0.05},
    "from_descent": {"first_spread": 0.025, "last_spread": 0.007, "first_rate": 0.008, "decay": 0.0},
}


def averages(task: Task) -> list[Average]:
    """Of each temperature that has a band, and of each machine's level."""
    return [
        (name, time_s) for time_s in SETTINGS["average_times_s"] for name in (*task.bands, *task.plant.action_names)
    ]


class Learner:
    """The tasks take turns. Each update's episodes and noise follow from the seed and the steps before it."""

    def __init__(self, tasks: Sequence[Task], steps: int, seed: int) -> None:
        self._tasks, self._steps, self._seed, lead = tasks, steps, seed, tasks[0]
        self._traced = [self.traced(task) for task in tasks]
        self._widths = [len(self._traced[0].inputs), *SETTINGS["hidden_units"], len(lead.controls)]
        self._descent = Descent(self.features(), self._widths, SETTINGS, seed)
        self._threads = ThreadpoolController()
        # The thermostat between a set point and the plant has no slope to follow.
        sloped = self._traced * (lead.settings.actions != "setpoint")
        self._slopes = [Slopes(each, self._widths, SETTINGS) for each in sloped]
        least = min(steps, SETTINGS["least_descent_steps"] / lead.repeats)
        self._descent_end = max(least, SETTINGS["descent_share"] * steps) if sloped else 0
        self._trial_end = self._descent_end + SETTINGS["trial_share"] * (steps - self._descent_end)
        self._done, self._stage = 0, "descent" if sloped else "from_thermostat"

    def traced(self, task: Task) -> TrainingStep:
        return TrainingStep(task, self._tasks[0], averages(self._tasks[0]))

    def features(self) -> np.ndarray:
        return _features(self._tasks[0])

    def player(self, step: TrainingStep) -> Rollouts:
        return Rollouts(step, self._widths, SETTINGS["episodes"])

    def thermostat(self, step: TrainingStep) -> tuple[Any, np.ndarray]:
        """It, and its violations in the episodes on which the network is checked."""
        agent = rules_of(step.task.env_id, step.task)["thermostat"].tuned(step.task)
        return agent, _violations(step, agent)

    def update(self) -> int:
        rng, done = np.random.default_rng([self._seed, self._done]), self._done
        # Matrices this small gain nothing from more threads, and on a busy machine lose much.
        with self._threads.limit(limits=1):
            if self._stage == "descent" and done >= self._descent_end:
                self._stage = "trial"
            if self._stage == "trial" and done >= self._trial_end:
                taken = self._evolution.take_if_better(self._descent.matrices, rng)
                self._stage = "from_descent" if taken else "from_thermostat"
            if self._stage == "descent":
                self._done += self._descent.update(self._slopes, rng, 1 - done / self._descent_end)
            else:
                sizes = SETTINGS["from_thermostat" if self._stage == "trial" else self._stage]
                left = (self._steps - done) / (self._steps - self._descent_end)
                spread = sizes["last_spread"] + (sizes["first_spread"] - sizes["last_spread"]) * left
                self._done += self._evolution.update(rng, spread, sizes["first_rate"] * left, sizes["decay"])
        return self._done

    def policy(self) -> Layers:
        *hidden, last = (self._descent if self._stage in ("descent", "trial") else self._evolution).matrices
        last = as_choices(self._tasks[0], last.T).T if self._tasks[0].discrete else last
        return [(each[:, :-1].T.astype(np.float32), each[:, -1].astype(np.float32)) for each in (*hidden, last)]

    def state(self) -> Arrays:
        arrays = {f"learned_{index}": array.copy() for index, array in enumerate(self._arrays)}
        return arrays | {"done": np.array(self._done), "stage": np.array(self._stage)}

    def restore(self, state: Arrays) -> None:
        self._done, self._stage = int(state["done"]), str(state["stage"])
        for index, array in enumerate(self._arrays):
            array[...] = state[f"learned_{index}"]

    @property
    def _arrays(self) -> list[np.ndarray]:
        if self._stage == "descent":
            return self._descent.arrays + [array for each in self._slopes for array in each.rollouts.arrays]
        return self._descent.arrays + self._evolution.arrays

    @cached_property
    def _evolution(self) -> Evolution:
        players = list(map(self.player, self._traced))
        lead, rng = self._tasks[0], np.random.default_rng(self._seed)
        teachers, allowed = zip(*map(self.thermostat, self._traced), strict=True)
        shown = [lessons(*each, lead, self._widths, rng) for each in zip(self._traced, teachers, strict=True)]
        with self._threads.limit(limits=1):
            copy = imitate(Descent(self.features(), self._widths, SETTINGS, self._seed), shown, rng)
        return Evolution(players, np.array(allowed), copy, SETTINGS)


def as_choices(task: Task, matrix: np.ndarray) -> np.ndarray:
    """A last layer whose largest output is the discrete action that these commands round to. Its biases are a last row.

    A level scores the command's margin over each boundary below it, and an action the sum of its levels' scores.
    """
    choices = np.unravel_index(np.arange(task.action_count), [len(control.levels) for control in task.controls])
    scores = matrix @ np.stack(choices).astype(np.float32)
    for control, choice in zip(task.controls, choices, strict=True):
        scores[-1] -= np.append(0.0, np.cumsum(boundaries(control)))[choice]
    return scores


def _features(task: Task) -> np.ndarray:
    """`Features`, each temperature's gap to its averages, the levels' averages and 1, from the inputs and 1."""
    plain, names = Features(task), task.observation_names
    unit = np.eye(len(names) + len(averages(task)) + 1)
    rows = list(plain.weights.T @ unit[: len(names)] + np.outer(plain.biases, unit[-1]))
    for row, (name, _) in zip(unit[len(names) :], averages(task), strict=False):
        rows.append(MARGIN_GAIN * (row - unit[names.index(name)]) if name in task.bands else row)
    return np.array([*rows, unit[-1]])


def _violations(step: TrainingStep, agent: Agent) -> np.ndarray:
    """As [violation, checked seed], in the units of the step's totals."""
    task, seeds = step.task, checked_seeds(SETTINGS["episodes"])
    if task.settings.reward_fn:
        return np.empty((0, len(seeds)))
    envs = NativeVectorEnv(task.env_id, len(seeds), **keywords_of(task))
    scores = play(envs, agent, seeds).scores
    return np.array([scores[name] * step.violation_unit for name in task.violations])
