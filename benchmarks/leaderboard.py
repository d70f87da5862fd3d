"""Rebuild leaderboard.md, .csv and .png beside this file, and the headline rows of README.md.

    python benchmarks/leaderboard.py                                  # all that is missing or out of date
    python benchmarks/leaderboard.py --env dx --agents mpc,oracle     # a part; the rest comes from what is kept

Each agent's result in each scenario is kept in build/leaderboard, and reused until the agent, the environment or a
library's version changes. Missing training seeds are trained first, into build/agents; delete that folder after
changing a model or an environment.
"""

import argparse
import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from loky import cpu_count

import thermogym
from thermogym.bench import Results
from thermogym.bench.reporting import figures, findings
from thermogym.bench.reporting.cautions import cautions
from thermogym.bench.running.entrants import BASELINE, ORACLE
from thermogym.bench.running.jobs import versions
from thermogym.bench.statistics import Difference, paired_difference
from thermogym.data.csv_out import write_csv
from thermogym.outputs import new_file
from thermogym.report import plots
from thermogym.report.page import shown

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
HEADLINE, EPISODES = "time-of-use", 50
SCENARIOS = {
    "fridge": ("default", HEADLINE, "heavy-use"),
    "dx": ("default", HEADLINE, "demand-response"),
    "room": ("default", HEADLINE, "mild"),
}
CELLS = [(plant, scenario) for plant, scenarios in SCENARIOS.items() for scenario in scenarios]
LEARNERS, EXTRA_SEEDS = ("ppo", "sac", "gradient"), (1, 2)
HEADLINE_AGENTS = (ORACLE, "mpc", *LEARNERS, "schedule", "pid", BASELINE)
# The least share of the oracle's gain, in percent, for the best agent of each group.
TARGETS = {("mpc",): 80, ("gradient",): 80, ("ppo", "sac"): 50}
RECIPE = ("model", "scenarios", "steps", "settings")
IDLE = ("random", "off")
MARKED = re.compile(r"(?<=<!-- leaderboard -->\n).*?(?=<!-- /leaderboard -->)", re.DOTALL)
Cells = dict[tuple[str, str], Results]


def entrants(plant: str, scenario: str) -> dict[str, list]:
    """Seed 0 of a learner is the shipped agent."""
    agents = {}
    for name in thermogym.agents.names(plant):
        agents[name] = [thermogym.registered_plants()[plant].trained_agents.get(name, name)]
        if scenario == HEADLINE and name in LEARNERS:
            agents[name] += [BUILD / "agents" / plant / f"{name}-{seed}" for seed in EXTRA_SEEDS]
    return agents


def untrained(sources: list) -> list[Path]:
    return [source for source in sources if isinstance(source, Path) and not (source / "agent.json").exists()]


def play(plant: str, scenario: str, given: argparse.Namespace) -> bool:
    """Whether every chosen agent finished."""
    agents = {name: each for name, each in entrants(plant, scenario).items() if name in (given.agents or [name])}
    for name, sources in agents.items():
        for folder in untrained(sources):
            recipe = [sys.executable, ROOT / "agents" / "train_shipped.py", plant, name, "--out", folder]
            subprocess.run([*recipe, "--seed", folder.name.rpartition("-")[2]], check=True)
    print(f"\n{plant}, {scenario}", flush=True)
    where = {"jobs": given.jobs, "scheduler": given.scheduler, "cache": BUILD / "leaderboard"}
    results = thermogym.bench.run(
        plant, agents=agents, scenario=scenario, episodes=given.episodes, progress=True, **where
    )
    print(findings.as_text(results), *(f"{name} failed. {why}" for name, why in results.failures.items()), sep="\n")
    return not results.failures


def kept_cells(episodes: int) -> Cells:
    cells = {}
    for plant, scenario in CELLS:
        agents = {name: each for name, each in entrants(plant, scenario).items() if not untrained(each)}
        found = thermogym.bench.cached(
            plant, BUILD / "leaderboard", agents=agents, scenario=scenario, episodes=episodes
        )
        if found:
            cells[plant, scenario] = found
    return cells


def absent(cells: Cells, plant: str, scenario: str) -> list[str]:
    finished = cells[plant, scenario].rollouts if (plant, scenario) in cells else ()
    return [name for name in thermogym.agents.names(plant) if name not in finished]


def share_checks(cells: Cells) -> list[dict[str, str]]:
    rows = []
    for plant in SCENARIOS:
        results = cells.get((plant, HEADLINE))
        for group, target in TARGETS.items():
            row = {"Environment": plant, "Agent": " or ".join(group), "Target, %": f"≥ {target}"}
            if not results or not {ORACLE, *group} <= set(results.rollouts):
                rows.append(row | {"Met": "not run"})
                continue
            best = max(group, key=lambda name: results.mean(name, "return"))
            share, excess_kh = results.oracle_share(best), results.difference(best, "violation_kh").mean
            faults = ["too small a share"] * (share.mean < target) + ["more violation"] * (excess_kh > 0)
            faults += ["the oracle has no clear gain"] * math.isnan(share.mean)
            measured = {
                "Agent": best,
                "Share of oracle's gain, %": findings.interval(share),
                "Δ violation, K·h": shown(excess_kh),
                "Oracle's Δ cost, %": findings.interval(results.difference(ORACLE, "settled_cost", percent=True)),
            }
            rows.append(row | measured | {"Met": f"no: {', '.join(faults)}" if faults else "yes"})
    return rows


def order_checks(cells: Cells) -> list[dict[str, str]]:
    """The oracle against the best other agent, and the better idle agent against the worst controller."""
    rows = []
    for (plant, scenario), results in cells.items():
        row = {"Environment": plant, "Scenario": scenario, "Oracle is best": "not run", "Idle are worst": "not run"}
        controllers = [name for name in results.rollouts if name not in (ORACLE, *IDLE)]
        if ORACLE in results.rollouts:
            rival = next(name for name in results.rollouts if name != ORACLE)
            behind = gap(results, rival, ORACLE)
            row["Oracle is best"] = f"{'yes' if behind.mean < 0 else 'no'}: {rival} {findings.interval(behind)}"
        if set(IDLE) <= set(results.rollouts):
            idle = next(name for name in results.rollouts if name in IDLE)
            closest = min(controllers, key=lambda name: gap(results, name, idle).lo)
            ahead = gap(results, closest, idle)
            verdict = "yes" if ahead.lo > 0 else "no"
            row["Idle are worst"] = f"{verdict}: {closest} {findings.interval(ahead)} on {idle}"
        rows.append(row)
    return rows


def gap(results: Results, agent: str, other: str) -> Difference:
    return paired_difference(*(results.scores(name, "return") for name in (agent, other)))


def mixed_recipes(cells: Cells) -> list[str]:
    """A shipped agent and the seeds in build/agents can fall out of step, and are then no sample of one recipe."""
    notes = []
    for plant, name in ((plant, name) for plant, scenario in cells if scenario == HEADLINE for name in LEARNERS):
        if len(folders := entrants(plant, HEADLINE).get(name, [])) > 1 and not untrained(folders):
            first, *rest = (json.loads((folder / "agent.json").read_bytes())["training"] for folder in folders)
            if parts := [part for part in RECIPE if any(other[part] != first[part] for other in rest)]:
                notes.append(f"The training seeds of `{name}` on {plant} differ in their {', '.join(parts)}.")
    return notes


def targets(cells: Cells) -> str:
    missing = [
        f"- {plant}, {scenario}: {', '.join(names)}"
        for plant, scenario in CELLS
        if (names := absent(cells, plant, scenario))
    ]
    return paragraphs(
        f"Under `{HEADLINE}`, `mpc`, `gradient` and the better of `ppo` and `sac` should each reach a share of the "
        "oracle's gain in return, with no more violation than the thermostat.",
        table(share_checks(cells)),
        "The oracle's mean return should be the best, and every controller should clearly beat the idle agents, "
        "`random` and `off`. Each cell gives the closest rival's difference in return.",
        table(order_checks(cells)),
        *mixed_recipes(cells),
        "\n".join(["Not run, or out of date:\n", *missing]) if missing else "",
    )


def page(cells: Cells, episodes: int) -> str:
    parts = [
        "# Leaderboard",
        f"`python benchmarks/leaderboard.py` writes this page. All results are simulated, on each environment's "
        f"default model and the same {episodes} test episodes for every agent. Δ is the paired difference from the "
        "tuned thermostat, with its 95% interval; [the manual](../docs/benchmark.md) explains the statistics, and "
        "[leaderboard.csv](leaderboard.csv) has every KPI. The oracle knows the draw and the future, and is the best "
        f"plan found, not a proven bound. Under `{HEADLINE}`, each learner has {1 + len(EXTRA_SEEDS)} training seeds; "
        "elsewhere it is the shipped agent alone. Decision time is CPU time in a batch of all the episodes.",
        "The rules are tuned for the return as it is. The learners train with about twice its weight on violation, and "
        "MPC keeps a margin, so a rule misses the test of no more violation more often; the return compares them all "
        "alike. `dqn` does not ship, and is left out.",
        "![Cost against violation](leaderboard.png)",
        "## Targets",
        targets(cells),
    ]
    for (plant, scenario), results in cells.items():
        rows = findings.ranking(results)
        for row in rows:
            name = row["Agent"]
            row["Δ return"] = findings.interval(results.difference(name, "return")) * (name != BASELINE)
            row["Worst tenth's return"] = shown(results.worst_tenth(name, "return"))
            row["Decision, ms a step"] = f"{results.decision_ms(name):.2g}"
        parts += [
            f"## {plant}, {scenario}",
            f"{findings.headline(results)} The model is `{results.model}`. " + " ".join(cautions(results)),
            table(rows),
        ]
        if repeated := [name for name in results.rollouts if len(results.entries[name].train_seeds) > 1]:
            caption = "Differences from the thermostat, as interquartile means over training seeds:"
            parts += [caption, table(findings.changes(results, repeated, iqm=True))]
    return paragraphs(*parts, "## Versions", ", ".join(map(" ".join, versions().items())) + ".") + "\n"


def headline_rows(scores: pd.DataFrame, episodes: int) -> str:
    """From the rows of leaderboard.csv. A column for each environment, so that the README's table stays short."""
    scores = scores[scores.scenario == HEADLINE].set_index(["env", "agent", "score"])

    def cell(plant: str, agent: str) -> str:
        if (plant, agent, "settled_cost") not in scores.index:
            return "not run"
        cost, violation = (scores.loc[plant, agent, score] for score in ("settled_cost", "violation_kh"))
        saving = f"{-cost.percent:z.0f}%".replace("-", "−")
        if violation.difference > 0:
            return f"{saving} †"
        return f"**{saving}**" if cost.percent_hi < 0 and agent != ORACLE else saving

    agents, plants = [name for name in HEADLINE_AGENTS if name != BASELINE], scores.index.unique("env")
    return paragraphs(
        f"How much each controller saves on the electricity bill against a tuned thermostat, in {episodes} simulated "
        f"episodes under the `{HEADLINE}` tariff:",
        table([{"Controller": f"`{name}`"} | {plant: cell(plant, name) for plant in plants} for name in agents]),
        "Bold is a clear saving with no loss of comfort, and † means that the temperature strayed more from its band. "
        "The `oracle` knows the future, so it shows what is possible. "
        "[The leaderboard](benchmarks/leaderboard.md) has the intervals.\n",
    )


def picture(cells: Cells, path: Path) -> None:
    plants = [plant for plant, scenario in cells if scenario == HEADLINE]
    fig, (axes,) = plots.figure(1, len(plants) or 1, height=3.8)
    styles, markers = figures.styles_of(HEADLINE_AGENTS), {}
    for ax, plant in zip(axes, plants, strict=False):
        agents = [name for name in HEADLINE_AGENTS if name in cells[plant, HEADLINE].rollouts]
        figures.draw_cost_against_violation(ax, cells[plant, HEADLINE], agents, styles)
        markers |= dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))
        ax.set_title(f"{plant}, {HEADLINE}", loc="left", fontsize=11, fontweight="bold")
        ax.set_ylabel(ax.get_ylabel() if ax is axes[0] else "")
    fig.legend(markers.values(), markers, loc="outside lower center", ncols=len(HEADLINE_AGENTS), frameon=False)
    with new_file(path) as file:
        fig.savefig(file, dpi=120, metadata={"Software": None})


def summary(cells: Cells) -> pd.DataFrame:
    tables = pd.concat({cell: results.summary for cell, results in cells.items()}, names=["env", "scenario", "row"])
    return tables.reset_index().drop(columns="row").map(lambda x: float(f"{x:.4g}") if isinstance(x, float) else x)


def table(rows: list[dict[str, str]]) -> str:
    columns = list(max(rows, key=len))
    lines = [columns, ["---"] * len(columns), *([row.get(column, "") for column in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part.rstrip(" ") for part in parts if part)


def publish(cells: Cells, episodes: int, folder: Path, readme: Path) -> None:
    before = (ROOT / "README.md").read_text(encoding="utf-8")
    after, found = MARKED.subn(lambda _: headline_rows(summary(cells), episodes), before)
    if found != 1:
        sys.exit("README.md must have the lines <!-- leaderboard --> and <!-- /leaderboard -->, once each.")
    write_csv(summary(cells), folder / "leaderboard.csv")
    picture(cells, folder / "leaderboard.png")
    for path, text in {folder / "leaderboard.md": page(cells, episodes), readme: after}.items():
        with new_file(path) as file:
            file.write_text(text, encoding="utf-8")
    print(f"Wrote {folder / 'leaderboard'}.md, .csv and .png, and {readme}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    known = {
        "env": set(SCENARIOS),
        "scenario": {scenario for _, scenario in CELLS},
        "agents": {name for plant in SCENARIOS for name in thermogym.agents.names(plant)},
    }
    for option, names in known.items():
        parser.add_argument(f"--{option}", type=lambda text: text.split(","), help=f"any of {','.join(sorted(names))}")
    parser.add_argument("--episodes", type=int, default=EPISODES, help=f"under {EPISODES}, it writes to build/trial")
    parser.add_argument("--jobs", type=int, default=cpu_count(), help="worker processes")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to use instead")
    parser.add_argument("--fresh", action="store_true", help="first drop all kept results, but not the trained agents")
    parser.add_argument("--no-run", action="store_true", help="only write out what is kept")
    given = parser.parse_args()
    for option, names in known.items():
        if unknown := set(getattr(given, option) or ()) - names:
            parser.error(f"--{option} has no {', '.join(unknown)}; choose from {', '.join(sorted(names))}")
    if given.fresh:
        shutil.rmtree(BUILD / "leaderboard", ignore_errors=True)

    finished = [
        play(plant, scenario, given)
        for plant, scenario in CELLS
        if plant in (given.env or [plant]) and scenario in (given.scenario or [scenario]) and not given.no_run
    ]
    if not (cells := kept_cells(given.episodes)):
        sys.exit("No results are kept for the present code, so nothing was written.")
    print(f"\n{targets(cells)}\n")
    if given.episodes < EPISODES:
        publish(cells, given.episodes, BUILD / "trial", BUILD / "trial" / "README.md")
    else:
        publish(cells, given.episodes, ROOT / "benchmarks", ROOT / "README.md")
    sys.exit(0 if all(finished) else "Some agents failed: see above.")


if __name__ == "__main__":
    try:
        main()
    except thermogym.ThermogymError as error:
        sys.exit(str(error))
