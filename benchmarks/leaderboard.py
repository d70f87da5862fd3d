"""Score every shipped agent on the suite, for leaderboard.md, .csv and .png beside this file and README.md's table.

    python benchmarks/leaderboard.py                          # all that is missing or out of date
    python benchmarks/leaderboard.py --seeds gradient=3,ppo=1,sac=0    # fewer training seeds; 0 leaves one out

A network suits one model, so each algorithm is trained on each task, into build/suite/ALGO. Seed 0 is copied into the
package, and is what `thermogym bench suite --agents ALGO` runs. Delete that folder after changing a learner or an
environment. Results are kept in build/leaderboard until the package or a library changes. So the same command goes on
after an interruption, and a later one can add seeds.
"""

import argparse
import re
import shutil
import sys
from pathlib import Path

from loky import cpu_count

import thermogym
from thermogym.bench import SuiteResults
from thermogym.bench.running.jobs import versions
from thermogym.bench.suite import report, tables
from thermogym.bench.suite.tasks import SHIPPED_AGENTS
from thermogym.data.csv_out import write_csv
from thermogym.outputs import MANIFEST, new_file

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
UNTRAINED, SEEDS = ("mpc", "schedule", "pid"), {"gradient": 3, "ppo": 3, "sac": 3}
LEAST_SCORE, LEAST_SHARE_OF_MPC = 75, 0.95
MARKED = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)


def trained(algo: str, seeds: int, **where) -> dict[str, list[Path]]:
    """Each task's folders. Only seed 0 ships, so that no seed is picked for its score."""
    out = BUILD / "suite" / algo
    runs = [thermogym.bench.train_suite(out, algo=algo, seed=seed, progress=True, **where) for seed in range(seeds)]
    for task, folder in runs[0].items():
        skipped = shutil.ignore_patterns(MANIFEST, "curve.csv")
        shutil.copytree(folder, SHIPPED_AGENTS / task / algo, ignore=skipped, dirs_exist_ok=True)
    return {task: [run[task] for run in runs] for task in runs[0]}


def not_run(results: SuiteResults) -> str:
    names = [f"`{name}`" for name in (*UNTRAINED, *SEEDS) if name not in results.agents]
    return f" Not run: {', '.join(names)}." * bool(names)


def target(results: SuiteResults) -> str:
    wanted = f"`gradient` should score at least {LEAST_SCORE}, and at least {LEAST_SHARE_OF_MPC:.0%} of `mpc`'s score."
    if not {"gradient", "mpc"} <= set(results.agents):
        return wanted
    ours, theirs = (results.score(name).mean for name in ("gradient", "mpc"))
    verdict = "meets" if ours >= max(LEAST_SCORE, LEAST_SHARE_OF_MPC * theirs) else "misses"
    return f"{wanted} It {verdict} that, with {ours:.1f} and {ours / theirs:.0%}."


def headline(results: SuiteResults) -> str:
    return (
        f"On [`{results.name}`](docs/suite.md), the tuned thermostat scores 0 and an oracle that knows the future "
        f"scores 100. Brackets hold 95% intervals.\n\n{tables.as_markdown(tables.ranking(results))}\n"
        f"[The leaderboard](benchmarks/leaderboard.md) has each task.{not_run(results)}\n"
    )


def page(results: SuiteResults) -> str:
    parts = [
        "# Leaderboard",
        f"`python benchmarks/leaderboard.py` writes this page. {tables.caption(results)} "
        "[The manual](../docs/suite.md) describes the tasks. Each network is trained on its own task, with the "
        f"default settings.{not_run(results)}",
        tables.as_markdown(tables.ranking(results)),
        target(results),
        "## Performance profiles",
        "![The share of runs above each score](leaderboard.png)",
        "## Each task",
        "Scores are means over training seeds, and † marks more violation than the thermostat's. "
        "[leaderboard.csv](leaderboard.csv) has the intervals, savings and violations.",
        tables.as_markdown(tables.scores_by_task(results)),
        "## Versions",
        ", ".join(map(" ".join, versions().items())) + ".",
    ]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def publish(results: SuiteResults, folder: Path, readme: Path) -> None:
    after, found = MARKED.subn(lambda _: headline(results), (ROOT / "README.md").read_text(encoding="utf-8"))
    if found != 1:
        sys.exit("README.md must have the lines <!-- leaderboard --> and <!-- /leaderboard -->, once each.")
    write_csv(results.by_task.round(3), folder / "leaderboard.csv")
    with new_file(folder / "leaderboard.png") as file:
        report.profiles(results).savefig(file, dpi=100, metadata={"Software": None})
    for path, text in {folder / "leaderboard.md": page(results), readme: after}.items():
        with new_file(path) as file:
            file.write_text(text, encoding="utf-8")
    print(f"Wrote {folder / 'leaderboard'}.md, .csv and .png, and {readme}")


def seed_counts(text: str) -> dict[str, int]:
    counts = {algo: int(count) for algo, count in (pair.split("=") for pair in text.split(","))}
    if not set(counts) <= set(SEEDS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(SEEDS)}")
    return SEEDS | counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=seed_counts, default=SEEDS, metavar="ALGO=N,...", help="by default, 3 of each")
    parser.add_argument("--jobs", type=int, default=cpu_count(), help="worker processes")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to use instead")
    given = parser.parse_args()
    where = {"jobs": given.jobs, "scheduler": given.scheduler}
    agents = {name: name for name in UNTRAINED}
    agents |= {algo: trained(algo, seeds, **where) for algo, seeds in given.seeds.items() if seeds > 0}
    results = thermogym.bench.run(
        "suite", BUILD / "suite-results", agents=agents, cache=BUILD / "leaderboard", progress=True, **where
    )
    print(tables.as_text(results), target(results), sep="\n")
    if results.failures:
        sys.exit("\n".join(f"{name} failed. {why}" for name, why in results.failures.items()))
    publish(results, ROOT / "benchmarks", ROOT / "README.md")


if __name__ == "__main__":
    try:
        main()
    except thermogym.ThermogymError as error:
        sys.exit(str(error))
