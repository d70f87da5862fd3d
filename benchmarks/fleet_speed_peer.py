"""Time CityLearn's five buildings of 2022. `fleet_speed.py` runs this in that library's own environment.

Its latest release downloads its data, so they are taken from the last release that has them inside.
"""

import statistics
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from citylearn.citylearn import CityLearnEnv
from timing import steps_per_s

STEPS = 500

WEATHER = [
    "outdoor_dry_bulb_temperature",
    "outdoor_relative_humidity",
    "diffuse_solar_irradiance",
    "direct_solar_irradiance",
]
# Today's names for the columns, by the start of the file's name.
COLUMNS = {
    "Building": [
        "month",
        "hour",
        "day_type",
        "daylight_savings_status",
        "indoor_dry_bulb_temperature",
        "average_unmet_cooling_setpoint_difference",
        "indoor_relative_humidity",
        "non_shiftable_load",
        "dhw_demand",
        "cooling_demand",
        "heating_demand",
        "solar_generation",
    ],
    "weather": [*WEATHER, *(f"{name}_predicted_{lead}" for name in WEATHER for lead in (1, 2, 3))],
    "pricing": ["electricity_pricing", *(f"electricity_pricing_predicted_{lead}" for lead in (1, 2, 3))],
    "carbon": ["carbon_intensity"],
}

source = Path(sys.argv[1], "citylearn-data/citylearn/data/citylearn_challenge_2022_phase_1")
with TemporaryDirectory() as folder:
    for start, names in COLUMNS.items():
        for file in source.glob(f"{start}*.csv"):
            pd.read_csv(file, header=0, names=names).to_csv(Path(folder, file.name), index=False)
    schema = (source / "schema.json").read_text(encoding="utf-8")
    for lead, hours in enumerate((6, 12, 24), 1):
        schema = schema.replace(f"_predicted_{hours}h", f"_predicted_{lead}")
    Path(folder, "schema.json").write_text(schema, encoding="utf-8")
    env = CityLearnEnv(str(Path(folder, "schema.json")), root_directory=folder, central_agent=True)
actions = [[space.sample() for space in env.action_space] for _ in range(STEPS)]


def run() -> int:
    for action in actions:
        env.step(action)
    return STEPS * len(env.buildings)


env.reset()
print(f"CityLearn {version('citylearn')}, {len(env.buildings)} buildings, steps of {env.seconds_per_time_step:g} s")
print(statistics.median(steps_per_s(run)[0] for _ in range(3)))
