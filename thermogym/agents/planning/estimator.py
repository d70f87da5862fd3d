"""An extended Kalman filter for the hidden state, the parameters and any faults. Its prior is the model's posterior."""

from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.suspicions import Suspicions
from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.data.series import HOUR_S
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.episode import Episode, Now

STATE_DRIFT, PARAMETER_DRIFT = 0.05, 0.005
"""Noise added in an hour, in units of the prior's spread. Without it, linearising makes the filter too sure."""
# A reading that is n standard deviations off adds n⁴ times as much again, up to this, or a lost filter would stay lost.
MOST_ALARM = 100
_NUDGE = 1e-3
# The variance of a reading that tells nothing.
_LOST = 1e8


class Belief(NamedTuple):
    """Episodes come first. `mean` and `covariance` are in units of the prior's spread. `equipment` is known, and
    so are the sensors' last `readings`."""

    mean: np.ndarray
    covariance: np.ndarray
    equipment: np.ndarray
    readings: np.ndarray


class Estimator:
    def __init__(self, dynamics: Dynamics, samples: Episode, faults: Suspicions, response_steps: int) -> None:
        self._faults, self._response_steps, sound = faults, response_steps, [0.0] * len(faults.names)
        task, self._dynamics, count = dynamics.task, dynamics, len(samples.key)
        # The keywords state what `params` and `param_scale` may be, which the samples show.
        draws = samples.params if task.parameters.changes else task.draws
        self._fixed = {name: draws[name][0] for name in dynamics.parameters}
        self._hidden = [name for name in dynamics.after if name not in dynamics.equipment]
        learnt = [name for name in dynamics.parameters if np.ptp(draws[name]) > 0]
        first = task.start(NUMPY, samples)
        known = {**samples.params, **first}
        self.names = [*self._hidden, *learnt, *faults.names]
        known |= dict(zip(faults.names, faults.centres, strict=True))
        prior = np.array([np.broadcast_to(known[name], count) for name in self.names])
        self._centre, spread = prior.mean(axis=1), prior.std(axis=1)
        self._unit = np.where(spread > 1e-9, spread, 1.0)
        self._suspected = slice(len(self.names) - len(sound), len(self.names))
        self._unit[self._suspected] = faults.units
        # A parameter stays within its draws' range, where the physics is sure to make sense.
        ends: Any = [(-np.inf, np.inf)] * len(self._hidden) + [np.quantile(draws[name], (0, 1)) for name in learnt]
        ends += list(faults.centres[:, None] + faults.units[:, None] * faults.ends)
        self._ends = (np.transpose(ends) - self._centre) / self._unit
        drifts = [STATE_DRIFT * (name in dynamics.steered) for name in self._hidden] + [PARAMETER_DRIFT] * len(learnt)
        self._drift = np.square(drifts + sound) * (task.step_s / HOUR_S)
        seen = task.measure(Now(task, samples, 0.0), first)
        joint = np.vstack([(prior - self._centre[:, None]) / self._unit[:, None], *(seen[n] for n in dynamics.sensors)])
        moved = np.vstack([np.eye(len(self.names))[:, self._suspected], faults.shown])
        means, variances = _moments(*faults.changes[:, 0])
        self._prior = joint.mean(axis=1) + moved @ means, np.cov(joint) + moved * variances @ moved.T
        self._given = [name for name in dynamics.input_names if name not in (*dynamics.parameters, *faults.names)]
        self._noisy = [name for name in self._given if name in (*dynamics.shocks, *task.disturbances)]
        self._nudged = Compiled(self._stepped)

    def first(self, seen: Values) -> Belief:
        count = len(next(iter(seen.values())))
        (mean, joint), size = (np.repeat(each[None], count, axis=0) for each in self._prior), len(self.names)
        readings = np.column_stack([seen[name] for name in self._dynamics.sensors])
        corrected = self._corrected(mean, joint[:, :size, :size], joint[:, size:], readings, self._faults.noise[0])
        return Belief(*corrected, np.zeros((count, len(self._dynamics.equipment))), readings)

    def errors(self, belief: Belief) -> dict[str, np.ndarray]:
        """The best guess at how much each sensor reads too high."""
        return dict(zip(self._dynamics.sensors, self._faults.shown @ belief.mean.T[self._suspected], strict=True))

    def values(self, belief: Belief) -> dict[str, Value]:
        """The best guess at each state and parameter, by name."""
        guesses = (belief.mean * self._unit + self._centre).T
        equipment = dict(zip(self._dynamics.equipment, belief.equipment.T, strict=True))
        return self._fixed | dict(zip(self.names, guesses, strict=True)) | equipment

    def advanced(
        self, belief: Belief, inputs: Values, spreads: Values, levels: np.ndarray, seen: Values, decision: int
    ) -> tuple[Belief, np.ndarray]:
        """The belief after a step at these levels, and by how much each limit's excess was uncertain before it.

        `spreads` has the standard deviation of each uncertain input. One that is `seen` afterwards takes that value.
        Within a decision, nothing is `seen`. At its end, `decision` is the number of the next.
        """
        size, hidden, count = len(self.names), len(self._hidden), len(belief.mean)
        told, spreads = hidden + len(self._dynamics.sensors), dict.fromkeys(self._dynamics.shocks, 1.0) | dict(spreads)
        given = [seen[name] if name in spreads and name in seen else inputs.get(name, 0.0) for name in self._given]
        groups = (given, [spreads.get(name, 0.0) for name in self._noisy], levels)
        # A fault that is likely to begin now is expected, and the readings must give away any other.
        chances, sizes, variances = self._faults.changes[:, decision]
        chances, likely = chances * bool(seen), chances >= 0.5
        before, drift = belief.mean.copy(), self._drift.copy()
        shifts, drift[self._suspected] = _moments(chances * likely, sizes, variances)
        before[:, self._suspected] += shifts
        nudges = np.arange(-1.0, size + len(self._noisy))[None, :, None]
        outputs, equipment = self._nudged(
            nudges, before.T, belief.equipment.T, *(stacked(each, (1, count)) for each in groups)
        )
        slopes = np.ascontiguousarray(((outputs[:, 1:] - outputs[:, :1]) / _NUDGE).transpose(2, 0, 1))
        on_belief, on_noise = slopes[..., :size], slopes[..., size:]
        covariance, diagonal = belief.covariance.copy(), np.arange(size)
        covariance[:, diagonal, diagonal] += drift
        doubt = self._doubt(covariance, on_belief, on_noise)
        on_belief, on_noise = on_belief[:, :told], on_noise[:, :told] * [name not in seen for name in self._noisy]
        linked = on_belief @ covariance
        among = linked @ on_belief.swapaxes(1, 2) + on_noise @ on_noise.swapaxes(1, 2)
        # A step leaves the parameters as they are, and so most of the covariance too.
        among = (among + among.swapaxes(1, 2)) / 2
        linked[..., :hidden] = among[..., :hidden]
        covariance[:, :hidden], covariance[..., :hidden] = linked[:, :hidden], linked[:, :hidden].swapaxes(1, 2)
        mean = np.hstack([outputs[:hidden, 0].T, before[:, hidden:], outputs[hidden:told, 0].T])
        if not seen:
            return Belief(mean[:, :size], covariance, equipment[:, 0].T, belief.readings), doubt.T
        sensed = np.concatenate([linked[:, hidden:told], among[:, hidden:told, hidden:told]], axis=2)
        readings = np.column_stack([seen[name] for name in self._dynamics.sensors])
        noise = self._faults.noise[decision] + _LOST * (self._faults.holds & (readings == belief.readings))
        jumps = None
        if (chances := chances * ~likely).any():
            own = np.broadcast_to(np.eye(size)[hidden:, self._suspected], (count, size - hidden, len(chances)))
            effects = on_belief[:, :told, self._suspected]
            jumps = np.hstack([effects[:, :hidden], own, effects[:, hidden:]]), chances, sizes, variances
        corrected = self._corrected(mean, covariance, sensed, readings, noise, jumps)
        return Belief(*corrected, equipment[:, 0].T, readings), doubt.T

    def _doubt(self, covariance: np.ndarray, on_belief: np.ndarray, on_noise: np.ndarray) -> np.ndarray:
        """The standard deviation of each excess by the time that a machine can answer, if all steps are like this."""
        hidden, limits = len(self._hidden), len(self._dynamics.excesses)
        slopes, variance = on_belief[:, -limits:].copy(), np.square(on_noise[:, -limits:]).sum(axis=2)
        for _ in range(self._response_steps - 1):
            on_state, slopes[..., :hidden] = slopes[..., :hidden].copy(), 0.0
            slopes += on_state @ on_belief[:, :hidden]
            variance += np.square(on_state @ on_noise[:, :hidden]).sum(axis=2)
        return np.sqrt(np.maximum(variance + (slopes @ covariance * slopes).sum(axis=2), 0))

    def _stepped(
        self, xp: Namespace, nudged: Any, mean: Any, equipment: Any, given: Any, spreads: Any, levels: Any
    ) -> Any:
        """The hidden state, sensors and excesses, and the equipment, with one entry of the belief or noise nudged."""
        dynamics, size = self._dynamics, len(self.names)
        nudges = np.array([xp.where(abs(nudged[0] - at) < 0.5, _NUDGE, 0.0) for at in range(size + len(spreads))])
        belief = Belief(mean + nudges[:size], np.empty(0), equipment, np.empty(0))
        values = self.values(belief)
        inputs = dict(zip(self._given, given, strict=True))
        inputs |= {name: inputs[name] + shift for name, shift in zip(self._noisy, spreads * nudges[size:], strict=True)}
        after, sensors, excesses = dynamics.predict(inputs | values, values, levels, xp)
        scaled = [(after[name] - self._centre[i]) / self._unit[i] for i, name in enumerate(self._hidden)]
        sensors = [each + error for each, error in zip(sensors, self.errors(belief).values(), strict=True)]
        return [*scaled, *sensors, *excesses], [after[name] for name in dynamics.equipment]

    def _corrected(
        self, mean: np.ndarray, covariance: np.ndarray, sensed: np.ndarray, readings: Any, noise: Any, jumps: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Condition a joint normal, whose last entries are the sensors, on their readings, which have further `noise`.

        `covariance` leaves the sensors out, and `sensed` has their rows of it. One of the `jumps` may have happened:
        they have their effects as [episode, entry, jump], their chances, and the means and variances of their sizes.
        """
        size, further = len(self.names), (noise[..., None] + 1e-8) * np.eye(readings.shape[1])
        whitening = np.linalg.inv(np.linalg.cholesky(sensed[..., size:] + further))
        linked, surprise = whitening @ sensed[..., :size], whitening @ (readings - mean[:, size:])[..., None]
        gains = np.ascontiguousarray(linked.swapaxes(1, 2))
        moved, covariance = mean[:, :size] + (gains @ surprise)[..., 0], covariance - gains @ linked
        diagonal, alarm = np.arange(size), np.mean(surprise * surprise, axis=1) ** 2
        covariance[:, diagonal, diagonal] += self._drift * np.minimum(alarm, MOST_ALARM)
        if jumps:
            signs = whitening @ jumps[0][:, size:]
            missed, (means, among) = jumps[0][:, :size] - gains @ signs, jumped(surprise, signs, *jumps[1:])
            moved, covariance = moved + (missed @ means)[..., 0], covariance + missed @ among @ missed.swapaxes(1, 2)
        return np.clip(moved, *self._ends), covariance


def jumped(surprise: Any, signs: Any, chances: Any, means: Any, variances: Any) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of the jumps, of which at most one has happened, by Bayes' rule.

    The `surprise` is standard normal, plus each jump times its column of `signs`. Episodes come first.
    """
    fit, strength = (signs * surprise).sum(axis=1), (signs * signs).sum(axis=1)
    narrowing = 1 / (1 + variances * strength)
    sizes = (means + variances * fit) * narrowing
    evidence = narrowing * (variances * fit * fit + 2 * means * fit - means * means * strength) / 2
    most = evidence.max(axis=1, where=chances > 0, initial=0.0, keepdims=True)
    odds = chances / (1 - chances) * np.sqrt(narrowing) * np.exp(np.minimum(evidence - most, 0.0))
    chances = odds / (odds.sum(axis=1, keepdims=True) + np.exp(-most))
    expected, squares = (chances * sizes)[..., None], chances * (sizes * sizes + variances * narrowing)
    return expected, squares[..., None] * np.eye(len(means)) - expected * expected.swapaxes(1, 2)


def _moments(chances: Any, means: Any, variances: Any) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of changes that may not happen."""
    return chances * means, chances * (variances + (1 - chances) * means * means)
