"""How long, and how far, each episode is outside the temperatures of the model's log."""

from typing import Any

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.tasks.task import Task

HOURS, FARTHEST = "_outside_log_h", "_beyond_log_k"
# A plant with this KPI knows best where its data end: a unit that is off can't extrapolate, and humidity counts.
ENVELOPE_KPI = "outside_envelope_h"


def logged_ranges(task: Task) -> dict[str, tuple[float, float]]:
    """The lowest and highest of each temperature in the fitted rows."""
    roles = {} if task.model.source == "no log" else task.model.data_range["roles"]
    return {
        role: (seen["min"], seen["max"])
        for role, seen in roles.items()
        if role.endswith("_temp") and {"min", "max"} <= set(seen)
    }


class Watched:
    """A single or vector environment whose KPIs gain `ROLE_outside_log_h` and `ROLE_beyond_log_k`."""

    def __init__(self, env: Any) -> None:
        self._env, self.task = env, env.task
        self._ranges = {} if ENVELOPE_KPI in self.task.accounts.summed else logged_ranges(self.task)
        self._found: dict[str, Any] = {}

    def reset(self, seed: Any) -> Any:
        self._found = {}
        return self._env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        *_, info = stepped = self._env.step(action)
        found, step_h = self._found, self.task.step_s / HOUR_S
        for role, (low, high) in self._ranges.items():
            if role in info:
                beyond_k = np.maximum(low - info[role], info[role] - high)
                found[role + HOURS] = found.get(role + HOURS, 0.0) + step_h * (beyond_k > 0)
                found[role + FARTHEST] = np.maximum(found.get(role + FARTHEST, 0.0), beyond_k)
        if "kpis" in info:
            info["kpis"] = info["kpis"] | found
        return stepped
