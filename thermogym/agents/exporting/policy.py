"""One call of an exported policy: check the inputs, follow the machines, decide, and keep to the least times."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from thermogym.agents.exporting.graph import Graph
from thermogym.agents.network import Network, averaging, context_scale
from thermogym.compiler.tracing import Node, Stage
from thermogym.data.series import HOUR_S
from thermogym.physics.values import Value, Values
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.machines import Machine
from thermogym.tasks.sensors import OBSERVATION_LIMIT, Reading, Sensor

STATUSES = ("good", "beyond its range", "stuck", "not finite, or wild")
GOOD, BEYOND, STUCK, WILD = range(len(STATUSES))
# A reading that lies so many of its scales beyond its range is taken for a fault, and not for unusual conditions.
WILD_SCALES = 10.0


class Input(NamedTuple):
    """A reading, the range in which the agent is trusted, and the calls without a change after which it is stuck."""

    reading: Reading
    low: float
    high: float
    stuck_calls: int = 0

    @property
    def believed(self) -> tuple[float, float]:
        reach = WILD_SCALES * self.reading.scale
        return self.low - reach, self.high + reach


class Policy:
    """Making it traces the call into `graph`. A device makes the call at each of the plant's own steps.

    The machines' timers follow the levels at which they really ran, so they stay right while the device is in charge.
    """

    def __init__(self, agent: Network, ranges: Mapping[str, tuple[float, float]], stuck_hours: float) -> None:
        self.agent, self.task, self.graph = agent, agent.task, Graph()
        self._plant, self._xp = agent.task.plant, self.graph.xp
        self.gives_setpoints = self.task.settings.actions == "setpoint"
        self.memory: dict[str, Value] = {}
        self._recalled: dict[str, Value] = {}
        self._stops = self._stop_signals()
        self.inputs = self._declared_inputs(ranges, math.ceil(stuck_hours * HOUR_S / self._plant.step_s))
        self._trace()

    def _trace(self) -> None:
        xp, graph, plant = self._xp, self.graph, self._plant
        given = {name: graph.input(name) for name in self.inputs}
        statuses = {name: self._status(each, given[name]) for name, each in self.inputs.items()}
        seen = {name: self._usable(each, given[name], statuses[name]) for name, each in self.inputs.items()}
        now = Now(plant, Episode(xp, {}, 0.0), 0.0, self._stops | seen)
        states = {machine.name: self._followed(now, machine) for machine in plant.machines}
        for name, state in states.items():
            seen[f"{name}_wait_s"] = state.get(f"{name}_wait", 0.0) * plant.step_s

        sensors = [statuses[name] for name, each in self.inputs.items() if isinstance(each.reading, Sensor)]
        action = self._action(seen, sighted=reduce(xp.maximum, sensors, float(GOOD)) <= BEYOND)
        commands = self.task.commands(xp, action)
        for machine in plant.machines:
            asked = seen[machine.name]
            if not self.gives_setpoints:
                asked = self._level(now, machine, states[machine.name], commands[machine.name])
                graph.output(f"{machine.name}_level", asked)
            self.memory[f"{machine.name} level"] = asked
        for control in self.task.controls if self.gives_setpoints else ():
            setpoint = control.running_level(xp, commands[control.name])
            graph.output(control.name, xp.clip(setpoint, control.low, control.high))
        graph.output("hand_back", reduce(xp.maximum, statuses.values()) > GOOD, bool)
        graph.output("status", list(statuses.values()), np.int32)
        graph.output("action", *((action[0], np.int64) if self.task.discrete else (action,)))
        graph.input_table("memory", len(self.memory))
        graph.output("next_memory", list(self.memory.values()))

    def _stop_signals(self) -> dict[str, Value]:
        """What stops a machine, where the agent doesn't observe it. It is a number if it never varies."""
        xp, plant = self._xp, self._plant
        episode = Episode(xp, {name: xp.input(Stage.EPISODE) for name in plant.draws}, xp.input(Stage.EPISODE))
        names = [each.stopped_by for each in plant.machines if each.stopped_by not in (None, *plant.observation_names)]
        return Now(plant, episode, xp.input(Stage.TIME)).pick(*names)  # type: ignore[arg-type]

    def _declared_inputs(self, ranges: Mapping[str, tuple[float, float]], stuck_calls: int) -> dict[str, Input]:
        machines = self._plant.machines
        # A level or a stop has a known range, which holds whether or not the agent met it.
        known = {machine.name: (0.0, machine.control.high) for machine in machines}
        known |= {machine.stopped_by: (0.0, 1.0) for machine in machines if machine.stopped_by}
        waits = {f"{machine.name}_wait_s" for machine in machines}
        readings = [reading for reading in self.task.observations if reading.name not in waits]
        meaning = "share of the coming step in which this stops the machines"
        readings += [Reading(name, "share", 0, 1, meaning) for name, at in self._stops.items() if isinstance(at, Node)]
        found = {}
        for reading in readings:
            low, high = known.get(reading.name) or ranges[reading.name]
            slack = 0.05 * high * (reading.name in known)
            # Only noise makes sure that a working sensor's reading changes.
            watched = isinstance(reading, Sensor) and bool(reading.noise)
            found[reading.name] = Input(reading, low - slack, high + slack, stuck_calls * watched)
        return found

    def _recall(self, slot: str, low: float, high: float) -> Value:
        """What the last call left in `memory` under this name. A damaged entry does no lasting harm."""
        if slot not in self._recalled:
            stored = self.graph.column("memory", len(self.memory))
            usable = self._xp.where(abs(stored) <= np.finfo(np.float32).max.item(), stored, 0.0)
            self.memory[slot] = self._recalled[slot] = self._xp.clip(usable, low, high)
        return self._recalled[slot]

    def _status(self, each: Input, value: Node) -> Value:
        """Each comparison is false for NaN."""
        xp, name, (lowest, highest) = self._xp, each.reading.name, each.believed
        believed = (value >= lowest) & (value <= highest)
        status = xp.where((value >= each.low) & (value <= each.high), GOOD, BEYOND)
        if each.stuck_calls:
            last = self._recall(f"{name} last reading", lowest, highest)
            calls = self._recall(f"{name} calls unchanged", 0, each.stuck_calls)
            calls = xp.where(believed & (abs(value - last) > 0), 0.0, calls + 1)
            self.memory[f"{name} last reading"] = xp.where(believed, value, last)
            self.memory[f"{name} calls unchanged"] = xp.minimum(calls, each.stuck_calls)
            status = xp.where(calls >= each.stuck_calls, STUCK, status)
        return xp.where(believed, status, WILD)

    def _usable(self, each: Input, value: Node, status: Value) -> Value:
        """Within its range. For one that has failed, a machine's level is that asked for, and any other is typical."""
        name, fallback = each.reading.name, each.reading.centre
        if name in self._plant.action_names:
            fallback = self._recall(f"{name} level", 0, each.high)
        return self._xp.clip(self._xp.where(status > BEYOND, fallback, value), each.low, each.high)

    def _followed(self, now: Now, machine: Machine) -> dict[str, Value]:
        """A machine's state after the last step, given its level in that. The device may have ignored a least time."""
        xp, name, level = self._xp, machine.name, now[machine.name]
        ran = xp.switch(level - machine.control.low / 2)
        if not machine.longest_wait:
            return machine.warmed_up | {f"{name}_running": ran}
        was_running = xp.switch(self._recall(f"{name} running", 0, 1) - 0.5)
        wait = xp.floor(self._recall(f"{name} wait", 0, machine.longest_wait))
        if not machine.control.low:
            # Its level doesn't show that it had to run on, at its lowest.
            stopped = self._recall(f"{name} stopped", 0, 1)
            self.memory[f"{name} stopped"] = xp.floor(self._stop(now, machine))
            ran = xp.maximum(ran, was_running * xp.minimum(wait, 1.0) * (1 - stopped))
        before = {f"{name}_running": was_running, f"{name}_wait": wait * (1 - abs(ran - was_running))}
        free = replace(machine, stopped_by=None)
        after, _ = free.step(now, machine.warmed_up | before, ran, machine.control.high, self._plant.step_s)
        self.memory |= {f"{name} running": after[f"{name}_running"], f"{name} wait": after[f"{name}_wait"]}
        return after

    def _stop(self, now: Now, machine: Machine) -> Value:
        return self._xp.clip(now[machine.stopped_by], 0.0, 1.0) if machine.stopped_by else 0.0

    def _action(self, seen: Values, sighted: Value) -> list[Value]:
        """A decision lasts `repeats` calls. Without its sensors the agent rests, and starts anew once they return."""
        xp, task = self._xp, self.task
        started = self._recall("started", 0, 1) > 0.5
        calls = xp.floor(self._recall("calls since the decision", 0, task.repeats - 1)) if task.repeats > 1 else 0.0
        goes_on = started & task.within_decision(xp, calls) if task.repeats > 1 else False
        action, self.memory["started"] = self._decided(seen, started, goes_on), sighted
        if task.repeats > 1:
            self.memory["calls since the decision"] = xp.where(calls + 1 < task.repeats, calls + 1, 0.0)
            for index, new in enumerate(action):
                held = self._recall(
                    slot := f"held action {index}", *(0, task.action_count - 1) if task.discrete else (-1, 1)
                )
                action[index] = self.memory[slot] = xp.where(goes_on, held, new)
        at_rest = np.atleast_1d(task.action({})).tolist()
        return [xp.where(sighted, each, rest) for each, rest in zip(action, at_rest, strict=True)]

    def _decided(self, seen: Values, started: Value, goes_on: Value) -> list[Value]:
        """What `Network.act` gives."""
        xp, agent, task = self._xp, self.agent, self.task
        scaled = zip(task.observations, *context_scale(task, agent.trained_for[0]), strict=True)
        values = [(seen[r.name] - r.centre) / r.scale * factor + offset for r, factor, offset in scaled]
        for (name, time_s), column, rate in zip(agent.averages, *averaging(task, agent.averages), strict=True):
            before = self._recall(slot := f"{name} averaged over {time_s:g} s", -OBSERVATION_LIMIT, OBSERVATION_LIMIT)
            values.append(xp.where(started, before + (values[column] - before) * rate, values[column]))
            self.memory[slot] = xp.where(goes_on, before, values[-1])
        table = self.graph.perceptron(values, agent.layers, agent.activation)
        if agent.output == "choice":
            index = self.graph.largest(table)
            return [index] if task.discrete else list(map(task.decoded(xp, index).get, task.action_names))
        squashed = {"clip": lambda value: xp.clip(value, -1.0, 1.0), "tanh": xp.tanh}[agent.output]
        return [squashed(self.graph.column(table, index)) for index in range(len(task.controls))]

    def _level(self, now: Now, machine: Machine, state: Values, command: Value) -> Value:
        xp, control = self._xp, machine.control
        wanted, level = (
            control.wanted(xp, command),
            xp.clip(control.running_level(xp, command), control.low, control.high),
        )
        stops = {machine.stopped_by: self._stop(now, machine)} if machine.stopped_by else {}
        _, run = machine.step(Now(self._plant, now.episode, 0.0, stops), state, wanted, level, self._plant.step_s)
        return run.mean_level
