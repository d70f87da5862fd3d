"""A report as one HTML file that opens offline. Whatever text it is given stays text."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeAlias

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thermogym.outputs import StrPath, new_file

_DPI = 140
_MISSING = "–"

Rows: TypeAlias = pd.DataFrame | Sequence[Mapping[str, object]]


class Page:
    """Blocks in the order in which they are added.

    Args:
        title: The page's heading.
        lead: The sentence under it, which gives the answer.
    """

    def __init__(self, title: str, lead: str = "") -> None:
        self.title, self.lead = title, lead
        self._blocks: list[str] = []

    def heading(self, text: str) -> None:
        self._add("heading", text)

    def text(self, text: str) -> None:
        self._add("text", text)

    def items(self, lines: Sequence[str]) -> None:
        """A bulleted list."""
        self._add("items", lines)

    def notice(self, text: str) -> None:
        """A warning box."""
        self._add("notice", text)

    def code(self, text: str) -> None:
        self._add("code", text)

    def facts(self, facts: Mapping[str, object]) -> None:
        """Labelled values, as tiles."""
        self._add("facts", facts)

    def table(self, rows: Rows, caption: str = "", compact: bool = False) -> None:
        """Numbers get three significant digits; pass strings for another format. A named index becomes columns.

        A `compact` table wraps its text, puts each "[interval]" under its number, and pins its first column.
        """
        self._add("table", rows, None, caption, compact)

    def figure(self, fig: Figure, caption: str) -> None:
        self._add("figure", fig, caption)

    def include(self, template: Path, **values: object) -> None:
        """Add sections whose text and layout stand in a Jinja file. It can import the macros of `blocks.html`."""
        self._blocks.append(_TEMPLATES.from_string(template.read_text(encoding="utf-8")).render(values))

    def write(self, path: StrPath) -> None:
        # Given text is escaped by now, so it can't pass for a heading.
        opening, *rest = re.split("<h2>(.*?)</h2>", "\n".join(self._blocks), flags=re.DOTALL)
        sections = list(zip(rest[::2], rest[1::2], strict=True))
        html = _TEMPLATES.get_template("page.html").render(page=self, opening=opening, sections=sections)
        with new_file(path) as file:
            file.write_text(html, encoding="utf-8", errors="replace")

    def _add(self, macro: str, *content: object) -> None:
        self._blocks.append(getattr(_TEMPLATES.get_template("blocks.html").module, macro)(*content))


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


def _columns(rows: Rows, labels: Mapping[str, str | tuple[str, str]] | None) -> list[tuple[str, list[str], bool]]:
    """Each column's label, its cells, and whether they are numbers. `labels` picks columns, and may give formats."""
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for name, values in (frame.filter(list(labels)) if labels else frame).items():
        label = labels[name] if labels else name
        label, style = label if isinstance(label, tuple) else (label, "")
        cells = [format(value, style) if style and pd.notna(value) else shown(value) for value in values]
        numeric = all(cell in ("", _MISSING) or cell.lstrip("+-−±<>≤≥ ")[:1].isdigit() for cell in cells)
        columns.append((label, cells, numeric))
    return columns


def _side_by_side(table: pd.DataFrame, keys: list[str], heading: str, cell: str) -> pd.DataFrame:
    """A row for each of `keys`. `heading` and `cell` are format strings in its columns; a blank in brackets goes."""
    wide: dict[tuple, dict[str, str]] = {}
    for row in table.to_dict("records"):
        labels = {key: row[key] for key in keys}
        text = cell.format(**row).replace(" (nan)", "").replace("nan", _MISSING)
        wide.setdefault(tuple(labels.values()), labels)[heading.format(**row)] = text
    return pd.DataFrame(wide.values())


def _png(fig: Figure) -> str:
    image = io.BytesIO()
    if layout := fig.get_layout_engine():
        # Left to `savefig`, this takes a further pass over the whole figure.
        fig.set_dpi(_DPI)
        layout.execute(fig)
        fig.set_layout_engine(None)
    fig.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("thermogym.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(shown=shown, columns=_columns, side_by_side=_side_by_side, png=_png, styled=format)
