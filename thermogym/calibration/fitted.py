"""What `fit` hands to a plant's calibration, and what it gets back."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from thermogym.calibration.inference.posterior import Posterior
from thermogym.calibration.timeline import Timeline
from thermogym.errors import InputError
from thermogym.physics.equations import Equations

LEAST_HOURS = 12
LEAST_POINTS = 100


def check_positive(settings: object, *names: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None and not 0 < value < np.inf:
            raise InputError(f"{name} must be a positive number, not {value}.")


@dataclass(frozen=True)
class Job:
    draws: int
    seed: int
    progress: bool

    def say(self, text: str) -> None:
        if self.progress:
            encoding = sys.stdout.encoding or "utf-8"
            tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding))
            sys.stdout.flush()  # or a pipe would get it only after the long work

    def check_length(self, timeline: Timeline, least_points: int = LEAST_POINTS) -> None:
        for role, readings in timeline.readings.items():
            usable = timeline.known & np.isfinite(readings)
            hours = timeline.step_s[usable].sum() / 3600
            if hours < LEAST_HOURS or usable.sum() < least_points:
                raise InputError(
                    f"Too short to learn from: the fitted part has {role} and the inputs for {hours:.1f} h "
                    f"({usable.sum()} steps), and needs {LEAST_HOURS} h and {least_points} steps. Log for a week, "
                    "or --ignore an input that is mostly missing."
                )
            if (lost := (~timeline.known & np.isfinite(readings)).sum() / np.isfinite(readings).sum()) > 0.05:
                self.say(f"{lost:.0%} of {role} falls where an input is missing, and is left out. See --ignore.")
            if np.ptp(readings[usable]) == 0:
                raise InputError(f"{role} never changes in the fitted part of the log. Check its sensor and column.")


@dataclass(frozen=True)
class Fitted:
    plant: Equations
    timeline: Timeline
    structure: dict[str, Any]
    draws: dict[str, np.ndarray]
    task: dict[str, Any]
    level_scales: dict[str, float]
    usual_inputs: dict[str, float]
    step_s: float
    posterior: Posterior
    actuator_evidence: float | None
    notes: list[str]
