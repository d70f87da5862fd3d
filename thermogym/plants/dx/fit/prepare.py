"""From a DX log to steady rows with their capacities, for the study, the fit and prediction alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from thermogym.data.logs.log import Log
from thermogym.errors import InputError
from thermogym.plants.dx.fit import measurements
from thermogym.plants.dx.fit.filter_options import FilterSettings
from thermogym.plants.dx.fit.filters import Filter, apply_filters

__all__ = [
    "CONDITIONS",
    "Filter",
    "FilterSettings",
    "Prepared",
    "conditions",
    "days_as_runs",
    "prepare",
    "with_capacities",
]

CONDITIONS = ("indoor_temp", "outdoor_temp", "indoor_humidity_ratio", "airflow", "fan_speed", "stage")
_MOST_LEVELS = 12
_BIN_RATIO = 1.15


@dataclass(frozen=True, eq=False)
class Prepared:
    """A log's rows, and what each filter did to them.

    Attributes:
        rows: Every row of every run, in order: `run` (from 0), `time` if any, and the log's roles. Where the log
            gives them, `airflow`, `indoor_humidity_ratio` and `supply_humidity_ratio` (kg/kg), and `capacity` and
            `sensible` (W). Then `step`, a label for its stage and fan step; `removed_by`, a filter's name; and `kept`.
    """

    rows: pd.DataFrame = field(repr=False)
    filters: list[Filter]

    def table(self) -> pd.DataFrame:
        """A row for each filter, in the order applied."""
        columns = ("name", "rule", "source", "removed", "skipped")
        table = pd.DataFrame([{name: getattr(found, name) for name in columns} for found in self.filters])
        return table.assign(left=len(self.rows) - table["removed"].cumsum())

    def describe(self) -> str:
        lines = [f"Filters kept {self.rows['kept'].sum():,} of {len(self.rows):,} rows:"]
        for found in self.filters:
            outcome = f"skipped: {found.skipped}" if found.skipped else f"{found.removed:,} removed; kept: {found.rule}"
            lines.append(f"  {found.name:<25} {outcome}")
        return "\n".join(lines)


def conditions(run: pd.DataFrame, settings: FilterSettings | None = None) -> pd.DataFrame:
    """Those of `CONDITIONS` that `run` gives, on its index. They use neither the supply air nor other rows."""
    derived = {
        "airflow": measurements.airflow_of(run, settings or FilterSettings()),
        "indoor_humidity_ratio": measurements.humidity_ratio_of(run, "indoor"),
    }
    return run.assign(**{name: values for name, values in derived.items() if values is not None}).filter(CONDITIONS)


def prepare(log: Log | Sequence[pd.DataFrame], settings: FilterSettings | None = None) -> Prepared:
    """Derive each row's capacities, and mark the rows of steady running. `log` may be some of a log's runs."""
    settings = settings or FilterSettings()
    runs = log.runs if isinstance(log, Log) else log
    rows = pd.concat([_in_utc(run).assign(run=number) for number, run in enumerate(runs)], ignore_index=True)
    _check_airflow(rows, settings)
    rows = with_capacities(rows, settings)
    rows["step"] = _steps(rows)
    removed_by, filters = apply_filters(rows, settings)
    prepared = Prepared(rows.assign(removed_by=removed_by, kept=removed_by == ""), filters)
    if not prepared.rows["kept"].any():
        raise InputError(
            f"no row of steady cooling is left. Check the columns, units and thresholds.\n{prepared.describe()}"
        )
    return prepared


def days_as_runs(rows: pd.DataFrame) -> pd.Series:
    """Number the rows' runs, cutting long files into days: a week is the same evidence in one file as in seven."""
    if "time" not in rows:
        return rows["run"]
    return rows.groupby(["run", rows.groupby("run")["time"].transform(_days)]).ngroup()


def _days(time: pd.Series) -> pd.Series:
    """Days end at the hour with the fewest rows, since midnight on the log's clock may be in the middle of a shift."""
    hour = (time - time.min()) // pd.Timedelta(hours=1)
    if hour.max() <= 24:
        return 0 * hour
    return (hour - np.bincount(hour % 24, minlength=24).argmin()) // 24


def _in_utc(run: pd.DataFrame) -> pd.DataFrame:
    """Runs from different zones can share a column only on one clock."""
    if "time" not in run or run["time"].dt.tz is None:
        return run
    return run.assign(time=run["time"].dt.tz_convert(None))


def _check_airflow(rows: pd.DataFrame, settings: FilterSettings) -> None:
    sources = (
        ("velocity_pressure", settings.duct_area, "--duct-area M2"),
        ("fan_speed", settings.fan_airflow, "--fan-airflow SPEED=M3_PER_S,..."),
    )
    for role, given, option in sources:
        if given and role not in rows:
            raise InputError(f"{option.split()[0]} needs {role}. Name its column, as in --map {role}=COLUMN.")
    if not (settings.duct_area or settings.fan_airflow or "airflow" in rows or "capacity" in rows):
        ways = [f"{option} for {role}" for role, _, option in sources if role in rows]
        raise InputError(f"capacity needs the airflow. Give {' or '.join([*ways, '--map airflow=COLUMN'])}.")


def with_capacities(rows: pd.DataFrame, settings: FilterSettings) -> pd.DataFrame:
    """Add what the sensors give. A logged capacity stands; without both humidities, the total is unknown."""
    rows = rows.assign(**conditions(rows, settings))
    if "airflow" not in rows or "supply_temp" not in rows:
        return rows
    rows["sensible"] = measurements.sensible_w(rows["airflow"], rows["indoor_temp"] - rows["supply_temp"])
    if (supply := measurements.humidity_ratio_of(rows, "supply")) is not None:
        rows["supply_humidity_ratio"] = supply
        if "indoor_humidity_ratio" in rows and "capacity" not in rows:
            dried = rows["indoor_humidity_ratio"] - supply
            rows["capacity"] = rows["sensible"] + measurements.latent_w(rows["airflow"], dried)
    return rows


def _steps(rows: pd.DataFrame) -> pd.Categorical:
    """Label rows by stage and fan speed or, lacking both, by airflow. Continuous values go into bins 15% wide."""
    names = [name for name in ("stage", "fan_speed") if name in rows] or list(rows.columns.intersection(["airflow"]))
    if not names:
        return pd.Categorical(["all"] * len(rows))
    levels = rows[names].fillna(0.0).clip(lower=0.0)
    for name in names:
        if levels[name].nunique() > _MOST_LEVELS:
            exponent = np.log(levels[name].where(levels[name] > 0)) / np.log(_BIN_RATIO)
            levels[name] = (_BIN_RATIO ** exponent.round()).fillna(0.0)
    groups = levels.groupby(names)
    labels = [
        ", ".join(f"{name} {level:.4g}" for name, level in zip(names, found, strict=True))
        for found in groups.size().index.to_frame().to_numpy()
    ]
    return pd.Categorical(np.array(labels)[groups.ngroup()], list(dict.fromkeys(labels)))
