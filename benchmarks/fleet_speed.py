"""Time fleets beside `make_vec` and CityLearn, and measure their memory. It prints the tables of fleets.md.

    python benchmarks/fleet_speed.py --peers build/peers    # `make speed` installs CityLearn there

A run is a whole episode with random actions, and its reset, which is where a fleet gets its steady start.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from timing import Run, compare, hardware, rounded, vector

import thermogym

SIZE, LARGE_SIZE, LEAST_RATIO = 10_000, 100_000, 0.7
MEMORY = """
import resource, sys, thermogym
env = thermogym.make_fleet(sys.argv[1], int(sys.argv[2]), scenario="tracking")
for seed in range(2):
    env.reset(seed=seed)
    action = env.action_space.sample()
    while not env.step(action)[3]:
        pass
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def fleet(env) -> Run:
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(16)]

    def run() -> int:
        env.reset()
        for step in range(env.task.episode_steps):
            env.step(actions[step % len(actions)])
        return env.task.episode_steps * env.size

    return run


def printed(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=7, metavar="N")
    given = parser.parse_args()
    peer = 0.0
    if given.peers:
        script = Path(__file__).with_name("fleet_speed_peer.py")
        label, _, rate = printed(given.peers / "citylearn/bin/python", script, given.peers).rpartition("\n")
        print(f"{label}: {rounded(peer := float(rate))} building-steps a second.")
    print(f"{hardware()}\n\n| Plant | Keywords | Member-steps a second | Share of `make_vec`'s | Times CityLearn's |")
    print("| --- | --- | ---: | ---: | ---: |")
    for name, plant in thermogym.registered_plants().items():
        for keywords in ({}, {"scenario": "tracking"}, {"control": "broadcast"}):
            env = thermogym.make_fleet(name, SIZE, **keywords)
            rates = compare(fleet(env), vector(plant.env_id, SIZE, env.task.episode_steps), given.rounds)
            share = f"{rates.ratio:.0%}" + ", **missed**" * (rates.ratio < LEAST_RATIO)
            times = f"{float(f'{rates.ours / peer:.2g}'):,.0f}" if peer else ""
            print(
                f"| {name} | {', '.join(keywords.values())} | {rounded(rates.ours)} | {share} | {times} |", flush=True
            )
    for name in thermogym.registered_plants():
        peak_kib = int(printed(sys.executable, "-c", MEMORY, name, LARGE_SIZE))
        print(f"{name}: a process with {LARGE_SIZE:,} members peaks at {peak_kib * 1.024 / 1000:.0f} MB.")


if __name__ == "__main__":
    main()
