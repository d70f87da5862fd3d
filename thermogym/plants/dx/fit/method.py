"""How `fit` and `predict` treat a DX unit, and its sections of the fit's report."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from thermogym.calibration.fit_report import add_parameters
from thermogym.calibration.inference.posterior import Posterior
from thermogym.data.roles import ROLES
from thermogym.model import Model
from thermogym.plants.dx.fit import bands, check, fitting
from thermogym.report import plots
from thermogym.report.page import Page

_MOST_PLOTTED_ROWS = 3000
_LEAST_LEAD_SHARE = 0.01
_NAMING = 'In the draws, the coefficient of "power: airflow × stage" is named power_per_airflow_per_stage.'


class DxMethod:
    calibrate = staticmethod(fitting.calibrate)
    scores = staticmethod(check.scores)
    predict = staticmethod(bands.predict_rows)

    def unread(self, model: Model | None) -> list[str]:
        return [] if model is None else [role for role in ROLES if role not in bands.CONDITION_ROLES]

    def faults(self, model: Model) -> list[str]:
        found = list(model.diagnostics["no_effect"])
        if not 0.5 < (cop := float(model.draws["nominal_cop"][0])) < 15:
            found.append(f"The unit's COP comes out at {cop:.3g}. Check the units of power, capacity and airflow.")
        return found

    def cautions(self, model: Model) -> list[str]:
        return _score_cautions(model) + model.diagnostics["notes"]

    def summary(self, model: Model) -> list[str]:
        cooling = next(iter(model.structure["terms"]))
        rated = f"{model.task[f'rated_{cooling}_w']:,.0f} W of {'total' if cooling == 'capacity' else cooling} cooling"
        score = model.diagnostics["held_out"].get(cooling)
        error = f"has an RMS error of {score['rmse_share']:.1%} on held-out rows" if score else "is unchecked"
        lines = [f"The unit is rated at {rated}, and its model {error}.", *_basis(model)]
        for output, score in model.diagnostics["held_out"].items():
            errors = ", ".join(f"{label} {rmse_w:,.0f} W" for label, rmse_w in score["rmse_w"].items())
            lines.append(
                f"Held-out {output}. RMSE: {errors}. The 95% band, which allows for an RMSE of "
                f"{score['band_sd_w']:,.0f} W in a new run, covers {score['coverage']:.0%}."
            )
        return lines + self.cautions(model) + _moving_together(model)

    def report(self, page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame) -> None:
        for caution in self.cautions(model) + _moving_together(model):
            page.notice(caution)
        page.include(
            Path(__file__).with_name("report.html"),
            model=model,
            basis=_basis(model),
            scores=[{"output": name} | row | row["rmse_w"] for name, row in model.diagnostics["held_out"].items()],
            fig=None if checked.empty else _figure(checked),
            steps=pd.DataFrame(model.structure["steps"]),
            envelope=pd.DataFrame(model.structure["envelope"], ["Lowest", "Highest"]).T.rename_axis("Input"),
        )
        add_parameters(page, model, posterior, _NAMING, _as_product)


METHOD = DxMethod()


def _score_cautions(model: Model) -> list[str]:
    found = []
    for output, score in model.diagnostics["held_out"].items():
        best, best_w = min(score["rmse_w"].items(), key=lambda entry: entry[1])
        own_w = score["rmse_w"][check.PREDICTORS["mean"]]
        # A lead of less than 1% of the output is within what sensors shift by.
        if best_w < 0.8 * own_w and (1 - best_w / own_w) * score["rmse_share"] > _LEAST_LEAD_SHARE:
            found.append(
                f"On the held-out {output}, a plain baseline ({best}) errs by {best_w:,.0f} W and this model by "
                f"{own_w:,.0f} W: its curve carries over badly to those conditions. Log more of them, or fit them too "
                "with --hold-out 0."
            )
        if score["coverage"] < 0.8:
            found.append(f"The band of {output} is too narrow on the held-out rows: the model is overconfident there.")
    return found


def _moving_together(model: Model) -> list[str]:
    return [
        f"{a} and {b} move together (correlation {correlation:.2f}), so the log can't tell their effects apart. "
        "Trust their sum along the logged pairing, not either coefficient."
        for a, b, correlation in model.diagnostics["moving_together"]
    ]


def _basis(model: Model) -> list[str]:
    if not model.diagnostics["held_out"]:
        return []
    origin = model.diagnostics["held_out_rows"]
    runs = f"{origin['runs']} run{'s' * (origin['runs'] > 1)}"
    if not origin["runs_also_fitted"]:
        found = [f"The held-out rows are all of {runs} that the fit never saw."]
    elif origin["timed"]:
        found = [
            f"The held-out rows are stretches of {runs}, {origin['runs_also_fitted']} of them also fitted. So the "
            "errors below leave out the shift between runs: expect larger ones in a new run."
        ]
    else:
        found = [f"The held-out rows are single points of {runs}, from among those that were fitted."]
    if origin["absent_steps"]:
        found.append(f"No held-out row is at {' or '.join(origin['absent_steps'])}, so nothing checks the model there.")
    return found


def _as_product(name: str) -> str:
    return name.replace("_per_", ": ", 1).replace("_per_", " × ")


def _figure(checked: pd.DataFrame) -> Figure:
    fig, axes = plots.figure(checked["output"].nunique(), 2)
    for (parity, order), (output, rows) in zip(axes, checked.groupby("output", sort=False), strict=True):
        kw = rows[["logged", "mean", "lo", "hi"]].reset_index(drop=True)[:: 1 + len(rows) // _MOST_PLOTTED_ROWS] / 1e3
        errors = kw.sub(kw["mean"], axis=0)
        plots.dots(parity, kw["mean"], kw["logged"], 1, xlabel=f"predicted {output}, kW", ylabel="logged, kW")
        plots.dots(order, kw.index, errors["logged"], xlabel="held-out row", ylabel="logged − predicted, kW")
        order.fill_between(kw.index, errors["lo"], errors["hi"], alpha=0.2, linewidth=0, label="95% band")
        plots.legend(order)
    return fig
