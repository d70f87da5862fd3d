"""The task of `thermogym/PCMRoom-v0`: keep a room comfortable while it is occupied, at the lowest cost."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

from thermogym.data.series import HOUR_S, Series
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.room.fit.bands import OCCUPIED_HOURS
from thermogym.plants.room.logged_weather import logged_climate
from thermogym.plants.room.materials import changed
from thermogym.plants.room.physics.comfort import discomfort_index
from thermogym.plants.room.physics.layered import LayeredRoom
from thermogym.plants.room.structure import plant_of
from thermogym.plants.room.zones import FittedZone, LayeredZone, Running
from thermogym.tasks.accounts import Accounts, outside_k
from thermogym.tasks.clock import Clock, at, compact
from thermogym.tasks.controls import Reading
from thermogym.tasks.days import season_of, timed_sources
from thermogym.tasks.keywords import SCENARIOS, interval, merged, number, pair, series
from thermogym.tasks.machines import logged_controls, minimum_times, wait_readings
from thermogym.tasks.outdoors import Outdoors, WeatherSettings, weather_of
from thermogym.tasks.task import Episode, Task

BAND = (22.0, 26.0)
IDLE_TOP_TEMP = 30.0
RH_NOISE = 1.0
FORECAST_HOURS = {"outdoor_temp": (1, 3, 6), "solar": (1, 3, 6)}


@dataclass(frozen=True, kw_only=True)
class RoomSettings(WeatherSettings):
    """See docs/room.md for each keyword."""

    min_on_s: Any = None
    min_off_s: Any = None
    episode_hours: float = 72.0
    bands: dict[str, Any] = field(default_factory=dict)
    idle_band: tuple[float, float] | None = None
    occupied_hours: tuple[float, float] = OCCUPIED_HOURS
    discomfort_limit: float = 24.0
    ranges: dict[str, Any] = field(default_factory=dict)
    room: dict[str, Any] = field(default_factory=dict)


class Occupancy:
    """The same hours every day. They may span midnight."""

    def __init__(self, clock: Clock, hours: Any) -> None:
        arrive, leave = pair("occupied_hours", hours, 0, 24)
        if arrive == leave or (arrive, leave) == (24, 0):
            raise InputError(f"occupied_hours={hours!r} leaves no time at home. For all day, give (0, 24).")
        present = Series.daily({leave % 24: 0.0, arrive % 24: 1.0})
        share = clock.table(present)
        self.tables = {
            "occupied": share,
            # A step is scored at its end, so the one that ends as people arrive counts too.
            "scored": (clock.table(present, clock.step_s + 0.5) > 0).astype(float),
            "next_arrival_h": compact((arrive - clock.hours) % 24 * (share <= 0)),
            "next_leaving_h": compact((leave - clock.hours) % 24 * (share > 0) * (leave - arrive < 24)),
        }

    def observe(self, xp: Namespace, tick: Value) -> dict[str, Value]:
        return {name: at(xp, table, tick) for name, table in self.tables.items()}


class RoomTask(Task):
    """A room with layered walls and an air conditioner, or one fitted to a log of cooling, heating or both."""

    settings_type = RoomSettings
    default_model = "pcm-board"
    scenarios: ClassVar = SCENARIOS | {"mild": {"weather": "mild"}}

    @classmethod
    def model_settings(cls, model: Model) -> dict[str, Any]:
        weather = "log" if "outdoor" in model.task else "heat-wave"
        return {"step_s": model.task["step_s"], "weather": weather}

    def __init__(self, model: Model, settings: RoomSettings) -> None:
        model = changed(model, settings.room)
        super().__init__(model, settings)
        if not model.task["controls"]:
            raise InputError("This room's log shows no effect of heating or cooling, so there is nothing to control.")
        prices, carbon = series("prices", settings.prices), series("carbon", settings.carbon)
        as_logged = isinstance(settings.weather, str) and settings.weather == "log"
        weather = logged_climate(model) if as_logged else weather_of(settings.weather)
        band, self.idle_band = _bands(model, settings)
        drives = {name for control in model.task["controls"] for name in control["drives"]}
        season = season_of("cooling" in drives, "heating" in drives, band)
        self.clock = clock = Clock(settings, timed_sources(prices, carbon, weather), season)
        self.outdoors = Outdoors(settings, weather, clock, FORECAST_HOURS)
        self.plant = plant_of(model)
        layered = isinstance(self.plant, LayeredRoom)
        self.zone = (LayeredZone if layered else FittedZone)(self.plant, model, weather, clock, self.outdoors)
        self.occupancy = Occupancy(clock, settings.occupied_hours)

        self.bands, self.heats = {"indoor_temp": band}, "heating" in self.zone.inputs
        self.discomfort_limit = number("discomfort_limit", settings.discomfort_limit)

        self.controls = logged_controls(model.task["controls"], settings.ranges)
        times = {control["name"]: model.task | control for control in model.task["controls"]}
        self.machines = minimum_times(clock, times, settings, self.action_names)
        typical_w = model.task["typical_power_w"]
        self.accounts = Accounts(settings, clock, prices, carbon, typical_w, ("ac_hours", "discomfort_h"))
        self.observations = (*self._plant_observations(), *self.outdoors.observations, *self.accounts.observations)

    def start(self, xp: Namespace, episode: Episode) -> dict[str, Value]:
        """In the third of the band that is the cheapest to hold, or anywhere in it with both heating and cooling."""
        low, high = self.bands["indoor_temp"]
        inset_k = (high - low) / (3 if len(self.zone.inputs) == 1 else 1) * episode.uniform("start air")
        temp = low + inset_k if self.heats else high - inset_k
        return {
            **self.zone.start(xp, episode, temp),
            **{name: 0.0 for machine in self.machines for name in machine.start()},
            **{f"{name}_level": 0.0 for name in self.action_names},
            **self.accounts.start(),
        }

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[dict[str, Value], Value, dict[str, Value]]:
        tick, step_h = self.clock.tick(xp, episode, step), self.step_s / HOUR_S
        equipment: dict[str, Value] = {}
        units = {}
        for control, machine in zip(self.controls, self.machines, strict=True):
            name = control.name
            protection, starts = machine.step(xp, state, control.wanted(xp, commands[name]))
            units[name] = Running(protection[f"{name}_running"], control.running_level(xp, commands[name]), starts)
            equipment |= protection | {f"{name}_level": units[name].running * units[name].level}
        schedule = self._schedule(xp, tick)
        after, outputs = self.zone.step(xp, episode, state, step, units, schedule["occupied"])
        inside = self.zone.conditions(xp, episode, after, tick + 1)
        temp, limits = inside["indoor_temp"], {name: schedule[name] for name in ("indoor_temp_low", "indoor_temp_high")}
        uncomfortable = discomfort_index(temp, inside["indoor_rh"]) >= self.discomfort_limit
        measured = {
            **inside,
            **limits,
            "occupied": schedule["occupied"],
            "outdoor_temp": self.outdoors.temp(xp, episode, tick),
            **{name: equipment[f"{name}_level"] for name in self.action_names},
            **{name: outputs[name] for name in ("melt_fraction", "power_w", "settlement_kwh")},
            "violation_kh": outside_k(xp, temp, *limits.values()) * step_h,
            "starts": sum(unit.starts for unit in units.values()),
            "ac_hours": (1 - math.prod(1 - unit.running for unit in units.values())) * step_h,
            "discomfort_h": xp.where(uncomfortable, schedule["occupied"] * step_h, 0.0),
        }
        totals, reward, quantities = self.accounts.step(xp, episode, state, step, measured)
        return after | equipment | totals, reward, quantities

    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> dict[str, Value]:
        tick = self.clock.tick(xp, episode, step)
        true, outside = self.zone.conditions(xp, episode, state, tick), self.outdoors.observe(xp, episode, tick)
        noise = dict.fromkeys(self.zone.sensors, episode.params["indoor_temp_noise_k"]) | {"indoor_rh": RH_NOISE}
        outdoor_ratio = self.outdoors.humidity_ratio(xp, episode, tick)
        return {
            **{name: true[name] + sd * episode.normal(f"{name} sensor", step) for name, sd in noise.items()},
            **{name: state[f"{name}_level"] for name in self.action_names},
            **{f"{name}_wait_s": state[f"{name}_wait"] * self.step_s for name in self.action_names},
            **self._schedule(xp, tick),
            "outdoor_rh": self.outdoors.rh(xp, outside["outdoor_temp"], outdoor_ratio),
            **outside,
            **self.accounts.observe(xp, tick),
        }

    def chart_panels(self) -> dict[str, tuple[str, ...]]:
        return {
            "indoor °C": self.zone.sensors + ("indoor_temp_low",) * self.heats,
            "outdoor °C": ("outdoor_temp",),
            **({"share melted": ("melt_fraction",)} if self.zone.melts else {}),
            "level": self.action_names,
            "W": ("power_w",),
            "per kWh": ("price",),
        }

    def band_in_words(self, role: str) -> str:
        return "{} when occupied, {:g} to {:g} °C otherwise".format(super().band_in_words(role), *self.idle_band)

    def _schedule(self, xp: Namespace, tick: Value) -> dict[str, Value]:
        seen = self.occupancy.observe(xp, tick)
        for end, idle, occupied in zip(("low", "high"), self.idle_band, self.bands["indoor_temp"], strict=True):
            seen[f"indoor_temp_{end}"] = idle + seen["scored"] * (occupied - idle)
        return seen

    def _plant_observations(self) -> list[Reading]:
        low, high = self.bands["indoor_temp"]
        middle, half_k = (low + high) / 2, max((high - low) / 2, 1.0)
        places = {"indoor_temp": "the air", "wall_temp": "the walls' inner surface"}
        readings = [
            *(Reading(name, "°C", middle, 1.5 * half_k, f"{places[name]}, with noise") for name in self.zone.sensors),
            Reading("indoor_rh", "%", 60.0, 25.0, "sensor, with its noise"),
            *(Reading(name, "level", 0.0, 1.0, "level in the last step; 0 is off") for name in self.action_names),
        ]
        readings += wait_readings(self.machines, self.step_s)
        if self.heats:
            readings.append(Reading("indoor_temp_low", "°C", low, 6.0, "bottom of the band at the coming step's end"))
        return [
            *readings,
            Reading("indoor_temp_high", "°C", high, 4.0, "top of the band at the coming step's end"),
            Reading("occupied", "share", 0.0, 1.0, "share of the coming step in which people are in"),
            Reading("next_arrival_h", "h", 0.0, 4.0, "time until they arrive; 0 while they are in"),
            Reading("next_leaving_h", "h", 0.0, 8.0, "time until they leave; 0 while they are out"),
            Reading("outdoor_rh", "%", 60.0, 25.0, "outdoor humidity, in the coming step"),
        ]


def _bands(model: Model, settings: RoomSettings) -> tuple[tuple[float, float], tuple[float, float]]:
    """The occupied room's band and the empty room's. Unless it is given, the second grows to contain the first."""
    logged = model.task.get("idle_band", ())
    limits = min((0.0, *logged)), max((50.0, *logged))
    band = merged("bands", settings.bands, {"indoor_temp": BAND} | model.task.get("bands", {}))["indoor_temp"]
    low, high = interval("The band of indoor_temp", band, *limits)
    least, most = logged or (low, IDLE_TOP_TEMP)
    usual = min(low, least), max(high, most)
    idle = interval("idle_band", usual if settings.idle_band is None else settings.idle_band, *limits)
    if idle[0] > low or idle[1] < high:
        raise InputError(f"idle_band must contain the band, {low:g} to {high:g}, but is {settings.idle_band!r}.")
    return (low, high), idle
