"""Calibrate a DX unit: filter its log and sample the coefficients of its curves."""

import math
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.inference.priors import Prior
from thermogym.calibration.inference.sampler import CHAINS
from thermogym.calibration.method import Calibrated, Job
from thermogym.data.logs.log import Log
from thermogym.errors import InputError
from thermogym.model import unit_of
from thermogym.physics.values import Values
from thermogym.plants.dx.fit import check, curves
from thermogym.plants.dx.fit.bands import OUTPUTS, as_conditions, run_slope_name, with_humidity
from thermogym.plants.dx.fit.curve_posterior import PRIORS, block_length_s, sample_curve
from thermogym.plants.dx.fit.filters import cooling_column
from thermogym.plants.dx.fit.prepare import days_as_runs, prepare
from thermogym.plants.dx.fit.steps import assumed_airflow, least_times, running_steps
from thermogym.plants.dx.options import DxFitOptions
from thermogym.plants.dx.physics.fitted_unit import FittedUnit, coefficient_name
from thermogym.plants.dx.structure import rating_point, ratings

LEAST_ROWS = 10
LEAST_DROP_K = 2.0
MOST_COOLING_WHEN_OFF = 0.8
INPUT_UNITS = {
    "indoor_temp": "K",
    "indoor_humidity_ratio": "(kg/kg)",
    "outdoor_temp": "K",
    "airflow": "(m³/s)",
    "stage": "stage",
    "fan_speed": "fan level",
}
_MEANINGS = ("the output with each input at its centre", "slope with this input", "coefficient of this product")
_LEVELS = ("stage", "fan_speed")
_STRETCHES, _RUNS_TO_HOLD_WHOLE = 20, 10
_RUNS_TO_MEASURE_OFFSETS = 8  # what the usual hold-out leaves of ten
_LEAST_SUMMARISED_DRAWS = 1000
_ENVELOPE_TAIL, _LOCKSTEP = 0.001, 0.999


def calibrate(log: Log, options: DxFitOptions, hold_out: float, job: Job) -> Calibrated:
    _check_enough(sum(map(len, log.runs)), "row(s)")
    prepared = prepare(log.runs, options)
    job.say(prepared.describe())
    steady = prepared.rows[prepared.rows["kept"]]
    rows, held = _split(steady.assign(run=days_as_runs(steady)), hold_out, job.seed)
    _check_enough(len(rows), "steady rows left to fit")
    outputs = [name for name in OUTPUTS if name in rows and rows[name].count() >= LEAST_ROWS]
    offered = [name for name in INPUT_UNITS if name in rows and (name != "fan_speed" or "airflow" not in rows)]
    rows = rows.dropna(subset=offered)
    centres = {name: float(rows[name].mean()) for name in offered if rows[name].nunique() > 1}
    together = curves.moving_together(rows[list(centres)])

    terms = curves.linear_terms(centres) + _second_order_terms(rows, centres, together)
    posterior, draws, units = _posterior(rows, outputs, terms, centres, job)
    running = rows if "airflow" in rows else rows.assign(airflow=assumed_airflow(rows))
    steps = running_steps(running, [name for name in _LEVELS if name in centres])
    unit = FittedUnit(dict.fromkeys(outputs, terms), centres, _envelope(running, offered, steps), steps)

    central = {name: values.mean() for name, values in draws.items()} | {"nominal_cop": options.nominal_cop}
    site = rating_point(float(rows["pressure_pa"].mean()))
    point = site | {name: np.clip(site[name], low, high) for name, (low, high) in unit.envelope.items() if name in site}
    rated = ratings(unit, central, steps["airflow"][-1], point)
    if not rated["rated_sensible_w"] > 0:
        raise InputError("The fitted unit doesn't cool at its top step. Check the columns and their units.")
    power = "measured" if "power" in outputs else "rated" if options.rated_power else "nominal"
    if options.rated_power and power == "rated":
        rated["rated_power_w"] = options.rated_power
    central["nominal_cop"] = rated["rated_capacity_w"] / rated["rated_power_w"]
    draws["nominal_cop"] = np.full(job.draws, central["nominal_cop"])

    airflow_from = {"duct_area": options.duct_area, "fan_airflow": options.fan_airflow and dict(options.fan_airflow)}
    return Calibrated(
        structure={"name": "regression", **asdict(unit)},
        draws=draws,
        units={name: units.get(name) or unit_of(name) for name in draws},
        task={"airflows_m3_s": steps["airflow"], **rated, **least_times(prepared.rows), "power": power},
        training=rows[[*offered, *outputs]],
        data_range={"airflow_from": airflow_from, "pressure_pa": site["pressure_pa"], "elevation_m": options.elevation},
        posterior=posterior,
        diagnostics={
            "filters": prepared.filters.to_dict("records"),
            "pressure": prepared.pressure,
            "moving_together": together,
            "notes": _notes(rows, unit, central, power, offered),
            "held_out_rows": check.origin(rows, held),
            "no_effect": _signs_of_no_effect(prepared.rows),
        },
        check=partial(check.held_out, training=rows, held=held),
    )


def _check_enough(count: int, what: str) -> None:
    if count < LEAST_ROWS:
        raise InputError(f"Too short to learn from: it has {count} {what}, and needs {LEAST_ROWS} of steady running.")


def _signs_of_no_effect(rows: pd.DataFrame) -> list[str]:
    """The filters keep the rows that seem to cool, so they would pass the upper half of pure noise."""
    found, cooling_w = [], rows[cooling_column(rows)]
    if "supply_temp" in rows:
        drop_k = (rows["indoor_temp"] - rows["supply_temp"])[rows["kept"]].median()
        if drop_k < LEAST_DROP_K:
            found.append(f"the supply air is only {drop_k:.1f} K below the indoor air while it runs")
    if "stage" in rows:
        off_w, on_w = (cooling_w[stages].dropna() for stages in (rows["stage"] == 0, rows["stage"] > 0))
        if len(off_w) >= LEAST_ROWS and off_w.mean() > MOST_COOLING_WHEN_OFF * on_w.mean():
            found.append(f"it cools by {off_w.mean():,.0f} W at stage 0, and by {on_w.mean():,.0f} W at other stages")
    return [f"The log shows no effect of the unit: {sign}. Check the columns and their clocks." for sign in found]


def _split(rows: pd.DataFrame, share: float, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out whole runs if there are many; else stretches of time; else single points. All evenly."""
    if "time" not in rows:
        part = np.random.default_rng(seed).permutation(len(rows))
    elif rows["run"].nunique() >= _RUNS_TO_HOLD_WHOLE:
        part = pd.factorize(rows["run"])[0]
    else:
        part = np.arange(len(rows)) * _STRETCHES // len(rows)
    held = np.floor((part + 1) * share + 0.5) > np.floor(part * share + 0.5)
    return rows[~held], rows[held]


def _second_order_terms(
    rows: pd.DataFrame, centres: Values, together: list[tuple[str, str, float]]
) -> list[curves.Term]:
    """Two levels show no curvature, and inputs in lockstep show neither that nor an interaction."""
    flat = [{name} for name in centres if rows[name].nunique() < 3]
    flat += [{a, b} for a, b, correlation in together if abs(correlation) >= _LOCKSTEP]
    return [term for term in curves.second_order_terms(centres) if not any(set(term) <= names for names in flat)]


def _posterior(
    rows: pd.DataFrame, outputs: list[str], terms: list[curves.Term], centres: Values, job: Job
) -> tuple[Posterior, dict[str, np.ndarray], dict[str, str]]:
    """The posterior, the model's draws by parameter, and the coefficients' units."""
    block_s = block_length_s(rows) if "time" in rows else None
    # The draws are independent. They are dealt into chains only because the summary of any posterior reads those.
    count = CHAINS * math.ceil(max(job.draws, _LEAST_SUMMARISED_DRAWS) / CHAINS)
    params, sizes, priors, units, constants, blocks = {}, {}, {}, {}, {"coil_floor_temp": 0.0}, 0
    rng = np.random.default_rng(job.seed)
    job.say(f"Sampling {', '.join(outputs)}.")
    for output in outputs:
        if not (mean_w := rows[output].mean()) > 0:
            raise InputError(f"{output} averages {mean_w:.0f} W while cooling. Check its columns.")
        curve = sample_curve(rows.dropna(subset=output), output, terms, centres, block_s, count, rng)
        for column, term in enumerate(terms):
            name = coefficient_name(output, term)
            params[name] = curve.coefficients[:, column].reshape(CHAINS, -1)
            units[name] = " per ".join(["W", *map(INPUT_UNITS.__getitem__, term)])
            meaning = f"{_MEANINGS[len(term)]}, in {units[name]}"
            priors[name] = Prior("linear", curve.prior_mean[column], curve.prior_sd[column], meaning)
        for name, values in curve.sizes.items():
            sizes[f"{output}_{name}"], priors[f"{output}_{name}"] = values.reshape(CHAINS, -1), PRIORS[name]
        constants |= {f"{output}_{name}": value for name, value in curve.scatter.items()}
        for name, sd in curve.run_slope_sds.items():
            constants[run_slope_name(output, name)] = sd
            units[run_slope_name(output, name)] = units[coefficient_name(output, (name,))]
        blocks = max(blocks, curve.blocks)

    likelihood = f"{blocks:,} steady points"
    if block_s:
        likelihood = f"{blocks:,} means over up to {block_s / 60:.3g} min, with errors that are correlated in time"
    if block_s or rows["run"].nunique() > 1:
        likelihood += ", and an offset and slopes for each run"
    posterior = Posterior(params | sizes, params, priors, {"likelihood": likelihood})
    draws = posterior.pooled(job.draws) | {name: np.full(job.draws, value) for name, value in constants.items()}
    return posterior, draws, units


def _envelope(rows: pd.DataFrame, inputs: list[str], steps: dict[str, list[float]]) -> dict[str, list[float]]:
    """Leave out the rarest values, so that one glitch doesn't license a long extrapolation."""
    envelope = {}
    for name in dict.fromkeys([*inputs, "airflow"]):
        low, high = rows[name].quantile(_ENVELOPE_TAIL, "lower"), rows[name].quantile(1 - _ENVELOPE_TAIL, "higher")
        ends = [float(low), float(high), *steps.get(name, [])]
        envelope[name] = [min(ends), max(ends)]
    return envelope


def _notes(rows: pd.DataFrame, unit: FittedUnit, params: Values, power: str, offered: list[str]) -> list[str]:
    runs, assumed_share = rows["run"].nunique(), PRIORS["run_offset_share"].centre
    unmetered, untimed = power != "measured", "time" not in rows
    merged_stages = "stage" in unit.steps and min(unit.steps["stage"]) > unit.envelope["stage"][0]
    lacking = {
        f"Only {runs} run{'s were' if runs > 1 else ' was'} fitted: too few to measure how the unit and its sensors "
        f"shift between runs. The bands and draws lean on an assumed shift of about {assumed_share:.1%}. "
        "To measure it, log ten or more days.": (runs < _RUNS_TO_MEASURE_OFFSETS and (runs > 1 or "time" in rows)),
        "Without both humidities the total capacity is unknown. The environment cools as the log shows, and removes "
        "only the water that the supply air can't hold, so it dries less than a real coil. Map the indoor and "
        "supply humidities if you have them.": "capacity" not in unit.terms,
        "The log doesn't show the sensible part, so an assumed coil splits it off.": "sensible" not in unit.terms,
        "No airflow is logged: 400 cfm per ton of cooling is assumed at each step.": "airflow" not in rows,
        "No power is logged, so it is capacity over a constant COP: staging can't show its real saving.": unmetered,
        "Rows without time count as independent points. For a time series the intervals are then too narrow.": untimed,
        "Some stages share an airflow. The environment's step at that airflow is the highest of them.": merged_stages,
    }
    notes = [note for note, applies in lacking.items() if applies]
    notes += _impossible_air(rows, unit, params) if "airflow" in rows else []
    constant = [name for name in offered if name not in unit.centres]
    return notes + [f"{name} never changes in the fitted rows, so its effect is unknown." for name in constant]


def _impossible_air(rows: pd.DataFrame, unit: FittedUnit, params: Values) -> list[str]:
    """Only a log with its own humidity and total capacity can imply fog. Any other is held to the frost limit alone."""
    humid = "indoor_humidity_ratio" in rows and "capacity" in unit.terms
    given = as_conditions(with_humidity(rows))
    free, limited = (run(np, params, given, given["airflow"]) for run in (unit.curves, unit.performance))
    outputs = list(free) if humid else ["capacity"]
    cut = np.any([limited[f"{name}_w"] < 0.95 * free[name] for name in outputs], axis=0).mean()
    fault, suspects = ("freezing or supersaturated", "humidities") if humid else ("freezing", "cooling")
    note = (
        f"In {cut:.0%} of the rows the curves imply {fault} supply air. `predict` follows the log there, but the "
        f"environment delivers over 5% less. Check the airflow and the {suspects}."
    )
    return [note] if cut > 0.01 else []
