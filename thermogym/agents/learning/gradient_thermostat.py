"""A slope through the thermostat inside a plant, whose switches and stages have none of their own."""

from typing import Any, NamedTuple

from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import Control
from thermogym.tasks.episode import Episode

# The thermostat is asked what it would do this share of a set point's range higher, and lower. At 0.1, the
# loop that the gradient sees is unstable where one step moves the air by several kelvin.
PROBE_SHARE = 0.25


class _Order(NamedTuple):
    wanted: Value
    level: Value


class _Obedient:
    """A control that also takes an `_Order`, since a command's own slope vanishes away from its threshold."""

    def __init__(self, control: Control) -> None:
        self._control, self.name, self.low, self.high = control, control.name, control.low, control.high

    def wanted(self, xp: Namespace, order: Value) -> Value:
        return order.wanted if isinstance(order, _Order) else self._control.wanted(xp, order)

    def running_level(self, xp: Namespace, order: Value) -> Value:
        return order.level if isinstance(order, _Order) else self._control.running_level(xp, order)


class _Sloped:
    """It switches exactly as the thermostat does, whatever rule that is. Each machine's slope is a secant, in the set
    point's distance from its reading, so the gradient also knows that the thermostat answers a change in temperature.
    """

    def __init__(self, task: Any) -> None:
        self._task, self._thermostat, self.memory_names = task, task.thermostat, task.thermostat.memory_names

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, setpoints: Values
    ) -> tuple[dict[str, _Order], dict[str, Value]]:
        controls, seen = self._task.plant.controls, self._task.observe(xp, episode, state, step)

        def answer(changes: Values) -> tuple[dict[str, _Order], Values]:
            commands, memory = self._thermostat.step(xp, episode, state, step, {**setpoints, **changes})
            parts = {c.name: (c.wanted(xp, commands[c.name]), c.running_level(xp, commands[c.name])) for c in controls}
            # `timer` is the mark that stops a gradient.
            return {name: _Order(*map(xp.timer, each)) for name, each in parts.items()}, memory

        exact, memory = answer({})
        orders = dict(exact)
        for setpoint in self._task.controls:
            temp, probe_k = setpoints[setpoint.name], PROBE_SHARE * (setpoint.high - setpoint.low)
            lower, higher = (answer({setpoint.name: temp + shift_k})[0] for shift_k in (-probe_k, probe_k))
            share = (temp - seen[setpoint.role]) / (2 * probe_k)
            zero = share - xp.timer(share)
            for control in controls:
                below, above, (wanted, level) = lower[control.name], higher[control.name], orders[control.name]
                rise = (above.wanted * above.level - below.wanted * below.level) * zero
                modulates = above.wanted * below.wanted
                by_switching = (1 - modulates) * rise / xp.maximum(exact[control.name].level, 0.01 * control.high)
                orders[control.name] = _Order(wanted + by_switching, level + modulates * rise)
        return orders, {name: xp.timer(value) for name, value in memory.items()}


def give_slope(copy: Any, task: Any) -> None:
    """Change a `copy` of a task with set points, which nothing else may use."""
    copy.thermostat, copy.plant.controls = _Sloped(task), tuple(map(_Obedient, task.plant.controls))
