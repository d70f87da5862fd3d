"""A calibrated model, and the folder that stores it: `model.json` and `draws.npz`."""

import json
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from thermogym.errors import InputError, blamed_on, require_known, unknown_name
from thermogym.outputs import StrPath, restore
from thermogym.plant import find_plant, registered_plants
from thermogym.records import ForecastRange, ModelRecord, read_record

FORMAT_VERSION = 2
# By the end of a parameter's name.
_POSITIVE = ("_j_per_k", "_j_per_m3_k", "_w_per_m_k", "side_w_per_m2_k", "_air_kg", "_memory_s", "_span_k", "_cop")
_NOT_NEGATIVE: tuple[str, ...] = (
    "_w_per_k",
    "_w_per_m2_k",
    "_j_per_m3",
    "_kg_s",
    "_range_k",
    "_sd_w",
    "_noise_k",
    "_noise_w",
)
_NOT_NEGATIVE += ("cooling_w", "heating_w")
_UNITS = {
    **{"_w_per_m2_k": "W/(m²·K)", "_w_per_m_k": "W/(m·K)", "_j_per_m3_k": "J/(m³·K)", "_j_per_m3": "J/m³", "_kg": "kg"},
    **{"_w_per_k": "W/K", "_j_per_k": "J/K", "_per_k": "1/K", "_kg_s": "kg/s", "_m2": "m²"},
    **{"_temp": "°C", "_k": "K", "_w": "W", "_s": "s"},
}


@dataclass(frozen=True, eq=False)
class Model:
    """Posterior draws of a plant's parameters, with what its log showed of the task.

    Every parameter has one value per draw, and its name ends in its unit. See docs/formats.md for the other fields.
    """

    plant: str
    structure: dict[str, Any]
    draws: dict[str, np.ndarray] = field(repr=False)
    task: dict[str, Any] = field(repr=False)
    data_range: dict[str, Any] = field(repr=False)
    units: dict[str, str] = field(repr=False)
    provenance: dict[str, Any] = field(repr=False)
    diagnostics: dict[str, Any] = field(repr=False)

    @property
    def draw_count(self) -> int:
        return len(next(iter(self.draws.values())))

    @property
    def task_type(self) -> Any:
        return find_plant(self.plant).load("task")

    @property
    def equations(self) -> Any:
        """The equations that `structure` names, with its options."""
        structures = self.task_type.structures
        require_known(f"{self.plant} structure", self.structure["name"], among=structures)
        return msgspec.convert(self.structure, structures[self.structure["name"]])

    @property
    def source(self) -> str:
        """What it was fitted to, in a word or two."""
        if self.provenance.get("catalogue"):
            return "catalogue"
        if self.provenance["simulated"]:
            return "simulated log"
        if "assumed_part" in self.provenance:
            return "log, in part"
        return "no log" if self.provenance.get("rows") == 0 else "measured log"

    def write(self, folder: Path) -> None:
        """Write both files into a folder that exists."""
        described = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "draws"}
        text = json.dumps({"format_version": FORMAT_VERSION, **described}, indent=1, allow_nan=False)
        (folder / "model.json").write_text(text + "\n", encoding="utf-8")
        np.savez_compressed(folder / "draws.npz", allow_pickle=False, **self.draws)


ModelSource = Model | StrPath


def unit_of(name: str) -> str:
    """A parameter's unit, from the end of its name.

    >>> unit_of("fresh_wall_w_per_k"), unit_of("nominal_cop")
    ('W/K', '1')
    """
    return next((unit for end, unit in _UNITS.items() if name.endswith(end)), "1")


def load_model(source: ModelSource, plant: str | None = None) -> Model:
    """Open a shipped model by name, or a folder written by `fit`. `PLANT/NAME` settles a name that plants share."""
    if not isinstance(source, Model | str | PathLike):
        raise InputError(f"model must be a name, a folder or what load_model returns, not {source!r:.60}.")
    found = source if isinstance(source, Model) else _find(source, plant)
    model = found if isinstance(found, Model) else _read(found)
    if model is source:
        _check_values(model.draws)
    if plant not in (None, model.plant):
        raise InputError(f"{source} is a {model.plant} model, but a {plant} model is needed here.")
    return with_scales(model)


def with_scales(model: Model) -> Model:
    """A model keeps the sizes by which its task measures it, so that a changed copy is scored as the original is."""
    return model if "typical_power_w" in model.task else replace(model, task=model.task | model.task_type.scales(model))


def check_model(model: Model) -> None:
    """Raise an error unless its entries have their types, and its equations take a step with every draw."""
    _check_entries(model)
    model.task_type.try_out(with_scales(model))


def _find(source: StrPath, plant: str | None) -> Path | Model:
    restore(source)
    # A user's own folder wins over a shipped name: `fit --out NAME`, then `--model NAME`, means theirs.
    if (Path(source) / "model.json").exists():
        return Path(source)
    plants = [find_plant(plant)] if plant else registered_plants().values()
    shipped = {(each.name, name): model for each in plants for name, model in each.models.items()}
    matches = [names for names in shipped if source in (names[1], "/".join(names))]
    if len(matches) > 1:
        choices = " or ".join(sorted(map("/".join, matches)))
        raise InputError(f"Several plants have a model called {source!r}. Say {choices}.")
    if matches:
        return shipped[matches[0]]
    if Path(source).exists():
        raise InputError(f"{source} is not a model folder: it has no model.json. `thermogym fit` writes one.")
    raise unknown_name("model or model folder", str(source), sorted({name for _, name in shipped}))


def _read(folder: Path) -> Model:
    description, arrays, remedy = folder / "model.json", folder / "draws.npz", "Restore it, or fit the model again."
    described = read_record(description, "model", FORMAT_VERSION, ModelRecord, remedy)
    plant = find_plant(described["plant"])
    with blamed_on(description, remedy):
        if described["format_version"] == 1:
            _migrate_from_1(described)
        model = Model(draws={}, **{name: described[name] for name in ModelRecord.__annotations__})
        _check_entries(model)
    with blamed_on(arrays, remedy), arrays.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        model.draws.update({name: stored[name].astype(float, casting="same_kind") for name in stored.files})
        _check_draws(model)
    if folder not in plant.models.values():
        with blamed_on(f"The model in {folder}", remedy):
            check_model(model)
    return model


def _check_entries(model: Model) -> None:
    records = {"task": model.task_type.record_type, "structure": type(model.equations)}
    if "level_scales" in model.data_range:
        records["data_range"] = ForecastRange
    msgspec.convert(vars(model), msgspec.defstruct("Entries", list(records.items())))


def _check_draws(model: Model) -> None:
    if odd := sorted(set(model.units) ^ set(model.draws)):
        raise InputError(f"it and model.json disagree about {', '.join(odd[:3])}")
    _check_values(model.draws)


def _check_values(draws: dict[str, Any]) -> None:
    if len({np.shape(values) for values in draws.values()}) != 1:
        raise InputError("its parameters differ in their number of draws")
    for name, values in draws.items():
        if np.ndim(values) != 1 or not len(values) or not np.isfinite(values).all():
            raise InputError(f"the draws of {name} are not a row of finite numbers")
        check_parameter(name, np.asarray(values), "each draw of ")


def check_parameter(name: str, values: np.ndarray, which: str = "") -> None:
    if name.endswith(_POSITIVE) and values.min() <= 0:
        raise InputError(f"{which}{name} must be above 0, not {values.min():g}")
    if name.endswith(_NOT_NEGATIVE) and not name.endswith("_power_w_per_k") and values.min() < 0:
        raise InputError(f"{which}{name} must be 0 or more, not {values.min():g}")


def _migrate_from_1(described: dict[str, Any]) -> None:
    """Format 1 showed its clock only in its spans, and its defrosts lasted whole steps."""
    if spans := described["data_range"].get("spans"):
        stamps = [stamp for span in spans for stamp in span]
        in_utc, elapsed = all(stamp.endswith("+00:00") for stamp in stamps), stamps[0].startswith("1970")
        described["data_range"]["clock"] = "UTC" if in_utc else "elapsed" if elapsed else "local"
    if described["task"].get("defrost"):
        described["task"]["defrost_in_whole_steps"] = True
