"""The room study as a page."""

import pandas as pd

from thermogym.plants.room.study import data as study_data
from thermogym.plants.room.study import plots as study_plots
from thermogym.plants.room.study.analysis import GATE_R2, PUBLISHED_LOWEST_R2, Findings
from thermogym.plants.room.study.plots import label
from thermogym.plants.room.study.scores import CAUSES
from thermogym.report.page import Page

_PUBLISHED = pd.DataFrame(
    [
        ("published", "NC", 307.667, 271.833, 189.5, 390.0, 390 / 413.33, None),
        ("published", "EC100", 168.333, 185.167, 86.5, 267.0, 267 / 413.33, 1 - 267 / 390),
    ],
    columns=["counted_from", "specimen", *CAUSES, "duty", "saving"],
)


def study_page(findings: Findings, note: str) -> Page:
    page = Page(
        "Room study",
        lead="The hours for which an air conditioner would be called, following Materials 17(9), 2108 (2024). "
        "The published figures come from other specimens, and are here for scale only.",
    )
    for text in filter(None, (note, *cautions(findings))):
        page.notice(text)
    parts = findings.tables["series"]["part"]
    page.facts(
        {
            "Log": ", ".join(findings.log.names[:3]) + (" and more" if len(findings.log.names) > 3 else ""),
            "Step": f"{findings.network.step_s / 60:g} min",
            "Hours counted": f"{_counted_h(findings):,.1f}",
            "Training rows": (parts == "training").sum(),
            "Test rows": (parts == "test").sum(),
            "Shift": f"{findings.settings.shift:g} K",
        }
    )
    for text in summary(findings):
        page.text(text)
    for section in (_hours, _indices, _network, _skill):
        section(page, findings)
    return page


def _counted_h(findings: Findings) -> float:
    return (~findings.tables["series"]["fresh"]).sum() * findings.network.step_s / 3600


def summary(findings: Findings) -> list[str]:
    lines = []
    for row in findings.tables["table4"].head(len(findings.specimens)).itertuples():
        line = (
            f"{row.specimen}_temp calls for cooling in {row.total_h:,.1f} of {_counted_h(findings):,.1f} hours, by the "
            f"{row.counted_from}: {row.temperature_h:,.1f} for temperature + {row.index_h:,.1f} for the index − "
            f"{row.both_h:,.1f} for both."
        )
        if pd.notna(row.saving):
            line += f" The saving against the reference is {row.saving:z.1%}."
        lines.append(line)
    lowest, skill = findings.tables["scores"].sort_values("whole_r2").iloc[0], findings.tables["skill"]
    lines.append(
        f"The smRNN's lowest R² is {lowest['whole_r2']:.4f}, for {label(lowest['series'])}, which "
        f"{'passes' if findings.passed else 'fails'} the gate of {GATE_R2}. The paper's was {PUBLISHED_LOWEST_R2}."
    )
    wins = (skill.query("model == 'smRNN'").set_index("minutes")["skill"] > 0).groupby("minutes").sum()
    count = len(findings.network.series)
    ends = (f"{wins[end]} of {count} series at {end:g} minutes" for end in dict.fromkeys(wins.index[[0, -1]]))
    return [*lines, f"On the test part, it beats repeating the last reading for {', and for '.join(ends)}."]


def cautions(findings: Findings) -> list[str]:
    settings, frame, step_s, found = findings.settings, findings.log.to_frame(), findings.network.step_s, []
    if settings.shift:
        found.append(
            f"Interior temperatures were lowered by {settings.shift:g} K, as the paper does for its small specimens. "
            "The hours depend strongly on that. For a real room, pass --shift 0."
        )
    if not findings.passed:
        found.append(f"The smRNN's R² is not above {GATE_R2}, so the hours are counted from the readings only.")
    if settings.baseline == "posterior":
        found.append(
            "The baseline is each specimen's own posterior mean, not the paper's 2. That flags about half of any "
            "specimen's hours, so the index no longer tells specimens apart."
        )
    if used := [role for role in ("cooling", "heating") if role in frame and frame[role].abs().max() > 0]:
        found.append(f"The log shows {' and '.join(used)}, but the paper's count is meant for a space left to itself.")
    span_h = (frame["time"].iloc[-1] - frame["time"].iloc[0]).total_seconds() / 3600
    if (lost_h := span_h - _counted_h(findings)) >= step_s / 3600:
        found.append(f"{lost_h:,.1f} of the log's {span_h:,.1f} hours lack a reading, and count for no specimen.")
    if sparse := [role for role in study_data.WEATHER if study_data.spacing_s(frame, role) > 1.5 * step_s]:
        found.append(f"Interpolating {' and '.join(sparse)} between rare readings makes D easier to predict.")
    return found


def _as_hours(table: pd.DataFrame) -> pd.DataFrame:
    formats = dict.fromkeys(CAUSES, "{:,.1f}") | dict.fromkeys(("duty", "saving"), "{:z.1%}") | {"shift_k": "{:g}"}
    shown = table.assign(
        **{name: table[name].map(text.format, na_action="ignore") for name, text in formats.items() if name in table}
    )
    return shown.rename(columns=lambda name: name.replace("_h", ", h").replace("_k", ", K").replace("_", " "))


def _hours(page: Page, findings: Findings) -> None:
    page.heading("Hours by cause")
    baselines = " and ".join(f"{value:.3g}" for value in findings.tables["thresholds"]["index_threshold"].unique())
    page.text(
        f"Cooling is called for at {findings.settings.hot_temp:g} °C or more, or where D, the discomfort index "
        f"outdoors less that indoors, is at most {baselines}. These are flagged hours, not energy: the count ignores "
        "that an air conditioner would change the temperature. As a thermostat, the rule keeps a room below the "
        "outdoor temperature however cool that is, so it chills the room in mild weather."
    )
    if len(findings.specimens) == 2:
        reference, indoor = findings.tables["thresholds"]["mean_temp"]
        page.text(
            f"On average, indoor_temp is {abs(indoor - reference):.2f} K {'below' if indoor < reference else 'above'} "
            "reference_temp. Latent heat trims peaks, but returns what it stores and leaves the mean alone. So look to "
            "colour, shade, placement or the sensors for the cause of a gap."
        )
    page.table(
        _as_hours(pd.concat([findings.tables["table4"], _PUBLISHED])),
        "The paper's Table 4. Total = temperature + index − both. The saving is against the reference.",
    )
    page.figure(
        study_plots.spike_bars(findings),
        f"The {'predictions' if findings.passed else 'readings'} in °C and K, with thresholds, and spikes by cause.",
    )
    page.table(_as_hours(findings.tables["shifts"]), "The same count, from the readings, at other shifts.")


def _indices(page: Page, findings: Findings) -> None:
    page.heading("Discomfort and its threshold")
    page.code("DI = T − 0.55·(1 − 0.01·RH)·(T − 14.5)\nD  = DI(outdoors) − DI(indoors), both at the outdoor humidity")
    page.figure(study_plots.indices(findings), "The indices, and D. Where D is positive, indoors is more comfortable.")
    page.figure(
        study_plots.distributions(findings),
        "Histogram, P–P and Q–Q plots of D against each fit. The Cauchy's tails run off the Q–Q plot.",
    )
    fits = findings.tables["distributions"]
    best = fits["log_likelihood"] == fits.groupby("specimen")["log_likelihood"].transform("max")
    page.table(
        fits.assign(likeliest=best).rename(columns={"log_likelihood": "log-likelihood", "ks_distance": "KS distance"}),
        "Maximum-likelihood fits. The paper chose the normal by eye, and the update below assumes it.",
    )
    page.figure(study_plots.posteriors(findings), "D with its baseline, and the posterior of its mean.")
    table = findings.tables["thresholds"].drop(columns="hot_temp")
    names = ["specimen", "mean, °C", "mean D", "sd of D", "D below 0", "posterior mean", "posterior sd", "baseline"]
    page.table(
        table.assign(negative_share=table["negative_share"].map("{:.0%}".format)).set_axis(names, axis=1),
        f"The conjugate update, from a normal prior of mean {findings.settings.prior_mean:g} and sd "
        f"{findings.settings.prior_sd:g}. It takes the readings as independent, so its sd is far too small. The "
        "paper's baseline of 2 can't be derived from it.",
    )


def _network(page: Page, findings: Findings) -> None:
    settings, scores = findings.settings, findings.tables["scores"]
    page.heading("The smRNN")
    page.text(
        f"Each series has a network of {settings.hidden} tanh units that predicts its next reading. It trains on the "
        f"first 90% for {settings.epochs} epochs at a rate of {settings.learning_rate:g}, with an update per sample."
    )
    parts = ("whole", "training", "test")
    columns = {f"{part} R²": scores[f"{part}_r2"].map("{:.4f}".format, na_action="ignore") for part in parts}
    columns |= {f"{part} MSE": scores[f"{part}_mse"] for part in parts[1:]}
    page.table(
        pd.DataFrame({"series": scores["series"].map(label), **columns, "passes the gate": scores["passes_gate"]}),
        "One step ahead, with MSE in K². As in the paper, the gate is on the whole series, training part included.",
    )
    page.figure(study_plots.predictions(findings), "Predictions over readings, in °C and K. At right, the test part.")
    page.figure(study_plots.parity(findings), "Parity: training rows in blue and test rows in red.")
    page.figure(study_plots.losses(findings), "Mean squared error in each epoch, in standardised units.")


def _skill(page: Page, findings: Findings) -> None:
    page.heading("Skill on the test part")
    page.text(
        "A high R² one step ahead shows no skill, because persistence, which repeats the last reading, scores as well. "
        "For longer horizons, the network is fed its own predictions."
    )
    page.figure(study_plots.skill(findings), "Error against horizon.")
    table = findings.tables["skill"]
    ours, theirs = (table[table["model"] == model].reset_index() for model in ("smRNN", "persistence"))
    columns = {"series": ours["series"].map(label), "minutes": ours["minutes"].map("{:g}".format)}
    columns |= {"skill": ours["skill"].map("{:+.2f}".format, na_action="ignore"), "spikes": ours["spikes"]}
    for name, heading in {"rmse": "RMSE, K", "r2": "R²", "precision": "precision", "recall": "recall"}.items():
        first, second = (rows[name].map("{:.3f}".format).replace("nan", "–") for rows in (ours, theirs))
        columns[heading] = first + " (" + second + ")"
    page.table(
        pd.DataFrame(columns),
        "The smRNN, with persistence in brackets. Skill is 1 − MSE / persistence's MSE, so above 0 is better. "
        "Precision and recall compare the predicted spikes with those of the readings.",
    )
