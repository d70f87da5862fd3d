"""From a file or a DataFrame to a table of cells under a header. Logs, weather and prices all start here."""

import csv
import functools
import gzip
import io
import itertools
import os
import re
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import duckdb
import pandas as pd

from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, unknown_name

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

MAX_BYTES = 4_000_000_000  # unpacked; a year of 1 s rows with five columns is about 1.4 GB
MAX_ROWS = 100_000_000
MAX_CELLS = 1_000_000_000
HEAD_ROWS = 2000  # the header must be among these


@dataclass(frozen=True)
class Table:
    """`cells` has a column per `header` entry, numbered from 0, and is indexed by the row's number in the file."""

    name: str
    header: list[str]
    cells: pd.DataFrame
    decimal: str | None  # None if the file doesn't show which mark it uses

    def label(self, position: int) -> str:
        return f"column {position + 1}" + (f" {self.header[position]!r}" if self.header[position] else "")


def read_table(source: Source, options: ReadOptions, expected: Collection[str] = ()) -> Table:
    """Read text, xlsx or Parquet, gzipped or not. The `expected` names tell the header from title rows."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("DataFrame", source, options)
    path, names = Path(source), {plain_name(name) for name in expected} - {""}
    try:
        content = _unpack(path)
        if content.startswith(b"PAR1"):
            return _from_frame(path.name, _parquet(path.name, content), options)
        if content.startswith(b"PK\x03\x04"):
            return _from_workbook(path.name, content, options, names)
        if content.startswith((b"\xd0\xcf\x11\xe0", b"%PDF")):
            raise InputError(f"{path.name} is a PDF, an old .xls or a locked workbook. Save it as CSV or .xlsx.")
        content = _as_utf8(path.name, content, options.encoding)
        return _from_text(path.name, content, options, names)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror or error}.") from error
    except (EOFError, zlib.error, zipfile.BadZipFile, csv.Error, pd.errors.ParserError, duckdb.Error) as error:
        raise InputError(f"{path.name} is damaged or is not a table: {str(error).splitlines()[0]}") from error


def read_text(path: Path) -> str:
    """A text file, gzipped or not, for a format with a header of its own."""
    try:
        return _as_utf8(path.name, _unpack(path), None).decode()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Can't read {path}: {getattr(error, 'strerror', None) or error}.") from error


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's name without its letter case, punctuation and bracketed unit.

    >>> plain_name(" Fresh Temp (°F)")
    'freshtemp'
    """
    return re.sub(r"\(.*?\)|\[.*?\]|°\w|[\W_]", "", name.casefold())


def _check_size(name: str, size_bytes: int = 0, rows: int = 0, columns: int = 0) -> None:
    if size_bytes > MAX_BYTES or rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} is past the size limit of {MAX_BYTES / 1e9:g} GB unpacked, {MAX_ROWS:,} rows and "
            f"{MAX_CELLS:,} cells. Split it, or log less often."
        )


def _unpack(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"Can't read {path}: it is a folder, a pipe or a device. Name a file.")
    _check_size(path.name, path.stat().st_size)
    content = path.read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    with gzip.open(io.BytesIO(content)) as stream:
        # Count before keeping anything: the size in gzip's trailer wraps round, and covers only the last member.
        for size_bytes in itertools.accumulate(map(len, iter(lambda: stream.read(1 << 20), b""))):
            _check_size(path.name, size_bytes)
    return gzip.decompress(content)


def _as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=10).best()
    if match is None:
        raise InputError(f"{name} is not text in {' or '.join(encodings)}. If it is text, name its --encoding.")
    # A logger that loses power leaves runs of NUL bytes, at which the parser would cut cells short.
    return str(match).lstrip("\ufeff").encode().replace(b"\0", b"")


def _from_text(name: str, content: bytes, options: ReadOptions, expected: set[str]) -> Table:
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    lines = list(itertools.islice(text, options.skip_rows, options.skip_rows + HEAD_ROWS))
    if not any(map(str.strip, lines)):
        raise InputError(f"{name} has no rows of data.")
    separator = options.separator or _sniff_separator(lines)
    head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    width = max(map(len, head))
    if width < 2:
        raise InputError(f"{name} has only one column. If it is a table, name its --separator.")
    _check_size(name, rows=max(content.count(b"\n"), content.count(b"\r")), columns=width)
    header, start = _find_header(head, expected)
    decimal = options.decimal or _decimal_mark(head[start:])
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        text.seek(0)
        cells = pd.read_csv(
            text,
            sep=separator,
            names=range(width),
            skiprows=options.skip_rows + start,
            skip_blank_lines=False,
            skipinitialspace=True,
            dtype=str if decimal == "," else None,  # there, 5.822 may be thousands
        )
    cells.index += options.skip_rows + start + 1
    spilled = cells.iloc[:, len(header) or width :].notna().any(axis=1)
    if spilled.any():
        raise InputError(
            f"{name}, row {spilled.idxmax()}: more cells than the header's {len(header)}. "
            f"Does a value hold a {separator!r} without quotes?"
        )
    return _table(name, header, cells, decimal)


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


def _parquet(name: str, content: bytes) -> pd.DataFrame:
    # DuckDB reads names as globs and URLs, so it only ever sees a copy under a name of ours.
    with tempfile.TemporaryDirectory() as folder, _database() as database:
        file = Path(folder, "table.parquet")
        file.write_bytes(content)
        database.execute("set TimeZone = 'UTC'")
        table = database.read_parquet(str(file))
        _check_size(name, rows=table.shape[0], columns=table.shape[1])
        return table.df()


def _from_workbook(name: str, content: bytes, options: ReadOptions, expected: set[str]) -> Table:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_size(name, sum(member.file_size for member in archive.infolist()))
    try:
        sheets = pd.read_excel(io.BytesIO(content), sheet_name=None, header=None, dtype=object, engine="openpyxl")
    except (KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{name} is a zip archive, but not an .xlsx workbook that can be read: {error}") from error
    if options.sheet is not None and options.sheet not in sheets:
        raise unknown_name(f"sheet of {name}", options.sheet, sheets)
    tables = {}
    for title, sheet in sheets.items():
        rows = sheet.iloc[options.skip_rows :]
        if options.sheet in (None, title) and len(rows):
            header, start = _find_header(rows.head(HEAD_ROWS).fillna("").astype(str).to_numpy().tolist(), expected)
            tables[title] = header, rows.iloc[start:].set_axis(rows.index[start:] + 1)
    fitting = [title for title, (header, _) in tables.items() if expected & set(map(plain_name, header))] or list(
        tables
    )
    if len(fitting) != 1:
        raise InputError(f"{name} has {len(fitting)} sheets of data. Choose with --sheet from: {', '.join(sheets)}.")
    return _from_cells(name, *tables[fitting[0]], options)


def _from_frame(name: str, frame: pd.DataFrame, options: ReadOptions) -> Table:
    _check_size(name, rows=len(frame), columns=frame.shape[1])
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) or frame.index.name is not None:
        index_name = frame.index.name or "time"
        frame = frame if index_name in frame else frame.assign(**{str(index_name): frame.index})
    header = [str(column).strip() for column in frame.columns]
    return _from_cells(name, header, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), options)


def _from_cells(name: str, header: list[str], cells: pd.DataFrame, options: ReadOptions) -> Table:
    rows = cells.head(HEAD_ROWS).select_dtypes(exclude="number").to_numpy()
    decimal = options.decimal or _decimal_mark([[cell for cell in row if isinstance(cell, str)] for row in rows])
    return _table(name, header, cells.set_axis(range(cells.shape[1]), axis=1).infer_objects(), decimal)


def _table(name: str, header: list[str], cells: pd.DataFrame, decimal: str | None) -> Table:
    cells = cells.dropna(how="all")
    if cells.empty:
        raise InputError(f"{name} has no rows of data.")
    return Table(name, header + [""] * (cells.shape[1] - len(header)), cells, decimal)


def _find_header(head: list[list[str]], expected: set[str]) -> tuple[list[str], int]:
    """Return the header, empty if there is none, and the index of the row after it."""
    rows = {index: row for index, row in enumerate(head) if sum(map(bool, row)) >= 2}
    distinct = set().union(*head)
    numeric = {cell for cell in distinct if re.match(r"\s*[-+]?\d|.*\d:\d\d", cell)}
    known = {cell for cell in distinct if plain_name(cell) in expected}
    numbers = {index: sum(map(numeric.__contains__, row)) for index, row in rows.items()}
    scores = {index: min(2, len(known.intersection(row))) for index, row in rows.items()}
    data_start = next((index for index in rows if numbers[index] >= 2), len(head))
    # The name of a role may also be a value, as in a long file, so a row among the data needs two names.
    named = [index for index, score in scores.items() if score >= (1 if index <= data_start else 2)]
    above_data = [index for index in rows if index < data_start < len(head)]
    if not named and not above_data:
        return [], 0
    found = max(named, key=lambda index: (scores[index], -numbers[index])) if named else above_data[-1]
    return [cell.strip() for cell in head[found]], found + 1


def _decimal_mark(rows: list[list[str]]) -> str | None:
    """The mark in the cells that can't be whole thousands, such as 3,5 or 0,125, if they agree."""
    decimal = re.compile(r"[-+−]?(?![1-9]\d{0,2}[.,]\d{3}(?!\d))\d+([.,])\d+[^\d.,]*")
    marks = {match[1] for cell in set().union(*rows) if (match := decimal.fullmatch(cell.strip()))}
    return marks.pop() if len(marks) == 1 else None
