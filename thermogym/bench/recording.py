"""Save an agent's episodes as a Minari data set, for offline RL."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from thermogym.agents.learning.training import input_paths, model_name
from thermogym.agents.rollout import Rollout, joined
from thermogym.bench.runner import EPISODES, MOST_EPISODES
from thermogym.bench.running.entrants import BASELINE, entrants
from thermogym.bench.running.jobs import cut, perform, versions, with_absolute_paths
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, needing, whole_number
from thermogym.outputs import StrPath, check_folder, new_folder, one_run_at_a_time, paths_among
from thermogym.seeds import LARGEST_SEED, TRAINING

MOST_STEPS = 2_000_000
INDEX_BYTES = 6000


@one_run_at_a_time
def record(
    env: str,
    out: StrPath,
    *,
    agent: Any = BASELINE,
    model: Any = None,
    scenario: StrPath = "default",
    episodes: int = EPISODES,
    seed: int = 0,
    force: bool = False,
    **keywords: Any,
) -> Any:
    """Save an agent's episodes as a Minari data set, for offline RL. They are training episodes, never test ones.

    Args:
        env: The plant's name or Gymnasium id.
        out: The data set's folder. Its name is the data set's id, and ends in a version such as `-v0`.
        agent: Any agent that `run` takes.
        model: A shipped model's name, a folder from `fit`, or a `Model`.
        scenario: A scenario's name or TOML file.
        episodes: The number of episodes.
        seed: Start at this training episode.
        force: Replace `out` even if it holds other work.
        **keywords: Keywords of the environment.

    Returns:
        The `MinariDataset`.
    """
    with needing("record", "'minari[hdf5]'"):
        import h5py  # noqa: F401 (Minari asks for it only once the episodes are played)
        import minari

    if isinstance(scenario, list | tuple):
        raise InputError("A data set has one scenario. Record each on its own, and use minari.combine_datasets.")
    first, episodes = whole_number("seed", seed, 0, LARGEST_SEED), whole_number("episodes", episodes, 1, MOST_EPISODES)
    envs = NativeVectorEnv(env, episodes, model=model, scenario=scenario, **keywords)
    if (steps := episodes * envs.task.episode_steps) > MOST_STEPS:
        raise InputError(f"That is {steps:,} steps, over {MOST_STEPS:,}. Record several sets, and combine them.")
    label = str(agent) if isinstance(agent, str | PurePath) else type(agent).__name__
    (entrant,), seeds = entrants(label, [agent], envs), TRAINING[first : first + episodes]
    check_folder(out, "record", force, keep=input_paths([envs.task], model, scenario) + paths_among(entrant.folder))
    if not re.fullmatch(r"[-\w]+-v\d+", name := Path(out).resolve().name):
        example = f"{envs.task.model.plant}-v0"
        raise InputError(f"Minari can't load {name!r}. Use letters, digits, - and _, and a version, as in {example}.")
    rollouts = []
    for job in cut(label, entrant, envs, seeds, episodes, transitions=True):
        if not (outcome := perform(job)).rollout:
            raise InputError(f"{label} failed, so nothing was recorded. {outcome.failure}")
        rollouts.append(outcome.rollout)

    metadata = {
        "dataset_id": name,
        "minari_version": minari.__version__,
        "algorithm_name": label,
        "description": f"Simulated on the model {model_name(envs.task, model)}, in {scenario}. {outcome.description}",
        "requirements": [f"thermogym=={versions()['thermogym']}"],
        "observation_names": envs.observation_names,
        "action_names": envs.action_names,
    }
    with new_folder(out, "record", force) as folder:
        _write(folder / "data", envs, seeds, joined(rollouts), metadata)
    return minari.MinariDataset(Path(out) / "data")


def _write(folder: Path, envs: NativeVectorEnv, seeds: range, rollout: Rollout, metadata: dict[str, Any]) -> None:
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    space, count = envs.single_action_space, envs.task.episode_steps
    actions = rollout.transitions["actions"]
    actions = (actions if envs.task.discrete else np.clip(actions, -1, 1)).astype(space.dtype)
    # HDF5 crashes the process when the disk fills, so first write more than it will. Each array has an index.
    with tempfile.TemporaryFile(dir=folder.parent) as file:
        for array in (*rollout.transitions.values(), *rollout.steps.values()):
            file.write(bytes(array.nbytes * 3 // 2 + len(seeds) * INDEX_BYTES))
    storage = MinariStorage.new(folder, envs.single_observation_space, space, _spec(envs))
    storage.update_metadata(metadata)
    storage.update_episodes(
        EpisodeBuffer(
            seed=seed,
            observations=rollout.transitions["observations"][index],
            actions=actions[index],
            rewards=rollout.steps["reward"][index],
            terminations=np.zeros(count, bool),
            truncations=np.arange(count) == count - 1,
            # Minari's infos line up with the observations, and the first of those follows no step.
            infos={name: np.r_[np.nan, rows[index]] for name, rows in rollout.steps.items() if name != "reward"},
        )
        for index, seed in enumerate(seeds)
    )
    storage.update_episode_metadata(pd.DataFrame(rollout.scores).to_dict("records"))


def _spec(envs: NativeVectorEnv) -> gymnasium.envs.registration.EnvSpec | None:
    """What `recover_environment` needs, unless a keyword is a Python object."""
    spec, keywords = gymnasium.spec(envs.env_id), with_absolute_paths(envs.make_kwargs)
    if isinstance(model := keywords["model"], str | PurePath) and (Path(model) / "model.json").exists():
        keywords["model"] = str(Path(model).absolute())
    try:
        return replace(spec, kwargs=json.loads(json.dumps(spec.kwargs | keywords)))
    except TypeError:
        return None
