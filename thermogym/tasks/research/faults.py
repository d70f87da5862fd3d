"""Sensors and machines that go wrong, as the keyword `faults` says."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

from thermogym.data.series import DAY_S, HOUR_S
from thermogym.errors import InputError, require_known
from thermogym.physics.values import Value, Values
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.keywords import span
from thermogym.tasks.machines import Machine

# Each kind, with its lowest and highest size.
SENSOR_FAULTS = {"bias": (), "drift": (), "noise": (0,), "stuck": (), "dropout": (0, 1)}
MACHINE_FAULTS = {"delay": (0,), "stuck": (0,), "capacity": (0, 1)}
MOST_DELAY_STEPS = 120
# Settlement at a dead machine's COP would be infinite.
_LEAST_SETTLING_CAPACITY = 0.05
SIZE_CHOICES = 1024
_HEATERS_DRIVE = ({"heater"}, {"heating"})


@dataclass(frozen=True)
class Fault:
    """`ends` are those of its size, or None where it is stuck as it was. `steps` are those between which it starts."""

    name: str
    kind: str
    ends: tuple[float, float] | None
    steps: tuple[int, int]
    start_stream: str

    def size(self, episode: Episode) -> Value:
        low, high = self.ends or (0.0, 0.0)
        return low + (high - low) / (SIZE_CHOICES - 1) * episode.integer(self.name, SIZE_CHOICES if high > low else 1)

    def age_steps(self, now: Now) -> Value:
        """Negative before it starts."""
        first, last = self.steps
        return now.step - (first + now.episode.integer(self.start_stream, last - first + 1))

    def chosen(self, now: Now, faulty: Value, healthy: Value) -> Value:
        return now.xp.where(self.age_steps(now) > -0.5, faulty, healthy) if self.steps[1] else faulty


class Faults:
    """`sensors` stands for each sensor that has a band, and `machines` for each machine whose starts count."""

    def __init__(self, task: Any) -> None:
        self._task, given = task, task.settings.faults
        if not isinstance(given, Mapping):
            raise InputError(f"faults must be a dict, as in {{'sensors': {{'bias': 1.0}}}}, not {given!r:.60}.")
        machines = {machine.name: machine for machine in task.machines}
        readings = [reading.name for reading in (*task.sensors, *task.further_observations)]
        self._main = [name for name, machine in machines.items() if machine.counts_starts] or list(machines)
        groups = {"sensors": [name for name in readings if name in task.bands], "machines": self._main}
        require_known("sensor or machine", *given, among=[*readings, *machines, *groups])
        self.of_sensors: dict[str, list[Fault]] = {}
        self.of_machines: dict[str, list[Fault]] = {}
        for group, entries in given.items():
            for target in groups.get(group, [group]):
                faults = (self.of_machines if target in machines else self.of_sensors).setdefault(target, [])
                for entry in entries if isinstance(entries, list | tuple) else [entries]:
                    faults += list(self._read(target, entry, len(faults), machines.get(target)))
        self.weakens = any(fault.kind == "capacity" for faults in self.of_machines.values() for fault in faults)

    def _read(self, target: str, entry: Any, earlier: int, machine: Machine | None) -> Iterator[Fault]:
        task, kinds = self._task, MACHINE_FAULTS if machine else SENSOR_FAULTS
        if not isinstance(entry, Mapping):
            raise InputError(
                f"The faults of {target} must be a dict with any of {', '.join(kinds)}, not {entry!r:.60}."
            )
        require_known(f"fault of {target}", *entry, among=[*kinds, "start_h"])
        if list(entry) == ["start_h"]:
            raise InputError(f"The start_h of {target} has no fault. Put one beside it, in the same dict.")
        if isinstance(start_h := entry.get("start_h", 0.0), str) and start_h == "random":
            steps = 0, task.episode_steps - 1
        else:
            first_h, last_h = span(f"start_h of {target}'s faults, unless 'random',", start_h, 0, 1e6)
            steps = task.clock.whole_steps(first_h * HOUR_S), task.clock.whole_steps(last_h * HOUR_S)
        if steps[0] >= task.episode_steps:
            raise InputError(
                f"start_h of {target}'s faults counts from an episode's start, and {start_h} is past its end."
            )
        for kind in (kind for kind in kinds if kind in entry and not (kind == "stuck" and entry[kind] is False)):
            label, as_it_was = f"{kind} of {target}", kind == "stuck" and entry[kind] is True
            ends = None if as_it_was else span(label, entry[kind], *kinds[kind])
            if ends and kind == "delay" and ends[1] > MOST_DELAY_STEPS * task.step_s:
                raise InputError(f"{label} is in seconds, and at most {MOST_DELAY_STEPS * task.step_s:g}.")
            if ends and machine and kind == "stuck" and any(ends):
                span(f"{label}, unless 0 or true,", entry[kind], machine.control.low, machine.control.high)
            yield Fault(f"{target} {kind} {earlier}", kind, ends, steps, f"{target} fault start {earlier}")

    def machines_at_start(self) -> dict[str, Value]:
        faults = (fault for faults in self.of_machines.values() for fault in faults)
        return {name: 0.0 for fault in faults for name in self._memories(fault)}

    def sensed(self, now: Now, healthy: Values, last: Values | None = None) -> dict[str, Value]:
        """Each faulty sensor's state `NAME_reading`. As an episode starts, there is no `last` state to hold."""
        xp, found = now.xp, {}
        for name, faults in self.of_sensors.items():
            reading = healthy[name]
            # A reading that is held stays as it was, whatever else is wrong with the sensor.
            for fault in sorted(faults, key=lambda fault: list(SENSOR_FAULTS).index(fault.kind)):
                size, held = fault.size(now.episode), last[f"{name}_reading"] if last else reading
                match fault.kind:
                    case "bias":
                        faulty = reading + size
                    case "drift":
                        faulty = reading + size * (self._task.step_s / DAY_S) * fault.age_steps(now)
                    case "noise":
                        faulty = reading + size * now.episode.normal(f"{fault.name} values", now.step)
                    case "stuck":
                        faulty = size if fault.ends else held
                    case _:
                        faulty = xp.where(now.episode.uniform(f"{fault.name} losses", now.step) < size, held, reading)
                reading = fault.chosen(now, faulty, reading)
            found[f"{name}_reading"] = reading
        return found

    def obeyed(
        self, now: Now, machine: Machine, state: Values, wanted: Value, level: Value
    ) -> tuple[dict[str, Value], Value, Value]:
        """What its faults remember, and whether the machine tries to run, and at which level."""
        xp, after = now.xp, dict[str, Value]()
        for fault in sorted(self.of_machines.get(machine.name, ()), key=lambda fault: fault.kind):
            names = self._memories(fault)
            if fault.kind == "delay":
                queue = [wanted * level, *(state[name] for name in names)]
                after |= dict(zip(names, queue, strict=False))
                delay_steps, late = fault.size(now.episode) / self._task.step_s, queue[0]
                for waited, older in enumerate(queue[1:]):
                    late = xp.where(delay_steps > waited + 1e-9, older, late)
            elif fault.kind == "stuck":
                late = fault.size(now.episode)
                if names:
                    begun = fault.age_steps(now) > 0.5
                    late = after[names[0]] = xp.where(begun, state[names[0]], state[f"{machine.name}_level"])
            else:
                continue
            low = max(machine.control.low, machine.control.high * 1e-9)
            # In proportion below `low`, where only a planner's smoothed levels lie.
            wanted, level = (
                fault.chosen(now, xp.minimum(late / low, 1.0), wanted),
                fault.chosen(now, xp.maximum(late, low), level),
            )
        return after, wanted, level

    def capacity(self, now: Now, machine: str) -> Value:
        """The share of its heating or cooling that it still gives."""
        share: Value = 1.0
        for fault in self.of_machines.get(machine, ()):
            if fault.kind == "capacity":
                share = share * fault.chosen(now, fault.size(now.episode), 1.0)
        return share

    def settling_shares(self, now: Now) -> list[Value]:
        """The capacities of the best cooler and the best heater as the episode ends, when stored heat is settled."""
        if not self.weakens:
            return []
        last = Now(self._task, now.episode, self._task.episode_steps - 1.0)
        heaters = [each.name for each in self._task.machines if each.heats or {*each.drives} in _HEATERS_DRIVE]
        coolers = [name for name in self._main if name not in heaters]
        shares = ([self.capacity(last, name) for name in names or self._main] for names in (coolers, heaters))
        return [reduce(now.xp.maximum, each, _LEAST_SETTLING_CAPACITY) for each in shares]

    def _memories(self, fault: Fault) -> list[str]:
        stem = fault.name.replace(" ", "_")
        if fault.kind == "delay" and fault.ends:
            return [f"{stem}_{age + 1}_ago" for age in range(self._task.clock.whole_steps(fault.ends[1]))]
        return [f"{stem}_level"] * (fault.ends is None)
