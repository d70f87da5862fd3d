"""NumPyro's NUTS, run in coordinates in which the posterior is nearly round, with a process per chain."""

import math
import os
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo
from tqdm.auto import tqdm

from thermogym.model_zoo.calibration.landscape import Landscape, Potential

CHAINS = 4
GOOD_R_HAT = 1.05
_WARM_UP, _EARLY_DRAWS, _CHUNK = 40, 25, 25
_MOST_ROUNDS = 3
TREE_DEPTH = 3


class _Frame(NamedTuple):
    """NUTS moves in x, where z = mode + axes·x."""

    data: Any
    mode: np.ndarray
    axes: np.ndarray


def sample(
    landscape: Landscape,
    data: Any,
    mode: np.ndarray,
    axes: np.ndarray,
    draws: int,
    seed: int,
    progress: bool,
    tree_depth: int = TREE_DEPTH,
) -> tuple[np.ndarray, int]:
    """Return `[chain, draw, coordinate]` and the number of divergent transitions.

    Chains that haven't mixed draw again with trajectories twice as long, which cross a ridge in a quarter of the draws.
    """
    per_chain = math.ceil(draws / CHAINS)
    total = CHAINS * (2 * _WARM_UP + _EARLY_DRAWS + per_chain)
    frame = _Frame(jax.device_get(data), mode, axes)
    # Processes, because JAX runs one computation at a time in each.
    parallel = Parallel(n_jobs=min(CHAINS, cpu_count()), max_nbytes=None, initializer=use_one_thread)
    with parallel, tqdm(total=total, desc="NUTS", unit="draw", disable=not progress) as bar:

        def run(states: list[Any], count: int, depth: int = tree_depth) -> tuple[list[Any], np.ndarray, int]:
            chunks, divergences = [], 0
            for done in range(0, count, _CHUNK):
                size = min(_CHUNK, count - done)
                results = parallel(delayed(_run)(landscape.potential, depth, frame, state, size) for state in states)
                states = [state for state, _, _ in results]
                chunks.append([points for _, points, _ in results])
                divergences += sum(diverged for _, _, diverged in results)
                bar.update(CHAINS * size)
            return states, np.concatenate(chunks, axis=1), divergences

        keys = jax.random.split(jax.random.PRNGKey(seed), (2, CHAINS))
        apart = mode + np.random.default_rng(seed).normal(0, 0.7, (CHAINS, len(mode))) @ axes.T
        _, early, _ = run(_start(landscape, tree_depth, frame, apart, keys[0]), _WARM_UP + _EARLY_DRAWS)
        frame = frame._replace(axes=_corrected(axes, early[:, _WARM_UP // 2 :].reshape(-1, len(mode))))
        states, _, _ = run(_start(landscape, tree_depth, frame, early[:, -1], keys[1]), _WARM_UP)
        # So short a warm-up misjudges some chain's step, and too long a step does more harm than too short a one.
        step_size = min(state.adapt_state.step_size for state in states)
        states = [state._replace(adapt_state=state.adapt_state._replace(step_size=step_size)) for state in states]

        states, chains, divergences = run(states, per_chain)
        for depth in range(tree_depth + 1, tree_depth + _MOST_ROUNDS):
            if split_gelman_rubin(chains).max() < GOOD_R_HAT:
                break
            bar.total += CHAINS * per_chain
            states, chains, divergences = run(states, per_chain, depth)
    return chains, divergences


def use_one_thread() -> None:
    """Call before JAX first computes. XLA's threads cost more than they gain on these small arrays."""
    os.environ.setdefault("PJRT_NPROC", "1")


@cache
def _kernel(potential: Potential, tree_depth: int) -> tuple[Any, Any]:
    """NumPyro's pair of functions, with the second compiled."""
    start, transition = hmc(potential_fn_gen=lambda data, mode, axes: lambda x: potential(mode + axes @ x, data)[0])

    def started(point: ParamInfo, frame: _Frame, key: Any) -> Any:
        settings = {"adapt_mass_matrix": False, "max_tree_depth": tree_depth, "trajectory_length": None}
        return start(point, _WARM_UP, step_size=0.3, model_args=frame, rng_key=key, **settings)

    def moved(state: Any, frame: _Frame) -> Any:
        # The transition reads settings that only `start` stores, and a worker has not called it yet.
        started(ParamInfo(state.z, state.potential_energy, state.z_grad), frame, state.rng_key)
        return transition(state, frame)

    return jax.jit(started), jax.jit(moved)


def _start(landscape: Landscape, tree_depth: int, frame: _Frame, points: np.ndarray, keys: Any) -> list[Any]:
    states = []
    for z, key in zip(points, keys, strict=True):
        height, slope, _ = landscape.at(z, frame.data)
        point = ParamInfo(np.linalg.solve(frame.axes, z - frame.mode), jnp.float64(height), frame.axes.T @ slope)
        states.append(jax.device_get(_kernel(landscape.potential, tree_depth)[0](point, frame, key)))
    return states


def _run(potential: Potential, tree_depth: int, frame: _Frame, state: Any, count: int) -> tuple[Any, np.ndarray, int]:
    points, divergences = [], 0
    with jax.enable_x64(True):
        on_device = jax.device_put(frame)
        for _ in range(count):
            state = jax.device_get(_kernel(potential, tree_depth)[1](state, on_device))
            points.append(frame.mode + frame.axes @ state.z)
            divergences += int(state.diverging)
    return state, np.array(points), divergences


def _corrected(axes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Blend the curvature at the mode with the spread of early draws, which are too few to be used alone."""
    spread = np.cov(np.linalg.solve(axes, points.T))
    return axes @ np.linalg.cholesky(0.5 * spread + 0.5 * np.diag(np.diag(spread)) + 0.01 * np.eye(len(axes)))
