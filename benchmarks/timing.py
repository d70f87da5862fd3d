"""What the speed benchmarks share. It needs Gymnasium alone, as peers run it from environments of their own."""

import os
import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym

Run = Callable[[], int]
"""Do some work, and return the number of steps in it."""

HEADER = (
    "| what | steps/s | simulated s/s | yardstick | its steps/s | ratio | target | compile and warm-up, s |\n"
    "|---|---|---|---|---|---|---|---|"
)


class Rates(NamedTuple):
    ours: float
    peer: float
    ratio: float
    warm_up_s: float

    def row(self, label: str, peer_label: str, step_s: float, target: float | None = None) -> str:
        verdict = "" if target is None else f"{target:g}×" + ("" if self.ratio >= target else ", **missed**")
        ratio = f"{self.ratio:.0f}" if self.ratio >= 10 else f"{self.ratio:.2f}"
        cells = [label, rounded(self.ours), rounded(self.ours * step_s), peer_label, rounded(self.peer), f"{ratio}×"]
        return f"| {' | '.join(cells)} | {verdict} | {self.warm_up_s:.1f} |"


def rounded(value: float) -> str:
    size, suffix = next((each for each in ((1e9, " G"), (1e6, " M"), (1e3, " k")) if value >= each[0]), (1, ""))
    return f"{float(f'{value / size:.3g}'):g}{suffix}"


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {os.cpu_count()} cores; Python {platform.python_version()}, Gymnasium {gym.__version__}"


def steps_per_s(run: Run) -> tuple[float, float]:
    """The rate, and the seconds that it was measured over."""
    began = time.perf_counter()
    steps = run()
    took_s = time.perf_counter() - began
    return steps / took_s, took_s


def compare(ours: Run, peer: Run, rounds: int) -> Rates:
    """Medians of interleaved rounds, after one to warm up."""
    first_rate, first_s = steps_per_s(ours)
    peer()
    pairs = [(steps_per_s(ours)[0], steps_per_s(peer)[0]) for _ in range(rounds)]
    rate, peer_rate = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(mine / theirs for mine, theirs in pairs)
    return Rates(rate, peer_rate, ratio, max(first_s * (1 - first_rate / rate), 0.0))


def single(env_id: str, steps: int, **keywords: object) -> Run:
    """Random actions, made ahead."""
    env = gym.make(env_id, **keywords)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    env.reset(seed=0)

    def run() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def vector(env_id: str, count: int, steps: int, episodes: int = 1, **keywords: object) -> Run:
    envs = gym.make_vec(env_id, num_envs=count, vectorization_mode="vector_entry_point", **keywords)
    envs.action_space.seed(0)
    actions = [envs.action_space.sample() for _ in range(16)]
    envs.reset()

    def run() -> int:
        for _ in range(episodes):
            envs.reset()
            for step in range(steps):
                envs.step(actions[step % len(actions)])
        return episodes * steps * count

    return run
