"""What a stored model must hold, so that a damaged or hand-edited one is refused as it is opened."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from thermogym.errors import InputError, unknown_name
from thermogym.model import Model


# A layout is a type, a `_Number`, a set of allowed words, a list of one layout for any length or of several for that
# length, or a dict of layouts. A key that ends in "?" may be absent, one that ends in "!" may be null, and "*" stands
# for every key.
class _Number(NamedTuple):
    words: str
    least: float


_ANY, _SIZE = _Number("a finite number", -math.inf), _Number("a number, 0 or more", 0.0)
_ABOVE_0 = _Number("a number above 0", math.ulp(0.0))
_PAIR, _PATCH = [_ANY, _ANY], [_ABOVE_0, _ANY, _ANY]
_WAVE = {"mean": _ANY, "daily_swing_k": _SIZE, "peak_hour": _ANY, "day_sd_k": _SIZE}
_CONTROLS = [
    {"name": str, "drives": {"*": _ABOVE_0}, "range": [_SIZE, _ABOVE_0], "min_on_s?": _SIZE, "min_off_s?": _SIZE}
]
_LAYER = {"thickness_m": _ABOVE_0, "cells": _SIZE, "conductivity_w_per_m_k!": _ABOVE_0, "capacity_j_per_m3_k": _SIZE}
_LAYOUT = {
    "plant": str,
    "structure": {"name": str},
    "task": {
        "step_s": _ABOVE_0,
        "min_on_s": _SIZE,
        "min_off_s": _SIZE,
        "typical_power_w?": _SIZE,
        "power": {"measured", "rated", "nominal", "assumed"},
    },
    "units": {"*": str},
    "data_range": {"roles": {"*": dict}},
    "provenance": {"simulated": bool},
    "diagnostics": dict,
}
_TASKS: dict[str, dict[str, Any]] = {
    "fridge": {
        "bands": {"*": _PAIR},
        "controls": _CONTROLS,
        "switching": dict,
        "capacity_w?": _SIZE,
        "episode_days?": _ABOVE_0,
        "ambient": _WAVE,
        "defrost!": {"period_s": _SIZE, "duration_s": _SIZE},
        "doors!": {"per_day": _SIZE, "open_s": _SIZE, "hourly_share": [_SIZE]},
    },
    "room": {"bands?": {"*": _PAIR}, "idle_band?": _PAIR, "controls": _CONTROLS, "outdoor?": _WAVE},
    "dx": {"airflows_m3_s": [_ABOVE_0], "start_lag_s": _SIZE}
    | dict.fromkeys(("rated_capacity_w", "rated_sensible_w", "rated_power_w"), _ABOVE_0),
}
_STRUCTURES: dict[str, dict[str, Any]] = {
    "layered": {"elements": [{"patches": [_PATCH], "layers": [_LAYER], "sun_share": _SIZE}], "windows": [_PATCH]},
    "regression": {"centres": {"*": _ANY}, "envelope": {"*": _PAIR}, "steps": {"*": [_ANY]}},
}
_FORECASTING = {
    "roles": {"*": {"mean": _ANY, "sd": _SIZE}},
    "spans?": [[str, str]],
    "level_scales": {"*": _ANY},
    "usual_inputs": {"*": _ANY},
    "step_s": _ABOVE_0,
    "reading_delay_s?": _SIZE,
    "band_scales": {"*": [_SIZE, _SIZE]},
}
_NOUNS = {str: "text", bool: "true or false", dict: "an object", list: "a list"}
# By the end of a parameter's name. The first that fits counts.
_SIGNS = {
    ("_power_w_per_k",): _ANY,
    ("_j_per_k", "_j_per_m3_k", "_w_per_m_k", "side_w_per_m2_k", "_air_kg", "_memory_s", "_span_k", "_cop"): _ABOVE_0,
    ("_w_per_k", "_w_per_m2_k", "_j_per_m3", "_kg_s", "_range_k", "_sd_w", "_noise_k", "_noise_w"): _SIZE,
    ("cooling_w", "heating_w"): _SIZE,
}


def check_description(described: Any) -> None:
    _check(described, _LAYOUT, "")
    _check(described["task"], _TASKS.get(described["plant"], {}), "task")
    _check(described["structure"], _STRUCTURES.get(described["structure"]["name"], {}), "structure")
    if "level_scales" in described["data_range"]:
        _check(described["data_range"], _FORECASTING, "data_range")


def check_draws(draws: Mapping[str, np.ndarray], units: Mapping[str, str]) -> None:
    if odd := sorted(set(units) ^ set(draws)):
        raise InputError(f"it and model.json disagree about {', '.join(odd[:3])}")
    if len({values.shape for values in draws.values()}) != 1:
        raise InputError("its parameters differ in their number of draws")
    for name, values in draws.items():
        if values.ndim != 1 or not values.size or not np.isfinite(values).all():
            raise InputError(f"the draws of {name} are not a row of finite numbers")
        sign = next((sign for ends, sign in _SIGNS.items() if name.endswith(ends)), _ANY)
        _check(values.min().item(), sign, f"each draw of {name}")


def check_equations(model: Model) -> None:
    """Take a step with every draw: the structure, the parameters and the controls must fit together."""
    trials = {"fridge": _try_fridge, "room": _try_room, "dx": _try_dx}
    if model.plant not in trials:
        raise unknown_name("plant", model.plant, trials)
    with np.errstate(all="ignore"):
        for name, values in trials[model.plant](model).items():
            if not np.isfinite(values).all():
                raise InputError(f"its parameters give no finite {name}")


def _try_fridge(model: Model) -> dict[str, Any]:
    from thermogym.plants.fridge.structure import plant_of

    plant = plant_of(model)
    if not any("compressor" in control["drives"] for control in model.task["controls"]):
        raise InputError("no control drives the compressor")
    _check_names("band", model.task["bands"], plant.sensors)
    _check(model.task["bands"], {f"{zone}_temp": _PAIR for zone in plant.compartments}, "task.bands")
    return _try_network(model, plant)


def _try_room(model: Model) -> dict[str, Any]:
    from thermogym.plants.room.structure import plant_of

    plant, given = plant_of(model), _ones()
    if "outdoor" in model.task:
        _check(model.task, {"sun": {"hourly_w_m2": [_SIZE] * 24, "most_w_m2": _SIZE}}, "task")
    if model.structure["name"] != "layered":
        return _try_network(model, plant)
    _check([control["name"] for control in model.task["controls"]], [{"cooling"}], "task.controls")
    after, outputs = plant.step(np, model.draws, plant.start(np, model.draws, 20.0, 50.0, given), given, given, 60.0)
    return after | outputs | {"noise": model.draws["indoor_temp_noise_k"]}


def _try_network(model: Model, plant: Any) -> dict[str, Any]:
    for control in model.task["controls"]:
        _check_names("input", control["drives"] or ["none"], plant.inputs)
    given = _ones()
    after, outputs = plant.step(np, model.draws, plant.start(np, model.draws, given, given), given, given, 60.0)
    others = ("nominal_cop", *(f"{role}_noise_k" for role in plant.sensors))
    return after | outputs | {name: model.draws[name] for name in others}


def _try_dx(model: Model) -> dict[str, Any]:
    from thermogym.plants.dx.structure import RATING_POINT, unit_of_model

    found = unit_of_model(model).performance(np, model.draws, RATING_POINT, max(model.task["airflows_m3_s"]))
    return found | {"nominal_cop": model.draws["nominal_cop"]}


def _ones() -> dict[str, float]:
    return defaultdict(lambda: 1.0)


def _check_names(kind: str, names: Any, known: Any) -> None:
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)


def _check(value: Any, layout: Any, place: str) -> None:
    if isinstance(layout, _Number):
        if type(value) not in (int, float) or not math.isfinite(value) or value < layout.least:
            raise InputError(f"{place} must be {layout.words}, not {value!r:.40}")
        return
    kind: Any = layout if isinstance(layout, type) else str if isinstance(layout, set) else type(layout)
    if not isinstance(value, kind):
        raise InputError(f"{place} must be {_NOUNS[kind]}, not {value!r:.40}")
    if isinstance(layout, set):
        _check_names(place, [value], sorted(layout))
    elif isinstance(layout, list):
        if len(layout) > 1 and len(value) != len(layout):
            raise InputError(f"{place} must have {len(layout)} entries, not {len(value)}")
        for each, inner in zip(value, cycle(layout)):
            _check(each, inner, place)
    elif isinstance(layout, dict):
        for key, inner in (dict.fromkeys(value, layout["*"]) if "*" in layout else layout).items():
            name = key if "*" in layout else key.rstrip("?!")
            if name not in value and not key.endswith("?"):
                raise InputError(f"it has no {f'{place}.{name}'.lstrip('.')}")
            if name in value and not (key.endswith("!") and value[name] is None):
                _check(value[name], inner, f"{place}.{name}".lstrip("."))
