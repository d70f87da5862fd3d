"""Save an agent's episodes as a Minari data set, for offline RL."""

import json
import re
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from thermogym.agents.learning.lesson import model_name
from thermogym.agents.learning.training import as_json, input_paths
from thermogym.agents.rollout import Rollout, joined
from thermogym.bench.running.entrants import BASELINE, ORACLE, Entrant, entrants
from thermogym.bench.running.jobs import Outcome, cut, perform, versions, with_absolute_paths
from thermogym.bench.running.trial import EPISODES, MOST_EPISODES
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, needing, whole_number
from thermogym.outputs import StrPath, check_folder, new_folder, one_run_at_a_time, paths_among
from thermogym.seeds import LARGEST_SEED, TEST, TRAINING

MOST_STEPS = 2_000_000
INDEX_BYTES = 6000
REFERENCES = (BASELINE, ORACLE)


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
    references: Sequence[Any] | None = REFERENCES,
    reference_episodes: int = EPISODES,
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
        references: The two agents whose mean returns Minari's normalised score takes for 0 and 1, or None.
        reference_episodes: They play this many test episodes, from the first. Score a policy on the same ones, whose
            seeds are in the metadata's `ref_seeds`, as returns differ more between episodes than between agents.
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
    if references is not None and (not isinstance(references, list | tuple) or len(references) != 2):
        raise InputError(f"references must be two agents, the worse first, or none, not {references!r:.80}.")
    seeds = TRAINING[first : first + episodes]
    test_seeds = TEST[: whole_number("reference_episodes", reference_episodes, 1, MOST_EPISODES)]
    (label, entrant), *rivals = entered = [_entered(each, envs) for each in (agent, *(references or ()))]
    folders = paths_among([each.folder for _, each in entered])
    check_folder(out, "record", force, keep=input_paths([envs.task], model, scenario) + folders)
    if not re.fullmatch(r"[-\w]+-v\d+", name := Path(out).resolve().name):
        example = f"{envs.task.model.plant}-v0"
        raise InputError(f"Minari can't load {name!r}. Use letters, digits, - and _, and a version, as in {example}.")
    if not (outcome := _played(label, entrant, envs, seeds, transitions=True)).rollout:
        raise InputError(f"{label} failed, so nothing was recorded. {outcome.failure}")

    metadata = {
        "dataset_id": name,
        "minari_version": minari.__version__,
        "algorithm_name": label,
        "description": f"Simulated on the model {model_name(envs.task, model)}, in {scenario}. {outcome.description}",
        "requirements": [f"thermogym=={versions()['thermogym']}"],
        "observation_names": envs.observation_names,
        "action_names": envs.action_names,
        "keywords": json.dumps(as_json(keywords)),
        **(_reference_scores(rivals, envs, test_seeds) if rivals else {}),
    }
    with new_folder(out, "record", force) as folder:
        _write(folder / "data", envs, seeds, outcome.rollout, metadata)
    return minari.MinariDataset(Path(out) / "data")


def _entered(agent: Any, envs: NativeVectorEnv) -> tuple[str, Entrant]:
    label = str(agent) if isinstance(agent, str | PurePath) else type(agent).__name__
    return label, entrants(label, [agent], envs)[0]


def _played(label: str, entrant: Entrant, envs: NativeVectorEnv, seeds: range, transitions: bool = False) -> Outcome:
    rollouts = []
    for job in cut(label, entrant, envs, seeds, len(seeds) * transitions, transitions):
        if not (outcome := perform(job)).rollout:
            return outcome
        rollouts.append(outcome.rollout)
    return replace(outcome, rollout=joined(rollouts))


def _reference_scores(rivals: list[tuple[str, Entrant]], envs: NativeVectorEnv, seeds: range) -> dict[str, Any]:
    """The episodes are worth keeping even where there is no scale to score on."""
    labels, returns, why = [label for label, _ in rivals], [], ""
    for label, entrant in rivals:
        if rollout := (outcome := _played(label, entrant, envs, seeds)).rollout:
            returns.append(float(rollout.scores["return"].mean()))
        else:
            why = f"{label} failed. {outcome.failure}"
    if why or returns[1] - returns[0] <= 1e-6 * abs(returns[0]):
        why = why or f"{labels[1]} does no better than {labels[0]}."
        # The level is past `record` and `one_run_at_a_time`.
        warnings.warn(f"The data set has no reference scores, as {why} Choose other references.", stacklevel=4)
        return {}
    scores = {"ref_min_score": returns[0], "ref_max_score": returns[1], "num_episodes_average_score": len(seeds)}
    return scores | {"ref_agents": labels, "ref_seeds": list(seeds)}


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


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic | PurePath):
        raise TypeError
    return str(value) if isinstance(value, PurePath) else value.tolist()


def _spec(envs: NativeVectorEnv) -> gymnasium.envs.registration.EnvSpec | None:
    """What `recover_environment` needs, unless a keyword is a Python object."""
    spec, keywords = gymnasium.spec(envs.env_id), with_absolute_paths(envs.make_kwargs)
    if isinstance(model := keywords["model"], str | PurePath) and (Path(model) / "model.json").exists():
        keywords["model"] = str(Path(model).absolute())
    try:
        return replace(spec, kwargs=json.loads(json.dumps(spec.kwargs | keywords, default=_plain)))
    except TypeError:
        return None
