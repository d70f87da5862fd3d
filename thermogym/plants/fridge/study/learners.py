"""The paper's learners of temperature increments (Eqs. 5–8), and the loop that runs any model forward."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import ParameterSampler
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from thermogym.data.logs.log import LogSources, read_log
from thermogym.errors import InputError, require_known
from thermogym.plants.fridge.study import data
from thermogym.plants.fridge.study.options import FridgeStudyOptions

SCALERS = {"min-max": MinMaxScaler, "z-score": StandardScaler}
PAPER_FOREST = {"max_depth": 70, "min_samples_leaf": 4, "min_samples_split": 10, "max_features": 1.0}
"""Table 2, which leaves `max_features` open."""
SEARCH_SPACE = {
    "max_depth": [5, 10, 20, 40, 70, 100],
    "min_samples_leaf": [1, 2, 4, 8, 16, 32],
    "min_samples_split": [2, 5, 10, 20],
    "max_features": [0.5, 0.75, 1.0],
}
SEARCH_TREES = 20
MOST_ROWS_PER_TREE = 30_000

Inputs: TypeAlias = Mapping[str, np.ndarray]
Change: TypeAlias = Callable[[Inputs, np.ndarray], np.ndarray]
"""From some steps' inputs and starting temperatures to their increments. Leading axes, if any, are draws."""


def forecast(change: Change, steps: pd.DataFrame, anchors: np.ndarray) -> np.ndarray:
    """Each row's temperature, run on recorded inputs from the last earlier row that has a value in `anchors`.

    The last axis is the rows. The temperature holds over a step whose inputs weren't logged.
    """
    columns = {name: steps[name].to_numpy() for name in (*data.inputs_of(steps), "ambient_temp", "step_s")}
    known, rows = steps["known"].to_numpy(), np.flatnonzero(np.isfinite(anchors[:-1]))
    temps, predicted = anchors[rows], None
    while len(rows):
        temps = temps + known[rows] * change({name: values[rows] for name, values in columns.items()}, temps)
        if predicted is None:
            predicted = np.full((*temps.shape[:-1], len(steps)), np.nan)
        rows = rows + 1
        predicted[..., rows] = temps
        going = np.isnan(anchors[rows]) & (rows < len(steps) - 1)
        rows, temps = rows[going], temps[..., going]
    return np.full(len(steps), np.nan) if predicted is None else predicted


class Learner:
    """A regression of a temperature's increment on the logged inputs and, `with_leak`, on T_amb − T.

    `forest` holds a random forest's settings; without it the regression is linear. The scaler sees training data only.
    """

    def __init__(
        self,
        training: pd.DataFrame,
        column: str,
        with_leak: bool = False,
        forest: Mapping[str, Any] | None = None,
        trees: int = FridgeStudyOptions.trees,
        scaling: str = "min-max",
        seed: int = 0,
    ) -> None:
        self.inputs, self.column, self.with_leak = data.inputs_of(training), column, with_leak
        features, targets = self._examples(training)
        self.scaler = SCALERS[scaling]().fit(features)
        self.regression = LinearRegression()
        if forest is not None:
            rows = min(len(targets), MOST_ROWS_PER_TREE)
            self.regression = RandomForestRegressor(trees, **forest, max_samples=rows, random_state=seed, n_jobs=-1)
        self.regression.fit(self.scaler.transform(features), targets)

    def __call__(self, inputs: Inputs, temps: np.ndarray) -> np.ndarray:
        return self._predict(self._features(inputs, temps))

    def increment_rmse_k(self, steps: pd.DataFrame) -> float:
        features, targets = self._examples(steps)
        return float(np.sqrt(np.mean((self._predict(features) - targets) ** 2)))

    def _predict(self, features: np.ndarray) -> np.ndarray:
        scaled = self.scaler.transform(features)
        if isinstance(self.regression, LinearRegression):
            return self.regression.predict(scaled)
        # Tree by tree, as the forest's own overhead would dominate thousands of one-row calls.
        scaled = np.ascontiguousarray(scaled, np.float32)
        trees = self.regression.estimators_
        return np.ravel(sum(tree.tree_.predict(scaled) for tree in trees)) / len(trees)

    def _features(self, inputs: Inputs | pd.DataFrame, temps: np.ndarray) -> np.ndarray:
        leak = [inputs["ambient_temp"] - temps] if self.with_leak else []
        # Rounded, or a scaler would blow up the rounding error in the means of an input that never changes.
        return np.column_stack([*(inputs[name] for name in self.inputs), *leak]).round(6)

    def _examples(self, steps: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        targets = data.increments(steps, self.column).to_numpy()
        complete = np.isfinite(targets)
        return self._features(steps, steps[self.column].to_numpy())[complete], targets[complete]


def search_forest(
    fit: Callable[..., Learner], validation: pd.DataFrame, candidates: int, seed: int
) -> list[dict[str, Any]]:
    """Table 2's settings, then `candidates` drawn at random, each with the `validation_rmse_k` of a small forest."""
    return [
        settings | {"validation_rmse_k": fit(forest=settings, trees=SEARCH_TREES).increment_rmse_k(validation)}
        for settings in (PAPER_FOREST, *ParameterSampler(SEARCH_SPACE, candidates, random_state=seed))
    ]


def forest_forecast(training: LogSources, log: LogSources, role: str = "fresh_temp", seed: int = 0) -> np.ndarray:
    """Fit the paper's forest (Table 2, 3-minute increments) to `training`, and predict `role` in each row of `log`.

    Where the readings of `log` are blank, the forest runs open loop from the last one. Rows up to the first are NaN.
    """
    fitted, forecasted = read_log(training, "fridge"), read_log(log, "fridge")
    readings = [f"{zone}_temp" for zone in data.ZONES if f"{zone}_temp" in {*fitted.roles} & {*forecasted.roles}]
    require_known("reading of both logs", role, among=readings)
    if len(forecasted.runs) > 1:
        raise InputError("The forest forecasts one run at a time.")
    step_s = data.grid_step_s(fitted.runs, FridgeStudyOptions.step_minutes)
    seen, steps = (data.resample(data.with_compressor(each, fitted), step_s, 0) for each in (fitted, forecasted))
    if missing := [name for name in data.inputs_of(seen) if name not in steps]:
        raise InputError(f"The log to forecast lacks {', '.join(missing)}, which the training log has.")
    data.check_enough(seen, role, data.LEAST_STEPS, "the training log")
    learner = Learner(seen, role, forest=PAPER_FOREST, seed=seed)
    row_s = (forecasted.row_times[0] - forecasted.runs[0]["time"].iloc[0]).dt.total_seconds()
    return np.interp(row_s, steps["elapsed_s"], forecast(learner, steps, steps[role].to_numpy()))
