"""Rebuild shipped rooms, and the tables in rooms.md, which says where the logs and the assumed figures come from."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from shipping import Recipe, main

from thermogym import ReadOptions
from thermogym.model_zoo import preset_room, with_pcm_board

# One seed, so that draw k of nc and of ec100 differ in latent heat alone.
PRESETS = {name: partial(preset_room, name, 256, seed=0) for name in ("pcm-board", "nc", "ec100")}
HOUSE_COOLING_W, BOARD_M2 = 7000.0, 200.0
HOUSE_CREDIT = (
    "Measured for Ozan Baris Mulayim and Mario Bergés, github.com/INFERLab/Sensors4SingleZoneSystem. "
    "Its cooling capacity, and so its size, is assumed."
)
# The log's thermostat kept it well below the top of its range, at which it would hardly need cooling.
HOUSE_TASK = {"bands": {"indoor_temp": [22, 25]}, "idle_band": [20.3, 26], "power": "assumed"}


def sized(house):
    """A log without watts shows only ratios, so scaling every heat flow and heat capacity changes no temperature."""
    factor = HOUSE_COOLING_W / np.median(house.draws["cooling_w"])
    extensive = [name for name in house.draws if name.endswith(("_w", "_w_per_k", "_j_per_k", "_m2"))]
    return replace(house, draws=house.draws | {name: factor * house.draws[name] for name in extensive})


RECIPES = {
    "house": Recipe("cmu-house", HOUSE_CREDIT, HOUSE_TASK, finish=sized),
    "pcm-house": Recipe(
        "cmu-house",
        f"{HOUSE_CREDIT} So is its PCM board, whose properties are from slPCMlib, DOI 10.3384/ecp19363.",
        HOUSE_TASK,
        finish=lambda house: with_pcm_board(sized(house), BOARD_M2),
    ),
    "office": Recipe(
        "link-office",
        "Published by Zixin Jiang with Jiang and Dong (2024), DOI 10.1016/j.patter.2024.101029.",
        # The hours of its head count, and a band around the 22.5 °C at which it was kept.
        {"occupied_hours": [9, 18], "bands": {"indoor_temp": [21, 24]}, "idle_band": [20, 26], "power": "assumed"},
    ),
    "heat-pump-house": Recipe(
        "purdue-house",
        "Measured at Purdue University's DC House by Aaron Farha and colleagues, github.com/AaronFarha/dchp.",
        fit={"options": ReadOptions(columns={"power": "electricity"})},
    ),
}

if __name__ == "__main__":
    main("room", RECIPES, Path(__file__).with_suffix(".md"), __doc__, PRESETS)
