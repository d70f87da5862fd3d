"""Run agents on the test episodes."""

import json
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from thermogym.agents import catalog
from thermogym.agents.array_records import save_record
from thermogym.agents.learning.training import as_json, input_paths, model_name
from thermogym.agents.network import Misfit, Network
from thermogym.agents.rollout import joined
from thermogym.bench.running.cache import cache_files, kept_outcomes
from thermogym.bench.running.entrants import BASELINE, Entrant, entrants, labelled
from thermogym.bench.running.jobs import Job, Outcome, cut, with_absolute_paths
from thermogym.bench.running.leakage import check_unseen
from thermogym.bench.running.transfer import NEVER_DESIGNED, check_alike, same_scales
from thermogym.bench.running.workers import Workers
from thermogym.bench.running.wrapping import Wrappers, described
from thermogym.envs.driver import keywords_of
from thermogym.envs.single import SingleEnv
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError, whole_number
from thermogym.outputs import StrPath, check_folder, check_writable, new_folder, one_run_at_a_time, paths_among
from thermogym.seeds import LARGEST_SEED, ON_TEST_DAYS, TEST

if TYPE_CHECKING:
    from thermogym.bench.results import Entry, Results

EPISODES = 100
MOST_EPISODES = 10_000
MOST_TRAJECTORY_ROWS = 5_000_000
Agents = Iterable[Any] | Mapping[str, Any] | None
# pandas and Matplotlib take as long to import as the thermostat takes to tune, so they wait for that.
_import_the_report = partial(import_module, "thermogym.bench.files")


@one_run_at_a_time
def run(
    env: str,
    out: StrPath | None = None,
    *,
    agents: Agents = None,
    scenario: StrPath | list[StrPath] = "default",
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
        env: The plant's name or Gymnasium id.
        out: The folder for the tables and the report. Without it, nothing is written.
        agents: Each is a name, a folder from `train`, `"module:factory"` or any object with `predict`. A dict gives
            each a label, and a list under one label holds training seeds. The name of a training algorithm that the
            plant ships no agent of is trained for this run. The default is the shipped agents that fit, less the
            planners, and `as-logged` if the model's log shows a thermostat.
        scenario: A scenario's name or TOML file, or a list of them to run each.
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
            and any keyword of the environment.

    Returns:
        The `Results`, or `ResultsByScenario` if `scenario` is a list.
    """
    scenarios = scenario if isinstance(scenario, list | tuple) else [scenario]
    if not scenarios or len(set(map(str, scenarios))) < len(scenarios):
        raise InputError(f"Give at least one scenario, and each only once, not {list(map(str, scenarios))}.")
    agents = list(agents) if isinstance(agents, Iterator) else agents
    keywords |= {"design_model": design_model, "wrappers": wrappers}
    trials = [_Trial(env, agents, scenario=each, **keywords) for each in scenarios]
    unfinished = None if out is None else Path(out).resolve().with_name(f".{Path(out).resolve().name}.unfinished")
    if out is not None:
        check_folder(out, "bench", force, keep=[path for each in trials for path in each.inputs] + paths_among(cache))
    if cache is not None:
        check_writable(Path(cache) / "*.npz")
    most_jobs = max(len(trial.jobs) for trial in trials)
    with closing(Workers(min(whole_number("jobs", jobs, 0, 1024), most_jobs), scheduler)) as workers:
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
    trial = _Trial(env, agents, **keywords)
    trial.outcomes = kept_outcomes(trial.cache_files(Path(cache)))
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
        design_model: Any = None,
        wrappers: Wrappers = (),
        **keywords: Any,
    ) -> None:
        seed = whole_number("seed", seed, 0, LARGEST_SEED)
        episodes = whole_number("episodes", episodes, 2, MOST_EPISODES)
        self.seeds, self.trajectories, self._only_fitting = TEST[seed : seed + episodes], trajectories, agents is None
        self._given = {"--episodes": episodes, "--seed": seed}
        self._model, self._scenario = model, str(scenario)
        self.envs, self._keywords = NativeVectorEnv(env, episodes, model=model, scenario=scenario, **keywords), keywords
        if self.envs.task.clock.days.held_out and self.seeds[-1] not in ON_TEST_DAYS:
            raise InputError(f"With dated weather or prices, seed plus episodes can be at most {len(ON_TEST_DAYS):,}.")
        self._design_model, self._design = design_model, None
        if design_model is not None:
            self._design = NativeVectorEnv(env, episodes, model=design_model, scenario=scenario, **keywords)
            check_alike(self._design.task, self.envs.task)
        self._wrappers = described(SingleEnv(env, **keywords_of(self.envs.task)), wrappers) if wrappers else []
        reshaping = [name for name, changes_spaces in self._wrappers if changes_spaces]
        if reshaping and self._design and not same_scales(self._design.task, self.envs.task):
            raise InputError(f"{reshaping[0]} changes a space, so the two models' scales can't be converted behind it.")
        self.entrants: dict[str, list[Entrant]] = {}
        agents = catalog.names(env, planners=False, model=self.envs.task.model) if agents is None else agents
        for label, sources in labelled(agents).items():
            try:
                self.entrants[label] = entrants(label, sources, self._made_for(sources[0]))
            except Misfit:
                if not self._only_fitting:
                    raise
        runs = [(label, each) for label, listed in self.entrants.items() for each in listed]
        for label, each in runs:
            check_unseen(label, each.player, self.envs.task)
        if trajectories and len(runs) * episodes * self.envs.task.episode_steps > MOST_TRAJECTORY_ROWS:
            raise InputError(f"The trajectories would have over {MOST_TRAJECTORY_ROWS:,} rows. Run fewer episodes.")
        recorded = episodes if trajectories else 1
        self.jobs = []
        for label, each in runs:
            made_for = self._made_for(each.player)
            design = None if made_for is self.envs else with_absolute_paths(keywords_of(made_for.task))
            blocks = cut(label, each, self.envs, self.seeds, recorded)
            self.jobs += [replace(job, design=design, wrappers=wrappers or ()) for job in blocks]
        self.inputs = input_paths([self.envs.task], [model, design_model], scenario)
        self.inputs += [each.folder for _, each in runs if each.folder]
        self.outcomes: dict[Job, Outcome] = {}
        self._failed: dict[str, Outcome] = {}

    def cache_files(self, cache: Path | None) -> dict[Job, Path]:
        return cache_files(cache, self.envs.task, self.jobs, self._design.task if self._design else None)

    def finish(self, workers: Workers, cache: Path | None, progress: bool) -> None:
        """The thermostat goes first, and hands on its tuning to the agents that start from it on its model."""
        files = self.cache_files(cache)
        self.outcomes = kept_outcomes(files)
        if progress and (untrained := [job.label for job in self.jobs if job.entrant.trains]):
            print(f"Training {', '.join(untrained)} for this run, as the plant ships no such agent.", file=sys.stderr)
        total, done, shown = len(self.jobs), len(self.outcomes), None if progress else True
        with tqdm(total=total, initial=done, unit="job", disable=shown, leave=False) as bar:
            for doing, jobs in (("Tuning the thermostat", self.jobs[:1]), ("Running agents", self.jobs[1:])):
                bar.set_description(doing)
                baseline = self.outcomes.get(self.jobs[0], Outcome()).parameters
                sent = {
                    replace(job, baseline=baseline if job.design or not self._design else None): job
                    for job in jobs
                    if job not in self.outcomes
                }
                for job, outcome in workers.outcomes(list(sent), self._failed, _import_the_report):
                    self.outcomes[sent[job]] = outcome
                    if outcome.failure:
                        self._failed.setdefault(job.label, outcome)
                    elif sent[job] in files:
                        save_record(outcome, files[sent[job]])
                    bar.update()
                if failure := self._failed.get(BASELINE):
                    raise InputError(f"The thermostat failed, so there is nothing to compare with: {failure.failure}")

    def results(self, command: str | None = None) -> "Results":
        from thermogym.bench.results import Results

        entries = {label: entry for label in self.entrants if (entry := self._entry(label))}
        model, keywords = model_name(self.envs.task, self._model), as_json(self._keywords)
        task, design = self.envs.task, self._design.task if self._design else None
        name = model_name(design, self._design_model) if design else None
        return Results(
            model, self._scenario, self.seeds, task, keywords, entries, command, name, design, self._wrappers
        )

    def command(self, scenarios: Iterable[StrPath], out: StrPath | None) -> str | None:
        """The command that runs this in all the scenarios, or None if it can't be typed."""
        agents = []
        for label, runs in self.entrants.items():
            for each in runs:
                bare = each.typed == label and len(runs) == 1
                if each.typed is None or "," in label + each.typed or ("=" in label and not bare):
                    return None
                agents.append(label if bare else f"{label}={each.typed}")
        models = [("--model", self._model), ("--design-model", self._design_model)]
        if self._wrappers or not all(isinstance(model, str | PurePath | None) for _, model in models):
            return None
        options = [*models, *(("--scenario", each) for each in scenarios), *self._given.items()]
        options += [("--agents", None if self._only_fitting else ",".join(agents))]
        try:
            options += [
                ("--set", f"{k}={json.dumps(value, ensure_ascii=False)}") for k, value in self._keywords.items()
            ]
        except TypeError:
            return None
        words = [str(word) for option in (*options, ("--out", out)) if option[1] is not None for word in option]
        return shlex.join(
            ["thermogym", "bench", self.envs.task.model.plant, *["--trajectories"] * self.trajectories, *words]
        )

    def _made_for(self, player: Any) -> NativeVectorEnv:
        return self.envs if not self._design or (isinstance(player, str) and player in NEVER_DESIGNED) else self._design

    def _entry(self, label: str) -> "Entry | None":
        """One failed training seed fails the agent, since the survivors alone would flatter it."""
        from thermogym.bench.results import Entry

        jobs, seeds = [job for job in self.jobs if job.label == label], [run.train_seed for run in self.entrants[label]]
        # Several runs that don't all know their seeds are numbered from 0.
        seeds = list(range(len(seeds))) if len(seeds) > 1 and None in seeds else seeds
        if failure := self._failed.get(label):
            return None if failure.misfit and self._only_fitting else Entry("", seeds, None, failure.failure)
        if any(job not in self.outcomes for job in jobs):
            return None
        outcomes = [self.outcomes[job] for job in jobs]
        description = outcomes[0].description
        if len(seeds) > 1:
            description = f"{len(seeds)} training seeds ({', '.join(map(str, seeds))}). The first: {description}"
        rollout = joined([outcome.rollout for outcome in outcomes if outcome.rollout])
        first, setup_s = jobs[0].entrant, sum(each.setup_s for each in outcomes)
        models = str(first.player.training["model"]).split(", ") if isinstance(first.player, Network) else ()
        return Entry(description, seeds, rollout, "", setup_s, first.trains, tuple(models))
