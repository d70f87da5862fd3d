"""The options of `fit` that a plant has unless it declares its own."""

import math
from dataclasses import dataclass

from thermogym.errors import InputError
from thermogym.options import option


@dataclass(frozen=True)
class PowerOptions:
    """What a log may not show of the equipment. Subclass it to add a plant's own options."""

    rated_power: float | None = option(None, "Electric power when running, for a log without power.", "W")
    nominal_cop: float | None = option(None, "Heat moved per unit of electricity.", "N")

    def __post_init__(self) -> None:
        for name in ("rated_power", "nominal_cop"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be a positive number, not {value}.")
