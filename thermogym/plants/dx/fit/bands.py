"""What a DX model expects of each row's readings in steady running, from the row's operating conditions alone."""

import math

import numpy as np
import pandas as pd

from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics import moist_air
from thermogym.physics.values import Values
from thermogym.plants.dx.fit.curves import scatter_shape
from thermogym.plants.dx.fit.measurements import CONDITIONS, site_pressure, with_conditions
from thermogym.plants.dx.options import FilterOptions
from thermogym.plants.dx.physics.fitted_unit import FittedUnit, coefficient_name
from thermogym.plants.dx.physics.unit import PAPER_AIRFLOWS_M3_S, PaperUnit, Unit

OUTPUTS = ("capacity", "sensible", "power")
CONDITION_ROLES = (*CONDITIONS, "indoor_rh", "indoor_dew_point", "velocity_pressure", "outdoor_pressure")
ASSUMED_RH = 50.0
_PAPER_RH, _PAPER_FAN_SPEEDS = 83.0, (0.0, 20.0, 40.0, 50.0, 60.0, 80.0, 100.0)
_ASSUMED_ERROR_SHARE = 0.25
_OFF_AIRFLOW_SHARE = 0.2
_DRAWS = 64


def predict_rows(model: Model, run: pd.DataFrame) -> pd.DataFrame:
    """`OUTPUT_mean`, `_lo` and `_hi`: zero where the unit is off, and blank where a condition is."""
    unit = model.equations
    options = FilterOptions(**model.data_range.get("airflow_from", {}), elevation=model.data_range.get("elevation_m"))
    pressure_pa, _ = site_pressure(run, options.elevation, moist_air.pressure_in(model.data_range))
    rows = with_conditions(run.assign(pressure_pa=pressure_pa), options).filter([*CONDITIONS, "pressure_pa"])
    rows = _for_fitted(unit, rows) if isinstance(unit, FittedUnit) else _for_paper(rows)
    off = (rows.filter(["stage", "fan_speed"]) == 0).any(axis=1)
    off |= rows["airflow"] < _OFF_AIRFLOW_SHARE * model.task["airflows_m3_s"][0]
    given = as_conditions(rows[~off])

    spaced = np.unique(np.linspace(0, model.draw_count - 1, _DRAWS).astype(int))
    central = {name: draws.mean() if isinstance(unit, FittedUnit) else draws[0] for name, draws in model.draws.items()}
    mean = _outputs(unit, central, given)
    variance = {output: _scatter_w(unit, central, given, output, mean[output]) ** 2 for output in OUTPUTS}
    for draw in spaced:
        drawn = _outputs(unit, {name: values[draw] for name, values in model.draws.items()}, given)
        variance = {name: variance[name] + (drawn[name] - mean[name]) ** 2 / len(spaced) for name in OUTPUTS}

    columns: dict[str, np.ndarray] = {}
    for output in OUTPUTS:
        half = 1.96 * np.sqrt(variance[output])
        ends = {"mean": mean[output], "lo": np.maximum(mean[output] - half, 0), "hi": mean[output] + half}
        columns |= {f"{output}_{end}": values for end, values in ends.items()}
    return run.filter(["time"]).join(pd.DataFrame(columns, rows.index[~off]).reindex(rows.index, fill_value=0.0))


def run_slope_name(output: str, input_name: str) -> str:
    return f"{output}_run_sd_per_{input_name}"


def with_humidity(rows: pd.DataFrame, rh: float = ASSUMED_RH) -> pd.DataFrame:
    assumed = moist_air.humidity_ratio_from_rh(np, rows["indoor_temp"], rh, rows["pressure_pa"])
    return rows.assign(indoor_humidity_ratio=rows.get("indoor_humidity_ratio", assumed))


def as_conditions(rows: pd.DataFrame) -> Values:
    """The rows as a unit's equations take them, with one pressure for the site."""
    site = {"pressure_pa": float(rows["pressure_pa"].mean())} if len(rows) else {}
    return {name: column.to_numpy() for name, column in rows.filter(CONDITIONS).items()} | site


def _for_paper(rows: pd.DataFrame) -> pd.DataFrame:
    if "airflow" not in rows and "fan_speed" in rows:
        percent = rows["fan_speed"].where(rows["fan_speed"] > 1, 100 * rows["fan_speed"])
        rows = rows.assign(airflow=np.interp(percent, _PAPER_FAN_SPEEDS, (0.0, *PAPER_AIRFLOWS_M3_S)))
    _require(rows, ["indoor_temp", "airflow"])
    return with_humidity(rows, _PAPER_RH)


def _for_fitted(unit: FittedUnit, rows: pd.DataFrame) -> pd.DataFrame:
    """The steps' pairing fills in the airflow from the stage, and the other way round."""
    levels = [name for name in unit.steps if name != "airflow"]
    paired = [name for name in levels if len(unit.steps[name]) > 1 and all(np.diff(unit.steps[name]) > 0)]
    if "airflow" not in rows:
        if logged := [name for name in paired if name in rows]:
            rows = rows.assign(airflow=np.interp(rows[logged[0]], unit.steps[logged[0]], unit.steps["airflow"]))
        else:
            _require(rows, list(unit.centres))
            rows = rows.assign(airflow=unit.steps["airflow"][-1])
    _require(rows, ["indoor_temp", *(name for name in unit.centres if name not in paired)])
    return with_humidity(rows)


def _require(rows: pd.DataFrame, names: list[str]) -> None:
    spelled = {"indoor_humidity_ratio": "indoor_rh or indoor_dew_point"}
    if missing := [spelled.get(name, name) for name in dict.fromkeys(names) if name not in rows]:
        raise InputError(f"the model needs {', '.join(missing)}, which this log lacks. Add it, or --map it.")


def _outputs(unit: Unit, params: Values, given: Values) -> dict[str, np.ndarray]:
    """These predict readings, so Eq. 12 goes uncapped, as in Table 7, and a fitted curve follows its log."""
    if not isinstance(unit, FittedUnit):
        found = PaperUnit(most_capacity_w=math.inf).performance(np, params, given, given["airflow"])
        return {output: found[f"{output}_w"] for output in OUTPUTS}
    curves = unit.curves(np, params, given, given["airflow"])
    if "sensible" not in curves:
        found = unit.performance(np, params, given, given["airflow"])
        curves["sensible"] = curves["capacity"] * found["sensible_w"] / np.maximum(found["capacity_w"], 1e-9)
    return curves


def _scatter_w(unit: Unit, params: Values, given: Values, output: str, mean_w: np.ndarray) -> np.ndarray:
    """A reading's own scatter, its run's, and outside the envelope as much again as clamping the inputs took away."""
    if not isinstance(unit, FittedUnit):
        return np.full_like(mean_w, params[f"{output}_noise_w"])
    if output not in unit.terms:
        return _ASSUMED_ERROR_SHARE * mean_w
    shape = scatter_shape(mean_w, params[coefficient_name(output, ())], params[f"{output}_noise_exponent"])
    inputs = unit.inputs(np, given, given["airflow"])
    variance = (params[f"{output}_noise_w"] * shape) ** 2 + (unit.regression(params, output, inputs) - mean_w) ** 2
    # A model without these has its runs' spread in its noise.
    variance += (params.get(f"{output}_run_offset_share", 0.0) * mean_w) ** 2
    for name, centre in unit.centres.items():
        variance += (params.get(run_slope_name(output, name), 0.0) * (inputs[name] - centre)) ** 2
    return np.sqrt(variance)
