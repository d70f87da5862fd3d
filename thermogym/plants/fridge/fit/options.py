"""The fridge's options of `fit`."""

from dataclasses import dataclass

from thermogym.calibration.options import PowerOptions
from thermogym.errors import InputError, unknown_name
from thermogym.options import option


@dataclass(frozen=True)
class FridgeOptions(PowerOptions):
    nominal_cop: float = option(2.0, "Heat moved per unit of electricity.", "N")
    structure: str = option("network", "network, or paper for Eq. 12 of Yoo (2024).", "NAME")
    likelihood: str | None = option(None, "Of Eq. 12: one-step (default) or open-loop.", "NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.structure not in ("network", "paper"):
            raise unknown_name("fridge structure", self.structure, ("network", "paper"))
        if self.likelihood and self.structure != "paper":
            raise InputError("Only --structure paper takes a likelihood. The network chooses its own.")
