"""A source paper's analysis, run on the user's log, and what the plants' studies share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from thermogym.data.csv_out import write_csv
from thermogym.data.logs.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, whole_number
from thermogym.options import chosen_options
from thermogym.outputs import StrPath, check_folder, new_folder, one_run_at_a_time, paths_among
from thermogym.plant import find_plant
from thermogym.report.page import Page


@dataclass(frozen=True, eq=False)
class Study:
    """What a study found.

    Attributes:
        summary: The answer in one sentence, then the main evidence.
        cautions: What limits the findings on this log.
        tables: The results by name. Each is also saved as NAME.csv.
        template: A Jinja file with the study's own sections of its report, as for `Page.include`.
        values: What the template may use besides `tables` and `options`.
        write_more: Writes any other files into the study's folder.
    """

    summary: list[str]
    cautions: list[str]
    tables: dict[str, pd.DataFrame] = field(repr=False)
    template: Path = field(repr=False)
    values: dict[str, Any] = field(default_factory=dict, repr=False)
    write_more: Callable[[Path], None] = field(default=lambda folder: None, repr=False)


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
    """Run the analysis of a plant's source paper on a log, and set the result beside the published one.

    Args:
        plant: The name of a plant that has a study.
        logs: Files or DataFrames, as for `read_log`.
        out: The folder for `report.html` and a CSV file for each table.
        options: How to read the logs.
        note: A notice to head the report, say to mark the log as simulated.
        seed: Fixes the study's random draws and splits.
        force: Replace `out` even if it holds other work.
        progress: Show progress bars in a terminal.
        **settings: The plant's own options, which `thermogym study PLANT --help` lists.
    """
    known = find_plant(plant)
    run, chosen = known.load("study"), chosen_options(known.load("study_options"), settings)
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    check_folder(out, "study", force, keep=paths_among(logs))
    with naming_files(read_log(logs, plant, options)) as log:
        found: Study = run(log, chosen, seed, progress)
    page = Page(f"Study: {known.name}", found.summary[0])
    for text in filter(None, (note, *found.cautions)):
        page.notice(text)
    page.items(found.summary[1:])
    page.include(found.template, **found.values | {"tables": found.tables, "options": chosen})
    page.heading("What was read")
    page.code(log.describe())
    with new_folder(out, "study", force) as folder:
        page.write(folder / "report.html")
        for name, table in found.tables.items():
            write_csv(table, folder / f"{name}.csv")
        found.write_more(folder)
    return found


@contextmanager
def naming_files(log: Log) -> Iterator[Log]:
    """Put the log's file names in front of any complaint about it."""
    try:
        yield log
    except InputError as error:
        raise InputError(f"{', '.join(log.names)}: {error}") from error


def readings_at(at_s: np.ndarray, row_s: np.ndarray, values: pd.Series, widest_s: float) -> np.ndarray:
    """Interpolate a column between its readings, but never across more than `widest_s`.

    >>> readings_at(np.array([5, 20, 40]), np.array([0, 10, 20, 40]), pd.Series([1, 2, None, 3]), 15).tolist()
    [1.5, nan, 3.0]
    """
    read_s = row_s[values.notna()]
    before = np.append(-np.inf, read_s)[np.searchsorted(read_s, at_s + 1e-3)]
    after = np.append(read_s, np.inf)[np.searchsorted(read_s, at_s - 1e-3)]
    between = np.interp(at_s, read_s, values.dropna()) if len(read_s) else np.nan
    return np.where(after - before <= widest_s, between, np.nan)


def r_squared(observed: Any, predicted: Any) -> float:
    """The coefficient of determination, or NaN for readings that don't vary."""
    return float(r2_score(observed, predicted)) if np.ptp(observed) > 1e-9 else np.nan
