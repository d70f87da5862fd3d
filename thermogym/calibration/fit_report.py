"""What every fit's report has: where it comes from, what the log pinned down, and whether to trust the sampler."""

from collections.abc import Callable

import pandas as pd

from thermogym.calibration.inference.nuts import GOOD_R_HAT
from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.method import method_of
from thermogym.data.logs.log import Log
from thermogym.model import Model
from thermogym.report import plots
from thermogym.report.page import Page

_MOST_NAMED_LOGS = 4


def fit_page(model: Model, posterior: Posterior, checked: pd.DataFrame, log: Log, faults: list[str]) -> Page:
    origin = model.provenance
    kind = "a simulated log" if origin["simulated"] else "a measured log"
    names = ", ".join(origin["logs"][:_MOST_NAMED_LOGS])
    more = f" and {count} more" if (count := len(origin["logs"][_MOST_NAMED_LOGS:])) else ""
    lead = f"{model.draw_count:,} posterior draws from {origin['rows']:,} rows of {kind}: {names}{more}."
    page = Page(f"Calibrated {model.plant}", f"{lead} {origin['credit']}")
    for fault in faults:
        page.notice(f"Rejected. {fault}")
    method_of(model.plant).report(page, model, posterior, checked)
    page.heading("What was read")
    page.code(log.describe())
    return page


def summary(model: Model) -> list[str]:
    opening = f"{model.draw_count:,} draws; worst R-hat {model.diagnostics['worst_r_hat']:.3f}."
    return [opening, *method_of(model.plant).summary(model)]


def sampler_cautions(model: Model) -> list[str]:
    if model.diagnostics["worst_r_hat"] < GOOD_R_HAT:
        return []
    return [f"R-hat is not below {GOOD_R_HAT}, so the intervals are rough. More draws would help."]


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


def add_sampler(page: Page, model: Model, posterior: Posterior, likelihood: str) -> None:
    found = model.diagnostics
    page.heading("Sampler")
    facts = {
        "Likelihood": likelihood,
        "Worst split R-hat": f"{found['worst_r_hat']:.3f}",
        "Fewest effective draws": found["least_effective_draws"],
    }
    page.facts(facts | ({"Divergent transitions": found["divergences"]} if "divergences" in found else {}))
    worst = sorted(found["quantities"], key=lambda name: -found["quantities"][name]["r_hat"])[:4]
    chains = {f"{name} (R-hat {found['quantities'][name]['r_hat']:.3f})": posterior.sampled[name] for name in worst}
    page.figure(plots.mcmc_figure(chains), "The quantities that mixed worst, a colour for each NUTS chain.")
