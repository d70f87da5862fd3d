"""Find a posterior's mode and shape, then run NumPyro's NUTS in coordinates in which it is nearly round."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from joblib import Parallel, delayed
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo
from scipy.optimize import minimize
from tqdm.auto import tqdm

CHAINS = 4
GOOD_R_HAT = 1.05
_WARM_UPS = (60, 40)
_MOST_ROUNDS = 4
_TREE_DEPTH = 4

Potential = Callable[[Any, Any], tuple[Any, Any]]
"""Minus the log posterior of standard normal coordinates, given data; and anything else worth keeping."""


class Landscape:
    """A potential, compiled once for all data of one shape."""

    def __init__(self, potential: Potential) -> None:
        self.potential = potential
        self._compiled = jax.jit(jax.value_and_grad(potential, has_aux=True))

    def at(self, z: np.ndarray, data: Any) -> tuple[float, np.ndarray, Any]:
        (height, extra), slope = jax.device_get(self._compiled(z, data))
        if not (np.isfinite(height) and np.isfinite(slope).all()):
            return 1e12, z, extra
        return float(height), slope, extra

    def mode(self, start: np.ndarray, data: Any) -> np.ndarray:
        level = self.at(start, data)[0]

        def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
            height, slope, _ = self.at(z, data)
            return height - level, slope

        options = {"maxcor": 60, "maxfun": 600, "ftol": 1e-7}
        bounds = [(-6, 6)] * len(start)
        return minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x

    def axes(self, mode: np.ndarray, data: Any) -> np.ndarray:
        """The posterior's principal axes, as columns one standard deviation long, from its curvature."""
        axes = 0.02 * np.eye(len(mode))
        for reach in (1.0, 0.3):
            bends = [self.at(mode + reach * a, data)[1] - self.at(mode - reach * a, data)[1] for a in axes.T]
            hessian = np.linalg.solve(axes.T, np.array(bends) / (2 * reach))
            curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
            axes = directions / np.sqrt(np.maximum(np.abs(curvatures), 1.0))
        return axes


def sample(
    landscape: Landscape, data: Any, mode: np.ndarray, axes: np.ndarray, draws: int, seed: int, progress: bool
) -> tuple[np.ndarray, int]:
    """Return `[chain, draw, coordinate]` and the number of divergent transitions.

    Chains that haven't mixed run longer, and are thinned to `draws` in all.
    """
    start_chain, transition = hmc(
        potential_fn_gen=lambda data, axes: lambda x: landscape.potential(mode + axes @ x, data)[0]
    )
    transition = jax.jit(transition)
    per_chain = math.ceil(draws / CHAINS)
    bar = tqdm(total=CHAINS * (sum(_WARM_UPS) + per_chain), desc="NUTS", unit="draw", disable=not progress)

    def started(z: np.ndarray, key: Any, step_size: float) -> Any:
        height, slope, _ = landscape.at(z, data)
        point = ParamInfo(jnp.asarray(np.linalg.solve(axes, z - mode)), jnp.float64(height), axes.T @ slope)
        settings = {"adapt_mass_matrix": False, "max_tree_depth": _TREE_DEPTH, "trajectory_length": None}
        # NumPyro keeps one warm-up length per kernel; the first stage's last draws are simply past it.
        return start_chain(point, _WARM_UPS[-1], step_size=step_size, model_args=(data, axes), rng_key=key, **settings)

    def run(state: Any, count: int) -> tuple[Any, np.ndarray, int]:
        points, divergences = [], 0
        with jax.enable_x64(True):
            for _ in range(count):
                state = transition(state, (data, axes))
                points.append(mode + axes @ np.asarray(state.z))
                divergences += int(state.diverging)
                bar.update()
        return state, np.array(points), divergences

    with bar, Parallel(n_jobs=-1, require="sharedmem") as parallel:

        def run_all(states: list[Any], count: int) -> tuple[list[Any], np.ndarray, int]:
            states, points, divergences = zip(*parallel(delayed(run)(state, count) for state in states), strict=True)
            return list(states), np.array(points), sum(divergences)

        keys = jax.random.split(jax.random.key(seed), (2, CHAINS))
        apart = mode + np.random.default_rng(seed).normal(0, 0.5, (CHAINS, len(mode))) @ axes.T
        states, early, _ = run_all([started(z, key, 0.2) for z, key in zip(apart, keys[0], strict=True)], _WARM_UPS[0])
        axes = _corrected(axes, early[:, _WARM_UPS[0] // 4 :].reshape(-1, len(mode)))
        states = [started(z, key, 0.2) for z, key in zip(early[:, -1], keys[1], strict=True)]
        states, _, _ = run_all(states, _WARM_UPS[1])

        states, chains, divergences = run_all(states, per_chain)
        kept, rounds = chains, 1
        while rounds < _MOST_ROUNDS and split_gelman_rubin(kept).max() >= GOOD_R_HAT:
            bar.total += CHAINS * per_chain
            states, more, diverged = run_all(states, per_chain)
            chains, divergences, rounds = np.concatenate([chains, more], axis=1), divergences + diverged, rounds + 1
            kept = chains[:, rounds - 1 :: rounds]
        import os

        if "DBG" in os.environ:
            print(
                "step",
                [float(s.adapt_state.step_size) for s in states],
                [int(s.num_steps) for s in states],
                [float(s.mean_accept_prob) for s in states],
                rounds,
            )
    return kept, divergences


def _corrected(axes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Blend the curvature at the mode with the spread of early draws, which are too few to be used alone."""
    spread = np.cov(np.linalg.solve(axes, points.T))
    return axes @ np.linalg.cholesky(0.5 * spread + 0.5 * np.diag(np.diag(spread)) + 0.01 * np.eye(len(axes)))
