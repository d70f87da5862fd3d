"""Time `thermogym fit fridge` and `thermogym demo` as a user runs them, start-up and compiling included.

    python benchmarks/fit_speed.py [--only fit|demo] [--growth] [--seed 0]

The log is simulated, and making it is not timed. Each command runs once, with its default options. CPU time and memory
are summed over its processes, which are polled five times a second; memory is the peak of their resident sizes.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from thermogym.data.csv_out import write_csv
from thermogym.model_zoo import simulate_household

ROWS = 84_960
POLL_S = 0.2
THERMOGYM = Path(sysconfig.get_path("scripts")) / "thermogym"


def measured(arguments: list[str], folder: Path) -> tuple[float, float, float]:
    """The command's seconds by the clock, its CPU seconds, and its peak GiB."""
    cpu_s, peak_bytes, began, output = {}, 0, time.perf_counter(), folder / "output.txt"
    with output.open("w") as stream:
        command = psutil.Popen([THERMOGYM, *arguments], cwd=folder, stdout=stream, stderr=subprocess.STDOUT)
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = [command, *command.children(recursive=True)]
                cpu_s |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
                peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
            time.sleep(POLL_S)
    if command.returncode:
        sys.exit(f"thermogym {' '.join(arguments)} failed:\n{output.read_text()[-2000:]}")
    return time.perf_counter() - began, sum(cpu_s.values()), peak_bytes / 2**30


def report(label: str, cost: tuple[float, float, float], model: Path) -> None:
    found = json.loads((model / "model.json").read_text())["diagnostics"]
    print(
        f"| {label} | {cost[0]:.0f} | {cost[1]:.0f} | {cost[2]:.1f} "
        f"| {found['worst_r_hat']:.3f} | {found['least_effective_draws']} |",
        flush=True,
    )


def fit(rows: int, seed: int, folder: Path) -> tuple[float, float, float]:
    write_csv(simulate_household(rows, seed), folder / f"{rows}.csv")
    cost = measured(["fit", "fridge", f"{rows}.csv", "--out", f"fit-{rows}", "--seed", str(seed)], folder)
    report(f"`fit fridge`, {rows:,} rows to 1,500 draws", cost, folder / f"fit-{rows}")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["fit", "demo"])
    parser.add_argument("--growth", action="store_true", help="after the fit, fit ten times as many rows")
    parser.add_argument("--seed", type=int, default=0, help="of the fit and its log")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this folder, and leave the outputs there")
    options = parser.parse_args()
    versions = f"Python {platform.python_version()}, JAX {version('jax')}, BlackJAX {version('blackjax')}"
    print(f"{platform.machine()}, {os.cpu_count()} cores; {versions}\n")
    print("| command | clock, s | CPU, s | memory, GiB | worst R-hat | fewest effective draws |")
    print("|---|---|---|---|---|---|", flush=True)
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if options.only != "demo":
            usual = fit(ROWS, options.seed, folder)
            if options.growth:
                ratios = (
                    large / small for large, small in zip(fit(10 * ROWS, options.seed, folder), usual, strict=True)
                )
                print(f"| ten times the rows, as a ratio | {' | '.join(f'{ratio:.1f}×' for ratio in ratios)} | | |")
        if options.only != "fit":
            report("`demo`", measured(["demo", "--out", "demo"], folder), folder / "demo" / "model")


if __name__ == "__main__":
    main()
