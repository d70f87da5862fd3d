"""The weather as a room's step takes it, and a room left alone in it."""

import math
from types import SimpleNamespace

import numpy as np

from thermogym.data.outdoors.generator import Climate, loops
from thermogym.data.outdoors.solar import Face
from thermogym.data.outdoors.weather import Weather, sky_temp
from thermogym.data.series import DAY_S, Series
from thermogym.model import Model
from thermogym.physics.moist_air import saturation_humidity_ratio
from thermogym.plants.room.physics.layered import OFF, LayeredRoom

FLOATS = SimpleNamespace(
    **vars(math),
    minimum=min,
    maximum=max,
    clip=lambda value, low, high: low if value < low else high if value > high else value,
    where=lambda condition, yes, no: yes if condition else no,
)
"""An `xp` on Python floats, several times quicker than NumPy for one room."""


def through_glass(cosine: np.ndarray) -> np.ndarray:
    """Solar gain at an angle, over that head on. It follows clear double glazing: 0.85 at 60° and 0.68 at 70°."""
    return 1 - (1 - cosine) ** 2.7


def sunlit_faces(plant: object) -> dict[str, dict[Face, float]]:
    """Each of a room's solar disturbances, as faces with their areas."""
    if not isinstance(plant, LayeredRoom):
        return {"solar": {Face(): 1.0}}
    groups = {each.name: (each.patches, None) for each in plant.elements if each.exposed}
    faces: dict[str, dict[Face, float]] = {}
    for name, (patches, passes) in (groups | {"window": (plant.windows, through_glass)}).items():
        for area_m2, tilt_deg, azimuth_deg in patches:
            areas, face = faces.setdefault(f"{name}_sun_w", {}), Face(tilt_deg, azimuth_deg, passes)
            areas[face] = areas.get(face, 0.0) + area_m2
    return faces


def exposure(plant: object, weather: Weather | Climate, times_s: np.ndarray, step_s: float) -> dict[str, np.ndarray]:
    """Each step's means. A climate gives its average day. Before a file begins, its first day repeats."""
    faces = sunlit_faces(plant)
    if isinstance(weather, Climate):
        usual = {name: float(values.mean()) for name, values in loops(weather).items()}

        def mean(series: Series) -> np.ndarray:
            return series.mean(times_s, times_s + step_s)

        def sun(face: Face) -> np.ndarray:
            beam, diffuse = map(mean, weather.sun_patterns(face))
            return beam * usual["beam"] + diffuse * usual["diffuse"]

        temp = mean(weather.pattern("temp_pattern")) + usual["warmth"]
        dew_point = mean(weather.pattern("dew_pattern")) + weather.dew_per_warmth * usual["warmth"] + usual["dampness"]
        sky = sky_temp(np, temp, dew_point, usual["cover"])
    else:
        if not weather.temp.repeats:
            times_s = times_s + np.maximum(np.ceil((weather.temp.start_s - times_s) / DAY_S), 0) * DAY_S

        def sun(face: Face) -> np.ndarray:
            return weather.mean(weather.irradiance(face), times_s, step_s)

        temp, dew_point, sky = (
            weather.mean(series, times_s, step_s) for series in (weather.temp, weather.dew_point, weather.sky_temp)
        )
    return {
        "outdoor_temp": temp,
        "outdoor_humidity_ratio": saturation_humidity_ratio(np, np.minimum(dew_point, temp), weather.pressure_pa),
        "sky_temp": sky,
        **{name: np.sum([m2 * sun(face) for face, m2 in areas.items()], axis=0) for name, areas in faces.items()},
    }


def free_run(model: Model, weather: Weather, times_s: np.ndarray, step_s: float) -> dict[str, np.ndarray]:
    """Draw 0 of a layered room, empty and uncooled: `indoor_temp` and `melt_fraction` after the step from each time."""
    plant, params = model.equations, {name: float(values[0]) for name, values in model.draws.items()}
    columns = exposure(plant, weather, times_s, step_s) | {"occupied": np.zeros(len(times_s))}
    first_day = {name: float(values[: math.ceil(DAY_S / step_s)].mean()) for name, values in columns.items()}
    site = {"pressure_pa": weather.pressure_pa}
    state, rows = plant.start(FLOATS, params, first_day["outdoor_temp"], 50.0, first_day | site), []
    for row in np.column_stack(list(columns.values())).tolist():
        state, outputs = plant.step(FLOATS, params, state, OFF, dict(zip(columns, row, strict=True)) | site, step_s)
        rows.append((state["indoor_temp"], outputs["melt_fraction"]))
    return dict(zip(("indoor_temp", "melt_fraction"), np.transpose(rows), strict=True))
