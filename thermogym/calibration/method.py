"""What differs between plants in `fit` and `predict`."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from thermogym.calibration.inference.posterior import Posterior
from thermogym.data.logs.log import Log
from thermogym.model import Model
from thermogym.report.page import Page


@dataclass(frozen=True)
class Job:
    draws: int
    seed: int
    progress: bool
    stamps_given: bool = False
    """Whether the user, or the file, says which end of its interval a row is stamped at."""

    def say(self, text: str) -> None:
        if self.progress and text:
            encoding = sys.stdout.encoding or "utf-8"
            tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()  # or a pipe would get it only after the long work


@dataclass(frozen=True)
class Calibrated:
    """A model's parts. `training` has the fitted rows' roles, and `check` predicts the rows that were held out."""

    structure: dict[str, Any]
    draws: dict[str, np.ndarray]
    units: dict[str, str]
    task: dict[str, Any]
    training: pd.DataFrame
    data_range: dict[str, Any]
    posterior: Posterior
    diagnostics: dict[str, Any]
    check: Callable[[Model], Any] = lambda _: None
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Further CSV files for the model's folder, by name."""


class Method(Protocol):
    """A plant's `fit`, unless that is a `NetworkFit`."""

    def unread(self, model: Model | None) -> list[str]:
        """The roles that this model's predictions, or a fit, never use. An oddity in them mustn't refuse a log."""

    def calibrate(self, log: Log, settings: Any, hold_out: float, job: Job) -> Calibrated: ...

    def scores(self, checked: Any) -> dict[str, Any]: ...

    def faults(self, model: Model) -> list[str]:
        """Reasons to reject the fit, besides chains that didn't converge."""

    def cautions(self, model: Model) -> list[str]:
        """What a user of the environment should know of the fit. The model stores these, and `bench` repeats them."""

    def report(self, page: Page, model: Model, posterior: Posterior, checked: Any) -> None: ...

    def summary(self, model: Model) -> list[str]:
        """What `fit` prints: first the answer in one sentence, then the evidence."""

    def predict(self, model: Model, run: pd.DataFrame) -> pd.DataFrame:
        """A row for each row of the run: its `time` if it has one, then the bands."""
