"""Train an agent, keep its best checkpoint and save it. A new algorithm adds one line to `ALGORITHMS`."""

import json
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import numpy as np

from thermogym.agents.catalog import rules_of
from thermogym.agents.fingerprint import fingerprint
from thermogym.agents.learning.checkpoint import Arrays, Checkpoint, path_beside, refusal
from thermogym.agents.network import Layers, Network, first_difference, interface
from thermogym.agents.rollout import keywords_of, play
from thermogym.agents.rules.tuning import search
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, ThermogymError, unknown_name, whole_number
from thermogym.outputs import StrPath, check_folder, new_folder, one_run_at_a_time, paths_among
from thermogym.plant import find_plant
from thermogym.seeds import LARGEST_SEED, VALIDATION
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

# The first is the default. Each module has STEPS, ACTIVATION, SETTINGS, LIBRARIES, a `Learner`, and ACTIONS: the kinds
# of action that it learns, its default first. It may name its network's OUTPUT.
ALGORITHMS = {
    "gradient": "thermogym.agents.learning.gradient",
    "ppo": "thermogym.agents.learning.ppo",
    "sac": "thermogym.agents.learning.sac",
    "dqn": "thermogym.agents.learning.dqn",
}
DEFAULT_ALGORITHM = next(iter(ALGORITHMS))
CHECKPOINTS = 10
VALIDATION_EPISODES = 128
# Enough of a search to tell a failed run by, in a fifth of the time that the baseline's takes.
ROUGH_EFFORT = 0.25


class Learner(Protocol):
    """An algorithm at work. One that is restored from `state` goes on exactly as the first would have."""

    def __init__(self, env_id: str, tasks: Sequence[Task], steps: int, seed: int) -> None:
        """Prepare for `steps` environment steps in all, on an even mix of the tasks and on training seeds only."""

    def update(self) -> int:
        """Learn a little more, and return the environment steps so far."""

    def policy(self) -> Layers:
        """A copy of the deterministic policy."""

    def state(self) -> Arrays:
        """All that `restore` needs, as arrays of numbers or text."""

    def restore(self, state: Arrays) -> None:
        """Take up a run of the same arguments, before the first update."""


@one_run_at_a_time
def train(
    env: str,
    out: StrPath,
    *,
    algo: str = DEFAULT_ALGORITHM,
    model: Any = None,
    scenario: StrPath | Sequence[StrPath] = "default",
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: bool = False,
    **keywords: Any,
) -> Network:
    """Train on one scenario or an even mix of several, and write the checkpoint that does best on validation seeds.

    Other keywords go to the environment. Called again with the same arguments, an interrupted run goes on.
    """
    env_id, seed = find_plant(env).env_id, whole_number("seed", seed, 0, LARGEST_SEED)
    scenarios: list[StrPath] = [scenario] if isinstance(scenario, str | PathLike) else list(scenario)
    algorithm = _algorithm(algo)
    if algorithm.ACTIONS[0] != "continuous":
        keywords = {"actions": algorithm.ACTIONS[0]} | keywords
    tasks = _tasks(env_id, model, scenarios, keywords)
    check_folder(out, "agent", force, keep=input_paths(tasks, model, *scenarios))
    if (actions := tasks[0].settings.actions) not in algorithm.ACTIONS:
        raise InputError(f"{algo} learns {algorithm.ACTIONS[0]} actions, not {actions} ones.")
    steps = whole_number("steps", algorithm.STEPS if steps is None else steps, 1, 10**12)
    record = {
        "algo": algo,
        "model": model_name(tasks[0], model),
        "scenarios": [str(each) for each in scenarios],
        "keywords": as_json(keywords),
        "steps": steps,
        "seed": seed,
        "settings": algorithm.SETTINGS,
        "versions": {name: version(name) for name in ("thermogym", *algorithm.LIBRARIES)},
    }
    output = getattr(algorithm, "OUTPUT", "clip")
    judges = [NativeVectorEnv(env_id, VALIDATION_EPISODES, **keywords_of(task)) for task in tasks]

    def validate(layers: Layers) -> float:
        if not all(np.isfinite(weights + biases).all() for weights, biases in layers):
            raise ThermogymError(f"Training {algo} diverged. Try another seed, or a reward_fn of about −1 a step.")
        agent = Network(tasks[0], layers, algorithm.ACTIVATION, record, output)
        return float(np.mean([play(envs, agent, VALIDATION[:VALIDATION_EPISODES]).scores["return"] for envs in judges]))

    path, contents = path_beside(out), [fingerprint(task) for task in tasks]
    run = _resumed(path, {"environment": env_id, **record, "model and scenario contents": contents}, validate, force)
    _finish(run, algorithm.Learner(env_id, tasks, steps, seed), validate, path, progress)
    ours, theirs = run.returns[run.best_steps], _rough_thermostat_return(env_id, judges)
    record |= {
        "steps": run.done,
        "kept": {"steps": run.best_steps, "validation_return": ours},
        "thermostat_validation_return": theirs,
        "validation_returns": {str(done): round(score, 2) for done, score in run.returns.items()},
    }
    if days := set().union(*(task.clock.days.learnt_from for task in tasks)):
        record["days"] = sorted(days)
    agent = Network(tasks[0], run.best, algorithm.ACTIVATION, record, output)
    with new_folder(out, "agent", force) as folder:
        agent.write(folder, env_id)
    path.unlink(missing_ok=True)
    if ours < theirs:
        warnings.warn(
            f"The agent in {out} is worse than a roughly tuned thermostat: its validation return is {ours:.1f}, "
            f"against {theirs:.1f}. Train for more steps, or with another seed or algorithm.",
            stacklevel=3,  # past `one_run_at_a_time`
        )
    return agent


def train_by_default(algo: str, task: Task) -> Network:
    """Train an agent for this task with the default settings, and save nothing."""
    keywords = keywords_of(task)
    if not task.discrete:
        del keywords["actions"]
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        learnt = train(task.env_id, Path(folder) / "agent", algo=algo, **keywords)
    agent = Network(task, learnt.layers, learnt.activation, learnt.training, learnt.output)
    agent.description = f"Trained for this run, with the default settings: {learnt.training['steps']:,} steps, seed 0."
    return agent


def as_json(keywords: dict[str, Any]) -> dict[str, Any]:
    """For the record. A Python object is shown by its type."""

    def named(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        return str(value) if isinstance(value, PathLike) else type(value).__name__

    return json.loads(json.dumps(keywords, default=named, skipkeys=True))


def input_paths(tasks: Sequence[Task], model: Any, *scenarios: Any) -> list[Path]:
    """The files that the tasks were built from, which no output may replace. A mere name, such as "summer", is none."""
    named = [value for task in tasks for value in vars(task.settings).values()]
    named = [value.get("path") if isinstance(value, dict) else value for value in named]
    paths = [*paths_among([*named, *scenarios]), *(folder / "model.json" for folder in paths_among(model))]
    return [path for path in paths if path.is_file()]


def model_name(task: Task, model: Any) -> str:
    """What the user called the model."""
    if model is None:
        return find_plant(task.env_id).default_model
    return str(model) if isinstance(model, str | PathLike) else "given in Python"


def _rough_thermostat_return(env_id: str, judges: list[NativeVectorEnv]) -> float:
    rule: Any = rules_of(env_id)["thermostat"]
    agents = [rule(envs.task, search(rule, envs.task, ROUGH_EFFORT)) for envs in judges]
    seeds = VALIDATION[:VALIDATION_EPISODES]
    return float(np.mean([play(*pair, seeds).scores["return"] for pair in zip(judges, agents, strict=True)]))


def _resumed(path: Path, arguments: dict[str, Any], validate: Callable[[Layers], float], force: bool) -> Checkpoint:
    if path.exists():
        try:
            run = Checkpoint.read(path, arguments)
            # A reward_fn can't be compared, but what it pays can.
            if not np.isclose(validate(run.best), run.returns[run.best_steps], rtol=1e-4):
                raise refusal(path, "its policy now earns another return, so the reward or the environment has changed")
            return run
        except InputError:
            if not force:
                raise
    return Checkpoint(arguments)


def _finish(run: Checkpoint, learner: Learner, validate: Callable[[Layers], float], path: Path, progress: bool) -> None:
    from tqdm import tqdm

    steps, done = run.arguments["steps"], run.done
    if done:
        learner.restore(run.learner)
    title = f"{'Resuming' if done else 'Training'} {run.arguments['algo']}"
    hidden = None if progress else True
    with tqdm(total=steps, initial=min(done, steps), desc=title, unit="step", unit_scale=True, disable=hidden) as bar:
        while done < steps:
            done = learner.update()
            bar.update(min(done, steps) - bar.n)
            if done * CHECKPOINTS // steps > run.done * CHECKPOINTS // steps:
                policy = learner.policy()
                run.returns[done], run.learner = validate(policy), learner.state()
                if run.best_steps == done:
                    run.best = policy
                run.write(path)
                bar.set_postfix_str(found := f"validation return {run.returns[done]:.1f}")
                if progress and bar.disable:  # a log file gets a line for each checkpoint
                    print(f"{title}: {min(done, steps):,} of {steps:,} steps, {found}", file=sys.stderr, flush=True)


def _tasks(env_id: str, model: Any, scenarios: list[StrPath], keywords: dict[str, Any]) -> list[Task]:
    if not scenarios:
        raise InputError("Give at least one scenario to train on.")
    tasks = [make_task(env_id, model=model, scenario=each, **keywords) for each in scenarios]
    for scenario, task in zip(scenarios, tasks, strict=True):
        if difference := first_difference(interface(env_id, task), interface(env_id, tasks[0])):
            raise InputError(f"One agent can't train on the scenario {scenario} beside {scenarios[0]}: {difference}.")
    return tasks


def _algorithm(algo: str) -> Any:
    if algo not in ALGORITHMS:
        raise unknown_name("algorithm", algo, ALGORITHMS)
    try:
        return import_module(ALGORITHMS[algo])
    except ModuleNotFoundError as error:
        raise ThermogymError(
            f"Training {algo} needs {error.name}. Install it with: pip install stable-baselines3"
        ) from error
