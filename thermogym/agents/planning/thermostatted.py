"""A plant with its inner thermostat, as a model whose actions are set points in °C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.physics.values import Value, Values
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.interface import State
from thermogym.tasks.sensors import Sensor


class _Quiet(Episode):
    """An episode without noise. Its `key` is the model's own episode, which knows the calendar."""

    def uniform(self, stream: str, counter: Value = None) -> Value:
        return 0.5

    def normal(self, stream: str, counter: Value = None) -> Value:
        return 0.0

    def entry(self, stream: str, count: int) -> Value:
        return 0.0

    def integer(self, stream: str, count: int) -> Value:
        return self.key.integer(stream, count)

    def one_of(self, stream: str, pools: Sequence[np.ndarray]) -> Value:
        return self.key.one_of(stream, pools)


def readings(seen: Values, errors: Values, count: int) -> dict[str, Any]:
    """Inputs for `count` steps. The thermostat first reads what was `seen`, and later the truth plus `errors`."""
    unread = np.arange(count)[:, None] > 0
    read = {f"{name} read": np.where(unread, error, seen[name]) for name, error in errors.items()}
    return read | {"unread": 1.0 * unread}


class Thermostatted(Dynamics):
    """If it is `foreseen`, the input `key` gives the thermostat's readings their true noise and faults. Otherwise they
    follow from the inputs that `readings` gives.

    The state also has each machine's last level, and for each set point the temperature that it holds, by its name.
    """

    def __init__(self, task: Any, foreseen: bool) -> None:
        self.foreseen = foreseen
        self.kept = [*(f"{name}_level" for name in task.plant.action_names), *task.action_names]
        self._read = [each.name for each in task.sensors if isinstance(each, Sensor)]
        super().__init__(task)
        self.shocks = [name for name in self.shocks if name != "unread" and not name.endswith(" read")]

    def evolved(self, now: Now, commands: Values) -> tuple[State, State]:
        task: Any = self.task
        xp, plant = now.xp, task.plant
        key = now.episode.normal("key") if self.foreseen else now.episode
        episode = (Episode if self.foreseen else _Quiet)(xp, now.params, key)
        true, given = {} if self.foreseen else plant.sense(now, self.state), now.episode.normal
        read = {name: true[name] * given("unread") + given(f"{name} read") for name in self._read if name in true}
        commands, memory = task.thermostat.step(xp, episode, self.state, now.step, commands, read)
        after, measured = plant.evolve(now, self.state, plant.controls, commands)
        after |= plant.faulty_readings(Now(plant, episode, now.step + 1), after, self.state)
        return after | memory | {control.name: measured[control.role] for control in task.controls}, measured
