"""A benchmark's jobs on one task, and what has come of them."""

import json
import shlex
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from thermogym.agents import catalog
from thermogym.agents.array_records import save_record
from thermogym.agents.learning.lesson import model_name
from thermogym.agents.learning.training import as_json, input_paths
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
from thermogym.outputs import StrPath
from thermogym.seeds import LARGEST_SEED, ON_TEST_DAYS, TEST

if TYPE_CHECKING:
    from thermogym.bench.results import Entry, Results

EPISODES = 100
MOST_EPISODES = 10_000
MOST_TRAJECTORY_ROWS = 5_000_000
Agents = Iterable[Any] | Mapping[str, Any] | None
# pandas and Matplotlib take as long to import as the thermostat takes to tune, so they wait for that.
_import_the_report = partial(import_module, "thermogym.bench.files")


def unfinished_beside(out: StrPath) -> Path:
    """Where a run keeps its finished jobs until it has written `out`."""
    return Path(out).resolve().with_name(f".{Path(out).resolve().name}.unfinished")


def gather(
    workers: Workers,
    sent: Mapping[Job, Job],
    files: Mapping[Job, Path],
    outcomes: dict[Job, Outcome],
    failed: dict[str, Outcome],
    bar: Any,
) -> None:
    """Run each key of `sent`, and keep its outcome as that of its value, in `outcomes` and in its file."""
    for job, outcome in workers.outcomes(list(sent), failed, _import_the_report):
        outcomes[sent[job]] = outcome
        if outcome.failure:
            failed.setdefault(job.label, outcome)
        elif sent[job] in files:
            save_record(outcome, files[sent[job]])
        bar.update()


class Trial:
    """The baseline's job comes first."""

    work: Any = None
    """What performs a job, if not `perform`."""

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
        self.failed: dict[str, Outcome] = {}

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
                gather(workers, sent, files, self.outcomes, self.failed, bar)
                if failure := self.failed.get(BASELINE):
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
        models = [("--model", each) for each in (self._model if isinstance(self._model, list) else [self._model])]
        models.append(("--design-model", self._design_model))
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
        if failure := self.failed.get(label):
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
