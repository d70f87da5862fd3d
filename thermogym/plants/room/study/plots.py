"""The room study's figures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from thermogym.plants.room.study.analysis import Findings, spikes_of
from thermogym.plants.room.study.scores import FAMILIES
from thermogym.report import plots

_BLUE, _RED, _GREEN = plots.COLOURS[:3]


def label(series: str) -> str:
    """
    >>> label("indoor_temp"), label("reference_d")
    ('indoor temperature', 'reference D')
    """
    return series.replace("_temp", " temperature").replace("_d", " D")


def _broken(findings: Findings) -> pd.DataFrame:
    """The series on the local clock, with an empty row before each stretch so that lines break at gaps."""
    steps = findings.tables["series"]
    steps = steps.assign(time=steps["time"].dt.tz_localize(None))
    return pd.concat([steps.loc[steps["fresh"], ["time"]], steps]).sort_index(kind="stable").reset_index(drop=True)


def _finish(ax: Axes, ylabel: str, legend: bool = True) -> None:
    ax.set_ylabel(ylabel, fontsize=9)
    plots.date_axis(ax)
    if legend:
        plots.legend(ax)


def indices(findings: Findings) -> Figure:
    steps = _broken(findings)
    fig, axes = plots.figure(2, 1, height=4.8, sharex=True)
    levels, gaps = axes[:, 0]
    for name in findings.specimens:
        levels.plot(steps["time"], steps[f"{name}_di"], linewidth=1, label=name)
        gaps.plot(steps["time"], steps[f"{name}_d"], linewidth=1, label=name)
    levels.plot(steps["time"], steps["outdoor_di"], color=plots.INK, linewidth=0.7, label="outdoors")
    gaps.axhline(0, color=plots.INK, linewidth=0.7)
    _finish(levels, "discomfort index, °C")
    _finish(gaps, "D, K", legend=False)
    return fig


def distributions(findings: Findings) -> Figure:
    fig, axes = plots.figure(len(findings.specimens), 3)
    for (histogram, pp, qq), name in zip(axes, findings.specimens, strict=True):
        gap = np.sort(findings.tables["series"][f"{name}_d"])
        shares, span = (np.arange(len(gap)) + 0.5) / len(gap), np.linspace(gap[0], gap[-1], 200)
        histogram.hist(gap, bins=40, density=True, color=plots.COLOURS[-1], alpha=0.35)
        for fit in findings.tables["distributions"].query("specimen == @name").itertuples():
            fitted = FAMILIES[fit.family](fit.location, fit.scale)
            histogram.plot(span, fitted.pdf(span), label=fit.family)
            pp.plot(fitted.cdf(gap), shares)
            qq.plot(fitted.ppf(shares), gap)
        for ax in (pp, qq):
            ax.axline((0, 0), slope=1, color=plots.INK, linewidth=0.7)
        limits = gap[0] - np.ptp(gap) / 4, gap[-1] + np.ptp(gap) / 4
        histogram.set(xlabel=f"{name} D, K", ylabel="density")
        pp.set(xlabel="fitted probability", ylabel="observed probability")
        qq.set(xlabel="fitted quantile", ylabel="observed quantile", xlim=limits, ylim=limits)
    plots.legend(axes[0, 0])
    return fig


def posteriors(findings: Findings) -> Figure:
    steps = _broken(findings)
    fig, axes = plots.figure(len(findings.specimens), 2, height=0.7 + 2 * len(findings.specimens))
    for (series, density), row in zip(axes, findings.tables["thresholds"].itertuples(), strict=True):
        series.get_gridspec().set_width_ratios([3, 1])
        series.plot(steps["time"], steps[f"{row.specimen}_d"], color=plots.INK, linewidth=0.7, label="D")
        series.axhline(row.posterior_mean, color=_BLUE, label="posterior mean")
        series.axhline(row.index_threshold, color=_RED, ls="--", label="baseline")
        _finish(series, f"{row.specimen} D, K", legend=row.Index == 0)
        span = row.posterior_mean + row.posterior_sd * np.linspace(-4, 4, 101)
        density.plot(span, stats.norm.pdf(span, row.posterior_mean, row.posterior_sd))
        density.set(xlabel="mean of D, K", ylabel="posterior density")
        density.locator_params(axis="x", nbins=3)
    return fig


def predictions(findings: Findings) -> Figure:
    steps, names = _broken(findings), findings.network.series
    test = steps[steps["part"].bfill() == "test"]
    fig, axes = plots.figure(len(names), 2, height=0.8 + 1.5 * len(names))
    for (whole, close), name in zip(axes, names, strict=True):
        whole.get_gridspec().set_width_ratios([2, 1])
        for ax, rows in ((whole, steps), (close, test)):
            ax.plot(rows["time"], rows[name], color=plots.INK, linewidth=2, alpha=0.3, label="logged")
            for part, colour in (("training", _BLUE), ("test", _RED)):
                predicted = rows[f"{name}_predicted"].where(rows["part"] == part)
                ax.plot(rows["time"], predicted, color=colour, linewidth=0.8, label=f"predicted, {part}")
        _finish(whole, label(name), legend=name == names[0])
        _finish(close, "", legend=False)
        close.xaxis.get_major_locator().maxticks = dict.fromkeys(range(8), 6)
    return fig


def parity(findings: Findings) -> Figure:
    steps, scores = findings.tables["series"], findings.tables["scores"]
    fig, axes = plots.figure(1, len(scores), height=3)
    for ax, row in zip(axes[0], scores.itertuples(), strict=True):
        for _, part in steps.groupby("part", sort=False):
            ax.plot(part[row.series], part[f"{row.series}_predicted"], ".", markersize=2, alpha=0.5)
        ax.axline((steps[row.series].mean(),) * 2, slope=1, color=plots.INK, linewidth=0.7)
        ax.set_title(f"R² = {row.whole_r2:.4f}", fontsize=9)
        ax.set_xlabel(label(row.series))
    axes[0, 0].set_ylabel("predicted")
    return fig


def losses(findings: Findings) -> Figure:
    table = findings.tables["losses"]
    fig, axes = plots.figure(height=2.6)
    ax = axes[0, 0]
    for name in findings.network.series:
        ax.semilogy(table["epoch"], table[name], ".-", markersize=3, label=label(name))
    ax.set(xlabel="epoch", ylabel="loss")
    plots.legend(ax)
    return fig


def skill(findings: Findings) -> Figure:
    names = findings.network.series
    fig, axes = plots.figure(1, len(names), height=2.8)
    for ax, name in zip(axes[0], names, strict=True):
        for model, rows in findings.tables["skill"].query("series == @name").groupby("model", sort=False):
            ax.plot(rows["minutes"], rows["rmse"], ".-", label=model)
        ax.set(xlabel=f"minutes ahead\n{label(name)}", ylim=(0, None))
    axes[0, 0].set_ylabel("test RMSE, K")
    plots.legend(axes[0, -1])
    return fig


def spike_bars(findings: Findings) -> Figure:
    steps, suffix = _broken(findings), "_predicted" if findings.passed else ""
    fig, axes = plots.figure(2 * len(findings.specimens), 1, height=0.8 + 3 * len(findings.specimens), sharex=True)
    half_step = pd.Timedelta(seconds=findings.network.step_s / 2)
    edges = np.column_stack([steps["time"] - half_step, steps["time"] + half_step]).ravel()
    for pair, row in zip(axes.reshape(-1, 2), findings.tables["thresholds"].itertuples(), strict=True):
        hot, index = spikes_of(steps, row, suffix)
        causes = {"temperature only": hot & ~index, "index only": index & ~hot, "both": hot & index}
        for ax, kind, threshold in zip(pair, ("temp", "d"), (row.hot_temp, row.index_threshold), strict=True):
            ax.plot(steps["time"], steps[f"{row.specimen}_{kind}{suffix}"], color=plots.INK, linewidth=0.9)
            ax.axhline(threshold, color=plots.INK, linewidth=0.7, ls="--")
            for (cause, on), colour in zip(causes.items(), (_RED, _BLUE, _GREEN), strict=True):
                style = {"color": colour, "alpha": 0.35, "linewidth": 0, "label": cause}
                ax.fill_between(edges, 0, 1, where=on.repeat(2), transform=ax.get_xaxis_transform(), **style)
            _finish(ax, label(f"{row.specimen}_{kind}"), legend=ax is axes[0, 0])
    return fig
