"""Training and test rows, by whole runs or blocks of time or, as in the paper, row by row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from thermogym.plants.dx.fit.prepare import days_as_runs

FOLDS = 5
BLOCK_MINUTES = 30
FEWEST_BLOCKS, _MOST_BLOCKS = 10, 50
# Fewer and longer than the blocks, so that errors in neighbouring stretches are close to independent.
_STRETCHES = 20


class Split(NamedTuple):
    """For each row: the group that it stays with, whether it trains, and its fold if it does."""

    groups: np.ndarray
    training: np.ndarray
    folds: np.ndarray


def minutes_of(rows: pd.DataFrame) -> float:
    """How long `rows` last at their usual step; infinite for steady points without `time`."""
    if "time" not in rows:
        return np.inf
    step = rows.groupby("run")["time"].diff().median()
    return np.inf if pd.isna(step) else len(rows) * step.total_seconds() / 60


def split_rows(rows: pd.DataFrame, kind: str, seed: int) -> Split:
    """Hold out a fifth. Groups are ranked by their conditions and dealt out, which balances the parts."""
    blocks = int(np.clip(minutes_of(rows) / BLOCK_MINUTES, FEWEST_BLOCKS, _MOST_BLOCKS))
    groups = _consecutive(len(rows), blocks if kind == "blocked" else len(rows))
    if kind == "blocked" and count_runs(rows) >= FEWEST_BLOCKS:
        groups = _whole_runs(rows, _MOST_BLOCKS)
    conditions = pd.DataFrame({"step": rows["step"].cat.codes, "outdoor_temp": rows["outdoor_temp"]})
    ranked = conditions.groupby(groups).mean().sort_values(["step", "outdoor_temp"]).index.to_numpy()
    rng = np.random.default_rng(seed)
    trained = ranked[_deal(len(ranked), rng) != 0]
    fold_of = np.full(len(ranked), -1)
    fold_of[trained] = _deal(len(trained), rng)
    return Split(groups, fold_of[groups] >= 0, fold_of[groups])


def count_runs(rows: pd.DataFrame) -> int:
    return days_as_runs(rows).nunique()


def stretches(rows: pd.DataFrame) -> np.ndarray:
    """Labels for the jackknife: whole runs, whose rows share an offset, or equal stretches of the only one."""
    return _whole_runs(rows, _STRETCHES) if count_runs(rows) > 1 else _consecutive(len(rows), _STRETCHES)


def _whole_runs(rows: pd.DataFrame, most_parts: int) -> np.ndarray:
    run = pd.factorize(days_as_runs(rows))[0]
    return _consecutive(run.max() + 1, most_parts)[run]


def _consecutive(count: int, parts: int) -> np.ndarray:
    return np.arange(count) * min(parts, count) // count


def _deal(count: int, rng: np.random.Generator) -> np.ndarray:
    """Each five neighbours get the five folds in a random order."""
    return rng.permuted(np.tile(np.arange(FOLDS), (count // FOLDS + 1, 1)), axis=1).ravel()[:count]
