"""The room study's figures."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from thermogym.plants.room.study.analysis import RoomFindings, spikes_of
from thermogym.plants.room.study.scores import FAMILIES
from thermogym.report import plots


def label(series: str) -> str:
    """
    >>> label("indoor_temp"), label("reference_d")
    ('indoor temperature', 'reference D')
    """
    return series.replace("_temp", " temperature").replace("_d", " D")


def _broken(findings: RoomFindings) -> pd.DataFrame:
    """The series on the local clock, with an empty row before each stretch so that lines break at gaps."""
    steps = findings.tables["series"]
    steps = pd.concat([steps.loc[steps["fresh"], ["time"]], steps]).sort_index(kind="stable")
    return steps.set_index(steps["time"].dt.tz_localize(None))


def indices(findings: RoomFindings) -> Figure:
    fig, axes = plots.figure(2, 1, height=4.8, sharex=True)
    steps = _broken(findings)
    for [ax], suffix, ylabel in zip(axes, ("_di", "_d"), ("discomfort index, °C", "D, K"), strict=True):
        labels = {name + suffix: name for name in (*findings.specimens, "outdoor")}
        plots.lines(ax, steps.filter(labels).rename(columns=labels), ylabel)
    ax.axhline(0, color=plots.INK, linewidth=0.7)
    return fig


def distributions(findings: RoomFindings) -> Figure:
    fig, axes = plots.figure(len(findings.specimens), 3)
    for (histogram, pp, qq), name in zip(axes, findings.specimens, strict=True):
        gap = np.sort(findings.tables["series"][f"{name}_d"])
        shares, limits = (np.arange(len(gap)) + 0.5) / len(gap), (gap[0] - np.ptp(gap) / 4, gap[-1] + np.ptp(gap) / 4)
        histogram.hist(gap, bins=40, density=True, color=plots.COLOURS[-1], alpha=0.35)
        for fit in findings.tables["distributions"].query("specimen == @name").itertuples():
            fitted = FAMILIES[fit.family](fit.location, fit.scale)
            histogram.plot(gap, fitted.pdf(gap), label=fit.family)
            plots.dots(pp, fitted.cdf(gap), shares, 1, xlabel="fitted probability", ylabel="observed probability")
            plots.dots(qq, fitted.ppf(shares), gap, 1, xlabel="fitted quantile", ylabel="observed quantile")
        histogram.set(xlabel=f"{name} D, K", ylabel="density")
        qq.set(xlim=limits, ylim=limits)
    plots.legend(axes[0, 0])
    return fig


def posteriors(findings: RoomFindings) -> Figure:
    fig, axes = plots.figure(len(findings.specimens), 2, height=0.7 + 2 * len(findings.specimens))
    axes[0, 0].get_gridspec().set_width_ratios([3, 1])
    for (series, density), row in zip(axes, findings.tables["thresholds"].itertuples(), strict=True):
        levels = {"posterior mean": row.posterior_mean, "baseline": row.index_threshold}
        table = pd.DataFrame({"logged": _broken(findings)[f"{row.specimen}_d"], **levels})
        plots.lines(series, table, f"{row.specimen} D, K", with_legend=row.Index == 0)
        span = row.posterior_mean + row.posterior_sd * np.linspace(-4, 4, 101)
        density.plot(span, stats.norm.pdf(span, row.posterior_mean, row.posterior_sd))
        density.set(xlabel="mean of D, K", ylabel="posterior density")
    return fig


def predictions(findings: RoomFindings) -> Figure:
    """For each series: all of it, its test part, and a parity plot."""
    steps, names = _broken(findings), findings.network.series
    fig, axes = plots.figure(len(names), 3, height=0.8 + 1.8 * len(names))
    axes[0, 0].get_gridspec().set_width_ratios([5, 3, 2])
    for (whole, close, parity), name in zip(axes, names, strict=True):
        parts = {part: steps[f"{name}_predicted"].where(steps["part"] == part) for part in ("training", "test")}
        table = pd.DataFrame({"logged": steps[name], **parts})
        plots.lines(whole, table, label(name), with_legend=name == names[0])
        plots.lines(close, table[steps["part"].bfill() == "test"], "", with_legend=False)
        plots.dots(parity, steps[name], table[list(parts)], 1, xlabel="logged", ylabel="predicted")
    return fig


def losses(findings: RoomFindings) -> Figure:
    fig, [[ax]] = plots.figure(height=2.6)
    plots.lines(ax, findings.tables["losses"].set_index("epoch").rename(columns=label), "loss", marker=".")
    ax.set_yscale("log")
    return fig


def skill(findings: RoomFindings) -> Figure:
    fig, [axes] = plots.figure(1, len(findings.network.series), height=2.8)
    for ax, (name, rows) in zip(axes, findings.tables["skill"].groupby("series", sort=False), strict=True):
        table = rows.pivot(index="minutes", columns="model", values="rmse").rename_axis("minutes ahead")
        plots.lines(ax, table, f"RMSE of {label(name)}, K", with_legend=ax is axes[-1], marker=".")
        ax.set_ylim(bottom=0)
    return fig


def spike_bars(findings: RoomFindings) -> Figure:
    steps, suffix = _broken(findings), "_predicted" if findings.passed else ""
    fig, axes = plots.figure(2 * len(findings.specimens), 1, height=0.8 + 3 * len(findings.specimens), sharex=True)
    half_step = pd.Timedelta(seconds=findings.network.step_s / 2)
    edges = np.column_stack([steps.index - half_step, steps.index + half_step]).ravel()
    for pair, row in zip(axes.reshape(-1, 2), findings.tables["thresholds"].itertuples(), strict=True):
        hot, index = spikes_of(steps, row, suffix)
        causes = {"index only": index & ~hot, "temperature only": hot & ~index, "both": hot & index}
        for ax, kind, threshold in zip(pair, ("temp", "d"), (row.hot_temp, row.index_threshold), strict=True):
            for (cause, on), colour in zip(causes.items(), plots.COLOURS, strict=False):
                style = {"color": colour, "alpha": 0.35, "linewidth": 0, "label": cause}
                ax.fill_between(edges, 0, 1, where=on.repeat(2), transform=ax.get_xaxis_transform(), **style)
            ax.axhline(threshold, color=plots.INK, linewidth=0.7, ls="--")
            name = f"{row.specimen}_{kind}"
            plots.lines(ax, steps[[name + suffix]], label(name), ax is axes[0, 0], color=plots.INK, label=None)
    return fig
