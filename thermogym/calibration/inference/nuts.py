"""NumPyro's NUTS, run in coordinates in which the posterior is nearly round, with a process per chain."""

import math
import os
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo
from tqdm.auto import tqdm

from thermogym.calibration.inference.compiling import compiled
from thermogym.calibration.inference.landscape import Landscape, Potential
from thermogym.processes import share_the_gpu

CHAINS = 4
GOOD_R_HAT = 1.05
_TREE_DEPTH = 6
_WARM_UP = (10, 20, 40)
"""The draws of each chain before each correction of the axes."""
_ROUNDS = ((1, 0.95), (2, 0.97), (4, 0.97))
"""For each try, the transitions per kept draw and the acceptance aimed at."""
_LAST_TRY = 400
"""The fewest transitions of each chain in the last try, so that asking for few draws doesn't fail a sound fit."""
_TUNING_DRAWS, _TUNING_CHUNK, _CHUNK = 20, 5, 50
_FIRST_STEP = 0.25
# A step that varies lets a chain out of a corner too narrow for the usual one.
_STEP_JITTER = 0.4
_OLD_AXES_AS_DRAWS = 5


class _Draw(NamedTuple):
    """Where a transition ended. For many, each field starts with `[chain, draw]`."""

    z: Any
    height: Any
    slope: Any
    acceptance: Any = 1.0
    diverged: Any = False


def sample(
    landscape: Landscape, data: Any, mode: np.ndarray, axes: np.ndarray, draws: int, seed: int, progress: bool
) -> tuple[np.ndarray, int]:
    """Return `[chain, draw, coordinate]` and the number of divergent transitions among the kept round's.

    If the chains haven't mixed, their draws serve as more warm-up, and they go on for twice as long.
    """
    per_chain, rng = math.ceil(draws / CHAINS), np.random.default_rng(seed)
    apart = mode + rng.normal(0, 0.7, (CHAINS, len(mode))) @ axes.T
    # Processes, because JAX runs one computation at a time in each.
    parallel = Parallel(n_jobs=min(CHAINS, cpu_count()), max_nbytes=None, initializer=_start_worker)
    bar = tqdm(total=CHAINS * sum(_WARM_UP), desc="NUTS", unit="draw", disable=None if progress else True)
    with parallel, bar:
        chains = _Chains(landscape, data, apart, axes, rng, parallel, bar)
        bar.total += CHAINS * (_TUNING_DRAWS + per_chain)
        for count in _WARM_UP:
            chains.axes = rounder_axes(chains.axes, *chains.tune(count, _ROUNDS[0][1]))
        most_thinning, last_acceptance = _ROUNDS[-1]
        last_round = max(most_thinning, math.ceil(_LAST_TRY / per_chain)), last_acceptance
        for thinning, acceptance in (*_ROUNDS[:-1], last_round):
            if thinning > 1:
                bar.total += CHAINS * (_TUNING_DRAWS + thinning * per_chain)
            chains.tune(_TUNING_DRAWS, acceptance)
            drawn = chains.draw(thinning * per_chain)
            kept = drawn.z[:, thinning - 1 :: thinning]
            if split_gelman_rubin(kept).max() < GOOD_R_HAT:
                break
            chains.axes = rounder_axes(chains.axes, drawn.z, drawn.slope)
    return kept, int(drawn.diverged.sum())


def _start_worker() -> None:
    """Call before JAX first computes. XLA's threads cost more than they gain on these small arrays."""
    os.environ.setdefault("PJRT_NPROC", "1")
    share_the_gpu()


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


class _Chains:
    """Chains that share their axes and step size, so that each of these is learnt from them all."""

    def __init__(
        self,
        landscape: Landscape,
        data: Any,
        starts: np.ndarray,
        axes: np.ndarray,
        rng: np.random.Generator,
        parallel: Parallel,
        bar: tqdm,
    ) -> None:
        self._potential, self._data = landscape.potential, jax.device_get(data)
        self._rng, self._parallel, self._bar = rng, parallel, bar
        self._last = [_Draw(z, *landscape.at(z, data)[:2]) for z in starts]
        self.axes, self._step_size = axes, _FIRST_STEP

    def tune(self, count: int, acceptance: float) -> tuple[np.ndarray, np.ndarray]:
        """Draw while moving the step size, by less and less, towards this acceptance. Return the points and slopes."""
        chunks = []
        for number in range(1, count // _TUNING_CHUNK + 1):
            chunks.append(self._advance(_TUNING_CHUNK))
            self._step_size *= math.exp(3 * (chunks[-1].acceptance.mean() - acceptance) / math.sqrt(number))
        drawn = _joined(chunks)
        return drawn.z, drawn.slope

    def draw(self, count: int) -> _Draw:
        return _joined([self._advance(min(_CHUNK, count - done)) for done in range(0, count, _CHUNK)])

    def _advance(self, count: int) -> _Draw:
        keys = self._rng.integers(2**32, size=(CHAINS, count, 2), dtype=np.uint32)
        step_sizes = self._step_size * self._rng.uniform(1 - _STEP_JITTER, 1 + _STEP_JITTER, (CHAINS, count))
        chains = self._parallel(
            delayed(_run)(self._potential, self._data, self.axes, *own)
            for own in zip(self._last, step_sizes, keys, strict=True)
        )
        self._last = [chain[-1] for chain in chains]
        self._bar.update(CHAINS * count)
        return _stacked([_stacked(chain) for chain in chains])


@cache
def _transition(potential: Potential) -> Any:
    """One NUTS transition in x, which moves z by axes·x. All that is tuned is an argument, so it compiles once."""

    def moved(data: Any, axes: Any, last: _Draw, step_size: Any, key: Any) -> _Draw:
        start, move = hmc(lambda x: potential(last.z + axes @ x, data)[0])
        settings = {"adapt_step_size": False, "adapt_mass_matrix": False, "trajectory_length": None}
        here = ParamInfo(0 * last.z, last.height, last.slope @ axes)
        end = move(start(here, 0, step_size=step_size, max_tree_depth=_TREE_DEPTH, rng_key=key, **settings))
        return _Draw(last.z + axes @ end.z, end.potential_energy, end.z_grad, end.accept_prob, end.diverging)

    return compiled(moved)


def _run(
    potential: Potential, data: Any, axes: np.ndarray, last: _Draw, step_sizes: np.ndarray, keys: np.ndarray
) -> list[_Draw]:
    draws, per_axis = [], np.linalg.inv(axes)
    with jax.enable_x64(True):
        on_device = jax.device_put((data, axes))
        for step_size, key in zip(step_sizes, keys, strict=True):
            here = _Draw(last.z, np.float64(last.height), last.slope)
            moved = jax.device_get(_transition(potential)(*on_device, here, step_size, key))
            last = moved._replace(slope=moved.slope @ per_axis)
            draws.append(last)
    return draws


def _stacked(draws: list[_Draw]) -> _Draw:
    return _Draw(*map(np.stack, zip(*draws, strict=True)))


def _joined(chunks: list[_Draw]) -> _Draw:
    return _Draw(*(np.concatenate(field, axis=1) for field in zip(*chunks, strict=True)))
