"""The house style for plots, and the plots that several reports share. No pyplot and no global state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

# After Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#7f7f7f")
INK = "#1c2733"
_RULE = "#b8c2cc"
_WIDTH_IN = 10.0
_ROW_HEIGHT_IN = 2.6


def figure(
    rows: int = 1, columns: int = 1, height: float | None = None, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, np.ndarray]:
    """A page-wide figure, `height` inches tall in all, and its axes as a `[rows, columns]` array."""
    fig = Figure(figsize=(_WIDTH_IN, height or 0.6 + _ROW_HEIGHT_IN * rows), layout="constrained")
    axes = fig.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False)
    for ax in axes.flat:
        ax.set_prop_cycle(color=COLOURS)
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(_RULE)
        ax.tick_params(color=_RULE, labelcolor=INK, labelsize=9)
        ax.grid(color=_RULE, alpha=0.35, linewidth=0.6)
        ax.set_axisbelow(True)
    return fig, axes


def plain(text: object) -> str:
    r"""A label that Matplotlib shows as it is: never as mathtext, and never left out of a legend.

    >>> plain("$5 to $6"), plain("_mine")
    ('\\$5 to \\$6', ' _mine')
    """
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def date_axis(ax: Axes, most_ticks: int = 9) -> None:
    """Short date labels on the x axis."""
    locator = dates.AutoDateLocator(minticks=most_ticks // 3, maxticks=most_ticks)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    ax.margins(x=0)


def legend(ax: Axes, columns: int = 6) -> None:
    """A legend above the axes, where it hides no data."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, fontsize=9, borderaxespad=0.1)


def lines(ax: Axes, table: pd.DataFrame, ylabel: str, with_legend: bool = True, **style: Any) -> None:
    """Draw each column against the index, whose name labels an axis of numbers. A column named `logged` is black."""
    for name, values in table.items():
        colour: dict[str, Any] = {"color": INK, "linewidth": 0.7} if name == "logged" else {}
        ax.plot(values, **{"linewidth": 1, "label": plain(name), **style, **colour})
    ax.set_ylabel(plain(ylabel), fontsize=9)
    if isinstance(table.index, pd.DatetimeIndex):
        date_axis(ax, most_ticks=9 if ax.get_position().width > 0.5 else 5)
    else:
        ax.set_xlabel(plain(table.index.name or ""))
    if with_legend:
        legend(ax)


def bars(ax: Axes, table: pd.DataFrame, **axis: Any) -> None:
    """Draw a group of horizontal bars for each row, with a bar for each column. `axis` goes to `Axes.set`."""
    places, thickness = -np.arange(len(table)), 0.8 / table.shape[1]
    for number, (name, values) in enumerate(table.items()):
        ax.barh(places + 0.4 - thickness * (number + 0.5), values, thickness, label=plain(name))
    ax.set(yticks=places, yticklabels=table.index, **axis)
    legend(ax)


def dots(ax: Axes, x: ArrayLike, y: ArrayLike, slope: float | None = None, **axis: Any) -> None:
    """Draw a scatter plot, and a line of this `slope` through the origin: 1 for parity, 0 for residuals."""
    ax.plot(x, y, ".", markersize=2 if np.size(x) > 300 else 5, alpha=0.5)
    if slope is not None:
        middle = float(np.nanmean(np.asarray(x)))
        ax.axline((middle, slope * middle), slope=slope, color=INK, linewidth=0.8)
    ax.set(**axis)


def forecast(
    ax: Axes,
    time: ArrayLike,
    measured: ArrayLike,
    mean: ArrayLike,
    lo: ArrayLike,
    hi: ArrayLike,
    ylabel: str = "°C",
    others: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Draw readings, a forecast with its 95% band, and `others` such as baselines. NaN breaks a line."""
    x = np.asarray(time)
    ax.plot(x, measured, color=INK, linewidth=0.8, label="logged")
    ax.plot(x, mean, color=COLOURS[0], linewidth=1.3, label="forecast")
    ax.fill_between(x, lo, hi, color=COLOURS[0], alpha=0.18, linewidth=0, label="95% interval")
    for index, (name, values) in enumerate((others or {}).items()):
        ax.plot(x, values, color=COLOURS[1 + index % (len(COLOURS) - 1)], linewidth=1, ls="--", label=plain(name))
    ax.set_ylabel(plain(ylabel))
    ax.margins(x=0)
    if x.dtype.kind in "MO":
        date_axis(ax)
    legend(ax)


def autocorrelation(chains: np.ndarray, lags: int) -> np.ndarray:
    """Each chain's autocorrelation at lags 0 to `lags`, or fewer in a short chain. A stuck chain gives 1."""
    centred = chains - chains.mean(axis=-1, keepdims=True)
    draws = chains.shape[-1]
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, 2 * draws)) ** 2)[..., : min(lags + 1, draws)]
    moved = np.ptp(chains, axis=-1, keepdims=True) > 0
    return np.divide(covariance, covariance[..., :1], out=np.ones_like(covariance), where=moved)


def mcmc_figure(samples: Mapping[str, Any], lags: int = 30) -> Figure:
    """A row for each `{name: array[chains, draws]}`: its trace, posterior and autocorrelation, by chain."""
    fig, axes = figure(len(samples), 3, height=0.6 + 1.35 * len(samples))
    for (trace, posterior, memory), (name, values) in zip(axes, samples.items(), strict=True):
        chains = np.asarray(values, dtype=float)
        trace.plot(chains.T, linewidth=0.5, alpha=0.8)
        trace.set_title(plain(name), loc="right", fontsize=9, fontweight="bold")
        edges = np.histogram_bin_edges(chains, bins=25)
        for chain in chains:
            posterior.stairs(np.histogram(chain, edges)[0], edges)
        posterior.set_yticks([])
        posterior.locator_params(axis="x", nbins=4)
        memory.plot(autocorrelation(chains, lags).T, linewidth=1)
        memory.set_ylim(-0.5, 1.05)
    for ax, label in zip(axes[-1], ("trace, by draw", "posterior", "autocorrelation, by lag"), strict=True):
        ax.set_xlabel(label)
    return fig
