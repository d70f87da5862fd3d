"""Finished jobs on disk, each under a digest of all that decided its result."""

import ast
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
from thermogym.bench.factories import Factory, stamp
from thermogym.bench.jobs import Job, Outcome
from thermogym.bench.results import BASELINE
from thermogym.envs import plant_name
from thermogym.envs.task import Task
from thermogym.outputs import new_file

FORMAT_VERSION = 1
PACKAGE = Path(__file__).parents[1]
_DRIVERS = ("thermogym.agents.rollout", "thermogym.bench.extrapolation")


class Cache:
    """It keeps nothing of Python objects, such as a `reward_fn`, since it couldn't tell that one had changed."""

    def __init__(self, folder: Path | None, task: Task) -> None:
        self._folder, self._task = folder if task.settings.reward_fn is None else None, task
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
            outcome = Outcome(Rollout(tables["scores"], tables["steps"], about.pop("decision_s")), **about)
        except Exception:  # absent or damaged in any way, so the job runs again
            return None
        return outcome if all(stamp(path) == then for path, then in outcome.stamps.items()) else None

    def write(self, job: Job, outcome: Outcome) -> None:
        if not (file := self._file(job)) or not (rollout := outcome.rollout):
            return
        tables = {"scores": rollout.scores, "steps": rollout.steps}
        about = {name: getattr(outcome, name) for name in ("description", "setup_s", "parameters", "stamps")}
        about |= {"decision_s": rollout.decision_s} | {part: list(table) for part, table in tables.items()}
        arrays: dict[str, Any] = {f"{part}/{name}": tables[part][name] for part in tables for name in tables[part]}
        with new_file(file) as staged:
            np.savez_compressed(staged, allow_pickle=False, about=json.dumps(about), **arrays)

    def _file(self, job: Job) -> Path | None:
        """Fixed at the first look, before the job runs, so that a later edit can't claim an earlier result."""
        if job not in self._files:
            self._files[job] = None
            if self._folder and job.entrant.typed:
                episodes = [job.env_id, self._fingerprint, job.seeds.start, job.seeds.stop, job.recorded]
                key = json.dumps([FORMAT_VERSION, job.versions, episodes, self._agent(job)])
                self._files[job] = self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
        return self._files[job]

    def _agent(self, job: Job) -> list[str]:
        """Its name or files, and the code that it and the environment run on."""
        player, plant = job.entrant.player, plant_name(job.env_id)
        rules, shipped = catalog.RULES[plant], sorted(catalog.SHIPPED.glob(f"{plant}/*/*"))
        if isinstance(player, Factory):
            # It may use any of our agents. Its own files are checked when it is read.
            identity, modules = repr(player), [catalog.__name__]
        elif isinstance(player, str):
            own = catalog.PLANNERS.get(player) or rules[player].__module__
            identity, modules = player, [own, rules[BASELINE].__module__]
        else:
            identity, modules = _digest(sorted(Path(job.entrant.folder or "").iterdir())), [type(player).__module__]
        code = code_behind([*modules, type(self._task).__module__, *_DRIVERS])
        loads_shipped = any("value='shipped'" in code[name] for name in code if name.startswith("thermogym.agents"))
        data = _digest([*sorted(PACKAGE.glob("data/*.json")), *(shipped if loads_shipped else ())])
        return [identity, data, hashlib.sha256(json.dumps(code, sort_keys=True).encode()).hexdigest()]


def code_behind(modules: Iterable[str]) -> dict[str, str]:
    """The code of these modules of ours and of all that they import, less comments and docstrings."""
    code, waiting = {}, list(modules)
    while waiting:
        if (name := waiting.pop()) not in code and _source(name):
            code[name], imported = _parsed(name)
            waiting += imported
    return code


@cache
def _parsed(module: str) -> tuple[str, list[str]]:
    tree, imported = ast.parse(Path(_source(module) or "").read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
        elif isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            members = [f"{node.module}.{alias.name}" for alias in node.names]
            imported += [member if _source(member) else str(node.module) for member in members]
    return ast.dump(tree), imported


def _source(module: str) -> Path | None:
    top, *rest = module.split(".")
    files = (PACKAGE.joinpath(*rest, "__init__.py"), PACKAGE.joinpath(*rest).with_suffix(".py"))
    return next((file for file in files if top == "thermogym" and file.is_file()), None)


def _digest(files: Iterable[Path]) -> str:
    """Of the weights and descriptions among them."""
    return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.suffix in (".json", ".npz"))).hexdigest()
