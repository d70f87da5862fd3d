"""Each agent's share of the oracle's gain on the default plants, under `time-of-use`. It prints agents.md's table.

    python benchmarks/shares.py

The learners are those of agents/train_shipped.py, with seeds 0 to 2. Any that build/agents lacks are trained first.
"""

import runpy
import subprocess
import sys
from itertools import product
from pathlib import Path

from loky import cpu_count

import thermogym
from thermogym.bench.suite.tables import as_markdown

ROOT, SEEDS = Path(__file__).resolve().parents[1], range(3)
TRAINING = ROOT / "agents" / "train_shipped.py"
PLANTS = list(runpy.run_path(str(TRAINING))["MIXES"])
TARGETS = {"mpc": (93, 93, 93), "gradient": (88, 80, 88), "ppo": (70, 50, 70), "sac": (40, 40, 40)}
"""In percent, for the fridge, the DX units and the room."""


def trained(plant: str, algo: str) -> list[Path]:
    folders = [ROOT / "build" / "agents" / plant / f"{algo}-{seed}" for seed in SEEDS]
    for seed, folder in zip(SEEDS, folders, strict=True):
        if not folder.exists():
            subprocess.run([sys.executable, TRAINING, plant, algo, "--seed", str(seed)], check=True)
    return folders


def main() -> None:
    results, rows = {}, []
    for plant in PLANTS:
        agents = {name: name if name == "mpc" else trained(plant, name) for name in TARGETS} | {"oracle": "oracle"}
        cache = ROOT / "build" / "leaderboard"
        results[plant] = thermogym.bench.run(
            plant, agents=agents, scenario="time-of-use", jobs=cpu_count(), cache=cache
        )
    for name, (place, plant) in product(TARGETS, enumerate(PLANTS)):
        found, target = results[plant], TARGETS[name][place]
        share, met = found.oracle_share(name), found.oracle_share(name).mean >= target and found.keeps_limits(name)
        violations = (found.mean(each, "violation_kh") for each in (name, "thermostat"))
        rows.append(
            {
                "Agent": name,
                "Plant": plant,
                "Share of the oracle's gain, %": "{:.1f} [{:.1f}, {:.1f}]".format(*share),
                "Target": f"{target}, {'met' if met else 'missed'}",
                "Violation (thermostat's), K·h": "{:.3f} ({:.3f})".format(*violations),
            }
        )
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
