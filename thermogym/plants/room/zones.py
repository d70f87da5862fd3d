"""The two kinds of room behind one task: layered walls, and a network that was fitted to a log."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from thermogym.data.outdoors.generator import Climate
from thermogym.data.outdoors.weather import Weather
from thermogym.data.series import DAY_S
from thermogym.model import Model
from thermogym.physics import moist_air
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.room.exposure import exposure, sunlit_faces
from thermogym.plants.room.physics.conditioner import best_cop
from thermogym.plants.room.physics.fitted import FittedRoom
from thermogym.plants.room.physics.layered import LayeredRoom
from thermogym.tasks.accounts import J_PER_KWH
from thermogym.tasks.clock import Clock, at, compact
from thermogym.tasks.outdoors import Outdoors
from thermogym.tasks.task import Episode

START_RH = (50.0, 65.0)


class Running(NamedTuple):
    """What one control does in a step: whether it runs, at which level if so, and whether it has just started."""

    running: Value
    level: Value
    starts: Value


class Zone:
    """A plant in its weather. `step` gives the plant's outputs and `settlement_kwh`."""

    def __init__(self, plant: Any, model: Model, weather: Weather | Climate, clock: Clock, outdoors: Outdoors) -> None:
        self.plant, self._model, self._clock, self._outdoors = plant, model, clock, outdoors
        means = exposure(plant, weather, clock.times_s - DAY_S, DAY_S)
        self._day_before = {name: compact(values) for name, values in means.items()}
        self.sun = {name: outdoors.sun_on(faces) for name, faces in sunlit_faces(plant).items()}

    def day_before(self, xp: Namespace, tick: Value) -> dict[str, Value]:
        """The mean weather that the walls have settled to."""
        return {name: at(xp, table, tick) for name, table in self._day_before.items()}

    def around(self, *when: Any) -> dict[str, Value]:
        return {"outdoor_temp": self._outdoors.temp(*when), **{name: sun(*when) for name, sun in self.sun.items()}}


class LayeredZone(Zone):
    plant: LayeredRoom
    inputs, sensors, melts = ("cooling",), ("indoor_temp", "wall_temp"), True

    def start(self, xp: Namespace, episode: Episode, temp: Value) -> dict[str, Value]:
        """Heat is settled at the best COP as the episode ends, so neither ending cold nor ending warm pays."""
        first, last = (self._clock.tick(xp, episode, step) for step in (0.0, self._clock.episode_steps - 1.0))
        rh = START_RH[0] + (START_RH[1] - START_RH[0]) * episode.uniform("start humidity")
        before = self.day_before(xp, first) | {"occupied": 0.5, "pressure_pa": self._outdoors.pressure_pa}
        state = self.plant.start(xp, episode.params, temp, rh, before)
        cop = best_cop(xp, episode.params, temp, self._outdoors.temp(xp, episode, last))
        return state | {"settlement_cop": cop, "heat_gained_j": 0.0}

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, units: Mapping[str, Running], occupied: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        when, unit, step_s = (xp, episode, self._clock.tick(xp, episode, step)), units["cooling"], self._clock.step_s
        around = self.around(*when) | {
            "outdoor_humidity_ratio": self._outdoors.humidity_ratio(*when),
            "pressure_pa": self._outdoors.pressure_pa,
            "sky_temp": self._outdoors.sky_temp(*when),
            "occupied": occupied,
        }
        action = {"cooling": unit.level, "running": unit.running, "starts": unit.starts}
        after, outputs = self.plant.step(xp, episode.params, state, action, around, step_s)
        heat_j = (outputs["heat_in_w"] - outputs["cooling_w"]) * step_s
        water_kg = (after["indoor_humidity_ratio"] - state["indoor_humidity_ratio"]) * episode.params["moist_air_kg"]
        owed_kwh = (heat_j + water_kg * moist_air.VAPORISATION_J_PER_KG) / (state["settlement_cop"] * J_PER_KWH)
        carried = {"settlement_cop": state["settlement_cop"], "heat_gained_j": state["heat_gained_j"] + heat_j}
        return after | carried, outputs | {"settlement_kwh": owed_kwh}

    def conditions(self, xp: Namespace, episode: Episode, state: Values, tick: Value) -> dict[str, Value]:
        return {
            "indoor_temp": state["indoor_temp"],
            "wall_temp": self.plant.surface_temp(xp, episode.params, state),
            "indoor_rh": self._outdoors.rh(xp, state["indoor_temp"], state["indoor_humidity_ratio"]),
        }


class FittedZone(Zone):
    """Its people are part of its fitted loads, and its air holds as much water as that outdoors."""

    plant: FittedRoom
    sensors = ("indoor_temp",)

    @cached_property
    def idle_states(self) -> dict[str, str]:
        """Where stored heat or cold earns a credit, the same room runs beside it with its equipment off."""
        names = [name for name in self.plant.state_names if name.endswith("_temp")]
        return {name: f"idle_{name}" for name in (*names, "heat_gained_j")} if len(self.inputs) == 1 else {}

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.plant.inputs

    @property
    def melts(self) -> bool:
        return self.plant.latent

    def start(self, xp: Namespace, episode: Episode, temp: Value) -> dict[str, Value]:
        params, before = episode.params, self.day_before(xp, self._clock.tick(xp, episode, 0.0))
        gain_w = params["mass_wall_w_per_k"] * (before["outdoor_temp"] - temp)
        gain_w = gain_w + (params["mass_aperture_m2"] * before["solar"] if self.plant.sunlit else 0.0)
        mass_temp = temp + gain_w / (params["mass_w_per_k"] + params["mass_wall_w_per_k"])
        shocks = {name: episode.normal(f"start {name}") for name in self.plant.shock_names}
        state, mass = (self.plant.start(xp, params, {"indoor_temp": each}, shocks) for each in (temp, mass_temp))
        state |= {"mass_enthalpy_temp": mass["mass_enthalpy_temp"], "heat_gained_j": 0.0}
        return state | {idle: state[name] for name, idle in self.idle_states.items()}

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, units: Mapping[str, Running], occupied: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        tick = self._clock.tick(xp, episode, step)
        around = self.around(xp, episode, tick) | {name: episode.normal(name, step) for name in self.plant.shock_names}
        around["hour"] = at(xp, self._clock.hours, tick)
        action = {
            name: factor * units[control["name"]].running * units[control["name"]].level
            for control in self._model.task["controls"]
            for name, factor in control["drives"].items()
        }
        after, outputs = self._advance(xp, episode, state, action, around)
        owed_j = self.owed_j(after["heat_gained_j"]) - self.owed_j(state["heat_gained_j"])
        if self.idle_states:
            # What sun and weather alone would have stored was never bought, so it earns no credit.
            before = {**state, **{name: state[idle] for name, idle in self.idle_states.items()}}
            left_off, _ = self._advance(xp, episode, before, dict.fromkeys(action, 0.0), around)
            free_j, was_free_j = (xp.maximum(-self.owed_j(each["heat_gained_j"]), 0.0) for each in (left_off, before))
            owed_j = owed_j + (free_j - was_free_j)
            after |= {idle: left_off[name] for name, idle in self.idle_states.items()}
        return after, outputs | {"settlement_kwh": owed_j / (episode.params["nominal_cop"] * J_PER_KWH)}

    def _advance(
        self, xp: Namespace, episode: Episode, state: Values, action: Values, around: Values
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        after, outputs = self.plant.step(xp, episode.params, state, action, around, self._clock.step_s)
        gained_j = state["heat_gained_j"] + (outputs["heat_in_w"] - outputs["cooling_w"]) * self._clock.step_s
        return after | {"heat_gained_j": gained_j}, outputs

    def conditions(self, xp: Namespace, episode: Episode, state: Values, tick: Value) -> dict[str, Value]:
        rh = self._outdoors.rh(xp, state["indoor_temp"], self._outdoors.humidity_ratio(xp, episode, tick))
        return {"indoor_temp": state["indoor_temp"], "indoor_rh": xp.minimum(rh, 100.0)}

    def owed_j(self, gained_j: Value) -> Value:
        """Cold is an asset to a cooler and warmth to a heater. With both, either has to be put back."""
        if len(self.inputs) > 1:
            return abs(gained_j)
        return gained_j if "cooling" in self.inputs else -gained_j
