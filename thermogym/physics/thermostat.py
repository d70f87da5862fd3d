"""The thermostat that a log shows, as a model's `task["thermostat"]` records it."""

from collections.abc import Mapping
from typing import Any

from thermogym.physics.values import Namespace, Value, Values

SLOTS_A_DAY = 48
_MEMORIES = ("lagged_k", "was_running", "wait_s")


def memory_names(thermostat: Mapping[str, Any]) -> list[str]:
    """What it remembers between steps. Each is 0 at first."""
    return [f"{loop['control']}_{part}" for loop in thermostat["loops"] for part in _MEMORIES]


def step(
    xp: Namespace, thermostat: Mapping[str, Any], memory: Values, seen: Values, step_s: Value
) -> tuple[dict[str, Value], dict[str, Value]]:
    """Each control's mean level in the coming step, and the next memory.

    `seen` has the readings, each control's level in the last step, the `hour` at the middle of the coming step, and
    the share of it that is a `defrost`. That stops everything but a heater.
    """
    levels: dict[str, Value] = {}
    after: dict[str, Value] = {}
    for loop in thermostat["loops"]:
        name = loop["control"]
        level, own = _loop(xp, loop, [memory[f"{name}_{part}"] for part in _MEMORIES], seen, step_s)
        if loop["only_with"]:
            level = xp.where(levels[loop["only_with"]] > 0, level, 0.0)
        levels[name] = xp.where(loop["sign"] > 0, level, level * (1 - seen["defrost"]))
        after |= {f"{name}_{part}": value for part, value in zip(_MEMORIES, own, strict=True)}
    leader_runs = levels[thermostat["loops"][0]["control"]] > 0
    for each in thermostat["followers"]:
        levels[each["control"]] = xp.where(leader_runs, each["running"], each["resting"]) * (1 - seen["defrost"])
    return levels, after


def setpoint_at(xp: Namespace, loop: Mapping[str, Any], hour: Value) -> Value:
    return loop["setpoint_temp"] + xp.lookup(loop["schedule_k"], hour * (SLOTS_A_DAY / 24))


def _loop(
    xp: Namespace, loop: Mapping[str, Any], memory: list[Value], seen: Values, step_s: Value
) -> tuple[Value, tuple[Value, ...]]:
    """A switch with a dead band, and a level in proportion to the demand. `sign` is 1 for heating and −1 for cooling.

    The demand mixes the reading's distance from the set point with a lagged copy of that. A positive `lag_share` gives
    a delay, a slower probe or a modulating machine's integral action, and a negative one a probe that is quicker than
    the logged one. A machine that modulates keeps running until it is `margin_k` past its set point.
    """
    lagged_k, was_running, wait_s = memory
    short_k = loop["sign"] * (setpoint_at(xp, loop, seen["hour"]) - seen[loop["reading"]])
    lagged_k = short_k + (lagged_k - short_k) * xp.exp(-step_s / loop["lag_s"])
    demand_k = short_k + loop["lag_share"] * (lagged_k - short_k)

    running = xp.where(seen[loop["control"]] > 0, 1.0, 0.0)
    least_s = xp.where(running > 0, loop["min_on_s"], loop["min_off_s"])
    wait_s = xp.maximum(xp.where(xp.abs(running - was_running) > 0, least_s, wait_s) - step_s, 0.0)
    called = xp.where(demand_k + loop["margin_k"] > loop["deadband_k"] * (0.5 - running), 1.0, 0.0)
    level = xp.clip(loop["level"] + loop["gain_per_k"] * demand_k, *loop["range"])
    return xp.where(wait_s > 0, running, called) * level, (lagged_k, running, wait_s)


def in_words(thermostat: Mapping[str, Any]) -> list[str]:
    """A sentence on each control, and on the defrosts."""
    lines, leader = [], thermostat["loops"][0]["control"]
    for loop in thermostat["loops"]:
        temps = [f"{loop['setpoint_temp'] + shift_k:z.1f} °C" for shift_k in loop["schedule_k"]]
        changes = [f"{t} from {k // 2:02}:{k % 2 * 30:02}" for k, t in enumerate(temps) if t != temps[k - 1]]
        how = "modulates" if loop["gain_per_k"] else f"has a dead band of {loop['deadband_k']:.1f} K"
        gate = f", only while the {loop['only_with']} runs" if loop["only_with"] else ""
        if abs(loop["lag_share"]) > 0.4 and not loop["gain_per_k"]:
            how += f" at a probe that is {'slower' if loop['lag_share'] > 0 else 'quicker'} than the logged one,"
        lines.append(
            f"The {loop['control']} {how} and holds {loop['reading']} at {', '.join(changes or temps[:1])}{gate}."
        )
    for each in thermostat["followers"]:
        levels = f"{each['running']:.2g} while the {leader} runs, and {each['resting']:.2g} otherwise"
        steady = each["running"] == each["resting"]
        lines.append(f"The {each['control']} " + (f"stays at {each['running']:.2g}." if steady else f"is at {levels}."))
    if clock := thermostat["defrost"]:
        lines.append(f"It defrosts for {clock['duration_s'] / 60:.0f} min every {clock['period_s'] / 3600:.1f} h.")
    return lines
