"""What `reset`'s options ask for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thermogym.errors import InputError
from thermogym.tasks.keywords import merged, number
from thermogym.tasks.research.parameters import KEYWORDS, Changes, by_name
from thermogym.tasks.task import Task
from thermogym.tasks.timing.clock import MovedHour

UNPINNED = -1
STARTS = ("start_day", "start_hour")
COLDEST_TEMP, HOTTEST_TEMP = -100, 100


class Options(NamedTuple):
    """`draws` has `UNPINNED`, and `temps` NaN, for an environment that is left as it is. `start` has keywords."""

    draws: np.ndarray | None
    changes: Changes
    temps: dict[str, np.ndarray]
    start: tuple[tuple[str, Any], ...]


def read_options(task: Task, options: Any, count: int) -> Options:
    """For `count` environments, each of which may have its own entry in a list."""
    if options is None or options == {}:
        return Options(None, task.parameters.changes, {}, ())
    # Minari's DataCollector passes its own option on.
    ours = {k: v for k, v in options.items() if k != "minari_autoseed"} if isinstance(options, Mapping) else options
    given = merged("options", ours, dict.fromkeys(("draw", *KEYWORDS, "state", *STARTS)))
    temps = {name: _temps(name, value, count) for name, value in by_name("state", given["state"], count).items()}
    changes = task.parameters.changed_by(given, count)
    return Options(_draws(task, given["draw"], count), changes, temps, _start(task, given))


def _start(task: Task, given: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    start = {name: value for name in STARTS if (value := _shared(name, given[name])) is not None}
    usual = task.settings
    if (
        task.clock.days.held_out
        and "start_hour" in start
        and start.get("start_day", usual.start_day) == usual.start_day
    ):
        start["start_hour"] = MovedHour(start["start_hour"], usual.start_hour)
    return tuple(start.items())


def _draws(task: Task, draw: Any, count: int) -> np.ndarray | None:
    if draw is None:
        return None
    if isinstance(draw, list | tuple):
        pinned = [each is not None for each in draw]
        draws = np.full(len(draw), UNPINNED)
        if any(pinned):
            chosen = task.checked_draw([each for each in draw if each is not None])
            if chosen.ndim > 1:
                raise InputError(f"An environment has one draw, not {draw!r:.60}.")
            draws[pinned] = chosen
    else:
        draws = task.checked_draw(draw)
    if draws.shape not in ((), (count,)):
        raise InputError(f"Give one draw, or one for each of the {count} environments, not shape {draws.shape}.")
    return np.broadcast_to(draws, count).astype(int)


def _temps(name: str, given: Any, count: int) -> np.ndarray:
    values = given.tolist() if isinstance(given, np.ndarray) else given
    values = values if isinstance(values, list | tuple) else [values] * count
    if len(values) != count:
        raise InputError(f"Give one {name}, or one for each of the {count} environments, not {len(values)}.")
    return np.array([np.nan if each is None else number(name, each, COLDEST_TEMP, HOTTEST_TEMP) for each in values])


def _shared(name: str, given: Any) -> Any:
    values = given if isinstance(given, list) and given else [given]
    if any(not isinstance(each, str | int | float | np.number | None) or each != values[0] for each in values):
        raise InputError(f"A batch shares one clock, so {name} must be one number or 'random', not {given!r:.60}.")
    return values[0]
