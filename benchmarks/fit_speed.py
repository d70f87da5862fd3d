"""Time `thermogym fit` as a user runs it, start-up and compiling included, and show how good each fit is.

    python benchmarks/fit_speed.py [--beside CHECKOUT] [--plant fridge|room] [--rows N] [--demo] [--seed 0]

The logs are simulated, with a row a minute: a two-compartment fridge and a cooled room, each for a week and for 84,960
rows. Making them is not timed. CHECKOUT is another version, which gets the same logs. Each command runs once, with its
default options. CPU time and memory are summed over its processes, and memory is the peak of their resident sizes.
The error and the coverage are the fit's own, open loop on the 15% that it held out.
"""

import argparse
import json
import math
import os
import platform
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from commands import Cost, measured

import thermogym
from thermogym.data.csv_out import write_csv
from thermogym.model_zoo import simulate_household

ROWS = (10_080, 84_960)
THIS = Path(thermogym.__file__).parents[1]


def simulate_room(rows: int, seed: int) -> pd.DataFrame:
    """Air, a wall and a coil under a thermostat with a setback, sun and a random load."""
    rng, found = np.random.default_rng(seed), []
    air, wall, coil_w, load_w, weather_k, cooling = 24.0, 24.0, 0.0, 0.0, 0.0, 0
    for minute, (gust, front, noise) in enumerate(rng.normal(size=(rows, 3)).tolist()):
        hour = minute / 60 % 24
        load_w, weather_k = 0.98 * load_w + 15 * gust, 0.9997 * weather_k + 0.05 * front
        outdoor = 28 + weather_k + 5 * math.cos((hour - 15) * math.pi / 12)
        solar = max(700 * math.cos((hour - 12) * math.pi / 12), 0.0)
        reading = air + 0.05 * noise
        cooling = int(reading > (26 if 9 <= hour < 17 else 24) + (-0.5 if cooling else 0.5))
        found.append((round(reading, 2), round(outdoor, 1), round(solar), cooling))
        coil_w += (2500 * cooling - coil_w) / 4
        into_wall_w = 450 * (air - wall)
        air += 60 * (200 + load_w + 0.4 * solar - coil_w - into_wall_w + 45 * (outdoor - air)) / 7e5
        wall += 60 * (into_wall_w + 0.5 * solar + 35 * (outdoor - wall)) / 8e6
    table = pd.DataFrame(found, columns=["indoor_temp", "outdoor_temp", "solar", "cooling"])
    table.insert(0, "time", pd.date_range("2023-06-05", periods=rows, freq="min"))
    return table


LOGS = {"fridge": simulate_household, "room": simulate_room}


def timed(checkout: Path, arguments: list[str], folder: Path) -> Cost:
    words = [sys.executable, "-c", "from thermogym.cli import main; main()", *arguments]
    return measured(words, folder, os.environ | {"PYTHONPATH": str(checkout.resolve())})[0]


def report(job: str, version: str, cost: Cost, model: Path) -> None:
    found = json.loads((model / "model.json").read_text())["diagnostics"]
    errors = ", ".join(f"{each['rmse_k']['this model']:.3f}" for each in found["held_out"].values())
    covered = ", ".join(f"{each['coverage']:.0%}" for each in found["held_out"].values())
    print(
        f"| {job} | {version} | {cost.clock_s:.1f} | {cost.cpu_s:.0f} | {cost.peak_bytes / 2**30:.1f} "
        f"| {errors} | {covered} | {found['worst_r_hat']:.3f} | {found['least_effective_draws']} |",
        flush=True,
    )


def compare(plant: str, rows: int, checkouts: dict[str, Path], seed: int, folder: Path) -> None:
    log, clock_s = f"{plant}-{rows}.csv", []
    write_csv(LOGS[plant](rows, seed), folder / log, force=True)
    for number, (version, checkout) in enumerate(checkouts.items()):
        model = f"{plant}-{rows}-{number}"
        cost = timed(checkout, ["fit", plant, log, "--out", model, "--seed", str(seed), "--force"], folder)
        report(f"`fit {plant}`, {rows:,} rows", version, cost, folder / model)
        clock_s.append(cost.clock_s)
    if len(clock_s) > 1:
        print(f"| | this is faster by | {clock_s[1] / clock_s[0]:.1f}× | | | | | | |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT")
    parser.add_argument("--plant", choices=list(LOGS), action="append", help="only this one")
    parser.add_argument("--rows", type=int, action="append", help="in place of the two usual lengths; may be repeated")
    parser.add_argument("--demo", action="store_true", help="time `thermogym demo` too")
    parser.add_argument("--seed", type=int, default=0, help="of the fits and their logs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this folder, and leave the outputs there")
    options = parser.parse_args()
    if options.beside and not (options.beside / "thermogym" / "__init__.py").is_file():
        parser.error(f"{options.beside} is not a checkout of thermogym")
    checkouts = {"this": THIS} | ({"beside": options.beside} if options.beside else {})
    print(f"{platform.machine()}, {os.cpu_count()} cores; Python {platform.python_version()}\n")
    print(
        "| job | version | clock, s | CPU, s | memory, GiB | RMSE, K | covered | worst R-hat | fewest effective draws |"
    )
    print("|---" * 9 + "|", flush=True)
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for plant in options.plant or LOGS:
            for rows in options.rows or ROWS:
                compare(plant, rows, checkouts, options.seed, folder)
        if options.demo:
            report("`demo`", "this", timed(THIS, ["demo", "--out", "demo"], folder), folder / "demo" / "model")


if __name__ == "__main__":
    main()
