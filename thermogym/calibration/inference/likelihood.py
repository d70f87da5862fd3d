"""How well parameters forecast a log, one step ahead and hours ahead.

The errors of a Kalman filter with a settled gain, and those of open-loop runs, are scored under a Student t whose
scale is the plant's own forecast spread at that lead.
"""

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thermogym.calibration.inference import linear
from thermogym.calibration.inference.priors import NetworkPriors, Sum, at_rest
from thermogym.calibration.inference.windows import Windows
from thermogym.compiler.loops import Named
from thermogym.compiler.tape import Cells, Tape
from thermogym.physics import ThermalNetwork
from thermogym.physics.values import Namespace, Value


class Scores(NamedTuple):
    """Sums over each window's readings."""

    log_likelihood: Value
    squares_k2: Value


class Likelihood:
    """A candidate on a log's windows, compiled with its gradient. Its coordinates are bent around any `sums`."""

    def __init__(self, priors: NetworkPriors, windows: Windows, sums: Sequence[Sum] = ()) -> None:
        self.priors, self.windows, self.sums, tape = priors, windows, sums, Tape()
        self._tape, self._z, self._weights = tape, tape.inputs(len(priors.all_priors)), tape.inputs(len(windows.fold))
        params = tape.loop(_parameters, [priors, json.dumps(sums)], dict(enumerate(self._z)), {}, {}, summed=True)[1]
        implausibility = params.pop(_IMPLAUSIBILITY)
        scores = _scores(tape, priors, params, windows)
        self._scores = np.stack(scores)["place"]
        # The sign is turned in `at`.
        self._total = tape.product(self._weights[None], scores.log_likelihood[:, None], implausibility[None])[0, 0]

    def at(self, z: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Minus the weighted log likelihood, plus what the priors add to z·z/2; its slope; and the rows of `Scores`."""
        values, slopes = self._tape.run([(self._z, z), (self._weights, -weights)], self._total)
        return values[self._total["place"]], slopes[self._z["place"]], values[self._scores]


_IMPLAUSIBILITY = ("implausibility",)


def _parameters(priors: NetworkPriors, sums: str, xp: Namespace, given: Named, *_: Any) -> tuple[Named, Named]:
    z = priors.bent(xp, given, json.loads(sums))
    params = priors.all_parameters(xp, z)
    bending = sum((z[index] - straight) * (z[index] + straight) for index, straight in given.items()) / 2
    return {}, params | {_IMPLAUSIBILITY: priors.implausibility(xp, params) + bending}


def _scores(tape: Tape, priors: NetworkPriors, params: Named, windows: Windows) -> Scores:
    plant = priors.equations
    gain, by_lead = _gain_and_density(tape, priors, params, windows)
    fixed = {**params, "open_loop": windows.open_loop, "usual_step_s": windows.usual_step_s}
    fixed |= {("gain", *place): cell for place, cell in np.ndenumerate(gain)}
    fixed |= {name: cells[0] for name, cells in by_lead.items()}
    points = {**windows.inputs, **{name: cells[windows.lead, 0] for name, cells in by_lead.items()}}
    for kind in ("readings", "corrects", "scored"):
        points |= {(kind, sensor): values for sensor, values in enumerate(getattr(windows, kind))}
    first = _start(tape, priors, params, windows)
    return Scores(**tape.loop(_scored_step, [plant], fixed, first, points, single=True, summed=True)[1])


def _scored_step(plant: ThermalNetwork, xp: Namespace, fixed: Named, state: Named, point: Named) -> tuple[Named, Named]:
    corrected, log_likelihood, squares_k2 = dict(state), 0.0, 0.0
    for sensor, name in enumerate(plant.sensors.values()):
        error = point["readings", sensor] - state[name]
        for row, each in enumerate(plant.state_names):
            corrected[each] += fixed["gain", row, sensor] * (point["corrects", sensor] * error)
        peak, sharpness = (
            xp.where(fixed["open_loop"] > 0, point[part, sensor], fixed[part, sensor]) for part in ("peak", "sharpness")
        )
        fall = (fixed["tail_dof"] + 1) / 2 * xp.log1p(error**2 * sharpness)
        log_likelihood += point["scored", sensor] * (peak - fall)
        squares_k2 += point["scored", sensor] * error**2
    after = linear.mean_step(plant, xp, fixed, corrected, point, point.get("step_s", fixed["usual_step_s"]))
    return after, Scores(log_likelihood, squares_k2)._asdict()


def _gain_and_density(tape: Tape, priors: NetworkPriors, params: Named, windows: Windows) -> tuple[Cells, Named]:
    """The settled Kalman gain under the log's mean inputs, and the Student t of each reading, as [lead, 1]."""
    plant, rows = priors.linear_equations, linear.sensor_rows(priors.equations)
    states, names = len(plant.state_names), plant.state_names + plant.shock_names
    nudges = np.eye(len(names), len(names) + 1, 1)
    usual = {**windows.usual_inputs, **windows.usual_readings, "step_s": windows.usual_step_s}
    points: dict[Any, Any] = {name: np.array([value]) for name, value in usual.items()}
    points |= {("nudge", name): lanes[None] for name, lanes in zip(names, nudges, strict=True)}
    found = tape.loop(_nudged_step, [plant], params, {}, points, summed=True)[1]
    differences = nudges.T - np.eye(len(names) + 1, 1)
    response = tape.product(np.stack([found[name] for name in plant.state_names]), differences)
    transition, shocked = response[:, :states], response[:, states:]
    noise, information = (np.full((size, size), tape.cells(0.0)) for size in (len(rows), states))
    for sensor, row in enumerate(rows):
        noise[sensor, sensor], information[row, row] = found["noise", sensor][0], found["information", sensor][0]

    covariance = linear.settled_covariance(tape, transition, tape.product(shocked, shocked.T), information)
    one_step = tape.product(np.eye(states)[rows], covariance[:, rows], noise)
    gain = tape.solve(one_step, covariance[rows]).T
    echoes = linear.echoes(tape, transition, np.hstack([gain, covariance[:, rows]]), rows, windows.lead.max() + 2)
    points = {place: echoes[1:, place[0], place[1]] for place in np.ndindex(echoes.shape[1:])}
    first = dict(enumerate(one_step.diagonal()))
    return gain, tape.loop(_widening, [], {"tail_dof": params["tail_dof"]}, first, points)[1]


def _nudged_step(plant: ThermalNetwork, xp: Namespace, params: Named, _: Named, usual: Named) -> tuple[Named, Named]:
    state = {name: value + usual["nudge", name] for name, value in at_rest(plant, xp, params, usual).items()}
    shocks = {name: usual["nudge", name] for name in plant.shock_names}
    found: dict[Any, Value] = linear.mean_step(plant, xp, params, state, usual, usual["step_s"], shocks)
    for sensor, variance in enumerate(linear.sensor_variances(plant, params)):
        found |= {("noise", sensor): variance, ("information", sensor): 1 / variance}
    return {}, found


def _widening(xp: Namespace, fixed: Named, variances: Named, echo: Named) -> tuple[Named, Named]:
    """With each lead, a settled filter's forecast lacks one more correction, and gains the variance of its echo."""
    dof, count = fixed["tail_dof"], len(variances)
    height = _log_gamma(xp, (dof + 1) / 2) - _log_gamma(xp, dof / 2) - xp.log(math.pi * dof) / 2
    found = {("peak", i): height - xp.log(variance) / 2 for i, variance in variances.items()}
    found |= {("sharpness", i): 1 / (dof * variance) for i, variance in variances.items()}
    return {i: v + sum(echo[i, k] * echo[i, count + k] for k in range(count)) for i, v in variances.items()}, found


def _log_gamma(xp: Namespace, x: Value) -> Value:
    """Stirling's series, from eight further on.

    >>> abs(float(_log_gamma(np, 1.3)) - math.lgamma(1.3)) < 1e-9
    True
    """
    far = x + 8
    series = (1 / 12 - (1 / 360 - 1 / (1260 * far**2)) / far**2) / far
    return (far - 0.5) * xp.log(far) - far + series - xp.log(math.prod(x + k for k in range(8)) / math.sqrt(math.tau))


def _start(tape: Tape, priors: NetworkPriors, params: Named, windows: Windows) -> dict[str, Cells]:
    """Each window's first state. Slow hidden nodes would not settle in time, so they follow the log before it."""
    plant = priors.equations
    readings = {role: values[None] for role, values in windows.first_readings.items()}
    state = tape.loop(_resting, [plant], params, {}, readings, summed=True)[1]
    if slow := [plant.node_states[node] for node in priors.slow_nodes]:
        points = {**windows.history, "begins": np.arange(len(windows.history["span_s"])) == 0}
        path = tape.loop(_following, [priors], params, dict.fromkeys(slow, 0.0), points)[1]
        state |= {name: path[name][windows.blocks_before, 0] for name in slow}
    return state | {name: windows.first_readings[role] for role, name in plant.sensors.items()}


def _resting(plant: ThermalNetwork, xp: Namespace, params: Named, _: Named, readings: Named) -> tuple[Named, Named]:
    return {}, at_rest(plant, xp, params, readings)


def _following(priors: NetworkPriors, xp: Namespace, params: Named, state: Named, block: Named) -> tuple[Named, Named]:
    first, names = at_rest(priors.equations, xp, params, block), priors.equations.node_states
    state = {name: xp.where(block["begins"] > 0, first[name], value) for name, value in state.items()}
    return {names[n]: priors.slow_step(xp, params, n, state[names[n]], block) for n in priors.slow_nodes}, state
