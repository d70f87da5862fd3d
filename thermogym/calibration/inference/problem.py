"""What a plant brings to calibration."""

from collections.abc import Mapping
from typing import Protocol

from thermogym.calibration.inference.priors import Prior
from thermogym.calibration.inference.windows import Windows
from thermogym.physics.equations import Equations
from thermogym.physics.values import Namespace, Value, Values


class Problem(Protocol):
    """A plant, with priors on quantities that a log can tell apart and a map from those to its parameters.

    It is a JAX pytree, so that compiled code serves every log of one shape.
    """

    @property
    def plant(self) -> Equations: ...

    @property
    def linear_plant(self) -> Equations:
        """The plant, less any part that is not linear in its state. It sets the filter's gain and the errors' size."""

    @property
    def priors(self) -> Mapping[str, Prior]: ...

    def parameters(self, xp: Namespace, sampled: Values) -> dict[str, Value]: ...

    def implausibility(self, xp: Namespace, params: Values) -> Value:
        """Minus the log of any further prior on the parameters."""

    def slow_nodes(self, params: Values, windows: Windows) -> Values:
        """Each hidden state that is slow to forget, at the windows' starts, from their `history`."""
