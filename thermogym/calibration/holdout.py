"""Open-loop forecasts on the stretch that a fit did not see, beside plain baselines."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thermogym.calibration.inference.bands import hidden_at
from thermogym.calibration.timeline import elapsed_s
from thermogym.model import Model

ARX_LAGS = 5
_LEAD_IN_S, _LEAD_IN_ROWS = 7 * 86_400, 2000
FORECASTERS = {"mean": "this model", "constant": "the training mean", "last": "the last reading", "arx": "ARX, 5 lags"}


def first_held_out(run: pd.DataFrame, share: float) -> int:
    return len(run) - int(share * len(run))


def forecasts(
    model: Model,
    runs: Sequence[pd.DataFrame],
    roles: Sequence[str],
    share: float,
    predict_run: Callable[[Model, pd.DataFrame], pd.DataFrame],
) -> pd.DataFrame:
    """A row for each held-out row and role. The readings are hidden for 1,000 minutes, then shown for 250."""
    parts = []
    for number, run in enumerate(runs):
        split = first_held_out(run, share)
        if split == len(run):
            continue
        hidden = hidden_at(elapsed_s(run) - elapsed_s(run)[split])
        shown = run.assign(**{role: run[role].mask(hidden) for role in roles})
        # The filter has forgotten what lies further back.
        first = min(np.searchsorted(elapsed_s(run), elapsed_s(run)[split] - _LEAD_IN_S), max(split - _LEAD_IN_ROWS, 0))
        predicted = predict_run(model, shown.iloc[first:]).reindex(run.index)
        inputs = run.drop(columns=["time", *roles]).ffill().fillna(run.iloc[:split].mean(numeric_only=True))
        for role in roles:
            part = predicted.filter([f"{role}_{end}" for end in ("mean", "lo", "hi")])
            part = part.rename(columns=lambda name: name.rpartition("_")[2]).assign(
                constant=model.data_range["roles"][role]["mean"],
                last=shown[role].ffill(),
                arx=_arx(run[role], inputs.fillna(0.0), split, hidden),
            )
            part.loc[~hidden] = np.nan
            times = run["time"].dt.tz_localize(None)  # runs may differ in their offset
            parts.append(part.assign(time=times, run=number, role=role, logged=run[role]).iloc[split:])
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=["role", "logged", "mean"])


def scores(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    found = {}
    forecast_number = table["mean"].isna().cumsum()
    for role, rows in table.dropna(subset=["logged", "mean"]).groupby("role", sort=False):
        rmse_k = {label: ((rows[name] - rows["logged"]) ** 2).mean() ** 0.5 for name, label in FORECASTERS.items()}
        found[str(role)] = {
            "rmse_k": {label: round(float(value), 4) for label, value in rmse_k.items() if np.isfinite(value)},
            "coverage": round(float(rows["logged"].between(rows["lo"], rows["hi"]).mean()), 4),
            "forecasts": rows.groupby(["run", forecast_number]).ngroups,
        }
    return found


def _arx(readings: pd.Series, inputs: pd.DataFrame, split: int, hidden: np.ndarray) -> pd.Series:
    """Least squares on the last few readings and inputs, fed with its own output where the readings are hidden."""
    read = readings.notna().to_numpy()
    series, past, trained = readings[read].to_numpy(copy=True), inputs[read].to_numpy(), int(read[:split].sum())
    if trained < 4 * ARX_LAGS:
        return readings * np.nan
    lagged = np.lib.stride_tricks.sliding_window_view(series, ARX_LAGS)
    drives = np.lib.stride_tricks.sliding_window_view(past, ARX_LAGS, axis=0)
    count = trained - ARX_LAGS
    design = np.column_stack([lagged[:count], np.ones(count), drives[:count].reshape(count, -1)])
    weights = np.linalg.lstsq(design, series[ARX_LAGS:trained])[0]
    for k in np.flatnonzero(hidden[read]):
        known = np.concatenate([lagged[k - ARX_LAGS], [1.0], drives[k - ARX_LAGS].ravel()])
        series[k] = np.clip(known @ weights, -100, 100)
    return pd.Series(series, readings.index[read])
