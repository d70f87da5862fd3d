"""Inputs that speed up learning. They fold into a network, so the saved policy takes plain observations."""

from collections.abc import Sequence

import numpy as np

from thermogym.agents.network import Average, Layers
from thermogym.tasks.task import Task

# The best policies work within tenths of a kelvin of a band's edge, which is a small change in an observation.
MARGIN_GAIN = 3.0
PRICE_RISE_GAIN = 2.0
RAMP_HOURS, RAMP_GAIN = (0.75, 2.0), 2.0


class Features:
    """The observations, each temperature's margin to its band's edges, and the coming changes in price.

    Any moving `averages` follow the observations as inputs. A temperature's is shown as its gap to the reading.
    """

    def __init__(self, task: Task, averages: Sequence[Average] = ()) -> None:
        readings = {reading.name: reading for reading in task.observations}
        inputs = np.eye(len(readings) + len(averages))
        unit = dict(zip(readings, inputs, strict=False))
        columns = [(column, 0.0) for column in unit.values()]
        for role, (_, high) in task.bands.items():
            temp = readings[role]
            edges = [readings[name] for name in (f"{role}_low", f"{role}_high") if name in readings]
            margins = [(-edge.scale * unit[edge.name], edge.centre) for edge in edges] or [(0 * unit[role], high)]
            for column, centre in margins:
                gain = MARGIN_GAIN / temp.scale
                columns.append((gain * (temp.scale * unit[role] + column), gain * (temp.centre - centre)))
        columns += [(PRICE_RISE_GAIN * (unit[n] - unit["price"]), 0.0) for n in unit if n.startswith("price_next_")]
        for mean, (name, _) in zip(inputs[len(readings) :], averages, strict=True):
            columns.append((MARGIN_GAIN * (mean - unit[name]) if name in task.bands else mean, 0.0))
        self.weights = np.stack([column for column, _ in columns], axis=1).astype(np.float32)
        self.biases = np.array([bias for _, bias in columns], np.float32)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return observations @ self.weights + self.biases

    def folded_into(self, layers: Layers) -> Layers:
        """The same network, on observations."""
        (weights, biases), *rest = layers
        return [(self.weights @ weights, self.biases @ weights + biases), *rest]


class CountdownFeatures:
    """`Features`, and ramps that rise as each countdown runs out. For ReLU networks."""

    def __init__(self, task: Task, averages: Sequence[Average] = ()) -> None:
        self._linear, inputs = Features(task, averages), len(task.observations) + len(averages)
        ramps = [
            (-reading.scale / hours * column, 1 - reading.centre / hours)
            for reading, column in zip(task.observations, np.eye(inputs), strict=False)
            if reading.unit == "h"
            for hours in RAMP_HOURS
        ]
        self._weights = RAMP_GAIN * np.array([w for w, _ in ramps], np.float32).reshape(-1, inputs).T
        self._biases = RAMP_GAIN * np.array([bias for _, bias in ramps], np.float32)
        self.count = len(self._linear.biases) + len(ramps)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        ramps = np.maximum(observations @ self._weights + self._biases, 0)
        return np.concatenate([self._linear(observations), ramps], axis=-1)

    def folded_into(self, layers: Layers) -> Layers:
        """The same network, on observations. A new first layer makes the ramps, and passes x as relu(x) − relu(−x)."""
        (weights, biases), *rest = layers
        linear, on_ramps = np.split(weights, [len(self._linear.biases)])
        [(direct, biases)] = self._linear.folded_into([(linear, biases)])
        same = np.eye(len(direct), dtype=np.float32)
        first = np.hstack([same, -same, self._weights]), np.pad(self._biases, (2 * len(same), 0))
        return [first, (np.vstack([direct, -direct, on_ramps]), biases), *rest]
