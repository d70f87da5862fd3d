"""From a file or a DataFrame to a table of cells under a header. Logs, weather and prices all start here."""

import csv
import functools
import itertools
import os
import re
import shutil
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import pandas as pd

from thermogym.data.logs import local_files
from thermogym.data.logs.local_files import Text, check_size, check_workbook_size, find_encoding, open_unpacked
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, unknown_name

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
Rows: TypeAlias = list[list[str]]

EITHER_MARK = "either"  # where decimal commas are the custom, so that even 1.234 is in doubt
_POINT_OR_THOUSANDS = re.compile(r"(?<![\d.:])[1-9]\d{0,2}\.\d{3}(?!\d)")
_PLAIN_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?")
_DATED = re.compile(r"\d{1,4}[-./]\d\d?[-./]\d|\d{8}")
CHUNK_ROWS = 200_000
HEAD_ROWS = 2000  # the header must be among these
SNIFFED_ROWS = 100  # the last of those, which are the least likely to be titles


@dataclass(frozen=True)
class Table:
    """`cells` has a column per `header` entry, numbered from 0, and is indexed by the row's number in the file."""

    name: str
    header: list[str]
    cells: pd.DataFrame
    decimal: str | None  # None if the file doesn't show which mark it uses
    titles: Rows  # the cells of the rows above the header

    def label(self, position: int) -> str:
        return f"column {position + 1}" + (f" {self.header[position]!r}" if self.header[position] else "")


def read_table(source: Source, options: ReadOptions, expected: Collection[str] = ()) -> Table:
    """Read text, xlsx or Parquet, gzipped or not. The `expected` names tell the header from title rows."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("DataFrame", source, options)
    path, names = Path(source), {plain_name(name) for name in expected} - {""}
    with _readable(path) as line_count:
        with open_unpacked(path) as stream:
            signature = stream.read(4)
        if signature == b"PAR1":
            return _from_frame(path.name, _parquet(path), options)
        if signature == b"PK\x03\x04":
            return _from_workbook(path, options, names)
        if signature in (b"\xd0\xcf\x11\xe0", b"%PDF"):
            raise InputError(f"{path.name} is a PDF, an old .xls or a locked workbook. Save it as CSV or .xlsx.")
        return _from_text(path, line_count, options, names)


def read_lines(path: Path, count: int = sys.maxsize) -> list[str]:
    """The first lines of a text file, gzipped or not, for a format with a header of its own."""
    with _readable(path), Text(path, find_encoding(path)) as text:
        return text.lines(0, count)


@contextmanager
def _readable(path: Path) -> Iterator[int]:
    """Give the number of lines of a file that is within the size limits, and blame it for what can't be read."""
    try:
        yield local_files.count_lines(path)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror or error}.") from error
    except (EOFError, zlib.error, zipfile.BadZipFile, csv.Error, pd.errors.ParserError, duckdb.Error) as error:
        raise InputError(f"{path.name} is damaged or is not a table: {str(error).splitlines()[0]}") from error


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's name without its letter case, punctuation and bracketed unit.

    >>> plain_name(" Fresh Temp (°F)")
    'freshtemp'
    """
    return re.sub(r"\(.*?\)|\[.*?\]|[°º]\s?\w|[\W_]", "", name.casefold())


def _from_text(path: Path, line_count: int, options: ReadOptions, expected: set[str]) -> Table:
    name, encoding = path.name, find_encoding(path, options.encoding)
    with Text(path, encoding) as text:
        skipped = text.lines(0, min(options.skip_rows, HEAD_ROWS))
        lines = text.lines(options.skip_rows - len(skipped), HEAD_ROWS)
    if not any(map(str.strip, lines)):
        raise InputError(f"{name} has no rows of data.")
    separator = options.separator or _sniff_separator([line for line in lines if line.strip()][-SNIFFED_ROWS:])
    head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    width = max(map(len, head))
    if width < 2:
        raise InputError(f"{name} has only one column. If it is a table, name its --separator.")
    check_size(name, rows=line_count, columns=width)
    header, start = _find_header(head, expected)
    decimal = options.decimal or _decimal_mark(head[start:])
    if decimal is None and separator != "," and any(_POINT_OR_THOUSANDS.search(line) for line in lines[start:]):
        decimal = EITHER_MARK
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning), Text(path, encoding) as text:
        text.lines(options.skip_rows, 0)  # as lines, so that a stray quote among them takes no row with it
        chunks = pd.read_csv(
            text,
            chunksize=CHUNK_ROWS,
            sep=separator,
            names=range(width),
            skiprows=start,
            skip_blank_lines=False,
            skipinitialspace=True,
            dtype=str if decimal in (",", EITHER_MARK) else None,  # there, 5.822 may be thousands
        )
        cells = pd.concat(chunks if options.date_format else map(_with_times, chunks), ignore_index=True)
    cells.index += options.skip_rows + start + 1
    spilled = cells.iloc[:, len(header) or width :].notna().any(axis=1)
    if spilled.any():
        raise InputError(
            f"{name}, row {spilled.idxmax()}: more cells than the header's {len(header)}. "
            f"Does a value hold a {separator!r} without quotes?"
        )
    skipped = [line.replace('"', "") if line.count('"') % 2 else line for line in skipped]
    return _table(name, header, cells, decimal, [*csv.reader(skipped, delimiter=separator), *head[:start][:-1]])


def _with_times(cells: pd.DataFrame) -> pd.DataFrame:
    """As text, the stamps would take more memory than all the rest."""
    for position in cells.select_dtypes(exclude=["number", "bool"]):
        if (times := plain_iso_times(cells[position])) is not None:
            cells[position] = times
    return cells


def plain_iso_times(cells: pd.Series) -> pd.Series | None:
    """The usual stamps, which are many times quicker to read than others. None unless every cell is one."""
    if all(isinstance(cell, str) and _PLAIN_ISO.fullmatch(cell) for cell in cells.to_numpy()):
        times = pd.to_datetime(cells, format="ISO8601", errors="coerce").dt.as_unit("us")
        return times if times.notna().all() else None
    return None


def _sniff_separator(lines: list[str]) -> str:
    # Decimal commas would pass for separators.
    sample = (re.sub(r"(?<=\d),(?=\d)", ".", line) if re.search(r"[;\t|]", line.strip()) else line for line in lines)
    with tempfile.TemporaryDirectory() as folder, _database() as database:
        file = Path(folder, "sample.csv")
        file.write_text("".join(sample), encoding="utf-8")
        query = "select Delimiter from sniff_csv(?, header=false, null_padding=true, ignore_errors=true)"
        return database.execute(query, [str(file)]).fetchall()[0][0]


def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def _parquet(path: Path) -> pd.DataFrame:
    # DuckDB reads names as globs and URLs, so it only ever sees a copy under a name of ours.
    with tempfile.TemporaryDirectory() as folder, _database() as database:
        file = Path(folder, "table.parquet")
        with open_unpacked(path) as stream, file.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        database.execute("set TimeZone = 'UTC'")
        table = database.read_parquet(str(file))
        rows, columns = table.shape
        check_size(path.name, rows=rows, columns=columns)
        # A long text that repeats is stored once, so only the rows show its unpacked size.
        texts = table.limit(100).df().select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "timedelta"])
        check_size(path.name, rows * sum(len(str(cell)) for cell in texts.to_numpy().flat) / max(len(texts), 1))
        return table.df()


def _from_workbook(path: Path, options: ReadOptions, expected: set[str]) -> Table:
    import openpyxl

    name = path.name
    with open_unpacked(path) as stream:
        with zipfile.ZipFile(stream) as archive:
            check_workbook_size(name, sum(member.file_size for member in archive.infolist()))
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
                titles = [sheet.title for sheet in book.worksheets]
                sheets = {title: _sheet(name, book[title]) for title in titles if options.sheet in (None, title)}
        except InputError:
            raise
        except (KeyError, ValueError, TypeError, SyntaxError, OSError) as error:
            raise InputError(f"{name} is a zip archive, but not an .xlsx workbook that can be read: {error}") from error
    if options.sheet is not None and not sheets:
        raise unknown_name(f"sheet of {name}", options.sheet, titles)
    tables = {}
    for title, sheet in sheets.items():
        if len(rows := sheet[sheet.index > options.skip_rows]):
            header, start = _find_header(_as_texts(rows), expected)
            tables[title] = header, rows.iloc[start:]
    named = [title for title, (header, _) in tables.items() if expected & set(map(plain_name, header))]
    fitting = named or list(tables)
    if not fitting:
        raise InputError(f"{name} has no rows of data.")
    if len(fitting) > 1:
        raise InputError(f"{name} has {len(fitting)} sheets of data. Choose with --sheet from: {', '.join(titles)}.")
    (header, rows), sheet = tables[fitting[0]], sheets[fitting[0]]
    return _from_cells(name, header, rows, options, _as_texts(sheet.drop(rows.index))[:-1])


def _as_texts(rows: pd.DataFrame) -> Rows:
    return rows.head(HEAD_ROWS).astype("string").fillna("").to_numpy().tolist()


def _sheet(name: str, sheet: Any) -> pd.DataFrame:
    """Its rows that hold anything, by their numbers. `read_excel` would first pad them out to the farthest cell."""
    sheet.reset_dimensions()
    rows, width, cells = {}, 0, 0
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        cells += len(row)
        if filled := [position for position, cell in enumerate(row, 1) if cell not in (None, "")]:
            rows[number], width = row[: filled[-1]], max(width, filled[-1])
        check_workbook_size(name, cells=max(cells, width * len(rows)))
    return pd.DataFrame(list(rows.values()), list(rows), dtype=object)


def _from_frame(name: str, frame: pd.DataFrame, options: ReadOptions) -> Table:
    check_size(name, rows=len(frame), columns=frame.shape[1])
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) or frame.index.name is not None:
        index_name = frame.index.name or "time"
        frame = frame if index_name in frame else frame.assign(**{str(index_name): frame.index})
    header = [str(column).strip() for column in frame.columns]
    return _from_cells(name, header, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), options, [])


def _from_cells(name: str, header: list[str], cells: pd.DataFrame, options: ReadOptions, titles: Rows) -> Table:
    rows = cells.head(HEAD_ROWS).select_dtypes(exclude="number").to_numpy()
    decimal = options.decimal or _decimal_mark([[cell for cell in row if isinstance(cell, str)] for row in rows])
    return _table(name, header, cells.set_axis(range(cells.shape[1]), axis=1).infer_objects(), decimal, titles)


def _table(name: str, header: list[str], cells: pd.DataFrame, decimal: str | None, titles: Rows) -> Table:
    if (blank := cells.isna().all(axis=1)).any():
        cells = cells[~blank]
    if cells.empty:
        raise InputError(f"{name} has no rows of data.")
    titles = [[cell.strip(' "\n') for cell in row] for row in titles]
    titles = [row[: max(at for at, cell in enumerate(row, 1) if cell)] for row in titles if any(row)]
    return Table(name, header + [""] * (cells.shape[1] - len(header)), cells, decimal, titles)


def _find_header(head: Rows, expected: set[str]) -> tuple[list[str], int]:
    """Return the header, empty if there is none, and the index of the row after it."""
    rows = {index: row for index, row in enumerate(head) if sum(map(bool, row)) >= 2}
    distinct = set().union(*head)
    numeric = {cell for cell in distinct if re.match(r"\s*[-+]?[$€£¥₩]?\d|.*\d:\d\d", cell)}
    known = {cell for cell in distinct if plain_name(cell) in expected}
    numbers = {index: sum(map(numeric.__contains__, row)) for index, row in rows.items()}
    scores = {index: min(2, len(known.intersection(row))) for index, row in rows.items()}
    data_start = next((index for index in rows if numbers[index] >= 2), len(head))
    # The name of a role may also be a value, as in a long file, so a row among the data needs two names.
    # So does a row under a small table of titles, unless it has no numbers and heads a column of dates.
    over_dates = {
        index
        for index, below in itertools.pairwise(rows)
        if scores[index] and not numbers[index]
        if any(name in known and _DATED.match(cell) for name, cell in zip(rows[index], rows[below], strict=False))
    }
    named = [index for index in rows if scores[index] >= (1 if index <= data_start or index in over_dates else 2)]
    above_data = [index for index in rows if index < data_start < len(head)]
    # Neither a first row with a spoilt value nor a row of units is the header.
    while above_data and _DATED.match(rows[above_data[-1]][0]):
        above_data.pop()
    if len(above_data) > 1:
        upper, lower = (rows[index] for index in above_data[-2:])
        if not re.search(r"\w", lower[0]) and sum(map(bool, upper)) > sum(map(bool, lower)):
            above_data.pop()
    if not named and not above_data:
        return [], 0
    found = max(named, key=lambda index: (scores[index], -numbers[index])) if named else above_data[-1]
    return [cell.strip() for cell in head[found]], found + 1


def _decimal_mark(rows: Rows) -> str | None:
    """The mark in the cells that can't be whole thousands, such as 3,5 or 0,125, if they agree."""
    decimal = re.compile(r"[-+−]?(?![1-9]\d{0,2}[.,]\d{3}(?!\d))\d+([.,])\d+[^\d.,]*")
    marks = {match[1] for cell in set().union(*rows) if (match := decimal.fullmatch(cell.strip()))}
    return marks.pop() if len(marks) == 1 else None
