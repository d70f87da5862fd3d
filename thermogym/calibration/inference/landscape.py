"""The mode and the shape of a posterior."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from scipy.optimize import minimize

from thermogym.calibration.inference.compiling import compiled

Potential = Callable[[Any, Any], tuple[Any, Any]]
"""Minus the log posterior of standard normal coordinates, given data; and anything else worth keeping."""


class Landscape:
    """A potential, compiled once for all data of one shape."""

    def __init__(self, potential: Potential) -> None:
        self._compiled = compiled(jax.value_and_grad(potential, has_aux=True))
        self.potential = potential

    def at(self, z: np.ndarray, data: Any) -> tuple[float, np.ndarray, Any]:
        (potential, extra), slope = jax.device_get(self._compiled(z, data))
        if not (np.isfinite(potential) and np.isfinite(slope).all()):
            return 1e12, z, extra
        return float(potential), slope, extra

    def mode(self, starts: Sequence[np.ndarray], data: Any) -> np.ndarray:
        """The lowest point that a search from any of these starts finds."""
        return min((self._descend(start, data) for start in starts), key=lambda z: self.at(z, data)[0])

    def _descend(self, start: np.ndarray, data: Any) -> np.ndarray:
        level = self.at(start, data)[0]

        def objective(z: np.ndarray) -> tuple[float, np.ndarray]:
            potential, slope, _ = self.at(z, data)
            return potential - level, slope

        options = {"maxcor": 60, "maxfun": 300, "ftol": 1e-6}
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
