"""The report's sections for a plant with hidden state: its forecasts, and the task that its log shows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.calibration.fit_report import add_parameters, add_sampler, sampler_cautions
from thermogym.calibration.holdout import FORECASTERS
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.usage import LONGEST_MINIMUM_S
from thermogym.model import Model
from thermogym.report import plots
from thermogym.report.page import Page

_LIKELIHOODS = {
    "exact": "exact: one step ahead, as the log shows no sign that the structure is wrong",
    "both horizons": "one step and up to 16 hours ahead, tempered for the misfit of the structure",
    "paper, one-step": "independent one-step errors, which makes the posterior too narrow",
    "paper, open-loop": "independent errors of 1,000-minute runs, which makes the posterior too narrow",
}
_MOST_PLOTTED_ROWS = 20_000
_ENOUGH_FORECASTS = 5


class Remarks(NamedTuple):
    """What a plant has to say about the report's parameters, its task, and where its band comes from."""

    parameters: str
    task: str
    band: str


def add_sections(page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame, remarks: Remarks) -> None:
    _forecasts(page, model, checked)
    add_parameters(page, model, posterior, remarks.parameters)
    add_sampler(page, model, posterior, _LIKELIHOODS[model.diagnostics["likelihood"]])
    _task(page, model, remarks.task)


def summary(model: Model, remarks: Remarks) -> list[str]:
    lines = []
    for role, score in model.diagnostics["held_out"].items():
        errors = ", ".join(f"{label} {rmse_k:.2f} K" for label, rmse_k in score["rmse_k"].items())
        lines.append(f"Held-out {role}, open loop. RMSE: {errors}. The 95% band covers {score['coverage']:.0%}.")
    lines += _too_few_forecasts(model)
    for role, (low, high) in model.task.get("bands", {}).items():
        lines.append(
            f"Controllers must keep {role} from {low:g} to {high:g} °C, {remarks.band}. "
            f"For your own limits, give train and bench --set 'bands.{role}=[LOW,HIGH]'."
        )
    return lines + cautions(model)


def _too_few_forecasts(model: Model) -> list[str]:
    fewest = min((score["forecasts"] for score in model.diagnostics["held_out"].values()), default=_ENOUGH_FORECASTS)
    if fewest >= _ENOUGH_FORECASTS:
        return []
    return [f"The held-out stretch holds only {fewest} forecast(s), so another could rank these differently."]


def cautions(model: Model) -> list[str]:
    found = []
    for role, score in model.diagnostics["held_out"].items():
        best = min(score["rmse_k"], key=score["rmse_k"].get)
        if best != FORECASTERS["mean"]:
            found.append(f"On the held-out {role}, {best} forecasts better than this model.")
        if score["coverage"] < 0.8:
            found.append(f"The band of {role} is too narrow on the held-out stretch: the model is overconfident there.")
    return found + sampler_cautions(model)


def _forecasts(page: Page, model: Model, checked: pd.DataFrame) -> None:
    page.heading("Forecasts on data that the fit did not see")
    scores = model.diagnostics["held_out"]
    if not scores:
        page.notice("No readings were held out, so nothing here checks the model.")
        return
    page.text(
        f"The last {model.provenance['hold_out']:.0%} of each run was held out. There the readings are hidden for "
        "1,000 minutes at a time, with 250 shown in between, and each forecaster runs open loop on the logged inputs."
    )
    for caution in cautions(model):
        page.notice(caution)
    rows = [
        {"Reading": role, **score["rmse_k"], "95% band covers": f"{score['coverage']:.1%}"}
        for role, score in scores.items()
    ]
    page.table(rows, " ".join(["RMSE in K over the hidden readings; lower is better.", *_too_few_forecasts(model)]))
    longest = checked[checked["run"] == checked["run"].mode()[0]].dropna(subset="logged")
    page.figure(
        _forecast_figure(longest),
        "The held-out stretch. Forecasts break where readings are shown.",
    )
    opening = longest[longest["time"] <= longest["time"].min() + pd.Timedelta(hours=6)]
    page.figure(_forecast_figure(opening), "Its first six hours.")


def _forecast_figure(checked: pd.DataFrame) -> Figure:
    fig, axes = plots.figure(checked["role"].nunique(), sharex=True)
    for ax, (role, rows) in zip(axes[:, 0], checked.groupby("role", sort=False), strict=True):
        rows = rows.iloc[:: 1 + len(rows) // _MOST_PLOTTED_ROWS]
        squared_k2 = rows[["constant", "arx"]].sub(rows["logged"], axis=0).pow(2).mean().fillna(np.inf)
        others = {FORECASTERS[name]: rows[name] for name in ("last", squared_k2.idxmin())}
        times = rows["time"].dt.tz_localize(None)
        plots.forecast(ax, times, rows["logged"], rows["mean"], rows["lo"], rows["hi"], f"{role}, °C", others)
    return fig


def _task(page: Page, model: Model, remark: str) -> None:
    task = model.task
    page.heading("What the environment takes from the log")
    facts = {"Step": f"{task['step_s']:g} s"}
    facts |= {f"Band of {role}": f"{low:g} to {high:g} °C" for role, (low, high) in task.get("bands", {}).items()}
    for control in task["controls"]:
        low, high = control["range"]
        levels = "on or off" if low == high else f"off, or {low:.2f} to {high:.2f}"
        least = "runs for at least {min_on_s:g} s, and rests for at least {min_off_s:g} s".format(**task | control)
        facts[f"Action {control['name']}"] = f"{levels}; {least}"
    if defrost := task.get("defrost"):
        facts["Defrost"] = f"{defrost['duration_s'] / 60:.0f} min every {defrost['period_s'] / 3600:.1f} h"
    if outdoor := task.get("outdoor"):
        facts["Outdoors"] = f"{outdoor['mean']:.1f} ± {outdoor['daily_swing_k']:.1f} °C over the day"
        facts["Sun"] = f"up to {max(task['sun']['hourly_w_m2']):.0f} W/m² on a mean day"
    page.facts(facts | {"Electric power": task["power"]})
    page.text(
        f"No machine may switch faster than it did in the log, up to a limit of {LONGEST_MINIMUM_S:,} s. If you know "
        f"that it can, set min_on_s and min_off_s. {remark}"
    )
    for note in model.diagnostics["notes"]:
        page.text(note)
