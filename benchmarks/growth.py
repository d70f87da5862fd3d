"""How start-up, time and memory grow with the number of environments and the episode's length.

Each size runs in a new process. Memory is its peak resident size, Python included.
`fit_speed.py` measures growth with a log's rows.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import gymnasium as gym
import numpy as np
from timing import hardware, steps_per_s, vector

import thermogym

START_UP_ROUNDS = 9
BATCHES = (4096, 40_960, 100_000)
YEAR_HOURS = 365 * 24


def peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def batch(env_id: str, count: int) -> str:
    run = vector(env_id, count, 100)
    rate = statistics.median(steps_per_s(run)[0] for _ in range(3))
    return f"{1e9 / rate:.0f} ns, {peak_mb():.0f} MB"


def episode(env_id: str, hours: float) -> tuple[str, float]:
    """Also a step's cost in the last tenth of the episode, over that in the first."""
    began = time.perf_counter()
    env = gym.make(env_id, episode_hours=hours)
    env.action_space.seed(0)
    actions, steps = [env.action_space.sample() for _ in range(64)], env.unwrapped.task.episode_steps
    env.reset(seed=0)
    set_up_s, tenths = time.perf_counter() - began, np.zeros((5, 10))
    for took_s in tenths:
        for tenth in range(10):
            began = time.perf_counter()
            for step in range(steps // 10):
                env.step(actions[step % len(actions)])
            took_s[tenth] = time.perf_counter() - began
        env.reset()
    typical_s = np.median(tenths, axis=0)
    cell = f"{typical_s.sum() / steps * 1e6:.1f} µs, {set_up_s:.2f} s, {peak_mb():.0f} MB"
    return cell, typical_s[-1] / typical_s[0]


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def start_up() -> None:
    python = [sys.executable, "-c"]
    commands = {"`import gymnasium`": [*python, "import gymnasium"]}
    commands["`thermogym --help`"] = [str(Path(sys.executable).with_name("thermogym")), "--help"]
    for plant, env_id in ((name, each.env_id) for name, each in thermogym.registered_plants().items()):
        made = f"import gymnasium, thermogym; env = gymnasium.make({env_id!r})"
        commands[f"{plant}, import and `gym.make`"] = [*python, made]
        commands[f"{plant}, and a first step"] = [*python, f"{made}; env.reset(); env.step(env.action_space.sample())"]
    times_s = {label: [] for label in commands}
    with tempfile.TemporaryDirectory() as cache:
        # With compiled bytecode, as after `pip install`.
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        for _ in range(1 + START_UP_ROUNDS):
            for label, command in commands.items():
                began = time.perf_counter()
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=settings)
                times_s[label].append(time.perf_counter() - began)
    medians_s = {label: statistics.median(each[1:]) for label, each in times_s.items()}
    print("| start-up | ms | over `import gymnasium` |\n|---|---|---|")
    for label, median_s in medians_s.items():
        print(f"| {label} | {median_s * 1000:.0f} | {median_s / medians_s['`import gymnasium`']:.2f}× |")


def main() -> None:
    print(hardware(), end="\n\n")
    start_up()
    print(f"\n| time a step and environment, and memory | {' | '.join(f'{n:,} environments' for n in BATCHES)} |")
    print("|---|---|---|---|")
    for plant, env_id in ((name, each.env_id) for name, each in thermogym.registered_plants().items()):
        print(f"| {plant} | {' | '.join(apart(batch, env_id, count) for count in BATCHES)} |", flush=True)
    print(
        "\n| time a step, set-up and memory | default episode | ten times as long | a year | its end over its start |"
    )
    print("|---|---|---|---|---|")
    for plant, env_id in ((name, each.env_id) for name, each in thermogym.registered_plants().items()):
        task = thermogym.tasks.make_task(env_id)
        hours = task.episode_steps * task.step_s / 3600
        cells, ratios = zip(*(apart(episode, env_id, each) for each in (hours, 10 * hours, YEAR_HOURS)), strict=True)
        print(f"| {plant} | {' | '.join(cells)} | {ratios[-1]:.2f}× |", flush=True)


if __name__ == "__main__":
    main()
