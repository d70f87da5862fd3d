"""The smRNN of Materials 17(9), 2108 (2024) as a room's thermostat. See docs/studies.md."""

from pathlib import Path

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.agents.network import Misfit
from thermogym.errors import InputError
from thermogym.plants.room.smrnn import index_gap, load_smrnn, spikes
from thermogym.tasks.task import Task

SHIPPED = Path(__file__).parent / "agents" / "smrnn"
SERIES, SENSORS = ("indoor_temp", "indoor_d"), ("outdoor_temp", "outdoor_rh", "indoor_temp")
FLOOR_TEMP, DEADBAND_K = 24.0, 0.5
_MOST_BIAS_K = 0.5


class PaperSmRNN(Agent):
    """Cools at full power while either predicted series spikes. It decides once in each of the network's steps, which
    last 10 minutes or more, and holds in between."""

    guard = "It has no guard."

    def __init__(self, task: Task, folder: Path = SHIPPED) -> None:
        super().__init__(task)
        network = load_smrnn(folder)
        try:
            self.network = network.only(*SERIES)
            self.hot_temp, self.index_threshold = (float(network.training[n]) for n in ("hot_temp", "index_threshold"))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The smRNN in {folder} lacks the indoor series or their thresholds.") from error
        if lacking := [
            name for name in (*SENSORS, "cooling") if name not in task.observation_names + task.action_names
        ]:
            raise Misfit(f"The smRNN needs {' and '.join(lacking)}, which this environment lacks.")
        self._stride = round(network.step_s / task.step_s)
        if not np.isclose(self._stride * task.step_s, network.step_s):
            raise Misfit(
                f"The smRNN decides every {network.step_s:g} s, which steps of {task.step_s:g} s don't divide."
            )
        self._check_thresholds(folder)
        self._full = task.controls[task.action_names.index("cooling")].high
        self.memory_size = 2 + len(SERIES) * network.hidden_size
        self.description = (
            f"The paper's smRNN. It cools at full power when it predicts {self.hot_temp:g} °C or more, or a discomfort "
            f"index at most {self.index_threshold:.3g} below that outdoors, whatever the band. {self.guard}"
        )

    def _check_thresholds(self, folder: Path) -> None:
        """A tanh network saturates beyond its training data, so it might never predict a threshold out there."""
        held = np.tile([self.hot_temp, self.index_threshold], (30, 1))
        predicted = self.network.follow(held, np.arange(len(held)) == 0)[0][-1]
        for name, threshold, value in zip(SERIES, held[0], predicted, strict=True):
            if not abs(value - threshold) <= _MOST_BIAS_K:
                raise InputError(
                    f"The smRNN in {folder} predicts {value:.1f} for an {name} that stays at its threshold, "
                    f"{threshold:.3g}. Train it for longer, or on a log that crosses the threshold."
                )

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        (waited, was_on, *units), seen = memory, self.task.readings(observations)
        readings = np.column_stack([seen["indoor_temp"], index_gap(*(seen[name] for name in SENSORS))])
        before = np.column_stack(units).reshape(*readings.shape, -1)
        predicted, after = self.network.step(readings, before)
        due = waited == 0
        on = np.where(due, self._calls(predicted, seen["indoor_temp"], was_on), was_on)
        hidden = np.where(due[:, None, None], after, before).reshape(len(on), -1)
        return self.task.action({"cooling": self._full * on}), ((waited + 1) % self._stride, on, *hidden.T)

    def _calls(self, predicted: np.ndarray, indoor_temp: np.ndarray, was_on: np.ndarray) -> np.ndarray:
        hot, index = spikes(predicted[:, 0], predicted[:, 1], self.hot_temp, self.index_threshold)
        return hot | index


class GuardedSmRNN(PaperSmRNN):
    """The index can't call for cooling in a room that is already cool, and each threshold has a deadband."""

    guard = f"The index is ignored below {FLOOR_TEMP:g} °C, and the deadband is {DEADBAND_K:g} K."

    def _calls(self, predicted: np.ndarray, indoor_temp: np.ndarray, was_on: np.ndarray) -> np.ndarray:
        slack_k = DEADBAND_K * was_on
        hot, index = spikes(predicted[:, 0], predicted[:, 1], self.hot_temp - slack_k, self.index_threshold + slack_k)
        return hot | (index & (indoor_temp >= FLOOR_TEMP + DEADBAND_K - slack_k))


def read_agent(folder: Path, task: Task) -> Agent | None:
    """The network in a folder from `thermogym study room`."""
    return GuardedSmRNN(task, folder) if (folder / "smrnn.json").exists() else None
