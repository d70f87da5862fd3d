"""How equipment protects itself, the same under every controller.

Switches are numbers, 0 or 1, combined by arithmetic, so the same code serves when a planner smooths them.
"""

from dataclasses import dataclass
from typing import Any

from thermogym.envs.settings import interval, merged
from thermogym.envs.specs import Control
from thermogym.envs.task import Episode
from thermogym.physics.values import Namespace, Value, Values


def logged_controls(logged: list[dict[str, Any]], ranges: dict[str, Any]) -> tuple[Control, ...]:
    """Levels may be narrowed, but not widened: the log says nothing about others."""
    known = {control["name"]: control["range"] for control in logged}
    given = merged("ranges", ranges, known)
    return tuple(Control(name, *interval(f"The range of {name}", given[name], *known[name])) for name in known)


@dataclass(frozen=True)
class MinimumTimes:
    """Keeps one machine on, or off, for at least this many steps. Its state is `NAME_running` and `NAME_wait`."""

    name: str
    on_steps: int
    off_steps: int

    @property
    def longest_wait(self) -> int:
        return max(self.on_steps, self.off_steps, 1) - 1

    def start(self) -> dict[str, Value]:
        return {f"{self.name}_running": 0.0, f"{self.name}_wait": 0.0}

    def step(self, xp: Namespace, state: Values, wanted: Value, allowed: Value = 1.0) -> tuple[dict[str, Value], Value]:
        """Return the next state, and 1 if the machine started. Where it isn't `allowed` to run, it stops at once."""
        was_running, wait = state[f"{self.name}_running"], state[f"{self.name}_wait"] if self.longest_wait else 0.0
        locked = xp.timer(xp.minimum(wait, 1.0))
        running = (wanted + locked * (was_running - wanted)) * allowed
        started = xp.maximum(running - was_running, 0.0)
        stopped = started - (running - was_running)
        wait = (
            (wait - locked) * (1 - stopped) + started * max(self.on_steps - 1, 0) + stopped * max(self.off_steps - 1, 0)
        )
        return {f"{self.name}_running": running, f"{self.name}_wait": xp.timer(wait)}, started


@dataclass(frozen=True)
class Defrost:
    """A timed defrost, at a random phase in each episode."""

    period_steps: int
    duration_steps: int

    def phase(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        """Steps since the last defrost began. The half step keeps float32 division off the boundary."""
        count = step + episode.integer("defrost phase", self.period_steps)
        return count - self.period_steps * xp.floor((count + 0.5) / self.period_steps)

    def active(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        return xp.where(self.phase(xp, episode, step) < self.duration_steps, 1.0, 0.0)

    def steps_until_next(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        return self.period_steps - self.phase(xp, episode, step)
