"""How `fit` and `predict` treat a DX unit, and its sections of the fit's report."""

import pandas as pd
from matplotlib.figure import Figure

from thermogym.calibration.fit_report import add_parameters
from thermogym.calibration.inference.posterior import Posterior
from thermogym.data.roles import ROLES
from thermogym.model import Model
from thermogym.plants.dx.fit import bands
from thermogym.plants.dx.fit import check as fit_check
from thermogym.plants.dx.fit import fitting as fit
from thermogym.report import plots
from thermogym.report.page import Page

_MOST_PLOTTED_ROWS = 3000
_LEAST_LEAD_SHARE = 0.01
_RANGE_UNITS = {"indoor_temp": "°C", "outdoor_temp": "°C", "indoor_humidity_ratio": "kg/kg", "airflow": "m³/s"}


class DxMethod:
    settings = fit.Settings
    calibrate = staticmethod(fit.calibrate)
    scores = staticmethod(fit_check.scores)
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
        lines = _basis(model)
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
        _predictions(page, model, checked)
        centres = ", ".join(f"{name} {centre:.4g}" for name, centre in model.structure["centres"].items())
        remark = (
            f"Each curve is a sum of coefficients times terms, with inputs measured from these centres: {centres}. "
            'In the draws, the coefficient of "power: airflow × stage" is named power_per_airflow_per_stage.'
        )
        add_parameters(page, model, posterior, remark, _as_product)
        page.text(f"The likelihood is that of {model.diagnostics['likelihood']}. The draws are independent.")
        _task(page, model)
        page.heading("Filters")
        columns = ("Filter", "A kept row", "Rows removed", "Rows left")
        rows = [
            (row["name"], f"skipped: {row['skipped']}" if row["skipped"] else row["rule"], row["removed"], row["left"])
            for row in model.diagnostics["filters"]
        ]
        page.table(pd.DataFrame(rows, columns=columns))


METHOD = DxMethod()


def _score_cautions(model: Model) -> list[str]:
    found = []
    for output, score in model.diagnostics["held_out"].items():
        best, best_w = min(score["rmse_w"].items(), key=lambda entry: entry[1])
        own_w = score["rmse_w"][fit_check.PREDICTORS["mean"]]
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


def _predictions(page: Page, model: Model, checked: pd.DataFrame) -> None:
    page.heading("Predictions on data that the fit did not see")
    if checked.empty:
        page.notice("No rows were held out, so nothing here checks the model.")
        return
    page.text(
        f"About {model.provenance['hold_out']:.0%} of the steady rows were held out. Each is predicted from its "
        f"conditions. {' '.join(_basis(model))}"
    )
    rows = [
        {"Output": output, "Rows": score["rows"], **score["rmse_w"]}
        | {
            "R²": score["r2"],
            "RMSE ÷ mean": f"{score['rmse_share']:.1%}",
            "RMSE that the band allows for": score["band_sd_w"],
            "95% band covers": f"{score['coverage']:.1%}",
        }
        for output, score in model.diagnostics["held_out"].items()
    ]
    page.table(rows, "RMSE in W, of this model and of three least-squares baselines; then this model's other scores.")
    page.figure(_figure(checked), "Left: logged against predicted. Right: the errors in the log's order.")


def _figure(checked: pd.DataFrame) -> Figure:
    fig, axes = plots.figure(checked["output"].nunique(), 2)
    for (parity, order), (output, rows) in zip(axes, checked.groupby("output", sort=False), strict=True):
        kw = (
            rows[["logged", "mean", "lo", "hi"]].reset_index(drop=True).iloc[:: 1 + len(rows) // _MOST_PLOTTED_ROWS]
            / 1e3
        )
        parity.plot(kw["mean"], kw["logged"], ".", markersize=3, alpha=0.5)
        parity.axline((kw["mean"].mean(),) * 2, slope=1, color=plots.INK, linewidth=0.8)
        parity.set(xlabel=f"predicted {output}, kW", ylabel="logged, kW")
        errors = kw.sub(kw["mean"], axis=0)
        order.fill_between(kw.index, errors["lo"], errors["hi"], alpha=0.2, linewidth=0, label="95% band")
        order.plot(errors["logged"], ".", markersize=2, color=plots.INK)
        order.set(xlabel="held-out row", ylabel="logged − predicted, kW")
        plots.legend(order)
    return fig


def _task(page: Page, model: Model) -> None:
    task, structure = model.task, model.structure
    page.heading("What the environment takes from the log")
    page.facts(
        {
            "Rated capacity": f"{task['rated_capacity_w']:,.0f} W",
            "Its sensible part": f"{task['rated_sensible_w']:,.0f} W",
            "Rated COP": float(model.draws["nominal_cop"][0]),
            "Electric power": task["power"],
        }
    )
    page.text(
        "Ratings are for the top step at 26.7 °C and 50% RH indoors and 35 °C outdoors, or the nearest point of the "
        f"envelope. The start-up lag of {task['start_lag_s']:g} s is assumed. The unit runs for at least "
        f"{task['min_on_s']:g} s and rests for at least {task['min_off_s']:g} s: the shortest in the log, or five "
        "minutes if that is longer or the log shows none."
    )
    page.table(pd.DataFrame(structure["steps"]).rename(columns={"airflow": "airflow, m³/s"}), "The running steps.")
    rows = [
        {"Input": name, "Lowest": low, "Highest": high, "Unit": _RANGE_UNITS.get(name, "")}
        for name, (low, high) in structure["envelope"].items()
    ]
    page.table(rows, "The envelope. Inputs outside it are clamped, and the environment scores the time spent there.")
