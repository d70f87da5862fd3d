"""`fit`: from a log to a model folder with its report."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from thermogym.calibration.fit_report import fit_page
from thermogym.calibration.inference.diagnostics import summarise
from thermogym.calibration.method import Calibrated, Job, Method
from thermogym.calibration.network_fit import NetworkFit
from thermogym.calibration.network_method import NetworkMethod
from thermogym.data.csv_out import write_csv
from thermogym.data.logs.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, ThermogymError, require_known
from thermogym.model import Model, check_model, with_scales
from thermogym.options import chosen_options
from thermogym.outputs import StrPath, check_folder, new_file, new_folder, one_run_at_a_time, paths_among
from thermogym.plant import find_plant
from thermogym.version import __version__

# Chains that mix slowly still give a usable posterior, with a caution. Above this they never met.
WORST_R_HAT = 2.0


class FitRejected(ThermogymError):
    """A fit that must not be used. `model` is there to look into why."""

    def __init__(self, message: str, model: Model) -> None:
        super().__init__(message)
        self.model = model


@one_run_at_a_time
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
    """Calibrate a model on a log, and check how well a fit without the log's end predicts that end.

    Args:
        plant: The name of a registered plant.
        logs: A file or DataFrame, or several.
        out: A folder for `model.json`, `draws.npz` and `report.html`. Without it, nothing is written.
        options: How to read the log.
        draws: How many posterior draws the model keeps.
        hold_out: The share of the log to check on. A thermal network's final draws are fitted to it too.
        seed: Seeds the sampler.
        simulated: Marks the log as simulated in every report.
        credit: Where the log comes from, for reports.
        task: Entries that replace what the log shows of the task, such as `bands`.
        force: Replace `out`, whatever it holds.
        progress: Print what was read, and a progress bar.
        settings: The plant's own options, which `thermogym fit --help` lists.

    Raises:
        FitRejected: If the chains don't converge, or the equipment shows no effect.
    """
    plant, method = find_plant(plant).name, method_of(plant)
    chosen = chosen_options(find_plant(plant).load("fit_options"), settings)
    for name, value, low, high in (
        ("draws", draws, 100, 10**5),
        ("hold_out", hold_out, 0, 0.5),
        ("seed", seed, 0, 2**32 - 1),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must lie from {low} to {high}, not {value}.")
    if out is not None:
        check_folder(out, "model", force, keep=paths_among(logs))
    options = (options or ReadOptions()).ignoring(method.unread(None))
    log = read_log(logs, plant, options)
    job = Job(draws, seed, progress, stamps_given=bool(options.stamps) or log.shows_ends)
    job.say(log.describe())
    try:
        fitted = method.calibrate(log, chosen, hold_out, job)
    except InputError as error:
        raise InputError(f"{', '.join(log.names)}: {error}") from error

    provenance = {"simulated": simulated, "credit": credit, "hold_out": hold_out, "seed": seed}
    model = _model(plant, log, fitted, provenance)
    model = _with_task(model, task) if task else with_scales(model)
    checked = fitted.check(model)
    model = replace(model, diagnostics=model.diagnostics | {"held_out": method.scores(checked)})
    model = replace(model, diagnostics=model.diagnostics | {"cautions": method.cautions(model)})
    faults = method.faults(model) + _sampler_faults(model)
    if out is not None:
        page = fit_page(method, model, fitted.posterior, checked, log, faults)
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
                for name, table in fitted.tables.items():
                    write_csv(table, folder / name)
    if faults:
        raise FitRejected(" ".join(faults), model)
    return model


def method_of(name: str) -> Method:
    plant = find_plant(name)
    return NetworkMethod(plant, own) if isinstance(own := plant.load("fit"), NetworkFit) else own


def summary(model: Model) -> list[str]:
    """What `thermogym fit` prints."""
    return method_of(model.plant).summary(model)


def _model(plant: str, log: Log, fitted: Calibrated, provenance: dict[str, Any]) -> Model:
    ranges = fitted.training.agg(["min", "max", "mean", "std"]).rename({"std": "sd"}).fillna(0.0)
    return Model(
        plant=plant,
        structure=fitted.structure,
        draws=fitted.draws,
        task=fitted.task,
        data_range={"roles": ranges.to_dict(), "clock": log.clock, **fitted.data_range},
        units=fitted.units,
        provenance={"thermogym": __version__, "logs": log.names, "rows": len(fitted.training), **provenance},
        diagnostics=summarise(fitted.posterior) | fitted.diagnostics,
    )


def _with_task(model: Model, task: Mapping[str, Any]) -> Model:
    """A model that couldn't be opened again must not take the place of an earlier one."""
    require_known("entry of task", *task, among=with_scales(model).task)
    model = replace(model, task=json.loads(json.dumps(model.task | dict(task))))
    try:
        check_model(model)
        # The scales follow from the other entries, unless they are given too.
        model = replace(model, task=model.task_type.scales(model) | model.task)
    except (ValueError, KeyError) as error:
        raise InputError(f"Can't use this task, whose entries each replace a whole entry: {error}") from error
    return model


def _sampler_faults(model: Model) -> list[str]:
    if (r_hat := model.diagnostics["worst_r_hat"]) < WORST_R_HAT:
        return []
    return [
        f"The chains did not converge (R-hat {r_hat:.2f}; the limit is {WORST_R_HAT}). "
        "Try more --draws, or a longer log in which the set point changes."
    ]
