"""How long a plant takes to answer its machines."""

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.episode import Episode
from thermogym.tasks.task import Task

LONGEST_H, RATE_SHARE = 2.0, 0.65


def response_steps(task: Task, samples: Episode) -> int:
    """The steps before the quickest machine moves a temperature at most of its full rate, and at least 1.

    Of heating and cooling, the slower counts. A machine's effect is what it adds while all the others run.
    """
    few = Episode(NUMPY, {name: each[:8] for name, each in samples.params.items()}, samples.key[:8])
    runs = 1 - np.eye(len(task.controls) + 1)[..., None]
    commands = {c.name: c.command(c.high * on) for c, on in zip(task.controls, runs, strict=False)}
    state, effects = task.start(NUMPY, few), [np.zeros((len(task.bands), len(task.controls)))]
    for step in range(min(max(task.clock.whole_steps(LONGEST_H * HOUR_S), 1), task.episode_steps)):
        state, _, quantities = task.step(NUMPY, few, state, float(step), commands)
        temps = np.array([np.broadcast_to(quantities[role], (len(runs), len(few.key))) for role in task.bands])
        effects.append(np.mean(temps[:, -1:] - temps[:, :-1], axis=-1))
    rates = np.diff(effects, axis=0)
    steps = np.argmax(abs(rates) >= RATE_SHARE * abs(rates).max(axis=0), axis=0)
    # Of the bands, a machine serves the one that it moves most.
    served, machines = abs(rates).max(axis=0).argmax(axis=0), np.arange(len(task.controls))
    steps, cools = steps[served, machines], effects[-1][served, machines] < 0
    return max(1, *(int(steps[group].min()) for group in (cools, ~cools) if group.any()))
