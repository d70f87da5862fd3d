"""The task of `thermogym/PCMRoom-v0`: keep a room comfortable while it is occupied, at the lowest cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NotRequired, TypedDict

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S, Series
from thermogym.errors import InputError
from thermogym.model import Model
from thermogym.physics.values import NotNegative, Value, Values
from thermogym.plants.room.exposure import exposure, sunlit_faces
from thermogym.plants.room.logged_weather import logged_climate
from thermogym.plants.room.materials import changed
from thermogym.plants.room.meanings import MEANINGS
from thermogym.plants.room.physics.comfort import discomfort_index
from thermogym.plants.room.physics.fitted import FittedRoom
from thermogym.plants.room.physics.layered import LayeredRoom
from thermogym.plants.room.zones import FittedZone, LayeredZone
from thermogym.records import DailyWave, EachHour, Pair, TaskRecord
from thermogym.tasks import SCENARIOS, Now, Reading, Run, Sensor, Task
from thermogym.tasks.episode import compact
from thermogym.tasks.interface import State
from thermogym.tasks.keywords import hours_in_words, interval, number, pair
from thermogym.tasks.outdoors import Outdoors, WeatherKeywords, weather_of
from thermogym.tasks.timing.clock import Clock
from thermogym.tasks.timing.days import season_of

BAND, IDLE_TOP_TEMP, OCCUPIED_HOURS = (22.0, 26.0), 30.0, (17.0, 9.0)
TYPICAL_DUTY = 0.3
PLACES = {"indoor_temp": "the air", "wall_temp": "the walls' inner surface"}


class LoggedSun(TypedDict):
    hourly_w_m2: EachHour
    most_w_m2: NotNegative


class RoomRecord(TaskRecord):
    idle_band: NotRequired[Pair]
    occupied_hours: NotRequired[Pair]
    outdoor: NotRequired[DailyWave]
    sun: NotRequired[LoggedSun]


@dataclass(frozen=True, kw_only=True)
class RoomKeywords(WeatherKeywords):
    """The manual's page on the room says what each means."""

    episode_hours: float = 72.0
    idle_band: tuple[float, float] | None = None
    occupied_hours: tuple[float, float] = OCCUPIED_HOURS
    discomfort_limit: float = 24.0
    room: dict[str, Any] = field(default_factory=dict)


class RoomTask(Task):
    """A room with layered walls and an air conditioner, or one fitted to a log of cooling, heating or both."""

    structures: ClassVar = {"layered": LayeredRoom, "fitted": FittedRoom}
    keywords_type, record_type = RoomKeywords, RoomRecord
    scenarios: ClassVar = SCENARIOS | {"mild": {"weather": "mild"}}
    meanings = MEANINGS
    forecast_leads: ClassVar = {"outdoor_temp": (1, 3, 6), "solar": (1, 3, 6)}
    extra_kpis = {"ac_hours": "Running, h", "discomfort_h": "Discomfort, h"}  # noqa: RUF012

    def __init__(self, model: Model, **keywords: Any) -> None:
        super().__init__(changed(model, keywords.get("room", {})), **keywords)

    @classmethod
    def scales(cls, model: Model) -> dict[str, Any]:
        cop = model.draws["rated_cop" if model.structure["name"] == "layered" else "nominal_cop"]
        full_w = [np.median(model.draws[name] / cop) for name in ("cooling_w", "heating_w") if name in model.draws]
        return {"typical_power_w": TYPICAL_DUTY * float(max(full_w, default=0.0))}

    @classmethod
    def model_keywords(cls, model: Model) -> dict[str, Any]:
        hours = {"occupied_hours": tuple(model.task.get("occupied_hours", OCCUPIED_HOURS))}
        return super().model_keywords(model) | hours | {"weather": "log" if "outdoor" in model.task else "heat-wave"}

    def make_clock(self, sources: dict[str, Any]) -> Clock:
        given = self.settings.weather
        as_logged = isinstance(given, str) and given == "log"
        weather, self._weather_in_words = logged_climate(self.model) if as_logged else weather_of(given, self.timezone)
        self.bands = self.logged_bands({"indoor_temp": BAND})
        drives = {name for control in self.model.task["controls"] for name in control["drives"]}
        self.heats, self._cools = "heating" in drives, "cooling" in drives
        season = season_of(self._cools, self.heats, self.bands["indoor_temp"])
        return Clock(self.settings, sources | {"weather": weather}, season)

    def declare(self) -> None:
        settings, clock, weather = self.settings, self.clock, self.clock.sources["weather"]
        self.fitted = isinstance(self.equations, FittedRoom)
        outdoors = Outdoors(weather, clock)
        self.zone = (FittedZone if self.fitted else LayeredZone)(self, outdoors)
        self.machines, self.stored_heat = self.logged_machines(), self.zone.stored_heat
        self.disturbances = outdoors.disturbances | {"sky_temp": outdoors.sky()}
        self.disturbances |= {name: outdoors.sun_on(faces) for name, faces in sunlit_faces(self.equations).items()}
        # The mean weather that the walls have settled to.
        self._day_before = exposure(self.equations, weather, clock.times_s - DAY_S, DAY_S)
        self.idle_band, self._discomfort_limit = (
            self._idle_band(),
            number("discomfort_limit", settings.discomfort_limit),
        )
        self.signals = outdoors.signals | self._occupancy()

        low, high = self.bands["indoor_temp"]
        scaling = (low + high) / 2, 1.5 * max((high - low) / 2, 1.0)
        self.sensors = [
            *(Sensor(n, "°C", *scaling, f"{PLACES[n]}, with noise", "indoor_temp_noise_k") for n in self.zone.sensors),
            Sensor("indoor_rh", "%", 60.0, 25.0, noise=1.0),
        ]
        self.further_observations = [
            *[Reading("indoor_temp_low", "°C", low, 6.0, "bottom of the band at the coming step's end")] * self.heats,
            Reading("indoor_temp_high", "°C", high, 4.0, "top of the band at the coming step's end"),
            Reading("occupied", "share", 0.0, 1.0, "share of the coming step in which people are in"),
            Reading("next_arrival_h", "h", 0.0, 4.0, "time until they arrive; 0 while they are in"),
            Reading("next_leaving_h", "h", 0.0, 8.0, "time until they leave; 0 while they are out"),
            Reading("outdoor_rh", "%", 60.0, 25.0, "outdoor humidity, in the coming step"),
            *outdoors.observations,
        ]
        self.assumptions = [
            f"The room is occupied {hours_in_words(*settings.occupied_hours)} (occupied_hours).",
            "While it is empty, its band is {:g} to {:g} °C (idle_band).".format(*self.idle_band),
            f"The weather is {self._weather_in_words} (weather).",
        ]
        if self.fitted and self.model.task["power"] != "measured":
            self.cautions = [
                "A fitted room's electricity is its heat over one constant COP, which the log can't check. If the log "
                "has watts of heat, give that COP to fit as --nominal-cop (1 for an electric heater)."
            ]

    def first_state(self, now: Now) -> State:
        """In the third of the band that is the cheapest to hold, or anywhere in it with both heating and cooling."""
        low, high = self.bands["indoor_temp"]
        inset_k = (high - low) / (1 if self.heats and self._cools else 3) * now.episode.uniform("start air")
        day_before = {name: now.at(table) for name, table in self._day_before.items()}
        return self.zone.first_state(now, low + inset_k if self.heats else high - inset_k, day_before)

    def advance(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        after, outputs = self.zone.advance(now, state, runs)
        inside, step_h = self.sense(now.later(), after), self.step_s / HOUR_S
        uncomfortable = discomfort_index(inside["indoor_temp"], inside["indoor_rh"]) >= self._discomfort_limit
        outputs["ac_hours"] = now.xp.where(sum(run.running for run in runs.values()) > 0, step_h, 0.0)
        outputs["discomfort_h"] = now.xp.where(uncomfortable, now["occupied"] * step_h, 0.0)
        return after, outputs | now.pick("occupied", "outdoor_temp")

    def sense(self, now: Now, state: Values) -> State:
        return self.zone.sense(now, state)

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        return self.zone.stored_heat_j(params, state)

    def chart_panels(self) -> dict[str, tuple[str, ...]]:
        return {
            "indoor °C": self.zone.sensors + ("indoor_temp_low",) * self.heats,
            "outdoor °C": ("outdoor_temp",),
            **({"share melted": ("melt_fraction",)} if self.zone.melts else {}),
            "level": self.action_names,
            "W": ("power_w",),
            "per kWh": ("price",),
        }

    def _idle_band(self) -> tuple[float, float]:
        """Unless it is given, it grows to contain the occupied room's."""
        (low, high), given = self.bands["indoor_temp"], self.settings.idle_band
        least, most = self.model.task.get("idle_band") or (low, IDLE_TOP_TEMP)
        idle = interval("idle_band", (min(low, least), max(high, most)) if given is None else given, -100, 100)
        if idle[0] > low or idle[1] < high:
            raise InputError(f"idle_band must contain the band, {low:g} to {high:g}, but is {given!r}.")
        return idle

    def _occupancy(self) -> dict[str, np.ndarray]:
        """The same hours every day. They may span midnight."""
        clock, hours = self.clock, self.settings.occupied_hours
        arrive, leave = pair("occupied_hours", hours, 0, 24)
        if arrive == leave or (arrive, leave) == (24, 0):
            raise InputError(f"occupied_hours={hours!r} leaves no time at home. For all day, give (0, 24).")
        present = Series.daily({leave % 24: 0.0, arrive % 24: 1.0})
        share, scored = clock.table(present), clock.touches(present)
        edges = zip(("low", "high"), self.idle_band, self.bands["indoor_temp"], strict=True)
        return {
            "occupied": share,
            "next_arrival_h": compact((arrive - clock.hours) % 24 * (share <= 0)),
            "next_leaving_h": compact((leave - clock.hours) % 24 * (share > 0) * (leave - arrive < 24)),
            **{f"indoor_temp_{end}": compact(np.where(scored, occupied, idle)) for end, idle, occupied in edges},
        }
