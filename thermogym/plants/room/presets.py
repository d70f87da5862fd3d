"""Rooms and specimens that rest on drawings and assumed ranges, not on a log. See model_zoo/rooms.md."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

from thermogym.assumed import assumed_model
from thermogym.errors import require_known
from thermogym.model import Model, with_scales
from thermogym.plants.room.materials import PCMS, changed
from thermogym.plants.room.physics.layered import Element, LayeredRoom, Patch
from thermogym.plants.room.physics.wall import Layer

COMPASS = {"north": 0.0, "east": 90.0, "south": 180.0, "west": 270.0}
TASK = {
    "step_s": 600,
    "min_on_s": 600,
    "min_off_s": 600,
    "controls": [{"name": "cooling", "range": [0.2, 1.0], "drives": {"cooling": 1.0}}],
}
ASSUMED = "The draws are no posterior: draw 0 holds the central values, and the others vary them over assumed ranges."
PAPER = "After Materials 17(9), 2108 (2024), which gives the mix and the melting point. The rest is assumed."
LIBRARY = "The board follows one in slPCMlib (Barz, Bres and Emhofer, 2022, DOI 10.3384/ecp19363), but melts higher."

CONCRETE = {
    "melt_temp": 47.0,
    "melt_range_k": 4.0,
    "latent_j_per_m3": 0.0,
    "capacity_j_per_m3_k": 2.05e6,
    "conductivity_w_per_m_k": 1.8,
}
PARAFFIN = {"latent_j_per_m3": 12e6}
EMPTY = {
    "absorptance": 0.65,
    "outside_w_per_m2_k": 20.0,
    "inside_w_per_m2_k": 7.0,
    "window_w_per_m2_k": 2.8,
    "window_gain": 0.5,
    **dict.fromkeys(("leak_kg_s", "gain_w", "people_w", "people_kg_s", "cooling_w"), 0.0),
    "moist_air_kg": 250.0,  # five times the air itself, as the contents take up water too
    "rated_cop": 3.3,
    "indoor_temp_noise_k": 0.1,
}
LIVED_IN = EMPTY | {"leak_kg_s": 0.007, "gain_w": 80.0, "people_w": 220.0, "people_kg_s": 3e-5}
SPREAD = {
    "melt_range_k": 0.2,
    "latent_j_per_m3": 0.15,
    "capacity_j_per_m3_k": 0.1,
    "conductivity_w_per_m_k": 0.15,
    "absorptance": 0.15,
    "outside_w_per_m2_k": 0.2,
    "inside_w_per_m2_k": 0.2,
    "window_gain": 0.15,
    "air_j_per_k": 0.25,
    "leak_kg_s": 0.4,
    "people_w": 0.25,
    "cooling_w": 0.05,
    "rated_cop": 0.1,
}
"""Each draw lies within this share of the central value."""
MELT_SPREAD_K = 0.5


class Preset(NamedTuple):
    room: LayeredRoom
    params: dict[str, float]
    credit: str


def _walls(north_south_m2: float, east_west_m2: float, glass_m2: float = 0.0) -> tuple[Patch, ...]:
    areas_m2 = (north_south_m2, east_west_m2, north_south_m2 - glass_m2, east_west_m2)
    return tuple(Patch(area_m2, 90.0, azimuth) for area_m2, azimuth in zip(areas_m2, COMPASS.values(), strict=True))


def _board_room() -> Preset:
    shell = Element(
        "shell", (*_walls(10.8, 10.8, 3.0), Patch(16.0, 0.0)), (Layer(0.08, 0, 0.04), Layer(0.015, 2)), sun_share=0.5
    )
    floor = Element("floor", (Patch(16.0, 180.0),), (Layer(0.025, 1, 0.14, 0.78e6),), sun_share=0.5, exposed=False)
    params = LIVED_IN | PCMS["smartboard-21"] | {"melt_temp": 26.0, "air_j_per_k": 0.5e6, "cooling_w": 2500.0}
    return Preset(LayeredRoom((shell, floor), (Patch(3.0, 90.0),)), params, LIBRARY)


def _concrete_room(material: dict[str, float]) -> Preset:
    shell = Element("shell", (*_walls(10.8, 10.8), Patch(16.0, 0.0)), (Layer(0.15, 4),))
    return Preset(LayeredRoom((shell,)), LIVED_IN | material | {"air_j_per_k": 1e6, "cooling_w": 6500.0}, PAPER)


def _specimen(material: dict[str, float]) -> Preset:
    """Each face has cells of its own, as only the sunniest reach 47 °C."""
    patches = dict(zip(COMPASS, _walls(0.25, 0.25), strict=True)) | {"top": Patch(0.25, 0.0)}
    faces = tuple(Element(name, (patch,), (Layer(0.2, 4),)) for name, patch in patches.items())
    params = EMPTY | material | {"outside_w_per_m2_k": 15.0, "air_j_per_k": 150.0, "moist_air_kg": 0.15}
    return Preset(LayeredRoom(faces), params, PAPER)


def _bestest(wall: tuple[Layer, ...], floor: tuple[Layer, ...]) -> Preset:
    """The window's figures follow from its panes. The surface coefficients are those of the other rooms."""
    roof = (Layer(0.019, 1, 0.14, 477e3), Layer(0.1118, 1, 0.04, 10_080.0), Layer(0.01, 1, 0.16, 798e3))
    elements = (
        Element("walls", _walls(21.6, 16.2, 12.0), (Layer(0.009, 1, 0.14, 477e3), *wall), sun_share=0.2),
        Element("roof", (Patch(48.0, 0.0),), roof, sun_share=0.15),
        # Its underside gets no sun, but behind that much insulation the ground's reflection adds under 5 W.
        Element("floor", (Patch(48.0, 180.0),), floor, sun_share=0.65),
    )
    air_kg = 129.6 * 0.98
    air = {"air_j_per_k": air_kg * 1006, "leak_kg_s": air_kg * 0.5 / 3600, "gain_w": 200.0, "cooling_w": 6000.0}
    params = EMPTY | CONCRETE | air | {"absorptance": 0.6, "window_gain": 0.74}
    return Preset(LayeredRoom(elements, (Patch(12.0, 90.0),)), params, "ASHRAE Standard 140-2020, from BESTEST-GSR.")


PRESETS = {
    "pcm-board": _board_room(),
    "nc": _concrete_room(CONCRETE),
    "ec100": _concrete_room(CONCRETE | PARAFFIN),
    "nc-specimen": _specimen(CONCRETE),
    "ec100-specimen": _specimen(CONCRETE | PARAFFIN),
    "bestest-600": _bestest(
        (Layer(0.066, 1, 0.04, 10_080.0), Layer(0.012, 1, 0.16, 798e3)),
        (Layer(1.003, 0, 0.04), Layer(0.025, 2, 0.14, 780e3)),
    ),
    "bestest-900": _bestest(
        (Layer(0.0615, 1, 0.04, 14e3), Layer(0.1, 4, 0.51, 1.4e6)),
        (Layer(1.007, 0, 0.04), Layer(0.08, 3, 1.13, 1.4e6)),
    ),
}


def preset_room(preset: str, draws: int = 1, seed: int = 0, **changes: Any) -> Model:
    """Build a model for `PCMRoom-v0` from a drawing and assumed ranges.

    Args:
        preset: `pcm-board`, `nc`, `ec100`, `nc-specimen`, `ec100-specimen`, `bestest-600` or `bestest-900`.
        draws: The number of draws. Draw 0 holds the central values.
        seed: Seeds the other draws.
        **changes: As the environment's keyword `room`: a `pcm`, a `grid`, or a parameter such as `melt_temp`.
    """
    require_known("preset", preset, among=PRESETS)
    room, central, credit = PRESETS[preset]
    ranges = {name: [central[name] * (1 - share), central[name] * (1 + share)] for name, share in SPREAD.items()}
    ranges["melt_temp"] = [central["melt_temp"] - MELT_SPREAD_K, central["melt_temp"] + MELT_SPREAD_K]
    structure = {"name": "layered", **json.loads(json.dumps(asdict(room)))}
    model = assumed_model("room", structure, central, ranges, TASK, f"{credit} {ASSUMED}", draws, seed)
    return changed(with_scales(model), changes)
