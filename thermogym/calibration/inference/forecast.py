"""Forecast each reading of a log from the rows before it, with a Kalman filter for each of several draws."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from thermogym.calibration.inference import linear
from thermogym.calibration.inference.thinning import balanced
from thermogym.calibration.timeline import Timeline
from thermogym.compiler.loops import Body, Named
from thermogym.compiler.tape import looped
from thermogym.physics import ThermalNetwork
from thermogym.physics.loads import daily_waves
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value

FILTERED_DRAWS = 64
CHUNK_POINTS = 1024
_SMALL_NUDGE = 1e-4
# Only simulations read these. Without them, a fit's forecasts share one compilation before and after they are found.
_ROUGHNESS = ("_warm_tail", "_cold_tail", "_busy_cos", "_busy_sin")
Draws = Mapping[str, np.ndarray]
Usual = Mapping[str, tuple[float, float]]
Belief = dict[Any, Value]
"""Each state's mean, by its name. Then, for each pair of states in their order, `("covariance", one, other)`, and the
part of that which the last step's shocks added, as `("shocked", one, other)`."""


class Forecast(NamedTuple):
    """The mean and the 95% band of a reading."""

    mean: np.ndarray
    lo: np.ndarray
    hi: np.ndarray


def forecast(plant: ThermalNetwork, draws: Draws, timeline: Timeline, usual: Usual) -> dict[str, Forecast]:
    """Forecast every point of one run. `usual` gives each reading's mean and standard deviation in the fitted log."""
    params = filtered_draws(draws)
    return bands_of(plant, [band(plant, params, each) for each in filtered(_filter, plant, params, timeline, usual)])


def hidden_states(plant: ThermalNetwork, draws: Draws, timeline: Timeline, usual: Usual, at: np.ndarray) -> np.ndarray:
    """What the filter expects of the states at these points before it reads them, as [draw, point, state]."""
    states = np.zeros((min(FILTERED_DRAWS, len(next(iter(draws.values())))), len(at), len(plant.state_names)))
    for number, found in enumerate(filtered(_filter, plant, filtered_draws(draws), timeline, usual)):
        own = at // CHUNK_POINTS == number
        states[:, own] = np.transpose([found[name][at[own] % CHUNK_POINTS] for name in plant.state_names])
    return states


def filtered_draws(draws: Draws) -> dict[str, np.ndarray]:
    chosen = balanced(draws, FILTERED_DRAWS)
    return {name: values[chosen] for name, values in draws.items()}


def filtered(
    body: Body,
    plant: ThermalNetwork,
    params: Named,
    timeline: Timeline,
    usual: Usual,
    static: Sequence[Hashable] = (),
    memory: Sequence[str] = (),
    shocks: Iterator[Named] | None = None,
) -> Iterator[Named]:
    """What a filter finds, a chunk of points at a time, as [point, draw]. Each chunk takes the next of any `shocks`."""
    params = {name: values for name, values in params.items() if not str(name).endswith(_ROUGHNESS)}
    points: dict[Any, Value] = {("reading", role): timeline.readings[role] for role in plant.sensors}
    points |= {
        **timeline.inputs,
        **daily_waves(np, timeline.inputs),
        "step_s": timeline.step_s,
        "known": timeline.known,
    }
    belief: Belief = _before_any_reading(plant, usual, params) | dict.fromkeys(memory, 0.0)
    params |= {("unknown", *pair): belief["covariance", *pair] for pair in pairs(plant)}
    for first in range(0, len(timeline), CHUNK_POINTS):
        chunk = {name: values[first : first + CHUNK_POINTS] for name, values in points.items()}
        chunk |= {name: values[: len(chunk["known"])] for name, values in (next(shocks) if shocks else {}).items()}
        belief, found = looped(body, [plant, *static], params, belief, chunk)
        yield found


def band(plant: ThermalNetwork, params: Draws, found: Named) -> np.ndarray:
    """The mean over the draws and half the width of the 95% band, as [2, role, point]."""
    means, variances = (np.array([found[part, role] for role in plant.sensors]) for part in ("mean", "variance"))
    within = (stdtrit(params.get("tail_dof", np.inf), 0.975) ** 2 * variances).mean(-1)
    return np.stack([means.mean(-1), np.sqrt(within + 1.96**2 * means.var(-1))])


def bands_of(plant: ThermalNetwork, chunks: Sequence[np.ndarray]) -> dict[str, Forecast]:
    mean, half_width = np.concatenate(chunks, axis=-1)
    return {role: Forecast(m, m - w, m + w) for role, m, w in zip(plant.sensors, mean, half_width, strict=True)}


def pairs(plant: ThermalNetwork) -> list[tuple[str, str]]:
    return list(combinations_with_replacement(plant.state_names, 2))


def _before_any_reading(plant: ThermalNetwork, usual: Usual, params: Named) -> Belief:
    """A plant at rest, at air temperatures that are only loosely those of the fitted log."""
    sources = len(usual) + len(plant.shock_names)
    nudges = _SMALL_NUDGE * np.eye(sources, sources + 1, 1)[..., None]
    air = {role: mean + max(3 * sd, 3.0) * nudges[i] for i, (role, (mean, sd)) in enumerate(usual.items())}
    state = plant.start(NUMPY, params, air, dict(zip(plant.shock_names, nudges[len(usual) :], strict=True)))
    state = {name: state[name] + 0 * nudges[0] for name in plant.state_names}
    response = {name: (values[1:] - values[0]) / _SMALL_NUDGE for name, values in state.items()}
    spread_k = params.get("hidden_spread_k", max(sd for _, sd in usual.values()))
    belief: Belief = {name: values[0] for name, values in state.items()}
    for one, other in pairs(plant):
        apart = (one == other and one.endswith("_temp")) * spread_k**2
        belief["covariance", one, other] = (response[one] * response[other]).sum(0) + apart
        belief["shocked", one, other] = 0.0
    return belief


def expected_readings(plant: ThermalNetwork, params: Named, belief: Named) -> dict[Any, Value]:
    """`("mean", role)` and `("variance", role)` of each."""
    found: dict[Any, Value] = {}
    for (role, name), noise in zip(plant.sensors.items(), linear.sensor_variances(plant, params), strict=True):
        found |= {("mean", role): belief[name], ("variance", role): belief["covariance", name, name] + noise}
    return found


def is_number(xp: Namespace, value: Value) -> Value:
    return xp.abs(value) < np.inf


def after_reading(
    plant: ThermalNetwork, xp: Namespace, params: Named, belief: Named, role: str, reading: Value
) -> Belief:
    """A reading of NaN changes nothing.

    With `outlier_dof`, a wild error is put down to the last step's shocks and noise, and not to the slow states.
    """
    read, seen, noise = plant.sensors[role], is_number(xp, reading), params[f"{role}_noise_k"] ** 2
    error = xp.where(seen, reading - belief[read], 0)
    excess = xp.maximum(error**2 / (belief["covariance", read, read] + noise) - 1, 0)
    excess = excess / (params.get("outlier_dof", np.inf) + 1)
    covariance = {pair: belief["covariance", *pair] + excess * belief["shocked", *pair] for pair in pairs(plant)}
    column = {name: covariance.get((name, read), covariance.get((read, name))) for name in plant.state_names}
    weight = xp.where(seen, 1 / (column[read] + (1 + excess) * noise), 0)
    after = {**belief, **{name: belief[name] + weight * value * error for name, value in column.items()}}
    return after | {
        ("covariance", a, b): value - weight * column[a] * column[b] for (a, b), value in covariance.items()
    }


def after_step(plant: ThermalNetwork, xp: Namespace, params: Named, belief: Named, point: Named) -> Belief:
    """The filter's matrices come from unit nudges, which are exact for a plant that is linear in its state."""
    names, step_s = plant.state_names, point["step_s"]
    after: Belief = linear.mean_step(plant, xp, params, belief, point, step_s)
    moved = {n: linear.mean_step(plant, xp, params, {**belief, n: belief[n] + 1}, point, step_s) for n in names}
    moved |= {n: linear.mean_step(plant, xp, params, belief, point, step_s, {n: 1.0}) for n in plant.shock_names}
    response = {(name, cause): moved[cause][name] - after[name] for name in names for cause in moved}
    covariance = {pair[::turn]: belief["covariance", *pair] for pair in pairs(plant) for turn in (1, -1)}
    halfway = {(a, b): sum(response[a, k] * covariance[k, b] for k in names) for a in names for b in names}
    # Nobody knows what the equipment did in a gap, so the doubt from before the first reading returns.
    forgotten = (1 - point["known"]) * xp.minimum(step_s / 86_400, 1)
    for a, b in pairs(plant):
        after["shocked", a, b] = shocked = sum(response[a, k] * response[b, k] for k in plant.shock_names)
        carried = sum(halfway[a, k] * response[b, k] for k in names)
        after["covariance", a, b] = carried + shocked + forgotten * params["unknown", a, b]
    return after


def _filter(plant: ThermalNetwork, xp: Namespace, params: Named, belief: Named, point: Named) -> tuple[Named, Named]:
    found = expected_readings(plant, params, belief) | {name: belief[name] for name in plant.state_names}
    for role in plant.sensors:
        belief = after_reading(plant, xp, params, belief, role, point["reading", role])
    return after_step(plant, xp, params, belief, point), found
