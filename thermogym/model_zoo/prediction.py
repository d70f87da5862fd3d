"""`predict`: what a model expects of each row of a log."""

import pandas as pd

from thermogym.data.csv_out import check_not_an_input, write_csv
from thermogym.data.log import LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError
from thermogym.model_zoo.model import ModelSource, load_model
from thermogym.model_zoo.plants import method_of
from thermogym.outputs import StrPath, paths_among


def predict(
    model: ModelSource, logs: LogSources, out: StrPath | None = None, *, options: ReadOptions | None = None
) -> pd.DataFrame:
    """Return `time`, then `ROLE_mean`, `ROLE_lo` and `ROLE_hi` (a 95% band) for each row, and write them to `out`.

    Where a fridge's readings are blank its model runs open loop. A DX row depends on its own conditions alone.
    """
    model = load_model(model)
    if out is not None:
        check_not_an_input(out, paths_among(logs))
    method = method_of(model.plant)
    log = read_log(
        logs, model.plant, (options or ReadOptions()).ignoring(method.unread(model)), readings_required=False
    )
    parts = []
    for run, times in zip(log.runs, log.row_times, strict=True):
        try:
            predicted = method.predict(model, run)
        except InputError as error:
            raise InputError(f"{', '.join(log.names)}: {error}") from error
        if "time" in run:
            predicted = predicted.set_index("time").loc[times].rename_axis("time").reset_index()
        parts.append(predicted)
    table = pd.concat(parts, ignore_index=True)
    if out is not None:
        write_csv(table.round(dict.fromkeys(table.columns.difference(["time"]), 4)), out)
    return table
