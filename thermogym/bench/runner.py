"""Run agents on the test episodes."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thermogym.bench.fleet.trial import FleetTrial
from thermogym.bench.running.cache import kept_outcomes
from thermogym.bench.running.trial import Agents, Trial, unfinished_beside
from thermogym.bench.running.workers import Workers
from thermogym.bench.running.wrapping import Wrappers
from thermogym.bench.suite.running import run_suite
from thermogym.bench.suite.tasks import NAMES, refuse_changes
from thermogym.errors import InputError, whole_number
from thermogym.outputs import StrPath, check_folder, check_writable, new_folder, one_run_at_a_time, paths_among

if TYPE_CHECKING:
    from thermogym.bench.results import Results


@one_run_at_a_time
def run(
    env: str,
    out: StrPath | None = None,
    *,
    agents: Agents = None,
    scenario: StrPath | list[StrPath] = "default",
    fleet: int | None = None,
    design_model: Any = None,
    wrappers: Wrappers = (),
    jobs: int = 0,
    scheduler: str | None = None,
    cache: StrPath | None = None,
    force: bool = False,
    progress: bool = False,
    **keywords: Any,
) -> Any:
    """Compare agents with the tuned thermostat, which always runs, on the same test episodes.

    Args:
        env: The plant's name or Gymnasium id, or `suite` for the standard tasks.
        out: The folder for the tables and the report. Without it, nothing is written.
        agents: Each is a name, a folder from `train`, `"module:factory"` or any object with `predict`. A dict gives
            each a label, and a list under one label holds training seeds. The name of a training algorithm that the
            plant ships no agent of is trained for this run. The default is the shipped agents that fit, less the
            planners, and `as-logged` if the model's log shows a thermostat.
        scenario: A scenario's name or TOML file, or a list of them to run each.
        fleet: The number of members, to compare controllers of a fleet. `model` may then be a list.
        design_model: The model on which agents are tuned, trained and plan, if it is not the `model` that scores
            them. The oracle and `as-logged` stay on that one.
        wrappers: Functions or classes that each wrap a single environment, innermost first. Every episode gets new
            ones. Nothing is tuned or cached behind them, and thermogym's agents run without any that change a space.
        jobs: The number of worker processes. With 0, all runs in this process.
        scheduler: The address of a Dask cluster to run on instead.
        cache: A folder that keeps the results of thermogym's own agents for later runs.
        force: Replace `out` even if it holds other work.
        progress: Show how far it has come.
        **keywords: `model`, the number of `episodes`, the `seed` of the first, `trajectories=True` to keep every step,
            and any keyword of the environment. The suite is fixed, and takes only `tasks` and `episodes`, to run a
            part of it. There, `{task}` in a folder stands for each task's name. An agent may also be a dict with an
            entry for each task, or a function of the environment, which gets the name too if it has a parameter `task`.

    Returns:
        The `Results`, or `ResultsByScenario` if `scenario` is a list, or `SuiteResults`.
    """
    if env in NAMES:
        part = {name: keywords.pop(name) for name in ("tasks", "episodes") if name in keywords}
        refuse_changes(scenario=scenario, fleet=fleet, design_model=design_model, wrappers=wrappers, **keywords)
        return run_suite(out, agents, jobs, scheduler, cache, force, progress, **part)
    scenarios = scenario if isinstance(scenario, list | tuple) else [scenario]
    if not scenarios or len(set(map(str, scenarios))) < len(scenarios):
        raise InputError(f"Give at least one scenario, and each only once, not {list(map(str, scenarios))}.")
    agents = list(agents) if isinstance(agents, Iterator) else agents
    keywords |= {"design_model": design_model, "wrappers": wrappers}
    kind: Any = Trial if fleet is None else partial(FleetTrial, size=fleet, cache=cache)
    trials = [kind(env, agents, scenario=each, **keywords) for each in scenarios]
    unfinished = None if out is None else unfinished_beside(out)
    if out is not None:
        check_folder(out, "bench", force, keep=[path for each in trials for path in each.inputs] + paths_among(cache))
    if cache is not None:
        check_writable(Path(cache) / "*.npz")
    most_jobs = max(len(trial.jobs) for trial in trials)
    with closing(Workers(min(whole_number("jobs", jobs, 0, 1024), most_jobs), scheduler, trials[0].work)) as workers:
        for trial in trials:
            trial.finish(workers, unfinished if cache is None else Path(cache), progress)
    from thermogym.bench.files import write_results
    from thermogym.bench.results import ResultsByScenario

    found = [trial.results(trial.command(scenarios, out)) for trial in trials]
    results = ResultsByScenario({each.scenario: each for each in found}) if scenarios is scenario else found[0]
    if out is not None and unfinished:
        with new_folder(out, "bench", force) as folder:
            write_results(results, folder, trials[0].trajectories)
        shutil.rmtree(unfinished, ignore_errors=True)
    return results


def cached(env: str, cache: StrPath, *, agents: Agents = None, **keywords: Any) -> "Results | None":
    """As `run`, but with only the agents that `cache` holds in full, and None if the thermostat isn't among them."""
    trial = Trial(env, agents, **keywords)
    trial.outcomes = kept_outcomes(trial.cache_files(Path(cache)))
    return trial.results() if trial.jobs[0] in trial.outcomes else None
