"""The unit of work: one agent on a block of episodes."""

import math
import platform
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path, PurePath
from time import process_time
from typing import Any

from thermogym.agents import Agent, catalog
from thermogym.agents.learning.training import train_by_default
from thermogym.agents.network import Misfit
from thermogym.agents.rollout import Rollout, play, play_in_turn
from thermogym.agents.rules.tuning import TunedRule
from thermogym.bench.running.entrants import BASELINE, Entrant
from thermogym.bench.running.extrapolation import Watched
from thermogym.bench.running.factories import Factory
from thermogym.bench.running.leakage import check_unseen
from thermogym.bench.running.transfer import Translated, same_scales
from thermogym.bench.running.wrapping import Wrapped, Wrappers, wrap
from thermogym.envs.driver import keywords_of
from thermogym.envs.single import SingleEnv
from thermogym.envs.vector import NativeVectorEnv
from thermogym.plant import Plant, find_plant, register

FACTORY_EPISODES, PLANNER_EPISODES = 10, 32
# CPU time and imports belong to the whole process, so a worker with several threads still plays one job at a time.
_ONE_AT_A_TIME = threading.RLock()


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("thermogym", "gymnasium", "numpy", "scipy", "llvmlite", "jax")}
    return libraries | {"Python": ".".join(platform.python_version_tuple()[:2])}


@dataclass(frozen=True, eq=False)
class Job:
    """It records the steps of its first `recorded` episodes. `baseline` has the thermostat's parameters, if they are
    known, for the agents that start from them. `design` has the keywords of the environment that the agent is made
    for, if that is not the one that it is scored in."""

    label: str
    entrant: Entrant
    plant: Plant
    keywords: dict[str, Any]
    seeds: range
    recorded: int
    transitions: bool = False
    baseline: dict[str, float] | None = None
    versions: dict[str, str] = field(default_factory=versions)
    design: dict[str, Any] | None = None
    wrappers: Wrappers = ()


@dataclass(frozen=True)
class Outcome:
    """`failure` says why there is no rollout. `setup_s` is the CPU time that making the agent took."""

    rollout: Rollout | None = None
    description: str = ""
    setup_s: float = 0.0
    parameters: dict[str, float] | None = None
    failure: str = ""
    misfit: bool = False


def cut(
    label: str, entrant: Entrant, envs: NativeVectorEnv, seeds: range, recorded: int, transitions: bool = False
) -> list[Job]:
    """Rules and networks play all episodes as one batch, so that each is tuned once. Planners, and a factory's agent,
    are slow enough to share out in blocks. The cut never depends on the workers, and so neither do the results."""
    size = FACTORY_EPISODES if isinstance(entrant.player, Factory) else len(seeds)
    if isinstance(entrant.player, str) and entrant.player in catalog.PLANNERS:
        size = math.ceil(size / math.ceil(size / PLANNER_EPISODES))
    plant, keywords = find_plant(envs.env_id), with_absolute_paths(keywords_of(envs.task))
    return [
        Job(label, entrant, plant, keywords, seeds[at : at + size], min(max(recorded - at, 0), size), transitions)
        for at in range(0, len(seeds), size)
    ]


def perform(job: Any, playing: Callable[[Any], Outcome] | None = None) -> Outcome:
    try:
        with _ONE_AT_A_TIME:
            if other := [f"{name} {ours}" for name, ours in versions().items() if ours != job.versions[name]]:
                raise RuntimeError(
                    f"The worker has other versions ({', '.join(other)}). Install the same on every machine."
                )
            # A worker knows no plant that a script registered.
            register(job.plant)
            return (playing or _played)(job)
    except (Exception, SystemExit) as error:  # whatever one agent does, the others finish
        return failed(error)


def failed(error: BaseException) -> Outcome:
    failure = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return Outcome(failure=failure, misfit=isinstance(error, Misfit))


def _played(job: Job) -> Outcome:
    player, envs = job.entrant.player, NativeVectorEnv(job.plant.env_id, len(job.seeds), **job.keywords)
    scored: Any = SingleEnv(envs.env_id, **job.keywords) if job.wrappers else envs
    design = scored if job.design is None else NativeVectorEnv(envs.env_id, len(job.seeds), **job.design)
    if job.baseline is not None:
        catalog.rules_of(job.plant.name, design.task)[BASELINE].remember(design.task, job.baseline)
    began_s = process_time()
    with ExitStack() as imported:
        agent = player
        if isinstance(player, Factory):
            # Not the environment that is scored, whose hidden state would be on show.
            shown = wrap(SingleEnv(envs.env_id, **(job.design or job.keywords)), job.wrappers)
            agent = imported.enter_context(player.making(shown))
        elif isinstance(player, str):
            agent = train_by_default(player, design.task) if job.entrant.trains else catalog.make(player, design)
            if job.design and hasattr(agent, "forecasts_from"):
                agent.forecasts_from(scored)
        setup_s = process_time() - began_s
        if not job.transitions:
            check_unseen(job.label, agent, envs.task)
        ours = isinstance(agent, Agent)
        if job.wrappers:
            scored = Wrapped(scored, job.wrappers, keep_spaces=ours)
        elif not ours:
            scored = SingleEnv(envs.env_id, **job.keywords)
        if job.design and not same_scales(design.task, envs.task):
            scored = Translated(scored, design.task)
        watched: Any = Watched(scored)
        playing = play if ours and not job.wrappers else play_in_turn
        rollout = playing(watched, agent, job.seeds, job.recorded, job.transitions)
    parameters = agent.parameters if job.label == BASELINE and isinstance(agent, TunedRule) else None
    return Outcome(rollout, description_of(agent, player), setup_s, parameters)


def description_of(agent: Any, player: Any) -> str:
    origin = f"from {player.name}" if isinstance(player, Factory) else "given in Python"
    return str(getattr(agent, "description", "") or f"An object of the class {type(agent).__name__}, {origin}.")


def with_absolute_paths(setting: Any) -> Any:
    """A worker may have another current folder."""
    if isinstance(setting, dict):
        return {name: with_absolute_paths(each) for name, each in setting.items()}
    if isinstance(setting, str | PurePath) and Path(setting).suffix and Path(setting).is_file():
        return str(Path(setting).absolute())
    return setting
