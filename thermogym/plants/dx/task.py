"""The task of `thermogym/DXUnit-v0`: stage several units' airflow to keep a factory in its band at the lowest cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from thermogym.data.series import HOUR_S
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics import moist_air
from thermogym.physics.moist_air import VAPORISATION_J_PER_KG
from thermogym.physics.values import NotNegative, Positive, Value, Values
from thermogym.plants.dx.meanings import MEANINGS
from thermogym.plants.dx.physics import factory
from thermogym.plants.dx.physics.fitted_unit import FittedUnit
from thermogym.plants.dx.physics.unit import PaperUnit
from thermogym.plants.dx.shifts import IDLE_LATENT_W, IDLE_LOAD_W, Shifts
from thermogym.records import TaskRecord
from thermogym.tasks import SCENARIOS, Now, PowerCap, Reading, Run, Sensor, StoredHeat, Task
from thermogym.tasks.disturbances import door_openings
from thermogym.tasks.interface import State
from thermogym.tasks.keywords import hours_in_words, interval, merged, number
from thermogym.tasks.limits import Excess
from thermogym.tasks.outdoors import Outdoors, WeatherKeywords, weather_of
from thermogym.tasks.timing.clock import Clock
from thermogym.tasks.timing.days import season_of

MOST_UNITS = 6
BAND, START_RH = (20.0, 26.0), (30.0, 40.0)
DOORS = {"per_day": 32.0, "open_s": 60.0}
# The paper's factory is sized for three of its units, each rated at this much sensible cooling.
PAPER_SENSIBLE_W, TYPICAL_LOAD_W = 3 * 36_425.2, 58e3

# Assumed: a store of goods that must stay dry, beside a wet process. The weather and the limit between shifts keep it
# within the data of `nist`, and the lighter load leaves that unit room to dry the air on the hottest days.
HUMID = SCENARIOS["time-of-use"] | {
    "weather": "heat-wave",
    "idle_limit": 29.0,
    "rh_limit": 55.0,
    "humidity_weight": 0.3,
    "start_rh": (51.0, 54.0),
    "load_scale": 0.7,
    "moisture_scale": 2.0,
    "stock_scale": 8.0,
}


class DXRecord(TaskRecord):
    airflows_m3_s: Annotated[list[Positive], Meta(min_length=1)]
    start_lag_s: NotNegative
    rated_capacity_w: Positive
    rated_sensible_w: Positive
    rated_power_w: Positive


@dataclass(frozen=True, kw_only=True)
class DXKeywords(WeatherKeywords):
    """The manual's page on the DX units says what each means."""

    start_lag_s: float
    units: int = 3
    idle_limit: float = 32.0
    rh_limit: float = 60.0
    humidity_weight: float = 0.0
    start_rh: tuple[float, float] = START_RH
    moisture_scale: float = 1.0
    stock_scale: float = 1.0
    shift_hours: tuple[float, float] = (6.0, 22.0)
    load_scale: float = 1.0
    factory: dict[str, float] = field(default_factory=dict)
    doors: dict[str, Any] | None = field(default_factory=DOORS.copy)
    demand_cap: dict[str, Any] | None = None
    over_cap_weight: float = 10.0


class DXTask(Task):
    """Identical units in one space. The space and its load grow with the units' number and size."""

    structures: ClassVar = {"paper": PaperUnit, "regression": FittedUnit}
    keywords_type, record_type = DXKeywords, DXRecord
    scenarios: ClassVar = SCENARIOS | {
        "demand-response": {"demand_cap": {"share": 0.4, "hours": (14, 17)}},
        "heat-wave": {"weather": "heat-wave"},
        "humid": HUMID,
    }
    scenario_models: ClassVar = {"humid": "nist"}
    meanings = MEANINGS
    forecast_leads: ClassVar = {"outdoor_temp": (1, 3, 6)}
    stored_heat = StoredHeat(cooling_cop="settlement_cop")
    extra_kpis = {  # noqa: RUF012
        "humid_h": "Humid, h",
        "outside_envelope_h": "Outside envelope, h",
        "over_cap_kwh": "Over cap, kWh",
        "mean_rh": "Mean RH, %",
    }

    @classmethod
    def scales(cls, model: Model) -> dict[str, Any]:
        """Of one unit."""
        load_w = TYPICAL_LOAD_W * model.task["rated_sensible_w"] / PAPER_SENSIBLE_W
        return {"typical_power_w": load_w / float(np.median(model.draws["nominal_cop"]))}

    @classmethod
    def model_keywords(cls, model: Model) -> dict[str, Any]:
        return {name: model.task[name] for name in ("step_s", "start_lag_s")}

    def make_clock(self, sources: dict[str, Any]) -> Clock:
        weather, self._weather_in_words = weather_of(self.settings.weather, self.timezone)
        self.bands = self.logged_bands({"indoor_temp": BAND})
        return Clock(self.settings, sources | {"weather": weather}, season_of(True, False, self.bands["indoor_temp"]))

    def declare(self) -> None:
        rated, settings, clock, band = self.model.task, self.settings, self.clock, self.bands["indoor_temp"]
        if not (count := number("units", settings.units, 1, MOST_UNITS)).is_integer():
            raise InputError(f"units must be a whole number, not {count:g}.")
        names, airflows = [f"airflow_{n + 1}" for n in range(int(count))], rated["airflows_m3_s"]
        unit = {"range": (min(airflows), max(airflows)), "steps": airflows, "drives": {}}
        lagging = {"unit": "m³/s", "start_lag_s": number("start_lag_s", settings.start_lag_s, 0)}
        self.machines = self.logged_machines(dict.fromkeys(names, lagging), [unit | {"name": name} for name in names])
        self.typical_power_w *= count
        self.power_cap = PowerCap(clock, settings.demand_cap, count * rated["rated_power_w"], settings.over_cap_weight)
        self.idle_limit = number("idle_limit", settings.idle_limit, band[1], 45)
        self.rh_limit = number("rh_limit", settings.rh_limit, 0, 100)
        self.humidity_weight = number("humidity_weight", settings.humidity_weight, 0)
        self._start_rh = interval("start_rh", settings.start_rh, 0, 100)

        self.outdoors = outdoors = Outdoors(clock.sources["weather"], clock)
        size = count * rated["rated_sensible_w"] / PAPER_SENSIBLE_W
        # A unit that was only seen to dry a little gets a process that gives off little water.
        latent_per_sensible = rated["rated_capacity_w"] / rated["rated_sensible_w"] - 1
        self._kg_per_latent_j = min(latent_per_sensible / (IDLE_LATENT_W / IDLE_LOAD_W), 1.0) / VAPORISATION_J_PER_KG
        self._kg_per_latent_j *= number("moisture_scale", settings.moisture_scale, 0, 10)
        sized = factory.sized(size, outdoors.pressure_pa)
        stock = number("stock_scale", settings.stock_scale, 0.2, 100)
        sized |= {name: stock * sized[name] for name in ("air_j_per_k", "moist_air_kg")}
        given = merged("factory", settings.factory, sized)
        self.building = {name: number(f"factory {name}", given[name], sized[name] / 1000) for name in sized}
        self.draws |= {name: np.full(self.model.draw_count, value) for name, value in self.building.items()}
        self.shifts = shifts = Shifts(
            clock, settings.shift_hours, size * number("load_scale", settings.load_scale, 0, 3)
        )
        self.disturbances = outdoors.disturbances | {
            "process_w": shifts.process,
            "door": door_openings(clock, settings.doors, DOORS | {"hourly_share": shifts.hourly_share}),
        }
        tops = np.where(shifts.scored, band[1], self.idle_limit)
        self.signals = outdoors.signals | {"indoor_temp_high": tops, "next_shift_h": shifts.wait_h}

        # Rounded, so that a slightly different fit of the same unit still suits a trained agent.
        load_w = float(f"{TYPICAL_LOAD_W * size:.2g}")
        thermometer = replace(Sensor.thermometer("indoor_temp", band), noise=0.1)
        self.sensors = [thermometer, Sensor("indoor_rh", "%", 50.0, 25.0, noise=1.0)]
        self.further_observations = [
            Reading("indoor_temp_high", "°C", band[1], 6.0, "top of the band at the coming step's end"),
            Reading("next_shift_h", "h", 0.0, 4.0, "time until the shifts begin; 0 during them"),
            Reading("process_w", "W", load_w, load_w / 2, "the machines' heat in the coming step, from their meter"),
            *PowerCap.observations,
            *outdoors.observations,
        ]
        units = "One unit cools" if count == 1 else f"{count:g} copies of the unit cool"
        self.assumptions = [
            f"{units} an invented factory, not a logged building, so kWh and cost are that factory's (units, factory).",
            f"Its shifts run {hours_in_words(shifts.first, shifts.last)} (shift_hours).",
            f"Between shifts, it may warm up to {self.idle_limit:g} °C (idle_limit).",
            f"The weather is {self._weather_in_words} (weather).",
        ]
        if self.humidity_weight:
            self.extra_kpis = {**self.extra_kpis, "humid_percent_h": "Too humid, %·h"}
            self.violations = (*self.violations, "humid_percent_h")
            self.assumptions.append(f"The relative humidity is to stay below {self.rh_limit:g}% (rh_limit).")

    def first_state(self, now: Now) -> State:
        """In the upper part of the band, where the day before would have left it."""
        low, high = self.bands["indoor_temp"]
        temp, slab_temp = (high - (high - low) / 3 * now.episode.uniform(f"start {name}") for name in ("air", "slab"))
        rh = self._start_rh[0] + (self._start_rh[1] - self._start_rh[0]) * now.episode.uniform("start humidity")
        return {
            "indoor_temp": temp,
            "slab_temp": slab_temp,
            "indoor_humidity_ratio": moist_air.humidity_ratio_from_rh(now.xp, temp, rh, now["pressure_pa"]),
            "settlement_cop": self._settlement_cop(now.later(self.episode_steps - 1.0)),
        }

    def advance(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        xp, step_h = now.xp, self.step_s / HOUR_S
        around = now.pick(*self.disturbances, "outdoor_humidity_ratio", "pressure_pa")
        around["process_kg_s"] = self.shifts.latent_w(now["process_w"]) * self._kg_per_latent_j
        units = [(run.level, run.running, run.output_share) for run in runs.values()]
        cooling = factory.run_units(xp, self.equations, now.params, {**state, **around}, units)
        after, flows = factory.step(xp, now.params, state, cooling, around, self.step_s)
        water_kg_s = flows["water_in_kg_s"] - flows["drying_kg_s"] - flows["condensed_kg_s"]
        rh = self.sense(now, after)["indoor_rh"]
        return after, {
            **now.pick("outdoor_temp", "process_w"),
            **{name: flows[name] for name in ("capacity_w", "sensible_w", "power_w")},
            "gained_j": (flows["heat_in_w"] - flows["sensible_w"] + water_kg_s * VAPORISATION_J_PER_KG) * self.step_s,
            "humid_h": xp.where(rh > self.rh_limit, step_h, 0.0),
            "outside_envelope_h": cooling.outside_envelope * step_h,
            "mean_rh": rh / self.episode_steps,
        }

    def sense(self, now: Now, state: Values) -> State:
        temp = state["indoor_temp"]
        return {"indoor_temp": temp, "indoor_rh": self.outdoors.rh(now.xp, temp, state["indoor_humidity_ratio"])}

    def excesses(self, now: Now, measured: Values) -> list[Excess]:
        found = super().excesses(now, measured)
        if self.humidity_weight:
            weight = self.humidity_weight * self.accounts.violation_weight
            found.append(
                Excess((measured["indoor_rh"] - self.rh_limit,), weight, "humid_percent_h", self.step_s / HOUR_S)
            )
        return found

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        water_kg = state["indoor_humidity_ratio"] * params["moist_air_kg"]
        return factory.stored_heat_j(params, state) + water_kg * VAPORISATION_J_PER_KG

    def chart_panels(self) -> dict[str, tuple[str, ...]]:
        return {
            "indoor °C": ("indoor_temp",),
            "outdoor °C": ("outdoor_temp",),
            "indoor RH, %": ("indoor_rh",),
            "m³/s": self.action_names,
            "W": ("process_w", "power_w"),
            "per kWh": ("price",),
        }

    def _settlement_cop(self, last: Now) -> Value:
        """What this draw achieves as the episode ends. Nights beat the rated COP, so that would pay for ending cold."""
        temp, best = self.bands["indoor_temp"][1], 1.0
        ratio = float(moist_air.humidity_ratio_from_rh(np, temp, self._start_rh[1], last["pressure_pa"]))
        conditions = {"indoor_temp": temp, "indoor_humidity_ratio": ratio, **last.pick("pressure_pa", "outdoor_temp")}
        control = self.controls[0]
        # A fitted unit may do best between its ends, as one does whose blower offsets a better coil.
        steps = self.model.task["airflows_m3_s"] if isinstance(self.equations, FittedUnit) else ()
        for airflow in (control.low, control.high, *(step for step in steps if control.low < step < control.high)):
            steady = self.equations.performance(last.xp, last.params, conditions, airflow)
            best = last.xp.maximum(best, steady["capacity_w"] / last.xp.maximum(steady["power_w"], 1.0))
        return best
