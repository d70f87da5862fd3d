"""The report's sections for a thermal network: its forecasts, its sampler, and the task that its log shows."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.calibration.holdout import FORECASTERS
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.inference.sampler import GOOD_R_HAT
from thermogym.calibration.network_fit import Remarks
from thermogym.calibration.operation import LONGEST_MINIMUM_S
from thermogym.calibration.replay import advice
from thermogym.calibration.replay.engineering import engineering_figures, in_one_line
from thermogym.calibration.replay.report import engineering_table, load_figure
from thermogym.model import Model
from thermogym.report import plots
from thermogym.report.page import Page

_MOST_PLOTTED_ROWS = 20_000
_ENOUGH_FORECASTS = 5
_UNCHECKED = "No readings were held out, so nothing checks this model."


def add_sections(page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame, remarks: Remarks) -> None:
    scores, quantities = model.diagnostics["held_out"], model.diagnostics["quantities"]
    worst = sorted(quantities, key=lambda name: -quantities[name]["r_hat"])[:4]
    chains = {f"{name} (R-hat {quantities[name]['r_hat']:.3f})": posterior.sampled[name] for name in worst}
    figures = []
    if scores:
        longest = checked[checked["run"] == checked["run"].mode()[0]].dropna(subset="logged")
        opening = longest[longest["time"] <= longest["time"].min() + pd.Timedelta(hours=6)]
        figures = [_forecast_figure(longest), _forecast_figure(opening)]
    page.include(
        Path(__file__).with_suffix(".html"),
        model=model,
        remarks=remarks,
        cautions=cautions(model),
        scores=[
            {"Reading": r, **s["rmse_k"], "95% interval covers": f"{s['coverage']:.1%}"} for r, s in scores.items()
        ],
        too_few=_too_few_forecasts(model),
        figures=figures,
        chains=plots.mcmc_figure(chains),
        longest_minimum_s=LONGEST_MINIMUM_S,
        engineering=engineering_table(model, posterior.priors),
        load=load_figure(model),
        candidates=[each | {"chosen": "yes" * each["chosen"]} for each in model.diagnostics.get("candidates", ())],
        loose=[
            posterior.priors[name].meaning for name in model.diagnostics["not_pinned_down"] if name in posterior.priors
        ],
    )


def summary(model: Model, remarks: Remarks) -> list[str]:
    scores = model.diagnostics["held_out"]
    errors = " and ".join(f"{role} to {score['rmse_k'][FORECASTERS['mean']]:.2f} K" for role, score in scores.items())
    lines = [f"The model forecasts {errors} (RMSE) on rows that it never saw." if scores else _UNCHECKED]
    for role, score in scores.items():
        errors = ", ".join(f"{label} {rmse_k:.2f} K" for label, rmse_k in score["rmse_k"].items())
        lines.append(f"Held-out {role}, open loop. RMSE: {errors}. The 95% interval covers {score['coverage']:.0%}.")
    lines += [*_too_few_forecasts(model), *advice.replay_in_words(model), advice.trust(model)]
    lines.append(f"{in_one_line(engineering_figures(model))} {remarks.parameters}")
    lines.append(f"It has {model.draw_count:,} draws, with a worst R-hat of {model.diagnostics['worst_r_hat']:.3f}.")
    for role, (low, high) in model.task["bands"].items():
        lines.append(
            f"Controllers must keep {role} from {low:g} to {high:g} °C, {remarks.band}. "
            f"For your own limits, give train and bench --set 'bands.{role}=[LOW,HIGH]'."
        )
    return [*lines, *remarks.findings, *cautions(model)]


def _too_few_forecasts(model: Model) -> list[str]:
    fewest = min((score["forecasts"] for score in model.diagnostics["held_out"].values()), default=_ENOUGH_FORECASTS)
    if fewest >= _ENOUGH_FORECASTS:
        return []
    few = f"{fewest} forecasts" if fewest > 1 else "one forecast"
    return [f"The held-out stretch holds only {few}, so another could rank these differently."]


def cautions(model: Model) -> list[str]:
    found = []
    for role, score in model.diagnostics["held_out"].items():
        best = min(score["rmse_k"], key=score["rmse_k"].get)
        if best != FORECASTERS["mean"]:
            found.append(f"On the held-out {role}, {best} forecasts better than this model.")
        if score["coverage"] < 0.8:
            found.append(
                f"The interval of {role} is too narrow on the held-out stretch: the model is overconfident there."
            )
    found += advice.cautions(model)
    if model.diagnostics["worst_r_hat"] >= GOOD_R_HAT:
        found.append(f"R-hat is not below {GOOD_R_HAT}, so the intervals are rough. More draws would help.")
    return found


def _forecast_figure(checked: pd.DataFrame) -> Figure:
    fig, axes = plots.figure(checked["role"].nunique(), sharex=True)
    for ax, (role, rows) in zip(axes[:, 0], checked.groupby("role", sort=False), strict=True):
        rows = rows.iloc[:: 1 + len(rows) // _MOST_PLOTTED_ROWS]
        squared_k2 = rows[["constant", "arx"]].sub(rows["logged"], axis=0).pow(2).mean().fillna(np.inf)
        others = {FORECASTERS[name]: rows[name] for name in ("last", squared_k2.idxmin())}
        times = rows["time"]
        plots.forecast(ax, times, rows["logged"], rows["mean"], rows["lo"], rows["hi"], f"{role}, °C", others)
    return fig
