"""Weather like that of the log to which a room was fitted."""

from dataclasses import dataclass

import numpy as np

from thermogym.data.outdoors.generator import Climate, Wander
from thermogym.data.outdoors.solar import Face, Site
from thermogym.data.series import Series
from thermogym.errors import InputError
from thermogym.model import Model

# Assumed, as a fitted model doesn't keep the log's humidity.
DEW_POINT_DEPRESSION_K = 6.0
# Assumed: how far clouds move the sun from that of the log's mean day.
MOST_SUN_SPREAD = 0.5


@dataclass(frozen=True)
class LoggedClimate(Climate):
    """Its sun is what the log's sensor read in each hour of a mean day, so it needs no site, date or face."""

    hourly_sun_w_m2: tuple[float, ...]

    def sun_patterns(self, face: Face) -> tuple[Series, Series]:
        sun = self.pattern("hourly_sun_w_m2", first_hour=0.5)
        return sun, sun


def logged_climate(model: Model) -> tuple[Climate, str]:
    """The log's mean, daily wave and spread of days, and its mean day's sun under clouds; and that in words."""
    if "outdoor" not in model.task:
        raise InputError("weather='log' needs a model from `thermogym fit room`, and this one has no log.")
    air, sun = model.task["outdoor"], model.task["sun"]
    temps = air["mean"] + air["daily_swing_k"] * np.cos((np.arange(24) - air["peak_hour"]) * (np.pi / 12))
    dew_point, flat = air["mean"] - max(air["daily_swing_k"], DEW_POINT_DEPRESSION_K), (0.0,) * 24
    # A mean day near the log's brightest reading was cloudless, and can't get brighter.
    headroom = sun["most_w_m2"] / max(*sun["hourly_w_m2"], 1e-9) - 1
    climate = LoggedClimate(
        site=Site(0, 0, 0),
        day_of_year=1,
        temp_pattern=tuple(temps.tolist()),
        temp_per_sunniness=flat,
        dew_pattern=(dew_point,) * 24,
        dew_per_sunniness=flat,
        dew_per_warmth=1.0,
        brightness=_evenly(1.0, np.clip(headroom, 0, MOST_SUN_SPREAD)),
        warmth=_evenly(0.0, air["day_sd_k"] * 3**0.5),
        dampness=_evenly(0.0, 0.0),
        hourly_sun_w_m2=tuple(sun["hourly_w_m2"]),
    )
    return climate, f"simulated after the log's, around {air['mean']:.1f} °C"


def _evenly(middle: float, reach: float) -> Wander:
    return Wander(tuple(np.linspace(middle - reach, middle + reach, 21).tolist()), 0.0, 1.0, 48.0)
