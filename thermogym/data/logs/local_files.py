"""Open a local file, gzipped or not, and hold it to the size limits."""

import codecs
import gzip
import io
import itertools
import os
from pathlib import Path

from charset_normalizer import from_bytes

from thermogym.errors import InputError

MAX_BYTES = 4_000_000_000  # unpacked; a year of 1 s rows with five columns is about 1.2 GB
MAX_ROWS = 100_000_000
MAX_CELLS = 1_000_000_000
# A full sheet of ten columns fits. A workbook is read some thirty times more slowly than text.
MAX_WORKBOOK_BYTES = 600_000_000
MAX_WORKBOOK_CELLS = 20_000_000
TELLING_BYTES = 200_000_000  # this much of a file shows how large the rest is


def check_size(name: str, size_bytes: float = 0, rows: float = 0, columns: int = 0) -> None:
    if size_bytes > MAX_BYTES or rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} is past the size limit of {MAX_BYTES / 1e9:g} GB unpacked, {MAX_ROWS:,} rows and "
            f"{MAX_CELLS:,} cells. Split it, or log less often."
        )


def check_workbook_size(name: str, size_bytes: int = 0, cells: int = 0) -> None:
    if size_bytes > MAX_WORKBOOK_BYTES or cells > MAX_WORKBOOK_CELLS:
        raise InputError(
            f"{name} is past a workbook's size limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB unpacked and "
            f"{MAX_WORKBOOK_CELLS:,} cells. Clear any stray cell far from the table, or save it as CSV."
        )


def open_unpacked(path: Path) -> gzip.GzipFile | io.BufferedReader:
    if path.exists() and not path.is_file():
        raise InputError(f"Can't read {path}: it is a folder, a pipe or a device. Name a file.")
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return gzip.GzipFile(path) if packed else path.open("rb")


def count_lines(path: Path) -> int:
    """Pass over the file without keeping it, and refuse it as soon as it is on course to pass a limit.

    The size in a gzip's trailer is no help: it wraps round at 4 GiB, and covers only the last member.
    """
    size_bytes, lines, stored_bytes = 0, 0, path.stat().st_size
    check_size(path.name, stored_bytes)
    with open_unpacked(path) as stream:
        while block := stream.read(1 << 22):
            size_bytes += len(block)
            lines += block.count(b"\n") or block.count(b"\r")
            whole = stored_bytes / os.lseek(stream.fileno(), 0, os.SEEK_CUR) if size_bytes >= TELLING_BYTES else 1
            check_size(path.name, whole * size_bytes, whole * lines)
    return lines


def find_encoding(path: Path, given: str | None = None) -> str:
    encodings = [codecs.lookup(given).name.removesuffix("-sig")] if given else ["utf_8", "utf_16", "cp1252"]
    with open_unpacked(path) as stream:
        # By validity, not looks: UTF-8's ℉ is also three plausible characters of Windows-1252.
        match = from_bytes(stream.read(), steps=1, chunk_size=1, threshold=10, cp_isolation=encodings).best()
    if match is None:
        raise InputError(f"{path.name} is not text in {' or '.join(encodings)}. If it is text, name its --encoding.")
    return match.encoding


class Text(io.TextIOWrapper):
    """A file's text without a byte-order mark, or the runs of NUL that a logger leaves when it loses power."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(open_unpacked(path), encoding, errors="replace")

    def read(self, size: int | None = -1, /) -> str:
        while text := super().read(size):
            if kept := _without_marks(text):
                return kept
        return ""

    def lines(self, skipped: int, count: int) -> list[str]:
        return [_without_marks(line) for line in itertools.islice(self, skipped, skipped + count)]


def _without_marks(text: str) -> str:
    return text.replace("\0", "").replace("\ufeff", "")
