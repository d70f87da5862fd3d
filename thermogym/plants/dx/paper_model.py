"""The shipped `paper` model: published values, and draws over ranges that we assume."""

from thermogym.assumed import assumed_draws, assumed_provenance
from thermogym.model import Model, unit_of
from thermogym.plants.dx.physics import unit as dx
from thermogym.plants.dx.structure import ASSUMED_TIMES, ratings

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
    values = assumed_draws(central, ASSUMED_RANGES, draws, seed)
    rated = ratings(dx.PaperUnit(), central, dx.PAPER_AIRFLOWS_M3_S[-1])
    return Model(
        plant="dx",
        structure={"name": "paper"},
        draws=values,
        task={"airflows_m3_s": list(dx.PAPER_AIRFLOWS_M3_S), **rated, **ASSUMED_TIMES, "power": "assumed"},
        data_range={"roles": {role: {"min": low, "max": high} for role, (low, high) in dx.PAPER_ENVELOPE.items()}},
        units={name: unit_of(name) for name in values},
        provenance=assumed_provenance(CREDIT, ASSUMED_RANGES, seed),
        diagnostics={"notes": []},
    )
