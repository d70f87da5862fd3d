"""The DX study's figures."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from thermogym.plants.dx.fit import filters
from thermogym.plants.dx.fit.prepare import Prepared
from thermogym.plants.dx.study.analysis import Contest
from thermogym.plants.dx.study.models import FORMS, VARIABLES, Candidate, Regression
from thermogym.report import plots

LABELS = {
    "indoor_temp": "indoor, °C",
    "outdoor_temp": "outdoor, °C",
    "airflow": "airflow, m³/s",
    "indoor_humidity_ratio": "indoor humidity, kg/kg",
    "target_kw": "capacity, kW",
}
_MOST_PANELS, _MOST_POINTS = 12, 6000


def temp_drops(prepared: Prepared) -> Figure:
    """The rows that reached filter 5, for the steps that have most of them."""
    rows = prepared.rows[prepared.rows["removed_by"].isin(["", filters.TEMP_DROP, filters.CAPACITY])]
    limits, common = prepared.limits[filters.TEMP_DROP], rows["step"].value_counts().index[:_MOST_PANELS]
    steps = [step for step in limits if step in common]
    tiers = math.ceil(len(steps) / 3)
    fig, axes = plots.figure(tiers, min(len(steps), 3), height=0.4 + 1.9 * tiers)
    for ax, step in zip(axes.flat, steps, strict=False):
        drop = (rows["indoor_temp"] - rows["supply_temp"])[rows["step"] == step].dropna()
        ax.plot(*filters.density(drop.to_numpy()))
        ax.axvspan(*limits[step], color=plots.COLOURS[2], alpha=0.12, linewidth=0)
        ax.axvline(np.mean(limits[step]), color=plots.COLOURS[2], linewidth=0.8)
        ax.set(xlabel=f"drop in K at {step}", yticks=[])
    for ax in axes.flat[len(steps) :]:
        ax.set_visible(False)
    return fig


def capacities(prepared: Prepared, rated_w: float | None) -> Figure:
    fig, [[ax]] = plots.figure(height=3.4)
    rows = _thinned(prepared.rows, 4 * _MOST_POINTS).rename_axis("row")
    capped, cooling_kw = rows["removed_by"] == filters.CAPACITY, rows[filters.cooling_column(rows)] / 1e3
    groups = {"kept": rows["kept"], "removed by filter 6": capped, "removed earlier": ~rows["kept"] & ~capped}
    levels_w = {"highest limit": max((high for _, high in prepared.limits[filters.CAPACITY].values()), default=np.nan)}
    levels_w |= {"rated": rated_w, "115% of rated": filters.OVER_RATED * rated_w} if rated_w else {}
    for (label, level_w), dashes in zip(levels_w.items(), (":", "--", "-."), strict=False):
        ax.axhline(level_w / 1e3, color=plots.INK, linewidth=1, ls=dashes, label=label)
    table = pd.DataFrame({label: cooling_kw.where(inside) for label, inside in groups.items()})
    plots.lines(ax, table, LABELS["target_kw"], marker=".", markersize=1.5, markeredgewidth=0.5, ls="")
    for handle in ax.get_legend().get_lines():
        handle.set_markersize(8)
    return fig


def distributions(contest: Contest) -> Figure:
    columns = list(contest.rows.filter(LABELS))
    fig, [axes] = plots.figure(1, len(columns), height=2.7)
    for ax, name in zip(axes, columns, strict=True):
        parts = [part[name].round(9) for part in (contest.training, contest.test)]
        edges = ax.hist(pd.concat(parts), 25, density=True, color="#d5dbe1", label="all")[1]
        ax.hist(parts, edges, density=True, histtype="step", label=["training", "test"])
        ax.set(xlabel=LABELS[name], yticks=[])
        ax.locator_params(axis="x", nbins=3)
    fig.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    return fig


def r_squared(contest: Contest) -> Figure:
    """Training R² of each form, for each set of variables."""
    wide = contest.table.dropna(subset="training_r2").pivot(index="variables", columns="form", values="training_r2")
    wide = wide.loc[wide.max(axis=1).sort_values(ascending=False).index].rename(lambda names: names.replace(";", ", "))
    fig, [[ax]] = plots.figure(height=1.2 + 0.32 * len(wide))
    plots.bars(ax, wide.filter(FORMS).rename(columns=FORMS), xlim=(0, 1), xlabel="R² on the training rows")
    return fig


def forms_of(contest: Contest) -> list[Regression]:
    """Each form in the selected variables and the outdoor temperature."""
    wanted = {*contest.selected.candidate.variables, "t_out"}
    candidates = (Candidate(form, tuple(name for name in VARIABLES if name in wanted)) for form in FORMS)
    return [contest.fitted[candidate] for candidate in candidates if candidate in contest.fitted]


def against_outdoor_temp(contest: Contest) -> Figure:
    training = contest.training
    usual = training[training["step"] == training["step"].mode().iloc[0]]
    sweep = pd.DataFrame({"outdoor_temp": np.linspace(training["outdoor_temp"].min(), training["outdoor_temp"].max())})
    sweep = sweep.assign(**usual.filter(VARIABLES.values()).drop(columns="outdoor_temp").median())
    fig, [[ax]] = plots.figure(height=3.6)
    ax.plot("outdoor_temp", "target_kw", ".", data=_thinned(usual), markersize=2, color="#c4c4c4", label="logged")
    curves = {FORMS[fitted.candidate.form]: fitted.predict(sweep) for fitted in forms_of(contest)}
    table = pd.DataFrame(curves, sweep["outdoor_temp"].rename(LABELS["outdoor_temp"]))
    plots.lines(ax, table, f"capacity at {usual['step'].iloc[0]}, kW", linewidth=1.5)
    return fig


def diagnostics(contest: Contest) -> Figure:
    """Parity, residuals against fitted values, and a normal Q–Q plot, for the test rows."""
    fig, [[parity, spread, normal]] = plots.figure(1, 3, height=3.3)
    logged, predicted = _thinned(contest.test)["target_kw"], contest.selected.predict(_thinned(contest.test))
    plots.dots(parity, logged, predicted, 1, xlabel="logged, kW", ylabel="predicted, kW")
    plots.dots(spread, predicted, logged - predicted, 0, xlabel="predicted, kW", ylabel="residual, kW")
    _normal_quantiles(normal, contest.selected, contest.test)
    return fig


def quantiles_by_form(contest: Contest) -> Figure:
    compared = [fitted for fitted in forms_of(contest) if fitted.candidate.form != "log_tout"]
    fig, [axes] = plots.figure(1, len(compared), height=3.2, sharey=True)
    for ax, fitted in zip(axes, compared, strict=True):
        _normal_quantiles(ax, fitted, contest.test)
    return fig


def _normal_quantiles(ax: Axes, fitted: Regression, rows: pd.DataFrame) -> None:
    residuals = rows["target_kw"] - fitted.predict(rows)
    normal, ordered = stats.probplot(residuals, fit=False)
    label = f"{FORMS[fitted.candidate.form]} model's residual, kW"
    plots.dots(ax, residuals.mean() + residuals.std() * normal, ordered, 1, xlabel="normal quantile, kW", ylabel=label)


def _thinned(rows: pd.DataFrame, most: int = _MOST_POINTS) -> pd.DataFrame:
    return rows.iloc[:: math.ceil(len(rows) / most)]
