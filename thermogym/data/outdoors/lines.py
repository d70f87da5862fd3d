"""A published weather file's lines. pvlib takes them only as their publisher wrote them, not as a spreadsheet does."""

import csv
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from thermogym.data.logs.table import read_head
from thermogym.data.logs.values import MISSING_WORDS
from thermogym.errors import InputError

HEAD_LINES = 60
_PADDING = " \t\r\n\"',;|"


class Lines:
    """The lines that hold anything, by their numbers in the file. A quote never reaches into the next line."""

    def __init__(self, path: Path, count: int = sys.maxsize) -> None:
        self.name = path.name
        lines = (line.replace("\xa0", " ") for line in read_head(path, count))
        self.texts = {number: line for number, line in enumerate(lines, 1) if line.strip(_PADDING)}
        self.head = {number: line.strip(_PADDING) for number, line in self.texts.items() if number <= HEAD_LINES}
        last = self.head[max(self.head)] if self.head else ""
        self.separator = next((mark for mark in ";\t|" if mark in last), ",")

    def find(self, pattern: str) -> int | None:
        """The number of the first line at the top that begins so. A comma stands for any separator."""
        start = re.compile(pattern.replace(",", r"[\"' ]*[,;\t|][\"' ]*"), re.IGNORECASE)
        return next((number for number, line in self.head.items() if start.match(line)), None)

    def after(self, number: int) -> list[int]:
        return [each for each in self.texts if each > number]

    def cells(self, number: int) -> list[str]:
        line = self.texts[number].rstrip("\r\n")
        cells = line.split(self.separator)
        if '"' in line and line.count('"') % 2 == 0:
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        return [cell.strip(" \"'") for cell in cells]

    def stated(self, label: str) -> float | None:
        """The number after "label (unit):" at the top."""
        found = re.search(rf"(?i){label}[^:\n]*:\s*([-+−]?\d+([.,]\d+)?)", "\n".join(self.head.values()))
        return to_number(found[1]) if found else None

    def positions(self, number: int, headings: Mapping[str, str]) -> dict[str, int]:
        """Where each of the headings stands in a line, if it does. A heading may be choices, as in "RH|Humidity"."""
        names = [cell.casefold() for cell in self.cells(number)]
        return {
            key: names.index(choice)
            for key, choices in headings.items()
            for choice in reversed(choices.casefold().split("|"))
            if choice in names
        }

    def table(self, numbers: Iterable[int]) -> pd.DataFrame:
        cells = pd.DataFrame.from_dict({number: self.cells(number) for number in numbers}, orient="index")
        if len(cells) < 2:
            raise InputError(f"{self.name} needs two rows of data or more under its header.")
        return cells.fillna("")

    def numbers(self, table: pd.DataFrame, positions: Iterable[int], filled: Iterable[int] = ()) -> pd.DataFrame:
        """Those columns of a table, with NaN for an empty cell. The `filled` ones may have none."""
        cells = table.reindex(columns=list(positions), fill_value="")
        joined = cells.apply(lambda column: "\n".join(column))
        mark = "," if joined.str.contains(r"\d,\d\d?\b").any() else "."
        thousands = rf"^([1-9]\d{{0,2}})[ '\u202f{',.'.replace(mark, '')}](?=\d{{3}}\b)"
        plain = cells.copy()
        for position in joined.index[joined.str.contains(r"[^-\d.\n]") | (mark == ",")]:
            plain[position] = cells[position].str.replace(thousands, r"\1", regex=True).map(_with_point)
        numbers = plain.apply(pd.to_numeric, errors="coerce")
        odd = pd.unique(cells.to_numpy()[numbers.isna().to_numpy()])
        missing = [cell for cell in odd if re.sub(r"[\W_]", "", cell.casefold()) in MISSING_WORDS]
        empty = cells.isin(missing) & ~cells.columns.isin(list(filled))
        if (wrong := numbers.isna() & ~empty).any(axis=None):
            row, position = wrong.stack().idxmax()
            raise InputError(
                f"{self.name}, row {row}, field {position + 1}: {cells.loc[row, position][:40]!r} is not a number."
            )
        return numbers


def to_number(cell: str) -> float | None:
    try:
        return float(_with_point(cell))
    except ValueError:
        return None


def _with_point(cell: str) -> str:
    return cell.replace(",", ".").replace("−", "-")
