"""A report as one HTML file that opens offline. Whatever text it is given stays text."""

import base64
import io
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.outputs import StrPath, new_file

_DPI = 140
_MISSING = "–"


class Page:
    """Blocks in the order in which they are added."""

    def __init__(self, title: str, lead: str = "") -> None:
        self.title, self.lead = title, lead
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._add("heading", text=text)

    def text(self, text: str) -> None:
        self._add("text", text=text)

    def items(self, lines: Sequence[str]) -> None:
        """A bulleted list."""
        self._add("items", lines=list(lines))

    def notice(self, text: str) -> None:
        """A warning box."""
        self._add("notice", text=text)

    def code(self, text: str) -> None:
        self._add("code", text=text)

    def facts(self, facts: Mapping[str, object]) -> None:
        """Labelled values, as tiles."""
        self._add("facts", facts=[(label, shown(value)) for label, value in facts.items()])

    def table(
        self, rows: pd.DataFrame | Sequence[Mapping[str, object]], caption: str = "", compact: bool = False
    ) -> None:
        """Numbers get three significant digits; pass strings for another format. A named index becomes columns.

        A `compact` table wraps its text, puts each "[interval]" under its number, and pins its first column.
        """
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)
        if any(name is not None for name in frame.index.names):
            frame = frame.reset_index()
        cells = [[shown(value) for value in row] for row in frame.itertuples(index=False)]
        numeric = [all(_starts_as_number(row[column]) for row in cells) for column in range(frame.shape[1])]
        self._add("table", columns=list(frame.columns), cells=cells, numeric=numeric, caption=caption, compact=compact)

    def figure(self, fig: Figure, caption: str) -> None:
        image = io.BytesIO()
        fig.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
        self._add("figure", png=base64.b64encode(image.getvalue()).decode(), caption=caption)

    def write(self, path: StrPath) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader("thermogym.report", "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = templates.get_template("page.html").render(title=self.title, lead=self.lead, blocks=self._blocks)
        with new_file(path) as file:
            file.write_text(html, encoding="utf-8", errors="replace")

    def _add(self, kind: str, **content: object) -> None:
        self._blocks.append({"kind": kind, **content})


def shown(value: Any) -> str:
    """A value as a reader wants it.

    >>> [shown(value) for value in (0.5, 12.345, 84960, 1234.6, 2e-7, float("nan"), True, "as is")]
    ['0.500', '12.3', '84,960', '1,235', '2.00e-07', '–', 'yes', 'as is']
    """
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return _MISSING
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        number = float(value) + 0.0
        return f"{number:,.0f}" if number == 0 or 99.95 <= abs(number) < 1e12 else f"{number:#.3g}"
    return str(value)


def _starts_as_number(cell: str) -> bool:
    return cell in ("", _MISSING) or cell.lstrip("+-−±<>≤≥ ")[:1].isdigit()
