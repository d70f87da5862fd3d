"""The one way into NUTS: BlackJAX's transitions, with a process for each chain and a warm-up that they share.

BlackJAX's own warm-up mixes as well, but compiles NUTS a second time and tunes each chain alone, so it is slower.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import blackjax
import jax
import numpy as np
from blackjax.mcmc.hmc import HMCState
from joblib import Parallel, cpu_count, delayed
from numpyro.diagnostics import split_gelman_rubin
from tqdm.auto import tqdm

from thermogym.calibration.inference.compiling import compiled
from thermogym.calibration.inference.landscape import Landscape, Potential
from thermogym.processes import run_xla_on_one_thread, share_the_gpu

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
    apart = mode + rng.normal(0, 0.7, (CHAINS, len(mode))) @ axes.T
    run, whole, data = delayed(_run), data, data if early_data is None else early_data

    ends: Any = None

    def states(points: Any) -> Any:
        return [HMCState(z, *(-np.asarray(part) for part in landscape.at(z, data)[:2])) for z in points]

    def advance(count: int, acceptance: float | None = None) -> list[np.ndarray]:
        """Each chain's points, slopes and divergences. The step size moves towards any `acceptance`, less and less."""
        nonlocal ends, step_size
        on_host = jax.device_get(data)
        chunks, most = [], _TUNING_CHUNK if acceptance else _CHUNK
        for number, done in enumerate(range(0, count, most), 1):
            sizes = step_size * rng.uniform(1 - _STEP_JITTER, 1 + _STEP_JITTER, (CHAINS, min(most, count - done)))
            keys = rng.integers(2**32, size=(*sizes.shape, 2), dtype=np.uint32)
            own = zip(ends, sizes, keys, strict=True)
            ends, paths = zip(
                *parallel(run(landscape.potential, depth, on_host, axes, *each) for each in own), strict=True
            )
            *drawn, accepted = map(np.array, zip(*paths, strict=True))
            step_size *= math.exp(3 * (accepted.mean() - acceptance) / math.sqrt(number)) if acceptance else 1
            chunks.append(drawn)
            bar.update(sizes.size)
        return [np.concatenate(parts, axis=1) for parts in zip(*chunks, strict=True)]

    parallel = _workers()
    total = CHAINS * (sum(_WARM_UP) + _WARM_UP[-1] + _TUNING_DRAWS + per_chain)
    with parallel, tqdm(total=total, desc="NUTS", unit="draw", disable=None if progress else True) as bar:
        ends = states(apart)
        for count in _WARM_UP:
            early, slopes, _ = advance(count, _TRIES[0][1])
            axes = rounder_axes(axes, early, slopes)
        data = whole
        ends = states(early[:, -1])
        axes = rounder_axes(axes, *advance(_WARM_UP[-1], _TRIES[0][1])[:2])
        for least, acceptance in _TRIES:
            thinning = math.ceil(least / per_chain)
            bar.total = bar.n + CHAINS * (_TUNING_DRAWS + thinning * per_chain)
            advance(_TUNING_DRAWS, acceptance)
            points, slopes, diverged = advance(thinning * per_chain)
            kept = points[:, thinning - 1 :: thinning]
            if split_gelman_rubin(kept).max() < (GOOD_R_HAT if per_chain < _LONG_ENOUGH else _FAR_APART_R_HAT):
                break
            axes = rounder_axes(axes, points, slopes)
    return Chains(kept, int(diverged.sum()), early)


@contextmanager
def compiling_ahead(landscape: Landscape, data: Any, size: int, depth: int) -> Iterator[None]:
    """Meanwhile, let the workers start and compile for data of this shape, on cores that would be idle."""
    parallel, state = _workers(return_as="generator"), HMCState(np.zeros(size), np.zeros(()), np.zeros(size))
    job = delayed(_run)(landscape.potential, depth, data, np.eye(size), state, np.zeros(1), np.zeros((1, 2), np.uint32))
    started = parallel([job] * parallel.n_jobs)
    yield
    list(started)


def _workers(**settings: Any) -> Parallel:
    """Processes, because JAX runs one computation at a time in each."""
    return Parallel(n_jobs=min(CHAINS, cpu_count()), max_nbytes=None, initializer=_start_worker, **settings)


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


def _start_worker() -> None:
    run_xla_on_one_thread()
    share_the_gpu()


@cache
def _transition(potential: Potential, depth: int) -> Any:
    """All that is tuned is an argument, so that it compiles once."""

    def moved(data: Any, covariance: Any, state: HMCState, step_size: Any, key: Any) -> tuple[HMCState, Any]:
        nuts = blackjax.nuts(lambda z: -potential(z, data)[0], step_size, covariance, max_num_doublings=depth)
        state, info = nuts.step(key, state)
        return state, (state.position, state.logdensity_grad, info.is_divergent, info.acceptance_rate)

    return compiled(moved)


def _run(
    potential: Potential, depth: int, data: Any, axes: np.ndarray, state: HMCState, step_sizes: Any, keys: Any
) -> Any:
    path = []
    with jax.enable_x64(True):
        on_device = jax.device_put((data, axes @ axes.T))
        for step_size, key in zip(step_sizes, keys, strict=True):
            state, drawn = jax.device_get(_transition(potential, depth)(*on_device, state, step_size, key))
            path.append(drawn)
    return state, list(zip(*path, strict=True))
