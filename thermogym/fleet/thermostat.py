"""A member's own thermostat, with its set points shifted."""

from collections.abc import Sequence
from typing import Any

from thermogym.agents.rules.inside import as_array, plain
from thermogym.agents.rules.tuning import TunedRule
from thermogym.physics.values import Namespace, Value, Values


def half_widths_k(task: Any) -> dict[str, float]:
    """A shift of 1 moves each set point up by this much."""
    return {role: max((high - low) / 2, 0.25) for role, (low, high) in task.bands.items()}


def respond(
    xp: Namespace, rule: TunedRule, seen: Values, memory: Sequence[Value], shifts: Values
) -> tuple[dict[str, Value], list[Value]]:
    """Each machine's level, and the next memory. A rule that reads a lower temperature holds a higher one."""
    task = rule.task
    shifted = {**seen, **{role: seen[role] - shifts[role] * half_k for role, half_k in half_widths_k(task).items()}}
    shifted = {name: as_array(xp, value) for name, value in shifted.items()}
    levels, after = rule.respond(shifted, tuple(as_array(xp, each) for each in memory))
    found = {}
    for control in task.controls:
        level = as_array(xp, plain(levels.get(control.name, 0.0)))
        found[control.name] = plain(control.nearest(level) if task.discrete else level)
    return found, [plain(each) for each in after]
