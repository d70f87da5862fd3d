"""`fit` and `predict` for every thermal network: fit on a timeline, and forecast with a Kalman filter."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from thermogym.calibration import forecast_report, holdout
from thermogym.calibration.inference.bands import scaled
from thermogym.calibration.inference.forecast import forecast
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.method import Calibrated, Job
from thermogym.calibration.network_calibration import calibrate_network
from thermogym.calibration.network_fit import NetworkFit
from thermogym.calibration.replay.advice import longest_rest_h
from thermogym.calibration.replay.blank_inputs import blank_rows, forecast_under_thermostat, power_error
from thermogym.calibration.replay.held_out import Replay, figures, replay
from thermogym.calibration.replay.learning import learn_thermostat
from thermogym.calibration.replay.report import add_replay
from thermogym.calibration.replay.stretches import usual_readings
from thermogym.calibration.timeline import AMBIENT_ROLES, make_timeline, row_spacing_s
from thermogym.data.logs.log import Log
from thermogym.data.roles import ROLES
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.plant import Plant
from thermogym.report.page import Page

LEAST_ACTUATOR_EVIDENCE = 5.0


class Checked(NamedTuple):
    """The held-out rows: forecast with the logged inputs, and replayed under the log's thermostat."""

    forecasts: pd.DataFrame
    played: Replay | None


@dataclass(frozen=True)
class NetworkMethod:
    plant: Plant
    fit: NetworkFit

    cautions = staticmethod(forecast_report.cautions)

    def unread(self, model: Model | None) -> list[str]:
        if model is None or "level_scales" not in model.data_range:
            return list(self.fit.unused_roles)
        used = {*model.equations.sensors, *model.data_range["roles"].keys() & model.data_range["usual_inputs"]}
        used |= {"power"} if self.fit.runs_above_w(model.data_range["level_scales"]) else set()
        # Equipment that the model lacks is still read, for the warning that the forecast ignores it.
        return [name for name, role in ROLES.items() if name not in used and not role.may_be_state]

    def calibrate(self, log: Log, options: Any, hold_out: float, job: Job) -> Calibrated:
        # The matrices are so small that BLAS's threads would only spin, and take the cores from the chains.
        with threadpool_limits(1):
            return self._calibrate(log, options, hold_out, job)

    def _calibrate(self, log: Log, options: Any, hold_out: float, job: Job) -> Calibrated:
        fitted = calibrate_network(self.plant, self.fit, log, options, hold_out, job)
        parts, signs, hold_out = fitted.parts, self.fit.equipment, fitted.hold_out
        seen = {"roles": parts.training.agg(["mean", "std"]).rename({"std": "sd"}).to_dict(), **parts.data_range}
        draft = Model(self.plant.name, parts.structure, parts.draws, parts.task, seen, parts.units, {}, {})
        runs = [self.fit.with_levels(run, seen["level_scales"]) for run in fitted.runs]
        thermostat = earlier = learn_thermostat(draft, runs, signs, job.seed)
        played = None
        if thermostat and hold_out:
            # No held-out figure may rest on the held-out rows, through the plant or through its thermostat.
            before = fitted.before_the_end(draft)
            training = [run.iloc[: holdout.first_held_out(run, hold_out)] for run in runs]
            if earlier := learn_thermostat(before, training, signs, job.seed):
                played = replay(before, earlier, runs, hold_out, job.seed)

        def check(model: Model) -> Checked:
            before, inferred = fitted.before_the_end(model), seen["inferred"]
            # Runs that were inferred from the readings would give the hidden ones away.
            before = replace(before, task=before.task | {"thermostat": earlier if inferred else None})
            shown = [run.drop(columns=inferred) for run in fitted.runs]
            return Checked(
                holdout.forecasts(before, shown, list(model.equations.sensors), hold_out, self.predict), played
            )

        found = played and thermostat and figures(played, thermostat["steady"], played.machine in seen["inferred"])
        return replace(
            parts,
            task=parts.task | {"thermostat": thermostat},
            data_range=parts.data_range | power_error(draft, runs),
            diagnostics=parts.diagnostics | {"replay": found, "longest_rest_h": longest_rest_h(draft, runs)},
            check=check,
        )

    def scores(self, checked: Checked) -> dict[str, Any]:
        return holdout.scores(checked.forecasts)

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

    def report(self, page: Page, model: Model, posterior: Posterior, checked: Checked) -> None:
        add_replay(page, model, checked.played)
        forecast_report.add_sections(page, model, posterior, checked.forecasts, self.fit.remarks(model))

    def summary(self, model: Model) -> list[str]:
        return forecast_report.summary(model, self.fit.remarks(model))

    def predict(self, model: Model, run: pd.DataFrame) -> pd.DataFrame:
        equations, seen = model.equations, model.data_range
        if "level_scales" not in seen:
            raise InputError("this model was not fitted to a log, so it can't predict one. Use one from `fit`.")
        inputs, scales, step_s = seen["usual_inputs"], seen["level_scales"], seen["step_s"]
        # Equipment that never moved in the fit has no effect, but may still hide the main machine's power.
        unused = ROLES.keys() - {*inputs, *(self.fit.other_consumers if self.fit.runs_above_w(scales) else ())}
        run = self.fit.with_levels(run, {name: scale for name, scale in scales.items() if name not in unused})
        run = run.assign(**{role: np.nan for role in seen.get("inferred", ()) if role not in run})
        needed = [role for role in inputs if role in seen["roles"] or role not in AMBIENT_ROLES]
        if missing := ", ".join(role for role in needed if role not in run):
            raise InputError(f"the model was fitted with {missing}, which this log lacks. Add it, or --map it.")
        # Rows of another length come from another export, of which the fit knew nothing.
        delay_s = seen.get("reading_delay_s", 0.0)
        delay_s *= np.isclose(row_spacing_s([run]), seen.get("row_spacing_s", 2 * delay_s), rtol=0.1)
        roles = list(equations.sensors)
        run = run.reindex(columns=["time", *needed, *roles])
        if (blank := blank_rows(model, run)).any():
            return run[["time"]].assign(**forecast_under_thermostat(model, run, blank, delay_s))
        timeline, usual = make_timeline([run], inputs, roles, step_s, True, delay_s), usual_readings(model)
        columns = {
            f"{role}_{part}": values[timeline.row >= 0]
            for role, band in forecast(equations, model.draws, timeline, usual).items()
            for part, values in scaled(band, seen["band_scales"][role], timeline, role, step_s, usual[role])
            ._asdict()
            .items()
        }
        return run[["time"]].assign(**columns)
