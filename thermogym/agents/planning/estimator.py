"""An extended Kalman filter for the hidden state and the parameters together. Its prior is the model's posterior."""

from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.data.series import HOUR_S
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value, Values
from thermogym.tasks.episode import Episode, Now

STATE_DRIFT, PARAMETER_DRIFT = 0.3, 0.03
"""Noise added in an hour, in units of the prior's spread. Without it, linearising makes the filter too sure."""
_NUDGE = 1e-3


class Belief(NamedTuple):
    """Episodes come first. `mean` and `covariance` are in units of the prior's spread. `equipment` is known."""

    mean: np.ndarray
    covariance: np.ndarray
    equipment: np.ndarray


class Estimator:
    def __init__(self, dynamics: Dynamics, samples: Episode) -> None:
        task, self._dynamics, count = dynamics.task, dynamics, len(samples.key)
        self._fixed = {name: task.draws[name][0] for name in dynamics.parameters}
        self._hidden = [name for name in dynamics.after if name not in dynamics.equipment]
        learnt = [name for name in dynamics.parameters if np.ptp(task.draws[name]) > 0]
        first = task.start(NUMPY, samples)
        known = {**samples.params, **first}
        self.names = [*self._hidden, *learnt]
        prior = np.array([np.broadcast_to(known[name], count) for name in self.names])
        self._centre, spread = prior.mean(axis=1), prior.std(axis=1)
        self._unit = np.where(spread > 1e-9, spread, 1.0)
        # A parameter stays within its draws' range, where the physics is sure to make sense.
        ends: Any = [(-np.inf, np.inf)] * len(self._hidden) + [np.quantile(task.draws[name], (0, 1)) for name in learnt]
        self._ends = (np.transpose(ends) - self._centre) / self._unit
        drifts = [STATE_DRIFT * (name in dynamics.steered) for name in self._hidden] + [PARAMETER_DRIFT] * len(learnt)
        self._drift = np.diag(np.square(drifts) * (task.step_s / HOUR_S))
        seen = task.measure(Now(task, samples, 0.0), first)
        joint = np.vstack([(prior - self._centre[:, None]) / self._unit[:, None], *(seen[n] for n in dynamics.sensors)])
        self._prior = joint.mean(axis=1), np.cov(joint)

    def first(self, seen: Values) -> Belief:
        count = len(next(iter(seen.values())))
        mean, covariance = (np.repeat(each[None], count, axis=0) for each in self._prior)
        return Belief(*self._corrected(mean, covariance, seen), np.zeros((count, len(self._dynamics.equipment))))

    def values(self, belief: Belief) -> dict[str, Value]:
        """The best guess at each state and parameter, by name."""
        guesses = np.moveaxis(belief.mean * self._unit + self._centre, -1, 0)
        equipment = dict(zip(self._dynamics.equipment, belief.equipment.T, strict=True))
        return self._fixed | dict(zip(self.names, guesses, strict=True)) | equipment

    def advanced(
        self, belief: Belief, inputs: Values, spreads: Values, levels: np.ndarray, seen: Values
    ) -> tuple[Belief, np.ndarray]:
        """The belief after a step at these levels, and by how much each limit's excess was uncertain before the step.

        `spreads` has the standard deviation of each uncertain input. One that is `seen` afterwards takes that value.
        """
        dynamics, size, hidden = self._dynamics, len(self.names), len(self._hidden)
        spreads = dict.fromkeys(dynamics.shocks, 1.0) | dict(spreads)
        nudges = _NUDGE * np.eye(1 + size + len(spreads))[:, None, 1:]
        values = self.values(belief._replace(mean=belief.mean + nudges[..., :size]))
        noisy = {
            name: seen.get(name, inputs.get(name, 0.0)) + spread * nudges[..., size + index]
            for index, (name, spread) in enumerate(spreads.items())
        }
        after, sensors, excesses = dynamics.predict({"closing": 0.0, **inputs, **values, **noisy}, values, list(levels))
        scaled = [(after[name] - self._centre[i]) / self._unit[i] for i, name in enumerate(self._hidden)]
        shape = (len(nudges), len(belief.mean))
        outputs = np.array([np.broadcast_to(each, shape) for each in (*scaled, *sensors, *excesses)]).transpose(2, 0, 1)
        slopes = np.ascontiguousarray((outputs[..., 1:] - outputs[..., :1]) / _NUDGE)
        told = hidden + len(sensors)
        covariance = belief.covariance + self._drift
        doubt = np.sqrt(_carried(slopes[:, told:], covariance).diagonal(axis1=1, axis2=2).clip(0))

        unchanged = np.broadcast_to(
            np.eye(size, slopes.shape[-1])[hidden:], (shape[1], size - hidden, slopes.shape[-1])
        )
        slopes = np.concatenate([slopes[:, :hidden], unchanged, slopes[:, hidden:told]], axis=1)
        slopes[..., size:] *= [name not in seen for name in spreads]
        mean = np.hstack([outputs[:, :hidden, 0], belief.mean[:, hidden:], outputs[:, hidden:told, 0]])
        equipment = np.array([np.broadcast_to(after[name], shape)[0] for name in dynamics.equipment]).T
        return Belief(*self._corrected(mean, _carried(slopes, covariance), seen), equipment), doubt.T

    def _corrected(self, mean: np.ndarray, covariance: np.ndarray, seen: Values) -> tuple[np.ndarray, np.ndarray]:
        """Condition a joint normal, whose last entries are the sensors, on their readings."""
        size, sensors = len(self.names), self._dynamics.sensors
        surprise = np.column_stack([seen[name] for name in sensors]) - mean[:, size:]
        linked = covariance[:, size:, :size]
        gain = np.linalg.solve(covariance[:, size:, size:] + 1e-8 * np.eye(len(sensors)), linked).swapaxes(1, 2)
        left = covariance[:, :size, :size] - gain @ linked
        return np.clip(mean[:, :size] + (gain * surprise[:, None]).sum(axis=2), *self._ends), (
            left + left.swapaxes(1, 2)
        ) / 2


def _carried(slopes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The covariance of outputs with these slopes, first on the belief and then on independent standard noise."""
    on_belief, on_noise = np.split(slopes, [covariance.shape[-1]], axis=2)
    return on_belief @ covariance @ on_belief.swapaxes(1, 2) + on_noise @ on_noise.swapaxes(1, 2)
