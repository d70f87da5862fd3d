"""The layered room beside six programs on BESTEST's free-floating cases: python benchmarks/bestest.py FOLDER

FOLDER has 725650TYCST.epw.gz, from github.com/NREL/BESTEST-GSR.
"""

import argparse
from pathlib import Path

import numpy as np

import thermogym
from thermogym.model_zoo import free_run, preset_room

# ASHRAE Standard 140-2020, Table B8-5: the lowest and highest of six programs' hourly zone temperatures, in °C.
RANGES = {
    "600": {"mean": (24.3, 26.1), "min": (-13.8, -9.9), "max": (62.4, 68.4)},
    "900": {"mean": (24.5, 25.7), "min": (0.6, 2.2), "max": (43.3, 46.0)},
}
WARM_UP_HOURS = 14 * 24


def hourly_temps(case: str, weather, steps_per_hour: int) -> np.ndarray:
    step_s = 3600 / steps_per_hour
    times_s = np.arange(-WARM_UP_HOURS * steps_per_hour, 8760 * steps_per_hour) * step_s
    temps = free_run(preset_room(f"bestest-{case}"), weather, times_s, step_s)["indoor_temp"]
    step_means = (temps[1:] + temps[:-1]) / 2
    return step_means[-8760 * steps_per_hour :].reshape(8760, -1).mean(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps-per-hour", type=int, default=6)
    arguments = parser.parse_args()
    weather = thermogym.read_weather(arguments.folder / "725650TYCST.epw.gz")
    print("| case | annual | thermogym, °C | six programs, °C |\n| --- | --- | --- | --- |")
    for case, ranges in RANGES.items():
        temps = hourly_temps(case, weather, arguments.steps_per_hour)
        for name, (low, high) in ranges.items():
            print(f"| {case}FF | {name} | {getattr(temps, name)():.1f} | {low} to {high} |")
