"""Train an agent on every task of the suite."""

import json
import sys
import warnings
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thermogym.agents.learning.training import ALGORITHMS, train
from thermogym.bench.running.jobs import Outcome, failed
from thermogym.bench.running.workers import Workers
from thermogym.bench.suite.tasks import SuiteTask, chosen
from thermogym.errors import InputError, ThermogymError, require_known, whole_number
from thermogym.outputs import StrPath, check_folder
from thermogym.seeds import LARGEST_SEED


@dataclass(frozen=True, eq=False)
class Lesson:
    label: str
    task: SuiteTask
    folder: Path
    arguments: dict[str, Any]


def train_suite(
    out: StrPath,
    *,
    algo: str = ALGORITHMS[0],
    steps: int | None = None,
    seed: int = 0,
    tasks: Iterable[str] | None = None,
    jobs: int = 0,
    scheduler: str | None = None,
    force: bool = False,
    progress: bool = False,
    **options: Any,
) -> dict[str, Path]:
    """Train an agent for each of the suite's tasks, as `thermogym.agents.train` does for one.

    A task whose folder already holds an agent of this algorithm and seed is skipped, so the same call resumes.

    Args:
        out: Each agent goes into `out/TASK/seed-SEED`, or into `out` itself if that has `{task}` in it.
        algo: `gradient`, `ppo`, `sac` or `dqn`.
        steps: Environment steps for each task. Each algorithm has its default.
        seed: The training seed.
        tasks: The names of the tasks, if not all.
        jobs: The number of worker processes. With 0, all runs in this process.
        scheduler: The address of a Dask cluster to run on instead. Its workers must see `out`.
        force: Train every task anew, and replace whatever its folder holds.
        progress: Print a line for each finished task.
        **options: `tensorboard`, as for `train`. Each task logs into a folder of its own inside it.

    Returns:
        Each task's folder under its name.
    """
    require_known("algorithm", algo, among=ALGORITHMS)
    require_known("keyword", *options, among=["tensorboard"])
    seed = whole_number("seed", seed, 0, LARGEST_SEED)
    steps = None if steps is None else whole_number("steps", steps, 1, 10**12)
    folders, lessons, failures = {}, [], []
    for task in chosen(tasks):
        folder = folders[task.name] = Path(pattern(out, seed).replace("{task}", task.name))
        check_folder(folder, "agent", force)
        if force or not _is_trained(folder, algo, seed, steps):
            arguments: dict[str, Any] = {"algo": algo, "steps": steps, "seed": seed, "force": force}
            arguments |= {name: Path(top, task.name, f"seed-{seed}").resolve() for name, top in options.items() if top}
            lessons.append(Lesson(task.name, task, folder.resolve(), arguments))
    if progress and (kept := len(folders) - len(lessons)):
        print(f"Keeping the agents of {kept} of the {len(folders)} tasks. --force trains them anew.", file=sys.stderr)
    with closing(Workers(min(whole_number("jobs", jobs, 0, 1024), len(lessons)), scheduler, _taught)) as workers:
        for lesson, outcome in workers.outcomes(lessons, ()):
            failures += [f"{lesson.label} failed. {outcome.failure}"] * bool(outcome.failure)
            if progress:
                print(f"{lesson.label}: {outcome.description or 'failed'}", file=sys.stderr, flush=True)
    if failures:
        raise ThermogymError("\n".join(failures))
    return folders


def pattern(out: StrPath, seed: int | str) -> str:
    """Where a seed's agents go, with `{task}` for each task's name."""
    return str(out if "{task}" in str(out) else Path(out, "{task}", f"seed-{seed}"))


def _is_trained(folder: Path, algo: str, seed: int, steps: int | None) -> bool:
    """Another algorithm's agent is refused, as the folders of one pattern would be taken for seeds of one agent."""
    if not (folder / "agent.json").exists():
        return False
    training = json.loads((folder / "agent.json").read_bytes())["training"]
    if (training["algo"], training["seed"]) != (algo, seed) or training["steps"] < (steps or 0):
        raise InputError(
            f"{folder} holds another agent: {training['algo']}, with seed {training['seed']} and "
            f"{training['steps']:,} steps. Choose another folder, or pass --force to replace it."
        )
    return True


def _taught(lesson: Lesson) -> Outcome:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*worse than a roughly tuned thermostat")
            record = train(lesson.task.id, lesson.folder, **lesson.arguments, **lesson.task.keywords).training
    except Exception as error:  # the other tasks finish
        return failed(error)
    ours, theirs = record["kept"]["validation_return"], record["thermostat_validation_return"]
    verdict = "worse" if ours < theirs else "better"
    return Outcome(description=f"{verdict} than a roughly tuned thermostat in validation, {ours:.1f} to {theirs:.1f}")
