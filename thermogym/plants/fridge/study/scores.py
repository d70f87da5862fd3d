"""The study's scores (Eqs. 13–14) on rows that no model was fitted to, and the figures that the paper published."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from thermogym.plants.fridge.study.learners import Change, forecast

LINEAR, FOREST, BAYESIAN = "linear", "forest", "Eq. 12"
WITH_LEAK = " + leak"
PERSISTENCE, TRAINING_MEAN = "persistence", "training mean"
OPEN_LOOP, RESTARTED, ONE_STEP = "open loop", "restarted", "one step"
HORIZONS_MINUTES = (1000, 2000, 5000)
RESTART_MINUTES = 1000
TABLE_3_COLUMNS = ("0", "0–1", "0–2", "0–3")

# Yoo (2024), Machines 12(1), 12, DOI 10.3390/machines12010012: RMSE in Table 3, RMSE and MAE in Table 4.
PUBLISHED_TABLE_3 = {
    ("freezer_temp", LINEAR): (0.22, 0.43, 0.58, 0.63),
    ("fresh_temp", LINEAR): (0.47, 0.57, 0.57, 0.64),
    ("freezer_temp", FOREST): (0.23, 0.39, 0.49, 0.60),
    ("fresh_temp", FOREST): (0.64, 0.73, 0.80, 0.83),
}
PUBLISHED_TABLE_4 = {
    LINEAR: {1000: (2.06, 1.64), 2000: (1.95, 1.59), 5000: (1.89, 1.54)},
    FOREST: {1000: (1.68, 1.32), 2000: (1.54, 1.22), 5000: (1.69, 1.36)},
    BAYESIAN: {1000: (1.31, 0.89), 2000: (1.12, 0.75), 5000: (1.04, 0.69)},
}


class Trial:
    """Held-out steps of one temperature. A forecast starts at the first reading, and again after each gap."""

    def __init__(self, steps: pd.DataFrame, role: str) -> None:
        self.role, self.steps = role, steps[steps[role].notna().cummax()]
        self.readings = self.steps[role].to_numpy()
        known = self.steps["known"].to_numpy()
        logged_minutes = known * self.steps["step_s"].to_numpy() / 60
        self.minutes = np.round(np.cumsum(logged_minutes) - logged_minutes, 6)
        self.step_minutes = float(logged_minutes.max(initial=0))
        self._stretch = np.cumsum(~known) - ~known
        self.scored = np.isfinite(self.readings) & ~self._first_readings(self._stretch)

    def anchors(self, every_minutes: float = math.inf) -> np.ndarray:
        """The readings that a model is shown, and NaN in all other rows."""
        window = np.floor(self.minutes / every_minutes + 1e-6)
        return np.where(self._first_readings(window) | ~self.scored, self.readings, np.nan)

    def modes(self) -> dict[str, np.ndarray]:
        return {OPEN_LOOP: self.anchors(), RESTARTED: self.anchors(RESTART_MINUTES), ONE_STEP: self.readings}

    def horizons(self, mode: str) -> list[int]:
        """The paper's horizons that the trial reaches, and its whole length if it falls short. Restarts use it all."""
        whole = math.ceil(self.minutes[self.scored][-1])
        if mode == RESTARTED:
            return [whole]
        first = self.minutes[self.scored][0]
        return sorted({min(minutes, whole) for minutes in HORIZONS_MINUTES if minutes >= first} or {whole})

    def within(self, minutes: float) -> np.ndarray:
        return self.scored & (self.minutes <= minutes)

    def errors(self, predicted: np.ndarray, minutes: float = math.inf) -> dict[str, float]:
        error = pd.Series((predicted - self.readings)[self.within(minutes)])
        return {"rmse_k": math.sqrt((error**2).mean(skipna=False)), "mae_k": error.abs().mean(skipna=False)}

    def mean_forecast(self, change: Change, anchors: np.ndarray) -> np.ndarray:
        return np.atleast_2d(forecast(change, self.steps, anchors)).mean(axis=0)

    def _first_readings(self, groups: np.ndarray) -> np.ndarray:
        read = np.isfinite(self.readings)
        return read & ~pd.Series(groups).where(read).duplicated().to_numpy()


def band(trajectories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The paper's 95% band over the first axis: of 1,500 sorted values, the 38th and the 1,463rd.

    >>> [int(edge) for edge in band(np.arange(1, 1501))]
    [38, 1463]
    """
    rank, ordered = math.ceil(len(trajectories) / 40), np.sort(trajectories, axis=0)
    return ordered[rank - 1], ordered[-rank]


def table_3(trial: Trial, models: Mapping[str, Change]) -> list[dict[str, object]]:
    """RMSE over forecast windows of one to four steps."""
    return [
        {
            "role": trial.role,
            "model": name,
            "interval": label,
            "minutes": steps * trial.step_minutes,
            "rmse_k": trial.errors(trial.mean_forecast(change, trial.anchors(steps * trial.step_minutes)))["rmse_k"],
            "published_rmse_k": PUBLISHED_TABLE_3.get((trial.role, name), [np.nan] * 4)[steps - 1],
        }
        for name, change in models.items()
        for steps, label in enumerate(TABLE_3_COLUMNS, 1)
    ]


def table_4(trial: Trial, mode: str, predictions: Mapping[str, np.ndarray]) -> list[dict[str, object]]:
    """RMSE and MAE up to each horizon. The published figures are read as open loop, for fresh food."""
    published = PUBLISHED_TABLE_4 if (trial.role, mode) == ("fresh_temp", OPEN_LOOP) else {}
    rows: list[dict[str, object]] = []
    for name, predicted in predictions.items():
        for minutes in trial.horizons(mode):
            rmse_k, mae_k = published.get(name, {}).get(minutes, (np.nan, np.nan))
            scores = trial.errors(predicted, minutes) | {"published_rmse_k": rmse_k, "published_mae_k": mae_k}
            rows.append({"role": trial.role, "mode": mode, "model": name, "minutes": minutes, **scores})
    return rows
