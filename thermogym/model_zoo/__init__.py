"""Calibration, prediction and saved models."""

import importlib
from typing import Any

# Imported on first use, so that loading a saved model needs neither JAX nor pandas.
_EXPORTS = {
    "FitRejected": "fitting",
    "cooling_hours": "room.study",
    "forest_forecast": "fridge.study_learners",
    "free_run": "room.exposure",
    "load_smrnn": "room.smrnn",
    "simulate_dx": "dx.simulate",
    "paper_dx_model": "dx.paper_model",
    "preset_room": "room.presets",
    "simulate_specimen": "room.specimens",
    "simulate_household": "fridge.simulate",
    "study": "studies",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
