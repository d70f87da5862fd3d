"""The analysis of Min and Kim (2025) on any DX log: filters, 46 regressions for capacity, and a power model."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from thermogym.data.logs.log import Log
from thermogym.errors import InputError
from thermogym.plants.dx.fit.filters import cooling_column
from thermogym.plants.dx.fit.measurements import with_capacities
from thermogym.plants.dx.fit.prepare import Prepared, prepare
from thermogym.plants.dx.options import SPLITS, DxStudyOptions, FilterOptions
from thermogym.plants.dx.study import models
from thermogym.plants.dx.study.models import CANDIDATES, EQ12, VARIABLES, Candidate, Regression
from thermogym.plants.dx.study.splits import Split, split_rows, stretches

FEWEST_ROWS = 20
TABLE7_INDOOR_TEMP, TABLE7_OUTDOOR_TEMPS = 26.7, (28.8, 35.0, 40.0)
TABLE7_PUBLISHED = pd.DataFrame(
    {
        "source": ["model", "model", "model", "observed"],
        "published_outdoor_temp": [*TABLE7_OUTDOOR_TEMPS, TABLE7_OUTDOOR_TEMPS[0]],
        "published_capacity_kw": [57.1, 58.4, 59.4, 57.5],
        "published_power_kw": [16.5, 18.0, 19.1, 13.7],
        "published_cop": [3.5, 3.2, 3.1, 4.2],
    }
)
TABLE7_WITHIN_K = 1.0
_RATING_OUTDOOR_TEMPS = (34.0, 36.0)


class Contest(NamedTuple):
    """Candidates fitted to the training part of `rows`, whose `target_kw` they predict, and the one selected."""

    rows: pd.DataFrame
    split: Split
    fitted: dict[Candidate, Regression]
    selected: Regression
    table: pd.DataFrame

    @property
    def training(self) -> pd.DataFrame:
        return self.rows[self.split.training]

    @property
    def test(self) -> pd.DataFrame:
        return self.rows[~self.split.training]


class DxFindings(NamedTuple):
    """`capacity` and `power` are those of the chosen split. `power` is None without enough rows of power."""

    prepared: Prepared
    capacity: Contest
    power: Contest | None
    tables: dict[str, pd.DataFrame]


def analyse(log: Log, options: DxStudyOptions, seed: int, progress: bool) -> DxFindings:
    prepared = prepare(log.runs, options)
    kept = prepared.rows[prepared.rows["kept"]].reset_index(drop=True)
    if len(kept) < FEWEST_ROWS:
        raise InputError(f"the study needs {FEWEST_ROWS} rows of steady cooling.\n{prepared.describe()}")
    kept["target_kw"] = kept[cooling_column(kept)] / 1e3
    contests = {}
    for kind in SPLITS:
        shown = tqdm(CANDIDATES, f"Candidates, {kind} split", disable=None if progress else True, leave=False)
        if (contest := _contest(kept, split_rows(kept, kind, seed), shown)) is None:
            raise InputError(f"none of {', '.join(VARIABLES.values())} varies in steady running.")
        contests[kind] = contest, _power_contest(kept, contest, kind, seed)
    capacity, power = contests[options.split]
    tables = {
        "filters": prepared.filters,
        "candidates": pd.concat([contest.table.assign(split=kind) for kind, (contest, _) in contests.items()]),
        "scores": _scores(contests, near_rated(kept)[0]),
        "coefficients": _coefficients(capacity, power),
        "envelope": _envelope(capacity),
        "table7": _table7(capacity, power),
        "rows": _rows(prepared, capacity),
    }
    if "sensible" in kept and "capacity" not in log.roles:
        tables["uncertainty"] = _uncertainty(kept, log.roles, options)
    return DxFindings(prepared, capacity, power, tables)


def _contest(rows: pd.DataFrame, split: Split, candidates: Iterable[Candidate]) -> Contest | None:
    """Selection sees only cross-validation within the training rows."""
    parts = {"training": rows[split.training], "test": rows[~split.training]}
    target, folds = parts["training"]["target_kw"].to_numpy(), split.folds[split.training]
    fitted, squares, table = {}, {}, []
    for candidate in candidates:
        row: dict[str, Any] = {"model": candidate.name, "form": candidate.form}
        row |= {"variables": ";".join(candidate.variables), "terms": ";".join(candidate.terms)}
        row["skipped"] = candidate.obstacle(rows, split.training)
        if not row["skipped"]:
            design = candidate.design(parts["training"])
            fit = fitted[candidate] = Regression(candidate, models.least_squares(design, target))
            squares[candidate] = (models.cross_validated(design, target, folds) - target) ** 2
            row |= {"equation": fit.equation(), "cv_rmse_kw": np.sqrt(squares[candidate].mean())}
            for part, inside in parts.items():
                row |= {f"{part}_{name}": value for name, value in models.scores(fit, inside).items()}
        table.append(row)
    if not fitted:
        return None
    selected = models.select(squares, split.groups[split.training])
    ranked = pd.DataFrame(table).sort_values("training_r2", ascending=False, kind="stable", ignore_index=True)
    return Contest(rows, split, fitted, fitted[selected], ranked.assign(selected=ranked["model"] == selected.name))


def _power_contest(kept: pd.DataFrame, capacity: Contest, kind: str, seed: int) -> Contest | None:
    """The paper's two power regressions, on the rows that have power."""
    if "power" not in kept or kept["power"].count() < FEWEST_ROWS:
        return None
    rows = kept.dropna(subset="power").reset_index(drop=True)
    variables = max((candidate.variables for candidate in capacity.fitted), key=len)
    candidates = [Candidate(form, variables) for form in ("linear", "poly2")]
    return _contest(rows.assign(target_kw=rows["power"] / 1e3), split_rows(rows, kind, seed), candidates)


def _top_step(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of the strongest step, among those with more than a few stray rows."""
    steps = rows.groupby("step", observed=True)["target_kw"].agg(["mean", "size"])
    return rows[rows["step"] == steps.loc[steps["size"] >= 0.02 * steps["size"].max(), "mean"].idxmax()]


def near_rated(kept: pd.DataFrame) -> tuple[float, str]:
    """Eq. 13's denominator in kW, and the rows that it is the mean of."""
    top = _top_step(kept)
    near = top[top["outdoor_temp"].between(*_RATING_OUTDOOR_TEMPS)]
    where = f"the top step ({top['step'].iloc[0]})"
    if near.empty:
        return top["target_kw"].mean(), f"{where}, which has no rows at 34 to 36 °C outdoors"
    return near["target_kw"].mean(), f"{where} at 34 to 36 °C outdoors"


def _reported(capacity: Contest, power: Contest | None) -> list[tuple[str, str, Contest, Regression]]:
    """The target, choice, contest and fit of each model that gets a closer look."""
    target = cooling_column(capacity.rows)
    chosen = [(target, "selected", capacity, capacity.selected)]
    if EQ12 in capacity.fitted:
        chosen.append((target, "Eq. 12's form", capacity, capacity.fitted[EQ12]))
    if power:
        chosen.append(("power", "selected", power, power.selected))
    return chosen


def _scores(contests: dict[str, tuple[Contest, Contest | None]], near_rated_kw: float) -> pd.DataFrame:
    table = []
    for kind in SPLITS:
        for target, choice, contest, fitted in _reported(*contests[kind]):
            found = contest.table.set_index("model").loc[fitted.candidate.name].filter(regex="^(training|cv|test)_")
            relative = np.nan if target == "power" else found["test_rmse_kw"] / near_rated_kw
            labels = {"split": kind, "target": target, "choice": choice, "model": fitted.candidate.name}
            table.append({**labels, **found, "relative_error": relative})
    return pd.DataFrame(table)


def _coefficients(capacity: Contest, power: Contest | None) -> pd.DataFrame:
    parts = []
    for target, choice, contest, fitted in _reported(capacity, power):
        rows = contest.training
        table = models.intervals(fitted, rows, rows["target_kw"].to_numpy(), stretches(rows))
        parts.append(table.assign(target=target, choice=choice)[["target", "choice", *table.columns]])
    return pd.concat(parts, ignore_index=True)


def _rows(prepared: Prepared, capacity: Contest) -> pd.DataFrame:
    columns = ["run", "time", *VARIABLES.values(), "capacity", "sensible", "power", "step", "removed_by"]
    rows = prepared.rows.filter(columns).assign(part="")
    rows.loc[prepared.rows["kept"], "part"] = np.where(capacity.split.training, "training", "test")
    return rows.round(dict.fromkeys(rows.select_dtypes("float"), 6))


def _envelope(capacity: Contest) -> pd.DataFrame:
    spanned = capacity.rows.filter([*VARIABLES.values(), "stage"])
    if "supply_temp" in capacity.rows:
        spanned["temp_drop"] = spanned["indoor_temp"] - capacity.rows["supply_temp"]
    training, test = spanned[capacity.split.training], spanned[~capacity.split.training]
    table = training.quantile([0, 0.01, 0.5, 0.99, 1]).set_axis(["min", "p1", "median", "p99", "max"]).T
    outside = ((test < table["min"]) | (test > table["max"])).mean()
    return table.assign(test_share_outside=outside).rename_axis("variable").reset_index()


def _table7(capacity: Contest, power: Contest | None) -> pd.DataFrame:
    """At the top step, with the humidity that goes with the paper's indoor temperature in this log."""
    training = capacity.training
    points = pd.DataFrame({"indoor_temp": TABLE7_INDOOR_TEMP, "outdoor_temp": TABLE7_OUTDOOR_TEMPS})
    if "airflow" in training:
        points["airflow"] = _top_step(training)["airflow"].median()
    if "indoor_humidity_ratio" in training:
        line = models.least_squares(*(training[name].to_numpy() for name in (["indoor_temp"], VARIABLES["w_in"])))
        points["indoor_humidity_ratio"] = line[0] + line[1] * TABLE7_INDOOR_TEMP
    spanned = training[points.columns]
    inside = ((points >= spanned.min() - 1e-9) & (points <= spanned.max() + 1e-9)).all(axis=1)
    table = points.assign(inside_envelope=inside, capacity_kw=capacity.selected.predict(points))
    if power:
        table["power_kw"] = power.selected.predict(points)
        table["cop"] = table["capacity_kw"] / table["power_kw"]
    both = pd.DataFrame([*table.to_dict("records"), _observed(capacity.rows, list(points), power is not None)])
    return pd.concat([both, TABLE7_PUBLISHED], axis=1)


def _observed(kept: pd.DataFrame, conditions: list[str], with_power: bool) -> dict[str, float]:
    """The mean of the top step's rows near the point that the paper observed. It is blank if there are none."""
    top = _top_step(kept)
    away_k = (top[["indoor_temp", "outdoor_temp"]] - [TABLE7_INDOOR_TEMP, TABLE7_OUTDOOR_TEMPS[0]]).abs().max(axis=1)
    near = top[away_k <= TABLE7_WITHIN_K]
    found = {**near[conditions].mean(), "capacity_kw": near["target_kw"].mean(), "rows": len(near)}
    if with_power:
        metered = near.dropna(subset="power")
        found["power_kw"] = metered["power"].mean() / 1e3
        found["cop"] = metered["target_kw"].mean() / found["power_kw"]
    return found


def _uncertainty(kept: pd.DataFrame, roles: Sequence[str], options: DxStudyOptions) -> pd.DataFrame:
    """Medians for each step: of Eq. 1, and of the same sum of squares over every sensor that capacity rests on."""
    sensors = kept[list({*roles, "airflow", "pressure_pa"})]
    column, airflow_error = cooling_column(kept), options.airflow_error / 100
    errors = {"temp": options.temp_error, "dew_point": options.temp_error, "rh": options.rh_error}
    variance = airflow_error**2
    for place, (reading, error) in itertools.product(("indoor", "supply"), errors.items()):
        if (role := f"{place}_{reading}") in sensors:
            shifted = with_capacities(sensors.assign(**{role: sensors[role] + error}), FilterOptions())
            variance += (shifted[column] / kept[column] - 1) ** 2
    drop = kept["indoor_temp"] - kept["supply_temp"]
    each = {
        "temp_drop_k": drop,
        "capacity_kw": kept["target_kw"],
        "eq1": np.hypot(airflow_error, math.sqrt(2) * options.temp_error / drop),
        "all_sensors": np.sqrt(variance),
    }
    steps = pd.DataFrame(each).groupby(kept["step"], observed=True)
    return pd.concat([steps.size().rename("rows"), steps.median()], axis=1).reset_index().astype({"step": str})
