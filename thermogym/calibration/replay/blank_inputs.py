"""Forecast where a log's inputs are blank, by running its thermostat inside each draw's Kalman filter.

Where the readings are blank too, each filter draws one from its own forecast and goes on as if that had been logged.
The draws are then a sample of the futures. Logged switching only sets the inputs, and is never evidence.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from thermogym.calibration.inference import forecast as kalman
from thermogym.calibration.inference import linear
from thermogym.calibration.inference.bands import scaled
from thermogym.calibration.operation import evenly
from thermogym.calibration.replay.closed_loop import driven, drives_of, put_together, taken_apart
from thermogym.calibration.replay.defrosts import defrost_shares, unix_s
from thermogym.calibration.replay.stretches import Columns, usual_readings
from thermogym.calibration.timeline import elapsed_s, make_timeline, row_spacing_s
from thermogym.compiler.loops import Named
from thermogym.data.series import DAY_S
from thermogym.model import Model
from thermogym.physics import ThermalNetwork, thermostat
from thermogym.physics.values import Namespace, Value, Values

# How often the thermostat, run on real readings, is taken to be wrong about what a machine does.
_WRONG_SHARE = 0.1
# After how long a blank the thermostat takes over, electricity is forecast, and that takes its size from elsewhere.
_TAKES_OVER_S, _SHORT_GAP_S, _RESIZED_AFTER_S = 200.0, 900.0, 7200.0
_SIZE_HALF_LIFE = pd.Timedelta(hours=6)


def blank_rows(model: Model, run: pd.DataFrame, after_s: float = _TAKES_OVER_S) -> np.ndarray:
    """The rows that the model's thermostat must fill. A machine's last logged level holds for a few minutes."""
    loops = (model.task.get("thermostat") or {}).get("loops", ())
    return np.any([np.zeros(len(run), bool), *(_is_stale(run, loop["control"], after_s) for loop in loops)], axis=0)


def forecast_under_thermostat(model: Model, run: pd.DataFrame, blank: np.ndarray, delay_s: float) -> Columns:
    """The mean and the 95% band of each reading, and of the mean power from each row to the next.

    Logged readings show a thermostat when to switch, but hardly for how long: they don't answer what it does. So the
    power on such rows keeps its timing, and takes its size from a second forecast that doesn't see them.
    """
    columns, roles = _forecast(model, run, blank, delay_s), list(model.equations.sensors)
    if not blank_rows(model, run, _SHORT_GAP_S).any():
        return {name: values for name, values in columns.items() if not name.startswith("power_")}
    if not (read := blank_rows(model, run, _RESIZED_AFTER_S) & run[roles].notna().any(axis=1).to_numpy()).any():
        return columns
    unread = _forecast(model, run.assign(**{role: run[role].mask(blank) for role in roles}), blank, delay_s)
    timed, sized = (each["power_mean"][read] for each in (columns, unread))
    lo, hi = (wider(columns[end], unread[end])[read] for end, wider in (("power_lo", np.fmin), ("power_hi", np.fmax)))

    def lately(values: np.ndarray) -> np.ndarray:
        times = pd.to_datetime(elapsed_s(run)[read], unit="s")
        return pd.Series(values).ewm(halflife=_SIZE_HALF_LIFE, times=times).mean().to_numpy() + 1e-9

    less, more = lately(sized - lo) / lately(timed - lo), lately(hi - sized) / lately(hi - timed)
    mean = np.where(less < 1, lo + less * (timed - lo), hi - np.minimum(more, 1) * (hi - timed))
    for name, values in (("power_mean", mean), ("power_lo", lo), ("power_hi", hi)):
        columns[name][read] = values
    return columns


def _forecast(model: Model, run: pd.DataFrame, blank: np.ndarray, delay_s: float) -> Columns:
    plant, seen, rule, drives = model.equations, model.data_range, model.task["thermostat"], drives_of(model)
    step_s, roles = model.task["step_s"], list(plant.sensors)
    timed = ["defrost"] if rule["defrost"] and "defrost" in plant.inputs else []
    set_by_it = [*(name for each in drives.values() for name in each), *timed]
    rows, own_row = _on_its_steps(run, blank, set_by_it, step_s, roles)
    usual = seen["usual_inputs"] | dict.fromkeys(rows.columns.difference(run.columns), 0.0)
    timeline, undelayed = (make_timeline([rows], usual, roles, seen["step_s"], True, each) for each in (delay_s, 0.0))

    points_s = np.cumsum(timeline.step_s) - timeline.step_s
    inputs, at_s = timeline.inputs, unix_s(run["time"])[0] + points_s
    inputs["by_clock"] = defrost_shares(rule["defrost"], run, model.task, at_s + delay_s, timeline.step_s)
    inputs["blank"] = 1.0 * np.any([inputs[f"{loop['control']}_blank"] > 0 for loop in rule["loops"]], axis=0)
    # Rows that are closer than the thermostat's steps share a decision.
    inputs["decides"] = 1.0 * ((timeline.step_s > 0.75 * step_s) | (np.diff(points_s // step_s, prepend=-1) > 0))
    inputs |= {f"{name}_of_row": values for name, values in undelayed.inputs.items()}

    params, rng = kalman.filtered_draws(model.draws), np.random.default_rng(0)
    count = len(next(iter(params.values())))
    form, settings = taken_apart({"rule": rule, "drives": drives, "step_s": step_s})

    def shocks() -> Iterator[Named]:
        while True:
            half = rng.standard_normal(((count + 1) // 2, kalman.CHUNK_POINTS, len(roles)))
            yield {
                ("shock", role): each for role, each in zip(roles, np.concatenate([half, -half])[:count].T, strict=True)
            }

    memory, readings = [*thermostat.memory_names(rule), *drives], usual_readings(model)
    chunks = [
        (kalman.band(plant, params, found), found["power_w"].T.astype(np.float32))
        for found in kalman.filtered(_filter, plant, params | settings, timeline, readings, [form], memory, shocks())
    ]
    firsts = np.flatnonzero(timeline.row >= 0)[own_row]
    columns: Columns = {}
    for role, band in kalman.bands_of(plant, [each[0] for each in chunks]).items():
        # The band's factors were found with logged inputs. They may widen this band, but not narrow it.
        fitted = scaled(band, seen["band_scales"][role], timeline, role, seen["step_s"], usual_readings(model)[role])
        mean, half_k, fitted_k = band.mean[firsts], (band.hi - band.mean)[firsts], (fitted.hi - band.mean)[firsts]
        half_k = np.maximum(half_k * blank, fitted_k)
        columns |= {f"{role}_mean": mean, f"{role}_lo": mean - half_k, f"{role}_hi": mean + half_k}

    each_w = np.concatenate([each[1] for each in chunks], axis=1)
    over_row_w = np.add.reduceat(each_w * timeline.step_s, firsts, axis=1) / np.add.reduceat(timeline.step_s, firsts)
    # After its first moment, a row's power would depend on that row's reading.
    each_w = np.where(blank & run[roles].isna().all(axis=1), over_row_w, each_w[:, firsts])
    (lo, hi), mean, error_w = (
        np.quantile(each_w, [0.025, 0.975], axis=0),
        each_w.mean(axis=0),
        seen.get("power_error_w", 0.0),
    )
    lo, hi = np.minimum(np.maximum(lo - error_w, 0.0), mean), np.maximum(hi + error_w, mean)
    return columns | {"power_mean": mean, "power_lo": lo, "power_hi": hi}


def power_error(model: Model, runs: Sequence[pd.DataFrame]) -> dict[str, float]:
    """An entry for `data_range`: how far 95% of the logged power lies from what the logged inputs imply."""
    if "power" not in runs[0]:
        return {}
    rows, usual = evenly(runs), model.data_range["usual_inputs"]
    inputs = usual | {name: rows[name].to_numpy() for name in usual if name in rows}
    power_w = model.equations.power_w(np, {name: np.median(v) for name, v in model.draws.items()}, inputs, inputs)
    return {"power_error_w": float(np.nan_to_num((rows["power"] - power_w).abs().quantile(0.95)))}


def _is_stale(run: pd.DataFrame, role: str, after_s: float = _TAKES_OVER_S) -> np.ndarray:
    seconds, logged = elapsed_s(run), run[role].notna().to_numpy()
    hold_s = max(after_s, 1.5 * row_spacing_s([run.loc[logged, ["time"]]]))
    return seconds - np.maximum.accumulate(np.where(logged, seconds, -np.inf)) > hold_s


def _on_its_steps(
    run: pd.DataFrame, blank: np.ndarray, set_by_it: Sequence[str], step_s: float, readings: list[str]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The run with a row for each step of the blank stretches, and where its own rows now lie.

    An input that is left to the thermostat is 0, and its new column `INPUT_blank` is 1.
    """
    stale = {name: blank & _is_stale(run, name) for name in set_by_it}
    run = run.assign(**{name: run[name].mask(rows, 0.0) for name, rows in stale.items()})
    run = run.assign(**{f"{name}_blank": 1.0 * rows for name, rows in stale.items()})
    intervals_s = np.diff(elapsed_s(run))
    intervals_s = np.append(intervals_s, intervals_s[-1] if len(intervals_s) else step_s)
    pieces = np.where(blank & (intervals_s <= DAY_S), np.maximum(np.round(intervals_s / step_s), 1), 1)
    own_row, source = (np.cumsum(pieces) - pieces).astype(int), np.repeat(np.arange(len(run)), pieces.astype(int))
    rows, later = run.iloc[source].reset_index(drop=True), np.arange(len(source)) - own_row[source]
    rows["time"] += pd.to_timedelta(later * (intervals_s / pieces)[source], unit="s")
    rows.loc[later > 0, readings] = np.nan
    return rows, own_row


def _filter(
    plant: ThermalNetwork, form: str, xp: Namespace, params: Named, carried: Named, given: Named
) -> tuple[Named, Named]:
    settings = put_together(form, params)
    rule, drives = settings["rule"], settings["drives"]
    is_logged = {role: kalman.is_number(xp, given["reading", role]) for role in plant.sensors}

    def decided(readings: Values) -> dict[str, Value]:
        """The thermostat's next memory, which includes the levels that it asks for."""
        loops = [
            loop | {"setpoint_temp": loop["setpoint_temp"] + is_logged[loop["reading"]] * loop["shift_on_readings_k"]}
            for loop in rule["loops"]
        ]
        seen = {**carried, **readings, "hour": given["hour"], "defrost": given["by_clock"]}
        levels, after = thermostat.step(xp, rule | {"loops": loops}, carried, seen, settings["step_s"])
        return {name: xp.where(given["decides"] > 0, value, carried[name]) for name, value in (after | levels).items()}

    def with_levels(levels: Values, ending: str = "") -> dict[str, Value]:
        inputs = {n.removesuffix(ending): v for n, v in given.items() if isinstance(n, str) and n.endswith(ending)}
        own = driven(drives, levels) | {"defrost": given["by_clock"]}
        return inputs | {n: inputs[n] + inputs[f"{n}_blank"] * v for n, v in own.items() if f"{n}_blank" in inputs}

    def drawn(expected: Named, role: str) -> Value:
        return expected["mean", role] + xp.sqrt(expected["variance", role]) * given["shock", role]

    found, belief, readings = kalman.expected_readings(plant, params, carried), carried, {}
    # A row's power is forecast before its readings are seen.
    of_row = with_levels(decided({role: drawn(found, role) for role in plant.sensors}), "_of_row")
    for role in plant.sensors:
        expected = kalman.expected_readings(plant, params, belief)
        reading = xp.where(given["blank"] * given["decides"] > 0, drawn(expected, role), np.nan)
        reading = xp.where(is_logged[role], given["reading", role], reading)
        belief = kalman.after_reading(plant, xp, params, belief, role, reading)
        readings[role] = xp.where(kalman.is_number(xp, reading), reading, expected["mean", role])
    memory = decided(readings)
    inputs, other = with_levels(memory), with_levels({name: xp.where(memory[name] <= 0, 1, 0) for name in drives})
    miss = linear.mean_step(plant, xp, params, belief, other, given["step_s"])
    after = kalman.after_step(plant, xp, params, belief, inputs)
    wrong = xp.where(sum(1.0 * each for each in is_logged.values()) > 0, _WRONG_SHARE, 0)
    for a, b in kalman.pairs(plant):
        after["covariance", a, b] += wrong * (miss[a] - after[a]) * (miss[b] - after[b])
    memory |= {name: xp.where(given[f"{name}_blank"] > 0, memory[name], inputs[name]) for name in drives}
    return after | memory, found | {"power_w": plant.power_w(xp, params, of_row, of_row)}
