"""A source paper's analysis, run on the user's log."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from thermogym.data.csv_out import write_csv
from thermogym.data.logs.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, unknown_name
from thermogym.outputs import StrPath, check_folder, new_folder, one_run_at_a_time, paths_among
from thermogym.plants.dx.study import analysis as dx_study
from thermogym.plants.dx.study import report as dx_report
from thermogym.plants.fridge.study import analysis as fridge_study
from thermogym.plants.fridge.study import report as fridge_report
from thermogym.plants.room.study import analysis as room_study
from thermogym.plants.room.study import report as room_report
from thermogym.report.page import Page


@dataclass(frozen=True, eq=False)
class Study:
    """What a study found. Each of `tables` is also saved as NAME.csv."""

    summary: list[str]
    cautions: list[str]
    tables: dict[str, pd.DataFrame] = field(repr=False)


class _Outcome(NamedTuple):
    found: Study
    page: Page
    write_more: Callable[[Path], None] | None = None


@one_run_at_a_time
def study(
    plant: str,
    logs: LogSources,
    out: StrPath,
    *,
    options: ReadOptions | None = None,
    note: str = "",
    seed: int = 0,
    force: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Study:
    """Run the analysis of `plant`'s paper, and write `report.html` and a CSV per table into the folder `out`.

    `note` heads the report, say to mark the log as simulated. docs/studies.md lists each plant's `settings`.
    """
    if plant not in _STUDIES:
        raise unknown_name("study", plant, _STUDIES)
    settings_class, run = _STUDIES[plant]
    known = [setting.name for setting in fields(settings_class)]
    if unknown := [name for name in settings if name not in known]:
        raise unknown_name("setting", unknown[0], known)
    if not 0 <= seed < 2**32:
        raise InputError(f"seed must lie from 0 to {2**32 - 1}, not {seed}.")
    chosen = settings_class(**settings)
    check_folder(out, "study", force, keep=paths_among(logs))
    found, page, write_more = run(read_log(logs, plant, options), chosen, note, seed, progress)
    with new_folder(out, "study", force) as folder:
        page.write(folder / "report.html")
        for name, table in found.tables.items():
            write_csv(table, folder / f"{name}.csv")
        if write_more:
            write_more(folder)
    return found


def _fridge(log: Log, settings: fridge_study.Settings, note: str, seed: int, progress: bool) -> _Outcome:
    findings = fridge_study.run_study(log, settings, seed, progress)
    found = Study(fridge_report.summary(findings), fridge_report.cautions(findings), findings.tables)
    return _Outcome(found, fridge_report.study_page(findings, note))


def _dx(log: Log, settings: dx_study.Settings, note: str, seed: int, progress: bool) -> _Outcome:
    findings = dx_study.run_study(log, settings, seed, progress)
    found = Study(dx_report.summary(findings), dx_report.cautions(findings), findings.tables)
    return _Outcome(found, dx_report.study_page(findings, note))


def _room(log: Log, settings: room_study.Settings, note: str, seed: int, progress: bool) -> _Outcome:
    findings = room_study.run_study(log, settings, seed, progress)
    found = Study(room_report.summary(findings), room_report.cautions(findings), findings.tables)
    return _Outcome(found, room_report.study_page(findings, note), findings.network.write)


_STUDIES: dict[str, tuple[type, Callable[..., _Outcome]]] = {
    "fridge": (fridge_study.Settings, _fridge),
    "room": (room_study.Settings, _room),
    "dx": (dx_study.Settings, _dx),
}
