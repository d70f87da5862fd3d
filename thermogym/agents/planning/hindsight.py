"""What the inner thermostat did during the last decision, and what it remembers. No observation shows either."""

from typing import Any

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.physics.values import Namespace, Value, Values

RERUNS = 48
# Each rerun shifts the set points by about this share of their range, which stands for all that the model has wrong.
SHIFTS = 0.002, 0.1
# The differences that count alike: as shares of a band's width, and of the range of a machine's level or its wait.
TEMP_ERROR, MACHINE_ERROR = 0.05, 0.1


class Hindsight:
    """It runs the decision again many times with other noise, and keeps the run that ends most like the observation."""

    def __init__(self, exact: Dynamics) -> None:
        self._exact, self._task = exact, exact.task
        self._given = [name for name in exact.input_names if name not in exact.shocks]
        rng, steps = np.random.default_rng(0), self._task.repeats
        sizes = np.geomspace(*SHIFTS, RERUNS)[:, None]
        sizes[0] = 0.0
        ranges = np.array([control.high - control.low for control in self._task.controls])[:, None, None, None]
        self._shifts = rng.standard_normal((len(ranges), 1, RERUNS, 1)) * sizes * ranges
        self._shocks = rng.standard_normal((len(exact.shocks), steps, RERUNS, 1)) * (sizes > 0)
        # Of runs that end alike, the least shifted is kept.
        self._unlikely, self._rerun = sizes / SHIFTS[1], Compiled(self._stepped)

    def __call__(
        self, inputs: Values, first: Values, setpoints: np.ndarray, seen: Values
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The machines' levels as [step, machine, episode], and the state at the end."""
        task, exact, count = self._task, self._exact, setpoints.shape[-1]
        given = stacked([inputs[name] for name in self._given], (task.repeats, count))[:, :, None]
        state = stacked([first[name] for name in exact.after], (1, count))
        shifted = setpoints[:, None, None] + self._shifts
        last, levels, sensors = self._rerun.scan(state, given, self._shocks, shifted)
        ends, apart = dict(zip(exact.after, last, strict=True)), self._unlikely
        for role, reading in zip(exact.sensors, sensors[:, -1], strict=True):
            if role in task.bands:
                apart = apart + ((reading - seen[role]) / (TEMP_ERROR * max(np.ptp(task.bands[role]), 1.0))) ** 2
        for machine, level in zip(task.machines, levels[:, -1], strict=True):
            apart = apart + ((level - seen[machine.name]) / (MACHINE_ERROR * machine.control.high)) ** 2
            if machine.longest_wait:
                late = ends[f"{machine.name}_wait"] - seen[f"{machine.name}_wait_s"] / task.plant.step_s
                apart = apart + abs(late) / machine.longest_wait / MACHINE_ERROR
        best, episodes = np.argmin(apart, axis=0), np.arange(count)
        return levels[:, :, best, episodes].swapaxes(0, 1), {name: each[best, episodes] for name, each in ends.items()}

    def _stepped(self, xp: Namespace, state: Any, given: Any, shocks: Any, setpoints: Any) -> list[list[Value]]:
        exact = self._exact
        inputs = dict(zip((*self._given, *exact.shocks), (*given, *shocks), strict=True))
        after, sensors, _ = exact.predict(inputs, dict(zip(exact.after, state, strict=True)), setpoints, xp)
        return [list(after.values()), [after[f"{machine.name}_level"] for machine in self._task.machines], sensors]
