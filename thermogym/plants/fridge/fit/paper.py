"""Calibration of the paper's Eq. 12 by MCMC (its Eqs. 9 and 10).

A log sets only α/C, β/C and γ·G/C, so C and G are fixed first. C is chosen so that the cooling at full power is about
`cooling_w`, which keeps stored heat and electricity consistent. G keeps a household fridge's ratio to C. The priors
are uniform from zero to a household fridge's bound, or wider where the log asks for more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri
from scipy.interpolate import CubicSpline
from scipy.optimize import nnls

from thermogym.calibration.inference.landscape import Landscape
from thermogym.calibration.inference.sampler import sample
from thermogym.calibration.timeline import Timeline
from thermogym.errors import InputError, unknown_name
from thermogym.physics.values import Value, Values
from thermogym.plants.fridge.paper_physics import NOISE_STEP_S, PaperFridge, mean_decay

LIKELIHOODS = ("one-step", "open-loop")
OPEN_LOOP_WINDOW_S = 60_000.0

# The errors are tabulated at these shares of γ's upper bound.
_KNOTS = np.append(0.0, np.geomspace(1e-3, 1, 500))
_LEAST_CHANGES = 10
_SIGMA_SCALE_K = 0.5
_COLLINEAR_BELOW = 0.03
_LEAST_COOLING_SHARE = 0.1  # keeps C finite where a log shows no cooling
_SCALE_WITH_C = ("_alpha", "_beta", "heater_w", "_per_k")
# Assumed for a household fridge: the paper prints none of these.
_J_PER_K = {"fresh": 25e3, "freezer": 20e3}
_LEAK_PER_S = 1.3 / 25e3
_FAN_SHARE = 3 / 90
_BOUNDS = {"alpha": 60.0, "beta": 3.0, "gamma": 5.0}


@dataclass(frozen=True)
class PaperFit:
    sampled: dict[str, np.ndarray]
    """What MCMC drew, as `[chains, draws]`: the coefficients, and each compartment's `ZONE_sigma_k`."""
    params: dict[str, np.ndarray]
    """All that `PaperFridge.thermal_step` and the sensors need, in the same shape. Fixed values are repeated."""
    upper_bounds: dict[str, float]
    warnings: list[str]
    divergences: int


def fit_paper(
    plant: PaperFridge, timeline: Timeline, fixed: Values, draws: int, seed: int, progress: bool, likelihood: str
) -> PaperFit:
    """Run four chains to `draws` in all. `fixed` has `cooling_w` and `compressor_power_w`.

    The errors are Gaussian and independent: those of each reading given the one before, or with `open-loop` those of
    1,000-minute runs from a reading. Real errors are autocorrelated, so both posteriors are too narrow.
    """
    if likelihood not in LIKELIHOODS:
        raise unknown_name("likelihood", likelihood, LIKELIHOODS)
    compressor_w = fixed["compressor_power_w"]
    constants = {"nominal_compressor_w": compressor_w, "nominal_fan_w": _FAN_SHARE * compressor_w}
    changes = {zone: _Changes.of(plant, timeline, constants, zone) for zone in plant.compartments}
    household_w = sum(_J_PER_K[zone] * change.full_cooling_k_per_s() for zone, change in changes.items())

    upper: dict[str, Value] = {}
    scales = {}
    for zone, change in changes.items():
        j_per_k = constants[f"{zone}_j_per_k"] = _J_PER_K[zone] * fixed["cooling_w"] / household_w
        constants[f"{zone}_air_w_per_k"] = _LEAK_PER_S * j_per_k
        scales[zone] = np.array([1 / _LEAK_PER_S if name == f"{zone}_gamma" else j_per_k for name in change.names])
        widest = 3 * scales[zone] * np.maximum(change.least_squares(), change.coefficients_alone())
        for name, bound in zip(change.names, widest.tolist(), strict=True):
            upper[name] = max(_BOUNDS.get(name.split("_")[-1], float(fixed["cooling_w"])), bound)

    one_step, posteriors, starts, leads_s = likelihood == "one-step", [], [], {}
    for zone, change in changes.items():
        bounds, best = np.array([upper[name] for name in change.names]), change.least_squares()
        grams, leads_s[zone] = (
            change.grams(bounds / scales[zone])
            if one_step
            else _open_loop_grams(plant, timeline, zone, constants, upper)
        )
        share = change.first_term_share(bounds) if f"{zone}_alpha" in change.names else None
        posteriors.append(_Posterior(CubicSpline(_KNOTS, grams).c, len(leads_s[zone]), share))
        starts.append((best * scales[zone] / bounds, change.residuals_k(best).std()))
    with jax.enable_x64(True):
        start = np.concatenate([each.coordinates_near(*near) for each, near in zip(posteriors, starts, strict=True)])
        posteriors = jax.device_put(posteriors)
        mode = _LANDSCAPE.mode([start], posteriors)
        axes = _LANDSCAPE.axes(mode, posteriors)
        chains, divergences, _ = sample(_LANDSCAPE, posteriors, mode, axes, draws, seed, progress)
        shares = np.concatenate([each.values(z)[0] for each, z in _split(np.moveaxis(chains, -1, 0), posteriors)])
    names = [name for zone, change in changes.items() for name in (*change.names, f"{zone}_sigma_k")]
    sampled = {name: upper.get(name, 1.0) * share for name, share in zip(names, shares, strict=True)}

    if not one_step:
        # C was chosen for the one-step fit. Scaling it with all the heat flows changes no temperature.
        full_w = [
            watts * sampled[name].mean()
            for change in changes.values()
            for name, watts in zip(change.names, change.full_cooling_w, strict=True)
        ]
        factor = min(fixed["cooling_w"] / float(sum(full_w)), 1 / _LEAST_COOLING_SHARE)
        for values in (sampled, upper, constants):
            values.update({name: factor * values[name] for name in values if name.endswith(_SCALE_WITH_C)})

    shape = next(iter(sampled.values())).shape
    constants["reference_temp"] = 0.0
    params = {name: sampled[name] for name in upper} | {name: np.full(shape, v) for name, v in constants.items()}
    for zone, change in changes.items():
        sigma_k = sampled[f"{zone}_sigma_k"]
        sensor_k = np.minimum(change.sensor_noise_k(), 0.6 * sigma_k)
        params[f"{zone}_temp_noise_k"] = sensor_k
        leak_per_s, sensor_errors = _LEAK_PER_S * params[f"{zone}_gamma"].mean(), 2 if one_step else 1
        noise_steps = np.mean(leads_s[zone] / NOISE_STEP_S * mean_decay(np, 2 * leak_per_s * leads_s[zone]))
        params[f"{zone}_process_noise_k"] = np.sqrt((sigma_k**2 - sensor_errors * sensor_k**2) / noise_steps)
    warnings = [text for change in changes.values() for text in change.warnings()]
    return PaperFit(sampled, params, upper, warnings, divergences)


def paper_evidence_for(plant: PaperFridge, timeline: Timeline, inputs: Sequence[str]) -> float:
    """How much the one-step log likelihood falls when these inputs are replaced by their means."""
    flat = {role: np.full(len(timeline), timeline.inputs[role][timeline.known].mean()) for role in inputs}
    constants, evidence = {"nominal_compressor_w": 1.0, "nominal_fan_w": _FAN_SHARE}, 0.0
    for zone in plant.compartments:
        for sign, seen in ((-1, timeline), (1, replace(timeline, inputs=timeline.inputs | flat))):
            change = _Changes.of(plant, seen, constants, zone)
            # Eq. 12 has no steady load, for which a flat input would otherwise stand in.
            steady = np.sqrt(change.span_s)
            change = replace(change, terms=np.column_stack([change.terms, steady, -steady]))
            squares = np.sum(change.residuals_k(change.least_squares()) ** 2)
            evidence += sign * len(steady) / 2 * math.log(squares + 1e-12)
    return evidence


@dataclass(frozen=True)
class _Changes:
    """A compartment's changes from reading to reading, scaled so that a random walk gives them one variance."""

    names: list[str]
    change_k: np.ndarray
    terms: np.ndarray
    """A column per name, times the span: the heat terms, then T_amb − T."""
    span_s: np.ndarray
    full_cooling_w: np.ndarray
    """Each term's cooling with everything at full power."""

    @classmethod
    def of(cls, plant: PaperFridge, timeline: Timeline, constants: Values, zone: str) -> "_Changes":
        temps = timeline.readings[f"{zone}_temp"]
        read = np.flatnonzero(np.isfinite(temps))

        def between_readings(values: np.ndarray) -> np.ndarray:
            return np.diff(np.append(0.0, np.cumsum(values))[read])

        span_s, usable = between_readings(timeline.step_s), between_readings(~timeline.known) == 0
        if usable.any():
            usable &= span_s <= 5 * np.median(span_s[usable])
        if usable.sum() < _LEAST_CHANGES:
            raise InputError(
                f"Eq. 12 needs {_LEAST_CHANGES} steps with {zone}_temp read at both ends and the inputs logged, "
                f"but the data that it is fitted to has {usable.sum()}. Use a longer log."
            )
        if not np.diff(temps[read])[usable].any():
            raise InputError(f"{zone}_temp never changes in the data that Eq. 12 is fitted to. Check its column.")
        terms = plant.heat_terms(np, constants, zone, timeline.inputs)
        terms[f"{zone}_gamma"] = timeline.inputs["ambient_temp"]
        integrals = np.column_stack([between_readings(term * timeline.step_s) for term in terms.values()])
        integrals[:, -1] -= temps[read[:-1]] * span_s
        weight = np.sqrt(np.median(span_s[usable]) / span_s[usable])
        full_w = plant.heat_terms(np, constants, zone, dict.fromkeys(plant.inputs, 1.0))
        return cls(
            names=list(terms),
            change_k=np.diff(temps[read])[usable] * weight,
            terms=integrals[usable] * weight[:, None],
            span_s=span_s[usable],
            full_cooling_w=np.maximum([-full_w.get(name, 0.0) for name in terms], 0.0),
        )

    def least_squares(self) -> np.ndarray:
        norms = self._norms()
        return nnls(self.terms / norms, self.change_k)[0] / norms

    def coefficients_alone(self) -> np.ndarray:
        """The coefficient at which each term would move the temperature as much as it moves in all."""
        return np.linalg.norm(self.change_k) / self._norms()

    def first_term_share(self, coefficients: np.ndarray) -> float:
        """The first term's part of the effect of the first two, kept clear of 0 and 1."""
        effects = np.linalg.norm(self.terms[:, :2], axis=0) * coefficients[:2]
        return float(effects[0] / effects.sum()) if effects.all() else 0.5

    def residuals_k(self, coefficients: np.ndarray) -> np.ndarray:
        return self.change_k - self.terms @ coefficients

    def full_cooling_k_per_s(self) -> float:
        typical_k_per_s = np.sqrt(np.mean(self.change_k**2)) / np.median(self.span_s)
        return float(max(self.least_squares() @ self.full_cooling_w, _LEAST_COOLING_SHARE * typical_k_per_s))

    def sensor_noise_k(self) -> float:
        """A sensor's error enters two successive changes with opposite signs, which shows in their covariance."""
        residuals = self.residuals_k(self.least_squares())
        return max(math.sqrt(max(-np.mean(residuals[1:] * residuals[:-1]), 0.01 * residuals.var())), 1e-4)

    def grams(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`_open_loop_grams` for one step. Spans within 2% of each other share their decay."""
        table, bins = np.column_stack([self.change_k, -self.terms * bounds]), np.round(np.log(self.span_s) / 0.02)
        grams = np.zeros((len(_KNOTS), len(bounds), len(bounds)))
        for group in (bins == label for label in np.unique(bins)):
            decay = mean_decay(np, _KNOTS * bounds[-1] * self.span_s[group].mean())
            mix = np.eye(len(bounds) + 1, len(bounds)) * decay[:, None, None]
            mix[:, 0, 0], mix[:, -1, 0] = 1.0, _KNOTS * decay
            grams += mix.swapaxes(1, 2) @ (table[group].T @ table[group]) @ mix
        return grams, np.full(len(table), np.median(self.span_s))

    def warnings(self) -> list[str]:
        active = self.terms.any(axis=0)
        names = np.array(self.names)
        found = [f"The input behind {name} is never on in the log, so it keeps its prior." for name in names[~active]]
        if active.any():
            _, singular, directions = np.linalg.svd((self.terms / self._norms())[:, active], full_matrices=False)
            if singular[-1] < _COLLINEAR_BELOW * singular[0]:
                tied = " and ".join(names[active][np.abs(directions[-1]) > 0.2])
                found.append(
                    f"The terms of {tied} move together in the log (the design matrix is close to rank-deficient), "
                    "so the log sets only their joint effect, and the prior splits it."
                )
        return found

    def _norms(self) -> np.ndarray:
        norms = np.linalg.norm(self.terms, axis=0)
        return np.where(norms > 0, norms, np.inf)


def _open_loop_windows(plant: PaperFridge, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The first point and the steps of stretches that start with every compartment read and cross no gap."""
    most_steps = max(1, round(OPEN_LOOP_WINDOW_S / np.median(timeline.step_s)))
    can_start = np.logical_and.reduce([np.isfinite(timeline.readings[role]) for role in plant.sensors])
    gaps = np.append(np.flatnonzero(~timeline.known), len(timeline) - 1)
    windows, free_from = [], 0
    for point in np.flatnonzero((can_start & timeline.known)[:-1]).tolist():
        if point >= free_from:
            free_from = min(point + most_steps, gaps[np.searchsorted(gaps, point)])
            windows.append((point, free_from - point))
    if not windows:
        raise InputError("The open-loop likelihood needs rows in which every compartment is read. Use one-step.")
    first, steps = np.array(windows).T
    return first, steps


def _open_loop_grams(
    plant: PaperFridge, timeline: Timeline, zone: str, constants: Values, upper: Values
) -> tuple[np.ndarray, np.ndarray]:
    """The errors' Gram matrix at each of `_KNOTS`, and their leads. Given γ, they are linear in the other coefficients.

    Arrays are [knot, run, window]. Run 0 has no drive, and each other run has one, at its upper bound.
    """
    role, drives = f"{zone}_temp", list(plant.heat_terms(np, constants, zone, timeline.inputs))
    params = {**constants, **dict.fromkeys([*upper, *(f"{each}_process_noise_k" for each in plant.compartments)], 0.0)}
    params[f"{zone}_gamma"] = upper[f"{zone}_gamma"] * _KNOTS[:, None, None]
    params |= {name: run * upper[name] for run, name in zip(np.eye(1 + len(drives))[1:, :, None], drives, strict=True)}
    points, steps = _open_loop_windows(plant, timeline)
    state = {name: timeline.readings[name][points] for name in plant.sensors}
    lead_s, leads_s, grams = np.zeros(len(points)), [], np.zeros((len(_KNOTS), len(drives) + 1, len(drives) + 1))
    for step in range(steps.max()):
        going = steps > step
        points, steps, lead_s = points[going], steps[going], lead_s[going] + timeline.step_s[points[going]]
        inputs = {name: values[points] for name, values in timeline.inputs.items()} | dict.fromkeys(
            plant.shock_names, 0
        )
        state = {name: temps[..., going] for name, temps in state.items()}
        state, _ = plant.thermal_step(np, params, state, inputs, inputs, timeline.step_s[points])
        points = points + 1
        read = np.isfinite(timeline.readings[role][points])
        undriven, driven = np.split(state[role][..., read], [1], axis=1)
        table = np.concatenate([undriven - timeline.readings[role][points[read]], driven - undriven], axis=1)
        grams += table @ table.swapaxes(1, 2)
        leads_s.append(lead_s[read])
    return grams, np.concatenate(leads_s)


class _Posterior(NamedTuple):
    """One compartment's posterior, over a standard normal coordinate for each coefficient, γ last, and then for σ.

    A fan that switches with the compressor leaves a thin ridge in α and β, which bounding each by itself would bend
    beyond what the chains can follow. So their coordinates are their joint effect and the fan's share of it.
    """

    cubics: Value
    """A spline of the errors' Gram matrix against γ, so that a gradient costs the same however long the log is."""
    error_count: int
    fan_effect_share: float | None
    """The fan's part of the joint effect with α and β at their upper bounds; None without α."""

    def values(self, z: Value) -> tuple[Value, Value]:
        """Each coefficient as a share of its bound, then σ; and the log of the factor that keeps the prior uniform."""
        unit, log_factor = list(ndtr(z[:-1])), jnp.zeros(())
        if (most := self.fan_effect_share) is not None:
            low, high = jnp.maximum(unit[0] - (1 - most), 0.0), jnp.minimum(unit[0], most)
            fan, log_factor = low + unit[1] * (high - low), jnp.log(high - low)
            unit[:2] = fan / most, (unit[0] - fan) / (1 - most)
        return jnp.stack([*unit, -_SIGMA_SCALE_K * ndtri(ndtr(-z[-1]) / 2)]), log_factor

    def sum_of_squares(self, shares: Value) -> Value:
        piece = jnp.clip(jnp.searchsorted(_KNOTS, shares[-1]) - 1, 0, len(_KNOTS) - 2)
        mix = jnp.append(1.0, shares[:-1])
        return mix @ jnp.polyval(self.cubics[:, piece], shares[-1] - jnp.asarray(_KNOTS)[piece]) @ mix

    def potential(self, z: Value) -> Value:
        values, log_factor = self.values(z)
        misfit = self.error_count * jnp.log(values[-1]) + self.sum_of_squares(values[:-1]) / (2 * values[-1] ** 2)
        return z @ z / 2 - log_factor + misfit

    def coordinates_near(self, shares: np.ndarray, sigma_k: float) -> Value:
        unit = np.maximum(shares, 1e-4)
        if (most := self.fan_effect_share) is not None:
            fan, joint = unit[0] * most, unit[0] * most + unit[1] * (1 - most)
            unit[:2] = joint, np.clip(fan / joint, 0.05, 0.95)
        return ndtri(np.append(unit, 2 * ndtr(np.clip(sigma_k, 1e-4, 2) / _SIGMA_SCALE_K) - 1))


def _split(z: Value, posteriors: Sequence[_Posterior]) -> list[tuple[_Posterior, Value]]:
    ends = np.cumsum([each.cubics.shape[-1] + 1 for each in posteriors])
    return list(zip(posteriors, jnp.split(z, ends[:-1]), strict=True))


@jax.jit
@jax.value_and_grad
def _total(z: Value, posteriors: Sequence[_Posterior]) -> Value:
    return sum(each.potential(own) for each, own in _split(z, posteriors))


def _potential(z: np.ndarray, posteriors: Sequence[_Posterior]) -> tuple[Value, np.ndarray, None]:
    # The setting is each thread's own.
    with jax.enable_x64(True):
        potential, slope = _total(z, posteriors)
    return float(potential), np.asarray(slope), None


_LANDSCAPE = Landscape(_potential)
