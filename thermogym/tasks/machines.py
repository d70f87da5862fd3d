"""The equipment that a controller switches, and how it protects itself under every controller.

Switches are numbers, 0 or 1, combined by arithmetic, so the same code serves when a planner smooths them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import Control
from thermogym.tasks.episode import Now
from thermogym.tasks.sensors import Reading

_LAG_TIME_CONSTANTS = 3.0


class Run(NamedTuple):
    """What one machine does in a step.

    Attributes:
        running: 1 if it runs, else 0.
        level: Its level if it runs.
        starts: 1 in the first step of a run.
        output_share: The share of its steady output that it gives, which is below 1 while it catches up.
    """

    running: Value
    level: Value
    starts: Value = 0.0
    output_share: Value = 1.0

    @property
    def mean_level(self) -> Value:
        return self.running * self.level


@dataclass(frozen=True)
class Machine:
    """One action of the environment. `Task.logged_machines` builds these from a model.

    Attributes:
        control: Its name and its running levels.
        on_steps: It runs for at least this many steps.
        off_steps: It rests for at least this many steps.
        drives: Each input of the equations that follows its level, with the factor.
        heats: The band that it raises, for the shared thermostat.
        cools: The band that it lowers.
        counts_starts: Whether its starts are counted and charged.
        stopped_by: A signal that stops it at once, in each step in which that is 1.
        start_lag_s: After a start or a rise in level, its output closes 95% of the gap in this time.
        unit: Of its level.
        always_shows_wait: Whether its time until it may switch is observed even where that is always 0.
    """

    control: Control
    on_steps: int = 0
    off_steps: int = 0
    drives: Mapping[str, float] = field(default_factory=dict)
    heats: str | None = None
    cools: str | None = None
    counts_starts: bool = True
    stopped_by: str | None = None
    start_lag_s: float = 0.0
    unit: str = "level"
    always_shows_wait: bool = False

    @property
    def name(self) -> str:
        return self.control.name

    @property
    def longest_wait(self) -> int:
        return max(self.on_steps, self.off_steps, 1) - 1

    @property
    def warmed_up(self) -> dict[str, float]:
        """Its state when it runs at full output, and is free to stop."""
        timers = {"running": 1.0, "wait": 0.0} if self.counts_starts or self.longest_wait else {}
        parts = timers | ({"reached": self.control.high} if self.start_lag_s else {})
        return {f"{self.name}_{part}": value for part, value in parts.items()}

    @property
    def state_names(self) -> tuple[str, ...]:
        return (*self.warmed_up, f"{self.name}_level")

    @property
    def level_reading(self) -> Reading:
        scale = 1.0 if self.unit == "level" else self.control.high
        return Reading(self.name, self.unit, 0.0, scale, "level in the last step; 0 is off")

    def wait_reading(self, step_s: float) -> Reading | None:
        steps = self.longest_wait + self.always_shows_wait
        return Reading(f"{self.name}_wait_s", "s", 0.0, steps * step_s, "time until it may switch") if steps else None

    def step(self, now: Now, state: Values, wanted: Value, level: Value, step_s: float) -> tuple[dict[str, Value], Run]:
        """Its next state, and what it really does when a controller wants it to run at this level."""
        xp, name, after = now.xp, self.name, {}
        allowed = 1 - xp.floor(now[self.stopped_by]) if self.stopped_by else 1.0
        running, starts, share = wanted * allowed, 0.0, 1.0
        if f"{name}_running" in self.warmed_up:
            running, starts, after[f"{name}_wait"] = self._kept_to_least_times(xp, state, wanted, allowed)
            after[f"{name}_running"] = running
        if self.start_lag_s:
            reached, share = ramp(xp, state[f"{name}_reached"], level, self.start_lag_s, step_s)
            after[f"{name}_reached"] = running * reached
        return after | {f"{name}_level": running * level}, Run(running, level, starts, share)

    def _kept_to_least_times(self, xp: Namespace, state: Values, wanted: Value, allowed: Value) -> tuple[Value, ...]:
        was_running, wait = state[f"{self.name}_running"], state[f"{self.name}_wait"] if self.longest_wait else 0.0
        locked = xp.timer(xp.minimum(wait, 1.0))
        running = (wanted + locked * (was_running - wanted)) * allowed
        started = xp.maximum(running - was_running, 0.0)
        stopped = started - (running - was_running)
        wait = (
            (wait - locked) * (1 - stopped) + started * max(self.on_steps - 1, 0) + stopped * max(self.off_steps - 1, 0)
        )
        return running, started, xp.timer(wait)


def ramp(xp: Namespace, reached: Value, level: Value, lag_s: float, step_s: float) -> tuple[Value, Value]:
    """How far a machine's output has caught up with its level after the step, and its mean share over the step.

    It follows a fall at once, so that easing off leaves nothing for free.

    >>> import numpy as np
    >>> [round(float(each), 2) for each in ramp(np, 0.0, 1.0, 180, 180)]
    [0.95, 0.68]
    """
    spans, behind = _LAG_TIME_CONSTANTS * step_s / lag_s, xp.maximum(level - reached, 0.0)
    return level - behind * math.exp(-spans), 1 + behind / level * (math.expm1(-spans) / spans)
