"""The task of `thermogym/Fridge-v0`: keep each compartment in its band at the lowest cost."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar

from thermogym.data.series import HOUR_S, Series
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.fridge.scales import STOPPED_BY_DEFROST, owed_kwh, reheating, start_range
from thermogym.plants.fridge.structure import plant_of
from thermogym.plants.fridge.surroundings import OPEN_DOOR_CAPACITIES, Ambient, WarmFood
from thermogym.tasks.accounts import Accounts, outside_k
from thermogym.tasks.clock import Clock, at
from thermogym.tasks.controls import Reading
from thermogym.tasks.disturbances import NO_DOORS, door_events
from thermogym.tasks.keywords import SCENARIOS, Settings, interval, merged, number, pair, series
from thermogym.tasks.machines import Defrost, logged_controls, minimum_times
from thermogym.tasks.task import Episode, Task


@dataclass(frozen=True, kw_only=True)
class FridgeSettings(Settings):
    """See docs/fridge.md for each keyword."""

    episode_hours: Any = None
    min_on_s: Any = None
    min_off_s: Any = None
    bands: dict[str, Any]
    ambient: Any
    defrost: dict[str, float] | None
    doors: dict[str, Any] | None
    switching: dict[str, Any]
    ranges: dict[str, Any] = field(default_factory=dict)
    fresh_setpoint: float | None = None
    extra_doors_per_day: float = 0.0
    warm_food_per_day: float = 0.0


class FridgeTask(Task):
    """A fridge, cold room or fermentation chamber, with the controls that its model knows about."""

    settings_type = FridgeSettings
    default_model = "household"
    scenarios: ClassVar = SCENARIOS | {"heavy-use": {"extra_doors_per_day": 30, "warm_food_per_day": 3}}

    @classmethod
    def model_settings(cls, model: Model) -> dict[str, Any]:
        names = ("step_s", "bands", "ambient", "defrost", "doors", "switching")
        return {name: model.task[name] for name in names}

    def __init__(self, model: Model, settings: FridgeSettings) -> None:
        super().__init__(model, settings)
        logged = model.task
        self.plant = plant_of(model)
        prices, carbon = series("prices", settings.prices), series("carbon", settings.carbon)
        self.capacity_w = logged["capacity_w"]
        self.draws |= reheating(model)
        timed = {"prices": prices, "carbon": carbon}
        if settings.episode_hours is None:
            self.settings = settings = _lasting(logged["episode_days"], settings, timed)
        self.clock = Clock(settings, timed)
        self.bands = _bands(logged["bands"], settings)
        switching = merged("switching", settings.switching, dict.fromkeys(self.plant.sensors) | logged["switching"])
        self.switching = {role: pair(f"switching of {role}", points) for role, points in switching.items() if points}
        self.controls = logged_controls(logged["controls"], settings.ranges)
        self.drives = {control["name"]: control["drives"] for control in logged["controls"]}
        main = next(name for name, drives in self.drives.items() if "compressor" in drives)
        free = {"min_on_s": 0.0, "min_off_s": 0.0}
        times = {each["name"]: logged if each["name"] == main else free | each for each in logged["controls"]}
        self.machines = minimum_times(self.clock, times, settings, [main])
        self.compressor = self.machines[self.action_names.index(main)]
        self._timed = [machine for machine in self.machines if machine.counts_starts or machine.longest_wait]
        self.defrost = _defrost(self.clock, logged, settings.defrost)
        ambient = settings.ambient
        if isinstance(ambient, Real):
            ambient = {"mean": ambient, "daily_swing_k": 0.0, "day_sd_k": 0.0}
        self.ambient = Ambient(self.clock, merged("ambient", ambient, logged["ambient"]))
        doors = merged("doors", settings.doors, logged["doors"] or NO_DOORS) if settings.doors else NO_DOORS
        self.doors = door_events(self.clock, doors, settings.extra_doors_per_day)
        self.food = WarmFood(self.clock, settings.warm_food_per_day, self.capacity_w)
        self.accounts = Accounts(settings, self.clock, prices, carbon, logged["typical_power_w"])
        self.observations = (*self._plant_observations(), *self.accounts.observations)

    def start(self, xp: Namespace, episode: Episode) -> dict[str, Value]:
        temps = {}
        for role in self.bands:
            low, high = start_range(self.bands[role], self.switching.get(role, ()))
            temps[role] = low + (high - low) * episode.uniform(f"start {role}")
        shocks = {name: episode.normal(f"start {name}") for name in self.plant.shock_names}
        return {
            **self.plant.start(xp, episode.params, temps, shocks),
            **{name: 0.0 for machine in self._timed for name in machine.start()},
            **self.accounts.start(),
            **{f"{name}_level": 0.0 for name in self.action_names},
            "ambient_temp": self.ambient.temp(xp, episode, self.clock.tick(xp, episode, 0.0)),
            "door": 0.0,
            "food_w": 0.0,
            "heat_gained_j": 0.0,
        }

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[dict[str, Value], Value, dict[str, Value]]:
        params, tick = episode.params, self.clock.tick(xp, episode, step)
        defrosting = self.defrost.active(xp, episode, step) if self.defrost else 0.0
        levels, protection, starts = self._levels(xp, state, commands, 1 - xp.floor(defrosting))
        door = self.doors.amount(xp, episode, step, tick)
        food_w = self.food.heat_w(xp, episode, state["food_w"], step, tick)
        door_w = 0.0 if "door" in self.plant.inputs else door * (OPEN_DOOR_CAPACITIES * self.capacity_w)
        disturbance = {
            "ambient_temp": state["ambient_temp"],
            "hour": at(xp, self.clock.hours, tick),
            "door": door,
            f"{self.plant.compartments[0]}_extra_w": food_w + door_w,
            **{name: episode.normal(name, step) for name in self.plant.shock_names},
        }
        before = {name: state[name] for name in self.plant.state_names}
        running = {"running": protection[f"{self.compressor.name}_running"]}
        after, outputs = self._advance(xp, params, before, levels | running, defrosting, disturbance)

        # Summing flows keeps float32 accurate where the stored heat is huge beside one step's change in it.
        gained_j = state["heat_gained_j"] + (outputs["heat_in_w"] - outputs["cooling_w"]) * self.step_s
        temps = {role: after[name] for role, name in self.plant.sensors.items()}
        violation_k = sum(outside_k(xp, temps[role], *band) for role, band in self.bands.items())
        measured = {
            **temps,
            **levels,
            "power_w": outputs["power_w"],
            "violation_kh": violation_k * (self.step_s / HOUR_S),
            "starts": starts,
            "settlement_kwh": self.owed_kwh(xp, params, gained_j) - self.owed_kwh(xp, params, state["heat_gained_j"]),
        }
        totals, reward, quantities = self.accounts.step(xp, episode, state, step, measured)
        carried = {
            **{f"{name}_level": level for name, level in levels.items()},
            "ambient_temp": self.ambient.temp(xp, episode, tick + 1),
            "door": door,
            "food_w": food_w,
            "heat_gained_j": gained_j,
        }
        return after | protection | totals | carried, reward, quantities

    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> dict[str, Value]:
        seen = {
            **{
                role: state[true] + episode.params[f"{role}_noise_k"] * episode.normal(f"{role} sensor", step)
                for role, true in self.plant.sensors.items()
            },
            **{control: state[f"{control}_level"] for control in self.action_names},
            **{f"{each.name}_wait_s": state[f"{each.name}_wait"] * self.step_s for each in self._timed},
            "ambient_temp": state["ambient_temp"],
            "door": state["door"],
            "defrost": 0.0,
            "next_defrost_h": self._defrost_period_h(),
        }
        if self.defrost:
            seen["defrost"] = self.defrost.active(xp, episode, step)
            seen["next_defrost_h"] = self.defrost.steps_until_next(xp, episode, step) * (self.step_s / HOUR_S)
        return seen | self.accounts.observe(xp, self.clock.tick(xp, episode, step))

    def _levels(
        self, xp: Namespace, state: Values, commands: Values, allowed: Value
    ) -> tuple[dict[str, Value], dict[str, Value], Value]:
        """The level at which each control really runs, the machines' next state, and the compressor's starts."""
        protection: dict[str, Value] = {}
        levels, starts = {}, 0.0
        for control, machine in zip(self.controls, self.machines, strict=True):
            name, wanted = control.name, control.wanted(xp, commands[control.name])
            free = allowed if STOPPED_BY_DEFROST & set(self.drives[name]) else 1.0
            running = wanted * free
            if machine in self._timed:
                after, started = machine.step(xp, state, wanted, free)
                protection |= after
                running, starts = after[f"{name}_running"], starts + started * machine.counts_starts
            levels[name] = running * control.running_level(xp, commands[name])
        return levels, protection, starts

    def _advance(
        self, xp: Namespace, params: Values, state: Values, levels: Values, defrosting: Value, around: Values
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """The plant's step. `levels` hold for the part of it that is no defrost."""
        inputs = dict.fromkeys(self.plant.inputs, 0.0) | {"running": levels["running"], "defrost": defrosting}
        inputs |= {key: factor * levels[name] for name in self.drives for key, factor in self.drives[name].items()}
        if not self.defrost or not self.defrost.duration_steps % 1:
            return self.plant.step(xp, params, state, inputs, around, self.step_s)
        stopped = [name for name in inputs if name in (*STOPPED_BY_DEFROST, "running")]
        means = inputs | {name: inputs[name] * (1 - defrosting) for name in stopped}
        after, outputs = self.plant.step(xp, params, state, means, around, self.step_s)
        # Power isn't linear in the speed, so the two parts of the step are metered apart.
        cooling_w, defrosting_w = (
            self.plant.power_w(xp, params, inputs | part, around)
            for part in ({"defrost": 0.0}, {"defrost": 1.0} | dict.fromkeys(stopped, 0.0))
        )
        return after, outputs | {"power_w": cooling_w + defrosting * (defrosting_w - cooling_w)}

    def owed_kwh(self, xp: Namespace, params: Values, gained_j: Value) -> Value:
        """The electricity that would put the stored heat back where it began."""
        return owed_kwh(xp, params, gained_j)

    def _defrost_period_h(self) -> float:
        """0 for a plant that never defrosts. Turning a model's defrost off keeps its observations."""
        if self.defrost:
            return self.defrost.period_steps * self.step_s / HOUR_S
        return self.model.task["defrost"]["period_s"] / HOUR_S if self.model.task["defrost"] else 0.0

    def _plant_observations(self) -> list[Reading]:
        readings = []
        for role in self.plant.sensors:
            low, high = self.bands.get(role) or self.bands[f"{self.plant.compartments[0]}_temp"]
            readings.append(Reading(role, "°C", (low + high) / 2, max((high - low) / 2, 1.0), "sensor, with its noise"))
        logged_mean = self.model.task["ambient"]["mean"]
        readings.append(Reading("ambient_temp", "°C", logged_mean, 10.0, "air around the plant"))
        readings += [Reading(name, "level", 0.0, 1.0, "level in the last step; 0 is off") for name in self.action_names]
        for machine in self._timed:
            longest_s = (machine.longest_wait + 1) * self.step_s
            readings.append(Reading(f"{machine.name}_wait_s", "s", 0.0, longest_s, "time until it may switch"))
        if "door" in self.plant.inputs:
            readings.append(Reading("door", "share", 0.0, 1.0, "share of the last step for which the door was open"))
        if half_h := self._defrost_period_h() / 2:
            readings.append(Reading("defrost", "", 0.0, 1.0, "share of the coming step that is a defrost"))
            readings.append(Reading("next_defrost_h", "h", half_h, half_h, "time until the next defrost begins"))
        return readings


def _lasting(days: int, settings: FridgeSettings, timed: dict[str, Series]) -> FridgeSettings:
    """These settings with episodes of `days`, or of as many as dated series cover."""
    for allowed in range(days, 0, -1):
        chosen = replace(settings, episode_hours=24.0 * allowed)
        with suppress(InputError):
            Clock(chosen, timed)
            if allowed < days:
                warnings.warn(
                    f"This plant stores so much heat that its episodes should last {days} days, but the prices, carbon "
                    f"and start leave room for {allowed}. Give longer series, or set episode_hours.",
                    stacklevel=2,
                )
            break
    return chosen


def _bands(logged: dict[str, Any], settings: FridgeSettings) -> dict[str, tuple[float, float]]:
    given = merged("bands", settings.bands, logged)
    bands = {role: interval(f"The band of {role}", band, -100, 100) for role, band in given.items()}
    if settings.fresh_setpoint is not None:
        if "fresh_temp" not in bands:
            raise InputError("This model has no fresh-food compartment for fresh_setpoint. Use bands=.")
        name = "fresh_setpoint, which is for household fridges (otherwise use bands=),"
        setpoint, (low, high) = number(name, settings.fresh_setpoint, -1, 6), bands["fresh_temp"]
        bands["fresh_temp"] = setpoint - (high - low) / 2, setpoint + (high - low) / 2
    return bands


def _defrost(clock: Clock, logged: dict[str, Any], given: dict[str, float] | None) -> Defrost | None:
    if not given:
        return None
    pattern = merged("defrost", given, logged["defrost"] or {"period_s": None, "duration_s": None})
    period_s = number("defrost period_s", pattern["period_s"], 0, 365 * 24 * HOUR_S)
    period, duration_s = round(period_s / clock.step_s), number("defrost duration_s", pattern["duration_s"], 1)
    if duration_s >= period_s or period < 1:
        raise InputError(f"The defrost {pattern} leaves no {clock.step_s:g} s step for cooling.")
    as_fitted = pattern == logged["defrost"] and clock.step_s == logged["step_s"] <= duration_s
    if as_fitted and logged.get("defrost_in_whole_steps"):
        return Defrost(period, clock.whole_steps(duration_s))
    # The period is rounded to steps, so the length keeps the defrosts' share of the time.
    return Defrost(period, round(period * duration_s / period_s, 9))
