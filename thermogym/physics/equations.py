"""What calibration and prediction need of a plant."""

from typing import Protocol

from thermogym.physics.values import Namespace, Value, Values


class Equations(Protocol):
    """Equations without parameters. Hashable, so that compiled code can be kept for it."""

    @property
    def state_names(self) -> tuple[str, ...]: ...

    @property
    def shock_names(self) -> tuple[str, ...]: ...

    @property
    def sensors(self) -> dict[str, str]: ...

    def start(self, xp: Namespace, params: Values, air_temps: Values, shocks: Values) -> dict[str, Value]: ...

    def step(
        self, xp: Namespace, params: Values, state: Values, action: Values, disturbance: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]: ...
