"""Calibrate a room: choose the structure that the log allows, then fit its heat flows."""

import dataclasses
from collections.abc import Mapping, Sequence

import pandas as pd

from thermogym.calibration.clocks import reading_delay_s
from thermogym.calibration.fitted import Fitted, Job
from thermogym.calibration.inference.posterior import Calibration
from thermogym.calibration.timeline import Timeline, fitting_step_s, make_timeline
from thermogym.calibration.usage import evenly
from thermogym.plants.room.fit import log_task as usage
from thermogym.plants.room.fit.options import RoomOptions as Settings
from thermogym.plants.room.fit.priors import RoomProblem
from thermogym.plants.room.physics.fitted import INPUTS, FittedRoom

NOMINAL_CAPACITY_W = 2000.0
COOLER_COP, HEATER_COP = 3.0, 1.0
LEAST_POINTS = 48
# A search finds a melting point only from nearby.
MELTING_GUESSES = [{"melting_temp": step / 3} for step in range(-5, 6)]


def fit(runs: Sequence[pd.DataFrame], settings: Settings, job: Job) -> Fitted:
    scales = usage.level_scales(runs)
    runs = [usage.with_levels(run, scales) for run in runs]
    problem, timeline, usual_inputs, step_s = _pose(runs, scales, settings)
    plant = problem.plant
    job.check_length(timeline, LEAST_POINTS)
    task = usage.task_of(plant, runs) | {"power": _power_source(scales, settings)}
    notes = _notes(problem, runs, scales, settings)
    job.say("\n".join([*notes, f"Fitting {len(timeline):,} steps of {step_s:g} s."]))

    calibration = Calibration(problem, timeline, guesses=MELTING_GUESSES if plant.latent else ({},))
    evidence = calibration.evidence_for(plant.inputs) if plant.inputs else None
    posterior = calibration.posterior(job.draws, job.seed, job.progress)
    structure, draws = {"name": "fitted", **dataclasses.asdict(plant)}, posterior.pooled(job.draws)
    return Fitted(plant, timeline, structure, draws, task, scales, usual_inputs, step_s, posterior, evidence, notes)


def _pose(
    runs: Sequence[pd.DataFrame], scales: Mapping[str, float], settings: Settings
) -> tuple[RoomProblem, Timeline, dict[str, float], float]:
    """The problem and the timeline of runs that have levels; the timeline's usual inputs, and its step."""
    rows = evenly(runs).drop(columns="time")
    usual = rows.mean().to_dict()
    plant = FittedRoom(tuple(scales), "solar" in rows and rows["solar"].nunique() > 1, settings.latent)
    usual_inputs = {role: usual[role] for role in (*plant.inputs, "outdoor_temp", *["solar"] * plant.sunlit)}
    step_s = fitting_step_s(runs, list(plant.sensors), usage.STEP_S)

    cop = settings.nominal_cop or (COOLER_COP if "cooling" in scales else HEATER_COP)
    nominal_w = cop * settings.rated_power if settings.rated_power else NOMINAL_CAPACITY_W
    capacities_w = {f"{role}_w": abs(scale) for role, scale in scales.items() if usage.in_watts(scale)}
    capacities_w = capacities_w or {f"{role}_w": nominal_w for role in plant.inputs[:1]}
    scale_w = max(capacities_w.values(), default=nominal_w)
    problem = RoomProblem(plant, usual, capacities_w | {"nominal_cop": cop}, scale_w, rows["indoor_temp"].std())
    timeline = make_timeline(runs, usual_inputs, list(plant.sensors), step_s, reading_delay_s=reading_delay_s(runs))
    return problem, timeline, usual_inputs, step_s


def _power_source(scales: Mapping[str, float], settings: Settings) -> str:
    if not any(map(usage.in_watts, scales.values())):
        return "rated" if settings.rated_power else "nominal"
    if list(scales) == ["heating"] and settings.nominal_cop == HEATER_COP:
        return "measured"
    return "rated" if settings.nominal_cop else "nominal"


def _notes(
    problem: RoomProblem, runs: Sequence[pd.DataFrame], scales: Mapping[str, float], settings: Settings
) -> list[str]:
    plant, watts = problem.plant, any(map(usage.in_watts, scales.values()))
    notes = [f"{role} is left out: it hardly changes." for role in INPUTS if role in runs[0] and role not in scales]
    if not plant.sunlit:
        notes.append("No sun is logged, so the daily pattern stands in for it.")
    if any(run["time"].iloc[0].year == 1970 for run in runs):
        notes.append("Time is elapsed, so the daily pattern holds only for logs that start at the same time of day.")
    if not plant.inputs:
        return [*notes, "No heating or cooling switches, so the model predicts but can't be an environment."]
    source = "as logged" if watts else "from the rated power" if settings.rated_power else "an assumed figure"
    notes.append(f"Full power is {problem.scale_w:,.0f} W of heat, {source}.")
    if watts and settings.rated_power:
        notes.append("The rated power is not used, as the log has watts.")
    if watts and not settings.nominal_cop:
        heater = " An electric heater's is 1." if plant.inputs == ("heating",) else ""
        notes.append(
            f"The log's watts count as heat, and electricity as that over an assumed COP of "
            f"{problem.fixed['nominal_cop']:g}, so comparisons are in percent. For kWh, give --nominal-cop.{heater}"
        )
    if not watts and not settings.rated_power:
        notes.append("The log has levels, not watts, so heat and electricity are nominal. See --rated-power.")
    return notes
