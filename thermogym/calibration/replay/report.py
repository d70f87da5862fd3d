"""The opening of a fit's report: the replay of held-out days, and the plant in an engineer's figures."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thermogym.calibration.inference.priors import Prior
from thermogym.calibration.replay import advice
from thermogym.calibration.replay.engineering import Quantity, engineering_figures, weekly_load_w
from thermogym.calibration.replay.held_out import Replay, block_means
from thermogym.data.series import HOUR_S
from thermogym.model import Model
from thermogym.physics.thermostat import in_words
from thermogym.report import plots
from thermogym.report.page import Page, shown

_CYCLES_SHOWN = 25


def add_replay(page: Page, model: Model, played: Replay | None) -> None:
    found, rule = model.diagnostics["replay"], model.task["thermostat"]
    page.heading("Held-out days under the log's own thermostat")
    if found and played:
        source = "Inferred" if found["inferred"] else "Measured"
        caption = (
            f"The last {found['days']:.1f} days, with {found['held_out_starts']:,} starts. Neither this model nor its "
            "thermostat had seen them, and the simulations were given only the logged surroundings."
        )
        caption += " Duty and starts are inferred from the temperature, not measured." * found["inferred"]
        page.table(_table(found), caption)
        page.text(_guideline_14(found))
        page.figure(
            _figure(played, found, source.lower()),
            "Random loads differ between simulations, so single cycles don't line up. The shading holds 90% of them.",
        )
    elif rule:
        page.text("Too little was held out, or too little switching came before it, for a replay.")
    else:
        page.text(
            "The log shows no thermostat: no machine clearly follows a temperature, as under a timer or a test signal. "
            "So there is no replay, and no agent as-logged."
        )
    page.text(advice.trust(model))
    if rule:
        moved = "" if rule["steady"] else " Its set points moved during the log, and these are the latest."
        page.text(f"The agent as-logged is the thermostat that the whole log shows.{moved}")
        page.items(in_words(rule))


def engineering_table(model: Model, priors: Mapping[str, Prior]) -> list[dict[str, str]]:
    """The figures, and then the fitted temperatures, such as a melting point, which mean something as they stand."""
    rows, temps = [], [name for name in priors if model.units.get(name) in ("°C", "K") and name != "hidden_spread_k"]
    fitted = [Quantity(name, model.units[name], model.draws[name], priors[name].meaning) for name in temps]
    for each in (*engineering_figures(model), *fitted):
        low, median, high = each.quantiles()
        rows.append(
            {
                "Quantity": f"{each.label}, {each.unit}",
                "Median": median,
                "5%": low,
                "95%": high,
                "Meaning": each.meaning,
            }
        )
    return rows


def load_figure(model: Model) -> Figure:
    by_day = weekly_load_w(model).reshape(7, 48, -1)
    days = (
        {"every day": by_day[0]} if np.allclose(by_day[2], by_day[6]) else {"weekday": by_day[2], "weekend": by_day[6]}
    )
    fig, ((ax,),) = plots.figure()
    for colour, (label, loads_w) in zip(plots.COLOURS, days.items(), strict=False):
        _spread(ax, (np.arange(48) + 0.5) / 2, loads_w, label, colour)
    ax.set(xlabel="hour of the day", ylabel="load, W", xticks=range(0, 25, 3), xlim=(0, 24))
    plots.legend(ax)
    return fig


def _table(found: Mapping[str, Any]) -> list[dict[str, str]]:
    inferred = ", inferred" * found["inferred"]
    labels = {
        "duty": f"Duty of {found['machine']}{inferred}",
        "starts_per_day": f"Starts a day{inferred}",
        "mean_temp": f"Mean of {found['reading']}, °C",
        "swing_k": "Its swing (5 to 95%), K",
        "daily_kwh": "Electricity a day, kWh",
    }
    rows = []
    for name in filter(found.__contains__, labels):
        each = found[name]
        error = advice.error(each)
        off_by = f"{each['simulated'] - each['measured']:+z.2f} K" if name == "mean_temp" else f"{error:+z.1%}"
        rows.append(
            {
                "Figure": labels[name],
                "Log" if found["inferred"] else "Measured": shown(each["measured"]),
                "Simulated": shown(each["simulated"]),
                "90% of simulations": f"{shown(each['low'])} to {shown(each['high'])}",
                "Error": "–" if "nan" in off_by else off_by,
            }
        )
    return rows


def _guideline_14(found: Mapping[str, Any]) -> str:
    errors = found["guideline_14"]
    labels = {
        "nmbe": "NMBE {:+z.1%}",
        "hourly_cv_rmse": "hourly CV(RMSE) {:.0%}",
        "daily_cv_rmse": "daily CV(RMSE) {:.0%}",
    }
    if not (said := [label.format(errors[name]) for name, label in labels.items() if errors[name] is not None]):
        return ""
    return (
        f"ASHRAE Guideline 14's errors of the {errors['of']}: {', '.join(said)}. For hourly data, it accepts an NMBE "
        f"within ±{advice.TOLERANCES['duty']:.0%} and a CV(RMSE) up to {advice.HOURLY_CV_RMSE:.0%}. "
        "A positive NMBE means that the model uses too little."
    )


def _figure(played: Replay, found: Mapping[str, Any], source: str) -> Figure:
    fig, ((close,), (temps,), (use,)) = plots.figure(3, height=7.0)
    hours, reading = np.arange(len(played.at_s)) * played.step_s / HOUR_S, played.reading
    opening = hours <= np.clip(_CYCLES_SHOWN * 24 / max(found["starts_per_day"]["measured"], 1e-9), 4, 48)
    table = {"logged": played.measured[reading], "one simulation": played.simulated[reading][:, 0]}
    plots.lines(close, pd.DataFrame(table, pd.Index(hours, name="hours"))[opening], f"{reading}, °C")

    block_h = max(round(hours[-1] / 100), 1)
    name, unit = ("power", "power, W") if "daily_kwh" in found else (played.machine, f"duty of {played.machine}")
    for ax, column, label, origin in ((temps, reading, f"{reading}, °C", "measured"), (use, name, unit, source)):
        firsts, measured, simulated = block_means(played, column, block_h * HOUR_S)
        days = (hours[firsts] + block_h / 2) / 24
        ax.plot(days, measured, color=plots.INK, linewidth=0.9, label=origin)
        _spread(ax, days, simulated, "simulated", plots.COLOURS[0])
        ax.set_ylabel(plots.plain(f"{label}\n{block_h} h means"), fontsize=9)
        ax.set_xlabel("days")
        plots.legend(ax)
    for ax in (close, temps, use):
        ax.margins(x=0)
    return fig


def _spread(ax: Axes, x: np.ndarray, values: np.ndarray, label: str, colour: str) -> None:
    ax.plot(x, values.mean(axis=1), color=colour, linewidth=1.3, label=label)
    ax.fill_between(x, *np.quantile(values, [0.05, 0.95], axis=1), color=colour, alpha=0.18, linewidth=0)
