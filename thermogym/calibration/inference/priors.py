"""Priors, each a map from a standard normal number, so that the sampler's space has no bounds and one scale."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logit

from thermogym.physics.values import Namespace, Value


@dataclass(frozen=True)
class Prior:
    """Normal with this `centre` and `spread`; or normal in the logarithm or the logit, with the median `centre`."""

    scale: Literal["linear", "log", "logit"]
    centre: float
    spread: float
    meaning: str = ""

    def value(self, xp: Namespace, z: Value) -> Value:
        if self.scale == "linear":
            return self.centre + self.spread * z
        if self.scale == "log":
            return self.centre * xp.exp(self.spread * z)
        return 1 / (1 + (1 / self.centre - 1) * xp.exp(-self.spread * z))

    def standardised(self, value: np.ndarray) -> np.ndarray:
        """The inverse of `value`."""
        transform = {"linear": np.asarray, "log": np.log, "logit": logit}[self.scale]
        return (transform(value) - transform(self.centre)) / self.spread
