"""`fit` and `predict` for every thermal network: fit on a timeline, and forecast with a Kalman filter."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import forecast_report, holdout
from thermogym.calibration.inference.bands import scaled
from thermogym.calibration.inference.forecast import forecast
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.method import Calibrated, Job
from thermogym.calibration.network_calibration import calibrate_network
from thermogym.calibration.network_fit import NetworkFit
from thermogym.calibration.timeline import (
    AMBIENT_ROLES,
    make_timeline,
    row_spacing_s,
)
from thermogym.data.logs.log import Log
from thermogym.data.roles import ROLES
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.plant import Plant
from thermogym.report.page import Page

LEAST_ACTUATOR_EVIDENCE = 5.0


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
        used |= {"power"} if self.fit.runs_above_w(model.data_range["level_scales"]) else set()
        # Equipment that the model lacks is still read, for the warning that the forecast ignores it.
        return [name for name, role in ROLES.items() if name not in used and not role.may_be_state]

    def calibrate(self, log: Log, options: Any, hold_out: float, job: Job) -> Calibrated:
        fitted = calibrate_network(self.plant, self.fit, log, options, hold_out, job)

        def check(model: Model) -> pd.DataFrame:
            earlier, roles = fitted.before_the_end(model), list(model.equations.sensors)
            return holdout.forecasts(earlier, fitted.runs, roles, hold_out, self.predict)

        return replace(fitted.parts, check=check)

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
        unused = ROLES.keys() - {*inputs, *(self.fit.other_consumers if self.fit.runs_above_w(scales) else ())}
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
