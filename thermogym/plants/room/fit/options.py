"""The room's options of `fit`."""

from dataclasses import dataclass

from thermogym.calibration.options import PowerOptions
from thermogym.options import option


@dataclass(frozen=True)
class RoomOptions(PowerOptions):
    nominal_cop: float | None = option(None, "Heat per unit of electricity. Default: 3 to cool, 1 to heat.", "N")
    latent: bool = option(False, "Also fit a melting point and a latent heat.")
