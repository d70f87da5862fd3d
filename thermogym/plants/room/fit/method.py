"""How `fit` and `predict` treat a room, and what they say of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from thermogym.calibration.forecast_report import Remarks
from thermogym.calibration.hidden_state import HiddenStateMethod
from thermogym.calibration.inference.posterior import Posterior
from thermogym.model import Model
from thermogym.plants.room.fit.bands import LOGGED_SHARE
from thermogym.plants.room.fit.fitting import Settings, fit
from thermogym.plants.room.fit.log_task import in_watts, with_levels
from thermogym.plants.room.fit.priors import loss_w_per_k
from thermogym.plants.room.task import OCCUPIED_HOURS
from thermogym.report.page import Page


class RoomMethod(HiddenStateMethod):
    def summary(self, model: Model) -> list[str]:
        return [*super().summary(model), *_task_in_words(model), _building_in_words(model)]

    def report(self, page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame) -> None:
        parameters = f"{_building_in_words(model)} {self.remarks.parameters}"
        task = " ".join([self.remarks.task, *_task_in_words(model)])
        told = replace(self, remarks=self.remarks._replace(parameters=parameters, task=task))
        HiddenStateMethod.report(told, page, model, posterior, checked)


def _task_in_words(model: Model) -> list[str]:
    if "idle_band" not in model.task:
        return []
    (arrive, leave), (low, high) = OCCUPIED_HOURS, model.task["idle_band"]
    return [
        f"The band holds while people are in, which is assumed to be from {arrive:02.0f}:00 to {leave:02.0f}:00, as in "
        "a home. For an office, give train and bench --set 'occupied_hours=[8,17]'.",
        f"The empty room may range from {low:g} to {high:g} °C. To change that: --set 'idle_band=[LOW,HIGH]'.",
    ]


def _building_in_words(model: Model) -> str:
    """The figures that an energy audit would give, which the sampled ratios hide."""
    draws = model.draws
    ua_w_per_k = loss_w_per_k(draws)
    capacity_j_per_k = sum(draws[f"{node}_j_per_k"] for node in ("indoor", "contents", "mass"))
    figures = {"Heat loss (UA)": (ua_w_per_k, "W/K"), "heat capacity": (capacity_j_per_k / 3.6e6, "kWh/K")}
    figures["their ratio, the time constant,"] = capacity_j_per_k / ua_w_per_k / 3600, "h"
    said = "; ".join(f"{name} {_spread(values, unit)}" for name, (values, unit) in figures.items())
    watts = any(map(in_watts, model.data_range["level_scales"].values()))
    return f"{said}. " + ("Brackets hold 90%." if watts else "No watts were logged, so only the ratio is measured.")


def _spread(values: np.ndarray, unit: str) -> str:
    low, median, high = (float(f"{each:.3g}") for each in np.quantile(values, [0.05, 0.5, 0.95]))
    return f"{median:,g} {unit} ({low:,g} to {high:,g})"


REMARKS = Remarks(
    parameters="A log shows only ratios of heat to heat capacity, so the table's are relative to full power.",
    task="A log doesn't show what people find comfortable. The band is an assumed one, moved into the range that "
    f"holds {LOGGED_SHARE:.0%} of the fitted rows, since the model is a guess beyond it.",
    band="an assumed band, moved into the fitted rows' range",
)
UNUSED_ROLES = ("indoor_rh", "outdoor_rh", "reference_temp")
FORECAST_ONLY = " For a model that only forecasts, pass --ignore heating --ignore cooling."
METHOD = RoomMethod(Settings, fit, with_levels, REMARKS, without_equipment=FORECAST_ONLY, unused_roles=UNUSED_ROLES)
