"""The smRNN of Materials 17(9), 2108 (2024) on NumPy: a tanh network per series, its spike module, and its files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from thermogym.errors import blamed_on
from thermogym.physics.values import Positive
from thermogym.plants.room.physics.comfort import discomfort_index
from thermogym.records import read_record

FORMAT_VERSION = 1
HOT_TEMP, INDEX_THRESHOLD = 28.0, 2.0
# The axes of each array: series and hidden units.
_AXES = {"mean": "s", "sd": "s", "wxh": "sh", "whh": "shh", "bh": "sh", "why": "sh", "by": "s"}


def index_gap(outdoor_temp: Any, outdoor_rh: Any, indoor_temp: Any) -> Any:
    """The paper's D (Eqs. 2–3): the discomfort index outdoors less that indoors, both at the outdoor humidity.

    >>> round(index_gap(32.0, 60.0, 30.0), 2)
    1.56
    """
    return discomfort_index(outdoor_temp, outdoor_rh) - discomfort_index(indoor_temp, outdoor_rh)


def spikes(temp: Any, gap: Any, hot_temp: Any = HOT_TEMP, index_threshold: Any = INDEX_THRESHOLD) -> tuple[Any, Any]:
    """The spike module: whether the temperature, and whether the index, asks for cooling. Either one runs it.

    >>> spikes(28.0, 2.0), spikes(27.9, 2.1)
    ((True, True), (False, False))
    """
    return temp >= hot_temp, gap <= index_threshold


class SmRNNRecord(TypedDict):
    """`smrnn.json`."""

    series: list[str]
    step_s: Positive
    training: dict[str, Any]


@dataclass(frozen=True, eq=False)
class SmRNN:
    """One univariate network for each of `series`, side by side, that predicts the reading `step_s` later.

    z = (y − mean) / sd;  h = tanh(wxh·z + whh·h + bh);  next y = mean + sd·(why·h + by)
    """

    series: tuple[str, ...]
    step_s: float
    arrays: dict[str, np.ndarray]
    training: dict[str, Any]

    @property
    def hidden_size(self) -> int:
        return self.arrays["bh"].shape[-1]

    def only(self, *series: str) -> "SmRNN":
        rows = [self.series.index(name) for name in series]
        return SmRNN(series, self.step_s, {name: array[rows] for name, array in self.arrays.items()}, self.training)

    def step(self, readings: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next readings [..., series] and hidden state [..., series, hidden], which starts at zero."""
        given = self.arrays
        z = (readings - given["mean"]) / given["sd"]
        hidden = np.tanh(given["wxh"] * z[..., None] + (given["whh"] @ hidden[..., None])[..., 0] + given["bh"])
        return given["mean"] + given["sd"] * ((given["why"] * hidden).sum(axis=-1) + given["by"]), hidden

    def follow(self, readings: np.ndarray, fresh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`step` after each of the readings [time, series]. The state is zeroed where a `fresh` stretch starts."""
        following, states = np.empty(readings.shape), np.zeros((*readings.shape, self.hidden_size))
        for row, reading in enumerate(readings):
            following[row], states[row] = self.step(reading, states[row - 1] * (not fresh[row]))
        return following, states

    def write(self, folder: Path) -> None:
        """Write `smrnn.json` and `smrnn.npz` into a folder that exists."""
        described = {"format_version": FORMAT_VERSION, "series": self.series, "step_s": self.step_s}
        text = json.dumps(described | {"training": self.training}, indent=1)
        (folder / "smrnn.json").write_text(text + "\n", encoding="utf-8")
        np.savez_compressed(folder / "smrnn.npz", allow_pickle=False, **self.arrays)


def load_smrnn(folder: str | Path) -> SmRNN:
    """The networks that `thermogym study room` saved in this folder."""
    description, file = Path(folder, "smrnn.json"), Path(folder, "smrnn.npz")
    remedy = "`thermogym study room` trains an smRNN."
    described = read_record(description, "smRNN", FORMAT_VERSION, SmRNNRecord, remedy)
    with blamed_on(file, remedy), file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
        arrays = {name: stored[name].astype(float) for name in _AXES}
        sizes = {"s": len(described["series"]), "h": arrays["bh"].shape[-1]}
        for name, axes in _AXES.items():
            if arrays[name].shape != tuple(sizes[axis] for axis in axes) or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} has the wrong shape, or is not finite")
        if arrays["sd"].min() <= 0:
            raise ValueError("sd must be positive")
    return SmRNN(tuple(described["series"]), float(described["step_s"]), arrays, described["training"])
