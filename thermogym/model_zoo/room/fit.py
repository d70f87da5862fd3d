"""Calibrate a room: choose the structure that the log allows, then fit its heat flows."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from thermogym.model_zoo.calibration.posterior import Calibration
from thermogym.model_zoo.fitted import Fitted, Job, check_positive
from thermogym.model_zoo.hidden_state import LEAST_ACTUATOR_EVIDENCE
from thermogym.model_zoo.room import usage
from thermogym.model_zoo.room.problem import RoomProblem
from thermogym.model_zoo.timeline import Timeline, fitting_step_s, make_timeline
from thermogym.model_zoo.usage import evenly
from thermogym.physics.room_fitted import INPUTS, FittedRoom

NOMINAL_CAPACITY_W = 2000.0
COOLER_COP, HEATER_COP = 3.0, 1.0
LEAST_POINTS, SHORT_LOG_POINTS = 48, 2000
# A search finds a melting point only from nearby.
MELTING_GUESSES = [{"melting_temp": step / 3} for step in range(-5, 6)]


@dataclass(frozen=True)
class Settings:
    """See docs/room-calibration.md."""

    latent: bool = False
    rated_power: float | None = None
    nominal_cop: float | None = None

    def __post_init__(self) -> None:
        check_positive(self, "rated_power", "nominal_cop")


def fit(runs: Sequence[pd.DataFrame], settings: Settings, job: Job) -> Fitted:
    scales = usage.level_scales(runs)
    runs = [usage.with_levels(run, scales) for run in runs]
    problem, timeline, usual_inputs, step_s = _pose(runs, scales, settings)
    plant = problem.plant
    job.check_length(timeline, LEAST_POINTS)
    known_power = settings.nominal_cop if any(map(usage.in_watts, scales.values())) else settings.rated_power
    task = usage.task_of(plant, runs) | {"power": "rated" if known_power else "nominal"}
    notes = _notes(problem, runs, scales, settings)
    job.say("\n".join([*notes, f"Fitting {len(timeline):,} steps of {step_s:g} s."]))

    calibration = Calibration(problem, timeline, guesses=MELTING_GUESSES if plant.latent else ({},))
    evidence = calibration.evidence_for(plant.inputs) if plant.inputs else None
    if evidence is not None and evidence < LEAST_ACTUATOR_EVIDENCE:
        # The weather still explains the room, so the forecasts stand, but an agent would be trained on the priors.
        task["controls"], evidence = [], None
        notes.append(
            f"The log shows no effect of {' or '.join(plant.inputs)}, so the model predicts but can't be an "
            "environment. Check the columns, their clocks, and that 1 means on."
        )
        job.say(notes[-1])
    # A short log leaves a curved posterior, which takes long trajectories; and there they are cheap.
    tree_depth = 5 if len(timeline) < SHORT_LOG_POINTS else 4
    posterior = calibration.posterior(job.draws, job.seed, job.progress, tree_depth)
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
    return problem, make_timeline(runs, usual_inputs, list(plant.sensors), step_s), usual_inputs, step_s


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
    notes.append(f"The priors' capacity is {problem.scale_w:,.0f} W of heat.")
    if watts and settings.rated_power:
        notes.append("The rated power is not used, as the log has watts.")
    if watts and not settings.nominal_cop:
        notes.append(f"Electricity is nominal: heat over a COP of {problem.fixed['nominal_cop']:g}. See --nominal-cop.")
    if not watts and not settings.rated_power:
        notes.append("The log has levels, not watts, so heat and electricity are nominal. See --rated-power.")
    return notes
