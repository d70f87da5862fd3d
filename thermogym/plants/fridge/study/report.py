"""The fridge study as a page."""

import pandas as pd

from thermogym.plants.fridge.fit.paper import CHAINS
from thermogym.plants.fridge.study import data as study_data
from thermogym.plants.fridge.study import plots as study_plots
from thermogym.plants.fridge.study.analysis import FOLDS, R_HAT_LIMIT, Findings
from thermogym.plants.fridge.study.learners import MOST_ROWS_PER_TREE, SEARCH_TREES
from thermogym.plants.fridge.study.scores import (
    BAYESIAN,
    FOREST,
    HORIZONS_MINUTES,
    ONE_STEP,
    OPEN_LOOP,
    PERSISTENCE,
    RESTART_MINUTES,
    RESTARTED,
    TRAINING_MEAN,
)
from thermogym.report import plots
from thermogym.report.page import Page, shown

_RESTARTED_LABEL = f"restarted every {RESTART_MINUTES:,} min"


def study_page(findings: Findings, note: str) -> Page:
    page = Page(
        "Fridge study",
        lead="Linear regression and a random forest against a Bayesian heat balance (Eq. 12), following Yoo (2024), "
        "Machines 12(1), 12. The published figures come from another fridge, and are here for scale only.",
    )
    for text in filter(None, (note, *cautions(findings))):
        page.notice(text)
    page.facts({"Log": ", ".join(findings.log.names), "Rows": sum(map(len, findings.log.runs))})
    for text in summary(findings):
        page.text(text)
    for section in (_long_forecasts, _short_forecasts, _calibration, _learners, _data):
        section(page, findings)
    return page


def summary(findings: Findings) -> list[str]:
    """The paper's headline comparison for each compartment, never without the best plain baseline."""
    table, lines = findings.tables["table4"], []
    for role, rows in table[table["mode"] == OPEN_LOOP].groupby("role", sort=False):
        minutes = rows["minutes"].max()
        rmse_k = rows[rows["minutes"] == minutes].set_index("model")["rmse_k"]
        baseline = rmse_k[[PERSISTENCE, TRAINING_MEAN]].idxmin()
        lines.append(
            f"{role}, open loop for {minutes:,} minutes: Eq. 12 has an RMSE of {rmse_k[BAYESIAN]:.2f} K, "
            f"the forest {rmse_k[FOREST]:.2f} K and the best plain baseline ({baseline}) {rmse_k[baseline]:.2f} K. "
            f"The lowest of all is {rmse_k.idxmin()}, at {rmse_k.min():.2f} K."
        )
    return lines


def cautions(findings: Findings) -> list[str]:
    found, settings = list(findings.fit.warnings), findings.settings
    posterior = findings.tables["posterior"].set_index("parameter").loc[list(findings.fit.sampled)]
    if unsettled := list(posterior.index[~(posterior["r_hat"] < R_HAT_LIMIT)]):
        found.append(f"The chains disagree on {', '.join(unsettled)} (R-hat of {R_HAT_LIMIT} or more). Raise --draws.")
    if capped := list(posterior.index[posterior["hi"] > 0.99 * posterior["prior_upper"]]):
        found.append(f"The upper end of its prior limits {', '.join(capped)}.")
    if "ambient_temp" not in findings.log.roles:
        found.append(f"The log has no ambient_temp, so {settings.ambient_temp:g} °C is assumed. See --ambient-temp.")
    if "compressor" not in findings.log.roles:
        found.append("The log has no compressor column, so power, scaled to its range, stands in for its level.")
    if findings.step_s != 60 * settings.step_minutes:
        found.append(f"The log's rows are {findings.step_s:g} s apart, so that is the step.")
    if (minutes := findings.tables["table4"]["minutes"].max()) < HORIZONS_MINUTES[-1]:
        found.append(f"The test part lasts {minutes:,} minutes, short of the paper's {HORIZONS_MINUTES[-1]:,}.")
    return found


def _long_forecasts(page: Page, findings: Findings) -> None:
    page.heading("Long forecasts (Table 4)")
    page.text(
        "Open loop, a model starts from one reading of the test part and runs on the recorded inputs; only a gap in "
        "the log restarts it. One start is one sample, so the whole test part is also scored with restarts "
        "from a reading. The paper's learners add up increments without seeing the temperature, so "
        "they drift. Those marked + leak also get T_amb − T, as Eq. 12 does."
    )
    table, trajectories = findings.tables["table4"], findings.tables["trajectories"]
    for role, rows in table.groupby("role", sort=False):
        cells: dict[str, dict[str, str]] = {}
        longest = rows.groupby("mode")["minutes"].transform("max") == rows["minutes"]
        for row in rows[longest | (rows["mode"] == OPEN_LOOP)].itertuples():
            column = {RESTARTED: _RESTARTED_LABEL, ONE_STEP: f"one step, over {row.minutes:,} min"}
            label = column.get(row.mode, f"{row.minutes:,} min")
            cells.setdefault(row.model, {})[label] = f"{row.rmse_k:.2f} / {row.mae_k:.2f}"
        for row in rows.dropna().itertuples():
            published = f"{row.published_rmse_k:.2f} / {row.published_mae_k:.2f}"
            cells.setdefault(f"published: {row.model}", {})[f"{row.minutes:,} min"] = published
        page.table([{"model": name, **row} for name, row in cells.items()], f"{role}: RMSE / MAE in K.")
        trajectory = trajectories[(trajectories["role"] == role) & (trajectories["minutes"] <= HORIZONS_MINUTES[-1])]
        page.figure(study_plots.heat_balance(trajectory), f"{role}: Eq. 12, open loop, as the mean of its draws.")
        page.figure(study_plots.learners(trajectory), f"{role}: the learners, open loop.")
    coverage = findings.tables["coverage"]
    labels = coverage["band"].map({"parameter": "the paper's band", "predictive": "predictive band"})
    shares = [f"{row.coverage:.0%}, {shown(row.mean_width_k)} K wide" for row in coverage.itertuples()]
    page.table(
        _wide(coverage.assign(cell=shares, band=labels), ["role", "mode"], "band", "cell"),
        "The share of all test readings within each 95% band. The paper's band holds the uncertainty of α, β and γ "
        "only; the predictive band adds the model's random error and the sensor's.",
    )


def _short_forecasts(page: Page, findings: Findings) -> None:
    page.heading("Short forecasts (Table 3)")
    page.text("We read the paper's time intervals as forecast windows of one to four steps from a reading.")
    table = findings.tables["table3"]
    cells = [
        f"{row.rmse_k:.2f}" + ("" if pd.isna(row.published_rmse_k) else f" ({row.published_rmse_k:.2f})")
        for row in table.itertuples()
    ]
    windows = [f"{row.interval}: {row.minutes:.3g} min" for row in table.itertuples()]
    wide = _wide(table.assign(cell=cells, window=windows), ["role", "model"], "window", "cell")
    page.table(wide, "RMSE in K on the test part, with the published figure in brackets.")


def _calibration(page: Page, findings: Findings) -> None:
    page.heading("Calibration of Eq. 12")
    page.code("C·dT/dt = γ·G·(T_amb − T) − α·P_fan − β·P_comp")
    fit, zones = findings.fit, study_data.zones_of(findings.parts["test"])
    fixed = {name: draws[0, 0] for name, draws in fit.params.items()}
    page.facts(
        {
            "Draws": f"{next(iter(fit.sampled.values())).size:,} in {CHAINS} chains",
            "Likelihood": findings.settings.likelihood,
            "Fan": findings.settings.fan,
            "Highest R-hat": f"{findings.tables['posterior']['r_hat'].max():.3f}",
            "P_comp, P_fan (nominal)": f"{fixed['nominal_compressor_w']:g} W, {fixed['nominal_fan_w']:g} W",
        }
        | {
            f"C, G of {zone} (nominal)": f"{shown(fixed[f'{zone}_j_per_k'] / 1e3)} kJ/K, "
            f"{shown(fixed[f'{zone}_air_w_per_k'])} W/K"
            for zone in zones
        }
    )
    page.text(
        "Scaling α, β, γ and C together changes nothing, so compare fridges by the last rows: each input's effect at "
        "full level in K a minute, and the time constant. P_fan never exceeds the compressor's level, and a logged "
        "heater gets a term of its own. The likelihood takes errors as independent, so the intervals are too narrow."
    )
    posterior = findings.tables["posterior"]
    page.table(
        posterior.assign(r_hat=posterior["r_hat"].map("{:.3f}".format)).set_axis(
            ["parameter", "median", "2.5%", "97.5%", "uniform prior up to", "R-hat", "effective draws"], axis=1
        )
    )
    page.figure(plots.mcmc_figure(fit.sampled), "A colour per chain. Chains that have converged overlap.")
    if with_fan := [zone for zone in zones if f"{zone}_alpha" in fit.sampled]:
        caption = "α against β. A thin diagonal line means that the log can't tell the fan from the compressor."
        page.figure(study_plots.alpha_against_beta(fit.sampled, with_fan), caption)


def _learners(page: Page, findings: Findings) -> None:
    page.heading("Learners")
    settings, search = findings.settings, findings.tables["search"]
    page.text(
        f"Both predict a step's increment from {', '.join(study_data.inputs_of(findings.parts['test']))}, with "
        f"{settings.scaling} scaling fitted to the training part. The randomised search tries Table 2's settings and "
        f"{settings.candidates} others on the validation part, with only {SEARCH_TREES} trees each to save time. The "
        f"winner is refitted with {settings.trees} trees. A tree sees at most {MOST_ROWS_PER_TREE:,} rows."
    )
    by_forest = search.groupby(["role", "model"], sort=False)["validation_rmse_k"]
    chosen = search.assign(table_2=by_forest.transform("first"))[search["chosen"]]
    columns = {
        "role": "role",
        "model": "model",
        "max_depth": "depth",
        "min_samples_leaf": "rows per leaf",
        "min_samples_split": "rows to split",
        "max_features": "share of inputs",
        "validation_rmse_k": "RMSE, K",
        "table_2": "with Table 2's settings",
    }
    page.table(chosen[list(columns)].rename(columns=columns), "The chosen forests, and their error in an increment.")
    folds = findings.tables["folds"].replace({"mode": {RESTARTED: _RESTARTED_LABEL}})
    spread = folds.groupby(["role", "model", "mode"], sort=False)["rmse_k"].agg(
        lambda rmse_k: f"{rmse_k.mean():.2f} ({rmse_k.min():.2f} to {rmse_k.max():.2f})"
    )
    page.table(
        _wide(spread.reset_index(), ["role", "model"], "mode", "rmse_k"),
        f"RMSE in K over {FOLDS} contiguous folds of the first 90% of the log: mean and range. "
        f"These forests have {SEARCH_TREES} trees.",
    )


def _data(page: Page, findings: Findings) -> None:
    page.heading("Data and screening")
    steps = pd.concat(findings.parts.values())
    roles = [f"{zone}_temp" for zone in study_data.zones_of(steps)]
    bridged = sum(int(steps[f"{role}_imputed"].count() - steps[role].count()) for role in roles)
    page.facts(
        {"Step": f"{findings.step_s / 60:.3g} min"}
        | {f"{name.capitalize()} steps": len(part) for name, part in findings.parts.items()}
        | {
            "Imputed for fitting": bridged * (findings.settings.missing == "impute"),
            "Missing, never scored": int(steps[roles].isna().to_numpy().sum()),
        }
    )
    page.figure(study_plots.channels(findings.parts), "The resampled log, and twelve hours of its test part.")
    screening = findings.tables["screening"]
    caption = "Correlations in the training part. The paper calls 0.1 small, 0.3 medium and 0.5 large."
    page.figure(study_plots.correlations(screening), caption)
    page.code(findings.log.describe())


def _wide(table: pd.DataFrame, keys: list[str], columns: str, values: str) -> pd.DataFrame:
    """A pivot that keeps the order of the rows and columns."""
    wide = table.pivot(index=keys, columns=columns, values=values)
    return wide.loc[pd.MultiIndex.from_frame(table[keys].drop_duplicates()), table[columns].unique()]
