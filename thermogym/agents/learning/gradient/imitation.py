"""A network that copies a rule. It inherits habits that no slope leads to, such as the order in which units start."""

from collections.abc import Sequence

import numpy as np

from thermogym.agents.base import Agent
from thermogym.agents.learning.gradient.descent import Descent, add_gradients
from thermogym.agents.learning.gradient.rollout import Matrices, Rollouts, TrainingStep, layer_values
from thermogym.agents.network import context_scale, interface
from thermogym.seeds import training_block
from thermogym.tasks.task import Task

EPISODES, BATCH, FIRST_RATE = 64, 512, 0.01
# A closer copy has such sharp switches that small variations no longer change what it does.
UPDATES, LARGEST_ERROR = 400, 0.3
# A command beyond its range does what one at the end of it does, so it is only nudged back.
PULL_BEYOND_RANGE = 0.1

Lessons = tuple[np.ndarray, np.ndarray]
"""A network's inputs and a teacher's commands, as [value, example]."""


def lessons(step: TrainingStep, teacher: Agent, lead: Task, widths: Sequence[int], rng: np.random.Generator) -> Lessons:
    """From the first stretch of some training episodes. `lead` is the task on whose scale the network reads."""
    task, rollouts, state, inputs, commands = step.task, Rollouts(step, widths, EPISODES), None, [], []
    factor, offset = context_scale(task, interface(lead))
    rollouts.start(training_block(rng, EPISODES))
    for number in rollouts.stretch(0):
        actions, state = teacher.predict((rollouts.inputs[: len(factor)].T - offset) / factor, state)
        rollouts.commands[:] = _commands(task, actions)
        inputs.append(rollouts.inputs.copy())
        commands.append(rollouts.commands.copy())
        rollouts.obey(number)
    return np.hstack(inputs), np.hstack(commands)


def imitate(pupil: Descent, shown: Sequence[Lessons], rng: np.random.Generator) -> Matrices:
    inputs, wanted = map(np.hstack, zip(*shown, strict=True))
    for update in range(UPDATES):
        batch, matrices = rng.integers(inputs.shape[1], size=BATCH), pupil.matrices
        *values, commands = layer_values(matrices, inputs[:, batch])
        pull = (wanted[:, batch] - commands).clip(-LARGEST_ERROR, LARGEST_ERROR)
        pull[np.isclose(commands.clip(-1, 1), wanted[:, batch])] *= PULL_BEYOND_RANGE
        add_gradients(gradients := [np.zeros_like(each) for each in matrices], matrices, values, pull)
        pupil.ascend(gradients, FIRST_RATE * (1 - update / UPDATES))
    return pupil.matrices


def _commands(task: Task, actions: np.ndarray) -> np.ndarray:
    """A batch's actions of any kind, as [control, episode]."""
    if not task.discrete:
        return actions.T
    choices = np.unravel_index(actions, [len(control.levels) for control in task.controls])
    return np.array([each.command(each.levels[choice]) for each, choice in zip(task.controls, choices, strict=True)])
