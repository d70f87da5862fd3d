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
MOST_PANELS = 12
_MOST_POINTS = 6000
_GREY = plots.COLOURS[-1]


def temp_drops(prepared: Prepared, limits: dict[str, tuple[float, float]]) -> Figure:
    """The rows that reached filter 5, for the steps that have most of them."""
    rows = prepared.rows[prepared.rows["removed_by"].isin(["", filters.TEMP_DROP, filters.CAPACITY])]
    common = rows["step"].value_counts().index[:MOST_PANELS]
    steps = [step for step in limits if step in common]
    columns = min(len(steps), 3)
    fig, axes = plots.figure(math.ceil(len(steps) / columns), columns, height=0.4 + 1.9 * math.ceil(len(steps) / 3))
    for ax, step in zip(axes.flat, steps, strict=False):
        drop = (rows["indoor_temp"] - rows["supply_temp"])[rows["step"] == step].dropna()
        ax.plot(*filters.density(drop.to_numpy()))
        ax.axvspan(*limits[step], color=plots.COLOURS[2], alpha=0.12, linewidth=0)
        ax.axvline(np.mean(limits[step]), color=plots.COLOURS[2], linewidth=0.8)
        ax.set_title(f"{step}: {len(drop):,} rows", fontsize=9)
        ax.set(xlabel="temperature drop, K", yticks=[])
    for ax in axes.flat[len(steps) :]:
        ax.set_visible(False)
    return fig


def capacities(prepared: Prepared, limits: dict[str, tuple[float, float]], rated_w: float | None) -> Figure:
    fig, axes = plots.figure(height=3.4)
    ax, rows = axes[0, 0], _thinned(prepared.rows, 4 * _MOST_POINTS)
    cooling_kw, capped = rows[filters.cooling_column(rows)] / 1e3, rows["removed_by"] == filters.CAPACITY
    groups = (
        ("removed earlier", ~rows["kept"] & ~capped, "#c4c4c4"),
        ("kept", rows["kept"], plots.COLOURS[0]),
        ("removed by filter 6", capped, plots.COLOURS[1]),
    )
    for label, inside, colour in groups:
        ax.plot(cooling_kw[inside], ".", markersize=1.5, color=colour, label=label)
    highest_w = max((high for _, high in limits.values()), default=None)
    lines = {"rated": rated_w, "115% of rated": filters.OVER_RATED * rated_w} if rated_w else {}
    if highest_w and highest_w not in lines.values():
        lines["highest limit"] = highest_w
    for (label, level_w), dashes in zip(lines.items(), ("--", ":", "-."), strict=False):
        ax.axhline(level_w / 1e3, color=plots.INK, linewidth=1, ls=dashes, label=label)
    ax.set(xlabel="row", ylabel=LABELS["target_kw"])
    ax.margins(x=0)
    plots.legend(ax)
    for handle in ax.get_legend().get_lines():
        handle.set_markersize(8)
    return fig


def distributions(contest: Contest) -> Figure:
    columns = [name for name in LABELS if name in contest.rows]
    fig, axes = plots.figure(1, len(columns), height=2.7)
    for ax, name in zip(axes[0], columns, strict=True):
        edges = np.histogram_bin_edges(contest.rows[name].round(9), 25)
        ax.hist(contest.rows[name], edges, density=True, color="#d5dbe1", label="all")
        for label, part, colour in zip(
            ("training", "test"), (contest.training, contest.test), plots.COLOURS, strict=False
        ):
            ax.hist(part[name].round(9), edges, density=True, histtype="step", color=colour, label=label)
        ax.set(xlabel=LABELS[name], yticks=[])
        ax.locator_params(axis="x", nbins=4)
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False, fontsize=9)
    return fig


def r_squared(table: pd.DataFrame) -> Figure:
    """Training R² of each form: single variables on the left, and combinations on the right."""
    wide = table.dropna(subset="training_r2").pivot(index="variables", columns="form", values="training_r2")
    wide = wide.loc[wide.max(axis=1).sort_values().index].reindex(columns=list(FORMS))
    parts = [part for _, part in wide.groupby(wide.index.str.contains(";"))]
    fig, axes = plots.figure(1, len(parts), height=1.4 + 0.36 * max(map(len, parts)), sharex=True)
    for ax, part in zip(axes[0], parts, strict=True):
        for number, (form, label) in enumerate(FORMS.items()):
            ax.barh(np.arange(len(part)) + 0.3 - 0.2 * number, part[form], 0.2, label=label)
        ax.set_yticks(range(len(part)), part.index.str.replace(";", ", "))
        ax.set(xlim=(0, 1), xlabel="R² on the training rows")
    fig.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False, fontsize=9)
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
    fig, axes = plots.figure(height=3.6)
    ax, shown = axes[0, 0], _thinned(usual)
    ax.plot(shown["outdoor_temp"], shown["target_kw"], ".", markersize=2, color=_GREY, alpha=0.3)
    for fitted in forms_of(contest):
        ax.plot(sweep["outdoor_temp"], fitted.predict(sweep), label=FORMS[fitted.candidate.form])
    ax.set(xlabel=LABELS["outdoor_temp"], ylabel=f"capacity at {usual['step'].iloc[0]}, kW")
    plots.legend(ax)
    return fig


def diagnostics(contest: Contest) -> Figure:
    """Parity, residuals against fitted values, and a normal Q–Q plot, for the test rows."""
    fig, axes = plots.figure(1, 3, height=3.3)
    (parity, spread, normal), shown = axes[0], _thinned(contest.test)
    predicted = contest.selected.predict(shown)
    dots = {"marker": ".", "ls": "", "markersize": 2 if len(shown) > 300 else 6, "alpha": 0.4}
    parity.plot(shown["target_kw"], predicted, **dots)
    parity.axline((predicted.mean(), predicted.mean()), slope=1, color=plots.INK, linewidth=0.8)
    parity.set(xlabel="logged, kW", ylabel="predicted, kW")
    spread.plot(predicted, shown["target_kw"] - predicted, **dots)
    spread.axhline(0, color=plots.INK, linewidth=0.8)
    spread.set(xlabel="predicted, kW", ylabel="residual, kW")
    _normal_quantiles(normal, contest.selected, contest.test)
    return fig


def quantiles_by_form(contest: Contest) -> Figure:
    compared = [fitted for fitted in forms_of(contest) if fitted.candidate.form != "log_tout"]
    fig, axes = plots.figure(1, len(compared), height=3.2, sharey=True)
    for ax, fitted in zip(axes[0], compared, strict=True):
        _normal_quantiles(ax, fitted, contest.test)
        ax.set_title(FORMS[fitted.candidate.form], fontsize=9)
    return fig


def _normal_quantiles(ax: Axes, fitted: Regression, rows: pd.DataFrame) -> None:
    residuals = rows["target_kw"].to_numpy() - fitted.predict(rows)
    points = min(len(residuals), 500)
    shares = (np.arange(points) + 0.5) / points
    ax.plot(stats.norm.ppf(shares), np.quantile(residuals, shares, method="hazen"), ".", markersize=3)
    ax.axline((0, residuals.mean()), slope=residuals.std(), color=plots.INK, linewidth=0.8)
    ax.set(xlabel="normal quantile", ylabel="residual, kW")


def _thinned(rows: pd.DataFrame, most: int = _MOST_POINTS) -> pd.DataFrame:
    return rows.iloc[:: math.ceil(len(rows) / most)]
