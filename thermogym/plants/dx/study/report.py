"""The DX study as a page."""

import textwrap

import pandas as pd

from thermogym.plants.dx.fit import filters
from thermogym.plants.dx.study import plots as study_plots
from thermogym.plants.dx.study.analysis import FEWEST_ROWS, TABLE7_INDOOR_TEMP, TABLE7_WITHIN_K, Contest, Findings
from thermogym.plants.dx.study.splits import BLOCK_MINUTES, FEWEST_BLOCKS, FOLDS, count_runs, minutes_of
from thermogym.report.page import Page

LEAST_R2, MOST_RELATIVE_ERROR = 0.9, 0.1
_PUBLISHED = {
    "split": "random",
    "choice": "published",
    "model": "linear in t_in, t_out, airflow",
    "training_r2": 0.9343,
    "test_r2": 0.9341,
    "test_rmse_kw": 2.8614,
    "test_mae_kw": 2.3139,
    "relative_error": 0.055,
}
_SCORE_LABELS = {
    "training_r2": "training R²",
    "training_adj_r2": "adjusted R²",
    "cv_rmse_kw": "cross-validated RMSE",
    "test_r2": "test R²",
    "test_rmse_kw": "test RMSE",
    "test_mae_kw": "test MAE",
}


def study_page(findings: Findings, note: str) -> Page:
    page = Page(
        "DX unit study",
        lead="Cooling capacity from field measurements, following Min and Kim (2025), Energies 18(23), 6160. "
        "The published figures come from another unit, and are here for scale only.",
    )
    for text in filter(None, (note, *cautions(findings))):
        page.notice(text)
    names, capacity = findings.log.names, findings.capacity
    page.facts(
        {
            "Log": ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} more",
            "Rows": len(findings.prepared.rows),
            "Steady": len(capacity.rows),
            "Training": len(capacity.training),
            "Test": len(capacity.test),
            "Split": findings.settings.split,
        }
    )
    for text in summary(findings):
        page.text(text)
    for section in (_selected, _power, _table7, _envelope, _filters, _uncertainty, _candidates):
        section(page, findings)
    return page


def summary(findings: Findings) -> list[str]:
    prepared, scores = findings.prepared, findings.tables["scores"]
    removed = ", ".join(f"{found.removed:,} by '{found.name}'" for found in prepared.filters if found.removed)
    lines = [f"The filters kept {len(findings.capacity.rows):,} of {len(prepared.rows):,} rows."]
    lines[0] += f" Removed: {removed}." if removed else ""
    selected = scores[scores["choice"] == "selected"]
    for row in selected.sort_values(
        "split", key=lambda kind: kind != findings.settings.split, kind="stable"
    ).itertuples():
        line = f"{row.target.capitalize()}, {row.split} split: {row.model}, with a test R² of {row.test_r2:.3f} "
        line += f"and an RMSE of {row.test_rmse_kw:.3g} kW"
        if row.target != "power":
            verdict = "meets" if row.test_r2 > LEAST_R2 and row.relative_error < MOST_RELATIVE_ERROR else "misses"
            line += f" ({row.relative_error:.1%} of near-rated capacity), which {verdict} the paper's criteria"
        lines.append(f"{line}.")
    return lines


def cautions(findings: Findings) -> list[str]:
    rows, table, found = findings.capacity.rows, findings.capacity.table, []
    if "capacity" not in rows:
        found.append("Without both indoor and supply humidity, capacity here is its sensible part only.")
    found += [
        f"Filter '{it.name}' was skipped: {it.skipped}."
        for it in findings.prepared.filters
        if it.skipped and it.name != filters.SETTLED
    ]
    for reason, count in table.loc[table["skipped"] != "", "skipped"].value_counts().items():
        found.append(f"{count} of the {len(table)} candidates were skipped: {reason}.")
    found += [
        f"{a} and {b} move together (r = {r:.2f}), so the log can hardly tell their effects apart."
        for a, b, r in findings.together
    ]
    if "stage" in rows and rows["stage"].nunique() > 1:
        found.append("The paper's models have no term for the compressor's stage. `thermogym fit dx` has one.")
    if findings.power is None:
        found.append(f"There is no power model: it needs {FEWEST_ROWS} steady rows with power.")
    if (minutes := minutes_of(rows)) < 10 * BLOCK_MINUTES:
        found.append(
            f"Steady running lasts only {minutes:.0f} minutes, so even blocks flatter the scores and intervals."
        )
    if "time" in rows and (runs := count_runs(rows)) < FEWEST_BLOCKS:
        found.append(
            f"The log has only {runs} day{'s' * (runs > 1)} of running, so the test shares its days with the training "
            f"rows. The scores{'' if runs > 1 else ' and intervals'} say little of another day."
        )
    if findings.settings.split == "random" and "time" in rows:
        found.append("A random split tests on the neighbours of training rows, which flatters the test scores.")
    return found


def _selected(page: Page, findings: Findings) -> None:
    capacity, (near_rated_kw, where) = findings.capacity, findings.near_rated
    page.heading("Selected model")
    page.code(f"{_equation('Q', capacity)}\n\nQ in kW; t_in, t_out in °C; airflow in m³/s; w_in in kg/kg")
    page.text(
        f"It is the candidate with the fewest terms whose {FOLDS}-fold cross-validated error is within one standard "
        "error of the lowest. Selection sees only the training rows. The blocked split and its folds keep whole "
        "runs together, or stretches of them if there are few; the paper's random split deals out single rows."
    )
    scores = pd.concat([findings.tables["scores"].query("target != 'power'"), pd.DataFrame([_PUBLISHED])])
    scores["model"] += " (" + scores["choice"] + ")"
    relative = scores["relative_error"].map("{:.1%}".format, na_action="ignore")
    labelled = _labelled(scores, ["split", "model"]).drop(columns="adjusted R²")
    page.table(
        labelled.assign(**{"relative error": relative}),
        f"Errors in kW. The relative error is the test RMSE over {near_rated_kw:.3g} kW, the mean capacity of {where}. "
        f"The paper accepts R² above {LEAST_R2} with a relative error below {MOST_RELATIVE_ERROR:.0%}.",
    )
    _coefficients(page, findings.tables["coefficients"].query("target != 'power'"))
    page.figure(study_plots.diagnostics(capacity), "The test rows: parity, residuals, and their normal Q–Q plot.")


def _equation(symbol: str, contest: Contest) -> str:
    return textwrap.fill(f"{symbol} = {contest.selected.equation()}", 100, subsequent_indent="    ")


def _coefficients(page: Page, table: pd.DataFrame) -> None:
    labels = {"lo": "2.5%", "hi": "97.5%", "independent_half_width": "± if errors were independent"}
    page.table(
        table.drop(columns="target").drop_duplicates(["term", "estimate"]).rename(columns=labels),
        "Coefficients for kW. The intervals come from leaving out whole runs in turn, or stretches of a single run, "
        "so they allow for correlated errors. They take the form as given, and leave out the sensors' fixed errors.",
    )


def _power(page: Page, findings: Findings) -> None:
    if power := findings.power:
        page.heading("Power")
        page.code(_equation("P", power))
        page.table(
            _contestants(power),
            f"Errors in kW, on the {len(power.rows):,} steady rows that have power. "
            "The paper's linear and quadratic regressions reach an R² of 0.35 and 0.44.",
        )
        _coefficients(page, findings.tables["coefficients"].query("target == 'power'"))
        page.figure(study_plots.diagnostics(power), "Power in the test rows: parity, residuals, and their Q–Q plot.")


def _envelope(page: Page, findings: Findings) -> None:
    page.heading("Validity envelope")
    envelope = findings.tables["envelope"]
    page.table(
        envelope.assign(test_share_outside=envelope["test_share_outside"].map("{:.1%}".format)).rename(
            columns={"p1": "1%", "p99": "99%", "test_share_outside": "test rows outside"}
        ),
        "The range of the training rows, in °C, m³/s, kg/kg and K. The models say nothing beyond it, about a unit "
        "that is off or starting, or about combinations that the log lacks.",
    )
    page.figure(study_plots.distributions(findings.capacity), "Each variable's density, overall and in each part.")


def _table7(page: Page, findings: Findings) -> None:
    page.heading("Beside the paper's Table 7")
    table = findings.tables["table7"]
    table = table.assign(published_cop=table["published_cop"].map("{:.1f}".format))
    shown = {"source": "row", "published_outdoor_temp": "outdoor, °C"}
    for name, label in {"capacity_kw": "capacity, kW", "power_kw": "power, kW", "cop": "COP"}.items():
        shown |= {name: label, f"published_{name}": f"published {label}"}
    inside = table["inside_envelope"].map({True: "yes", False: "no"})
    observed = table.iloc[-1]
    near = f"steady rows at that step within {TABLE7_WITHIN_K:g} K of both temperatures"
    page.table(
        table.filter(shown).rename(columns=shown).assign(**{"inside the envelope": inside}),
        f"The selected models at the top step and {TABLE7_INDOOR_TEMP:g} °C indoors. "
        + (
            f"The observed row is the mean of the log's {observed['rows']:,.0f} {near}."
            if observed["rows"]
            else f"The observed row is blank, as the log has no {near}."
        ),
    )


def _filters(page: Page, findings: Findings) -> None:
    page.heading("Filters")
    table, prepared = findings.tables["filters"], findings.prepared
    rule = table["rule"].where(table["skipped"] == "", "skipped: " + table["skipped"])
    page.table(
        table.assign(rule=rule)
        .drop(columns="skipped")
        .set_axis(["filter", "keeps", "threshold", "removed", "left"], axis=1),
        "In the order applied; the numbered ones are the paper's. A range of thresholds runs over the steps. "
        "The fences lie beyond the 10th and 90th percentiles by the distance between the two.",
    )
    limits = {found.name: found.limits for found in prepared.filters}
    if limits[filters.TEMP_DROP]:
        caption = "Filter 5: the kernel density of the air's temperature drop at each step, its mode and the band kept."
        page.figure(study_plots.temp_drops(prepared, limits[filters.TEMP_DROP]), caption)
    rated = findings.settings.threshold("rated_capacity")
    page.figure(
        study_plots.capacities(prepared, limits[filters.CAPACITY], rated[0] if rated else None),
        "Filter 6: capacity through the log." + ("" if rated else " --rated-capacity adds the rated and 115% lines."),
    )


def _uncertainty(page: Page, findings: Findings) -> None:
    page.heading("Measurement uncertainty")
    if (table := findings.tables.get("uncertainty")) is None:
        page.text("The log gives capacity itself, so there are no sensor errors to propagate.")
        return
    settings = findings.settings
    page.text(
        f"For errors of {settings.airflow_error:g}% in airflow, {settings.temp_error:g} K in each temperature or dew "
        f"point, and {settings.rh_error:g} points in relative humidity. The paper's Eq. 1 counts the airflow and the "
        "temperature drop only, though the latent part rests on the humidities. Averaging doesn't shrink a fixed error."
    )
    shares = {name: table[name].map("{:.1%}".format) for name in ("eq1", "all_sensors")}
    labels = ["step", "rows", "temperature drop, K", "capacity, kW", "Eq. 1", "with all sensors"]
    page.table(table.assign(**shares).set_axis(labels, axis=1), "Medians; the uncertainty is that of one reading.")


def _candidates(page: Page, findings: Findings) -> None:
    page.heading("All candidates")
    capacity = findings.capacity
    page.figure(study_plots.r_squared(capacity.table), "Models of one variable, and of several.")
    if compared := study_plots.forms_of(capacity):
        page.figure(
            study_plots.against_outdoor_temp(capacity),
            f"Each form in {', '.join(compared[0].candidate.variables)}, over the training rows of the commonest "
            "step. The other variables are held at their medians there.",
        )
        page.figure(study_plots.quantiles_by_form(capacity), "Normal Q–Q plots of those forms' test residuals.")
    page.table(_contestants(capacity), "Ranked by training R², as in the paper's Table A3. Errors in kW.")


def _contestants(contest: Contest) -> pd.DataFrame:
    table = contest.table[contest.table["skipped"] == ""]
    return _labelled(
        table.assign(model=table["model"].mask(table["selected"], table["model"] + " (selected)")), ["model"]
    )


def _labelled(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    decimals = {name: table[name].map("{:.4f}".format, na_action="ignore") for name in _SCORE_LABELS if "r2" in name}
    return table.assign(**decimals)[[*keys, *_SCORE_LABELS]].rename(columns=_SCORE_LABELS)
