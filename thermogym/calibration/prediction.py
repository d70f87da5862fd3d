"""`predict`: what a model expects of each row of a log."""

import pandas as pd

from thermogym.calibration.fitting import method_of
from thermogym.data.csv_out import write_csv
from thermogym.data.logs.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES
from thermogym.errors import InputError
from thermogym.model import Model, ModelSource, load_model
from thermogym.outputs import StrPath, check_file, one_run_at_a_time, paths_among


@one_run_at_a_time
def predict(
    model: ModelSource,
    logs: LogSources,
    out: StrPath | None = None,
    *,
    options: ReadOptions | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Predict each row of a log, with a 95% band.

    A thermal network is forecast from the rows before, and runs open loop where the readings are blank. Where the
    equipment's columns are blank, the thermostat of the model's log runs it, and `power` is forecast too.

    Args:
        model: A fitted model, its folder, or the name of a shipped one.
        logs: A file or DataFrame, or several.
        out: A CSV file to write the result to.
        options: How to read the log.
        force: Replace `out`, whatever it holds.

    Returns:
        `time`, then `ROLE_mean`, `ROLE_lo` and `ROLE_hi` for each predicted role.
    """
    model = load_model(model)
    if out is not None:
        check_file(out, "predict", force, keep=paths_among(logs))
    method = method_of(model.plant)
    log = _read(logs, model, (options or ReadOptions()).ignoring(method.unread(model)))
    _settle_doubts(log, model)
    # Equipment whose column is there, but wholly blank, is left to the model's thermostat.
    blank = [role for role in log.blank_roles if ROLES[role].may_be_state or role == "power"]
    left_to_it = dict.fromkeys(blank if model.task.get("thermostat") else (), float("nan"))
    parts = []
    for run, times, places in zip(log.runs, log.row_times, log.reading_times, strict=True):
        try:
            predicted = method.predict(model, run.assign(**left_to_it))
        except InputError as error:
            raise InputError(f"{', '.join(log.names)}: {error}") from error
        if "time" in run:
            predicted = predicted.set_index("time").loc[places].set_axis(times).rename_axis("time").reset_index()
        parts.append(predicted)
    table = pd.concat(parts, ignore_index=True)
    if out is not None:
        write_csv(table.round(dict.fromkeys(table.columns.difference(["time"]), 4)), out, "predict", force)
    return table


def _read(logs: LogSources, model: Model, options: ReadOptions) -> Log:
    try:
        return read_log(logs, model.plant, options, readings_required=False)
    except InputError:
        # Equipment that the model lacks is read only to warn that the forecast ignores it.
        if not (inputs := model.data_range.get("usual_inputs")):
            raise
    spare = [name for name, role in ROLES.items() if role.may_be_state and name not in inputs]
    return read_log(logs, model.plant, options.ignoring(spare), readings_required=False)


def _settle_doubts(log: Log, model: Model) -> None:
    """A temperature that may be in °F is in °C if that is nearer to what the model was fitted to."""
    for role, fitted in model.data_range["roles"].items():
        if role in log.roles and any(role in doubt for doubt in log.doubts):
            median = pd.concat(run[role] for run in log.runs).median()
            if abs((median - 32) / 1.8 - fitted["mean"]) < abs(median - fitted["mean"]):
                raise InputError("\n".join(log.doubts))
