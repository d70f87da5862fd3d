"""The room paper's constants, and the choices that it leaves open."""

from dataclasses import dataclass

from thermogym.errors import InputError
from thermogym.options import CheckedOptions, option
from thermogym.plants.room.smrnn import HOT_TEMP, INDEX_THRESHOLD


@dataclass(frozen=True)
class RoomStudyOptions(CheckedOptions):
    """Discomfort indices, a Bayesian threshold and the smRNN's cooling hours (Materials 2024)."""

    shift: float = option(5.0, "Taken off interior temperatures. Use 0 for a real room.", "K", within=(-20, 20))
    hot_temp: float = option(HOT_TEMP, "Cooling is called from here up.", "CELSIUS", within=(0, 60))
    index_threshold: float = option(INDEX_THRESHOLD, "Cooling is called from this D down.", "K", within=(-30, 30))
    baseline: str = option("constant", "For D: that threshold, or its posterior mean.", among=("constant", "posterior"))
    prior_mean: float = option(0.0, "Of the mean of D.", "K", within=(-100, 100))
    prior_sd: float = option(10.0, "Of the mean of D.", "K", within=(1e-3, 1e6))
    hidden: int = option(32, "Units in each network.", "N", within=(1, 256))
    epochs: int = option(50, "Passes over the training part.", "N", within=(1, 1000))
    learning_rate: float = option(0.001, "Of gradient descent.", "RATE", within=(1e-6, 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.baseline == "posterior" and self.index_threshold != INDEX_THRESHOLD:
            raise InputError("The posterior baseline takes the place of index_threshold. Give only one of the two.")
