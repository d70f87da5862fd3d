"""Write tables that any program can read back, and that a spreadsheet can open without running anything."""

import pandas as pd

from thermogym.outputs import StrPath, new_file


def write_csv(frame: pd.DataFrame, path: StrPath, kind: str | None = None, force: bool = False) -> None:
    """Write `frame` without its index, whole or not at all, with ISO 8601 times. `new_file` explains `kind`."""
    table = pd.DataFrame({position: _as_cells(column) for position, (_, column) in enumerate(frame.items())})
    with new_file(path, kind, force) as file, file.open("w", encoding="utf-8", newline="") as stream:
        table.to_csv(stream, header=[_as_text(name) for name in frame.columns], index=False, lineterminator="\n")


def _as_cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M":
        # The same precision on every row, so that readers which infer one format from the first row cope.
        precision = "microseconds" if column.dt.microsecond.any() else "seconds"
        return column.map(lambda time: time.isoformat(" ", precision), na_action="ignore")
    return column if column.dtype.kind in "biufm" else column.astype(object).map(_as_text)


def _as_text(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", " ")  # left unquoted by the writer, it would start a new row
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
