"""Phase-change materials, and changes that a user makes to a room's model."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from thermogym.errors import InputError, require_known, whole_number
from thermogym.model import Model, unit_of
from thermogym.plants.room.physics.pcm import RAMP
from thermogym.tasks.keywords import number

_PROPERTIES = ("melt_temp", "melt_range_k", "latent_j_per_m3", "capacity_j_per_m3_k", "conductivity_w_per_m_k")
PCMS = {
    name: dict(zip(_PROPERTIES, values, strict=True))
    for name, values in {
        "smartboard-21": (25.5, 3.3, 19.9e6, 0.92e6, 0.18),
        "smartboard-26": (27.4, 3.5, 21.6e6, 0.92e6, 0.18),
        "px25": (22.6, 6.4, 43.0e6, 1.30e6, 0.1),
        "rt25hc": (23.4, 6.5, 175e6, 1.76e6, 0.2),
        "rt28hc": (27.6, 1.7, 194e6, 1.76e6, 0.2),
        "sp24e": (23.2, 2.7, 292e6, 3.20e6, 0.5),
        "sp26e": (24.9, 3.7, 280e6, 3.20e6, 0.5),
    }.items()
}
"""Knauf's and Rubitherm's products in slPCMlib (Barz, Bres and Emhofer, 2022, DOI 10.3384/ecp19363). Melting point and
range are our least-squares ramp through the mean of its melting and freezing curves. The rest is for the solid."""

MOST_GRID, MOST_KNOTS = 32, 24
LIMITS = {
    "thickness_m": (0.001, 2.0),
    "melt_temp": (-50.0, 150.0),
    "melt_range_k": (0.0, 100.0),
    "latent_j_per_m3": (0.0, 2e9),
    "capacity_j_per_m3_k": (1e4, 1e7),
    "conductivity_w_per_m_k": (0.001, 500.0),
    "absorptance": (0.0, 1.0),
    "outside_w_per_m2_k": (1.0, 1e9),
    "inside_w_per_m2_k": (0.1, 1e9),
    "window_w_per_m2_k": (0.0, 10.0),
    "window_gain": (0.0, 1.0),
    "air_j_per_k": (1.0, 1e12),
    "moist_air_kg": (0.001, 1e9),
    "leak_kg_s": (0.0, 1e3),
    "gain_w": (0.0, 1e7),
    "people_w": (0.0, 1e7),
    "people_kg_s": (0.0, 1.0),
    "cooling_w": (0.0, 1e7),
    "rated_cop": (0.5, 20.0),
    "indoor_temp_noise_k": (0.0, 5.0),
}


def changed(model: Model, changes: Mapping[str, Any]) -> Model:
    """A layered room with another `pcm` or `grid`, and with any parameter of `LIMITS` fixed in all draws."""
    if not isinstance(changes, Mapping):
        raise InputError(f"room must be a dict of pcm, grid or the room's parameters, not {changes!r:.60}.")
    if not changes:
        return model
    if model.structure["name"] != "layered":
        raise InputError(f"This room was fitted to a log, and has no layered walls, so {next(iter(changes))} is fixed.")
    values, structure = dict(changes), dict(model.structure)
    if "grid" in values:
        structure["grid"] = whole_number("grid", values.pop("grid"), 1, MOST_GRID)
    if "pcm" in values:
        structure["shape"], material = _material(values.pop("pcm"))
        values = material | values
    require_known("parameter of the room", *values, among=[*LIMITS, "pcm", "grid"])
    values = {name: number(name, value, *LIMITS[name]) for name, value in values.items()}
    if thickness_m := values.pop("thickness_m", None):
        structure["elements"] = deepcopy(structure["elements"])
        for layer in (layer for element in structure["elements"] for layer in element["layers"]):
            if layer["conductivity_w_per_m_k"] is None:
                layer["thickness_m"] = thickness_m
    draws = model.draws | {name: np.full(model.draw_count, value) for name, value in values.items()}
    return replace(model, structure=structure, draws=draws)


def with_pcm_board(room: Model, area_m2: float, pcm: str = "smartboard-21", thickness_m: float = 0.015) -> Model:
    """A fitted room in which PCM board takes the place of ordinary board. Each draw gains latent heat and nothing else.

    The board is taken to be at the temperature of the room's mass.

    Args:
        room: A model from `fit`, whose watts must be real: logged, or from `rated_power`.
        area_m2: The board's area.
        pcm: One of the commercial materials.
        thickness_m: The board's thickness.
    """
    if room.structure["name"] != "fitted" or room.structure.get("latent"):
        raise InputError("PCM board goes into a fitted room that has none. For a layered room, use room={'pcm': …}.")
    if room.task["power"] == "nominal" and abs(next(iter(room.data_range["level_scales"].values()), 0)) <= 1:
        raise InputError("This room's log has no watts, so its size is unknown. Fit it again with rated_power.")
    require_known("PCM", pcm, among=PCMS)
    volume_m3 = number("area_m2", area_m2, 0, 1e6) * number("thickness_m", thickness_m, *LIMITS["thickness_m"])
    material = {name: np.full(room.draw_count, value) for name, value in PCMS[pcm].items()}
    added = {
        "melting_temp": material["melt_temp"],
        "melting_range_k": material["melt_range_k"],
        "latent_heat_k": material["latent_j_per_m3"] * volume_m3 / room.draws["mass_j_per_k"],
    }
    board = f"{area_m2:g} m² of {pcm}, {1000 * thickness_m:g} mm thick"
    caution = f"The room was logged without PCM. Its board ({board}) is assumed, and no measurement checks it."
    cautions = [caution, *room.diagnostics.get("cautions", ())]
    return replace(
        room,
        structure=room.structure | {"latent": True},
        draws=room.draws | added,
        units=room.units | {name: unit_of(name) for name in added},
        provenance=room.provenance | {"assumed_part": board},
        # The scores are those of the room without the board.
        diagnostics=room.diagnostics | {"held_out": {}, "replay": None, "cautions": cautions},
    )


def _material(pcm: Any) -> tuple[Any, dict[str, float]]:
    """The shape and the parameters that a name, or a curve of (°C, melt fraction) pairs, stands for."""
    if isinstance(pcm, str):
        require_known("PCM", pcm, among=PCMS)
        return RAMP, PCMS[pcm]
    try:
        temps, fractions = np.array(pcm, dtype=float, ndmin=2).T
    except (TypeError, ValueError):
        raise InputError(f"pcm must be a name, or pairs of °C and melt fraction, not {pcm!r:.80}.") from None
    if not 2 <= len(temps) <= MOST_KNOTS:
        raise InputError(f"The curve in pcm needs 2 to {MOST_KNOTS} points, not {len(temps)}.")
    if not (np.isfinite(temps).all() and (np.diff(temps) > 0).all()):
        raise InputError(f"The temperatures in pcm must rise, but are {temps.tolist()}.")
    if not (fractions[0] == 0 and fractions[-1] == 1 and (np.diff(fractions) >= 0).all()):
        raise InputError(f"The melt fractions in pcm must rise from 0 to 1, but are {fractions.tolist()}.")
    middle, span_k = float(np.interp(0.5, fractions, temps)), float(np.ptp(temps))
    shape = np.column_stack([(temps - middle) / span_k, fractions]).tolist()
    return shape, {"melt_temp": middle, "melt_range_k": span_k}
