"""The folder that `bench` writes, and opening one from this release or an earlier one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from thermogym.bench.fleet.report import write_fleet_report
from thermogym.bench.fleet.results import FleetResults
from thermogym.bench.reporting.report import write_report
from thermogym.bench.results import METERED, SETTLED, Results, ResultsByScenario
from thermogym.bench.running.jobs import versions
from thermogym.data.csv_out import write_csv
from thermogym.errors import InputError, blamed_on
from thermogym.outputs import StrPath, restore
from thermogym.records import read_record

FORMAT_VERSION = 2
TABLES = {"episodes": "results.csv", "summary": "summary.csv", "trajectories": "trajectories.csv"}


class ResultsRecord(msgspec.Struct):
    """`results.json`. With a list of scenarios, `agents`, `failures` and `cpu_time` have an entry for each."""

    format_version: int
    env: str
    model: str
    fitted_to: str
    power: str
    scenario: str | list[str]
    keywords: dict[str, Any]
    seeds: dict[str, int]
    agents: dict[str, str | dict[str, str]]
    failures: dict[str, str | dict[str, str]]
    cpu_time: dict[str, dict[str, float | dict[str, float]]]
    command: str | None
    versions: dict[str, str]
    design_model: str | None = None
    wrappers: list[str] = []


@dataclass(frozen=True, eq=False, repr=False)
class StoredResults:
    """`results.json` as `about`, and `results.csv`, `summary.csv` and any `trajectories.csv` as tables."""

    about: dict[str, Any]
    episodes: pd.DataFrame
    summary: pd.DataFrame
    trajectories: pd.DataFrame | None = None


def write_results(results: Results | ResultsByScenario, folder: Path, trajectories: bool = False) -> None:
    """Write the tables, `results.json` and the report into a folder that exists."""
    for part, file in TABLES.items():
        if trajectories or part != "trajectories":
            write_csv(getattr(results, part), folder / file)
    found = [results] if isinstance(results, Results) else list(results.values())
    records = {each.scenario: _record(each) for each in found}
    record = records[found[0].scenario]
    if isinstance(results, ResultsByScenario):
        for part in ("agents", "failures", "cpu_time"):
            setattr(record, part, {scenario: getattr(each, part) for scenario, each in records.items()})
        record.scenario = list(records)
    (folder / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n")
    if isinstance(found[0], FleetResults):
        write_fleet_report(found, folder)
    else:
        write_report(found, folder / "report.html")


def load_results(folder: StrPath) -> StoredResults:
    """Open the results of `bench`. Those of an earlier release come with today's column names.

    Args:
        folder: The folder that `bench` wrote.
    """
    restore(folder)
    description, remedy = Path(folder, "results.json"), "Restore it, or run the benchmark again."
    if not description.exists():
        raise InputError(f"{folder} is not a results folder: it has no results.json. `thermogym bench` writes one.")
    about = read_record(description, "results", FORMAT_VERSION, ResultsRecord, remedy)
    tables, labels = {}, dict.fromkeys(("env", "scenario", "agent"), str)
    for part, name in TABLES.items():
        if (file := Path(folder, name)).exists() or part != "trajectories":
            with blamed_on(file, remedy):
                table = pd.read_csv(file, dtype=labels, keep_default_na=False, na_values=[""])
                # Without the mark that keeps a spreadsheet from running a label.
                table = table.replace(
                    {label: {r"^'(?=\s*[=+@-])": ""} for label in labels if label in table}, regex=True
                )
                tables[part] = _migrated_from_1(table) if about["format_version"] == 1 else table
    return StoredResults(about, **tables)


def _record(results: Results) -> ResultsRecord:
    entries = results.entries
    return ResultsRecord(
        format_version=FORMAT_VERSION,
        env=results.task.env_id,
        model=results.model,
        fitted_to=results.task.model.source,
        power=results.task.model.task["power"],
        scenario=results.scenario,
        keywords=results.keywords,
        seeds={"first": results.seeds[0], "last": results.seeds[-1]},
        agents={name: entry.description for name, entry in entries.items()},
        failures=dict(results.failures),
        cpu_time={n: {"decision_ms": results.decision_ms(n), "setup_s": entries[n].setup_s} for n in results.rollouts},
        command=results.command,
        versions=versions(),
        design_model=results.design_model,
        wrappers=[name for name, _ in results.wrappers],
    )


def _migrated_from_1(table: pd.DataFrame) -> pd.DataFrame:
    """Its figures included the settlement. The metered energy follows, but the metered cost and CO₂ weren't kept."""
    names = dict(zip(METERED, SETTLED, strict=True))
    if "score" in table:
        return table.replace({"score": names})
    table = table.rename(columns=names)
    return table.assign(energy_kwh=(table["settled_energy_kwh"] - table["settlement_kwh"]).clip(lower=0))
