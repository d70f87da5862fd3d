"""`predict`: forecast each row of a log from the rows before it."""

import numpy as np
import pandas as pd

from thermogym.data.csv_out import check_not_an_input, write_csv
from thermogym.data.log import LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError
from thermogym.model_zoo.calibration.forecast import Forecast, forecast
from thermogym.model_zoo.fridge.structure import plant_of
from thermogym.model_zoo.fridge.usage import with_levels
from thermogym.model_zoo.model import Model, ModelSource, load_model
from thermogym.model_zoo.timeline import make_timeline
from thermogym.outputs import StrPath, paths_among


def predict(
    model: ModelSource, logs: LogSources, out: StrPath | None = None, *, options: ReadOptions | None = None
) -> pd.DataFrame:
    """Return `time`, then `ROLE_mean`, `ROLE_lo` and `ROLE_hi` (a 95% band) for each row, and write them to `out`.

    Where readings are blank the model runs open loop.
    """
    model = load_model(model)
    if out is not None:
        check_not_an_input(out, paths_among(logs))
    log = read_log(logs, model.plant, options, readings_required=False)
    parts = []
    for run, times in zip(log.runs, log.row_times, strict=True):
        try:
            predicted = predict_run(model, run)
        except InputError as error:
            raise InputError(f"{', '.join(log.names)}: {error}") from error
        parts.append(predicted.set_index("time").loc[times].rename_axis("time").reset_index())
    table = pd.concat(parts, ignore_index=True)
    if out is not None:
        write_csv(table.round(dict.fromkeys(table.columns[1:], 4)), out)
    return table


def predict_run(model: Model, run: pd.DataFrame) -> pd.DataFrame:
    plant, seen = plant_of(model), model.data_range
    run = with_levels(run, seen["level_scales"])
    needed = [role for role in seen["usual_inputs"] if role in (*seen["roles"], "compressor")]
    if missing := [role for role in needed if role not in run]:
        raise InputError(f"the model was fitted with {', '.join(missing)}, which this log lacks. Add it, or --map it.")
    timeline = make_timeline(
        [run[["time", *needed]].join(run.filter(plant.sensors))],
        seen["usual_inputs"],
        list(plant.sensors),
        seen["step_s"],
        every_row=True,
    )
    usual = {role: (seen["roles"][role]["mean"], seen["roles"][role]["sd"]) for role in plant.sensors}
    rows = np.flatnonzero(timeline.row >= 0)
    columns = {
        f"{role}_{part}": values[rows]
        for role, band in forecast(plant, model.draws, timeline, usual).items()
        for part, values in zip(Forecast._fields, band, strict=True)
    }
    return run[["time"]].assign(**columns)
