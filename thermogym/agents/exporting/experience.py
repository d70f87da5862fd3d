"""The environments that an agent was trained in, and the readings that it meets there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from thermogym.agents import network
from thermogym.agents.learning.training import as_json
from thermogym.agents.network import AgentRecord, Network
from thermogym.envs.driver import keywords_of
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, blamed_on, unknown_name
from thermogym.outputs import StrPath, restore
from thermogym.plant import find_plant, registered_plants
from thermogym.records import read_record
from thermogym.seeds import TRAINING
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

EPISODES = 512
# Further episodes, and the learner's own exploration, reach a little beyond any sample.
MARGIN_OF_SPAN, LEAST_MARGIN_OF_SCALE = 0.25, 0.1
_ONLY_NETWORKS = "Only a network from `thermogym train` can be exported"


def folder_of(name: StrPath) -> Path:
    """A user's folder, or that of a shipped agent, which is named as PLANT/NAME."""
    restore(name)
    if (Path(name) / "agent.json").exists():
        return Path(name)
    shipped = {
        f"{p.name}/{each}": path for p in registered_plants().values() for each, path in p.trained_agents.items()
    }
    if str(name) in shipped:
        return shipped[str(name)]
    if Path(name).exists():
        raise InputError(f"{_ONLY_NETWORKS}, and {name} has no agent.json.")
    raise unknown_name("trained agent", str(name), [*shipped, "a folder from `thermogym train`"])


def opened(folder: Path, model: Any, scenario: Any, keywords: Mapping[str, Any]) -> tuple[Network, list[Task]]:
    """The agent in a folder, and its training environments. The other arguments replace what it recorded."""
    file, remedy = folder / "agent.json", "Restore it, or train the agent again."
    record = msgspec.convert(read_record(file, "agent", network.FORMAT_VERSION, AgentRecord, remedy), AgentRecord)
    plant = find_plant(record.env.id)
    with blamed_on(file, remedy):
        training = record.training
        first_model = training["model"].split(", ")[0] if record.other_envs else training["model"]
        scenarios = [_found(each, folder, ".toml") for each in training["scenarios"]]
        keywords = {**training.get("keywords", {}), **keywords}
    _refuse_a_fleets(keywords)
    if model is None and folder in plant.trained_agents.values():
        model = plant.models[first_model]
    with _rebuilding():
        tasks = _tasks(plant.name, model or _found(first_model, folder), scenario or scenarios, keywords)
    return network.read(folder, str(folder), tasks[0]), tasks


def training_tasks(agent: Any, model: Any, scenario: Any, keywords: Mapping[str, Any]) -> tuple[Network, list[Task]]:
    """As `opened`, for an agent in Python. Its own task has the objects, of which the record has only the types."""
    if not isinstance(agent, Network):
        raise InputError(f"{_ONLY_NETWORKS}, not {type(agent).__name__}.")
    task, recorded = agent.task, agent.training.get("keywords", {})
    _refuse_a_fleets(recorded)
    own = {name: getattr(task.settings, name) for name in recorded}
    own = {name: value for name, value in own.items() if as_json({name: value})[name] == recorded[name]}
    with _rebuilding():
        scenarios = scenario or agent.training["scenarios"]
        tasks = _tasks(task.env_id, model or task.model, scenarios, {**recorded, **own, **keywords})
    return agent.on(tasks[0]) if model or keywords else agent, tasks


def ranges(agent: Network, tasks: Sequence[Task]) -> dict[str, tuple[float, float]]:
    """The lowest and the highest value of each observation in training episodes, with a margin, in physical units."""
    # On matrices this small, further threads only wait for each other.
    with threadpool_limits(1):
        task, seen = agent.task, np.concatenate([_extremes(agent.on(each)) for each in tasks])
    found, values = {}, task.readings(seen)
    for reading in task.observations:
        # The device's own thermostat may leave a temperature anywhere in its band.
        met = [*values[reading.name], *task.bands.get(reading.name, ())]
        margin = max(MARGIN_OF_SPAN * np.ptp(met), LEAST_MARGIN_OF_SCALE * reading.scale)
        found[reading.name] = float(min(met) - margin), float(max(met) + margin)
    return found


def _extremes(agent: Network) -> np.ndarray:
    """At each of the plant's steps, as a device checks its inputs between decisions too."""
    task, keywords = agent.task, keywords_of(agent.task)
    keywords["decision_s"] = None
    envs = NativeVectorEnv(task.env_id, EPISODES, **keywords)
    observations, _ = envs.reset(seed=TRAINING[:EPISODES])
    low, high, state = observations.copy(), observations.copy(), None
    for step in range(envs.task.episode_steps):
        if step % task.repeats == 0:
            actions, state = agent.predict(observations, state)
        observations, *_ = envs.step(actions)
        low, high = np.minimum(low, observations), np.maximum(high, observations)
    return np.array([low.min(axis=0), high.max(axis=0)])


def _refuse_a_fleets(keywords: Mapping[str, Any]) -> None:
    if "fleet" in keywords:
        raise InputError("This network was trained for a fleet, and only one for a single plant can be exported.")


def _tasks(env: str, model: Any, scenario: Any, keywords: Mapping[str, Any]) -> list[Task]:
    scenarios = [scenario] if isinstance(scenario, str | PathLike) else scenario
    # The reward changes nothing that a trained agent sees or does.
    return [make_task(env, model=model, scenario=each, **{**keywords, "reward_fn": None}) for each in scenarios]


def _found(name: str, folder: Path, suffix: str = "") -> StrPath:
    """A recorded path starts from where `train` ran, which is often a folder above the agent."""
    places = (Path(), *folder.resolve().parents) if name.lower().endswith(suffix) else ()
    return next((up / name for up in places if (up / name / ("" if suffix else "model.json")).is_file()), name)


@contextmanager
def _rebuilding() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"Can't build the environment that the agent was trained in. {error} If something has moved, or was "
            "given as a Python object, give it again with --model, --scenario or --set."
        ) from error
