"""Finished jobs on disk, each under a digest of all that decided its result."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from thermogym.agents import catalog
from thermogym.agents.fingerprint import fingerprint
from thermogym.agents.rollout import Rollout
from thermogym.bench.results import BASELINE
from thermogym.bench.running.jobs import Job, Outcome
from thermogym.outputs import new_file
from thermogym.tasks.task import Task

PACKAGE = Path(__file__).parents[2]


class Cache:
    """It keeps nothing that a user's code had a part in, since what that depends on can't be known."""

    def __init__(self, folder: Path | None, task: Task) -> None:
        self._folder = folder if task.settings.reward_fn is None and _is_ours(type(task)) else None
        self._fingerprint = fingerprint(task)
        self._files: dict[Job, Path | None] = {}

    def read(self, job: Job) -> Outcome | None:
        if not (file := self._file(job)):
            return None
        try:
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                about = json.loads(stored["about"].item())
                tables = {
                    part: {name: stored[f"{part}/{name}"] for name in about.pop(part)} for part in ("scores", "steps")
                }
            return Outcome(Rollout(tables["scores"], tables["steps"], about.pop("decision_s")), **about)
        except Exception:  # absent or damaged in any way, so the job runs again
            return None

    def write(self, job: Job, outcome: Outcome) -> None:
        if not (file := self._file(job)) or not (rollout := outcome.rollout):
            return
        tables = {"scores": rollout.scores, "steps": rollout.steps}
        about = {name: getattr(outcome, name) for name in ("description", "setup_s", "parameters")}
        about |= {"decision_s": rollout.decision_s} | {part: list(table) for part, table in tables.items()}
        arrays: dict[str, Any] = {f"{part}/{name}": tables[part][name] for part in tables for name in tables[part]}
        with new_file(file) as staged:
            np.savez_compressed(staged, allow_pickle=False, about=json.dumps(about), **arrays)

    def _file(self, job: Job) -> Path | None:
        """Fixed at the first look, before the job runs, so that a later edit can't claim an earlier result."""
        if job not in self._files:
            self._files[job] = None
            if self._folder and (agent := _identity(job)):
                episodes = [job.env_id, self._fingerprint, job.seeds.start, job.seeds.stop, job.recorded]
                key = json.dumps([job.versions, package_digest(), episodes, agent])
                self._files[job] = self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
        return self._files[job]


@cache
def package_digest() -> str:
    """Of thermogym's code, and of the data and weights that come with it."""
    return _digest(PACKAGE.rglob("*"))


def _identity(job: Job) -> str | None:
    """A rule's or planner's name, or a digest of a trained agent's files. None for a user's code."""
    player, rules = job.entrant.player, catalog.rules_of(job.env_id)
    if job.entrant.folder:
        return _digest(job.entrant.folder.iterdir())
    if player in (*rules, *catalog.PLANNERS) and all(
        _is_ours(rules[name]) for name in (player, BASELINE) if name in rules
    ):
        return player
    return None


def _is_ours(code: type) -> bool:
    return code.__module__.startswith("thermogym.")


def _digest(files: Iterable[Path]) -> str:
    """Of the code, weights and descriptions among them."""
    kept = sorted(file for file in files if file.suffix in (".py", ".json", ".npz") and not file.name.startswith("."))
    return hashlib.sha256(b"".join(file.read_bytes() for file in kept)).hexdigest()
