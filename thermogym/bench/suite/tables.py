"""The suite's tables, rounded for a reader: as text, Markdown and LaTeX."""

import re

from thermogym.bench.reporting.findings import Rows
from thermogym.bench.running.entrants import BASELINE, ORACLE
from thermogym.bench.suite.results import SuiteResults

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a row's end, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "−": "$-$",
    "·": r"$\cdot$",
}


def caption(results: SuiteResults) -> str:
    return (
        f"Simulated results on {results.name}. A score is 0 for the tuned thermostat and 100 for an oracle that knows "
        "the future. It is the interquartile mean over tasks and training seeds, with a 95% stratified bootstrap "
        "interval. The saving in electricity cost and the violation of the temperature band are means over the tasks."
    )


def ranking(results: SuiteResults) -> Rows:
    rows = []
    for row in results.summary.itertuples():
        interval = f" [{_signed(row.score_lo, 1)}, {_signed(row.score_hi, 1)}]" * (row.agent not in (BASELINE, ORACLE))
        rows.append(
            {
                "Agent": row.agent,
                "Score": _signed(row.score, 1) + interval,
                "Saving, %": _signed(row.saving_percent, 1),
                "Violation, K·h a day": f"{row.violation_kh_per_day:.2f}",
                "Tasks with more violation": f"{row.tasks_with_more_violation} of {len(results.tasks)}",
                "Seeds": str(row.train_seeds),
            }
        )
    return rows


def scores_by_task(results: SuiteResults) -> Rows:
    """† marks more violation than the thermostat's."""
    rows: dict[str, dict[str, str]] = {}
    for row in results.by_task.itertuples():
        cells = rows.setdefault(row.task, {"Task": row.task})
        if row.agent == ORACLE:
            cells["Oracle's saving, %"] = _signed(row.saving_percent, 1)
        elif row.agent != BASELINE:
            cells[row.agent] = _signed(row.score, 0) + " †" * row.more_violation
    return list(rows.values())


def as_text(results: SuiteResults) -> str:
    """What the terminal shows."""
    cells = _cells(ranking(results))
    widths = [max(map(len, column)) + 1 for column in zip(*cells, strict=True)]
    return "\n".join([*("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells), "", caption(results)])


def as_markdown(rows: Rows) -> str:
    # A bracket opens a link only if another bracket or a parenthesis follows its pair.
    special = r"[\\`*_<>|&~$]|\](?=[(\[])"
    header, *body = ([re.sub(special, r"\\\g<0>", cell) for cell in line] for line in _cells(rows))
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] + ["---:"] * (len(header) - 1), *body))


def as_latex(rows: Rows, caption: str) -> str:
    """It needs no package."""

    def escaped(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    header, *body = (" & ".join(map(escaped, line)) + r" \\" for line in _cells(rows))
    opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{escaped(caption)}}}"]
    tabular = [rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*opening, *tabular, r"\end{tabular}", r"\end{table}", ""])


def _cells(rows: Rows) -> list[list[str]]:
    return [[" ".join(cell.split()) for cell in line] for line in (rows[0], *(row.values() for row in rows))]


def _signed(value: float, decimals: int) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")
