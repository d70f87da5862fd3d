"""What a plant tells the shared calibration. It imports nothing heavy, as installed plants load with thermogym."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thermogym.calibration.inference.priors import NetworkPriors
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics import ThermalNetwork

if TYPE_CHECKING:
    import pandas as pd

NOMINAL_POWER_W = 100.0
_GLITCH_ABOVE = 1.5
LEAST_SHARE = 0.1
# An on/off machine's power varies by less, over a run and with the weather.
_MODULATES_BY = 0.4


@dataclass(frozen=True)
class TrainingLog:
    """A log that is to be fitted, with each input as a level from 0 to 1.

    Attributes:
        runs: A table for each separate stretch.
        rows: All of them in one table with evenly spaced rows, so that its statistics weigh time.
        scales: What `NetworkFit.level_scales` found.
        options: The user's options, in the plant's `fit_options` class.
        notes: Sentences that `fit` prints and the report repeats. Append to them.
    """

    runs: Sequence[pd.DataFrame]
    rows: pd.DataFrame
    scales: Mapping[str, float]
    options: Any
    notes: list[str] = field(default_factory=list)


class Capacity(NamedTuple):
    """The heat moved at full power, the parameters that follow, and whether power is measured, rated or nominal."""

    full_heat_w: float
    fixed: dict[str, float]
    source: str


class Remarks(NamedTuple):
    """A plant's own words in what `fit` reports.

    Attributes:
        parameters: Goes above the table of parameters.
        task: Goes below what the environment takes from the log.
        band: Where the band comes from.
        no_effect: Further advice if the equipment seems to have no effect.
        findings: Further sentences to print and report.
        facts: Further labelled figures on the task.
    """

    parameters: str = "A log shows only ratios of heat to heat capacity. Watts of heat rest on the assumed COP."
    task: str = (
        "Each is a keyword of the environment. The band is where the fitted rows stayed, so set your own limits."
    )
    band: str = "a band taken from the fitted rows"
    no_effect: str = ""
    findings: Sequence[str] = ()
    facts: Mapping[str, str] = {}


@dataclass(frozen=True, kw_only=True)
class NetworkFit:
    """How a log becomes a model of a thermal network. Give one as a plant's `fit`.

    The shared code reads the levels, compares the candidates, samples the best, and checks its forecasts. It takes the
    power, controls, least times, bands and ambient air from the log. Override a method to change one of its steps.

    Attributes:
        priors: The plant's subclass of `NetworkPriors`.
        equipment: Each input that a controller sets, with 1 if it warms, −1 if it cools, or 0 for a fan or valve. The
            first is the main machine. If the log lacks its column, `power` shows when it runs.
        candidates: The equations to try, simplest first. A richer one is kept only if the log calls for it.
        steps_s: The environment's step is the longest of these that is at most half a usual run or rest.
        least_points: The fewest steps that a log must have.
        other_consumers: Inputs that draw so much power that `power` says nothing of the main machine while they do.
        power_shows_runs: Whether `power` stands in for the main machine's column.
        unused_roles: Columns that the plant's logs may have, but that the fit leaves unread.
    """

    priors: type[NetworkPriors]
    equipment: Mapping[str, int]
    candidates: Sequence[ThermalNetwork] = ()
    steps_s: Sequence[int] = (10, 30, 60, 180)
    least_points: int = 100
    other_consumers: Sequence[str] = ()
    power_shows_runs: bool = True
    unused_roles: Sequence[str] = ()

    @property
    def main(self) -> str:
        return next(iter(self.equipment))

    def inferred_inputs(self, runs: Sequence[pd.DataFrame]) -> dict[str, list[pd.Series]]:
        """For a log with neither the main machine's state nor power: what its readings show, for each run."""
        return {}

    def runs_above_w(self, scales: Mapping[str, float]) -> float | None:
        """The power above which the main machine runs, if only the power shows that."""
        return scales.get(f"{self.main}_on_above_w")

    def level_scales(self, rows: pd.DataFrame, inputs: Sequence[str]) -> dict[str, float]:
        """The full level of each logged input and, if the main machine isn't one, the power above which it runs."""
        scales = {role: full_level(rows[role]) for role in inputs}
        if self.main not in rows:
            scales |= self._power_scales(rows["power"].mask(self._hidden(rows)))
        return scales

    def _power_scales(self, power_w: pd.Series) -> dict[str, float]:
        idle_w, running_w = idle_and_running_w(power_w, self.main)
        on = power_w > (on_above_w := (idle_w + running_w) / 2)
        steady_w = power_w[(above := power_w > idle_w + LEAST_SHARE * (running_w - idle_w)) & ~_beside_a_switch(above)]
        low_w, high_w = steady_w.quantile([0.15, 0.85])
        scales = {f"{self.main}_on_above_w": on_above_w, "idle_w": idle_w, "running_w": running_w}
        if len(steady_w) > above.sum() / 2 and high_w - low_w > _MODULATES_BY * (high_w - idle_w):
            # A machine that never rests shows no standby power, only its lowest level.
            idle_w *= (~above).mean() > 0.1 or idle_w < 0.2 * high_w
            return scales | {"idle_w": idle_w, "running_w": float(steady_w.quantile(0.99)), "modulates": 1.0}
        # Where runs are as short as rows, only the highest rows ran throughout.
        if _beside_a_switch(on)[on].mean() > 0.5:
            scales["running_w"] = float(power_w[on].quantile(0.8))
        return scales

    def _hidden(self, run: pd.DataFrame) -> pd.Series:
        return (run.filter(self.other_consumers) > 0.5).any(axis=1)

    def with_levels(self, run: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
        """The run with each input as a level from 0 to 1."""
        levels = {}
        for role in set(scales) & set(run):
            level = run[role] / scales[role]
            running = level[level > 0]
            if (running > _GLITCH_ABOVE).mean() > 0.05 or running.max() < 1 / 50 < 1 < scales[role]:
                raise InputError(
                    f"{role} runs at about {running.median() * scales[role]:g}, but its full level in the fitted log "
                    f"is {scales[role]:g}. Give both in one unit, or pass --unit {role}=%."
                )
            levels[role] = level.mask(level > _GLITCH_ABOVE).clip(upper=1.0)
        run = run.assign(**levels)
        if self.main not in run and "power" in run and (least_w := self.runs_above_w(scales)):
            on = run["power"].dropna() > least_w
            level = on.astype(float)
            if "running_w" in scales:
                # A row in which it starts or stops may hold a mean, which tells for what share of the row it ran.
                share = (run["power"] - scales["idle_w"]) / (scales["running_w"] - scales["idle_w"])
                graded = _beside_a_switch(on) | ("modulates" in scales)
                level = level.mask(graded, share.clip(0, 1).where(share > LEAST_SHARE, 0.0))
            run[self.main] = level.reindex(run.index).mask(self._hidden(run), 0.0)
        return run

    def candidates_for(self, log: TrainingLog) -> Sequence[ThermalNetwork]:
        """The equations to try. Override it if they depend on which columns the log has."""
        if log.rows[self.main].nunique() < 2:
            raise InputError(f"The {self.main} never switches in the log, so it shows no effect.")
        return self.candidates

    def capacity(self, log: TrainingLog, equations: ThermalNetwork, power: Mapping[str, float]) -> Capacity:
        """The main machine's heat: its electric power times the nominal COP. `power` is what a meter showed, if any."""
        rated_w, cop = log.options.rated_power, log.options.nominal_cop or 1.0
        usual = log.rows.mean(numeric_only=True).to_dict()
        around, off = dict.fromkeys([*equations.surroundings, "mean_ambient_temp"], 0.0), dict.fromkeys(usual, 0.0)
        if not power:
            terms = equations.power_terms(np, around, off, around)
            power = dict.fromkeys(terms, 0.0) | {f"{self.main}_power_w": rated_w or NOMINAL_POWER_W}
        on_w, off_w = (equations.power_w(np, {**around, **power}, off | {self.main: on}, around) for on in (1.0, 0.0))
        if not on_w - off_w > 1e-3 * usual.get("power", 0.0):
            raise InputError(f"The power column doesn't rise when the {self.main} runs. Check both, and their clocks.")
        source = "measured" if "power" in usual else "rated" if rated_w else "nominal"
        if source == "nominal":
            log.notes.append(
                "No power is logged or rated, so electricity is nominal: only relative savings mean anything."
            )
        if source == "measured" and rated_w:
            log.notes.append("The rated power is not used, as the log has measured power.")
        heat_w, name = float(cop * (on_w - off_w)), "heating_w" if self.equipment[self.main] > 0 else "cooling_w"
        return Capacity(heat_w, {**power, "nominal_cop": cop, name: heat_w}, source)

    def own_posterior(self, log: TrainingLog, priors: NetworkPriors, timeline: Any, job: Any) -> Any:
        """For a candidate with a likelihood of its own: its `Posterior`, and the evidence for the equipment."""
        return None

    def finish(self, log: TrainingLog, equations: Any, draws: dict[str, Any], task: dict[str, Any]) -> None:
        """Add the plant's own entries to the model's `draws` and `task`, once it is fitted."""

    def remarks(self, model: Model) -> Remarks:
        return Remarks()


def _beside_a_switch(on: pd.Series) -> pd.Series:
    return (on != on.shift(1, fill_value=False)) | (on != on.shift(-1, fill_value=False))


def full_level(values: pd.Series) -> float:
    """A high quantile, not the maximum, which one glitch would set; and at least 1."""
    top = values[values > 0].quantile(0.995)
    return float(top) if top > 1 else 1.0


def idle_and_running_w(power_w: pd.Series, machine: str) -> tuple[float, float]:
    idle_w, top_w = power_w.quantile([0.02, 0.98])
    if not top_w > 1.2 * max(idle_w, 0):
        raise InputError(f"The power hardly changes, so it doesn't show when the {machine} runs. Log its state.")
    # On a log scale, standby lies further from running than running does from a larger consumer.
    return float(idle_w), float(power_w[power_w > np.sqrt(max(idle_w, top_w / 100) * top_w)].median())
