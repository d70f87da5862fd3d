"""The choices that the fridge's paper leaves open."""

from dataclasses import dataclass

from thermogym.options import CheckedOptions, option


@dataclass(frozen=True)
class FridgeStudyOptions(CheckedOptions):
    """Linear regression and a random forest against a Bayesian heat balance (Yoo 2024)."""

    step_minutes: float = option(3.0, "Step to resample to.", "N", within=(0.1, 240))
    scaling: str = option("min-max", "Of the learners' inputs.", among=("min-max", "z-score"))
    missing: str = option("impute", "What to do with short gaps in training readings.", among=("impute", "remove"))
    likelihood: str = option("one-step", "Of the heat balance, Eq. 12.", among=("one-step", "open-loop"))
    fan: str = option("independent", "In Eq. 12: whether locked to the compressor.", among=("independent", "locked"))
    ambient_temp: float = option(23.0, "For a log without that column.", "CELSIUS", within=(-50, 60))
    draws: int = option(1500, "Posterior draws.", "N", within=(40, 6000))
    trees: int = option(400, "Trees in a forest.", "N", within=(1, 2000))
    candidates: int = option(12, "Random settings in the forest's search.", "N", within=(1, 400))
