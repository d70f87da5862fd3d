"""A calibrated model, and the folder that stores it: `model.json` and `draws.npz`."""

import json
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thermogym.errors import InputError, blamed_on, check_format, unknown_name
from thermogym.outputs import StrPath, restore

FORMAT_VERSION = 2
SHIPPED = Path(__file__).parent / "shipped"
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
    def source(self) -> str:
        """What it was fitted to, in two words."""
        if self.provenance["simulated"]:
            return "simulated log"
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


def shipped_models(plant: str = "*") -> list[str]:
    return sorted({file.parent.name for file in SHIPPED.glob(f"{plant}/*/model.json")})


def load_model(source: ModelSource, plant: str | None = None) -> Model:
    """Open a shipped model by name, or a folder written by `fit`. `PLANT/NAME` settles a name that plants share."""
    from thermogym.scales import with_scales

    if not isinstance(source, Model | str | PathLike):
        raise InputError(f"model must be a name, a folder or what load_model returns, not {source!r:.60}.")
    model = source if isinstance(source, Model) else _read(_find(source, plant))
    if plant not in (None, model.plant):
        raise InputError(f"{source} is a {model.plant} model, but a {plant} model is needed here.")
    return with_scales(model)


def _find(source: StrPath, plant: str | None) -> Path:
    restore(source)
    # A user's own folder wins over a shipped name: `fit --out cold-room`, then `--model cold-room`, means theirs.
    if (Path(source) / "model.json").exists():
        return Path(source)
    shipped = [file.parent for file in sorted(SHIPPED.glob(f"{plant or '*'}/*/model.json"))]
    matches = [folder for folder in shipped if source in (folder.name, f"{folder.parent.name}/{folder.name}")]
    if len(matches) > 1:
        choices = " or ".join(f"{folder.parent.name}/{folder.name}" for folder in matches)
        raise InputError(f"Several plants have a model called {source!r}. Say {choices}.")
    if matches:
        return matches[0]
    if Path(source).exists():
        raise InputError(f"{source} is not a model folder: it has no model.json. `thermogym fit` writes one.")
    raise unknown_name("model or model folder", str(source), shipped_models(plant or "*"))


def _read(folder: Path) -> Model:
    from thermogym.model_checks import check_description, check_draws, check_equations

    description, arrays, remedy = folder / "model.json", folder / "draws.npz", "Restore it, or fit the model again."
    with blamed_on(description, remedy):
        described = json.loads(description.read_text(encoding="utf-8-sig"))
        check_format(folder, "model", described["format_version"], FORMAT_VERSION)
        check_description(described)
        if described["format_version"] == 1:
            _migrate_from_1(described)
    with blamed_on(arrays, remedy), arrays.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        draws = {name: stored[name].astype(float, casting="same_kind") for name in stored.files}
        check_draws(draws, described["units"])
    model = Model(draws=draws, **{item.name: described[item.name] for item in fields(Model) if item.name != "draws"})
    if SHIPPED not in folder.parents:
        with blamed_on(f"The model in {folder}", remedy):
            check_equations(model)
    return model


def _migrate_from_1(described: dict[str, Any]) -> None:
    """Format 1 showed its clock only in its spans, and its defrosts lasted whole steps."""
    if spans := described["data_range"].get("spans"):
        stamps = [stamp for span in spans for stamp in span]
        in_utc, elapsed = all(stamp.endswith("+00:00") for stamp in stamps), stamps[0].startswith("1970")
        described["data_range"]["clock"] = "UTC" if in_utc else "elapsed" if elapsed else "local"
    if described["task"].get("defrost"):
        described["task"]["defrost_in_whole_steps"] = True
