"""The public door to the studies, the simulated logs and the models that rest on no log."""

from pkgutil import resolve_name
from typing import Any

# Imported on first use, so that loading a saved model needs neither JAX nor pandas.
_EXPORTS = {
    "FitRejected": "calibration.fitting",
    "study": "studies",
    "catalogue_unit": "plants.dx.catalogue",
    "compressor_runs": "plants.fridge.fit.thermometer",
    "cooling_hours": "plants.room.study.analysis",
    "forest_forecast": "plants.fridge.study.learners",
    "free_run": "plants.room.exposure",
    "load_smrnn": "plants.room.smrnn",
    "paper_dx_model": "plants.dx.paper_model",
    "preset_room": "plants.room.presets",
    "simulate_dx": "plants.dx.simulate",
    "simulate_household": "plants.fridge.simulate",
    "simulate_specimen": "plants.room.specimens",
    "with_pcm_board": "plants.room.materials",
}


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"thermogym.{_EXPORTS[name]}:{name}")
