"""Train an agent on the even mix of scenarios in MIXES, with the default model, steps and settings.

    python agents/train_shipped.py fridge ppo --seed 1    # into build/agents/fridge/ppo-1
    python agents/train_shipped.py fridge ppo --ship      # seed 0, and then into the package
    python agents/train_shipped.py fridge gradient --fleet tracking --ship    # one that a fleet's members share

A finished agent is trained anew, and an interrupted one goes on. Ship again whenever a default model or an
environment's observations change.
"""

import argparse
import shutil
from pathlib import Path

import thermogym
from thermogym.agents.learning.training import ALGORITHMS
from thermogym.errors import ThermogymError
from thermogym.fleet.keywords import SCENARIOS as FLEET_SCENARIOS
from thermogym.outputs import MANIFEST

ROOT = Path(__file__).resolve().parents[1]
FLEET_SIZE = 1000
# Named one by one, so that a new scenario doesn't change what the shipped agents learn.
MIXES = {
    "fridge": ("default", "time-of-use", "heavy-use"),
    "dx": ("default", "time-of-use", "demand-response", "heat-wave"),
    "room": ("default", "time-of-use", "mild"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("plant", choices=list(MIXES))
    parser.add_argument("algo", choices=list(ALGORITHMS))
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--fleet", choices=list(FLEET_SCENARIOS), help="train on a fleet, in this scenario")
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, build/agents/PLANT/ALGO-SEED")
    parser.add_argument("--ship", action="store_true", help="also copy it to thermogym/plants/PLANT/agents/ALGO")
    given = parser.parse_args()
    if given.ship and given.seed != 0:
        parser.error("only seed 0 ships, so that no seed is picked for its score")
    out = given.out or ROOT / "build" / "agents" / given.plant / f"{given.fleet or given.algo}-{given.seed}"
    lesson = {"scenario": given.fleet, "fleet": FLEET_SIZE} if given.fleet else {"scenario": MIXES[given.plant]}
    try:
        thermogym.agents.train(given.plant, out, algo=given.algo, seed=given.seed, progress=True, **lesson)
    except ThermogymError as error:
        parser.exit(1, f"{error}\n")
    if given.ship:
        shipped = ROOT / "thermogym" / "plants" / given.plant / "agents" / given.algo / (given.fleet or "")
        shutil.copytree(out, shipped, ignore=shutil.ignore_patterns(MANIFEST, "curve.csv"), dirs_exist_ok=True)


if __name__ == "__main__":
    main()
