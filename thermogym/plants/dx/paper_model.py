"""The shipped `paper` model: published values, and draws over ranges that we assume."""

from dataclasses import replace

from thermogym.assumed import assumed_model
from thermogym.model import Model, with_scales
from thermogym.plants.dx.physics import unit as dx
from thermogym.plants.dx.structure import ASSUMED_TIMES, rating_point, ratings

ASSUMED_RANGES = {
    "capacity_scale": (0.95, 1.05),
    "coil_floor_temp": (0.0, 5.0),
    "coil_contact_kg_s": (3.0, 5.0),
    "fan_power_w": (700.0, 2000.0),
    "input_ratio": (0.244, 0.330),
}
# A reading's scatter: the paper's RMSE; that times the sensible share; and 10% of the rated power, assumed.
NOISE = {"capacity_noise_w": 2880.0, "sensible_noise_w": 1800.0, "power_noise_w": 1660.0}
CREDIT = (
    "Eq. 12 of Min and Kim (2025), DOI 10.3390/en18236160. The draws are no posterior: draw 0 holds the published "
    "values, and the others vary them over ranges that we assume. The coil and part-load power are assumed too."
)


def paper_dx_model(draws: int = 500, seed: int = 0) -> Model:
    central = dx.PAPER_PARAMS | NOISE | {"nominal_cop": dx.PAPER_RATED_CAPACITY_W / dx.PAPER_RATED_POWER_W}
    rated = ratings(dx.PaperUnit(), central, dx.PAPER_AIRFLOWS_M3_S[-1], rating_point())
    task = {"airflows_m3_s": list(dx.PAPER_AIRFLOWS_M3_S), **rated, **ASSUMED_TIMES}
    model = assumed_model("dx", {"name": "paper"}, central, ASSUMED_RANGES, task, CREDIT, draws, seed)
    roles = {role: {"min": low, "max": high} for role, (low, high) in dx.PAPER_ENVELOPE.items()}
    return with_scales(replace(model, data_range={"roles": roles}))
