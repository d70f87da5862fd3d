"""The fridge study's answer and cautions. `report.html` lays out its evidence."""

from pathlib import Path

import pandas as pd

from thermogym.data.logs.log import Log
from thermogym.plants.fridge.study import data, plots, scores
from thermogym.plants.fridge.study.analysis import FridgeFindings, analyse
from thermogym.plants.fridge.study.options import FridgeStudyOptions
from thermogym.report.plots import mcmc_figure
from thermogym.studies import Study

R_HAT_LIMIT = 1.05
TEMPLATE = Path(__file__).with_name("report.html")


def study(log: Log, options: FridgeStudyOptions, seed: int, progress: bool) -> Study:
    found = analyse(log, options, seed, progress)
    summary, cautions = _summary(found.tables["table4"]), _cautions(found, log, options)
    return Study(summary, cautions, found.tables, TEMPLATE, _shown_values(found))


def _summary(table4: pd.DataFrame) -> list[str]:
    """The paper's headline comparison for each compartment, never without the best plain baseline."""
    winners, lines = [], []
    for role, rows in table4[table4["mode"] == scores.OPEN_LOOP].groupby("role", sort=False):
        minutes = rows["minutes"].max()
        rmse_k = rows[rows["minutes"] == minutes].set_index("model")["rmse_k"]
        baseline = rmse_k[[scores.PERSISTENCE, scores.TRAINING_MEAN]].idxmin()
        winners.append(f"'{rmse_k.idxmin()}' for {role}, with an RMSE of {rmse_k.min():.2f} K")
        lines.append(
            f"Over {minutes:,} minutes of {role}, the heat balance (Eq. 12) has an RMSE of "
            f"{rmse_k[scores.BAYESIAN]:.2f} K, the forest {rmse_k[scores.FOREST]:.2f} K and the best plain baseline "
            f"({baseline}) {rmse_k[baseline]:.2f} K."
        )
    return [f"The best long forecast from one reading is that of {', and of '.join(winners)}.", *lines]


def _cautions(found: FridgeFindings, log: Log, options: FridgeStudyOptions) -> list[str]:
    said, posterior = list(found.fit.warnings), found.tables["posterior"].set_index("parameter")
    if unsettled := [name for name in found.fit.sampled if not posterior["r_hat"][name] < R_HAT_LIMIT]:
        said.append(f"The chains disagree on {', '.join(unsettled)} (R-hat of {R_HAT_LIMIT} or more). Raise --draws.")
    if capped := list(posterior.index[posterior["hi"] > 0.99 * posterior["prior_upper"]]):
        said.append(f"The upper end of its prior limits {', '.join(capped)}.")
    if "ambient_temp" not in log.roles:
        said.append(f"The log has no ambient_temp, so {options.ambient_temp:g} °C is assumed. See --ambient-temp.")
    if "compressor" not in log.roles:
        said.append("The log has no compressor column, so power, scaled to its range, stands in for its level.")
    if found.step_s != 60 * options.step_minutes:
        said.append(f"The log's rows are {found.step_s:g} s apart, so that is the step.")
    if (minutes := found.tables["table4"]["minutes"].max()) < scores.HORIZONS_MINUTES[-1]:
        said.append(f"The test part lasts {minutes:,} minutes, short of the paper's {scores.HORIZONS_MINUTES[-1]:,}.")
    return said


def _shown_values(found: FridgeFindings) -> dict[str, object]:
    steps, search, fit = pd.concat(found.parts.values()), found.tables["search"], found.fit
    zones, by_forest = data.zones_of(steps), search.groupby(["role", "model"])["validation_rmse_k"]
    missing, unbridged = (sum(steps[f"{zone}_temp{end}"].isna().sum() for zone in zones) for end in ("", "_imputed"))
    with_fan = [zone for zone in zones if f"{zone}_alpha" in fit.sampled]
    folds = found.tables["folds"].groupby(["role", "model", "mode"], sort=False, as_index=False)["rmse_k"]
    return found._asdict() | {
        "plots": plots,
        "zones": zones,
        "inputs": data.inputs_of(steps),
        "missing": missing,
        "bridged": missing - unbridged,
        "chains": mcmc_figure(fit.sampled),
        "fan_figure": with_fan and plots.alpha_against_beta(fit.sampled, with_fan),
        "forests": search.assign(table_2=by_forest.transform("first"))[search["chosen"]],
        "folds": folds.agg(["mean", "min", "max"]),
    }
