"""Time every command and public call on a small input, and on one ten times the usual size.

    python benchmarks/commands.py [--only NAME] [--beside CHECKOUT] [--targets] [--small] [--rounds N]

Each cell runs in a new process with an empty cache folder. A command's time is by the clock, with start-up and
compiling. A call's time is the mean over many calls, after the first. Memory is the peak of the resident sizes, summed
over the processes. The usual sizes are a week of one-minute rows, the DX paper's 133,718 rows, 100 episodes, 4,096
environments (64 for `mpc`), a day's episode and PPO's default training.
The logs are simulated, and making them is not timed.

`--targets` times instead `bench` and `mpc` at their defaults, on each plant.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve()
THERMOGYM = [sys.executable, "-c", "from thermogym.cli import main; main()"]
POLL_S, SEED = 0.05, 7
ENV_IDS = {"fridge": "thermogym/Fridge-v0", "dx": "thermogym/DXUnit-v0", "room": "thermogym/PCMRoom-v0"}
WEEK = 7 * 24 * 60


class Row(NamedTuple):
    """`words` follow `thermogym`, or else `call` and the name of a function here. `{n}` in them is the size."""

    name: str
    words: str
    unit: str
    sizes: tuple[int, ...]


ROWS = [
    Row("inspect", "inspect household-{n}.csv", "rows", (1440, 10 * WEEK)),
    Row("fit", "fit fridge freezer-{n}.csv --out out", "rows", (2880, 10 * WEEK)),
    Row("predict", "predict household household-{n}.csv --out out.csv", "rows", (1440, 10 * WEEK)),
    Row("study", "study dx dx-{n}.csv --out out", "rows", (30_000, 1_337_180)),
    Row("train", "train fridge --model fermenter --steps {n} --out out", "steps", (400_000, 80_000_000)),
    Row("bench", "bench room --scenario mild --episodes {n} --out out", "episodes", (10, 1000)),
    Row("bench mpc", "bench dx --model nist --agents mpc --episodes {n} --out out", "episodes", (10, 1000)),
    Row("record", "record fridge --model paper --episodes {n} --out out-v0", "episodes", (10, 1000)),
    Row("reset", "call reset room ec100 {n}", "environments", (1, 40_960)),
    Row("render", "call render dx nist {n}", "hours", (6, 240)),
    Row("agent.predict", "call predict dx nist thermostat {n}", "environments", (1, 40_960)),
    Row("agent.predict", "call predict room pcm-board gradient {n}", "environments", (1, 40_960)),
    Row("agent.predict", "call predict fridge paper mpc {n}", "environments", (1, 640)),
]
TARGETS = [
    row
    for plant in ENV_IDS
    for row in (
        Row("bench", f"bench {plant} --out out", "episodes", (100,)),
        Row("bench mpc", f"bench {plant} --agents mpc --out out", "episodes", (100,)),
        Row("agent.predict", f"call predict {plant} default mpc {{n}}", "environments", (1,)),
    )
]


class Cost(NamedTuple):
    clock_s: float
    cpu_s: float
    peak_bytes: float


def measured(words: list[str], folder: Path, settings: dict[str, str] | None = None) -> tuple[Cost, str]:
    """What a program takes over all its processes, and what it prints."""
    cpu_s, peak_bytes, began, output = {}, 0, time.perf_counter(), folder / "output.txt"
    with output.open("w") as stream:
        program = psutil.Popen(words, cwd=folder, env=settings, stdout=stream, stderr=subprocess.STDOUT)
        while program.poll() is None:
            with suppress(psutil.NoSuchProcess):
                processes = [program, *program.children(recursive=True)]
                cpu_s |= {process.pid: sum(process.cpu_times()[:2]) for process in processes}
                peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
            time.sleep(POLL_S)
    cost, printed = Cost(time.perf_counter() - began, sum(cpu_s.values()), peak_bytes), output.read_text("utf-8")
    if program.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{printed[-2000:]}")
    return cost, printed


def made(plant: str, model: str, count: str, **keywords):
    import gymnasium as gym

    import thermogym  # noqa: F401 (it registers the environments)

    keywords |= {} if model == "default" else {"model": model}
    return (
        gym.make(ENV_IDS[plant], **keywords) if count == "1" else gym.make_vec(ENV_IDS[plant], int(count), **keywords)
    )


def repeated(call: Callable[[], object]) -> Iterator[float]:
    """Each call's seconds, for about a second."""
    end = None
    while end is None or time.perf_counter() < end:
        began = time.perf_counter()
        call()
        yield time.perf_counter() - began
        end = end or time.perf_counter() + 1


def reset(plant: str, model: str, count: str) -> Iterator[float]:
    env = made(plant, model, count)
    return repeated(lambda: env.reset(seed=SEED))


def render(plant: str, model: str, hours: str) -> Iterator[float]:
    """The frame at the end of an episode."""
    env = made(plant, model, "1", episode_hours=int(hours), render_mode="rgb_array")
    env.reset(seed=SEED)
    env.action_space.seed(SEED)
    for _ in range(env.unwrapped.task.episode_steps):
        env.step(env.action_space.sample())
    return repeated(env.render)


def predict(plant: str, model: str, name: str, count: str) -> Iterator[float]:
    """Through a whole episode of one environment, or the first 61 steps of a batch."""
    import thermogym

    env = made(plant, model, count)
    agent, observation, state = thermogym.agents.make(name, env), env.reset(seed=SEED)[0], None
    for _ in range(env.unwrapped.task.episode_steps if count == "1" else 61):
        began = time.perf_counter()
        action, state = agent.predict(observation, state)
        yield time.perf_counter() - began
        observation = env.step(action)[0]


def write_log(path: Path) -> None:
    """The simulated log that its name asks for. `freezer` is the household fridge, as a log of one compartment."""
    from thermogym import model_zoo

    kind, rows = path.stem.split("-")
    count = int(rows)
    log = model_zoo.simulate_dx(count, SEED).log if kind == "dx" else model_zoo.simulate_household(count, SEED)
    log[[name for name in log if kind != "freezer" or not name.startswith("fresh")]].to_csv(path, index=False)


def cost_of(row: Row, size: int, checkout: Path, logs: Path) -> Cost:
    from matplotlib import get_cachedir

    words = row.words.format(n=size).split()
    for at, word in enumerate(words):
        if word.endswith(f"-{size}.csv"):
            words[at] = str(logs / word)
            if not (logs / word).exists():
                write_log(logs / word)
    with TemporaryDirectory() as folder:
        settings = os.environ | {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(Path(folder, "cache"))}
        settings.pop("JAX_COMPILATION_CACHE_DIR", None)
        # Matplotlib lists the fonts once for each user, and not for each run.
        settings["MPLCONFIGDIR"] = get_cachedir()
        program = [sys.executable, str(HERE)] if words[0] == "call" else THERMOGYM
        cost, printed = measured(program + words, Path(folder), settings)
    return cost._replace(clock_s=float(printed.split()[-1])) if words[0] == "call" else cost


def seconds(value: float) -> str:
    size, unit = next((each for each in ((1, "s"), (1e-3, "ms")) if value >= each[0]), (1e-6, "µs"))
    return f"{float(f'{value / size:.3g}'):g} {unit}"


def line(row: Row, size: int, checkouts: list[Path], rounds: int, logs: Path) -> str:
    """The checkouts take turns, and each figure is the median of the rounds."""
    cells = [
        row.name,
        f"`{row.words.format(n='N').removeprefix('call ').partition(' --out')[0]}`",
        f"{size:,} {row.unit.removesuffix('s' * (size == 1))}",
    ]
    runs = [[cost_of(row, size, checkout, logs) for checkout in checkouts] for _ in range(rounds)]
    ours, *others = (Cost(*map(statistics.median, zip(*each, strict=True))) for each in zip(*runs, strict=True))
    cells += [
        seconds(ours.clock_s),
        "" if row.words.startswith("call") else seconds(ours.cpu_s),
        f"{ours.peak_bytes / 1e6:,.0f}",
    ]
    for other in others:
        cells += [seconds(other.clock_s), f"{other.peak_bytes / 1e6:,.0f}", f"{other.clock_s / ours.clock_s:.1f}×"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    if sys.argv[1:2] == ["call"]:
        call = {each.__name__: each for each in (reset, render, predict)}[sys.argv[2]]
        print(statistics.mean(list(call(*sys.argv[3:]))[1:]))
        return
    from timing import hardware

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--only", action="append", choices=list(dict.fromkeys(row.name for row in ROWS)), help="repeat it for several"
    )
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="also time the thermogym in this folder")
    parser.add_argument("--targets", action="store_true")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--rounds", type=int, default=1, metavar="N")
    options = parser.parse_args()
    if options.beside and not (options.beside / "thermogym" / "__init__.py").exists():
        parser.error(f"{options.beside} is no checkout of thermogym.")
    checkouts = [HERE.parents[1], *([options.beside.resolve()] if options.beside else [])]
    header = [
        "what",
        "how",
        "N",
        "time",
        "CPU time",
        "MB",
        *["other's time", "its MB", "speed-up"] * (len(checkouts) - 1),
    ]
    print(f"{hardware()}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    failures = []
    with TemporaryDirectory() as logs:
        for row in TARGETS if options.targets else ROWS:
            for size in row.sizes[: 1 if options.small else None] if row.name in (options.only or [row.name]) else ():
                try:
                    print(line(row, size, checkouts, max(options.rounds, 1), Path(logs)), flush=True)
                except RuntimeError as error:
                    failures.append(str(error))
    sys.exit("\n".join(failures) or 0)


if __name__ == "__main__":
    main()
