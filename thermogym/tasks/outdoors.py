"""The weather that a task meets, and the forecasts that its agents see. All of it depends on the seed alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thermogym.data.outdoors.generator import LOOP_LENGTH, Climate, climates, loops, normal_loop
from thermogym.data.outdoors.solar import Face
from thermogym.data.outdoors.weather import GRID_S, Weather, sky_temp
from thermogym.data.series import HOUR_S, Series
from thermogym.errors import InputError, unknown_name
from thermogym.physics import moist_air
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.clock import Clock, at, compact
from thermogym.tasks.controls import Reading
from thermogym.tasks.keywords import Settings, number
from thermogym.tasks.task import Episode

Signal = Callable[[Namespace, Episode, Value], Value]
"""A quantity's mean over the step that begins at a tick."""

ROOF = {Face(): 1.0}
SCALES = {"outdoor_temp": ("°C", 25.0, 10.0), "outdoor_dew_point": ("°C", 15.0, 10.0), "solar": ("W/m²", 0.0, 800.0)}
MEANINGS = {"outdoor_temp": "outdoor air", "outdoor_dew_point": "its dew point", "solar": "sun on level ground"}
# Assumed: a forecast's standard error one hour ahead, in K or as a share of the sun. It grows as the lead's root.
FORECAST_ERROR = {"outdoor_temp": 0.4, "outdoor_dew_point": 0.4, "solar": 0.08}
FORECAST_MEMORY_H = 6.0


@dataclass(frozen=True, kw_only=True)
class WeatherSettings(Settings):
    """See docs/weather.md for each keyword."""

    weather: Any = "summer"
    forecast_error: float = 1.0


def weather_of(value: Any) -> Weather | Climate:
    """What the keyword `weather` stands for."""
    if isinstance(value, Weather | Climate):
        return value
    if isinstance(value, str) and value in climates():
        return climates()[value]
    options = dict(value) if isinstance(value, Mapping) else {"path": value}
    if not isinstance(path := options.pop("path", None), str | PathLike):
        raise InputError(
            f"weather must be a name, a path, a dict with a path, or from read_weather, not {value!r:.60}."
        )
    if not Path(path).suffix and not Path(path).exists():
        raise unknown_name("weather", Path(path).name, [*climates(), "a weather file"])
    from thermogym.data.outdoors.files import read_weather

    return read_weather(path, **options)


class Outdoors:
    """`forecast_hours` gives the leads at which `outdoor_temp`, `outdoor_dew_point` and `solar` are observed."""

    def __init__(
        self,
        settings: WeatherSettings,
        weather: Weather | Climate,
        clock: Clock,
        forecast_hours: Mapping[str, Sequence[int]],
    ) -> None:
        self._source = _Measured(weather, clock) if isinstance(weather, Weather) else _Generated(weather, clock)
        self.pressure_pa = weather.pressure_pa
        self._error = number("forecast_error", settings.forecast_error, 0, 10)
        self.temp: Signal = self._source.signal("outdoor_temp")
        self.dew_point: Signal = self._source.signal("outdoor_dew_point")
        self.sky_temp: Signal = self._source.signal("sky_temp")
        self.solar: Signal = self.sun_on(ROOF)
        self._ahead = {
            (name, hours): self._source.signal(name, hours * HOUR_S)
            for name, leads in forecast_hours.items()
            for hours in leads
        }
        self._errors = _Loop("forecast", _error_loop(), clock)

    def sun_on(self, faces: Mapping[Face, float]) -> Signal:
        """The weighted sum of the faces' irradiance, at the cost of one face. Weights in m² give watts."""
        return self._source.sun_on(faces)

    def humidity_ratio(self, xp: Namespace, episode: Episode, tick: Value) -> Value:
        return moist_air.saturation_humidity_ratio(xp, self.dew_point(xp, episode, tick), self.pressure_pa)

    def rh(self, xp: Namespace, temp: Value, humidity_ratio: Value) -> Value:
        """The relative humidity of any air at this site."""
        return moist_air.relative_humidity(xp, temp, humidity_ratio, self.pressure_pa)

    @property
    def observations(self) -> list[Reading]:
        now = [Reading(name, *SCALES[name], f"{MEANINGS[name]}, in the coming step") for name in SCALES]
        return now + [
            Reading(f"{name}_in_{hours}h", *SCALES[name], f"forecast for {hours} h from now, with its error")
            for name, hours in self._ahead
        ]

    def observe(self, xp: Namespace, episode: Episode, tick: Value) -> dict[str, Value]:
        now = {"outdoor_temp": self.temp, "outdoor_dew_point": self.dew_point, "solar": self.solar}
        seen = {name: signal(xp, episode, tick) for name, signal in now.items()}
        for (name, hours), signal in self._ahead.items():
            label, true = f"{name}_in_{hours}h", signal(xp, episode, tick)
            # Errors linger, or an agent could average them away.
            error = self._errors(xp, episode, tick, label) * (self._error * FORECAST_ERROR[name] * math.sqrt(hours))
            seen[label] = true * xp.maximum(1 + error, 0.0) if name == "solar" else true + error
        return seen


@cache
def _error_loop() -> np.ndarray:
    return np.tile(normal_loop(4, 1.0, FORECAST_MEMORY_H, FORECAST_MEMORY_H), 2)


class _Table:
    def __init__(self, values: np.ndarray) -> None:
        self._values = compact(values)

    def __call__(self, xp: Namespace, episode: Episode, tick: Value) -> Value:
        return at(xp, self._values, tick)


class _Loop:
    """A signal that each episode enters at a point of its own. Its values hold two laps, so a step needn't wrap."""

    def __init__(self, stream: str, values: np.ndarray, clock: Clock, lead_s: float = 0.0) -> None:
        middles_s = (np.arange(len(clock.times_s)) + 0.5) * clock.step_s + lead_s
        self._stream, self._places = stream, middles_s // GRID_S % LOOP_LENGTH
        self._values = values

    def __call__(self, xp: Namespace, episode: Episode, tick: Value, stream: str = "") -> Value:
        entry = episode.integer(stream or self._stream, LOOP_LENGTH)
        return xp.lookup(self._values, xp.lookup(self._places, tick) + entry)


class _Measured:
    def __init__(self, weather: Weather, clock: Clock) -> None:
        self._weather, self._clock = weather, clock

    def signal(self, name: str, lead_s: float = 0.0) -> Signal:
        weather = self._weather
        if name == "solar":
            return self.sun_on(ROOF, lead_s)
        series = {"outdoor_temp": weather.temp, "outdoor_dew_point": weather.dew_point, "sky_temp": weather.sky_temp}
        return _Table(self._means(series[name], lead_s))

    def sun_on(self, faces: Mapping[Face, float], lead_s: float = 0.0) -> Signal:
        parts = [weight * self._means(self._weather.irradiance(face), lead_s) for face, weight in faces.items()]
        return _Table(np.sum(parts, axis=0))

    def _means(self, series: Series, lead_s: float) -> np.ndarray:
        return self._weather.mean(series, self._clock.times_s + lead_s, self._clock.step_s)


class _Generated:
    def __init__(self, climate: Climate, clock: Clock) -> None:
        self._climate, self._clock = climate, clock

    def signal(self, name: str, lead_s: float = 0.0) -> Signal:
        if name == "solar":
            return self.sun_on(ROOF, lead_s)
        return getattr(_Air(self._climate, self._clock, lead_s), name)

    def sun_on(self, faces: Mapping[Face, float], lead_s: float = 0.0) -> Signal:
        return _Sunshine(self._climate, self._clock, faces, lead_s)


class _Air:
    """`Climate`'s equations."""

    def __init__(self, climate: Climate, clock: Clock, lead_s: float) -> None:
        streams = {"sunniness": "clouds", "cover": "clouds", "warmth": "warmth", "dampness": "dampness"}
        patterns = ("temp_pattern", "temp_per_sunniness", "dew_pattern", "dew_per_sunniness")
        self._dew_per_warmth = climate.dew_per_warmth
        self._parts: dict[str, Signal] = {
            **{name: _Loop(stream, loops(climate)[name], clock, lead_s) for name, stream in streams.items()},
            **{name: _Table(clock.table(climate.pattern(name), lead_s=lead_s)) for name in patterns},
        }

    def outdoor_temp(self, *when: Any) -> Value:
        names = ("temp_pattern", "temp_per_sunniness", "sunniness", "warmth")
        pattern, per_sunniness, sunniness, warmth = (self._parts[name](*when) for name in names)
        return pattern + per_sunniness * sunniness + warmth

    def outdoor_dew_point(self, xp: Namespace, *when: Any) -> Value:
        names = ("dew_pattern", "dew_per_sunniness", "sunniness", "warmth", "dampness")
        pattern, per_sunniness, sunniness, warmth, dampness = (self._parts[name](xp, *when) for name in names)
        dew_point = pattern + per_sunniness * sunniness + self._dew_per_warmth * warmth + dampness
        return xp.minimum(dew_point, self.outdoor_temp(xp, *when))

    def sky_temp(self, xp: Namespace, *when: Any) -> Value:
        temp, dew_point = self.outdoor_temp(xp, *when), self.outdoor_dew_point(xp, *when)
        return sky_temp(xp, temp, dew_point, self._parts["cover"](xp, *when))


class _Sunshine:
    def __init__(self, climate: Climate, clock: Clock, faces: Mapping[Face, float], lead_s: float) -> None:
        from_s = clock.times_s + lead_s
        tables = [
            [weight * series.mean(from_s, from_s + clock.step_s) for series in climate.sun_patterns(face)]
            for face, weight in faces.items()
        ]
        self._beam, self._diffuse = map(_Table, np.sum(tables, axis=0))
        self._shares = [_Loop("clouds", loops(climate)[name], clock, lead_s) for name in ("beam", "diffuse")]

    def __call__(self, *when: Any) -> Value:
        return self._beam(*when) * self._shares[0](*when) + self._diffuse(*when) * self._shares[1](*when)
