"""`fit` and `predict` for plants with hidden state: fit on a timeline, forecast with a Kalman filter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import forecast_report, holdout
from thermogym.calibration.clocks import check_clocks_agree
from thermogym.calibration.fitted import LEAST_HOURS, Fitted, Job
from thermogym.calibration.inference.bands import band_scales, scaled
from thermogym.calibration.inference.forecast import forecast
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.method import Calibrated
from thermogym.calibration.timeline import elapsed_s, make_timeline, row_spacing_s
from thermogym.data.logs.log import Log
from thermogym.data.roles import ROLES
from thermogym.errors import InputError
from thermogym.model import Model, unit_of
from thermogym.report.page import Page

LEAST_ACTUATOR_EVIDENCE = 5.0
LONGEST_POWER_MEAN_S = 1800.0  # a compressor's run is often shorter
ROWS_ARE_MEANS = "The temperature follows its own row's heat, so each row is taken for a mean over its interval."


@dataclass(frozen=True)
class HiddenStateMethod:
    """`with_levels` gives a run the inputs of the plant, among them the `derived_inputs` that a log may only imply."""

    settings: type
    fit: Callable[[Sequence[pd.DataFrame], Any, Job], Fitted]
    with_levels: Callable[[pd.DataFrame, Mapping[str, float]], pd.DataFrame]
    remarks: forecast_report.Remarks
    derived_inputs: tuple[str, ...] = ()
    without_equipment: str = ""
    """What else a user can do with a log in which the equipment has no effect."""
    unused_roles: tuple[str, ...] = ()
    """Left unread, so that the baselines don't forecast from what the model never sees."""

    def unread(self, model: Model | None) -> list[str]:
        if model is None or "level_scales" not in model.data_range:
            return list(self.unused_roles)
        used = {*model.equations.sensors, *model.data_range["roles"].keys() & model.data_range["usual_inputs"]}
        if "compressor_on_above_w" in model.data_range["level_scales"]:
            used.add("power")
        # Equipment that the model lacks is still read, for the warning that the forecast ignores it.
        return [name for name, role in ROLES.items() if name not in used and not role.may_be_state]

    def calibrate(self, log: Log, settings: Any, hold_out: float, job: Job) -> Calibrated:
        if (hours := sum(elapsed_s(run)[-1] for run in log.runs) / 3600) < LEAST_HOURS:
            raise InputError(
                f"Too short to learn from: it covers {hours:.1f} h, and needs {LEAST_HOURS}. Log for a week."
            )
        check_clocks_agree(log)
        implied = "compressor" in self.derived_inputs and "compressor" not in log.roles
        if implied and (mean_over_s := log.mean_over_s("power")) >= LONGEST_POWER_MEAN_S:
            raise InputError(
                f"Its power is a mean over about {mean_over_s / 60:.0f} minutes, which doesn't show when the "
                "compressor runs. Export the power in W, or the compressor's state, every few minutes or at each "
                "change. Home Assistant keeps those for the last ten days."
            )
        training = [run.iloc[: holdout.first_held_out(run, hold_out)] for run in log.runs]
        if empty := [role for role in log.roles if all(run[role].isna().all() for run in training)]:
            raise InputError(f"{', '.join(empty)} has values only in the held-out end. Pass --hold-out 0.")
        fitted = self.fit(training, settings, job)
        delay_s = fitted.timeline.reading_delay_s
        notes = [*fitted.notes, ROWS_ARE_MEANS] if delay_s else fitted.notes

        rows = pd.concat([run[log.roles] for run in training])
        usual = {role: (rows[role].mean(), rows[role].std()) for role in fitted.plant.sensors}
        scales = {role: [1.0, 1.0] for role in usual}
        if fitted.posterior.method["likelihood"] != "exact":
            scales = band_scales(fitted.timeline, lambda shown: forecast(fitted.plant, fitted.draws, shown, usual))

        def check(model: Model) -> pd.DataFrame:
            return holdout.forecasts(model, log.runs, list(model.equations.sensors), hold_out, self.predict)

        return Calibrated(
            structure=fitted.structure,
            draws=fitted.draws,
            units={name: unit_of(name) for name in fitted.draws},
            task=fitted.task,
            training=rows,
            data_range={
                "spans": [[run["time"].iloc[end].isoformat() for end in (0, -1)] for run in training],
                "level_scales": fitted.level_scales,
                "usual_inputs": fitted.usual_inputs,
                "step_s": fitted.step_s,
                "reading_delay_s": delay_s,
                "band_scales": scales,
            },
            posterior=fitted.posterior,
            diagnostics={"actuator_evidence": fitted.actuator_evidence, "notes": notes},
            check=check,
        )

    def scores(self, checked: pd.DataFrame) -> dict[str, Any]:
        return holdout.scores(checked)

    def faults(self, model: Model) -> list[str]:
        evidence = model.diagnostics["actuator_evidence"]
        if evidence is None or evidence >= LEAST_ACTUATOR_EVIDENCE:
            return []
        lagless = " Eq. 12 has no lags, so try the default structure too." * (model.structure["name"] == "paper")
        return [
            "The log shows no effect of the equipment on the temperature: a model without it fits as well. "
            "Check the columns, their clocks, and that 1 means on: state codes need --on. If they are right, log for "
            "longer: in a day or two, loads that aren't logged, such as defrosts, can hide the effect."
            + lagless
            + self.without_equipment
        ]

    def cautions(self, model: Model) -> list[str]:
        return forecast_report.cautions(model)

    def report(self, page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame) -> None:
        forecast_report.add_sections(page, model, posterior, checked, self.remarks)

    def summary(self, model: Model) -> list[str]:
        return forecast_report.summary(model, self.remarks)

    def predict(self, model: Model, run: pd.DataFrame) -> pd.DataFrame:
        plant, seen = model.equations, model.data_range
        if "level_scales" not in seen:
            raise InputError("this model was not fitted to a log, so it can't predict one. Use one from `fit`.")
        # Equipment that never moved in the fit has no effect. A heater's state still tells its power from cooling's.
        unused = ROLES.keys() - {*seen["usual_inputs"]}
        unused -= {"heater", "defrost"} if "compressor_on_above_w" in seen["level_scales"] else set()
        run = self.with_levels(run, {name: scale for name, scale in seen["level_scales"].items() if name not in unused})
        needed = [role for role in seen["usual_inputs"] if role in (*seen["roles"], *self.derived_inputs)]
        if missing := [role for role in needed if role not in run]:
            raise InputError(
                f"the model was fitted with {', '.join(missing)}, which this log lacks. Add it, or --map it."
            )
        delay_s = seen.get("reading_delay_s", 0.0)
        timeline = make_timeline(
            [run[["time", *needed]].join(run.filter(plant.sensors))],
            seen["usual_inputs"],
            list(plant.sensors),
            seen["step_s"],
            every_row=True,
            # Rows of another length come from another export, of which the fit knew nothing.
            reading_delay_s=delay_s if np.isclose(row_spacing_s([run]), 2 * delay_s, rtol=0.1) else 0.0,
        )
        usual = {role: (seen["roles"][role]["mean"], seen["roles"][role]["sd"]) for role in plant.sensors}
        rows = np.flatnonzero(timeline.row >= 0)
        scales, step_s = seen["band_scales"], seen["step_s"]
        columns = {
            f"{role}_{part}": values[rows]
            for role, band in forecast(plant, model.draws, timeline, usual).items()
            for part, values in scaled(band, scales[role], timeline, role, step_s)._asdict().items()
        }
        return run[["time"]].assign(**columns)
