"""An episode that starts from given temperatures."""

from collections.abc import Iterable
from typing import Any

from thermogym.errors import require_known
from thermogym.physics.values import Namespace, Value, Values


def states_set_by(task: Any, names: Iterable[str], states: Iterable[str]) -> dict[str, list[str]]:
    """A sensor's name also sets the other parts of its zone, so `ZONE_temp` sets `ZONE_contents_temp`."""
    temps, read = [name for name in states if name.endswith("_temp")], getattr(task.equations, "sensors", {})
    found = {name: [name] for name in temps}
    for role in {**read, **task.bands}:
        zone = [name for name in temps if name.startswith(role.removesuffix("temp")) or name == read.get(role)]
        found |= {role: zone} if zone else {}
    require_known("temperature to start from", *names, among=found)
    # A part that is named itself comes last, and so wins.
    return {name: found[name] for name in sorted(names, key=lambda name: -len(found[name]))}


def started_from(task: Any, xp: Namespace, usual: Values, given: Values) -> dict[str, Value]:
    """NaN leaves an environment's temperature as it was."""
    state = dict(usual)
    for name, parts in states_set_by(task, given, usual).items():
        state |= {part: xp.where(xp.isnan(given[name]), state[part], given[name]) for part in parts}
    return state
