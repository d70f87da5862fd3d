"""Finished jobs on disk, each under a digest of all that decided its result."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from thermogym.agents import catalog
from thermogym.agents.array_records import load_record
from thermogym.agents.fingerprint import fingerprint
from thermogym.bench.running.entrants import BASELINE
from thermogym.bench.running.jobs import Job, Outcome
from thermogym.tasks.task import Task


def cache_files(folder: Path | None, task: Task, jobs: Iterable[Job], design: Task | None = None) -> dict[Job, Path]:
    """Where each job's outcome is kept. Ask before they run, so that a later edit can't claim an earlier result.

    A job that a user's code has a part in gets no file, since what that code depends on can't be known.
    """
    if folder is None or task.settings.reward_fn is not None or not _is_ours(type(task.plant)):
        return {}
    shared = [package_digest(), task.env_id, fingerprint(task)]
    designed = [*shared, design and fingerprint(design)]
    keys = {
        job: [designed if job.design else shared, job.versions, job.seeds, job.recorded, agent]
        for job in jobs
        if not job.wrappers and (agent := _identity(job))
    }
    return {job: folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npz" for job, key in keys.items()}


def kept_outcomes(files: dict[Job, Path]) -> dict[Job, Outcome]:
    """Those that can be read. A job whose file is absent, or damaged in any way, runs again."""
    outcomes = {}
    for job, file in files.items():
        with suppress(Exception):
            outcomes[job] = load_record(Outcome, file)
    return outcomes


@cache
def package_digest() -> str:
    """Of thermogym's code, and of the data and weights that come with it."""
    return _digest(Path(__file__).parents[2].rglob("*"))


def _identity(job: Job) -> str | None:
    """A rule's or planner's name, or a digest of a trained agent's files. None for any other agent."""
    name, rules = job.entrant.typed, catalog.rules_of(job.plant.name)
    if job.entrant.folder:
        return _digest(job.entrant.folder.iterdir())
    ours = all(_is_ours(rules[each]) for each in (name, BASELINE) if each in rules)
    return name if ours and name in (*rules, *catalog.PLANNERS) else None


def _is_ours(code: type) -> bool:
    return code.__module__.startswith("thermogym.")


def _digest(files: Iterable[Path]) -> str:
    """Of the code, weights and descriptions among them."""
    kept = sorted(file for file in files if file.suffix in (".py", ".json", ".npz") and not file.name.startswith("."))
    return hashlib.sha256(b"".join(file.read_bytes() for file in kept)).hexdigest()
