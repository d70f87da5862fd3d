"""From a log to the posterior of a thermal network."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from thermogym.calibration import holdout, operation
from thermogym.calibration.clocks import check_clocks_agree
from thermogym.calibration.inference.bands import Misses
from thermogym.calibration.inference.choice import choose
from thermogym.calibration.inference.forecast import forecast
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.inference.priors import NetworkPriors
from thermogym.calibration.method import Calibrated, Job
from thermogym.calibration.network_fit import NetworkFit, TrainingLog
from thermogym.calibration.power import power_draws
from thermogym.calibration.timeline import Timeline, elapsed_s, fitting_step_s, make_timeline, row_spacing_s
from thermogym.data.logs.log import Log
from thermogym.data.roles import ROLES
from thermogym.errors import InputError
from thermogym.model import Model, unit_of
from thermogym.physics.loads import WEEKEND_SHARE
from thermogym.plant import Plant

LEAST_HOURS = 12
LONGEST_POWER_MEAN_S = 1800.0  # a machine's run is often shorter
LEAST_DAYS_FOR_WEEKENDS = 12
AIR_LAG_S = 1200.0  # assumed, only to place rows of means


@dataclass(frozen=True)
class FittedNetwork:
    """`runs` include any inferred column. `before_the_end` gives the model as fitted without the held-out rows."""

    parts: Calibrated
    runs: list[pd.DataFrame]
    before_the_end: Callable[[Model], Model]
    hold_out: float
    """0 if the log turned out to have no end to spare."""


class _Sampled(NamedTuple):
    equations: Any
    timeline: Timeline
    posterior: Posterior
    earlier: Posterior
    diagnostics: dict[str, Any]


def calibrate_network(
    plant: Plant, fit: NetworkFit, log: Log, options: Any, hold_out: float, job: Job
) -> FittedNetwork:
    if (hours := sum(elapsed_s(run)[-1] for run in log.runs) / 3600) < LEAST_HOURS:
        raise InputError(f"Too short to learn from: it covers {hours:.1f} h, and needs {LEAST_HOURS}. Log for a week.")
    inferred = {} if {fit.main, "power"} & set(log.roles) else fit.inferred_inputs(log.runs)
    log = replace(log, runs=[run.assign(**{r: v[i] for r, v in inferred.items()}) for i, run in enumerate(log.runs)])
    needed = [role for choices in plant.load("log").needed for role in choices if role in log.roles]
    banded = [role for role in needed if ROLES[role].kind == "reading"]
    seen = _with_levels(fit, log, options, banded[-1])
    seen.notes.extend(f"The {role}'s runs were inferred from the temperature, not logged." for role in inferred)
    candidates = fit.candidates_for(seen)

    simplest, sensors = candidates[0], list(candidates[0].sensors)
    controlled = [role for role in simplest.inputs if role in fit.equipment]
    task = operation.task_of(seen, controlled, banded, simplest.surroundings, fit.steps_s)
    step_s = fitting_step_s(seen.runs, sensors, task["step_s"])
    before = _before_the_end(seen, hold_out, (*simplest.inputs, *sensors), fit.least_points * step_s)
    if before is seen and hold_out:
        seen.notes.append("The log is too short, or changes too late, for its end to be held out.")
        hold_out = 0.0
    figures = before.rows.drop(columns="time")
    usual = ({"ambient_temp": task["ambient"]["mean"]} if "ambient" in task else {}) | figures.mean().to_dict()
    if missing := [role for role in (*simplest.inputs, *simplest.surroundings) if role not in usual]:
        raise InputError(f"The fit needs {', '.join(missing)}, which this log lacks. Add it, or --map it.")
    inputs = {role: usual[role] for role in (*simplest.inputs, *simplest.surroundings)}
    if log.clock != "elapsed" and before.rows["time"].dt.date.nunique() >= LEAST_DAYS_FOR_WEEKENDS:
        usual["weekend"] = WEEKEND_SHARE
    spacing_s = row_spacing_s(seen.runs)
    timelines = {
        name: make_timeline(seen.runs, inputs, sensors, step_s, reading_delay_s=rows * spacing_s)
        for name, rows in _row_timings(spacing_s).items()
        if rows < 1 or not job.stamps_given
    }
    plain = next(iter(timelines.values()))
    _check_length(fit, plain, job)

    def power_of(rows: TrainingLog, count: int) -> dict[str, np.ndarray]:
        return power_draws(rows, simplest, inputs, count, job.seed) if "power" in figures else {}

    power = power_of(seen, job.draws)
    full_heat_w, fixed, task["power"] = fit.capacity(seen, simplest, {n: float(v.mean()) for n, v in power.items()})
    fixed |= {"mean_ambient_temp": usual["ambient_temp"]} if "ambient" in task else {}
    job.say("\n".join([*seen.notes, f"Fitting {len(plain):,} steps of {step_s:g} s."]))
    priors = [fit.priors(each, usual, figures.std().to_dict(), fixed, full_heat_w) for each in candidates]
    said = len(seen.notes)
    if own := fit.own_posterior(seen, priors[0], plain.before(1 - hold_out), job):
        found = _Sampled(simplest, plain, own[0], own[0], {"actuator_evidence": own[1]})
    else:
        found = _sampled(fit, priors, timelines, hold_out, job, seen.notes)
    equations, timeline = found.equations, found.timeline

    def finished(rows: TrainingLog, posterior: Posterior, power: dict[str, np.ndarray], count: int) -> Any:
        draws, own_task = (
            {n: np.full(count, v) for n, v in fixed.items()} | posterior.pooled(count) | power,
            deepcopy(task),
        )
        fit.finish(rows, equations, draws, own_task)
        return draws, own_task

    early_count = min(next(iter(found.earlier.params.values())).size, job.draws)
    early_draws = finished(replace(seen, notes=[]), found.earlier, power_of(before, early_count), early_count)[0]
    draws, task = finished(seen, found.posterior, power, job.draws)
    if "ambient" in task and "ambient_temp" not in figures:
        inputs["ambient_temp"] = task["ambient"]["mean"]
        timeline.inputs["ambient_temp"][:] = inputs["ambient_temp"]
    job.say("\n".join(seen.notes[said:]))

    # The earlier draws' errors, since those at the held-out end are the fairest sample of errors to come.
    readings = {role: (usual[role], figures[role].std()) for role in sensors}
    misses = Misses.of(timeline, partial(forecast, equations, early_draws, usual=readings))
    early_misses = misses.before(1 - hold_out)
    early_range = {
        "roles": {role: {"mean": usual[role], "sd": figures[role].std()} for role in sensors},
        "band_scales": early_misses.band_scales(),
    }
    early_draws |= _roughness(equations, early_misses, early_count)
    draws |= _roughness(equations, misses, job.draws)
    names = {kind: name for name, kind in plant.load("task").structures.items()}
    parts = Calibrated(
        structure={"name": names[type(equations)], **asdict(equations)},
        draws=draws,
        units={name: unit_of(name) for name in draws},
        task=task,
        training=pd.concat([run[log.roles] for run in log.runs]),
        data_range={
            "spans": [[run["time"].iloc[end].isoformat() for end in (0, -1)] for run in log.runs],
            "level_scales": seen.scales,
            "usual_inputs": inputs,
            "step_s": step_s,
            "reading_delay_s": timeline.reading_delay_s,
            "row_spacing_s": spacing_s,
            "band_scales": misses.band_scales(),
            "inferred": list(inferred),
        },
        posterior=found.posterior,
        diagnostics=found.diagnostics | {"notes": seen.notes},
        tables={"inferred.csv": pd.concat(run[["time", *inferred]] for run in log.runs)} if inferred else {},
    )

    def before_the_end(model: Model) -> Model:
        roles = model.data_range["roles"] | early_range["roles"]
        return replace(model, draws=early_draws, data_range=model.data_range | early_range | {"roles": roles})

    return FittedNetwork(parts, log.runs, before_the_end, hold_out)


def _with_levels(fit: NetworkFit, log: Log, options: Any, reading: str) -> TrainingLog:
    main, equipment = fit.main, fit.equipment
    by_power = fit.power_shows_runs and main not in log.roles
    check_clocks_agree(log, reading, {"power" if by_power else main: equipment[main], **equipment})
    if by_power and (mean_over_s := log.mean_over_s("power")) >= LONGEST_POWER_MEAN_S:
        raise InputError(
            f"Its power is a mean over about {mean_over_s / 60:.0f} minutes, which doesn't show when the "
            f"{main} runs. Export the power in W, or the {main}'s state, every few minutes or at each "
            "change. Home Assistant keeps those for the last ten days."
        )
    scales = fit.level_scales(operation.evenly(log.runs), [role for role in log.roles if ROLES[role].may_be_state])
    runs = [fit.with_levels(run, scales) for run in log.runs]
    seen = TrainingLog(runs, operation.evenly(runs), scales, options)
    if "modulates" in scales:
        seen.notes.append(f"The {main}'s level is taken from the power, and is 1 at {scales['running_w']:,.0f} W.")
    elif on_above_w := fit.runs_above_w(scales):
        seen.notes.append(f"The {main} is taken to run when the power is above {on_above_w:.0f} W.")
    return seen


def _row_timings(spacing_s: float) -> dict[str, float]:
    """How many rows after its stamp a reading may lie among the inputs.

    A mean lies half a row on. Over a long row the air has time to settle, so the row's own inputs count for more.
    """
    lags = spacing_s / AIR_LAG_S
    return {
        "inputs that hold from their row's time": 0.0,
        "rows that are means over their interval": float(-1 / np.expm1(-lags) - 1 / lags),
        "inputs that are stamped at the end of their interval": 1.0,
    }


def _before_the_end(log: TrainingLog, hold_out: float, roles: Sequence[str], least_s: float) -> TrainingLog:
    """The log without its held-out end, unless that would leave too little to fit: then it is the log itself."""
    runs = [run.iloc[: holdout.first_held_out(run, hold_out)] for run in log.runs]
    rows, lasts_s = operation.evenly(runs), sum(elapsed_s(run)[-1] for run in runs)
    whole = (rows.count() > 0).all() and (rows[list(roles)].nunique() > 1).all()
    return replace(log, runs=runs, rows=rows) if hold_out and whole and lasts_s >= least_s else log


def _sampled(
    fit: NetworkFit,
    priors: Sequence[NetworkPriors],
    timelines: Mapping[str, Timeline],
    hold_out: float,
    job: Job,
    notes: list[str],
) -> _Sampled:
    best, by_one_step, compared = choose(priors, timelines, hold_out)
    # A flagged defrost stops the machine, so it is evidence too, even where its level otherwise hardly moves.
    switched = [role for role in best.equations.inputs if role in (*fit.equipment, *fit.other_consumers)]
    evidence = by_one_step.evidence_for(switched) if switched else None
    posterior, earlier = best.posteriors(job.draws, job.seed, job.progress)
    timing = next(name for name, timeline in timelines.items() if timeline is best.timeline)
    notes.extend([f"The log fits best as one with {timing}."] * bool(best.timeline.reading_delay_s))
    diagnostics = {"actuator_evidence": evidence, "candidates": compared}
    return _Sampled(best.equations, best.timeline, posterior, earlier, diagnostics)


def _roughness(equations: Any, misses: Misses, count: int) -> dict[str, np.ndarray]:
    """For each quick random load, that of the errors of the sensor nearest to it."""
    draws: dict[str, np.ndarray] = {}
    for load, node in equations.random_loads.items():
        role = next((role for role in equations.sensors if role.startswith(node.partition("_")[0])), None)
        found = {} if load.endswith("drift") else misses.roughness(role or next(iter(equations.sensors)))
        draws |= {f"{load}_{name}": np.full(count, value) for name, value in found.items()}
    return draws


def _check_length(fit: NetworkFit, timeline: Timeline, job: Job) -> None:
    for role, readings in timeline.readings.items():
        usable = timeline.known & np.isfinite(readings)
        hours = timeline.step_s[usable].sum() / 3600
        if hours < LEAST_HOURS or usable.sum() < fit.least_points:
            raise InputError(
                f"Too short to learn from: it has {role} and the inputs for {hours:.1f} h "
                f"({usable.sum()} steps), and needs {LEAST_HOURS} h and {fit.least_points} steps. Log for a "
                "week, or --ignore an input that is mostly missing."
            )
        if (lost := 1 - usable.sum() / np.isfinite(readings).sum()) > 0.05:
            job.say(f"{lost:.0%} of {role} falls where an input is missing, and is left out. See --ignore.")
        if np.ptp(readings[usable]) == 0:
            raise InputError(f"{role} never changes. Check its sensor and column.")
