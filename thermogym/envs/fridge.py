"""The task of `thermogym/Fridge-v0`: keep each compartment in its band at the lowest cost."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.envs.accounting import J_PER_KWH, Accounts, outside_k
from thermogym.envs.clock import Clock, at
from thermogym.envs.equipment import Defrost, MinimumTimes, logged_controls
from thermogym.envs.events import NO_DOORS, door_events
from thermogym.envs.fridge_usage import OPEN_DOOR_CAPACITIES, Ambient, WarmFood
from thermogym.envs.settings import MOST_SETTLED_SHARE, SCENARIOS, Settings, interval, merged, number, pair, series
from thermogym.envs.specs import Reading
from thermogym.envs.task import Episode, Task
from thermogym.errors import InputError
from thermogym.model_zoo.fridge.structure import plant_of
from thermogym.model_zoo.model import Model
from thermogym.physics.values import Namespace, Value, Values

STOPPED_BY_DEFROST = {"compressor", "freezer_fan", "fresh_fan"}
# A plant near room temperature has almost no steady load, and its rewards would have no scale.
LEAST_TYPICAL_DUTY = 0.15
# Every run's time grows with the episode. `bench` flags a plant for which even this is too short.
MOST_DEFAULT_DAYS = 28


@dataclass(frozen=True, kw_only=True)
class FridgeSettings(Settings):
    """See docs/fridge.md for each keyword."""

    episode_hours: Any = None
    min_on_s: float
    min_off_s: float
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
        names = ("step_s", "min_on_s", "min_off_s", "bands", "ambient", "defrost", "doors", "switching")
        return {name: model.task[name] for name in names}

    def __init__(self, model: Model, settings: FridgeSettings) -> None:
        super().__init__(model, settings)
        logged = model.task
        self.plant = plant_of(model)
        prices, carbon = series("prices", settings.prices), series("carbon", settings.carbon)
        self.capacity_w = float(np.median(model.draws["cooling_w"]))
        if "heater" in self.plant.inputs:
            (idle_w, idle_gain_w), (power_w, gain_w) = self._probe({}), self._probe({"heater": 1.0})
            self.draws["reheating_w_per_w"] = (power_w - idle_w) / np.maximum(gain_w - idle_gain_w, 1e-9)
        timed = {"prices": prices, "carbon": carbon}
        if settings.episode_hours is None:
            self.settings = settings = _lasting(self._needed_days(), settings, timed)
        self.clock = Clock(settings, timed)
        self.bands = _bands(logged["bands"], settings)
        switching = merged("switching", settings.switching, dict.fromkeys(self.plant.sensors) | logged["switching"])
        self.switching = {role: pair(f"switching of {role}", points) for role, points in switching.items() if points}
        self.controls = logged_controls(logged["controls"], settings.ranges)
        self.drives = {control["name"]: control["drives"] for control in logged["controls"]}
        self.compressor = MinimumTimes(
            next(name for name, drives in self.drives.items() if "compressor" in drives),
            self.clock.whole_steps(number("min_on_s", settings.min_on_s, 0)),
            self.clock.whole_steps(number("min_off_s", settings.min_off_s, 0)),
        )
        self.defrost = _defrost(self.clock, logged["defrost"], settings.defrost)
        ambient = settings.ambient
        if isinstance(ambient, Real):
            ambient = {"mean": ambient, "daily_swing_k": 0.0, "day_sd_k": 0.0}
        self.ambient = Ambient(self.clock, merged("ambient", ambient, logged["ambient"]))
        doors = merged("doors", settings.doors, logged["doors"] or NO_DOORS) if settings.doors else NO_DOORS
        self.doors = door_events(self.clock, doors, settings.extra_doors_per_day)
        self.food = WarmFood(self.clock, settings.warm_food_per_day, self.capacity_w)
        self.accounts = Accounts(settings, self.clock, prices, carbon, self._steady_power_w(LEAST_TYPICAL_DUTY))
        self.observations = (*self._plant_observations(), *self.accounts.observations)

    def start(self, xp: Namespace, episode: Episode) -> dict[str, Value]:
        temps = {}
        for role in self.bands:
            low, high = _start_range(self.bands[role], self.switching.get(role, ()))
            temps[role] = low + (high - low) * episode.uniform(f"start {role}")
        shocks = {name: episode.normal(f"start {name}") for name in self.plant.shock_names}
        return {
            **self.plant.start(xp, episode.params, temps, shocks),
            **self.compressor.start(),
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
        levels, protection, starts = self._levels(xp, state, commands, 1 - defrosting)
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
        inputs = self._inputs(levels, defrosting) | {"running": protection[f"{self.compressor.name}_running"]}
        after, outputs = self.plant.step(xp, params, before, inputs, disturbance, self.step_s)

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
        name = self.compressor.name
        seen = {
            **{
                role: state[true] + episode.params[f"{role}_noise_k"] * episode.normal(f"{role} sensor", step)
                for role, true in self.plant.sensors.items()
            },
            **{control: state[f"{control}_level"] for control in self.action_names},
            f"{name}_wait_s": state[f"{name}_wait"] * self.step_s,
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
        """The level at which each control really runs, the compressor's next state, and its starts."""
        name = self.compressor.name
        running = {control.name: control.wanted(xp, commands[control.name]) for control in self.controls}
        protection, starts = self.compressor.step(xp, state, running[name], allowed)
        running = {n: on * allowed if STOPPED_BY_DEFROST & set(self.drives[n]) else on for n, on in running.items()}
        running[name] = protection[f"{name}_running"]
        levels = {c.name: running[c.name] * c.running_level(xp, commands[c.name]) for c in self.controls}
        return levels, protection, starts

    def _inputs(self, levels: Values, defrosting: Value) -> dict[str, Value]:
        inputs = dict.fromkeys(self.plant.inputs, 0.0) | {"defrost": defrosting}
        return inputs | {key: factor * levels[name] for name in levels for key, factor in self.drives[name].items()}

    def owed_kwh(self, xp: Namespace, params: Values, gained_j: Value) -> Value:
        """The electricity that would put the stored heat back where it began."""
        owed_kwh = gained_j / (params["nominal_cop"] * J_PER_KWH)
        if "heater" not in self.plant.inputs:
            return owed_kwh
        # Cold is no asset where heating may be what is needed, so ending cold is charged too.
        return xp.maximum(owed_kwh, gained_j * (params["reheating_w_per_w"] / -J_PER_KWH))

    def _probe(self, inputs: Values, height: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
        """Each draw's mean power and heat gain over a day, with these inputs, this far up the model's own bands."""
        logged, plant, params = self.model.task, self.plant, self.model.draws
        shocks = dict.fromkeys(plant.shock_names, 0.0)
        temps = {role: (1 - height) * low + height * high for role, (low, high) in logged["bands"].items()}
        state = plant.start(np, params, temps, shocks)
        hours = np.arange(0.0, 24.0, 4.0)[:, None]
        around = {"ambient_temp": logged["ambient"]["mean"], "hour": hours, "door": 0.0, **shocks}
        _, outputs = plant.step(np, params, state, {**self._inputs({}, 0.0), **inputs}, around, logged["step_s"])
        power_w, gain_w, _ = np.broadcast_arrays(outputs["power_w"], outputs["heat_in_w"], hours)
        return power_w.mean(axis=0), gain_w.mean(axis=0)

    def _steady_power_w(self, least_duty: float = 0.0, height: float = 0.5) -> float:
        """It depends on the model alone, so that rewards compare across scenarios."""
        idle_w, gain_w = map(np.median, self._probe({}, height))
        full_w = np.median(self._probe(dict.fromkeys(STOPPED_BY_DEFROST, 1.0), height)[0])
        return float(idle_w + (full_w - idle_w) * np.clip(abs(gain_w) / self.capacity_w, least_duty, 1.0))

    def _needed_days(self) -> int:
        """The fewest after which little is left to settle, with the air held at the band's cheaper edge throughout.

        It depends on the model alone, so that scenarios can be mixed.
        """
        logged, params = self.model.task, self.draws
        heated = "heater" in self.plant.inputs and np.median(self._probe({})[1]) < 0
        lengths_s, gained_j = DAY_S * np.arange(1, MOST_DEFAULT_DAYS)[:, None], 0.0
        for zone in self.plant.compartments:
            low, high = band = logged["bands"][f"{zone}_temp"]
            start = np.mean(_start_range(band, logged["switching"].get(f"{zone}_temp") or ()))
            j_per_k = params[f"{zone}_j_per_k"] + params.get(f"{zone}_air_j_per_k", 0.0)
            if f"{zone}_contents" in self.plant.nodes:
                contents_j_per_k, w_per_k = params[f"{zone}_contents_j_per_k"], params[f"{zone}_contents_w_per_k"]
                j_per_k = j_per_k - contents_j_per_k * np.expm1(-lengths_s * w_per_k / contents_j_per_k)
            gained_j = gained_j + j_per_k * ((low if heated else high) - start)
        owed_w = np.mean(self.owed_kwh(np, params, gained_j) * J_PER_KWH / lengths_s, axis=1)
        return 1 + int(np.sum(owed_w > MOST_SETTLED_SHARE * self._steady_power_w(height=0.0 if heated else 1.0)))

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
        longest_s = max(self.compressor.on_steps, self.compressor.off_steps, 1) * self.step_s
        readings.append(Reading(f"{self.compressor.name}_wait_s", "s", 0.0, longest_s, "time until it may switch"))
        if "door" in self.plant.inputs:
            readings.append(Reading("door", "share", 0.0, 1.0, "share of the last step for which the door was open"))
        if half_h := self._defrost_period_h() / 2:
            readings.append(Reading("defrost", "", 0.0, 1.0, "1 if the coming step is a defrost"))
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


def _start_range(band: tuple[float, float], switching: Any) -> tuple[float, float]:
    """Where the log's thermostat kept it, if that is within the band, or else the band's middle half."""
    (low, high), points = band, sorted(switching)
    if points and low <= points[0] and points[-1] <= high:
        return points[0], points[-1]
    return (3 * low + high) / 4, (low + 3 * high) / 4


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


def _defrost(clock: Clock, logged: dict[str, float] | None, given: dict[str, float] | None) -> Defrost | None:
    if not given:
        return None
    pattern = merged("defrost", given, logged or {"period_s": None, "duration_s": None})
    period = round(number("defrost period_s", pattern["period_s"], 0, 365 * 24 * HOUR_S) / clock.step_s)
    duration = clock.whole_steps(number("defrost duration_s", pattern["duration_s"], 1))
    if duration >= period:
        raise InputError(f"The defrost {pattern} leaves no {clock.step_s:g} s step for cooling.")
    return Defrost(period, duration)
