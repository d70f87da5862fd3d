"""Open a folder that `bench` wrote, in this release or an earlier one."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from thermogym.bench.results import FORMAT_VERSION
from thermogym.errors import InputError, blamed_on, check_format
from thermogym.outputs import StrPath, restore

# In format 1 these included the settlement.
_SETTLED_NAMES = {name: f"settled_{name}" for name in ("energy_kwh", "cost", "emissions_kg")}
_LABELS = dict.fromkeys(("env", "scenario", "agent"), str)


@dataclass(frozen=True, eq=False)
class StoredResults:
    """`results.json` as `about`, and `results.csv`, `summary.csv` and any `trajectories.csv` as tables."""

    about: dict[str, Any] = field(repr=False)
    episodes: pd.DataFrame = field(repr=False)
    summary: pd.DataFrame = field(repr=False)
    trajectories: pd.DataFrame | None = field(repr=False)


def load_results(folder: StrPath) -> StoredResults:
    """Open the results of `bench`. Those of an earlier release come with today's column names."""
    restore(folder)
    place, remedy = Path(folder), "Restore it, or run the benchmark again."
    if not (place / "results.json").exists():
        raise InputError(f"{folder} is not a results folder: it has no results.json. `thermogym bench` writes one.")
    with blamed_on(place / "results.json", remedy):
        about = json.loads((place / "results.json").read_text(encoding="utf-8-sig"))
        check_format(folder, "results", about["format_version"], FORMAT_VERSION)

    def table(name: str) -> pd.DataFrame:
        with blamed_on(place / name, remedy):
            return pd.read_csv(place / name, dtype=_LABELS, keep_default_na=False, na_values=[""])

    steps = table("trajectories.csv") if (place / "trajectories.csv").exists() else None
    stored = StoredResults(about, table("results.csv"), table("summary.csv"), steps)
    with blamed_on(place, remedy):
        return _migrated_from_1(stored) if about["format_version"] == 1 else stored


def _migrated_from_1(stored: StoredResults) -> StoredResults:
    """The metered energy follows from the settlement. The metered cost and CO₂ weren't kept, so they stay absent."""

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        table = table.rename(columns=_SETTLED_NAMES)
        return table.assign(energy_kwh=(table["settled_energy_kwh"] - table["settlement_kwh"]).clip(lower=0))

    return replace(
        stored,
        episodes=renamed(stored.episodes),
        summary=stored.summary.replace({"score": _SETTLED_NAMES}),
        trajectories=None if stored.trajectories is None else renamed(stored.trajectories),
    )
