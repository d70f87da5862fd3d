"""Run agents on every task of the suite."""

import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from thermogym.agents.learning.training import ALGORITHMS
from thermogym.bench.running.cache import kept_outcomes
from thermogym.bench.running.entrants import BASELINE, ORACLE, Entrant, labelled
from thermogym.bench.running.factories import Factory, made_by
from thermogym.bench.running.jobs import Outcome
from thermogym.bench.running.trial import Agents, Trial, gather, unfinished_beside
from thermogym.bench.running.workers import Workers
from thermogym.bench.suite.tasks import EPISODES, SHIPPED_AGENTS, VERSION, SuiteTask, chosen
from thermogym.bench.suite.training import pattern
from thermogym.envs.single import SingleEnv
from thermogym.errors import InputError, whole_number
from thermogym.outputs import StrPath, check_folder, check_writable, new_folder, paths_among

if TYPE_CHECKING:
    from thermogym.bench.suite.results import SuiteResults

RULES = ("schedule", "pid")


def run_suite(
    out: StrPath | None,
    agents: Agents,
    jobs: int,
    scheduler: str | None,
    cache: StrPath | None,
    force: bool,
    progress: bool,
    tasks: Iterable[str] | None = None,
    episodes: int = EPISODES,
) -> "SuiteResults":
    """As `bench.run`. The jobs of all the tasks share one queue."""
    episodes, some = whole_number("episodes", episodes, 2, EPISODES), chosen(tasks)
    agents = list(agents) if isinstance(agents, Iterator) else agents
    agents = [*RULES, *shipped_networks()] if agents is None else agents
    trials = {task.name: _trial(task, agents, episodes) for task in some}
    _check_seeds(trials)
    kept = None if out is None else unfinished_beside(out)
    if out is not None:
        inputs = [path for trial in trials.values() for path in trial.inputs]
        check_folder(out, "bench", force, keep=inputs + paths_among(cache))
    if cache is not None:
        check_writable(Path(cache) / "*.npz")
    failures = _finish(trials, jobs, scheduler, kept if cache is None else Path(cache), progress)
    from thermogym.bench.suite.report import write_suite
    from thermogym.bench.suite.results import SuiteResults

    command = _command(agents, None if tasks is None else list(trials), episodes, out)
    results = SuiteResults.of(trials, failures, command)
    if out is not None and kept:
        with new_folder(out, "bench", force) as folder:
            write_suite(results, folder)
        shutil.rmtree(kept, ignore_errors=True)
    return results


def shipped_networks() -> list[str]:
    """The algorithms of which a network ships for every task."""
    return [algo for algo in ALGORITHMS if all((SHIPPED_AGENTS / task.name / algo).is_dir() for task in chosen(None))]


def _trial(task: SuiteTask, agents: Agents, episodes: int) -> Trial:
    """Without jobs for the thermostat and the oracle, whose results ship."""
    try:
        sources = labelled(agents, partial(_for_task, task))
        sources.pop(ORACLE, None)
        trial = Trial(task.id, sources, episodes=episodes, **task.keywords)
    except InputError as error:
        raise InputError(f"In the task {task.name}: {error}") from error
    trial.jobs = [job for job in trial.jobs if job.label != BASELINE]
    del trial.entrants[BASELINE]
    return trial


def _for_task(task: SuiteTask, source: Any) -> Any:
    """A network suits one model, so an algorithm's name means the suite's own, and never the plant's."""
    if isinstance(source, Mapping):
        if task.name not in source:
            raise InputError(f"a dict of agents needs an entry for it, but has only {', '.join(map(str, source))}.")
        source = source[task.name]
    if isinstance(source, list | tuple):
        return [_for_task(task, each) for each in source]
    if isinstance(source, str | PurePath) and any(Path(source, task.name).glob("seed-*/agent.json")):
        source = pattern(source, "*")
    if isinstance(source, str) and source in ALGORITHMS:
        folder = SHIPPED_AGENTS / task.name / source
        return folder if folder.is_dir() else Entrant(source, source, trains=True)
    if isinstance(source, str) and (factory := Factory.named(source)):
        return Entrant(replace(factory, task=task.name), source)
    if isinstance(source, str | PurePath):
        return str(source).replace("{task}", task.name)
    if isinstance(source, type) or (callable(source) and not hasattr(source, "predict")):
        return made_by(source, SingleEnv(task.id, **task.keywords), task.name)
    return source


def _check_seeds(trials: Mapping[str, Trial]) -> None:
    """A task with more of them would weigh more."""
    (first_name, first), *others = trials.items()
    for name, trial in others:
        for label, runs in trial.entrants.items():
            if len(runs) != (count := len(first.entrants[label])):
                raise InputError(
                    f"{label} needs as many training seeds on every task, but has {count} on {first_name} "
                    f"and {len(runs)} on {name}."
                )


def _finish(
    trials: Mapping[str, Trial], jobs: int, scheduler: str | None, cache: Path | None, progress: bool
) -> dict[str, str]:
    """Each agent that failed, and why. It fails on all tasks, since the rest alone would flatter it."""
    files = {job: file for trial in trials.values() for job, file in trial.cache_files(cache).items()}
    task_of = {job: name for name, trial in trials.items() for job in trial.jobs}
    outcomes, failed = kept_outcomes(files), dict[str, Outcome]()
    sent = {job: job for job in task_of if job not in outcomes}
    if progress and (untrained := dict.fromkeys(job.label for job in sent if job.entrant.trains)):
        print(f"Training {', '.join(untrained)} on each task, as the suite ships no such agent.", file=sys.stderr)
    hidden = None if progress else True
    with (
        closing(Workers(min(whole_number("jobs", jobs, 0, 1024), len(sent)), scheduler)) as workers,
        tqdm(desc=VERSION, total=len(task_of), initial=len(outcomes), unit="job", disable=hidden, leave=False) as bar,
    ):
        gather(workers, sent, files, outcomes, failed, bar)
    for trial in trials.values():
        trial.outcomes, trial.failed = outcomes, failed
    first_failed = (job for job, outcome in outcomes.items() if outcome is failed.get(job.label))
    return {job.label: f"In the task {task_of[job]}: {outcomes[job].failure}" for job in first_failed}


def _command(agents: Any, tasks: list[str] | None, episodes: int, out: StrPath | None) -> str | None:
    """None if it can't be typed."""
    listed = [agents] if isinstance(agents, str) else agents
    if not isinstance(listed, list | tuple) or not all(isinstance(each, str) and "," not in each for each in listed):
        return None
    options = {"--agents": ",".join(listed), "--tasks": tasks and ",".join(tasks), "--out": out}
    options["--episodes"] = None if episodes == EPISODES else str(episodes)
    return shlex.join(["thermogym", "bench", VERSION, *(str(w) for pair in options.items() if pair[1] for w in pair)])
