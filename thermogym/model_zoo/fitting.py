"""`fit`: from a log to a model folder with its report."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

import thermogym
from thermogym.data.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, ThermogymError, unknown_name
from thermogym.model_zoo import holdout
from thermogym.model_zoo.calibration.diagnostics import summarise
from thermogym.model_zoo.fit_report import fit_page
from thermogym.model_zoo.fitted import Fitted, Job
from thermogym.model_zoo.fridge import fit as fridge
from thermogym.model_zoo.fridge.structure import plant_of
from thermogym.model_zoo.model import Model, unit_of
from thermogym.outputs import StrPath, check_folder, new_file, new_folder, paths_among

WORST_R_HAT = 1.1
LEAST_ACTUATOR_EVIDENCE = 5.0
_PLANTS = {"fridge": fridge}


class FitRejected(ThermogymError):
    """A fit that must not be used. `model` is there to look into why."""

    def __init__(self, message: str, model: Model) -> None:
        super().__init__(message)
        self.model = model


def fit(
    plant: str,
    logs: LogSources,
    out: StrPath | None = None,
    *,
    options: ReadOptions | None = None,
    draws: int = 1500,
    hold_out: float = 0.15,
    seed: int = 0,
    simulated: bool = False,
    credit: str = "",
    task: Mapping[str, Any] | None = None,
    force: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Calibrate `plant` on all but the last `hold_out` of each run, and check it on that.

    `out` gets `model.json`, `draws.npz` and `report.html`. `simulated` and `credit` describe the log in every report.
    `task` overrides what the log shows of the task. docs/calibration.md lists each plant's `settings`.
    """
    if plant not in _PLANTS:
        raise unknown_name("plant", plant, _PLANTS)
    known = [setting.name for setting in fields(_PLANTS[plant].Settings)]
    if unknown := [name for name in settings if name not in known]:
        raise unknown_name("setting", unknown[0], known)
    chosen = _PLANTS[plant].Settings(**settings)
    for name, value, low, high in (
        ("draws", draws, 100, 10**5),
        ("hold_out", hold_out, 0, 0.5),
        ("seed", seed, 0, 2**32 - 1),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must lie from {low} to {high}, not {value}.")
    if out is not None:
        check_folder(out, "model", force, keep=paths_among(logs))
    job, log = Job(draws, seed, progress), read_log(logs, plant, options)
    job.say(log.describe())
    training = [run.iloc[: holdout.first_held_out(run, hold_out)] for run in log.runs]
    try:
        if empty := [role for role in log.roles if all(run[role].isna().all() for run in training)]:
            raise InputError(f"{', '.join(empty)} has values only in the held-out end. Pass --hold-out 0.")
        fitted = _PLANTS[plant].fit(training, chosen, job)
    except InputError as error:
        raise InputError(f"{', '.join(log.names)}: {error}") from error

    provenance = {"simulated": simulated, "credit": credit, "hold_out": hold_out, "seed": seed}
    model = _model(plant, log, training, fitted, provenance, task or {})
    checked = holdout.forecasts(model, log.runs, list(plant_of(model).sensors), hold_out)
    model = replace(model, diagnostics=model.diagnostics | {"held_out": holdout.scores(checked)})
    faults = _faults(model)
    if out is not None:
        page = fit_page(model, fitted.posterior, checked, log, faults)
        if faults:
            # Beside the folder, which may hold an earlier, good model.
            report = Path(f"{Path(out)}.rejected.html")
            with new_file(report) as file:
                page.write(file)
            faults.append(f"No model was written. The report is {report}.")
        else:
            with new_folder(out, "model", force) as folder:
                model.write(folder)
                page.write(folder / "report.html")
    if faults:
        raise FitRejected(" ".join(faults), model)
    return model


def _model(
    plant: str,
    log: Log,
    training: list[pd.DataFrame],
    fitted: Fitted,
    provenance: dict[str, Any],
    task: Mapping[str, Any],
) -> Model:
    rows = pd.concat([run[log.roles] for run in training])
    ranges = rows.agg(["min", "max", "mean", "std"]).rename({"std": "sd"}).fillna(0.0)
    data_range = {
        "roles": ranges.to_dict(),
        "spans": [[run["time"].iloc[end].isoformat() for end in (0, -1)] for run in training],
        "level_scales": fitted.level_scales,
        "usual_inputs": fitted.usual_inputs,
        "step_s": fitted.step_s,
    }
    provenance = {"thermogym": thermogym.__version__, "logs": log.names, "rows": len(rows), **provenance}
    diagnostics = summarise(fitted.posterior) | {"actuator_evidence": fitted.actuator_evidence, "notes": fitted.notes}
    units = {name: unit_of(name) for name in fitted.draws}
    return Model(
        plant, fitted.structure, fitted.draws, fitted.task | dict(task), data_range, units, provenance, diagnostics
    )


def _faults(model: Model) -> list[str]:
    faults, found = [], model.diagnostics
    if found["actuator_evidence"] is not None and found["actuator_evidence"] < LEAST_ACTUATOR_EVIDENCE:
        faults.append(
            "The log shows no effect of the equipment on the temperature: a model without it fits as well. "
            "Check the columns, their clocks, and that 1 means on."
        )
    if found["worst_r_hat"] >= WORST_R_HAT:
        faults.append(
            f"The chains did not converge (R-hat {found['worst_r_hat']:.2f}; the limit is {WORST_R_HAT}). "
            "Try more --draws, or a longer log in which the set point changes."
        )
    return faults
