"""The analysis of Materials 17(9), 2108 (2024) on any room's log: discomfort, threshold, smRNN and cooling hours."""

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import trange

from thermogym.data.logs.log import Log, LogSources, read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError, needing
from thermogym.plants.room.smrnn import HOT_TEMP, INDEX_THRESHOLD, SmRNN, spikes
from thermogym.plants.room.study import data, scores
from thermogym.plants.room.study.options import RoomStudyOptions
from thermogym.studies import naming_files, r_squared

TRAINING_SHARE, GATE_R2 = 0.9, 0.9
SHIFTS_K = (0.0, 3.0, 5.0, 7.0)


class RoomFindings(NamedTuple):
    specimens: tuple[str, ...]
    network: SmRNN
    tables: dict[str, pd.DataFrame]

    @property
    def passed(self) -> bool:
        return bool(self.tables["scores"]["passes_gate"].all())


def analyse(log: Log, options: RoomStudyOptions, seed: int, progress: bool) -> RoomFindings:
    specimens = data.specimens_of(log)
    logged, step_s = data.resample(log)
    steps = data.with_indices(logged, specimens, options.shift)
    names = [f"{specimen}_{kind}" for kind in ("temp", "d") for specimen in specimens]
    follows = np.flatnonzero(~steps["fresh"])
    first_test = int(follows[round(TRAINING_SHARE * len(follows))])
    network, losses = _train(steps[:first_test], names, step_s, options, seed, progress)

    readings, fresh = steps[names].to_numpy(), steps["fresh"].to_numpy()
    predicted = np.where(fresh[:, None], np.nan, np.roll(network.follow(readings, fresh)[0], 1, axis=0))
    steps[[f"{name}_predicted" for name in names]] = predicted
    steps.insert(1, "part", np.where(steps.index < first_test, "training", "test"))
    thresholds, gate = _thresholds(steps, specimens, options), _scores(steps[~fresh], names, losses)
    fits = [{"specimen": name} | fit for name in specimens for fit in scores.distributions(steps[f"{name}_d"].values)]
    sources = {"predictions": "_predicted", "readings": ""} if gate["passes_gate"].all() else {"readings": ""}
    table4 = {source: _hours(steps, thresholds, step_s, suffix) for source, suffix in sources.items()}
    tables = {
        "table4": _stacked(table4, "counted_from"),
        "shifts": _hours_by_shift(logged, step_s, specimens, options, sorted({*SHIFTS_K, options.shift})),
        "distributions": pd.DataFrame(fits),
        "thresholds": thresholds,
        "scores": gate,
        "skill": _skill(scores.forecasts(network, readings, fresh, first_test), names, thresholds),
        "losses": pd.DataFrame({"epoch": np.arange(len(losses)) + 1} | dict(zip(names, losses.T, strict=True))),
        "series": steps,
    }
    # As a thermostat, the network works to the baseline that the indoor specimen was counted with.
    baseline = {"index_threshold": float(thresholds["index_threshold"].iloc[-1])}
    return RoomFindings(specimens, replace(network, training=network.training | baseline), tables)


def cooling_hours(
    logs: LogSources,
    *,
    shift: float = RoomStudyOptions.shift,
    hot_temp: float = HOT_TEMP,
    index_threshold: float = INDEX_THRESHOLD,
    options: ReadOptions | None = None,
) -> pd.DataFrame:
    """The paper's Table 4 from a log's readings alone, a row per specimen. It trains nothing, and needs no torch.

    Args:
        logs: Files or DataFrames with `time`, `outdoor_temp`, `outdoor_rh`, `indoor_temp` and perhaps `reference_temp`.
        shift: Taken off the interior temperatures, in K. Use 0 for a real room.
        hot_temp: Cooling is called for from this temperature up, in °C.
        index_threshold: It is also called for where the discomfort index outdoors less that indoors is at most this.
        options: How to read the logs.
    """
    chosen = RoomStudyOptions(shift, hot_temp, index_threshold)
    with naming_files(read_log(logs, "room", options)) as log:
        return _hours_by_shift(*data.resample(log), data.specimens_of(log), chosen, [shift])


def _hours_by_shift(
    logged: pd.DataFrame, step_s: float, specimens: tuple[str, ...], options: RoomStudyOptions, shifts_k: list[float]
) -> pd.DataFrame:
    shifted = {shift: data.with_indices(logged, specimens, shift) for shift in shifts_k}
    counts = {shift: _hours(steps, _thresholds(steps, specimens, options), step_s) for shift, steps in shifted.items()}
    return _stacked(counts, "shift_k")


def _stacked(tables: dict[Any, pd.DataFrame], key: str) -> pd.DataFrame:
    return pd.concat(tables, names=[key, "specimen"]).reset_index()


def _train(
    training: pd.DataFrame, names: list[str], step_s: float, options: RoomStudyOptions, seed: int, progress: bool
) -> tuple[SmRNN, np.ndarray]:
    readings = training[names].to_numpy()
    mean, sd = readings.mean(axis=0), readings.std(axis=0)
    if sd.min() < 1e-6:
        raise InputError(
            f"{names[sd.argmin()]} never changes in the training part, so there is nothing to predict. Check for a "
            "stuck sensor, or a column mapped twice."
        )
    with needing("Training the smRNN", "torch"):
        from thermogym.plants.room.study.smrnn_training import descend, initial_weights
    weights, losses = descend(
        initial_weights(len(names), options.hidden, seed),
        (readings - mean) / sd,
        training["fresh"].to_numpy(),
        trange(options.epochs, desc="smRNN", unit="epoch", leave=False, disable=None if progress else True),
        options.learning_rate,
    )
    chosen = {name: np.asarray(value).item() for name, value in (asdict(options) | {"seed": seed}).items()}
    spans = {name: [training[name].min(), training[name].max()] for name in names}
    recipe = chosen | {"rows": len(training), "range": spans}
    return SmRNN(tuple(names), step_s, weights | {"mean": mean, "sd": sd}, recipe), losses


def _thresholds(steps: pd.DataFrame, specimens: tuple[str, ...], options: RoomStudyOptions) -> pd.DataFrame:
    temps, gaps = (pd.DataFrame({name: steps[f"{name}_{kind}"] for name in specimens}) for kind in ("temp", "d"))
    table = pd.DataFrame({"mean_temp": temps.mean(), "mean_d": gaps.mean(), "sd_d": gaps.std()})
    centre, spread = scores.posterior_of_mean(len(gaps), gaps.mean(), gaps.std(), options.prior_mean, options.prior_sd)
    table = table.assign(negative_share=(gaps < 0).mean(), posterior_mean=centre, posterior_sd=spread)
    baseline = centre if options.baseline == "posterior" else options.index_threshold
    return table.assign(hot_temp=options.hot_temp, index_threshold=baseline).reset_index(names="specimen")


def spikes_of(steps: Any, limits: Any, suffix: str = "") -> tuple[Any, Any]:
    """A specimen's two spike trains, given its row of the `thresholds` table."""
    temp, gap = (steps[f"{limits.specimen}_{kind}{suffix}"] for kind in ("temp", "d"))
    return spikes(temp, gap, limits.hot_temp, limits.index_threshold)


def _hours(steps: pd.DataFrame, thresholds: pd.DataFrame, step_s: float, suffix: str = "") -> pd.DataFrame:
    """A row for each specimen, with the share of the reference's hours that the other one saves."""
    counted = steps[~steps["fresh"]]
    rows = {row.specimen: scores.hours(*spikes_of(counted, row, suffix), step_s) for row in thresholds.itertuples()}
    table = pd.DataFrame(rows).T
    return table.assign(saving=1 - table["total_h"][["indoor"]] / (table["total_h"].get("reference") or np.nan))


def _scores(steps: pd.DataFrame, names: list[str], losses: np.ndarray) -> pd.DataFrame:
    rows = []
    for name, loss in zip(names, losses[-1], strict=True):
        row = {"series": name, "last_loss": loss}
        for label, part in (("whole", steps), *steps.groupby("part", sort=False)):
            observed, predicted = part[name].to_numpy(), part[f"{name}_predicted"].to_numpy()
            row[f"{label}_r2"] = r_squared(observed, predicted)
            row[f"{label}_mse"] = np.mean((predicted - observed) ** 2)
        rows.append(row | {"passes_gate": row["whole_r2"] > GATE_R2})
    return pd.DataFrame(rows)


def _skill(forecasts: dict[float, Any], names: list[str], thresholds: pd.DataFrame) -> pd.DataFrame:
    def spiking(values: np.ndarray) -> np.ndarray:
        return np.hstack(spikes(*np.hsplit(values, 2), *thresholds[["hot_temp", "index_threshold"]].to_numpy().T))

    rows = []
    for column, name in enumerate(names):
        for minutes, (observed, models) in forecasts.items():
            mse = {model: np.mean((values - observed)[:, column] ** 2) for model, values in models.items()}
            rows += [
                {"series": name, "minutes": minutes, "model": model, "count": len(observed), "rmse": mse[model] ** 0.5}
                | {"r2": r_squared(observed[:, column], values[:, column])}
                | {"skill": 1 - mse[model] / (mse["persistence"] or np.nan)}
                | scores.spike_scores(spiking(observed)[:, column], spiking(values)[:, column])
                for model, values in models.items()
            ]
    return pd.DataFrame(rows)
