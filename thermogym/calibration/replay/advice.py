"""What the checks of a fit say in words: what the model can be trusted for, and what to log next."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.holdout import FORECASTERS
from thermogym.calibration.operation import evenly
from thermogym.calibration.replay.engineering import logged_s
from thermogym.calibration.timeline import row_spacing_s
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.model import Model

# The first is Guideline 14's limit on the bias of hourly data.
TOLERANCES = {"duty": 0.1, "daily_kwh": 0.1, "starts_per_day": 0.3}
HOURLY_CV_RMSE = 0.3
LEAST_DAYS, LEAST_STARTS, NIGHT_H = 0.75, 10, 6
_WORDS = {"duty": "running time", "daily_kwh": "electricity", "starts_per_day": "starts"}


def longest_rest_h(model: Model, runs: Sequence[pd.DataFrame]) -> float:
    """The longest time for which the main machine was off."""
    rows = evenly(runs)
    resting = pd.Series(True, rows.index)
    for control in model.task["controls"][:1]:
        resting &= rows[control["name"]] <= control["range"][0] / 2
    return round(float(resting.groupby((~resting).cumsum()).sum().max() * row_spacing_s(runs) / HOUR_S), 2)


def error(compared: Mapping[str, float]) -> float:
    """The simulated figure's error, as a share of the measured one."""
    return compared["simulated"] / compared["measured"] - 1 if compared["measured"] else np.nan


def replay_in_words(model: Model) -> list[str]:
    if not (found := model.diagnostics.get("replay")):
        return []
    source = "inferred" if found["inferred"] else "measured"
    styles = {"duty": "duty {:.3f}", "starts_per_day": "{:.1f} starts a day", "daily_kwh": "{:.3g} kWh a day"}
    said = [
        f"{style.format(found[name]['simulated'])} ({source} {found[name]['measured']:.3g})"
        for name, style in styles.items()
        if name in found
    ]
    return [f"Replay of {found['days']:.1f} held-out days under the log's thermostat: {', '.join(said)}."]


def cautions(model: Model) -> list[str]:
    found = model.diagnostics.get("replay")
    if not found or not found["steady"] or not (missed := _judged(found)[1]):
        return []
    return [f"Under the log's own thermostat, the model misses the held-out {_missed_by(found, missed)}."]


def trust(model: Model) -> str:
    """One sentence."""
    found, scores = model.diagnostics.get("replay"), list(model.diagnostics["held_out"].values())
    wins = bool(scores) and all(min(s["rmse_k"], key=s["rmse_k"].get) == FORECASTERS["mean"] for s in scores)
    good, missed = _judged(found) if found else ([], [])
    uses = ["temperature forecasts"] * wins + [_WORDS[name] for name in good]
    if not scores:
        said = "Nothing was held out, so nothing shows what this model can be trusted for"
    elif uses:
        said = f"In weather and use like the log's, trust this model for {_listed(uses)}"
    else:
        said = "The held-out rows show nothing that this model can be trusted for"
    if found and missed:
        why = "" if found["steady"] else ", perhaps as the set point moved"
        said += f"{', but' if uses else ', and'} the replay misses {_missed_by(found, missed)}{why}"
    elif scores and not good:
        said += ", though no replay has checked it for control" if uses else ""
    return f"{said}; to improve it, {_next_to_log(model)}."


def _judged(found: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The figures that the replay met, and those that it missed. Too few days or starts show neither."""
    names = [name for name in TOLERANCES if name in found and found["days"] >= LEAST_DAYS and found[name]["measured"]]
    names = [name for name in names if name != "starts_per_day" or found["held_out_starts"] >= LEAST_STARTS]
    good = [name for name in names if abs(error(found[name])) <= TOLERANCES[name]]
    return good, [name for name in names if name not in good]


def _missed_by(found: Mapping[str, Any], missed: Sequence[str]) -> str:
    return _listed([f"{_WORDS[name]} by {error(found[name]):+.0%}" for name in missed])


def _next_to_log(model: Model) -> str:
    """The first of these that the log lacks."""
    found, rule, seen = model.diagnostics.get("replay"), model.task.get("thermostat"), model.data_range
    lacks = {
        f"log the state or the power of the {' and '.join(seen.get('inferred', ()))}": seen.get("inferred"),
        "log the air around it too": "ambient" in model.task and "ambient_temp" not in seen["roles"],
        "log for two weeks": logged_s(model) < 5 * DAY_S or (found and found["days"] < LEAST_DAYS),
        "log a week at one set point": rule and not rule["steady"],
        "log a night with the equipment off, if that is safe": model.diagnostics.get("longest_rest_h", np.inf)
        < NIGHT_H,
        "log a week under its usual thermostat": model.task["controls"] and not rule,
        "log a set-point step of 2 K or more": rule and not any(any(loop["schedule_k"]) for loop in rule["loops"]),
        "log its electric power": model.task["power"] != "measured",
    }
    return next(filter(lacks.get, lacks), "log another season")


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
