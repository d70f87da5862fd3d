"""Who enters a benchmark: names, folders, factories and objects, under their labels."""

import glob
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from thermogym.agents import Agent, catalog
from thermogym.agents.learning.training import ALGORITHMS
from thermogym.agents.network import Network, first_difference, interface, misfit
from thermogym.agents.rules.as_logged import AS_LOGGED
from thermogym.bench.running.factories import Factory
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError

BASELINE, ORACLE = "thermostat", "oracle"
_FOUND_BY_NAME = {
    BASELINE: "the tuned baseline",
    ORACLE: "the plan that knows the future",
    AS_LOGGED: "the log's own thermostat",
}


@dataclass(frozen=True)
class Entrant:
    """One agent, or one training seed of it.

    `player` is a rule's name or a `Factory`, which the job makes, or else the agent itself. `typed` is what a command
    would call it, and `folder` where it was loaded from. With `trains`, `player` names an algorithm to train.
    """

    player: Any
    typed: str | None = None
    folder: Path | None = None
    trains: bool = False

    @property
    def train_seed(self) -> int | None:
        # Stable-Baselines3's models call it `seed`.
        seed = getattr(self.player, "train_seed", getattr(self.player, "seed", None))
        return seed if type(seed) is int else None


def labelled(agents: Any, filled: Callable[[Any], Any] = lambda source: source) -> dict[str, list[Any]]:
    """Each label's sources, the baseline first. Several under one label are training seeds of one agent.

    `filled` turns each source that was given into the one, or the several, that it stands for.
    """
    if isinstance(agents, str | PurePath) or hasattr(agents, "predict") or callable(agents):
        agents = [agents]
    named = isinstance(agents, Mapping)
    pairs = [(str(label), each, False) for label, each in agents.items()] if named else map(_with_label, agents)
    sources: dict[str, list[Any]] = {}
    for label, given, may_repeat in pairs:
        if label in sources and not may_repeat:
            raise InputError(f"Two agents are called {label!r}. Name each once, or label them.")
        listed = [each for source in _listed(given) for each in _listed(filled(source))]
        sources.setdefault(label, []).extend(match for each in listed for match in _matches(each))
        if not sources[label]:
            raise InputError(f"The list of agents under {label!r} is empty.")
        for name, role in _FOUND_BY_NAME.items():
            if label == name and sources[label] != [name]:
                raise InputError(f"The label {name!r} belongs to {role}. Choose another.")
            if label != name and name in sources[label]:
                raise InputError(f"{name} can't enter as {label!r}: the report finds {role} by its name.")
    return {BASELINE: [BASELINE]} | sources


def entrants(label: str, sources: list[Any], envs: NativeVectorEnv) -> list[Entrant]:
    """Check all that can be checked before the slow work starts."""
    return checked_runs(label, [_entrant(label, source, envs) for source in sources])


def checked_runs(label: str, found: list[Entrant]) -> list[Entrant]:
    seeds = [each.train_seed for each in found if each.train_seed is not None]
    marks = [each.typed or id(each.player) for each in found]
    if len(set(seeds)) < len(seeds) or len(set(marks)) < len(marks):
        raise InputError(f"The runs under {label!r} must be different training seeds of one agent, but one repeats.")
    if len(found) > 1 and any(isinstance(each.player, str) for each in found):
        raise InputError(f"A rule has no training seeds, so it can't share the label {label!r}.")
    return found


def _listed(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [given]


def _with_label(source: Any) -> tuple[str, Any, bool]:
    """The label, the source, and whether it was written LABEL=SOURCE."""
    if isinstance(source, str) and "=" in source and not glob.glob(source):  # noqa: PTH207 (may be absolute)
        label, _, rest = (part.strip() for part in source.partition("="))
        if not label or not rest:
            raise InputError(f"The agent {source!r} is not of the form LABEL=AGENT.")
        return label, rest, True
    kind = getattr(source, "__name__", type(source).__name__)
    return str(source) if isinstance(source, str | PurePath) else kind, source, False


def _matches(source: Any) -> list[Any]:
    if not isinstance(source, str | PurePath) or "*" not in str(source) or Path(source).exists():
        return [source]
    if folders := sorted(filter(os.path.isdir, glob.glob(str(source)))):  # noqa: PTH207 (may be absolute)
        return folders
    raise InputError(f"No folder matches {source}.")


def _entrant(label: str, source: Any, envs: NativeVectorEnv) -> Entrant:
    if isinstance(source, Entrant):
        return source
    if isinstance(source, str):
        rules = catalog.rules_of(envs.env_id, envs.task)
        if source == AS_LOGGED or (source in catalog.rules_of(envs.env_id) and source not in rules):
            catalog.make(source, envs)  # a rule that can't run here is refused before the slow work
        if source in (*rules, *catalog.PLANNERS):
            return Entrant(source, source)
        if source in ALGORITHMS and source not in catalog.names(envs.env_id) and not Path(source).is_dir():
            return Entrant(source, source, trains=True)
        if factory := Factory.named(source):
            return Entrant(factory, source)
    if isinstance(source, str | PurePath):
        if (file := Path(source)).suffix == ".py" and file.is_file():
            raise InputError(f"Name the class or function in {file} as {file.stem}:NAME, and run this in its folder.")
        agent, folder = catalog.read(source, envs.task)
        return Entrant(agent, str(source), folder)
    if not callable(getattr(source, "predict", None)) or isinstance(source, type):
        raise InputError(f"The agent {label} must be a name, a folder, module:factory or an object with predict.")
    if isinstance(source, Network) and len(source.trained_for) > 1 and not misfit(source.trained_for, envs.task):
        return Entrant(source.on(envs.task))
    if isinstance(source, Agent) and (difference := first_difference(interface(source.task), interface(envs.task))):
        raise InputError(f"The agent {label} was made for another environment: {difference}.")
    return Entrant(source)
