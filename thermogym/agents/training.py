"""Train an agent, keep its best checkpoint and save it. A new algorithm adds one line to `ALGORITHMS`."""

import json
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from os import PathLike
from typing import Any

import numpy as np

from thermogym.agents.network import Layers, Network, first_difference, interface
from thermogym.agents.rollout import keywords_of, play
from thermogym.agents.seeds import LARGEST_SEED, VALIDATION, whole_number
from thermogym.envs import make_task, resolve
from thermogym.envs.task import Task
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, ThermogymError, unknown_name
from thermogym.outputs import StrPath, check_folder, new_folder

# Each module has STEPS, ACTIVATION, SETTINGS, LIBRARIES and `learn`.
ALGORITHMS = {"ppo": "thermogym.agents.ppo"}
CHECKPOINTS = 20
VALIDATION_EPISODES = 128
Report = Callable[[int, Callable[[], Layers]], None]
"""A learner calls this after each update, with the steps so far and a function that copies out its policy."""


def train(
    env: str,
    out: StrPath,
    *,
    algo: str = "ppo",
    model: Any = None,
    scenario: StrPath | Sequence[StrPath] = "default",
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: bool = False,
    **keywords: Any,
) -> Network:
    """Train on one scenario or an even mix of several, and write the checkpoint that does best on validation seeds.

    Other keywords go to the environment.
    """
    from tqdm import tqdm

    if algo not in ALGORITHMS:
        raise unknown_name("algorithm", algo, ALGORITHMS)
    env_id, seed = resolve(env), whole_number("seed", seed, 0, LARGEST_SEED)
    scenarios: list[StrPath] = [scenario] if isinstance(scenario, str | PathLike) else list(scenario)
    tasks = _tasks(env_id, model, scenarios, keywords)
    check_folder(out, "agent", force)
    learner = _learner(algo)
    steps = whole_number("steps", learner.STEPS if steps is None else steps, 1, 10**12)
    record = {
        "algo": algo,
        "model": model_name(tasks[0], model),
        "scenarios": [str(each) for each in scenarios],
        "keywords": json.loads(json.dumps(keywords, default=lambda value: type(value).__name__, skipkeys=True)),
        "steps": steps,
        "seed": seed,
        "settings": learner.SETTINGS,
        "versions": {name: version(name) for name in ("thermogym", *learner.LIBRARIES)},
    }
    judges = [NativeVectorEnv(env_id, VALIDATION_EPISODES, **keywords_of(task)) for task in tasks]
    checkpoints: list[tuple[float, int, Layers]] = []

    def report(done: int, policy: Callable[[], Layers]) -> None:
        bar.update(min(done, steps) - bar.n if progress else 0)
        if done >= steps * (len(checkpoints) + 1) / CHECKPOINTS:
            agent = Network(tasks[0], policy(), learner.ACTIVATION, record)
            returns = [play(envs, agent, VALIDATION[:VALIDATION_EPISODES]).scores["return"] for envs in judges]
            checkpoints.append((float(np.mean(returns)), done, agent.layers))
            bar.set_postfix_str(f"validation return {checkpoints[-1][0]:.1f}")

    with tqdm(total=steps, desc=f"Training {algo}", unit="step", unit_scale=True, disable=not progress) as bar:
        learner.learn(env_id, tasks, steps, seed, report)
    best_return, best_steps, layers = max(checkpoints, key=lambda checkpoint: checkpoint[0])
    record |= {
        "steps": checkpoints[-1][1],
        "kept": {"steps": best_steps, "validation_return": best_return},
        "validation_returns": {str(done): round(score, 2) for score, done, _ in checkpoints},
    }
    agent = Network(tasks[0], layers, learner.ACTIVATION, record)
    with new_folder(out, "agent", force) as folder:
        agent.write(folder, env_id)
    return agent


def model_name(task: Task, model: Any) -> str:
    """What the user called the model."""
    if model is None:
        return task.default_model
    return str(model) if isinstance(model, str | PathLike) else "given in Python"


def _tasks(env_id: str, model: Any, scenarios: list[StrPath], keywords: dict[str, Any]) -> list[Task]:
    if not scenarios:
        raise InputError("Give at least one scenario to train on.")
    tasks = [make_task(env_id, model=model, scenario=each, **keywords) for each in scenarios]
    for scenario, task in zip(scenarios, tasks, strict=True):
        if difference := first_difference(interface(env_id, task), interface(env_id, tasks[0])):
            raise InputError(f"One agent can't train on the scenario {scenario} beside {scenarios[0]}: {difference}.")
    return tasks


def _learner(algo: str) -> Any:
    try:
        return import_module(ALGORITHMS[algo])
    except ModuleNotFoundError as error:
        raise ThermogymError(
            f"Training {algo} needs {error.name}. Install it with: pip install 'thermogym[rl]'"
        ) from error
