"""The one way into NUTS: chains on threads, with a warm-up that they share.

A library's sampler would have to be compiled together with the potential, which takes longer than most fits.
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
# For each try: the fewest transitions of a chain, and the acceptance aimed at.
_TRIES = ((100, 0.88), (500, 0.93))
# After a try that was long enough already, another of the same length helps only chains that are far apart.
_LONG_ENOUGH, _FAR_APART_R_HAT = 300, 1.3
_TUNING_DRAWS, _TUNING_CHUNK, _CHUNK = 15, 5, 50
# A step that varies lets a chain out of a corner too narrow for the usual one.
_STEP_JITTER = 0.4
_OLD_AXES_AS_DRAWS = 5
_DIVERGENT_ENERGY = 1000.0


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
    depth: int = 6,
) -> Chains:
    """Draw from the posterior. The warm-up runs on any `early_data`, so that posterior's draws come for nothing.

    If the chains haven't mixed, their draws serve as more warm-up, and they go on for longer. Asking for few draws
    doesn't shorten them much: R-hat on a few dozen draws is mostly noise, and would reject a sound fit.
    """
    per_chain = max(math.ceil(draws / CHAINS), _TRIES[0][0])
    rng, step_size = np.random.default_rng(seed), _FIRST_STEP
    ends = mode + rng.normal(0, 0.7, (CHAINS, len(mode))) @ axes.T
    whole, data = data, data if early_data is None else early_data

    def run(z: np.ndarray, step_sizes: np.ndarray, own_rng: np.random.Generator) -> list[Any]:
        chain = _Chain(lambda z: landscape.at(z, data), axes, z, own_rng)
        return list(zip(*(chain.moved(size, depth) for size in step_sizes.tolist()), strict=True))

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
    with tqdm(total=total, desc="NUTS", unit="draw", disable=None if progress else True) as bar:
        for count in _WARM_UP:
            early, slopes, _ = advance(count, _TRIES[0][1])
            axes = rounder_axes(axes, early, slopes)
        data = whole
        axes = rounder_axes(axes, *advance(_WARM_UP[-1], _TRIES[0][1])[:2])
        for least, acceptance in _TRIES:
            thinning = math.ceil(least / per_chain)
            bar.total = bar.n + CHAINS * (_TUNING_DRAWS + thinning * per_chain)
            advance(_TUNING_DRAWS, acceptance)
            points, slopes, diverged = advance(thinning * per_chain)
            kept = points[:, thinning - 1 :: thinning]
            if split_r_hat(kept).max() < (GOOD_R_HAT if per_chain < _LONG_ENOUGH else _FAR_APART_R_HAT):
                break
            axes = rounder_axes(axes, points, slopes)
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
    """The `force` and the `momentum` are along the axes."""

    z: np.ndarray
    potential: float
    slope: np.ndarray
    force: np.ndarray
    momentum: np.ndarray


class _Path(NamedTuple):
    """Points in a row: its two ends, the sum of its momenta, and one point, drawn by weight."""

    near: _Point
    far: _Point
    momenta: np.ndarray
    log_weight: float
    drawn: _Point

    def has_turned(self) -> bool:
        """Each end counts half in the sum, as in the trapezoidal rule."""
        across = self.momenta - (self.near.momentum + self.far.momentum) / 2
        return across.dot(self.near.momentum) <= 0 or across.dot(self.far.momentum) <= 0


class _Chain:
    """Hoffman and Gelman's No-U-Turn sampler, in Betancourt's multinomial form."""

    def __init__(self, at: Callable[..., Any], axes: np.ndarray, z: np.ndarray, rng: np.random.Generator) -> None:
        self._at, self._axes, self._rng = at, axes, rng
        potential, slope, _ = at(z)
        self._here = _Point(z, potential, slope, -slope @ axes, 0 * z)

    def moved(self, step_size: float, depth: int) -> tuple[np.ndarray, np.ndarray, bool, float]:
        """The next draw, its slope, whether the path diverged, and the mean acceptance along it."""
        here = self._here._replace(momentum=self._rng.standard_normal(len(self._axes)))
        self._energy, self._diverged = here.potential + here.momentum.dot(here.momentum) / 2, False
        self._acceptances: list[float] = []
        path = _Path(here, here, here.momentum, 0.0, here)
        for doublings in range(depth):
            if self._rng.random() < 0.5:
                path, step_size = path._replace(near=path.far, far=path.near), -step_size
            if (further := self._path(path.far, step_size, doublings)) is None:
                break
            if (path := self._joined(path, further, favour_further=True)).has_turned():
                break
        self._here = path.drawn
        return path.drawn.z, path.drawn.slope, self._diverged, sum(self._acceptances) / len(self._acceptances)

    def _path(self, start: _Point, step_size: float, doublings: int) -> _Path | None:
        """The 2**`doublings` points after `start`, or None if they turn back or diverge."""
        if not doublings:
            return self._leapfrog(start, step_size)
        first = self._path(start, step_size, doublings - 1)
        second = first and self._path(first.far, step_size, doublings - 1)
        path = first and second and self._joined(first, second, favour_further=False)
        return path if path and not path.has_turned() else None

    def _joined(self, path: _Path, further: _Path, favour_further: bool) -> _Path:
        low, high = sorted((path.log_weight, further.log_weight))
        log_weight = high + math.log1p(math.exp(low - high))
        log_chance = further.log_weight - (path.log_weight if favour_further else log_weight)
        drawn = further.drawn if -self._rng.standard_exponential() < log_chance else path.drawn
        return _Path(path.near, further.far, path.momenta + further.momenta, log_weight, drawn)

    def _leapfrog(self, start: _Point, step_size: float) -> _Path | None:
        midway = start.momentum + step_size / 2 * start.force
        z = start.z + self._axes.dot(step_size * midway)
        potential, slope, _ = self._at(z)
        force = -slope.dot(self._axes)
        point = _Point(z, potential, slope, force, midway + step_size / 2 * force)
        log_weight = self._energy - potential - point.momentum.dot(point.momentum) / 2
        self._diverged = not log_weight > -_DIVERGENT_ENERGY
        self._acceptances.append(0.0 if self._diverged else math.exp(min(log_weight, 0.0)))
        return None if self._diverged else _Path(point, point, point.momentum, log_weight, point)
