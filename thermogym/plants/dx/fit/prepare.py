"""From a DX log to steady rows with their capacities, for the study, the fit and prediction alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from thermogym.errors import InputError
from thermogym.physics.moist_air import STANDARD_PRESSURE_PA
from thermogym.plants.dx.fit.filters import Limits, apply_filters, step_columns
from thermogym.plants.dx.fit.measurements import site_pressure, with_capacities
from thermogym.plants.dx.options import FilterOptions

BIN_RATIO = 1.15
_MOST_LEVELS = 12


class Prepared(NamedTuple):
    """A log's rows, and what each filter did to them.

    Attributes:
        rows: Every row of every run, in order: `run` (from 0), `time` if any, `pressure_pa` and the log's roles. Where
            the log gives them, `airflow`, `indoor_humidity_ratio` and `supply_humidity_ratio` (kg/kg), and `capacity`
            and `sensible` (W). Then `step`, a label for its stage and fan step; `removed_by`, a filter; and `kept`.
        filters: A row for each filter, in the order applied.
        limits: For each filter, the lowest and highest value that it kept at each step.
        pressure: A sentence that gives the air's pressure and its source.
    """

    rows: pd.DataFrame
    filters: pd.DataFrame
    limits: dict[str, Limits]
    pressure: str

    def describe(self) -> str:
        lines = [self.pressure, f"Filters kept {self.rows['kept'].sum():,} of {len(self.rows):,} rows:"]
        for found in self.filters.itertuples():
            outcome = f"skipped: {found.skipped}" if found.skipped else f"{found.removed:,} removed; kept: {found.rule}"
            lines.append(f"  {found.name:<25} {outcome}")
        return "\n".join(lines)


def prepare(runs: Sequence[pd.DataFrame], options: FilterOptions) -> Prepared:
    """Derive each row's capacities, and mark the rows of steady running."""
    rows = pd.concat([_in_utc(run).assign(run=number) for number, run in enumerate(runs)], ignore_index=True)
    _check_airflow(rows, options)
    pressure_pa, source = site_pressure(rows, options.elevation, STANDARD_PRESSURE_PA)
    rows = with_capacities(rows.assign(pressure_pa=pressure_pa), options)
    pressure = f"The air's pressure is taken as {pressure_pa.mean() / 1e3:.1f} kPa, {source}."
    prepared = Prepared(*apply_filters(rows.assign(step=_steps(rows)), options), pressure)
    if not prepared.rows["kept"].any():
        raise InputError(
            f"no row of steady cooling is left. Check the columns, units and thresholds.\n{prepared.describe()}"
        )
    return prepared


def log_bins(values: pd.Series) -> pd.Series:
    """Number the bins, each 15% wide, that positive values fall into."""
    return (np.log(values.where(values > 0)) / np.log(BIN_RATIO)).round()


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


def _check_airflow(rows: pd.DataFrame, options: FilterOptions) -> None:
    sources = (
        ("velocity_pressure", options.duct_area, "--duct-area M2"),
        ("fan_speed", options.fan_airflow, "--fan-airflow SPEED=M3_PER_S,..."),
    )
    for role, given, option in sources:
        if given and role not in rows:
            raise InputError(f"{option.split()[0]} needs {role}. Name its column, as in --map {role}=COLUMN.")
    if not (options.duct_area or options.fan_airflow or "airflow" in rows or "capacity" in rows):
        ways = [f"{option} for {role}" for role, _, option in sources if role in rows]
        raise InputError(f"capacity needs the airflow. Give {' or '.join([*ways, '--map airflow=COLUMN'])}.")


def _steps(rows: pd.DataFrame) -> pd.Categorical:
    """Label rows by stage and fan speed or, lacking both, by airflow. Continuous values go into bins 15% wide."""
    if not (names := step_columns(rows)):
        return pd.Categorical(["all"] * len(rows))
    levels = rows[names].fillna(0.0).clip(lower=0.0)
    for name in names:
        if levels[name].nunique() > _MOST_LEVELS:
            levels[name] = (BIN_RATIO ** log_bins(levels[name])).fillna(0.0)
    groups = levels.groupby(names)
    labels = [
        ", ".join(f"{name} {level:.4g}" for name, level in zip(names, found, strict=True))
        for found in groups.size().index.to_frame().to_numpy()
    ]
    return pd.Categorical(np.array(labels)[groups.ngroup()], list(dict.fromkeys(labels)))
