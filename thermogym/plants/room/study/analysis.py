"""The analysis of Materials 17(9), 2108 (2024) on any room's log: discomfort, threshold, smRNN and cooling hours."""

from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from tqdm import trange

from thermogym.data.logs.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, ThermogymError, unknown_name
from thermogym.plants.room.smrnn import HOT_TEMP, INDEX_THRESHOLD, SmRNN, spikes
from thermogym.plants.room.study import data as study_data
from thermogym.plants.room.study import scores as study_scores

TRAINING_SHARE = 0.9
GATE_R2, PUBLISHED_LOWEST_R2 = 0.9, 0.9708
SHIFTS_K = (0.0, 3.0, 5.0, 7.0)
BASELINES = ("constant", "posterior")
_LIMITS = {
    "shift": (-20, 20),
    "hot_temp": (0, 60),
    "index_threshold": (-30, 30),
    "prior_mean": (-100, 100),
    "prior_sd": (1e-3, 1e6),
    "hidden": (1, 256),
    "epochs": (1, 1000),
    "learning_rate": (1e-6, 1),
}


@dataclass(frozen=True)
class Settings:
    """The paper's constants, and the choices that it leaves open. See docs/studies.md."""

    shift: float = 5.0
    hot_temp: float = HOT_TEMP
    index_threshold: float = INDEX_THRESHOLD
    baseline: str = "constant"
    prior_mean: float = 0.0
    prior_sd: float = 10.0
    hidden: int = 32
    epochs: int = 50
    learning_rate: float = 0.001

    def __post_init__(self) -> None:
        if self.baseline not in BASELINES:
            raise unknown_name("baseline", self.baseline, BASELINES)
        if self.baseline == "posterior" and self.index_threshold != INDEX_THRESHOLD:
            raise InputError("The posterior baseline takes the place of index_threshold. Give only one of the two.")
        for name, (least, most) in _LIMITS.items():
            kind, words = (Integral, "whole number") if name in ("hidden", "epochs") else (Real, "number")
            value: Any = getattr(self, name)
            if not isinstance(value, kind) or not least <= float(value) <= most:
                raise InputError(f"{name} must be a {words} from {least:g} to {most:g}, not {value!r}.")


@dataclass(frozen=True, eq=False)
class Findings:
    log: Log
    settings: Settings
    specimens: tuple[str, ...]
    network: SmRNN
    tables: dict[str, pd.DataFrame]

    @property
    def passed(self) -> bool:
        return bool(self.tables["scores"]["passes_gate"].all())


def run_study(log: Log, settings: Settings, seed: int, progress: bool) -> Findings:
    specimens = study_data.specimens_of(log)
    logged, step_s = study_data.resample(log)
    steps = study_data.with_indices(logged, specimens, settings.shift)
    names = [f"{specimen}_{kind}" for kind in ("temp", "d") for specimen in specimens]
    follows = np.flatnonzero(~steps["fresh"])
    first_test = int(follows[round(TRAINING_SHARE * len(follows))])
    network, losses = _train(steps[:first_test], names, step_s, settings, seed, progress)

    readings, fresh = steps[names].to_numpy(), steps["fresh"].to_numpy()
    predicted = np.where(fresh[:, None], np.nan, np.roll(network.follow(readings, fresh)[0], 1, axis=0))
    steps[[f"{name}_predicted" for name in names]] = predicted
    steps.insert(1, "part", np.where(steps.index < first_test, "training", "test"))
    thresholds, scores = _thresholds(steps, specimens, settings), _scores(steps[~fresh], names, losses)
    fits = [
        {"specimen": name} | fit for name in specimens for fit in study_scores.distributions(steps[f"{name}_d"].values)
    ]
    sources = {"predictions": "_predicted"} if scores["passes_gate"].all() else {}
    table4 = [
        {"counted_from": source} | row
        for source, suffix in (sources | {"readings": ""}).items()
        for row in _hours(steps[~fresh], thresholds, step_s, suffix)
    ]
    tables = {
        "table4": study_scores.with_saving(pd.DataFrame(table4), "counted_from"),
        "shifts": _hours_by_shift(logged, step_s, specimens, settings, sorted({*SHIFTS_K, settings.shift})),
        "distributions": pd.DataFrame(fits),
        "thresholds": thresholds,
        "scores": scores,
        "skill": _skill(study_scores.forecasts(network, readings, fresh, first_test), names, thresholds),
        "losses": pd.DataFrame({"epoch": np.arange(len(losses)) + 1} | dict(zip(names, losses.T, strict=True))),
        "series": steps,
    }
    # As a thermostat, the network works to the baseline that the indoor specimen was counted with.
    baseline = {"index_threshold": float(thresholds["index_threshold"].iloc[-1])}
    return Findings(log, settings, specimens, replace(network, training=network.training | baseline), tables)


def cooling_hours(
    logs: LogSources,
    *,
    shift: float = Settings.shift,
    hot_temp: float = HOT_TEMP,
    index_threshold: float = INDEX_THRESHOLD,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """The paper's Table 4 from a log's readings alone, a row per specimen. It trains nothing, and needs no torch."""
    settings, log = Settings(shift, hot_temp, index_threshold), read_log(logs, "room", options)
    return _hours_by_shift(*study_data.resample(log), study_data.specimens_of(log), settings, [shift])


def _hours_by_shift(
    logged: pd.DataFrame, step_s: float, specimens: tuple[str, ...], settings: Settings, shifts_k: list[float]
) -> pd.DataFrame:
    rows = []
    for shift in shifts_k:
        steps = study_data.with_indices(logged, specimens, shift)
        counted = _hours(steps[~steps["fresh"]], _thresholds(steps, specimens, settings), step_s)
        rows += [{"shift_k": shift} | row for row in counted]
    return study_scores.with_saving(pd.DataFrame(rows), "shift_k")


def _train(
    training: pd.DataFrame, names: list[str], step_s: float, settings: Settings, seed: int, progress: bool
) -> tuple[SmRNN, np.ndarray]:
    readings = training[names].to_numpy()
    mean, sd = readings.mean(axis=0), readings.std(axis=0)
    if sd.min() < 1e-6:
        raise InputError(
            f"{names[sd.argmin()]} never changes in the training part, so there is nothing to predict. Check for a "
            "stuck sensor, or a column mapped twice."
        )
    try:
        from thermogym.plants.room.study.smrnn_training import descend, initial_weights
    except ModuleNotFoundError as error:
        raise ThermogymError(f"Training the smRNN needs {error.name}. Install it with: pip install torch") from error
    weights, losses = descend(
        initial_weights(len(names), settings.hidden, seed),
        (readings - mean) / sd,
        training["fresh"].to_numpy(),
        trange(settings.epochs, desc="smRNN", unit="epoch", leave=False, disable=None if progress else True),
        settings.learning_rate,
    )
    chosen = {name: np.asarray(value).item() for name, value in (asdict(settings) | {"seed": seed}).items()}
    spans = {name: [training[name].min(), training[name].max()] for name in names}
    recipe = chosen | {"rows": len(training), "range": spans}
    return SmRNN(tuple(names), step_s, weights | {"mean": mean, "sd": sd}, recipe), losses


def _thresholds(steps: pd.DataFrame, specimens: tuple[str, ...], settings: Settings) -> pd.DataFrame:
    rows = []
    for name in specimens:
        gap = steps[f"{name}_d"]
        centre, spread = study_scores.posterior_of_mean(
            len(gap), gap.mean(), gap.std(), settings.prior_mean, settings.prior_sd
        )
        rows.append(
            {
                "specimen": name,
                "mean_temp": steps[f"{name}_temp"].mean(),
                "mean_d": gap.mean(),
                "sd_d": gap.std(),
                "negative_share": (gap < 0).mean(),
                "posterior_mean": centre,
                "posterior_sd": spread,
                "hot_temp": settings.hot_temp,
                "index_threshold": centre if settings.baseline == "posterior" else settings.index_threshold,
            }
        )
    return pd.DataFrame(rows)


def spikes_of(steps: Any, limits: Any, suffix: str = "") -> tuple[Any, Any]:
    """A specimen's two spike trains, given its row of the `thresholds` table."""
    temp, gap = (steps[f"{limits.specimen}_{kind}{suffix}"] for kind in ("temp", "d"))
    return spikes(temp, gap, limits.hot_temp, limits.index_threshold)


def _hours(steps: pd.DataFrame, thresholds: pd.DataFrame, step_s: float, suffix: str = "") -> list[dict[str, Any]]:
    return [
        {"specimen": limits.specimen} | study_scores.hours(*spikes_of(steps, limits, suffix), step_s)
        for limits in thresholds.itertuples()
    ]


def _scores(steps: pd.DataFrame, names: list[str], losses: np.ndarray) -> pd.DataFrame:
    rows = []
    for name, loss in zip(names, losses[-1], strict=True):
        row = {"series": name, "last_loss": loss}
        for label, part in (("whole", steps), *steps.groupby("part", sort=False)):
            observed, predicted = part[name].to_numpy(), part[f"{name}_predicted"].to_numpy()
            row[f"{label}_r2"] = study_scores.r_squared(observed, predicted)
            row[f"{label}_mse"] = np.mean((predicted - observed) ** 2)
        rows.append(row | {"passes_gate": row["whole_r2"] > GATE_R2})
    return pd.DataFrame(rows)


def _skill(forecasts: dict[float, Any], names: list[str], thresholds: pd.DataFrame) -> pd.DataFrame:
    def spiking(values: np.ndarray) -> dict[str, np.ndarray]:
        columns = dict(zip(names, values.T, strict=True))
        return {
            f"{limits.specimen}_{kind}": train
            for limits in thresholds.itertuples()
            for kind, train in zip(("temp", "d"), spikes_of(columns, limits), strict=True)
        }

    rows = []
    for column, name in enumerate(names):
        for minutes, (observed, models) in forecasts.items():
            mse = {model: np.mean((values - observed)[:, column] ** 2) for model, values in models.items()}
            rows += [
                {"series": name, "minutes": minutes, "model": model, "count": len(observed), "rmse": mse[model] ** 0.5}
                | {"r2": study_scores.r_squared(observed[:, column], values[:, column])}
                | {"skill": 1 - mse[model] / (mse["persistence"] or np.nan)}
                | study_scores.spike_scores(spiking(observed)[name], spiking(values)[name])
                for model, values in models.items()
            ]
    return pd.DataFrame(rows)
