"""Time and peak memory of reading a simulated log of 1 s rows."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from growth import apart, peak_mb
from timing import hardware

import thermogym


def write_log(path: Path, days: int, pattern: str) -> None:
    """The same day over and over. `pattern` is the date's, and the time of day follows it."""
    rng, seconds = np.random.default_rng(0), np.arange(86_400)
    on = seconds // 900 % 2
    temps = np.array([4, 22]) + rng.normal(0, 0.3, (len(seconds), 2))
    clocks = pd.to_datetime(seconds, unit="s").strftime("%H:%M:%S")
    power_w = 2 + on * rng.normal(90, 2, len(seconds))
    rows = zip(clocks, *temps.T, on, power_w, strict=True)
    day = "".join("DATE {},{:.2f},{:.2f},{},{:.1f}\n".format(*row) for row in rows)
    with path.open("w") as file:
        file.write("time,fresh_temp,ambient_temp,compressor,power\n")
        file.writelines(day.replace("DATE", date) for date in pd.date_range("2023", periods=days).strftime(pattern))


def read(path: Path) -> str:
    began = time.perf_counter()
    rows = len(thermogym.read_log(path, "fridge").runs[0])
    return f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB: {time.perf_counter() - began:.0f} s, {peak_mb():.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--dates", default="%Y-%m-%d")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_log(log := Path(folder, "log.csv"), given.days, given.dates)
        print(hardware(), apart(read, log), sep="\n")
