"""`fit` and `predict` for every thermal network: fit on a timeline, and forecast with a Kalman filter."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import forecast_report, holdout, operation
from thermogym.calibration.clocks import check_clocks_agree
from thermogym.calibration.inference.bands import band_scales, scaled
from thermogym.calibration.inference.forecast import forecast
from thermogym.calibration.inference.posterior import Posterior, best_of
from thermogym.calibration.method import Calibrated, Job
from thermogym.calibration.network_fit import NetworkFit, TrainingLog
from thermogym.calibration.power import power_draws
from thermogym.calibration.timeline import (
    AMBIENT_ROLES,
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
from thermogym.report.page import Page

LEAST_HOURS, LEAST_ACTUATOR_EVIDENCE = 12, 5.0
LONGEST_POWER_MEAN_S = 1800.0  # a machine's run is often shorter
# How many rows after its stamp a reading may lie among the inputs, and what that says of the log.
ROW_TIMINGS = {
    0.0: "",
    0.5: "The temperature follows its own row's inputs in part, so each row is taken for a mean over its interval.",
    1.0: "The temperature follows its own row's inputs, so those are taken to be stamped at the end of their interval.",
}


@dataclass(frozen=True)
class NetworkMethod:
    plant: Plant
    fit: NetworkFit

    scores = staticmethod(holdout.scores)
    cautions = staticmethod(forecast_report.cautions)

    def unread(self, model: Model | None) -> list[str]:
        if model is None or "level_scales" not in model.data_range:
            return list(self.fit.unused_roles)
        used = {*model.equations.sensors, *model.data_range["roles"].keys() & model.data_range["usual_inputs"]}
        used |= {"power"} if self._runs_by_power(model.data_range["level_scales"]) else set()
        # Equipment that the model lacks is still read, for the warning that the forecast ignores it.
        return [name for name, role in ROLES.items() if name not in used and not role.may_be_state]

    def calibrate(self, log: Log, options: Any, hold_out: float, job: Job) -> Calibrated:
        fit, training = self.fit, [run.iloc[: holdout.first_held_out(run, hold_out)] for run in log.runs]
        needed = [role for choices in self.plant.load("log").needed for role in choices if role in log.roles]
        banded = [role for role in needed if ROLES[role].kind == "reading"]
        self._check_log(log, training, banded[-1])
        scales = fit.level_scales(operation.evenly(training), [role for role in log.roles if ROLES[role].may_be_state])
        runs = [fit.with_levels(run, scales) for run in training]
        seen = TrainingLog(runs, operation.evenly(runs), scales, options)
        candidates = fit.candidates_for(seen)

        simplest, figures = candidates[0], seen.rows.drop(columns="time")
        controlled = [role for role in simplest.inputs if role in fit.equipment]
        task = operation.task_of(seen, controlled, banded, simplest.surroundings, fit.steps_s)
        if on_above_w := self._runs_by_power(scales):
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
        self._check_length(timeline, job)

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
        names = {kind: name for name, kind in self.plant.load("task").structures.items()}
        return Calibrated(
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
            },
            posterior=posterior,
            diagnostics={"actuator_evidence": evidence, "notes": seen.notes},
            check=lambda model: holdout.forecasts(model, log.runs, list(readings), hold_out, self.predict),
        )

    def faults(self, model: Model) -> list[str]:
        evidence = model.diagnostics["actuator_evidence"]
        if evidence is None or evidence >= LEAST_ACTUATOR_EVIDENCE:
            return []
        return [
            "The log shows no effect of the equipment on the temperature: a model without it fits as well. "
            "Check the columns, their clocks, and that 1 means on: state codes need --on. If they are right, log for "
            "longer: in a day or two, loads that aren't logged, such as defrosts, can hide the effect. "
            + self.fit.remarks(model).no_effect
        ]

    def report(self, page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame) -> None:
        forecast_report.add_sections(page, model, posterior, checked, self.fit.remarks(model))

    def summary(self, model: Model) -> list[str]:
        return forecast_report.summary(model, self.fit.remarks(model))

    def predict(self, model: Model, run: pd.DataFrame) -> pd.DataFrame:
        equations, seen = model.equations, model.data_range
        if "level_scales" not in seen:
            raise InputError("this model was not fitted to a log, so it can't predict one. Use one from `fit`.")
        inputs, scales, step_s = seen["usual_inputs"], seen["level_scales"], seen["step_s"]
        # Equipment that never moved in the fit has no effect, but may still hide the main machine's power.
        unused = ROLES.keys() - {*inputs, *(self.fit.other_consumers if self._runs_by_power(scales) else ())}
        run = self.fit.with_levels(run, {name: scale for name, scale in scales.items() if name not in unused})
        needed = [role for role in inputs if role in seen["roles"] or role not in AMBIENT_ROLES]
        if missing := ", ".join(role for role in needed if role not in run):
            raise InputError(f"the model was fitted with {missing}, which this log lacks. Add it, or --map it.")
        # Rows of another length come from another export, of which the fit knew nothing.
        delay_s = seen.get("reading_delay_s", 0.0)
        delay_s *= np.isclose(row_spacing_s([run]), seen.get("row_spacing_s", 2 * delay_s), rtol=0.1)
        roles = list(equations.sensors)
        timeline = make_timeline([run.filter(["time", *needed, *roles])], inputs, roles, step_s, True, delay_s)
        usual = {role: (seen["roles"][role]["mean"], seen["roles"][role]["sd"]) for role in roles}
        columns = {
            f"{role}_{part}": values[timeline.row >= 0]
            for role, band in forecast(equations, model.draws, timeline, usual).items()
            for part, values in scaled(band, seen["band_scales"][role], timeline, role, step_s)._asdict().items()
        }
        return run[["time"]].assign(**columns)

    def _runs_by_power(self, scales: dict[str, float]) -> float | None:
        return scales.get(f"{self.fit.main}_on_above_w")

    def _check_log(self, log: Log, training: Sequence[pd.DataFrame], reading: str) -> None:
        if (hours := sum(elapsed_s(run)[-1] for run in log.runs) / 3600) < LEAST_HOURS:
            raise InputError(
                f"Too short to learn from: it covers {hours:.1f} h, and needs {LEAST_HOURS}. Log for a week."
            )
        main, equipment = self.fit.main, self.fit.equipment
        check_clocks_agree(log, reading, {main: equipment[main], "power": equipment[main], **equipment})
        if main not in log.roles and (mean_over_s := log.mean_over_s("power")) >= LONGEST_POWER_MEAN_S:
            raise InputError(
                f"Its power is a mean over about {mean_over_s / 60:.0f} minutes, which doesn't show when the "
                f"{main} runs. Export the power in W, or the {main}'s state, every few minutes or at each "
                "change. Home Assistant keeps those for the last ten days."
            )
        if empty := [role for role in log.roles if all(run[role].isna().all() for run in training)]:
            raise InputError(f"{', '.join(empty)} has values only in the held-out end. Pass --hold-out 0.")

    def _check_length(self, timeline: Timeline, job: Job) -> None:
        for role, readings in timeline.readings.items():
            usable = timeline.known & np.isfinite(readings)
            hours = timeline.step_s[usable].sum() / 3600
            if hours < LEAST_HOURS or usable.sum() < self.fit.least_points:
                raise InputError(
                    f"Too short to learn from: the fitted part has {role} and the inputs for {hours:.1f} h "
                    f"({usable.sum()} steps), and needs {LEAST_HOURS} h and {self.fit.least_points} steps. Log for a "
                    "week, or --ignore an input that is mostly missing."
                )
            if (lost := 1 - usable.sum() / np.isfinite(readings).sum()) > 0.05:
                job.say(f"{lost:.0%} of {role} falls where an input is missing, and is left out. See --ignore.")
            if np.ptp(readings[usable]) == 0:
                raise InputError(f"{role} never changes in the fitted part of the log. Check its sensor and column.")
