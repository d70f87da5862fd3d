"""The task of `thermogym/DXUnit-v0`: stage several units' airflow to keep a factory in its band at the lowest cost."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics import moist_air
from thermogym.physics.moist_air import VAPORISATION_J_PER_KG
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.dx.physics import factory
from thermogym.plants.dx.shifts import CAP_NOTICE_H, IDLE_LATENT_W, IDLE_LOAD_W, DemandCap, Shifts
from thermogym.plants.dx.structure import unit_of_model
from thermogym.scales import PAPER_SENSIBLE_W, TYPICAL_LOAD_W
from thermogym.tasks.accounts import J_PER_KWH, Accounts, outside_k
from thermogym.tasks.clock import Clock
from thermogym.tasks.controls import Reading, SteppedControl
from thermogym.tasks.days import season_of, timed_sources
from thermogym.tasks.disturbances import NO_DOORS, door_events
from thermogym.tasks.keywords import SCENARIOS, interval, merged, number, series
from thermogym.tasks.machines import minimum_times, wait_readings
from thermogym.tasks.outdoors import Outdoors, WeatherSettings, weather_of
from thermogym.tasks.task import Episode, Task

MOST_UNITS = 6
BAND = (20.0, 26.0)
DOORS = {"per_day": 32.0, "open_s": 60.0}
SENSOR_NOISE = {"indoor_temp": 0.1, "indoor_rh": 1.0}
FORECAST_HOURS = {"outdoor_temp": (1, 3, 6)}
START_RH = (30.0, 40.0)


@dataclass(frozen=True, kw_only=True)
class DXSettings(WeatherSettings):
    """See docs/dx.md for each keyword."""

    min_on_s: Any = None
    min_off_s: Any = None
    start_lag_s: float
    units: int = 3
    bands: dict[str, Any] = field(default_factory=dict)
    idle_limit: float = 32.0
    rh_limit: float = 60.0
    shift_hours: tuple[float, float] = (6.0, 22.0)
    load_scale: float = 1.0
    factory: dict[str, float] = field(default_factory=dict)
    doors: dict[str, Any] | None = field(default_factory=DOORS.copy)
    demand_cap: dict[str, Any] | None = None
    over_cap_weight: float = 10.0


class DXTask(Task):
    """Identical units in one space. The space and its load grow with the units' number and size."""

    settings_type = DXSettings
    default_model = "paper"
    scenarios: ClassVar = SCENARIOS | {
        "demand-response": {"demand_cap": {"share": 0.4, "hours": (14, 17)}},
        "heat-wave": {"weather": "heat-wave"},
    }

    @classmethod
    def model_settings(cls, model: Model) -> dict[str, Any]:
        return {name: model.task[name] for name in ("step_s", "start_lag_s")}

    def __init__(self, model: Model, settings: DXSettings) -> None:
        super().__init__(model, settings)
        rated, self.unit = model.task, unit_of_model(model)
        if not (count := number("units", settings.units, 1, MOST_UNITS)).is_integer():
            raise InputError(f"units must be a whole number, not {count:g}.")
        prices, carbon = series("prices", settings.prices), series("carbon", settings.carbon)
        weather = weather_of(settings.weather)
        band = merged("bands", settings.bands, {"indoor_temp": BAND})["indoor_temp"]
        self.bands = {"indoor_temp": interval("The band of indoor_temp", band, 5, 45)}
        season = season_of(True, False, self.bands["indoor_temp"])
        self.clock = clock = Clock(settings, timed_sources(prices, carbon, weather), season)
        self.outdoors = Outdoors(settings, weather, clock, FORECAST_HOURS)

        self.idle_limit = number("idle_limit", settings.idle_limit, self.bands["indoor_temp"][1], 45)
        self.rh_limit = number("rh_limit", settings.rh_limit, 0, 100)
        self.controls = tuple(SteppedControl.of(f"airflow_{n + 1}", rated["airflows_m3_s"]) for n in range(int(count)))
        self.machines = minimum_times(clock, dict.fromkeys(self.action_names, rated), settings, self.action_names)
        self.lag_s = number("start_lag_s", settings.start_lag_s, 0)

        self.size = count * rated["rated_sensible_w"] / PAPER_SENSIBLE_W
        # A unit that was only seen to dry a little gets a process that gives off little water.
        latent_per_sensible = rated["rated_capacity_w"] / rated["rated_sensible_w"] - 1
        self._kg_per_latent_j = min(latent_per_sensible / (IDLE_LATENT_W / IDLE_LOAD_W), 1.0) / VAPORISATION_J_PER_KG
        sized = factory.sized(self.size, self.outdoors.pressure_pa)
        given = merged("factory", settings.factory, sized)
        self.building = {name: number(f"factory {name}", given[name], sized[name] / 1000) for name in sized}
        self.shifts = Shifts(clock, settings.shift_hours, self.size * number("load_scale", settings.load_scale, 0, 3))
        doors = merged("doors", settings.doors or NO_DOORS, DOORS | {"hourly_share": self.shifts.hourly_share})
        self.doors = door_events(clock, doors, 0.0)

        self.cap = DemandCap(clock, settings.demand_cap, count * rated["rated_power_w"])
        extra_kpis = ("indoor_rh", "humid_h", "outside_envelope_h", "over_cap_kwh")
        self.accounts = Accounts(settings, clock, prices, carbon, count * rated["typical_power_w"], extra_kpis)
        self.over_cap_weight = number("over_cap_weight", settings.over_cap_weight, 0) / self.accounts.typical_power_w
        self.observations = (*self._plant_observations(), *self.outdoors.observations, *self.accounts.observations)

    def start(self, xp: Namespace, episode: Episode) -> dict[str, Value]:
        """In the upper part of the band, where the day before would have left it."""
        low, high = self.bands["indoor_temp"]
        temp, slab_temp = (high - (high - low) / 3 * episode.uniform(f"start {name}") for name in ("air", "slab"))
        rh = START_RH[0] + (START_RH[1] - START_RH[0]) * episode.uniform("start humidity")
        return {
            "indoor_temp": temp,
            "slab_temp": slab_temp,
            "indoor_humidity_ratio": moist_air.humidity_ratio_from_rh(xp, temp, rh, self.outdoors.pressure_pa),
            **{name: 0.0 for machine in self.machines for name in machine.start()},
            **{f"{name}_{part}": 0.0 for name in self.action_names for part in ("level", "reached")},
            **self.accounts.start(),
            "settlement_cop": self._settlement_cop(xp, episode),
            "heat_gained_j": 0.0,
            "water_gained_kg": 0.0,
        }

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[dict[str, Value], Value, dict[str, Value]]:
        tick, step_h = self.clock.tick(xp, episode, step), self.step_s / HOUR_S
        process_w = self.shifts.sensible_w(xp, episode, tick)
        around = {
            "outdoor_temp": self.outdoors.temp(xp, episode, tick),
            "outdoor_humidity_ratio": self.outdoors.humidity_ratio(xp, episode, tick),
            "pressure_pa": self.outdoors.pressure_pa,
            "solar": self.outdoors.solar(xp, episode, tick),
            "door": self.doors.amount(xp, episode, step, tick),
            "process_w": process_w,
            "process_kg_s": self.shifts.latent_w(process_w) * self._kg_per_latent_j,
        }
        equipment, settings, starts = self._equipment(xp, state, commands)
        cooling = factory.run_units(xp, self.unit, episode.params, {**state, **around}, settings)
        after, flows = factory.step(xp, self.building, state, cooling, around, self.step_s)

        heat_j = (flows["heat_in_w"] - flows["sensible_w"]) * self.step_s
        water_kg = (flows["water_in_kg_s"] - flows["drying_kg_s"] - flows["condensed_kg_s"]) * self.step_s
        temp, limit = after["indoor_temp"], self._limit(xp, tick)
        rh = self.outdoors.rh(xp, temp, after["indoor_humidity_ratio"])
        excess_w = self.cap.excess_w(xp, tick, flows["power_w"])
        measured = {
            "indoor_temp": temp,
            "indoor_temp_high": limit,
            "indoor_rh": rh,
            "outdoor_temp": around["outdoor_temp"],
            **{name: equipment[f"{name}_level"] for name in self.action_names},
            **{name: flows[name] for name in ("capacity_w", "sensible_w", "power_w")},
            "process_w": process_w,
            "violation_kh": outside_k(xp, temp, self.bands["indoor_temp"][0], limit) * step_h,
            "starts": starts,
            "settlement_kwh": (heat_j + water_kg * VAPORISATION_J_PER_KG) / (state["settlement_cop"] * J_PER_KWH),
            "humid_h": xp.where(rh > self.rh_limit, step_h, 0.0),
            "outside_envelope_h": cooling.outside_envelope * step_h,
            "over_cap_kwh": excess_w * (step_h / 1000),
        }
        totals, reward, quantities = self.accounts.step(xp, episode, state, step, measured)
        gained = {
            "settlement_cop": state["settlement_cop"],
            "heat_gained_j": state["heat_gained_j"] + heat_j,
            "water_gained_kg": state["water_gained_kg"] + water_kg,
        }
        return after | equipment | totals | gained, reward - excess_w * self.over_cap_weight, quantities

    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> dict[str, Value]:
        tick, temp = self.clock.tick(xp, episode, step), state["indoor_temp"]
        true = {"indoor_temp": temp, "indoor_rh": self.outdoors.rh(xp, temp, state["indoor_humidity_ratio"])}
        return {
            **{name: true[name] + sd * episode.normal(f"{name} sensor", step) for name, sd in SENSOR_NOISE.items()},
            **{name: state[f"{name}_level"] for name in self.action_names},
            **{f"{name}_wait_s": state[f"{name}_wait"] * self.step_s for name in self.action_names},
            "indoor_temp_high": self._limit(xp, tick),
            "next_shift_h": self.shifts.wait_h(xp, tick),
            "process_w": self.shifts.sensible_w(xp, episode, tick),
            **self.cap.observe(xp, tick),
            **self.outdoors.observe(xp, episode, tick),
            **self.accounts.observe(xp, tick),
        }

    def kpis(self, state: Values) -> dict[str, Value]:
        kpis = self.accounts.kpis(state)
        kpis["mean_rh"] = kpis.pop("indoor_rh") / self.episode_steps
        return kpis

    def chart_panels(self) -> dict[str, tuple[str, ...]]:
        return {
            "indoor °C": ("indoor_temp",),
            "outdoor °C": ("outdoor_temp",),
            "indoor RH, %": ("indoor_rh",),
            "m³/s": self.action_names,
            "W": ("process_w", "power_w"),
            "per kWh": ("price",),
        }

    def band_in_words(self, role: str) -> str:
        return f"{super().band_in_words(role)} in shifts, up to {self.idle_limit:g} °C otherwise"

    def _limit(self, xp: Namespace, tick: Value) -> Value:
        return self.idle_limit + self.shifts.occupied(xp, tick) * (self.bands["indoor_temp"][1] - self.idle_limit)

    def _settlement_cop(self, xp: Namespace, episode: Episode) -> Value:
        """What this draw achieves as the episode ends. Nights beat the rated COP, so that would pay for ending cold."""
        temp, last_tick = self.bands["indoor_temp"][1], self.clock.tick(xp, episode, self.episode_steps - 1.0)
        pressure_pa = self.outdoors.pressure_pa
        conditions = {
            "indoor_temp": temp,
            "indoor_humidity_ratio": float(moist_air.humidity_ratio_from_rh(np, temp, START_RH[1], pressure_pa)),
            "pressure_pa": pressure_pa,
            "outdoor_temp": self.outdoors.temp(xp, episode, last_tick),
        }
        best = 1.0
        for airflow in (self.controls[0].low, self.controls[0].high):
            steady = self.unit.performance(xp, episode.params, conditions, airflow)
            best = xp.maximum(best, steady["capacity_w"] / xp.maximum(steady["power_w"], 1.0))
        return best

    def _equipment(
        self, xp: Namespace, state: Values, commands: Values
    ) -> tuple[dict[str, Value], list[tuple[Value, Value, Value]], Value]:
        """The units' next state, their settings for `factory.run_units`, and their starts."""
        after: dict[str, Value] = {}
        settings, starts = [], 0.0
        for control, machine in zip(self.controls, self.machines, strict=True):
            name = control.name
            protection, started = machine.step(xp, state, control.wanted(xp, commands[name]))
            running, airflow = protection[f"{name}_running"], control.running_level(xp, commands[name])
            reached, share = factory.ramp(xp, state[f"{name}_reached"], airflow, self.lag_s, self.step_s)
            after |= protection | {f"{name}_level": running * airflow, f"{name}_reached": running * reached}
            settings.append((airflow, running, share))
            starts = starts + started
        return after, settings, starts

    def _plant_observations(self) -> list[Reading]:
        low, high = self.bands["indoor_temp"]
        # Rounded, so that a slightly different fit of the same unit still suits a trained agent.
        middle, most, load_w = (low + high) / 2, self.controls[0].high, float(f"{TYPICAL_LOAD_W * self.size:.2g}")
        readings = [
            Reading("indoor_temp", "°C", middle, max((high - low) / 2, 1.0), "sensor, with its noise"),
            Reading("indoor_rh", "%", 50.0, 25.0, "sensor, with its noise"),
            *(Reading(name, "m³/s", 0.0, most, "in the last step; 0 is off") for name in self.action_names),
        ]
        return [
            *readings,
            *wait_readings(self.machines, self.step_s),
            Reading("indoor_temp_high", "°C", high, 6.0, "top of the band at the coming step's end"),
            Reading("next_shift_h", "h", 0.0, 4.0, "time until the shifts begin; 0 during them"),
            Reading("process_w", "W", load_w, load_w / 2, "the machines' heat in the coming step, from their meter"),
            Reading("cap_cut", "share", 0.0, 1.0, "share of rated power that a cap withholds in the coming step"),
            Reading(f"cap_cut_next_{CAP_NOTICE_H}h", "share", 0.0, 1.0, f"its mean over the coming {CAP_NOTICE_H} h"),
        ]
