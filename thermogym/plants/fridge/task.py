"""The task of `thermogym/Fridge-v0`: keep each compartment in its band at the lowest cost."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NotRequired, TypedDict

from thermogym.data.series import HOUR_S
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics.values import NotNegative, Positive, Values
from thermogym.plants.fridge.meanings import MEANINGS
from thermogym.plants.fridge.paper_physics import PaperFridge
from thermogym.plants.fridge.physics import Fridge
from thermogym.plants.fridge.scales import STOPPED_BY_DEFROST, fridge_scales, start_range, stored_heat
from thermogym.records import DailyWave, EachHour, TaskRecord
from thermogym.tasks import SCENARIOS, Keywords, Now, Reading, Run, Sensor, Task, Timer, ambient_air, random_events
from thermogym.tasks.disturbances import door_openings
from thermogym.tasks.interface import State
from thermogym.tasks.keywords import merged, number, pair
from thermogym.tasks.timing.clock import Clock

STRUCTURES = {"network": Fridge, "paper": PaperFridge}
# Assumed: quiet nights, and peaks at the three meals.
KITCHEN_HOURS = (1, 0, 0, 0, 0, 1, 4, 9, 8, 4, 4, 6, 9, 6, 4, 4, 5, 8, 10, 8, 5, 4, 3, 1)
NO_DOORS = {"per_day": 0.0, "open_s": 15.0, "hourly_share": KITCHEN_HOURS}
# Assumed, in terms of the nominal cooling capacity so that they suit any size of plant.
OPEN_DOOR_CAPACITIES, FOOD_CAPACITY_S, FOOD_COOLING_S = 2.0, 600.0, 2700.0


class Defrosts(TypedDict):
    period_s: NotNegative
    duration_s: NotNegative


class Doors(TypedDict):
    per_day: NotNegative
    open_s: NotNegative
    hourly_share: EachHour


class FridgeRecord(TaskRecord):
    switching: dict[str, Any]
    ambient: DailyWave  # type: ignore[misc]
    defrost: Defrosts | None
    doors: Doors | None
    capacity_w: NotRequired[NotNegative]
    episode_days: NotRequired[Positive]


@dataclass(frozen=True, kw_only=True)
class FridgeKeywords(Keywords):
    """The manual's page on the fridge says what each means."""

    episode_hours: Any = None
    ambient: Any
    defrost: dict[str, float] | None
    doors: dict[str, Any] | None
    switching: dict[str, Any]
    fresh_setpoint: float | None = None
    extra_doors_per_day: float = 0.0
    warm_food_per_day: float = 0.0


class FridgeTask(Task):
    """A fridge, cold room or fermentation chamber, with the controls that its model knows about."""

    structures, keywords_type, record_type = STRUCTURES, FridgeKeywords, FridgeRecord
    scenarios: ClassVar = SCENARIOS | {"heavy-use": {"extra_doors_per_day": 30, "warm_food_per_day": 3}}
    meanings = MEANINGS
    scales = staticmethod(fridge_scales)

    @classmethod
    def model_keywords(cls, model: Model) -> dict[str, Any]:
        return {name: model.task[name] for name in ("step_s", "ambient", "defrost", "doors", "switching")}

    def make_clock(self, sources: dict[str, Any]) -> Clock:
        """Unless they are given a length, episodes last the model's days, or as many as dated series cover."""
        days = int(self.model.task["episode_days"]) if self.settings.episode_hours is None else 0
        for allowed in range(days, 0, -1):
            self.settings = replace(self.settings, episode_hours=24.0 * allowed)
            with suppress(InputError):
                clock = Clock(self.settings, sources)
                if allowed < days:
                    warnings.warn(
                        f"This plant stores so much heat that its episodes should last {days} days, but the prices, "
                        f"carbon and start leave room for {allowed}. Give longer series, or set episode_hours.",
                        stacklevel=2,
                    )
                return clock
        return Clock(self.settings, sources)

    def declare(self) -> None:
        logged, settings, equations = self.model.task, self.settings, self.equations
        self.bands = self._bands()
        switching = merged("switching", settings.switching, dict.fromkeys(equations.sensors) | logged["switching"])
        self.switching = {role: pair(f"switching of {role}", points) for role, points in switching.items() if points}
        self.stored_heat, further_draws = stored_heat(self.model)
        self.draws |= further_draws
        self.timers = self._defrosts()
        self.machines = self.logged_machines({c["name"]: self._duties(c["drives"]) for c in logged["controls"]})
        if not any("compressor" in machine.drives for machine in self.machines):
            raise InputError("no control drives the compressor")
        first_band = self.bands[f"{equations.compartments[0]}_temp"]
        self.sensors = [
            *(Sensor.thermometer(role, self.bands.get(role, first_band)) for role in equations.sensors),
            Reading("ambient_temp", "°C", logged["ambient"]["mean"], 10.0, "air around the plant"),
        ]
        self._declare_surroundings()

    def first_state(self, now: Now) -> State:
        ranges = {role: start_range(band, self.switching.get(role, ())) for role, band in self.bands.items()}
        temps = {
            role: low + (high - low) * now.episode.uniform(f"start {role}") for role, (low, high) in ranges.items()
        }
        return self.at_rest(now, temps) | self._contents_as_logged() | {"door": 0.0, "food_w": 0.0}

    def _contents_as_logged(self) -> State:
        """Under a thermostat, contents are at the mean temperature, which defrosts and doors lift above its swing."""
        if not self.model.task.get("thermostat") or self.settings.switching != self.model.task["switching"]:
            return {}
        means = {role: self.model.data_range["roles"][role]["mean"] for role in self.bands}
        held = {role.replace("_temp", "_contents_temp"): temp for role, temp in means.items()}
        as_logged = all(list(self.bands[role]) == list(band) for role, band in self.model.task["bands"].items())
        return {name: temp for name, temp in held.items() if as_logged and name in self.equations.state_names}

    def advance(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        equations, defrosting = self.equations, now["defrost"]
        food_w = state["food_w"] * self._food_kept + now["food"]
        door_w = 0.0 if "door" in equations.inputs else OPEN_DOOR_CAPACITIES * self.model.task["capacity_w"]
        around = now.pick("ambient_temp", "door") | {
            f"{equations.compartments[0]}_extra_w": food_w + now["door"] * door_w
        }
        running = next(runs[machine.name].running for machine in self.machines if machine.counts_starts)
        inputs = dict.fromkeys(equations.inputs, 0.0) | self.inputs(runs) | {"running": running, "defrost": defrosting}
        in_part = any(timer.duration_steps % 1 for timer in self.timers)
        stopped = [name for name in inputs if in_part and name in (*STOPPED_BY_DEFROST, "running")]
        means = inputs | {name: inputs[name] * (1 - defrosting) for name in stopped}
        after, outputs = self.network_step(now, state, means, around)
        if in_part:
            # Power isn't linear in the speed, so the two parts of the step are metered apart.
            parts = {"defrost": 0.0}, {"defrost": 1.0} | dict.fromkeys(stopped, 0.0)
            cooling_w, defrost_w = (equations.power_w(now.xp, now.params, inputs | part, around) for part in parts)
            outputs["power_w"] = cooling_w + defrosting * (defrost_w - cooling_w)
        return after | {"door": now["door"], "food_w": food_w}, outputs

    def _duties(self, drives: Mapping[str, float]) -> dict[str, Any]:
        stopped_by = "defrost" if STOPPED_BY_DEFROST & set(drives) else None
        return {"stopped_by": stopped_by} | dict.fromkeys(
            ("counts_starts", "always_shows_wait"), "compressor" in drives
        )

    def _bands(self) -> dict[str, tuple[float, float]]:
        bands, setpoint = self.logged_bands(), self.settings.fresh_setpoint
        if setpoint is None:
            return bands
        if "fresh_temp" not in bands:
            raise InputError("This model has no fresh-food compartment for fresh_setpoint. Use bands=.")
        setpoint = number("fresh_setpoint, which is for household fridges (otherwise use bands=),", setpoint, -1, 6)
        half_k = (bands["fresh_temp"][1] - bands["fresh_temp"][0]) / 2
        return bands | {"fresh_temp": (setpoint - half_k, setpoint + half_k)}

    def _defrosts(self) -> list[Timer]:
        logged, step_s = self.model.task, self.step_s
        if not self.settings.defrost:
            return []
        pattern = merged("defrost", self.settings.defrost, logged["defrost"] or {"period_s": None, "duration_s": None})
        period_s = number("defrost period_s", pattern["period_s"], 0, 365 * 24 * HOUR_S)
        period, duration_s = round(period_s / step_s), number("defrost duration_s", pattern["duration_s"], 1)
        if duration_s >= period_s or period < 1:
            raise InputError(f"The defrost {pattern} leaves no {step_s:g} s step for cooling.")
        if (
            pattern == logged["defrost"]
            and step_s == logged["step_s"] <= duration_s
            and "defrost_in_whole_steps" in logged
        ):
            return [Timer("defrost", period, self.clock.whole_steps(duration_s), step_s)]
        # The period is rounded to steps, so the length keeps the defrosts' share of the time.
        return [Timer("defrost", period, round(period * duration_s / period_s, 9), step_s)]

    def _declare_surroundings(self) -> None:
        logged, settings, clock = self.model.task, self.settings, self.clock
        steady = {"mean": settings.ambient, "daily_swing_k": 0.0, "day_sd_k": 0.0}
        ambient = merged(
            "ambient", steady if isinstance(settings.ambient, Real) else settings.ambient, logged["ambient"]
        )
        usual_doors = (settings.doors and logged["doors"]) or NO_DOORS
        # Each load of food gives up its heat exponentially.
        self._food_kept = math.exp(-clock.step_s / FOOD_COOLING_S)
        first_w = logged["capacity_w"] * FOOD_CAPACITY_S * (1 - self._food_kept) / clock.step_s
        loads_per_day = number("warm_food_per_day", settings.warm_food_per_day, 0, 100)
        self.disturbances = {
            "ambient_temp": ambient_air(clock, ambient),
            "door": door_openings(clock, settings.doors, usual_doors, settings.extra_doors_per_day),
            "food": random_events("food", clock, loads_per_day, KITCHEN_HOURS, first_w),
        }
        self.assumptions = [f"The air around the plant averages {ambient['mean']:.1f} °C (ambient)."]
        # Turning a model's defrost off keeps its observations.
        logged_s = logged["defrost"]["period_s"] if logged["defrost"] else 0.0
        half_h = (self.timers[0].period_steps * clock.step_s if self.timers else logged_s) / HOUR_S / 2
        self.signals = {"defrost": lambda now: 0.0, "next_defrost_h": lambda now: 2 * half_h}
        door = [Reading("door", "share", 0.0, 1.0, "share of the last step for which the door was open")]
        defrost = [
            Reading("defrost", "", 0.0, 1.0, "share of the coming step that is a defrost"),
            Reading("next_defrost_h", "h", half_h, half_h, "time until the next defrost begins"),
        ]
        self.further_observations = door * ("door" in self.equations.inputs) + defrost * (half_h > 0)
