"""Run agents on the test episodes."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, overload

from tqdm import tqdm

from thermogym.agents import catalog
from thermogym.agents.learning.training import as_json, input_paths, model_name
from thermogym.agents.network import Misfit
from thermogym.agents.rollout import joined
from thermogym.bench.reporting.report import write_report
from thermogym.bench.results import BASELINE, Entry, Results
from thermogym.bench.running.cache import Cache
from thermogym.bench.running.entrants import Entrant, entrants, labelled, train_seeds
from thermogym.bench.running.jobs import Job, Outcome, cut
from thermogym.bench.running.leakage import check_unseen
from thermogym.bench.running.workers import Workers, workers
from thermogym.bench.scenarios import ResultsByScenario
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, whole_number
from thermogym.outputs import StrPath, check_folder, check_writable, new_folder, one_run_at_a_time
from thermogym.seeds import LARGEST_SEED, TEST

EPISODES = 100
MOST_EPISODES = 10_000
MOST_TRAJECTORY_ROWS = 5_000_000
Agents = Iterable[Any] | Mapping[str, Any] | None
Scenarios = list[Any] | tuple[Any, ...]


@overload
def run(env: str, out: StrPath | None = None, *, scenario: StrPath = "default", **keywords: Any) -> Results: ...
@overload
def run(env: str, out: StrPath | None = None, *, scenario: Scenarios, **keywords: Any) -> ResultsByScenario: ...
@one_run_at_a_time
def run(
    env: str,
    out: StrPath | None = None,
    *,
    agents: Agents = None,
    scenario: StrPath | Scenarios = "default",
    jobs: int = 0,
    scheduler: str | None = None,
    cache: StrPath | None = None,
    force: bool = False,
    progress: bool = False,
    **keywords: Any,
) -> Results | ResultsByScenario:
    """Compare agents with the tuned thermostat, which always runs, and write the results to `out` if that is given.

    An agent is a name, a folder from `train`, "module:factory" or any object with `predict`. A dict gives each a label,
    and a list under one label holds training seeds. The default is the shipped agents that fit, less the planners.

    They run in this process, in `jobs` worker processes, or on the Dask cluster at `scheduler`. Finished jobs stay in
    the folder `cache` for later runs, or else beside `out` until this run has ended.

    A list of scenarios runs each, and gives their results by name.

    Other keywords are `episodes`, `seed`, `trajectories` and those of the environment.
    """
    scenarios = scenario if isinstance(scenario, list | tuple) else [scenario]
    if not scenarios or len(set(map(str, scenarios))) < len(scenarios):
        raise InputError(f"Give at least one scenario, and each only once, not {list(map(str, scenarios))}.")
    agents = list(agents) if isinstance(agents, Iterator) else agents
    trials = [_Trial(env, agents, scenario=each, **keywords) for each in scenarios]
    jobs, trajectories = whole_number("jobs", jobs, 0, 1024), trials[0].trajectories
    unfinished = None
    if out is not None:
        inputs = [path for trial in trials for path in trial.inputs]
        check_folder(out, "bench", force, keep=[*inputs, *([Path(cache)] if cache else [])])
        unfinished = Path(out).resolve().with_name(f".{Path(out).resolve().name}.unfinished")
    if cache is not None and Path(cache).exists() and not Path(cache).is_dir():
        raise InputError(f"The cache must be a folder, but {cache} is a file.")
    if cache is not None:
        check_writable(Path(cache) / "*.npz")
    with workers(jobs, scheduler) as pool:
        for trial in trials:
            kept = Cache(unfinished if cache is None else Path(cache), trial.envs.task)
            trial.read(kept)
            trial.finish(pool, kept, progress)
    found = [trial.results() for trial in trials]
    results = ResultsByScenario(found) if isinstance(scenario, list | tuple) else found[0]
    if out is not None:
        with new_folder(out, "bench", force) as folder:
            if isinstance(results, ResultsByScenario):
                results.write(folder, out, trajectories)
            else:
                results.write_tables(folder, out, trajectories)
                write_report(results, folder / "report.html", out)
    if unfinished and unfinished.exists():
        shutil.rmtree(unfinished)
    return results


def cached(env: str, cache: StrPath, *, agents: Agents = None, **keywords: Any) -> Results | None:
    """As `run`, but with only the agents that `cache` holds in full, and None if the thermostat isn't among them."""
    trial = _Trial(env, agents, **keywords)
    trial.read(Cache(Path(cache), trial.envs.task))
    return trial.results() if trial.jobs[0] in trial.outcomes else None


class _Trial:
    """A benchmark's jobs, the baseline's first, and what has come of them."""

    def __init__(
        self,
        env: str,
        agents: Agents,
        model: Any = None,
        scenario: StrPath = "default",
        episodes: int = EPISODES,
        seed: int = 0,
        trajectories: bool = False,
        **keywords: Any,
    ) -> None:
        seed = whole_number("seed", seed, 0, LARGEST_SEED)
        episodes = whole_number("episodes", episodes, 2, MOST_EPISODES)
        self.seeds, self.trajectories, self._only_fitting = TEST[seed : seed + episodes], trajectories, agents is None
        self._given = {"model": model, "scenario": scenario, "episodes": episodes, "seed": seed}
        self.envs, self._keywords = NativeVectorEnv(env, episodes, model=model, scenario=scenario, **keywords), keywords
        self.entrants: dict[str, list[Entrant]] = {}
        for label, sources in labelled(catalog.names(env, planners=False) if agents is None else agents).items():
            try:
                self.entrants[label] = entrants(label, sources, self.envs)
            except Misfit:
                if not self._only_fitting:
                    raise
        runs = [(label, each) for label, listed in self.entrants.items() for each in listed]
        for label, each in runs:
            check_unseen(label, each.player, self.envs.task)
        rows = len(runs) * episodes * self.envs.task.episode_steps
        if trajectories and rows > MOST_TRAJECTORY_ROWS:
            raise InputError(
                f"The trajectories would have {rows:,} rows, over {MOST_TRAJECTORY_ROWS:,}. Run fewer episodes."
            )
        recorded = episodes if trajectories else 1
        self.jobs = [job for label, each in runs for job in cut(label, each, self.envs, self.seeds, recorded)]
        self.inputs = input_paths([self.envs.task], model, scenario) + [each.folder for _, each in runs if each.folder]
        self.outcomes: dict[Job, Outcome] = {}
        self._failed: dict[str, Outcome] = {}

    def read(self, cache: Cache) -> None:
        self.outcomes = {job: outcome for job in self.jobs if (outcome := cache.read(job))}

    def finish(self, pool: Workers, cache: Cache, progress: bool) -> None:
        """The thermostat goes first, and hands on its tuning to the agents that start from it."""
        total, done, shown = len(self.jobs), len(self.outcomes), None if progress else True
        with tqdm(total=total, initial=done, unit="job", disable=shown, leave=False) as bar:
            for doing, jobs in (("Tuning the thermostat", self.jobs[:1]), ("Running agents", self.jobs[1:])):
                bar.set_description(doing)
                baseline = self.outcomes.get(self.jobs[0], Outcome()).parameters
                sent = {replace(job, baseline=baseline): job for job in jobs if job not in self.outcomes}
                for job, outcome in pool.outcomes(sent, self._failed):
                    self.outcomes[sent[job]] = outcome
                    cache.write(sent[job], outcome)
                    if outcome.failure:
                        self._failed.setdefault(job.label, outcome)
                    bar.update()
                if failure := self._failed.get(BASELINE):
                    raise InputError(f"The thermostat failed, so there is nothing to compare with: {failure.failure}")

    def results(self) -> Results:
        entries = {label: entry for label in self.entrants if (entry := self._entry(label))}
        model, scenario = model_name(self.envs.task, self._given["model"]), str(self._given["scenario"])
        keywords, options = as_json(self._keywords), self._options(entries)
        return Results(self.envs.env_id, model, scenario, self.seeds, self.envs.task, keywords, entries, options)

    def _entry(self, label: str) -> Entry | None:
        """One failed training seed fails the agent, since the survivors alone would flatter it."""
        seeds, jobs = train_seeds(self.entrants[label]), [job for job in self.jobs if job.label == label]
        if failure := self._failed.get(label):
            return None if failure.misfit and self._only_fitting else Entry("", seeds, None, failure.failure)
        if any(job not in self.outcomes for job in jobs):
            return None
        outcomes = [self.outcomes[job] for job in jobs]
        description = outcomes[0].description
        if len(seeds) > 1:
            description = f"{len(seeds)} training seeds ({', '.join(map(str, seeds))}). The first: {description}"
        rollout = joined([outcome.rollout for outcome in outcomes if outcome.rollout])
        return Entry(description, seeds, rollout, "", sum(each.setup_s for each in outcomes), jobs[0].entrant.trains)

    def _options(self, labels: Iterable[str]) -> list[tuple[str, ...]] | None:
        """The command's options for this run, or None if it can't be typed."""
        words = []
        for label in labels:
            for each in self.entrants[label]:
                bare = each.typed == label and len(self.entrants[label]) == 1
                if each.typed is None or "," in label + each.typed or ("=" in label and not bare):
                    return None
                words.append(label if bare else f"{label}={each.typed}")
        if not isinstance(self._given["model"], str | PurePath | None):
            return None
        try:
            pairs = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in self._keywords.items()]
        except TypeError:
            return None
        options: list[tuple[str, ...]] = [(f"--{n}", str(v)) for n, v in self._given.items() if v is not None]
        options += [("--agents", ",".join(words)), *(("--set", pair) for pair in pairs)]
        return [*options, ("--trajectories",)] if self.trajectories else options
