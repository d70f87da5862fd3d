"""What every fit's report has: where it comes from, and what the log pinned down."""

from collections.abc import Callable
from typing import Any

from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.method import Method
from thermogym.data.logs.log import Log
from thermogym.model import Model
from thermogym.report.page import Page

_MOST_NAMED_LOGS = 4


def fit_page(method: Method, model: Model, posterior: Posterior, checked: Any, log: Log, faults: list[str]) -> Page:
    origin = model.provenance
    kind = "a simulated log" if origin["simulated"] else "a measured log"
    names = ", ".join(origin["logs"][:_MOST_NAMED_LOGS])
    more = f" and {count} more" if (count := len(origin["logs"][_MOST_NAMED_LOGS:])) else ""
    lead = f"{model.draw_count:,} posterior draws from {origin['rows']:,} rows of {kind}: {names}{more}."
    page = Page(f"Calibrated {model.plant}", f"{method.summary(model)[0]} It has {lead} {origin['credit']}")
    for fault in faults:
        page.notice(f"Rejected. {fault}")
    method.report(page, model, posterior, checked)
    page.heading("What was read")
    page.code(log.describe())
    return page


def add_parameters(
    page: Page, model: Model, posterior: Posterior, remark: str, label: Callable[[str], str] = str
) -> None:
    found = model.diagnostics
    page.heading("What the log pinned down")
    if posterior.priors:
        loose = ", ".join(map(label, found["not_pinned_down"])) or "none"
        page.text(f"Not pinned down (the posterior is more than half as wide as the prior): {loose}.")
    page.text(remark)
    rows = []
    for name, row in found["quantities"].items():
        cells = {"Quantity": label(name), "Median": row["median"], "5%": row["low"], "95%": row["high"]}
        if name in posterior.priors:
            cells |= {"Width ÷ prior's": f"{row['width_to_prior']:.2f}", "Meaning": posterior.priors[name].meaning}
        rows.append(cells)
    page.table(rows)
