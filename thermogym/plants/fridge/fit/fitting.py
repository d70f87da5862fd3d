"""Calibrate a fridge: choose the structure that the log allows, then fit its power and its heat flows."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.fitted import Fitted, Job
from thermogym.calibration.inference.posterior import Calibration, Posterior
from thermogym.calibration.power import sample_power
from thermogym.calibration.timeline import (
    MINOR_ROLES,
    Timeline,
    fitting_step_s,
    input_hold_s,
    make_timeline,
    row_spacing_s,
)
from thermogym.calibration.usage import evenly, level_range
from thermogym.errors import InputError
from thermogym.plants.fridge.fit import log_task as usage
from thermogym.plants.fridge.fit.options import FridgeOptions as Settings
from thermogym.plants.fridge.fit.paper import fit_paper, paper_evidence_for
from thermogym.plants.fridge.fit.priors import FridgeProblem
from thermogym.plants.fridge.paper_physics import PaperFridge
from thermogym.plants.fridge.physics import INPUTS, Fridge
from thermogym.plants.fridge.task import STRUCTURES

NOMINAL_POWER_W = 100.0
NOMINAL_FAN_SHARE = 0.03
LEAST_PROBE_LAG_EVIDENCE = 5.0


def fit(runs: Sequence[pd.DataFrame], settings: Settings, job: Job) -> Fitted:
    logged, scales = list(runs[0].columns), usage.level_scales(runs, INPUTS)
    runs = [usage.with_levels(run, scales) for run in runs]
    rows = evenly(runs)
    plant = _plant(rows, settings.structure)
    task = usage.task_of(plant, runs)
    task["power"] = "measured" if "power" in rows else "rated" if settings.rated_power else "nominal"
    usual = {"ambient_temp": task["ambient"]["mean"]} | rows.drop(columns="time").mean().to_dict()
    usual_inputs = {role: usual[role] for role in (*plant.inputs, "ambient_temp")}
    step_s = fitting_step_s(runs, list(plant.sensors), task["step_s"])
    timeline = make_timeline(runs, usual_inputs, list(plant.sensors), step_s)
    job.check_length(timeline)
    notes = _notes(plant, logged, task, scales, settings)
    job.say("\n".join([*notes, f"Fitting {len(timeline):,} steps of {step_s:g} s."]))

    power = _power(plant, runs, rows, usual, settings, job)
    fixed = {name: float(np.mean(values)) for name, values in power.items()}
    fixed |= {"nominal_cop": settings.nominal_cop, "mean_ambient_temp": usual["ambient_temp"]}
    running_w = sum(fixed.get(f"{name}_power_w", 0.0) for name in ("compressor", "running", "speed"))
    if not running_w > 1e-3 * usual.get("power", 0.0):
        raise InputError("The power column doesn't rise when the compressor runs. Check both columns and their clocks.")
    fixed["cooling_w"] = settings.nominal_cop * running_w

    controlled = [role for role in usage.CONTROLLED if role in plant.inputs]
    if isinstance(plant, PaperFridge):
        given = fixed | {"compressor_power_w": running_w}
        found = fit_paper(plant, timeline, given, job.draws, job.seed, job.progress, settings.likelihood or "one-step")
        evidence = paper_evidence_for(plant, timeline, controlled)
        method = {"likelihood": f"paper, {settings.likelihood or 'one-step'}"}
        posterior, notes = Posterior(found.sampled, found.params, method=method), notes + found.warnings
    else:
        plant, calibration = _calibration(plant, usual, fixed, timeline, step_s)
        evidence = calibration.evidence_for(controlled)
        posterior = calibration.posterior(job.draws, job.seed, job.progress)
    draws = {name: np.full(job.draws, value) for name, value in fixed.items()}
    draws |= posterior.pooled(job.draws) | power
    if "power" not in rows:
        # An electric heater draws what it gives.
        draws |= {f"{name}_power_w": draws[f"{name}_w"] for name in ("heater", "defrost") if f"{name}_w" in draws}
    resting = usage.resting_temp(plant, draws, task)
    for role in task["bands"]:
        task["bands"][role] = usage.band_that_needs_control(rows[role], resting, "heater" in plant.inputs)
    structure = {"name": settings.structure, **dataclasses.asdict(plant)}
    return Fitted(plant, timeline, structure, draws, task, scales, usual_inputs, step_s, posterior, evidence, notes)


def _plant(rows: pd.DataFrame, structure: str) -> Fridge:
    compartments = tuple(zone for zone in ("fresh", "freezer") if f"{zone}_temp" in rows)
    absent = {f"{zone}_fan" for zone in ("fresh", "freezer") if zone not in compartments}
    inputs = tuple(role for role in INPUTS if role in rows and role not in absent and rows[role].nunique() > 1)
    if "compressor" not in inputs:
        raise InputError("The compressor never switches in the fitted part of the log, so its effect can't be learnt.")
    low, high = level_range(rows["compressor"])
    probe = "contents_temp" in rows and structure != "paper"
    return STRUCTURES[structure](compartments, inputs, variable_speed=low < high, contents_probe=probe)


def _power(
    plant: Fridge,
    runs: Sequence[pd.DataFrame],
    rows: pd.DataFrame,
    usual: dict[str, float],
    settings: Settings,
    job: Job,
) -> dict[str, np.ndarray]:
    spacing_s = row_spacing_s(runs)
    held = pd.DataFrame(
        {
            role: rows[role].ffill(limit=None if role in MINOR_ROLES else int(input_hold_s(runs, role) / spacing_s))
            for role in rows.columns.intersection([*plant.inputs, "ambient_temp"])
        }
    )
    inputs = {role: held[role].to_numpy() if role in held else usual[role] for role in (*plant.inputs, "ambient_temp")}
    terms = plant.power_terms(np, {"mean_ambient_temp": usual["ambient_temp"]}, inputs, inputs)
    if "power" in rows:
        measured = rows["time"][rows["power"].notna()]
        if measured.max() - measured.min() < pd.Timedelta(days=1):
            terms["ambient_power_w_per_k"] = 0.0  # Less than a day can't show it.
        return sample_power(terms, rows["power"].to_numpy(), job.draws, job.seed)
    rated_w = settings.rated_power or NOMINAL_POWER_W
    shares = {"compressor_power_w": 1.0} | {name: NOMINAL_FAN_SHARE for name in terms if "_fan_" in name}
    return {name: np.full(job.draws, rated_w * shares.get(name, 0.0)) for name in terms}


def _calibration(
    plant: Fridge, usual: dict[str, float], fixed: dict[str, float], timeline: Timeline, step_s: float
) -> tuple[Fridge, Calibration]:
    """Keep the probes' lag only if the log clearly shows it. Otherwise it trades off against the other lags."""
    lagging = dataclasses.replace(plant, slow_probes=True)
    calibration = Calibration(FridgeProblem(lagging, usual, fixed), timeline)
    plain = Calibration(FridgeProblem(plant, usual, fixed), timeline, guesses=(calibration.as_guess, {}))
    lag_s = max(calibration.best[f"{zone}_probe_lag_s"] for zone in plant.compartments)
    if lag_s > step_s and calibration.evidence_over(plain) > LEAST_PROBE_LAG_EVIDENCE:
        return lagging, calibration
    return plant, plain


def _notes(
    plant: Fridge, logged: list[str], task: dict[str, Any], scales: dict[str, float], settings: Settings
) -> list[str]:
    notes = [
        f"{role} is left out: it never changes, or its compartment has no reading."
        for role in INPUTS
        if role in logged and role not in plant.inputs
    ]
    for control in task["controls"]:
        if len(control["drives"]) > 1:
            notes.append(f"{' and '.join(control['drives'])} always move together, so they become one action.")
    if "compressor_on_above_w" in scales:
        notes.append(f"The compressor is taken to run when the power is above {scales['compressor_on_above_w']:.0f} W.")
    if "ambient_temp" not in logged:
        notes.append(f"No ambient temperature is logged: {task['ambient']['mean']:g} °C is assumed.")
    if task["power"] == "nominal":
        notes.append("No power is logged or rated, so electricity is nominal: only relative savings mean anything.")
    if task["power"] == "measured" and settings.rated_power:
        notes.append("The rated power is not used, as the log has measured power.")
    return notes
