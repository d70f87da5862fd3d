"""The DX study's answer and cautions. `report.html` lays out its evidence."""

from pathlib import Path

import pandas as pd

from thermogym.data.logs.log import Log
from thermogym.plants.dx.fit import filters
from thermogym.plants.dx.fit.curves import moving_together
from thermogym.plants.dx.options import DxStudyOptions
from thermogym.plants.dx.study import plots
from thermogym.plants.dx.study.analysis import FEWEST_ROWS, DxFindings, analyse, near_rated
from thermogym.plants.dx.study.models import VARIABLES
from thermogym.plants.dx.study.splits import BLOCK_MINUTES, FEWEST_BLOCKS, count_runs, minutes_of
from thermogym.studies import Study

LEAST_R2, MOST_RELATIVE_ERROR = 0.9, 0.1
TEMPLATE = Path(__file__).with_name("report.html")


def study(log: Log, options: DxStudyOptions, seed: int, progress: bool) -> Study:
    found = analyse(log, options, seed, progress)
    values = found._asdict() | {"plots": plots, "near_rated": near_rated(found.capacity.rows)}
    return Study(_summary(found, options), _cautions(found, options), found.tables, TEMPLATE, values)


def _summary(found: DxFindings, options: DxStudyOptions) -> list[str]:
    selected = found.tables["scores"].query("choice == 'selected'")
    first = selected[selected["split"] == options.split].iloc[0]
    verdict = "meets" if first["test_r2"] > LEAST_R2 and first["relative_error"] < MOST_RELATIVE_ERROR else "misses"
    answer = (
        f"The selected regression predicts this unit's cooling with an RMS error of {first['test_rmse_kw']:.3g} kW on "
        f"test rows, or {first['relative_error']:.1%} of its near-rated capacity, and {verdict} the paper's criteria."
    )
    fits = [
        f"{row.target.capitalize()}, {row.split} split: {row.model}, with a test R² of {row.test_r2:.3f} and an RMSE "
        f"of {row.test_rmse_kw:.3g} kW."
        for row in selected.itertuples()
    ]
    kept = f"The filters kept {len(found.capacity.rows):,} of {len(found.prepared.rows):,} rows as steady running."
    return [answer, *fits, kept, found.prepared.pressure]


def _cautions(found: DxFindings, options: DxStudyOptions) -> list[str]:
    rows, table, sieved = found.capacity.rows, found.capacity.table, found.tables["filters"]
    skipped = sieved[(sieved["skipped"] != "") & (sieved["name"] != filters.SETTLED)]
    said = [f"Filter '{row.name}' was skipped: {row.skipped}." for row in skipped.itertuples()]
    for reason, count in table.loc[table["skipped"] != "", "skipped"].value_counts().items():
        said.append(f"{count} of the {len(table)} candidates were skipped: {reason}.")
    for a, b, r in moving_together(found.capacity.training.filter([*VARIABLES.values(), "stage"])):
        said.append(f"{a} and {b} move together (r = {r:.2f}), so the log can hardly tell their effects apart.")
    if "capacity" not in rows:
        said.append("Without both indoor and supply humidity, capacity here is its sensible part only.")
    if rows.get("stage", pd.Series()).nunique() > 1:
        said.append("The paper's models have no term for the compressor's stage. `thermogym fit dx` has one.")
    if found.power is None:
        said.append(f"There is no power model: it needs {FEWEST_ROWS} steady rows with power.")
    if (minutes := minutes_of(rows)) < FEWEST_BLOCKS * BLOCK_MINUTES:
        said.append(f"Steady running lasts only {minutes:.0f} minutes, so even blocks flatter scores and intervals.")
    if "time" in rows and (runs := count_runs(rows)) < FEWEST_BLOCKS:
        said.append(
            f"The log has only {runs} day{'s' * (runs > 1)} of running, so the test shares its days with the training "
            f"rows. The scores{'' if runs > 1 else ' and intervals'} say little of another day."
        )
    if options.split == "random" and "time" in rows:
        said.append("A random split tests on the neighbours of training rows, which flatters the test scores.")
    return said
