"""The paper's hollow concrete specimens, left outdoors with no cooling."""

from typing import Any

import numpy as np
import pandas as pd

from thermogym.data.outdoors.weather import Weather
from thermogym.data.series import DAY_S
from thermogym.errors import InputError, require_known
from thermogym.physics.moist_air import relative_humidity
from thermogym.plants.room.exposure import exposure, free_run
from thermogym.plants.room.presets import preset_room

SPECIMENS = ("nc", "ec100")
STEP_S = 600
WARM_UP_STEPS = round(4 * DAY_S / STEP_S)


def simulate_specimen(preset: str, weather: Weather, start: Any, end: Any, **changes: Any) -> pd.DataFrame:
    """A row every 10 minutes from `start` to `end`, both included, after the four days before.

    Args:
        preset: "nc" or "ec100". They differ in latent heat alone.
        weather: From `read_weather`.
        start, end: Times on the weather's clock.
        changes: Any of `melt_temp`, `melt_range_k`, `latent_j_per_m3`, `conductivity_w_per_m_k`, `absorptance`, the
            other parameters of a room, `pcm` and `grid`, as for `preset_room`.
    """
    require_known("specimen", preset, among=SPECIMENS)
    model, times = preset_room(f"{preset}-specimen", **changes), pd.date_range(start, end, freq=f"{STEP_S}s")
    times_s, known = (times - pd.Timestamp(0)).total_seconds().to_numpy(), weather.temp
    if not len(times) or not (known.repeats or known.start_s <= times_s[0] <= times_s[-1] <= known.end_s):
        raise InputError(f"Can't simulate from {start} to {end}. The weather: {weather.describe().splitlines()[0]}.")
    run = free_run(model, weather, times_s[0] + np.arange(-WARM_UP_STEPS, len(times) - 1) * STEP_S, STEP_S)
    now = exposure(model.equations, weather, times_s - STEP_S / 2, STEP_S)
    temp = now["outdoor_temp"]
    rh = relative_humidity(np, temp, now["outdoor_humidity_ratio"], weather.pressure_pa)
    inside = {name: values[-len(times) :] for name, values in run.items()}
    return pd.DataFrame({"time": times, "outdoor_temp": temp, "outdoor_rh": rh, **inside})
