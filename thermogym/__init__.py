"""From a measured log to a calibrated Gymnasium environment and a controller comparison."""

from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from thermogym.errors import ThermogymError
from thermogym.plant import Plant, register, registered_plants
from thermogym.plants import dx, fridge, room
from thermogym.version import __version__

__all__ = ["Plant", "ThermogymError", "__version__", "register", "registered_plants"]

_SUBPACKAGES = ("agents", "bench", "calibration", "data", "envs", "model_zoo", "physics", "report", "tasks", "testing")
# Public names, and the module that each is imported from on first use.
_EXPORTS = {
    "Series": "data.series",
    "read_series": "data.series_files",
    "read_weather": "data.outdoors.files",
    "ReadOptions": "data.options",
    "read_log": "data.logs.log",
    "fit": "calibration.fitting",
    "predict": "calibration.prediction",
    "Model": "model",
    "load_model": "model",
    "assumed_model": "assumed",
    "suite": "bench.suite.tasks",
    "as_safety_env": "envs.safety",
    "MinariSteps": "envs.minari_steps",
    **dict.fromkeys(("make_fleet", "make_parallel"), "fleet.making"),
    **dict.fromkeys(("make_jax", "make_gymnax", "make_sb3"), "envs.making"),
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"thermogym.{name}")
    if name in _EXPORTS:
        return resolve_name(f"thermogym.{_EXPORTS[name]}:{name}")
    raise AttributeError(f"module 'thermogym' has no attribute {name!r}")


for _package in (fridge, room, dx):
    register(_package.PLANT)
registered_plants()
