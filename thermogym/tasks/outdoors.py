"""The weather that a task meets. All of it depends on the seed alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thermogym.data.outdoors.generator import Climate, climates, loops
from thermogym.data.outdoors.solar import Face
from thermogym.data.outdoors.weather import Weather, sky_temp
from thermogym.errors import InputError, unknown_name
from thermogym.physics import moist_air
from thermogym.physics.values import Namespace, Value
from thermogym.tasks.disturbances import Disturbance, stored_signal
from thermogym.tasks.episode import Now, Signal, compact
from thermogym.tasks.keywords import Keywords
from thermogym.tasks.sensors import Reading
from thermogym.tasks.timing.clock import Clock

ROOF = {Face(): 1.0}
SCALES = {"outdoor_temp": ("°C", 25.0, 10.0), "outdoor_dew_point": ("°C", 15.0, 10.0), "solar": ("W/m²", 0.0, 800.0)}
MEANINGS = {"outdoor_temp": "outdoor air", "outdoor_dew_point": "outdoor dew point", "solar": "sun on level ground"}
# Assumed: a forecast's standard error one hour ahead, in K or as a share of the sun. It grows as the lead's root.
FORECAST_ERROR = {"outdoor_temp": 0.4, "outdoor_dew_point": 0.4, "solar": 0.08}


@dataclass(frozen=True, kw_only=True)
class WeatherKeywords(Keywords):
    """The keywords of an environment that has an outdoors."""

    weather: Any = "summer"


def weather_of(value: Any, timezone: str | None) -> tuple[Weather | Climate, str]:
    """What the keyword `weather` stands for at a plant in this zone, and that in words."""
    if isinstance(value, Weather | Climate):
        return value, "as given in Python"
    if isinstance(value, str) and value in climates():
        return climates()[value], f"simulated, from the built-in climate {value}"
    options = dict(value) if isinstance(value, Mapping) else {"path": value}
    if not isinstance(path := options.pop("path", None), str | PathLike):
        raise InputError(
            f"weather must be a name, a path, a dict with a path, or from read_weather, not {value!r:.60}."
        )
    if not Path(path).suffix and not Path(path).exists():
        raise unknown_name("weather", Path(path).name, [*climates(), "a weather file"])
    from thermogym.data.outdoors.files import read_weather

    given: dict[str, Any] = {"plant_timezone": timezone} | options
    return read_weather(path, **given), f"that of {Path(path).name}"


class Outdoors:
    """The weather's `disturbances`, and the `signals` and `observations` that follow from them."""

    def __init__(self, weather: Weather | Climate, clock: Clock) -> None:
        self._weather, self._clock, self.pressure_pa = weather, clock, weather.pressure_pa
        self.disturbances = {name: self._air(name, name) for name in SCALES if name != "solar"}
        self.disturbances["solar"] = self.sun_on(ROOF)
        self.signals: dict[str, Signal] = {
            "pressure_pa": lambda now: self.pressure_pa,
            "outdoor_humidity_ratio": lambda now: moist_air.saturation_humidity_ratio(
                now.xp, now["outdoor_dew_point"], self.pressure_pa
            ),
            "outdoor_rh": lambda now: self.rh(now.xp, now["outdoor_temp"], now["outdoor_humidity_ratio"]),
        }
        self.observations = [Reading(name, *SCALES[name], f"{MEANINGS[name]}, in the coming step") for name in SCALES]

    def sun_on(self, faces: Mapping[Face, float]) -> Disturbance:
        """The weighted sum of the faces' irradiance, at the cost of one face. Weights in m² give watts."""
        return Disturbance(self._sun(faces), "solar", memory_h=12.0, proportional=True, error=FORECAST_ERROR["solar"])

    def sky(self) -> Disturbance:
        """The temperature of the sky, to which surfaces radiate."""
        return self._air("sky_temp", "outdoor_temp")

    def rh(self, xp: Namespace, temp: Value, humidity_ratio: Value) -> Value:
        """The relative humidity of any air at this site."""
        return moist_air.relative_humidity(xp, temp, humidity_ratio, self.pressure_pa)

    def _air(self, name: str, follows: str) -> Disturbance:
        return Disturbance(self._mean(name), follows, error=FORECAST_ERROR[follows])

    def _mean(self, name: str) -> Signal:
        """A quantity's mean over the step."""
        weather, clock = self._weather, self._clock
        if isinstance(weather, Weather):
            series = getattr(weather, name.removeprefix("outdoor_"))
            return _from_table(weather.mean(series, clock.times_s, clock.step_s))
        streams = {"sunniness": "clouds", "cover": "clouds", "warmth": "warmth", "dampness": "dampness"}
        parts = {part: stored_signal(self._clock, stream, loops(weather)[part]) for part, stream in streams.items()}
        for part in ("temp_pattern", "temp_per_sunniness", "dew_pattern", "dew_per_sunniness"):
            parts[part] = _from_table(clock.table(weather.pattern(part)))
        return partial(_generated_air, weather, parts, name)

    def _sun(self, faces: Mapping[Face, float]) -> Signal:
        weather, from_s, step_s = self._weather, self._clock.times_s, self._clock.step_s
        if isinstance(weather, Weather):
            means = [weight * weather.mean(weather.irradiance(face), from_s, step_s) for face, weight in faces.items()]
            return _from_table(np.sum(means, axis=0))
        patterns = [
            [weight * series.mean(from_s, from_s + step_s) for series in weather.sun_patterns(face)]
            for face, weight in faces.items()
        ]
        beam, diffuse = map(_from_table, np.sum(patterns, axis=0))
        shares = [stored_signal(self._clock, "clouds", loops(weather)[name]) for name in ("beam", "diffuse")]
        return lambda now: beam(now) * shares[0](now) + diffuse(now) * shares[1](now)


def _from_table(values: np.ndarray) -> Signal:
    return partial(Now.at, table=compact(values))


def _generated_air(climate: Climate, parts: Mapping[str, Signal], name: str, now: Now) -> Value:
    """`Climate`'s equations."""
    sunniness, warmth = parts["sunniness"](now), parts["warmth"](now)
    temp = parts["temp_pattern"](now) + parts["temp_per_sunniness"](now) * sunniness + warmth
    if name == "outdoor_temp":
        return temp
    dew_point = parts["dew_pattern"](now) + parts["dew_per_sunniness"](now) * sunniness
    dew_point = now.xp.minimum(dew_point + climate.dew_per_warmth * warmth + parts["dampness"](now), temp)
    return dew_point if name == "outdoor_dew_point" else sky_temp(now.xp, temp, dew_point, parts["cover"](now))
