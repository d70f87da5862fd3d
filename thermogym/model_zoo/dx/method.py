"""How `fit` and `predict` treat a DX unit, and its sections of the fit's report."""

import pandas as pd
from matplotlib.figure import Figure

from thermogym.model_zoo.calibration.posterior import Posterior
from thermogym.model_zoo.dx import bands, fit, fit_check
from thermogym.model_zoo.fit_report import add_parameters, add_sampler, sampler_cautions
from thermogym.model_zoo.model import Model
from thermogym.report import plots
from thermogym.report.page import Page

_MOST_PLOTTED_ROWS = 3000
_RANGE_UNITS = {"indoor_temp": "°C", "outdoor_temp": "°C", "indoor_humidity_ratio": "kg/kg", "airflow": "m³/s"}


class DxMethod:
    settings = fit.Settings
    calibrate = staticmethod(fit.calibrate)
    scores = staticmethod(fit_check.scores)
    predict = staticmethod(bands.predict_rows)

    def faults(self, model: Model) -> list[str]:
        if 0.5 < (cop := float(model.draws["nominal_cop"][0])) < 15:
            return []
        return [f"The unit's COP comes out at {cop:.3g}. Check the units of power, capacity and airflow."]

    def summary(self, model: Model) -> list[str]:
        lines = []
        for output, score in model.diagnostics["held_out"].items():
            errors = ", ".join(f"{label} {rmse_w:,.0f} W" for label, rmse_w in score["rmse_w"].items())
            lines.append(f"Held-out {output}. RMSE: {errors}. The 95% band covers {score['coverage']:.0%}.")
        return lines + _cautions(model)

    def report(self, page: Page, model: Model, posterior: Posterior, checked: pd.DataFrame) -> None:
        for caution in _cautions(model):
            page.notice(caution)
        _predictions(page, model, checked)
        centres = ", ".join(f"{name} {centre:.4g}" for name, centre in model.structure["centres"].items())
        remark = f"Each curve is a sum of coefficients times inputs, measured from these centres: {centres}."
        add_parameters(page, model, posterior, remark)
        add_sampler(page, model, posterior, model.diagnostics["likelihood"])
        _task(page, model)
        page.heading("Filters")
        columns = ("Filter", "A kept row", "Rows removed", "Rows left")
        rows = [
            (row["name"], f"skipped: {row['skipped']}" if row["skipped"] else row["rule"], row["removed"], row["left"])
            for row in model.diagnostics["filters"]
        ]
        page.table(pd.DataFrame(rows, columns=columns))


METHOD = DxMethod()


def _cautions(model: Model) -> list[str]:
    found = []
    for output, score in model.diagnostics["held_out"].items():
        rmse_w = score["rmse_w"]
        best = min(rmse_w, key=rmse_w.get)
        if rmse_w[best] < 0.8 * rmse_w[fit_check.PREDICTORS["mean"]] and score["rmse_share"] > 0.005:
            found.append(f"On the held-out {output}, a plain baseline ({best}) is clearly better than this model.")
        if score["coverage"] < 0.8:
            found.append(f"The band of {output} is too narrow on the held-out rows: the model is overconfident there.")
    return found + model.diagnostics["notes"] + sampler_cautions(model)


def _predictions(page: Page, model: Model, checked: pd.DataFrame) -> None:
    page.heading("Predictions on data that the fit did not see")
    if checked.empty:
        page.notice("No rows were held out, so nothing here checks the model.")
        return
    page.text(
        f"About {model.provenance['hold_out']:.0%} of the steady rows were held out: whole runs if there are ten or "
        "more, else stretches of time or, in a log without time, single points. Each is predicted from its conditions."
    )
    rows = [
        {"Output": output, "Rows": score["rows"], **score["rmse_w"]}
        | {
            "R²": score["r2"],
            "RMSE ÷ mean": f"{score['rmse_share']:.1%}",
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
        f"envelope. The start-up lag ({task['start_lag_s']:g} s) and the shortest on and off times "
        f"({task['min_on_s']:g} s and {task['min_off_s']:g} s) don't come from the log."
    )
    page.table(pd.DataFrame(structure["steps"]).rename(columns={"airflow": "airflow, m³/s"}), "The running steps.")
    rows = [
        {"Input": name, "Lowest": low, "Highest": high, "Unit": _RANGE_UNITS.get(name, "")}
        for name, (low, high) in structure["envelope"].items()
    ]
    page.table(rows, "The envelope. Inputs outside it are clamped, and the environment scores the time spent there.")
