"""Run agents on the test episodes."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

from tqdm import tqdm

from thermogym.agents import Agent, catalog
from thermogym.agents.network import first_difference, interface
from thermogym.agents.rollout import keywords_of, play, play_in_turn
from thermogym.agents.seeds import LARGEST_SEED, TEST, whole_number
from thermogym.agents.training import model_name
from thermogym.bench.report import write_report
from thermogym.bench.results import BASELINE, Entry, Results
from thermogym.envs.single import SingleEnv
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.outputs import StrPath, check_folder, new_folder

EPISODES = 100
MOST_EPISODES = 10_000
MOST_TRAJECTORY_ROWS = 5_000_000


def run(
    env: str,
    out: StrPath | None = None,
    *,
    agents: Iterable[Any] | Mapping[str, Any] | None = None,
    model: Any = None,
    scenario: StrPath = "default",
    episodes: int = EPISODES,
    seed: int = 0,
    trajectories: bool = False,
    force: bool = False,
    progress: bool = False,
    **keywords: Any,
) -> Results:
    """Compare agents with the tuned thermostat, which always runs, and write the results to `out` if that is given.

    An agent is a name, a folder from `train` or any object with `predict`; a dict gives each a label. By default all
    the shipped agents that fit the environment run. Other keywords go to the environment.
    """
    first, episodes = whole_number("seed", seed, 0, LARGEST_SEED), whole_number("episodes", episodes, 2, MOST_EPISODES)
    seeds, envs = (
        TEST[first : first + episodes],
        NativeVectorEnv(env, episodes, model=model, scenario=scenario, **keywords),
    )
    sources = None if agents is None else _labelled(agents)
    if out is not None:
        check_folder(out, "bench", force)
    rows = len(sources or catalog.names(env)) * episodes * envs.task.episode_steps
    if trajectories and rows > MOST_TRAJECTORY_ROWS:
        raise InputError(
            f"The trajectories would have {rows:,} rows, over {MOST_TRAJECTORY_ROWS:,}. Run fewer episodes."
        )

    # A mistaken name is found before the slow tuning starts.
    others = {name: _agent(name, source, envs) for name, source in (sources or {}).items() if name != BASELINE}
    with tqdm(desc="Tuning the thermostat", unit="agent", disable=None if progress else True, leave=False) as bar:
        players = catalog.fitting(envs) if sources is None else {BASELINE: catalog.make(BASELINE, envs), **others}
        bar.reset(len(players))
        entries = {}
        for name, agent in players.items():
            bar.set_description(f"Running {name}")
            entries[name] = _entry(agent, envs, seeds, episodes if trajectories else 1)
            bar.update()
    if entries[BASELINE].failure:
        raise InputError(f"The thermostat failed, so there is nothing to compare with: {entries[BASELINE].failure}")

    given = {"model": model, "scenario": scenario, "episodes": episodes, "seed": first}
    options = _options(given, sources or {name: name for name in players}, keywords, trajectories)
    results = Results(envs.env_id, model_name(envs.task, model), str(scenario), seeds, envs.task, entries, options)
    if out is not None:
        with new_folder(out, "bench", force) as folder:
            results.write_tables(folder, out, trajectories)
            write_report(results, folder / "report.html", out)
    return results


def _labelled(agents: Any) -> dict[str, Any]:
    if isinstance(agents, str | PurePath) or hasattr(agents, "predict"):
        agents = [agents]
    if isinstance(agents, Mapping):
        pairs = [(str(label), each) for label, each in agents.items()]
    else:
        pairs = [(str(each) if isinstance(each, str | PurePath) else type(each).__name__, each) for each in agents]
    sources: dict[str, Any] = {}
    for label, source in pairs:
        if label in sources:
            raise InputError(f"Two agents are called {label!r}. Name each once or, in Python, label them with a dict.")
        if label == BASELINE and not (isinstance(source, str) and source == BASELINE):
            raise InputError(f"The label {BASELINE!r} belongs to the tuned baseline. Choose another.")
        sources[label] = source
    return {BASELINE: BASELINE} | sources


def _agent(name: str, source: Any, envs: NativeVectorEnv) -> Any:
    if isinstance(source, str | PurePath):
        return catalog.make(source, envs)
    if not callable(getattr(source, "predict", None)):
        raise InputError(f"The agent {name} must be a name, a folder or an object with predict, not {source!r:.60}.")
    ours = interface(envs.env_id, envs.task)
    if isinstance(source, Agent) and (difference := first_difference(interface(envs.env_id, source.task), ours)):
        raise InputError(f"The agent {name} was made for another environment: {difference}.")
    return source


def _entry(agent: Any, envs: NativeVectorEnv, seeds: range, recorded: int) -> Entry:
    ours = isinstance(agent, Agent)
    description = getattr(agent, "description", "") if ours else ""
    described = description or f"A {type(agent).__name__} given in Python.", agent.train_seed if ours else None
    try:
        if ours:
            return Entry(*described, play(envs, agent, seeds, recorded))
        return Entry(*described, play_in_turn(SingleEnv(envs.env_id, **keywords_of(envs.task)), agent, seeds, recorded))
    except Exception as error:  # whatever one agent does, the others finish
        return Entry(*described, None, f"{type(error).__name__}: {' '.join(str(error).split()):.300}")


def _options(
    given: dict[str, Any], sources: dict[str, Any], keywords: dict[str, Any], trajectories: bool
) -> list[tuple[str, ...]] | None:
    """The command's options for this run, or None if it can't be typed."""
    if not all(isinstance(source, str | PurePath) and "," not in str(source) for source in sources.values()):
        return None
    if not isinstance(given["model"], str | PurePath | None):
        return None
    try:
        settings = [("--set", f"{key}={json.dumps(value, ensure_ascii=False)}") for key, value in keywords.items()]
    except TypeError:
        return None
    named = [(f"--{name}", str(value)) for name, value in given.items() if value is not None]
    agents = ("--agents", ",".join(map(str, sources.values())))
    return [*named, agents, *settings, *([("--trajectories",)] if trajectories else [])]
