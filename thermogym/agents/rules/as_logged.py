"""The thermostat that the model's log shows."""

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.errors import InputError
from thermogym.physics import thermostat
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.task import Task

AS_LOGGED = "as-logged"


class AsLogged(Agent):
    """What the plant has today. It keeps the log's set points, whatever the bands and prices."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        if not (found := task.model.task.get("thermostat")):
            why = "its log shows none" if "thermostat" in task.model.task else "it has none. Fit it again to learn one"
            raise InputError(f"{AS_LOGGED} runs the thermostat of the model's log, but {why}.")
        self._thermostat, self._names = found, thermostat.memory_names(found)
        self.memory_size = len(self._names)
        self.description = f"The thermostat that the log shows, not tuned. {' '.join(thermostat.in_words(found))}"

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        seen, step_s = self.task.readings(observations), self.task.step_s
        seen["hour"] = (np.arctan2(seen["hour_sin"], seen["hour_cos"]) * 12 / np.pi + step_s / 7200) % 24
        if self.task.settings.actions == "setpoint":
            setpoints = (thermostat.setpoint_at(NUMPY, loop, seen["hour"]) for loop in self._thermostat["loops"])
            levels = {
                name: each + 0 * seen["hour"] for name, each in zip(self.task.action_names, setpoints, strict=True)
            }
            return self.task.action(levels), memory
        # The environment itself cuts a step short that is a defrost in part.
        seen["defrost"] = np.floor(seen.get("defrost", 0.0)) * (self.task.repeats == 1)
        levels, after = thermostat.step(
            NUMPY, self._thermostat, dict(zip(self._names, memory, strict=True)), seen, step_s
        )
        return self.task.action(levels), tuple(after[name] for name in self._names)
