"""How equipment protects itself, the same under every controller.

Switches are numbers, 0 or 1, combined by arithmetic, so the same code serves when a planner smooths them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.clock import Clock
from thermogym.tasks.controls import Control, Reading
from thermogym.tasks.keywords import interval, merged, number
from thermogym.tasks.task import Episode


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
    counts_starts: bool = True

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


def minimum_times(
    clock: Clock, logged: Mapping[str, Mapping[str, float]], settings: Any, main: Sequence[str]
) -> list[MinimumTimes]:
    """`logged` has each machine's `min_on_s` and `min_off_s`. The keywords of those names replace them: a dict for the
    machines that it names, and a number for the `main` ones, whose starts are counted."""
    steps = []
    for keyword in ("min_on_s", "min_off_s"):
        given = getattr(settings, keyword)
        given = {} if given is None else given if isinstance(given, Mapping) else dict.fromkeys(main, given)
        times_s = merged(keyword, given, {name: times[keyword] for name, times in logged.items()})
        steps.append([clock.whole_steps(number(keyword, time_s, 0)) for time_s in times_s.values()])
    return [MinimumTimes(name, on, off, name in main) for name, on, off in zip(logged, *steps, strict=True)]


def wait_readings(machines: Sequence[MinimumTimes], step_s: float) -> list[Reading]:
    return [
        Reading(f"{machine.name}_wait_s", "s", 0.0, machine.longest_wait * step_s, "time until it may switch")
        for machine in machines
        if machine.longest_wait
    ]


@dataclass(frozen=True)
class Defrost:
    """A timed defrost, at a random phase in each episode. It may end part of the way through a step."""

    period_steps: int
    duration_steps: float

    def phase(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        """Steps since the last defrost began. The half step keeps float32 division off the boundary."""
        count = step + episode.integer("defrost phase", self.period_steps)
        return count - self.period_steps * xp.floor((count + 0.5) / self.period_steps)

    def active(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        """The share of the step that is a defrost."""
        return xp.clip(self.duration_steps - self.phase(xp, episode, step), 0.0, 1.0)

    def steps_until_next(self, xp: Namespace, episode: Episode, step: Value) -> Value:
        return self.period_steps - self.phase(xp, episode, step)
