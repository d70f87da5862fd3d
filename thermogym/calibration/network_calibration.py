"""From a log to the posterior of a thermal network."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import holdout, operation
from thermogym.calibration.clocks import check_clocks_agree
from thermogym.calibration.inference.bands import band_scales
from thermogym.calibration.inference.forecast import forecast
from thermogym.calibration.inference.posterior import best_of
from thermogym.calibration.method import Calibrated, Job
from thermogym.calibration.network_fit import NetworkFit, TrainingLog
from thermogym.calibration.power import power_draws
from thermogym.calibration.timeline import (
    Timeline,
    elapsed_s,
    fitting_step_s,
    make_timeline,
    row_spacing_s,
)
from thermogym.data.logs.log import Log
from thermogym.data.roles import ROLES
from thermogym.errors import InputError
from thermogym.model import Model, unit_of
from thermogym.plant import Plant

LEAST_HOURS = 12
LONGEST_POWER_MEAN_S = 1800.0  # a machine's run is often shorter
# How many rows after its stamp a reading may lie among the inputs, and what that says of the log.
ROW_TIMINGS = {
    0.0: "",
    0.5: "The temperature follows its own row's inputs in part, so each row is taken for a mean over its interval.",
    1.0: "The temperature follows its own row's inputs, so those are taken to be stamped at the end of their interval.",
}


@dataclass(frozen=True)
class FittedNetwork:
    """`runs` include any inferred column. `before_the_end` gives the model as fitted without the held-out rows."""

    parts: Calibrated
    runs: list[pd.DataFrame]
    before_the_end: Callable[[Model], Model]


def calibrate_network(
    plant: Plant, fit: NetworkFit, log: Log, options: Any, hold_out: float, job: Job
) -> FittedNetwork:
    inferred = {} if {fit.main, "power"} & set(log.roles) else fit.inferred_inputs(log.runs)
    log = replace(log, runs=[run.assign(**{r: v[i] for r, v in inferred.items()}) for i, run in enumerate(log.runs)])
    training = [run.iloc[: holdout.first_held_out(run, hold_out)] for run in log.runs]
    needed = [role for choices in plant.load("log").needed for role in choices if role in log.roles]
    banded = [role for role in needed if ROLES[role].kind == "reading"]
    _check_log(fit, log, training, banded[-1])
    scales = fit.level_scales(operation.evenly(training), [role for role in log.roles if ROLES[role].may_be_state])
    runs = [fit.with_levels(run, scales) for run in training]
    seen = TrainingLog(runs, operation.evenly(runs), scales, options)
    seen.notes.extend(f"The {role}'s runs were inferred from the temperature, not logged." for role in inferred)
    candidates = fit.candidates_for(seen)

    simplest, figures = candidates[0], seen.rows.drop(columns="time")
    controlled = [role for role in simplest.inputs if role in fit.equipment]
    task = operation.task_of(seen, controlled, banded, simplest.surroundings, fit.steps_s)
    if on_above_w := fit.runs_above_w(scales):
        seen.notes.append(f"The {fit.main} is taken to run when the power is above {on_above_w:.0f} W.")
    usual = ({"ambient_temp": task["ambient"]["mean"]} if "ambient" in task else {}) | figures.mean().to_dict()
    if missing := [role for role in (*simplest.inputs, *simplest.surroundings) if role not in usual]:
        raise InputError(f"The fit needs {', '.join(missing)}, which this log lacks. Add it, or --map it.")
    inputs = {role: usual[role] for role in (*simplest.inputs, *simplest.surroundings)}
    step_s, spacing_s = fitting_step_s(runs, list(simplest.sensors), task["step_s"]), row_spacing_s(runs)
    timelines = [
        make_timeline(runs, inputs, list(simplest.sensors), step_s, reading_delay_s=rows * spacing_s)
        for rows in ROW_TIMINGS
    ]
    timeline = timelines[0]
    _check_length(fit, timeline, job)

    power = power_draws(seen, simplest, inputs, job.draws, job.seed) if "power" in figures else {}
    full_heat_w, fixed, task["power"] = fit.capacity(seen, simplest, {n: float(v.mean()) for n, v in power.items()})
    fixed |= {"mean_ambient_temp": usual["ambient_temp"]} if "ambient" in task else {}
    job.say("\n".join([*seen.notes, f"Fitting {len(timeline):,} steps of {step_s:g} s."]))
    priors = [fit.priors(each, usual, figures.std().to_dict(), fixed, full_heat_w) for each in candidates]
    if own := fit.own_posterior(seen, priors[0], timeline, job):
        equations, (posterior, evidence) = simplest, own
    else:
        best = best_of(priors, timelines, step_s)
        timeline = best.timeline
        equations, evidence = best.priors.equations, best.evidence_for(controlled) if controlled else None
        posterior = best.posterior(job.draws, job.seed, job.progress)
    if timeline.reading_delay_s:
        seen.notes.append(ROW_TIMINGS[timeline.reading_delay_s / spacing_s])
        job.say(seen.notes[-1])
    draws = {name: np.full(job.draws, value) for name, value in fixed.items()} | posterior.pooled(job.draws) | power
    fit.finish(seen, equations, draws, task)

    rows = pd.concat([run[log.roles] for run in training])
    readings = {role: (rows[role].mean(), rows[role].std()) for role in equations.sensors}
    widths = {role: [1.0, 1.0] for role in readings}
    if posterior.method["likelihood"] != "exact":
        widths = band_scales(timeline, partial(forecast, equations, draws, usual=readings))
    names = {kind: name for name, kind in plant.load("task").structures.items()}
    parts = Calibrated(
        structure={"name": names[type(equations)], **asdict(equations)},  # type: ignore[call-overload]
        draws=draws,
        units={name: unit_of(name) for name in draws},
        task=task,
        training=rows,
        data_range={
            "spans": [[run["time"].iloc[end].isoformat() for end in (0, -1)] for run in training],
            "level_scales": scales,
            "usual_inputs": inputs,
            "step_s": step_s,
            "reading_delay_s": timeline.reading_delay_s,
            "row_spacing_s": spacing_s,
            "band_scales": widths,
            "inferred": list(inferred),
        },
        posterior=posterior,
        diagnostics={"actuator_evidence": evidence, "notes": seen.notes},
        tables={"inferred.csv": pd.concat(run[["time", *inferred]] for run in log.runs)} if inferred else {},
    )
    return FittedNetwork(parts, log.runs, lambda model: model)


def _check_log(fit: NetworkFit, log: Log, training: Sequence[pd.DataFrame], reading: str) -> None:
    if (hours := sum(elapsed_s(run)[-1] for run in log.runs) / 3600) < LEAST_HOURS:
        raise InputError(f"Too short to learn from: it covers {hours:.1f} h, and needs {LEAST_HOURS}. Log for a week.")
    main, equipment = fit.main, fit.equipment
    check_clocks_agree(log, reading, {main: equipment[main], "power": equipment[main], **equipment})
    if main not in log.roles and (mean_over_s := log.mean_over_s("power")) >= LONGEST_POWER_MEAN_S:
        raise InputError(
            f"Its power is a mean over about {mean_over_s / 60:.0f} minutes, which doesn't show when the "
            f"{main} runs. Export the power in W, or the {main}'s state, every few minutes or at each "
            "change. Home Assistant keeps those for the last ten days."
        )
    if empty := [role for role in log.roles if all(run[role].isna().all() for run in training)]:
        raise InputError(f"{', '.join(empty)} has values only in the held-out end. Pass --hold-out 0.")


def _check_length(fit: NetworkFit, timeline: Timeline, job: Job) -> None:
    for role, readings in timeline.readings.items():
        usable = timeline.known & np.isfinite(readings)
        hours = timeline.step_s[usable].sum() / 3600
        if hours < LEAST_HOURS or usable.sum() < fit.least_points:
            raise InputError(
                f"Too short to learn from: the fitted part has {role} and the inputs for {hours:.1f} h "
                f"({usable.sum()} steps), and needs {LEAST_HOURS} h and {fit.least_points} steps. Log for a "
                "week, or --ignore an input that is mostly missing."
            )
        if (lost := 1 - usable.sum() / np.isfinite(readings).sum()) > 0.05:
            job.say(f"{lost:.0%} of {role} falls where an input is missing, and is left out. See --ignore.")
        if np.ptp(readings[usable]) == 0:
            raise InputError(f"{role} never changes in the fitted part of the log. Check its sensor and column.")
