"""Hamiltonian Monte Carlo: chains on threads, with a warm-up that they share.

Paths have a random length. NUTS would end them when the many quick directions turn, long before the few slow ones do.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from thermogym.calibration.inference.landscape import Landscape
from thermogym.calibration.inference.mixing import split_r_hat
from thermogym.compiler.threads import side_by_side

CHAINS, GOOD_R_HAT = 4, 1.05
_FIRST_STEP = 0.25
# The draws of each chain before each correction of the axes.
_WARM_UP = (10, 20, 30)
_LEAST_DRAWS, _ACCEPTANCE = 100, 0.87
# Chains that haven't mixed go on, up to this many times their length, or times the usual length if that is more.
_MOST_ROUNDS, _USUAL_DRAWS = 2, 375
_TUNING_DRAWS, _TUNING_CHUNK, _CHUNK = 15, 5, 50
# A step that varies lets a chain out of a corner too narrow for the usual one.
_STEP_JITTER = 0.4
_PATH_JITTER = 2 / 3
_OLD_AXES_AS_DRAWS = 5
_DIVERGENT_ENERGY, _FAR_APART_R_HAT = 1000.0, 1.3


class Chains(NamedTuple):
    """Arrays are `[chain, draw, coordinate]`. `early` are the last draws of the warm-up."""

    kept: np.ndarray
    divergences: int
    early: np.ndarray


def sample(
    landscape: Landscape,
    data: Any,
    mode: np.ndarray,
    axes: np.ndarray,
    draws: int,
    seed: int,
    progress: bool,
    early_data: Any = None,
    path_steps: int = 21,
) -> Chains:
    """Draw from the posterior. The warm-up runs on any `early_data`, so that posterior's draws come for nothing.

    If the chains haven't mixed, they go on along better axes, and are thinned. Asking for few draws doesn't shorten
    them much: R-hat on a few dozen draws is mostly noise, and would reject a sound fit.
    """
    per_chain = max(math.ceil(draws / CHAINS), _LEAST_DRAWS)
    rng, step_size = np.random.default_rng(seed), _FIRST_STEP
    ends = mode + rng.normal(0, 0.7, (CHAINS, len(mode))) @ axes.T
    whole, data = data, data if early_data is None else early_data

    def run(z: np.ndarray, step_sizes: np.ndarray, own_rng: np.random.Generator) -> list[Any]:
        here, found = _Point(z, *landscape.at(z, data)[:2]), []
        for size in step_sizes.tolist():
            steps = round(path_steps * own_rng.uniform(1 - _PATH_JITTER, 1 + _PATH_JITTER))
            end, rise = _path(lambda z: landscape.at(z, data), here, size * axes, steps, own_rng)
            here = end if rise < own_rng.standard_exponential() else here
            found.append((here.z, here.slope, rise == math.inf, math.exp(-max(rise, 0.0))))
        return list(zip(*found, strict=True))

    def advance(count: int, acceptance: float | None = None) -> list[np.ndarray]:
        """Each chain's points, slopes and divergences. The step size moves towards any `acceptance`, less and less."""
        nonlocal ends, step_size
        chunks, most = [], _TUNING_CHUNK if acceptance else _CHUNK
        for number, done in enumerate(range(0, count, most), 1):
            sizes = step_size * rng.uniform(1 - _STEP_JITTER, 1 + _STEP_JITTER, (CHAINS, min(most, count - done)))
            *drawn, accepted = map(np.array, zip(*side_by_side(run, ends, sizes, rng.spawn(CHAINS)), strict=True))
            ends = drawn[0][:, -1]
            step_size *= math.exp(3 * (accepted.mean() - acceptance) / math.sqrt(number)) if acceptance else 1
            chunks.append(drawn)
            bar.update(sizes.size)
        return [np.concatenate(parts, axis=1) for parts in zip(*chunks, strict=True)]

    total = CHAINS * (sum(_WARM_UP) + _WARM_UP[-1] + _TUNING_DRAWS + per_chain)
    with tqdm(total=total, desc="Sampling", unit="draw", disable=None if progress else True) as bar:
        for count in _WARM_UP:
            early, slopes, _ = advance(count, _ACCEPTANCE)
            axes = rounder_axes(axes, early, slopes)
        data = whole
        axes = rounder_axes(axes, *advance(_WARM_UP[-1], _ACCEPTANCE)[:2])
        rounds: list[list[np.ndarray]] = []
        for _ in range(_MOST_ROUNDS * max(_USUAL_DRAWS // per_chain, 1)):
            bar.total = bar.n + CHAINS * (_TUNING_DRAWS + per_chain)
            advance(_TUNING_DRAWS, _ACCEPTANCE)
            rounds.append(advance(per_chain))
            points, slopes, diverged = (np.concatenate(parts, axis=1) for parts in zip(*rounds, strict=True))
            kept = points[:, len(rounds) - 1 :: len(rounds)]
            if (r_hat := split_r_hat(kept).max()) < GOOD_R_HAT:
                break
            axes = rounder_axes(axes, points, slopes)
            # Chains so far apart may not have arrived yet, so their draws serve only as warm-up.
            rounds = rounds if r_hat < _FAR_APART_R_HAT else []
    return Chains(kept, int(diverged.sum()), early)


def rounder_axes(axes: np.ndarray, points: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Axes along which the points and the slopes there spread alike, as they do for a standard normal.

    This minimises the Fisher divergence to one (Seyboldt's nutpie sampler does the same). For a normal posterior it is
    exact once there are more points than axes, where a covariance alone would need many times as many.
    """
    points, slopes = points.reshape(-1, len(axes)), slopes.reshape(-1, len(axes))
    steadying = _OLD_AXES_AS_DRAWS / len(points) * np.eye(len(axes))
    root = np.linalg.cholesky(np.cov(np.linalg.solve(axes, points.T)) + steadying)
    mismatch, directions = np.linalg.eigh(root.T @ (np.cov((slopes @ axes).T) + steadying) @ root)
    return axes @ root @ directions / mismatch**0.25


class _Point(NamedTuple):
    z: np.ndarray
    potential: float
    slope: np.ndarray


def _path(
    at: Callable[..., Any], start: _Point, strides: np.ndarray, steps: int, rng: np.random.Generator
) -> tuple[_Point, float]:
    """Where leapfrog steps from a random momentum end, and the rise in energy, which is infinite if they diverge."""
    (z, potential, slope), momentum = start, rng.standard_normal(len(strides))
    energy = potential + momentum.dot(momentum) / 2
    momentum += slope.dot(strides) / 2
    for _ in range(steps):
        momentum -= slope.dot(strides)
        z = z + strides.dot(momentum)
        potential, slope, _ = at(z)
        if potential > energy + _DIVERGENT_ENERGY:
            return start, math.inf
    momentum -= slope.dot(strides) / 2
    rise = potential + momentum.dot(momentum) / 2 - energy
    return _Point(z, potential, slope), rise if rise < _DIVERGENT_ENERGY else math.inf
