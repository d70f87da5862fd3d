"""The fridge's options of `fit`."""

from dataclasses import dataclass

from thermogym.calibration.options import PowerOptions
from thermogym.errors import InputError
from thermogym.options import CheckedOptions, option


@dataclass(frozen=True)
class FridgeOptions(PowerOptions, CheckedOptions):
    nominal_cop: float = option(2.0, "Heat moved per unit of electricity.", "N")
    structure: str = option("network", "paper is Eq. 12 of Yoo (2024).", among=("network", "paper"))
    likelihood: str | None = option(None, "Of Eq. 12: one-step (default) or open-loop.", "NAME")

    def __post_init__(self) -> None:
        PowerOptions.__post_init__(self)
        CheckedOptions.__post_init__(self)
        if self.likelihood and self.structure != "paper":
            raise InputError("Only --structure paper takes a likelihood. The network chooses its own.")
