"""Random arrivals, such as doors that open. They depend on the seed alone."""

from typing import Any

import numpy as np

from thermogym.data.series import Series
from thermogym.data.usage import KITCHEN_HOURS, events_per_s
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.clock import Clock, at
from thermogym.tasks.keywords import merged, number
from thermogym.tasks.task import Episode

NO_DOORS = {"per_day": 0.0, "open_s": 15.0, "hourly_share": KITCHEN_HOURS}


class Events:
    """Random arrivals, at most one a step. Where more are due, one larger event stands for them."""

    def __init__(self, stream: str, clock: Clock, per_s: Series, size: float) -> None:
        self._stream, self._size, self._due = stream, size, clock.table(per_s) * clock.step_s

    def amount(self, xp: Namespace, episode: Episode, step: Value, tick: Value) -> Value:
        if not self._due.any():
            return 0.0
        due = at(xp, self._due, tick)
        return xp.where(episode.uniform(self._stream, step) < due, xp.maximum(due, 1.0) * self._size, 0.0)


def door_events(clock: Clock, doors: dict[str, Any], extra_per_day: float) -> Events:
    """Each amount is the share of the step for which the door stands open."""
    doors = merged("doors", doors, NO_DOORS)
    per_day = number("doors per_day", doors["per_day"], 0) + number("extra_doors_per_day", extra_per_day, 0)
    open_s = number("doors open_s", doors["open_s"], 0)
    if np.array(doors["hourly_share"], object).shape != (24,):
        raise InputError("doors hourly_share must have 24 numbers, one for each hour from midnight.")
    shares = [number("doors hourly_share", share, 0) for share in doors["hourly_share"]]
    if not sum(shares):
        raise InputError("doors hourly_share can't be all zero. For no openings, pass doors=None.")
    if per_day * open_s * max(shares) / sum(shares) > 3600 * (1 + 1e-9):
        raise InputError(f"{per_day:g} openings a day of {open_s:g} s each don't fit into the busiest hour.")
    # An opening longer than a step is spread over several, so the door is open as long in all.
    pieces = max(open_s / clock.step_s, 1.0)
    return Events("door", clock, events_per_s(per_day * pieces, shares), open_s / pieces / clock.step_s)
