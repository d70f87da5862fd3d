"""Train an agent, keep its best checkpoint and save it."""

import json
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import tqdm

from thermogym.agents.array_records import load_record, save_record
from thermogym.agents.fingerprint import fingerprint
from thermogym.agents.learning.checkpoint import Checkpoint
from thermogym.agents.learning.curve import Log, tensorboard_log, write_curve
from thermogym.agents.learning.lesson import Lesson, model_name
from thermogym.agents.network import Layers, Network, interface
from thermogym.envs.driver import keywords_of
from thermogym.errors import InputError, ThermogymError, blamed_on, needing, require_known, whole_number
from thermogym.outputs import StrPath, check_folder, new_folder, one_run_at_a_time, paths_among
from thermogym.seeds import LARGEST_SEED
from thermogym.tasks.task import Task

ALGORITHMS = ("gradient", "ppo", "sac", "dqn")
"""Modules beside this one, the default first. Each has STEPS, ACTIVATION, SETTINGS, LIBRARIES and ACTIONS: the kinds of
action that it learns, its default first. It may name its network's OUTPUT and `averages(task)`, and say that its
STEPS are the plant's with COUNTS_PLANT_STEPS, or that its last checkpoint is the best with KEEPS_LAST.
Its `Learner(tasks, steps, seed)` has:

- `update()`, which learns a little more on training seeds, and returns the environment steps so far;
- `policy()`, a copy of the deterministic policy's layers;
- `state()`, a dict of arrays, from which `restore(state)` makes a new learner go on exactly as this one would.
"""
CHECKPOINTS = 10
Validate = Callable[[Layers], tuple[float, float]]
"""A policy's validation return, and its forfeit."""
START_ANEW = "Choose another folder, or pass --force to start anew."


@one_run_at_a_time
def train(
    env: str,
    out: StrPath,
    *,
    algo: str = ALGORITHMS[0],
    model: Any = None,
    scenario: StrPath | Sequence[StrPath] = "default",
    fleet: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    force: bool = False,
    progress: bool = False,
    tensorboard: StrPath | None = None,
    **keywords: Any,
) -> Network:
    """Train an agent, and save the checkpoint that does best on validation episodes, or the last of `gradient`.

    Called again with the same arguments, an interrupted run goes on to the agent that an unbroken run gives.

    Args:
        env: The plant's name or Gymnasium id.
        out: The folder for the agent.
        algo: `gradient`, or `ppo`, `sac` or `dqn`, which need Stable-Baselines3.
        model: A shipped model's name, a folder from `fit` or a `Model`, or a list of them for an even mix.
        scenario: A scenario's name or TOML file, or a list of them for an even mix.
        fleet: The number of members, to train one `gradient` network that all of a fleet's share.
        steps: Environment steps to train for. Each algorithm has its default.
        seed: Seeds the network and its training episodes.
        force: Replace other work in `out`, or an unfinished run of other arguments.
        progress: Show how far it has come.
        tensorboard: A folder in which to log each checkpoint's validation return. It needs tensorboardX.
        **keywords: Keywords of the environment.

    Returns:
        The agent, for the first model. Its `training` has the settings and the validation returns.
    """
    algorithm, seed = _algorithm(algo), whole_number("seed", seed, 0, LARGEST_SEED)
    models = list(model) if isinstance(model, list | tuple) else [model]
    scenarios: list[StrPath] = [scenario] if isinstance(scenario, str | PathLike) else list(scenario)
    if algorithm.ACTIONS[0] != "continuous":
        keywords = {"actions": algorithm.ACTIONS[0]} | keywords
    if fleet is None:
        lesson = Lesson(env, models, scenarios, keywords)
    else:
        # A fleet is built on agents, so it is found by name.
        lesson = resolve_name("thermogym.fleet.control.lesson:FleetLesson")(
            env, algo, models, scenarios, keywords, fleet
        )
        keywords = {"fleet": fleet} | keywords
    tasks = lesson.tasks
    usual_steps = algorithm.STEPS // (tasks[0].repeats if hasattr(algorithm, "COUNTS_PLANT_STEPS") else 1)
    steps = whole_number("steps", usual_steps if steps is None else steps, 1, 10**12)
    check_folder(out, "agent", force, keep=input_paths(tasks, models, *scenarios))
    if (actions := tasks[0].settings.actions) not in algorithm.ACTIONS:
        raise InputError(f"{algo} learns {algorithm.ACTIONS[0]} actions, not {actions} ones.")
    record = {
        "algo": algo,
        "model": ", ".join(model_name(tasks[0], each) for each in models),
        "scenarios": [str(each) for each in scenarios],
        "keywords": as_json(keywords),
        "steps": steps,
        "seed": seed,
        "settings": algorithm.SETTINGS,
        "versions": {name: version(name) for name in ("thermogym", *algorithm.LIBRARIES)},
    }
    trained_for = [interface(task) for task in tasks[:: len(scenarios)]]
    output, averages = getattr(algorithm, "OUTPUT", "clip"), getattr(algorithm, "averages", lambda _: ())(tasks[0])

    def network(layers: Layers, task: Task = tasks[0]) -> Network:
        if not all(np.isfinite(weights + biases).all() for weights, biases in layers):
            raise ThermogymError(f"Training {algo} diverged. Try another seed, or a reward_fn of about −1 a step.")
        return Network(task, layers, algorithm.ACTIVATION, record, output, trained_for, averages)

    def validate(layers: Layers) -> tuple[float, float]:
        return lesson.validated(lambda task: network(layers, task))

    path, contents = Path(f"{Path(out).resolve()}.checkpoint.npz"), [fingerprint(task) for task in tasks]
    run = Checkpoint({"environment": tasks[0].env_id, **record, "model and scenario contents": contents})
    run.keeps_last = hasattr(algorithm, "KEEPS_LAST")
    try:
        run = _resumed(path, run.arguments, validate) if path.exists() else run
    except InputError:
        if not force:
            raise
    with tensorboard_log(tensorboard, out) as log:
        _finish(run, lesson.learner(algorithm, steps, seed), validate, path, progress, log)
    ours, theirs = run.returns[run.best_steps], lesson.thermostats_return()
    record |= {
        "steps": run.done,
        "kept": {"steps": run.best_steps, "validation_return": ours},
        "thermostat_validation_return": theirs,
        "validation_returns": {str(done): round(score, 2) for done, score in run.returns.items()},
    }
    if days := set().union(*(task.clock.days.learnt_from for task in tasks)):
        record["days"] = sorted(days)
    with new_folder(out, "agent", force) as folder:
        (agent := network(run.best)).write(folder)
        write_curve(folder, run.returns, theirs)
    path.unlink(missing_ok=True)
    if ours < theirs:
        advice = "Train for more steps, or with another seed or algorithm."
        # The level is past `one_run_at_a_time`.
        warnings.warn(f"The agent in {out} is worse than a roughly tuned thermostat. {advice}", stacklevel=3)
    return agent


def train_by_default(algo: str, task: Task) -> Network:
    """Train an agent for this task with the default settings, and save nothing."""
    keywords = {name: value for name, value in keywords_of(task).items() if name != "actions" or value != "continuous"}
    return train_unsaved(task, algo=algo, **keywords)


def train_unsaved(task: Task, **arguments: Any) -> Network:
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        learnt = train(task.env_id, Path(folder) / "agent", **arguments)
    agent = Network(task, learnt.layers, learnt.activation, learnt.training, learnt.output, (), learnt.averages)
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


def _resumed(path: Path, arguments: dict[str, Any], validate: Validate) -> Checkpoint:
    refusal = f"Can't go on from the unfinished run in {path}"
    with blamed_on(path, START_ANEW):
        run = load_record(Checkpoint, path)
        best_return = run.returns[run.best_steps]
    for name, ours in as_json(arguments).items():
        if (theirs := run.arguments.get(name)) != ours:
            raise InputError(f"{refusal}: it has {name} {theirs!s:.200}, not {ours!s:.200}. {START_ANEW}")
    # A reward_fn can't be compared, but what it pays can.
    if not np.isclose(validate(run.best)[0], best_return, rtol=1e-4):
        raise InputError(f"{refusal}: the reward or the environment has changed. {START_ANEW}")
    return run


def _finish(run: Checkpoint, learner: Any, validate: Validate, path: Path, progress: bool, log: Log) -> None:
    steps, done = run.arguments["steps"], run.done
    if done:
        learner.restore(run.learner)
    title, hidden = f"{'Resuming' if done else 'Training'} {run.arguments['algo']}", None if progress else True
    with tqdm(total=steps, initial=min(done, steps), desc=title, unit="step", unit_scale=True, disable=hidden) as bar:
        while done < steps:
            done = learner.update()
            bar.update(min(done, steps) - bar.n)
            if done * CHECKPOINTS // steps > run.done * CHECKPOINTS // steps:
                policy = learner.policy()
                (run.returns[done], run.forfeits[done]), run.learner = validate(policy), learner.state()
                if run.best_steps == done:
                    run.best = policy
                save_record(run, path)
                log(done, run.returns[done])
                bar.set_postfix_str(found := f"validation return {run.returns[done]:.1f}")
                if progress and bar.disable:  # a log file gets a line for each checkpoint
                    print(f"{title}: {min(done, steps):,} of {steps:,} steps, {found}", file=sys.stderr, flush=True)


def _algorithm(algo: str) -> Any:
    require_known("algorithm", algo, among=ALGORITHMS)
    with needing(algo, "stable-baselines3"):
        return import_module(f"thermogym.agents.learning.{algo}")
