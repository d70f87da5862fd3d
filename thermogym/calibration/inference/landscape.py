"""The mode and the shape of a posterior."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

Potential = Callable[[np.ndarray, Any], tuple[Any, np.ndarray, Any]]
"""Minus the log posterior of standard normal coordinates, given data; its slope; and anything else worth keeping."""

_FIRST_CALLS, _MOST_CALLS, _MOST_RENEWALS = 80, 40, 6
# A slope, per standard deviation. Held-out scores follow the flattest directions, and at 0.05 they had not settled.
_FLAT = 0.01


class Landscape:
    """A potential, and searches on it."""

    def __init__(self, potential: Potential) -> None:
        self._potential = potential

    def at(self, z: np.ndarray, data: Any) -> tuple[float, np.ndarray, Any]:
        potential, slope, extra = self._potential(z, data)
        if not math.isfinite(potential + slope.dot(slope)):
            return 1e12, z, extra
        return float(potential), slope, extra

    def mode(self, starts: Sequence[np.ndarray], data: Any) -> np.ndarray:
        """The lowest point that a search from any of these starts finds."""
        ends = [self._descend(start, data, None)[0] for start in starts]
        best = min(ends, key=lambda z: self.at(z, data)[0])
        return self.mode_near(best, data, self.rough_axes(best, data))[0]

    def mode_near(self, z: np.ndarray, data: Any, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mode and rough axes there. Along good axes a search takes a dozen steps, so slow ones are renewed."""
        for _ in range(_MOST_RENEWALS):
            z, arrived = self._descend(z, data, axes)
            if arrived:
                break
            axes = self.rough_axes(z, data)
        return z, axes

    def _descend(self, start: np.ndarray, data: Any, axes: np.ndarray | None) -> tuple[np.ndarray, bool]:
        along = np.eye(len(start)) if axes is None else axes

        def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
            potential, slope, _ = self.at(start + along @ steps, data)
            return potential, slope @ along

        options = {"maxcor": 60, "maxfun": _FIRST_CALLS if axes is None else _MOST_CALLS, "ftol": 0, "gtol": _FLAT}
        found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options)
        return start + along @ found.x, bool(np.abs(found.jac).max() < 3 * _FLAT)

    def rough_axes(self, near: np.ndarray, data: Any) -> np.ndarray:
        here = self.at(near, data)[1]
        return axes_of(np.array([self.at(near + step, data)[1] - here for step in 0.01 * np.eye(len(near))]) / 0.01)

    def axes(self, mode: np.ndarray, data: Any, rough: np.ndarray | None = None) -> np.ndarray:
        """The posterior's principal axes, as columns one standard deviation long, from its curvature."""
        axes = 0.3 * (self.rough_axes(mode, data) if rough is None else rough)
        bends = [self.at(mode + a, data)[1] - self.at(mode - a, data)[1] for a in axes.T]
        return axes_of(np.linalg.solve(axes.T, np.array(bends) / 2))


def axes_of(hessian: np.ndarray) -> np.ndarray:
    """None is longer than the prior's."""
    curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
    return directions / np.sqrt(np.maximum(np.abs(curvatures), 1.0))
