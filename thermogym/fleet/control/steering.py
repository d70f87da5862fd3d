"""Members' thermostats as a coordinator steers them: by shifting each one's set points, within limits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thermogym.agents.rules.inside import as_array, plain
from thermogym.agents.rules.tuning import Knob
from thermogym.compiler.broadcasting import Compiled, stacked
from thermogym.envs import driver
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.group import Group
from thermogym.fleet.member import OWN_POWER, SIZE, memory_names
from thermogym.fleet.thermostat import respond
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.seeds import TRAINING
from thermogym.tasks import Now, Run
from thermogym.tasks.episode import Episode

PUSHES = np.linspace(-1, 1, 11) * abs(np.linspace(-1, 1, 11))
"""Those at which `powers_w` is estimated, from most power to least."""
_LIMITS = ("more_if_resting", "more_if_running", "less_if_resting", "less_if_running", "spare", "stored")
_SAMPLED_EPISODES = 64


def limit_knobs(fleet: Fleet) -> dict[str, Knob]:
    """How far each set point may move for more power and for less, how far it always does to have some cold or heat to
    spare, and how far it does ahead of a cap. All are in halves of its band."""
    roles = dict.fromkeys(role.removesuffix("_temp") for group in fleet.groups for role in group.plant.bands)
    limits = _LIMITS if fleet.grid.capped else _LIMITS[:-1]
    knobs = {"spare": Knob(0.0, 0.5, power=3), "stored": Knob(0.0, 2.0)}
    return {f"{role}_{limit}": knobs.get(limit, Knob(0.0, 2.0, power=2)) for role in roles for limit in limits}


def saving_sign(plant: Any) -> float:
    """The direction in which set points move for less power."""
    return 1.0 if plant.stored_heat.cooling_cop else -1.0


class Steering:
    """A `push` of 1 moves a member's set points to their limit for less power, and −1 to that for more.

    At 0 they are moved only by what is spare and by `storing`, which is from 0 to 1. Arrays are as in a `Run`, and a
    memory is a list with [value, copy, member] for each model.
    """

    def __init__(self, fleet: Fleet, knobs: Mapping[str, Value]) -> None:
        self._fleet, self._parts = fleet, [_Part(group) for group in fleet.groups]
        self.use(knobs)

    def use(self, knobs: Mapping[str, Value]) -> None:
        """Numbers, or arrays of [copy, 1]."""
        self._limits = [stacked([knobs.get(name, 0.0) for name in part.limit_names], None) for part in self._parts]

    def given(self, rows: np.ndarray, memory: Any, storing: Value) -> list[tuple[np.ndarray, ...]]:
        """What the two methods below take."""
        found: list[tuple[np.ndarray, ...]] = []
        for index, (part, limits) in enumerate(zip(self._parts, self._limits, strict=True)):
            own = rows[:, :, part.group.rows]
            recalled = own[part.memory_places].astype(float) if memory is None else memory[index]
            found.append((own[part.places].astype(float), recalled, limits, stacked([storing])))
        return found

    def powers_w(self, given: Sequence[tuple[np.ndarray, ...]]) -> np.ndarray:
        """Each member's expected power in the coming step, as [push, copy, member]."""
        return _joined([part.powers(*each)[0] for part, each in zip(self._parts, given, strict=True)])

    def actions(self, given: Sequence[tuple[np.ndarray, ...]], push: np.ndarray) -> tuple[np.ndarray, Any]:
        pairs = zip(self._parts, given, strict=True)
        commands, memory = zip(
            *(part.commands(*each, push[None, :, part.group.rows]) for part, each in pairs), strict=True
        )
        actions = _joined(commands)
        return actions[0].astype(int) if self._fleet.task.discrete else np.moveaxis(actions, 0, -1).astype(
            np.float32
        ), memory


class _Part:
    def __init__(self, group: Group) -> None:
        self.group, self._plant, names = group, group.plant, group.member.observation_names
        self.limit_names = [f"{role.removesuffix('_temp')}_{each}" for role in self._plant.bands for each in _LIMITS]
        self.places = [names.index(name) for name in (*self._plant.observation_names, OWN_POWER, SIZE)]
        self.memory_places = [names.index(name) for name in memory_names(group.thermostat)]
        self.powers, self.commands = Compiled(self._powers), Compiled(self._commands)

    def _seen(self, values: Any) -> dict[str, Value]:
        readings = [self.group.member.observations[place] for place in self.places]
        return {each.name: value * each.scale + each.centre for each, value in zip(readings, values, strict=True)}

    def _respond(self, xp: Namespace, seen: Values, memory: Any, limits: Any, storing: Value, push: Value) -> Any:
        plant, shifts = self._plant, {}
        main = [each for each in plant.machines if each.counts_starts] or plant.machines
        running = sum(seen[each.name] for each in main) > 0
        for role, (*ends, spare, stored) in zip(plant.bands, limits.reshape(-1, len(_LIMITS)), strict=True):
            usual, more, less = (
                -spare - storing * stored,
                xp.where(running, ends[1], ends[0]),
                xp.where(running, ends[3], ends[2]),
            )
            shift = usual + xp.maximum(push, 0.0) * (less - usual) + xp.minimum(push, 0.0) * more
            shifts[role] = saving_sign(plant) * shift
        return respond(xp, self.group.thermostat, seen, memory, shifts)

    def _commands(self, xp: Namespace, values: Any, memory: Any, limits: Any, storing: Any, push: Any) -> list[Any]:
        levels, after = self._respond(xp, self._seen(values), memory, limits, storing[0], push[0])
        pairs = [(each, as_array(xp, levels[each.name])) for each in self._plant.controls]
        if not self._plant.discrete:
            return [[plain(control.command(level)) for control, level in pairs], after]
        index = 0.0
        for control, level in pairs:
            index = index * len(control.levels) + plain(control.choice(level))
        return [[index], after]

    def _powers(self, xp: Namespace, values: Any, memory: Any, limits: Any, storing: Any) -> list[Any]:
        """Its last power, and what the model's mean machines would add to that."""
        plant, seen, curves = self._plant, self._seen(values), self._power_curves()

        def drawn_w(levels: Values) -> Value:
            pairs = zip(plant.controls, curves, strict=True)
            return sum(plain(np.interp(as_array(xp, levels[each.name]), each.levels, curve)) for each, curve in pairs)

        rest_w = seen[OWN_POWER] * plant.accounts.typical_power_w - drawn_w(seen)
        asked = (self._respond(xp, seen, memory, limits, storing[0], push)[0] for push in PUSHES.tolist())
        return [[seen[SIZE] * (rest_w + drawn_w(self._obeyed(xp, seen, levels))) for levels in asked]]

    def _obeyed(self, xp: Namespace, seen: Values, levels: Values) -> dict[str, Value]:
        """The levels at which the machines would run, with their least times."""
        plant, found = self._plant, {}
        stops = {each.stopped_by: seen.get(each.stopped_by, 0.0) for each in plant.machines if each.stopped_by}
        now = Now(plant, Episode(xp, {}, 0.0), 0.0, stops)
        for machine in plant.machines:
            name, level = machine.name, levels[machine.name]
            wait = xp.floor(seen.get(f"{name}_wait_s", 0.0) / plant.step_s + 0.5)
            state = machine.warmed_up | {f"{name}_running": xp.switch(seen[name]), f"{name}_wait": wait}
            running_level = xp.maximum(level, machine.control.low)
            found[name] = machine.step(now, state, xp.switch(level), running_level, plant.step_s)[1].mean_level
        return found

    def _power_curves(self) -> list[list[float]]:
        """For each machine, the mean power with that alone at each of its `levels`."""
        plant = self._plant
        episode = driver.begin(plant, np.array(TRAINING[:_SAMPLED_EPISODES], np.uint32), None)[0]
        state, idle = plant.start(NUMPY, episode), {each.name: Run(0.0, each.low) for each in plant.controls}

        def power_w(runs: dict[str, Run]) -> float:
            return float(np.mean(plant.advance(Now(plant, episode, 0.0), state, idle | runs)[1]["power_w"]))

        return [
            [power_w({each.name: Run(1.0, level)} if level else {}) for level in each.levels.tolist()]
            for each in plant.controls
        ]


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)
