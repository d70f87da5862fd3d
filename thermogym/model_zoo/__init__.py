"""Calibration, prediction and saved models."""

import importlib
from typing import Any

# Imported on first use, so that loading a saved model needs neither JAX nor pandas.
_EXPORTS = {
    "FitRejected": "fitting",
    "forest_forecast": "fridge.study_learners",
    "simulate_dx": "dx.simulate",
    "paper_dx_model": "dx.paper_model",
    "simulate_household": "fridge.simulate",
    "study": "studies",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_EXPORTS[name]}"), name)
