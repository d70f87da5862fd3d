"""A room's part in the shared calibration: heat that may be logged in watts, comfort, and the log's weather."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import NetworkFit, Remarks, TrainingLog
from thermogym.calibration.network_fit import Capacity, full_level
from thermogym.calibration.operation import LEVEL_TOLERANCE, ambient_pattern
from thermogym.data import POWER
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.plants.room.fit.bands import LOGGED_SHARE, logged_bands
from thermogym.plants.room.fit.priors import RoomPriors
from thermogym.plants.room.physics.fitted import INPUTS, FittedRoom
from thermogym.plants.room.task import OCCUPIED_HOURS

NOMINAL_CAPACITY_W = 2000.0
COOLER_COP, HEATER_COP = 3.0, 1.0
# A meter that follows the equipment less closely than this correlation measures something else.
LEAST_METERED = 0.5


class RoomFit(NetworkFit):
    def level_scales(self, rows: pd.DataFrame, inputs: Sequence[str]) -> dict[str, float]:
        """Full level for each input that moves: 1 if it is logged as a level, and negative for cooling logged so."""
        moving = [role for role in INPUTS if role in inputs and _moves(rows[role])]
        signs = {role: -1 if role == "cooling" and rows[role].mean() < 0 else 1 for role in moving}
        scales = {role: sign * full_level(sign * rows[role]) for role, sign in signs.items()}
        metered = (
            "power" in rows and moving and rows["power"].corr(rows[moving].div(scales).sum(axis=1)) > LEAST_METERED
        )
        return scales | ({"metered": 1.0} if metered else {})

    def with_levels(self, run: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
        """The run with each input as a share of its capacity. Watts are real, so a share may exceed 1."""
        levels = {}
        for role in (role for role in INPUTS if role in run):
            if role not in scales:
                if _moves(run[role]):
                    warnings.warn(f"The forecast ignores {role}, which didn't change in the fitted rows.", stacklevel=2)
                continue
            levels[role], peak, watts = run[role] / scales[role], run[role].abs().max(), _in_watts(scales[role])
            if peak == 1 if watts else _in_watts(peak) and peak > 2 * abs(scales[role]):
                form = "in watts" if watts else "as a level"
                raise InputError(f"{role} peaks at {peak:g}, but the fitted log has it {form}. Give both in one unit.")
            if levels[role].mean() < -LEVEL_TOLERANCE:
                raise InputError(f"{role} has the opposite sign to that in the fitted log. Give both the same sign.")
        return run.assign(**levels).drop(columns=[] if "metered" in scales else "power", errors="ignore")

    def candidates_for(self, log: TrainingLog) -> list[FittedRoom]:
        rows, notes = log.rows, log.notes
        inputs, sunlit = (
            tuple(role for role in INPUTS if role in log.scales),
            "solar" in rows and rows["solar"].nunique() > 1,
        )
        # Logged heat has any loss of capacity in it already.
        fading = tuple(role for role in inputs if "power" in rows and not _in_watts(log.scales[role]))
        room = FittedRoom(inputs, sunlit, log.options.latent, slow_drift=True, metered="power" in rows, fading=fading)
        notes.extend(f"{role} is left out: it hardly changes." for role in INPUTS if role in {*rows} - {*room.inputs})
        if inputs and not room.metered:
            notes.append("No power that follows the equipment is logged, so the COP is taken to be constant.")
        if not room.sunlit:
            notes.append("No sun is logged, so the daily pattern stands in for it.")
        if any(run["time"].iloc[0].year == 1970 for run in log.runs):
            notes.append(
                "Time is elapsed, so the daily pattern holds only for logs that start at the same time of day."
            )
        return [room]

    def capacity(self, log: TrainingLog, equations: Any, power: Mapping[str, float]) -> Capacity:
        inputs, notes, rated_w, given_cop = (
            equations.inputs,
            log.notes,
            log.options.rated_power,
            log.options.nominal_cop,
        )
        cop = given_cop or (COOLER_COP if "cooling" in inputs else HEATER_COP)
        logged_w = {f"{role}_w": abs(scale) for role, scale in log.scales.items() if _in_watts(scale)}
        if equations.metered:
            return _metered_capacity(log, equations, power, logged_w, cop)
        full_w = max(logged_w.values(), default=cop * rated_w if rated_w else NOMINAL_CAPACITY_W)
        source = "rated" if (given_cop if logged_w else rated_w) else "nominal"
        if not inputs:
            notes.append("No heating or cooling switches, so the model predicts but can't be an environment.")
        elif logged_w:
            source = "measured" if inputs == ("heating",) and given_cop == HEATER_COP else source
            notes.append(
                f"Full power is {full_w:,.0f} W of heat, as logged." + " The rated power is not used." * bool(rated_w)
            )
            if not given_cop:
                notes.append(
                    f"The log's watts count as heat, and electricity as that over an assumed COP of {cop:g}, so "
                    "comparisons are in percent. For kWh, give --nominal-cop. An electric heater's is 1."
                )
        else:
            origin = (
                "from the rated power" if rated_w else "a nominal figure, as the log has no watts. See --rated-power"
            )
            notes.append(f"Full power is {full_w:,.0f} W of heat, {origin}.")
        return Capacity(
            full_w, (logged_w or {f"{role}_w": full_w for role in inputs[:1]}) | {"nominal_cop": cop}, source
        )

    def finish(self, log: TrainingLog, equations: FittedRoom, draws: dict[str, Any], task: dict[str, Any]) -> None:
        rows, task["bands"] = log.rows, {}
        if equations.inputs:
            task["bands"]["indoor_temp"], task["idle_band"] = logged_bands(rows["indoor_temp"], equations.inputs)
        task["outdoor"] = ambient_pattern(rows["time"], rows["outdoor_temp"])
        task["sun"] = sun_pattern(rows["time"], rows["solar"] if equations.sunlit else pd.Series(0.0, rows.index))

    def remarks(self, model: Model) -> Remarks:
        outdoor, sun_w_m2 = model.task["outdoor"], max(model.task["sun"]["hourly_w_m2"])
        return Remarks(
            parameters="A log shows only ratios of heat to heat capacity, so without watts only times are measured.",
            task="A log doesn't show what people find comfortable. The band is an assumed one, moved into the range "
            f"that holds {LOGGED_SHARE:.0%} of the fitted rows, since the model is a guess beyond it.",
            band="an assumed band, moved into the fitted rows' range",
            no_effect="For a model that only forecasts, pass --ignore heating --ignore cooling.",
            findings=_task_in_words(model),
            facts={
                "Outdoors": f"{outdoor['mean']:.1f} ± {outdoor['daily_swing_k']:.1f} °C over the day",
                "Sun": f"up to {sun_w_m2:.0f} W/m² on a mean day",
            },
        )


FIT = RoomFit(
    priors=RoomPriors,
    equipment={"heating": 1, "cooling": -1},
    steps_s=(600,),
    least_points=48,
    power_shows_runs=False,
    unused_roles=("indoor_rh", "outdoor_rh", "reference_temp"),
)


def _metered_capacity(
    log: TrainingLog, room: FittedRoom, power: Mapping[str, float], logged_w: dict[str, float], cop: float
) -> Capacity:
    """Logged heat gives the mean COP. Otherwise the electricity at full level gives the heat, at an assumed COP."""
    rows = log.rows.dropna(subset=[*room.inputs, "outdoor_temp"])
    used_w = float(np.mean(room.power_w(np, power, rows, rows))) - power["standby_power_w"]
    if logged_w:
        cop = sum(heat_w * rows[name.removesuffix("_w")].mean() for name, heat_w in logged_w.items()) / used_w
        log.notes.append(f"The mean COP is {cop:.2f}. The meter shows how it changes with the outdoors and the load.")
    else:
        logged_w = {f"{room.inputs[0]}_w": cop * used_w / rows[list(room.inputs)].sum(axis=1).mean()}
        log.notes.append(f"Electricity is as metered. Watts of heat rest on an assumed COP of {cop:g}.")
    return Capacity(max(logged_w.values()), {**power, **logged_w, "nominal_cop": float(cop)}, "measured")


def sun_pattern(times: pd.Series, sun_w_m2: pd.Series) -> dict[str, Any]:
    """The mean in each hour from midnight, and the brightest reading."""
    sun_w_m2 = sun_w_m2.dropna().clip(lower=0.0)
    by_hour = sun_w_m2.groupby(times.dt.hour).mean()
    hourly = np.interp(np.arange(24), by_hour.index, by_hour, period=24)
    return {"hourly_w_m2": hourly.tolist(), "most_w_m2": float(sun_w_m2.max())}


def _in_watts(full: float) -> bool:
    return abs(full) >= POWER.usual_peak[0]


def _moves(values: pd.Series) -> bool:
    """By more than a meter's noise."""
    return bool(values.max() - values.min() > 2 * LEVEL_TOLERANCE * values.abs().max())


def _task_in_words(model: Model) -> list[str]:
    if "idle_band" not in model.task:
        return []
    (arrive, leave), (low, high) = OCCUPIED_HOURS, model.task["idle_band"]
    return [
        f"The band holds while people are in, which is assumed to be from {arrive:02.0f}:00 to {leave:02.0f}:00, as in "
        "a home. For an office, give train and bench --set 'occupied_hours=[8,17]'.",
        f"The empty room may range from {low:g} to {high:g} °C. To change that: --set 'idle_band=[LOW,HIGH]'.",
    ]
