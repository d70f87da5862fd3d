"""One model's plant as a member of a fleet."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thermogym.agents.rules.inside import as_array, plain
from thermogym.agents.rules.tuning import TunedRule
from thermogym.fleet.thermostat import respond
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import Control
from thermogym.tasks.episode import BAND_SHIFT, SITE_KEY, Episode, Now
from thermogym.tasks.interface import Interface, State
from thermogym.tasks.sensors import Reading, Sensor

SIZE, OWN_POWER, SIGNAL, LAST_POWER = "size", "own_power", "signal", "last_power_w"
ADDED_UP = ("power_w", "violation_kh")
"""A step's first quantities, which a fleet sums."""


def memory_names(thermostat: TunedRule) -> list[str]:
    return [f"thermostat_memory_{index}" for index in range(thermostat.memory_size)]


def own_readings(thermostat: TunedRule, broadcast: bool) -> list[Reading]:
    """What a member observes beyond its plant's observations, but for the grid."""
    power = Reading(OWN_POWER, "share", 1.0, 1.0, "its power in the last step, over the model's typical power")
    if broadcast:
        return [power, Reading(SIGNAL, "", 0.0, 1.0, "the last action")]
    memory = [Reading(name, "", 0.0, 1.0, "its thermostat's state at the start") for name in memory_names(thermostat)]
    return [power, Reading(SIZE, "share", 1.0, 1.0, "its size, over the model's"), *memory]


class Member(Interface):
    """Its `draws` add a size, a shift of its bands and the site's key to the plant's, and then the `carried` states.

    A plant whose heat capacities, flows and power are all `size` times the model's has the model's temperatures, so
    only what it uses is scaled. Its thermometers read less the shift, so that one rule serves every member. With
    `broadcast`, its only action shifts its own thermostat. It observes 0 for whatever only other members have.
    """

    def __init__(
        self, thermostat: TunedRule, broadcast: bool, readings: Sequence[Reading] = (), carried: Sequence[str] = ()
    ) -> None:
        self.plant, self.own_thermostat, self.broadcast, self.carried = thermostat.task, thermostat, broadcast, carried
        self.observations, self.observation_names = tuple(readings), tuple(each.name for each in readings)
        self.controls = (Control(SIGNAL, -1.0, 1.0),) if broadcast else self.plant.controls
        self.action_names = tuple(control.name for control in self.controls)
        self.discrete = self.plant.discrete and not broadcast
        self._meter = self.plant.accounts.meter.start()
        further = [SIZE, BAND_SHIFT, SITE_KEY, *map(_at_start, carried)]
        self.draws = self.plant.draws | dict.fromkeys(further, np.zeros(self.plant.model.draw_count))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "plant":
            raise AttributeError(name)
        return getattr(self.plant, name)

    def start(self, xp: Namespace, episode: Episode, temps: Values | None = None) -> State:
        state = self.plant.start(xp, episode, temps)
        state |= dict.fromkeys([*memory_names(self.own_thermostat), LAST_POWER, *[SIGNAL] * self.broadcast], 0.0)
        state |= {name: episode.params[_at_start(name)] for name in self.carried}
        state |= {f"idle_{name}": state[name] for name in self.plant.stored_heat.idle_states}
        return self._unmetered(state | self.plant.faulty_readings(Now(self.plant, episode, 0.0), state))

    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> State:
        known = {**state, **self._sensed(xp, episode, state, step), SIZE: episode.params[SIZE]}
        known[OWN_POWER] = state[LAST_POWER] / self.plant.accounts.typical_power_w
        return {each.name: known.get(each.name, each.centre) for each in self.observations}

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[State, Value, State]:
        own: State = {}
        if self.broadcast:
            signal, names = xp.clip(commands[SIGNAL], -1.0, 1.0), memory_names(self.own_thermostat)
            seen = self._sensed(xp, episode, state, step)
            shifts = dict.fromkeys(self.plant.bands, signal)
            levels, memory = respond(xp, self.own_thermostat, seen, [state[name] for name in names], shifts)
            commands = {each.name: plain(each.command(as_array(xp, levels[each.name]))) for each in self.plant.controls}
            own = dict(zip(names, memory, strict=True)) | {SIGNAL: signal}
        after, reward, quantities = self.plant.step(xp, episode, {**state, **self._meter}, step, commands)
        edges = [f"{role}_{end}" for role in self.plant.bands for end in ("low", "high")]
        wanted = (*ADDED_UP, *self.plant.violations, *self.plant.bands, *edges, *self.plant.action_names)
        shown = {name: quantities[name] for name in wanted if name in quantities}
        shown["power_w"] = shown["power_w"] * episode.params[SIZE]
        return self._unmetered(after | own) | {LAST_POWER: quantities["power_w"]}, reward, shown

    def kpis(self, state: Values) -> State:
        """For a size of 1."""
        return {name: value for name, value in self.plant.kpis({**state, **self._meter}).items() if name != "peak_kw"}

    def _unmetered(self, state: State) -> State:
        """Only the fleet's peak counts, and every value that a step leaves out makes it quicker."""
        return {name: value for name, value in state.items() if name not in self._meter}

    def _sensed(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> State:
        seen = self.plant.observe(xp, episode, state, step)
        thermometers = [each.name for each in self.plant.sensors if isinstance(each, Sensor) and each.unit == "°C"]
        return seen | {name: seen[name] - episode.params[BAND_SHIFT] for name in thermometers}


def _at_start(name: str) -> str:
    return f"start {name}"
