"""The room study's answer and cautions. `report.html` lays out its evidence."""

from pathlib import Path

import pandas as pd

from thermogym.data.logs.log import Log
from thermogym.plants.room.study import data, plots
from thermogym.plants.room.study.analysis import GATE_R2, RoomFindings, analyse
from thermogym.plants.room.study.options import RoomStudyOptions
from thermogym.studies import Study

PUBLISHED_LOWEST_R2 = 0.9708
TEMPLATE = Path(__file__).with_name("report.html")


def study(log: Log, options: RoomStudyOptions, seed: int, progress: bool) -> Study:
    found = analyse(log, options, seed, progress)
    counted_h = (~found.tables["series"]["fresh"]).sum() * found.network.step_s / 3600
    values = {"found": found, "plots": plots}
    cautions = _cautions(found, log.to_frame(), options, counted_h)
    return Study(_summary(found, counted_h), cautions, found.tables, TEMPLATE, values, found.network.write)


def _summary(found: RoomFindings, counted_h: float) -> list[str]:
    counts = list(found.tables["table4"].head(len(found.specimens)).itertuples())
    saving = "" if pd.isna(counts[-1].saving) else f", a saving of {counts[-1].saving:z.1%} against the reference"
    lines = [f"The paper's rule calls for cooling in {counts[-1].total_h:,.1f} of {counted_h:,.1f} hours{saving}."]
    lines += [
        f"{row.specimen}_temp, by the {row.counted_from}: {row.total_h:,.1f} hours = {row.temperature_h:,.1f} for "
        f"temperature + {row.index_h:,.1f} for the discomfort index − {row.both_h:,.1f} for both."
        for row in counts
    ]
    lowest, skill = found.tables["scores"].sort_values("whole_r2").iloc[0], found.tables["skill"]
    lines.append(
        f"The smRNN's lowest R² is {lowest['whole_r2']:.4f}, for {plots.label(lowest['series'])}, which "
        f"{'passes' if found.passed else 'fails'} the gate of {GATE_R2}. The paper's was {PUBLISHED_LOWEST_R2}."
    )
    wins = (skill.query("model == 'smRNN'").set_index("minutes")["skill"] > 0).groupby("minutes").sum()
    count = len(found.network.series)
    ends = (f"{wins[end]} of {count} series at {end:g} minutes" for end in dict.fromkeys(wins.index[[0, -1]]))
    return [*lines, f"On the test part, it beats repeating the last reading for {', and for '.join(ends)}."]


def _cautions(found: RoomFindings, frame: pd.DataFrame, options: RoomStudyOptions, counted_h: float) -> list[str]:
    step_s, said = found.network.step_s, []
    if options.shift:
        said.append(
            f"Interior temperatures were lowered by {options.shift:g} K, as the paper does for its small specimens. "
            "The hours depend strongly on that. For a real room, pass --shift 0."
        )
    if not found.passed:
        said.append(f"The smRNN's R² is not above {GATE_R2}, so the hours are counted from the readings only.")
    if options.baseline == "posterior":
        said.append(
            "The baseline is each specimen's own posterior mean, not the paper's 2. That flags about half of any "
            "specimen's hours, so the index no longer tells specimens apart."
        )
    if used := [role for role in ("cooling", "heating") if role in frame and frame[role].abs().max() > 0]:
        said.append(f"The log shows {' and '.join(used)}, but the paper's count is meant for a space left to itself.")
    span_h = (frame["time"].iloc[-1] - frame["time"].iloc[0]).total_seconds() / 3600
    if (lost_h := span_h - counted_h) >= step_s / 3600:
        said.append(f"{lost_h:,.1f} of the log's {span_h:,.1f} hours lack a reading, and count for no specimen.")
    if sparse := [role for role in data.WEATHER if data.spacing_s(frame, role) > 1.5 * step_s]:
        said.append(f"Interpolating {' and '.join(sparse)} between rare readings makes D easier to predict.")
    return said
