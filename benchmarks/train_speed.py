"""Time `thermogym train` on time-of-use, start-up included, and compare each agent with the tuned thermostat.

    python benchmarks/train_speed.py                                       # every plant, both algorithms, seeds 0 to 2
    python benchmarks/train_speed.py --plants dx --algos ppo --seeds 0
    python benchmarks/train_speed.py --jobs 2                              # two runs at once, one core each (Linux)

Each run is the real command with its default steps, in a new process with no compilation cache. Scoring starts once
all have ended, so that it takes no core from them. The exit status is 1 if any run misses its target.
"""

import argparse
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import thermogym
from thermogym.bench.reporting.findings import interval
from thermogym.bench.running.trial import EPISODES
from thermogym.bench.statistics import Difference

SCENARIO = "time-of-use"
LIMITS_S = {"gradient": 60, "ppo": 180}
PLANTS = list(thermogym.registered_plants())
HEADER = ["Plant", "Algorithm", "Seed", "Wall, s", "CPU, s", "Δ return", "Target"]


class Run(NamedTuple):
    plant: str
    algo: str
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


def timed(run: Run, folder: Path, core: int | None) -> tuple[float, float]:
    """Wall and CPU seconds."""
    command = [str(Path(sysconfig.get_path("scripts")) / "thermogym"), "train", run.plant, "--algo", run.algo]
    command += ["--scenario", SCENARIO, "--seed", str(run.seed), "--out", str(folder / run.name)]
    pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    log = folder / f"{run.name}.log"
    with log.open("wb") as output:
        began_s = time.perf_counter()
        process = subprocess.Popen([*pinned, *command], stdout=output, stderr=output, env=environment)
        # Unlike getrusage, this counts one child alone while others run.
        _, status, usage = os.wait4(process.pid, 0)
        wall_s, process.returncode = time.perf_counter() - began_s, os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{log.read_text(encoding='utf-8')[-2000:]}")
    print(f"{run.name}: {wall_s:.0f} s", file=sys.stderr)
    return wall_s, usage.ru_utime + usage.ru_stime


def all_timed(runs: list[Run], folder: Path, jobs: int) -> dict[Run, tuple[float, float]]:
    free = SimpleQueue[int | None]()
    for core in sorted(os.sched_getaffinity(0))[:jobs] if jobs > 1 else [None]:
        free.put(core)

    def on_a_free_core(run: Run) -> tuple[float, float]:
        core = free.get()
        try:
            return timed(run, folder, core)
        finally:
            free.put(core)

    with ThreadPoolExecutor(jobs) as pool:
        return dict(zip(runs, pool.map(on_a_free_core, runs), strict=True))


def verdict(algo: str, wall_s: float, gain: Difference) -> str:
    """Beating the thermostat means that the whole interval is above 0."""
    faults = [f"over {LIMITS_S[algo]} s"] * (wall_s > LIMITS_S[algo]) + ["no clear gain"] * (not gain.lo > 0)
    return f"missed: {', '.join(faults)}" if faults else "met"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plants", nargs="+", choices=PLANTS, default=PLANTS)
    parser.add_argument("--algos", nargs="+", choices=list(LIMITS_S), default=list(LIMITS_S))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N")
    parser.add_argument("--jobs", type=int, choices=range(1, (os.cpu_count() or 1) + 1), default=1, metavar="N")
    given = parser.parse_args()
    runs = list(dict.fromkeys(Run(*each) for each in product(given.plants, given.algos, given.seeds)))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        seconds = all_timed(runs, Path(folder), given.jobs)
        for plant in dict.fromkeys(given.plants):
            own = [run for run in runs if run.plant == plant]
            agents = {run.name: Path(folder, run.name) for run in own}
            results = thermogym.bench.run(plant, agents=agents, scenario=SCENARIO)
            for run in own:
                (wall_s, cpu_s), gain = seconds[run], results.difference(run.name, "return")
                cells = f"{wall_s:.0f}", f"{cpu_s:.0f}", interval(gain), verdict(run.algo, wall_s, gain)
                rows.append([*map(str, run), *cells])
    for row in (HEADER, ["---"] * len(HEADER), *rows):
        print(f"| {' | '.join(row)} |")
    print(f"\nΔ return is against the tuned thermostat, with its 95% interval over {EPISODES} paired test episodes.")
    sys.exit(any(row[-1] != "met" for row in rows))


if __name__ == "__main__":
    main()
