"""A thermostat from the log alone: which temperature switches which control, and where."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from thermogym.calibration.operation import LEVEL_TOLERANCE, evenly
from thermogym.calibration.replay.defrosts import learn_clock
from thermogym.calibration.replay.feedback import CLEAR_EVIDENCE, evidence_of_feedback
from thermogym.calibration.replay.setpoints import Clues, SetPoints, learn_setpoints
from thermogym.calibration.timeline import row_spacing_s
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.model import Model

_LAG_SHARES = (-2.0, -1.0, -0.5, 0.5, 1.0)


class Guess(NamedTuple):
    """The thermostat's record, and from where to where in the log it had these set points, as shares of the log."""

    thermostat: dict[str, Any]
    span: tuple[float, float]


def first_guess(model: Model, runs: Sequence[pd.DataFrame], signs: Mapping[str, int]) -> Guess | None:
    """None if no machine follows a temperature. `signs` has 1 for what warms, −1 for what cools and 0 for the rest."""
    task, spacing_s = model.task, row_spacing_s(runs)
    every = max(int(min(task["step_s"], 60) / spacing_s), 1)
    rows, spacing_s = evenly(runs).iloc[::every].reset_index(drop=True), every * spacing_s
    clock, names = learn_clock(runs, task), [control["name"] for control in task["controls"]]
    if "defrost" in model.equations.inputs:
        rows.loc[rows["defrost"] > 0, names] = np.nan

    def evidence(control: Mapping[str, Any], rows: pd.DataFrame) -> tuple[float, str, int]:
        """The clearest, with its reading and its sign."""
        name, on_above = control["name"], control["range"][0] / 2
        return max(
            (t, role, sign)
            for role in model.equations.sensors
            for sign, t in evidence_of_feedback(rows[names], name, rows[role], rows["time"], on_above).items()
            if signs[name] in (0, sign)
        )

    clearest = {control["name"]: evidence(control, rows) for control in task["controls"] if signs[control["name"]]}
    if not any(t for t, *_ in clearest.values()):
        return None
    # A spell in which the plant was run otherwise can hide the thermostat from a test of the whole log.
    halves = (rows[: len(rows) // 2], rows[len(rows) // 2 :])
    in_halves = (evidence(each, half)[0] - 0.5 for half in halves for each in task["controls"] if signs[each["name"]])
    if not any(t >= CLEAR_EVIDENCE for t in chain((t for t, *_ in clearest.values()), in_halves)):
        return None
    loops: list[dict[str, Any]] = []
    others, found = [], []
    # The machine that runs most goes first, and fans and valves last.
    for control in sorted(task["controls"], key=lambda each: -abs(signs[each["name"]]) * rows[each["name"]].mean()):
        name, own, leader = control["name"], rows, None
        if signs[name]:
            # Where one machine has a thermostat, so has any other that switches often enough to tell.
            t, reading, sign = clearest[name]
            has_loop = t != 0
        else:
            leads, on = _runs(rows, loops[0]["control"], loops[0]), _runs(rows, name, control)
            if on[~leads].mean() < 0.05:
                own, leader = rows.assign(**{name: rows[name].where(leads)}), loops[0]["control"]
            if has_loop := 0.1 < on[leads].mean() < 0.9:
                t, reading, sign = evidence(control, own)
                has_loop = t >= CLEAR_EVIDENCE
        if not has_loop:
            others.append(control)
            continue
        least = {key: control.get(key, task[key]) for key in ("min_on_s", "min_off_s")}
        loop = {"control": name, "reading": reading, "sign": sign, "range": control["range"], "only_with": leader}
        settings, setpoints = _settings(own, loop, spacing_s)
        loops.append(loop | least | settings | {"shift_on_readings_k": 0.0})
        found.append(setpoints)
    followers = [_follower(rows, control, _runs(rows, loops[0]["control"], loops[0])) for control in others]
    steady, (first, last) = all(each.steady for each in found), np.flatnonzero(found[0].rows)[[0, -1]]
    thermostat = {"loops": loops, "followers": followers, "defrost": clock, "steady": steady}
    return Guess(thermostat, (first / len(rows), (last + 1) / len(rows)))


def _runs(rows: pd.DataFrame, name: str, control: Mapping[str, Any]) -> pd.Series:
    return rows[name] > control["range"][0] / 2


def _follower(rows: pd.DataFrame, control: Mapping[str, Any], leads: pd.Series) -> dict[str, Any]:
    def usual(levels: pd.Series) -> float:
        low, high = control["range"]
        return float(np.clip(levels[levels > low / 2].mean(), low, high)) if levels.median() > low / 2 else 0.0

    levels = rows[control["name"]]
    return {"control": control["name"], "running": usual(levels[leads]), "resting": usual(levels[~leads])}


def _settings(rows: pd.DataFrame, loop: Mapping[str, Any], spacing_s: float) -> tuple[dict[str, Any], SetPoints]:
    level, temp = rows[loop["control"]], rows[loop["reading"]].ffill(limit=4)
    (low, high), sign = loop["range"], loop["sign"]
    on = (level > low / 2).astype(float).where(level.notna() & temp.notna())
    starts, stops = (on.diff() > 0).to_numpy(), (on.diff() < 0).to_numpy()
    row_days, weights = spacing_s / DAY_S, np.ones(len(rows))
    cycles = low == high or starts.sum() > 3 * len(rows) * row_days
    settings = {"level": high, "gain_per_k": 0.0, "margin_k": 0.0, "lag_s": HOUR_S, "lag_share": 0.0}
    if low < high:
        settings["level"] = float(level[on == 1].mean())
    if cycles:
        cycle_s = spacing_s * float(np.median(np.diff(np.flatnonzero(starts)))) if starts.sum() > 1 else HOUR_S
        # Each stop against the start before it, which a set point that moves seldom comes between.
        deadband_k = np.fmax(sign * (temp - temp.where(starts).ffill())[stops].median(), 0.0)
        # While it rests, the temperature has not reached the point at which it starts, and the other way round.
        edge = temp + sign * deadband_k * (0.5 - on)
        switched_at = (temp - sign * deadband_k * (0.5 - on)).where(starts | stops)
        bounds = [switched_at.fillna(edge.where(on == state)) for state in (1, 0)]
        # A switch says most, and stands for all the time until the next, up to an hour.
        weights[starts | stops] = np.clip(len(rows) / (starts | stops).sum().clip(1), 1, 1 + HOUR_S / spacing_s)
    else:
        settings |= _proportional(rows["time"], level.where(on == 1), temp, sign)
        edge = temp + sign * (level.clip(lower=low) - settings["level"]) / settings["gain_per_k"]
        bounds = [edge.where(level > low + LEVEL_TOLERANCE), edge.where(level < high - LEVEL_TOLERANCE)]
        deadband_k = 0.2
    at_least, at_most = (each.to_numpy() for each in bounds[::sign])
    setpoints = learn_setpoints(
        rows["time"], Clues(at_least, at_most, weights * row_days, (on == 1).to_numpy()), deadband_k
    )

    settings |= {"setpoint_temp": setpoints.temp, "schedule_k": setpoints.schedule_k.round(2).tolist()}
    settings["deadband_k"] = float(deadband_k)
    short_k = sign * (setpoints.at(rows["time"]) - temp.ffill().bfill().to_numpy())[setpoints.rows]
    on = on[setpoints.rows]
    if not cycles:
        settings["margin_k"] = -float(np.quantile(short_k, (on == 0).mean()))
    elif min((on.diff() > 0).sum(), (on.diff() < 0).sum()) >= 5:
        probe, middle_k = _probe(short_k, on, cycle_s, spacing_s)
        settings |= probe | {"setpoint_temp": setpoints.temp - sign * middle_k}
    if cycles and low < high:
        slope = np.nan_to_num(level[on.index][on == 1].cov(pd.Series(short_k, on.index)) / (short_k.var() + 1e-9))
        settings["gain_per_k"] = float(slope) if slope * short_k.std() > LEVEL_TOLERANCE else 0.0
    return settings, setpoints


def _proportional(times: pd.Series, level: pd.Series, temp: pd.Series, sign: int) -> dict[str, float]:
    """The lasting gain follows from how far the temperature gives way under load, at the same time of day."""
    level, temp = (each - each.groupby(times.dt.hour).transform("mean") for each in (level, temp.where(level.notna())))
    quick_per_k = max(level.std(), 0.01) / max(temp.std(), 0.1)
    gain_per_k = 1 / max(np.nan_to_num(-sign * temp.cov(level) / (level.var() + 1e-9)), 0.25 / quick_per_k)
    return {"gain_per_k": float(gain_per_k), "lag_share": float(max(1 - quick_per_k / gain_per_k, 0.0))}


def _probe(short_k: np.ndarray, on: pd.Series, cycle_s: float, spacing_s: float) -> tuple[dict[str, float], float]:
    """The lag under which the fewest rows lie beyond a switching point, and the demand midway between those points."""
    starts, stops, state = (on.diff() > 0).to_numpy(), (on.diff() < 0).to_numpy(), on.to_numpy()

    def tried(lag_s: float, share: float) -> tuple[float, dict[str, float], float]:
        kept = np.exp(-spacing_s / lag_s)
        demand_k = short_k + share * (lfilter([1 - kept], [1, -kept], short_k) - short_k)
        on_at, off_at = float(np.median(demand_k[starts])), float(np.median(demand_k[stops]))
        beyond = np.mean((state == 0) & (demand_k >= on_at)) + np.mean((state == 1) & (demand_k <= off_at))
        settings = {"lag_s": lag_s, "lag_share": share, "deadband_k": max(on_at - off_at, 0.0)}
        # The logged probe is taken for the thermostat's own unless another is clearly better.
        return beyond * (1.25 if share else 1.0), settings, (on_at + off_at) / 2

    lags_s = [max(min(cycle_s, 2 * HOUR_S) * share, spacing_s) for share in (0.25, 0.06, 1.0)]
    options = [tried(lags_s[0], 0.0), *(tried(lag_s, share) for lag_s in lags_s for share in _LAG_SHARES)]
    return min(options, key=lambda option: option[0])[1:]
