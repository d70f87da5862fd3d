"""An extended Kalman filter for the hidden state and the parameters together. Its prior is the model's posterior."""

from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.data.series import HOUR_S
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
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
        # The keywords state what `params` and `param_scale` may be, which the samples show.
        draws = samples.params if task.parameters.changes else task.draws
        self._fixed = {name: draws[name][0] for name in dynamics.parameters}
        self._hidden = [name for name in dynamics.after if name not in dynamics.equipment]
        learnt = [name for name in dynamics.parameters if np.ptp(draws[name]) > 0]
        first = task.start(NUMPY, samples)
        known = {**samples.params, **first}
        self.names = [*self._hidden, *learnt]
        prior = np.array([np.broadcast_to(known[name], count) for name in self.names])
        self._centre, spread = prior.mean(axis=1), prior.std(axis=1)
        self._unit = np.where(spread > 1e-9, spread, 1.0)
        # A parameter stays within its draws' range, where the physics is sure to make sense.
        ends: Any = [(-np.inf, np.inf)] * len(self._hidden) + [np.quantile(draws[name], (0, 1)) for name in learnt]
        self._ends = (np.transpose(ends) - self._centre) / self._unit
        drifts = [STATE_DRIFT * (name in dynamics.steered) for name in self._hidden] + [PARAMETER_DRIFT] * len(learnt)
        self._drift = np.square(drifts) * (task.step_s / HOUR_S)
        seen = task.measure(Now(task, samples, 0.0), first)
        joint = np.vstack([(prior - self._centre[:, None]) / self._unit[:, None], *(seen[n] for n in dynamics.sensors)])
        self._prior = joint.mean(axis=1), np.cov(joint)
        self._given = [name for name in dynamics.input_names if name not in dynamics.parameters]
        self._noisy = [name for name in self._given if name in (*dynamics.shocks, *task.disturbances)]
        self._nudged = Compiled(self._stepped)

    def first(self, seen: Values) -> Belief:
        count = len(next(iter(seen.values())))
        (mean, joint), size = (np.repeat(each[None], count, axis=0) for each in self._prior), len(self.names)
        corrected = self._corrected(mean, joint[:, :size, :size], joint[:, size:], seen)
        return Belief(*corrected, np.zeros((count, len(self._dynamics.equipment))))

    def values(self, belief: Belief) -> dict[str, Value]:
        """The best guess at each state and parameter, by name."""
        guesses = (belief.mean * self._unit + self._centre).T
        equipment = dict(zip(self._dynamics.equipment, belief.equipment.T, strict=True))
        return self._fixed | dict(zip(self.names, guesses, strict=True)) | equipment

    def advanced(
        self, belief: Belief, inputs: Values, spreads: Values, levels: np.ndarray, seen: Values
    ) -> tuple[Belief, np.ndarray]:
        """The belief after a step at these levels, and by how much each limit's excess was uncertain before the step.

        `spreads` has the standard deviation of each uncertain input. One that is `seen` afterwards takes that value.
        Within a decision, nothing is `seen`.
        """
        size, hidden, count = len(self.names), len(self._hidden), len(belief.mean)
        told, spreads = hidden + len(self._dynamics.sensors), dict.fromkeys(self._dynamics.shocks, 1.0) | dict(spreads)
        given = [seen[name] if name in spreads and name in seen else inputs.get(name, 0.0) for name in self._given]
        groups = (given, [spreads.get(name, 0.0) for name in self._noisy], levels)
        nudges = np.arange(-1.0, size + len(self._noisy))[None, :, None]
        outputs, equipment = self._nudged(
            nudges, belief.mean.T, belief.equipment.T, *(stacked(each, (1, count)) for each in groups)
        )
        slopes = np.ascontiguousarray(((outputs[:, 1:] - outputs[:, :1]) / _NUDGE).transpose(2, 0, 1))
        on_belief, on_noise = slopes[..., :size], slopes[..., size:]
        on_noise[:, :told] *= [name not in seen for name in self._noisy]

        covariance, diagonal = belief.covariance.copy(), np.arange(size)
        covariance[:, diagonal, diagonal] += self._drift
        linked = on_belief @ covariance
        among = linked @ on_belief.swapaxes(1, 2) + on_noise @ on_noise.swapaxes(1, 2)
        doubt = np.sqrt(np.maximum(among.diagonal(axis1=1, axis2=2)[:, told:], 0))
        # A step leaves the parameters as they are, and so most of the covariance too.
        among = (among + among.swapaxes(1, 2)) / 2
        linked[..., :hidden] = among[..., :hidden]
        covariance[:, :hidden], covariance[..., :hidden] = linked[:, :hidden], linked[:, :hidden].swapaxes(1, 2)
        mean = np.hstack([outputs[:hidden, 0].T, belief.mean[:, hidden:], outputs[hidden:told, 0].T])
        sensed = np.concatenate([linked[:, hidden:told], among[:, hidden:told, hidden:told]], axis=2)
        return Belief(*self._corrected(mean, covariance, sensed, seen), equipment[:, 0].T), doubt.T

    def _stepped(
        self, xp: Namespace, nudged: Any, mean: Any, equipment: Any, given: Any, spreads: Any, levels: Any
    ) -> Any:
        """The hidden state, sensors and excesses, and the equipment, with one entry of the belief or noise nudged."""
        dynamics, size = self._dynamics, len(self.names)
        nudges = np.array([xp.where(abs(nudged[0] - at) < 0.5, _NUDGE, 0.0) for at in range(size + len(spreads))])
        values = self.values(Belief(mean + nudges[:size], np.empty(0), equipment))
        inputs = dict(zip(self._given, given, strict=True))
        inputs |= {name: inputs[name] + shift for name, shift in zip(self._noisy, spreads * nudges[size:], strict=True)}
        after, sensors, excesses = dynamics.predict(inputs | values, values, levels, xp)
        scaled = [(after[name] - self._centre[i]) / self._unit[i] for i, name in enumerate(self._hidden)]
        return [*scaled, *sensors, *excesses], [after[name] for name in dynamics.equipment]

    def _corrected(
        self, mean: np.ndarray, covariance: np.ndarray, sensed: np.ndarray, seen: Values
    ) -> tuple[np.ndarray, np.ndarray]:
        """Condition a joint normal, whose last entries are the sensors, on their readings.

        `covariance` leaves the sensors out, and `sensed` has their rows of it.
        """
        size, sensors = len(self.names), self._dynamics.sensors
        if not seen:
            return mean[:, :size], covariance
        surprise = np.column_stack([seen[name] for name in sensors]) - mean[:, size:]
        whitening = np.linalg.inv(np.linalg.cholesky(sensed[..., size:] + 1e-8 * np.eye(len(sensors))))
        linked = whitening @ sensed[..., :size]
        gains = np.ascontiguousarray(linked.swapaxes(1, 2))
        moved = mean[:, :size] + (gains @ (whitening @ surprise[..., None]))[..., 0]
        return np.clip(moved, *self._ends), covariance - gains @ linked
