"""A fridge's part in the shared calibration: the structure that its log allows, and its defrosts and doors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration import NetworkFit, Remarks, TrainingLog
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.network_fit import idle_and_running_w
from thermogym.calibration.operation import level_range
from thermogym.model import Model
from thermogym.plants.fridge.fit.log_task import (
    band_that_needs_control,
    defrost_above_w,
    habits,
    resting_temp,
    stops_only_for_doors,
    stops_outside_defrosts,
)
from thermogym.plants.fridge.fit.priors import FridgePriors
from thermogym.plants.fridge.fit.thermometer import compressor_runs
from thermogym.plants.fridge.paper_physics import PaperFridge
from thermogym.plants.fridge.physics import INPUTS, Fridge

NOMINAL_FAN_SHARE = 0.03
FANS = ("freezer_fan", "fresh_fan")
NOTES = {
    "hot_gas_defrost": "The compressor runs during defrosts, so they are taken to be by hot gas, and not to cool.",
    "door_stops": "The fan stops only briefly and rarely, so each stop outside a defrost is taken for an open door.",
}


class FridgeFit(NetworkFit):
    def inferred_inputs(self, runs: Sequence[pd.DataFrame]) -> dict[str, list[pd.Series]]:
        return {"compressor": compressor_runs(runs)}

    def level_scales(self, rows: pd.DataFrame, inputs: Sequence[str]) -> dict[str, float]:
        scales = super().level_scales(rows, inputs)
        if "compressor" not in rows:
            running_w = (
                scales["running_w"] if "modulates" in scales else idle_and_running_w(rows["power"], "compressor")[1]
            )
            scales["defrost_on_above_w"] = defrost_above_w(rows, running_w)
        elif "defrost" in rows:
            running = rows["compressor"][rows["defrost"] > 0.9 * scales["defrost"]].mean() / scales["compressor"]
            scales |= {"hot_gas_defrost": float(running)} if running > 0.1 else {}
        if "door" not in rows and "defrost" in rows and "compressor" in rows:
            scales |= {f"door_stops_{fan}": 1.0 for fan in FANS if fan in rows and stops_only_for_doors(rows, fan)}
        return scales

    def with_levels(self, run: pd.DataFrame, scales: Mapping[str, float]) -> pd.DataFrame:
        """Where only power is logged, it shows the defrosts too. A single high row is a starting surge."""
        logged = {"compressor", *scales.keys() & self.other_consumers} & set(run)
        if not logged and "power" in run and "defrost_on_above_w" in scales:
            high = run["power"] > scales["defrost_on_above_w"]
            run = run.assign(defrost=(high & high.shift(fill_value=False)).astype(float).where(run["power"].notna()))
        run = super().with_levels(run, scales)
        if "hot_gas_defrost" in scales and {"compressor", "defrost"} <= set(run):
            # The compressor then heats the evaporator, which is what `defrost` stands for.
            run = run.assign(compressor=(run["compressor"] - run["defrost"].ffill().fillna(0.0)).clip(lower=0.0))
        for fan in (fan for fan in FANS if f"door_stops_{fan}" in scales and {fan, "defrost"} <= set(run)):
            run = run.assign(door=stops_outside_defrosts(run, fan))
        return run

    def candidates_for(self, log: TrainingLog) -> list[Fridge]:
        super().candidates_for(log)
        rows, (low, high) = log.rows, level_range(log.rows["compressor"])
        variable_speed = low < high and bool({"compressor", "modulates"} & log.scales.keys())
        zones = tuple(zone for zone in ("fresh", "freezer") if f"{zone}_temp" in rows)
        absent = {f"{zone}_fan" for zone in ("fresh", "freezer") if zone not in zones}
        inputs = tuple(role for role in INPUTS if role in rows and role not in absent and rows[role].nunique() > 1)
        left_out = (role for role in INPUTS if role in log.scales and role not in inputs)
        log.notes.extend(
            f"{role} is left out: it never changes, or its compartment has no reading." for role in left_out
        )
        log.notes.extend(note for name, note in NOTES.items() if any(key.startswith(name) for key in log.scales))
        if log.options.structure == "paper":
            coldest_temp = min(-40.0, float(rows.filter(["fresh_temp", "freezer_temp"]).min(axis=None)) - 15)
            return [PaperFridge(zones, inputs, variable_speed=variable_speed, coldest_temp=coldest_temp)]
        plain = Fridge(zones, inputs, variable_speed=variable_speed, contents_probe="contents_temp" in rows)
        return [
            replace(
                plain, slow_probes=True, supply_probes=True, shelves=True, slow_drift=True, shared_air=len(zones) == 2
            )
        ]

    def own_posterior(self, log: TrainingLog, priors: Any, timeline: Any, job: Any) -> tuple[Posterior, float] | None:
        if not isinstance(equations := priors.equations, PaperFridge):
            return None
        # Only this structure needs JAX, which takes a second to import.
        from thermogym.plants.fridge.fit.paper import fit_paper, paper_evidence_for

        likelihood = log.options.likelihood or "one-step"
        given = {"cooling_w": priors.full_heat_w, "compressor_power_w": priors.full_heat_w / log.options.nominal_cop}
        found = fit_paper(equations, timeline, given, job.draws, job.seed, job.progress, likelihood)
        log.notes.extend(found.warnings)
        evidence = paper_evidence_for(
            equations, timeline, [role for role in equations.inputs if role in self.equipment]
        )
        method = {"likelihood": f"paper, {likelihood}", "divergences": found.divergences}
        return Posterior(found.sampled, found.params, method=method), evidence

    def finish(self, log: TrainingLog, equations: Fridge, draws: dict[str, np.ndarray], task: dict[str, Any]) -> None:
        if "power" not in log.rows:
            draws |= {name: NOMINAL_FAN_SHARE * draws["compressor_power_w"] for name in draws if "_fan_power" in name}
            # An electric heater draws what it gives.
            draws |= {f"{name}_power_w": draws[f"{name}_w"] for name in self.other_consumers if f"{name}_w" in draws}
            if "defrost_w" in draws and (running := log.scales.get("hot_gas_defrost")):
                draws["defrost_power_w"] = running * draws["compressor_power_w"]
        if "ambient_shift_k" in draws:
            shift_k = float(draws.pop("ambient_shift_k")[0])
            task["ambient"]["mean"] += shift_k
            draws["mean_ambient_temp"] = draws["mean_ambient_temp"] + shift_k
            log.notes.append(
                f"The heat that leaks in points to {task['ambient']['mean']:.0f} °C, so the model has that."
            )
        task |= habits(equations, log.runs, task["controls"][0])
        resting, heated = resting_temp(equations, draws, task), "heater" in equations.inputs
        task["bands"] = {role: band_that_needs_control(log.rows[role], resting, heated) for role in task["bands"]}

    def remarks(self, model: Model) -> Remarks:
        facts, lagless = {}, model.structure["name"] == "paper"
        if defrost := model.task["defrost"]:
            facts["Defrost"] = f"{defrost['duration_s'] / 60:.0f} min every {defrost['period_s'] / 3600:.1f} h"
        return Remarks(no_effect="Eq. 12 has no lags, so try the default structure too." * lagless, facts=facts)


FIT = FridgeFit(
    priors=FridgePriors,
    equipment={"compressor": -1, "freezer_fan": 0, "fresh_fan": 0, "valve": 0, "heater": 1},
    other_consumers=("heater", "defrost"),
)
