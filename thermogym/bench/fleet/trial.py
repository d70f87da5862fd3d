"""A benchmark's jobs on one fleet."""

from functools import partial
from pathlib import Path, PurePath
from typing import Any

from tqdm import tqdm

from thermogym.agents import catalog as plant_catalog
from thermogym.agents.learning.lesson import model_name
from thermogym.agents.learning.training import as_json, input_paths
from thermogym.agents.network import Misfit
from thermogym.bench.fleet.jobs import FleetJob, played
from thermogym.bench.running.entrants import BASELINE, Entrant, checked_runs, labelled
from thermogym.bench.running.factories import Factory
from thermogym.bench.running.jobs import perform, with_absolute_paths
from thermogym.bench.running.leakage import check_unseen
from thermogym.bench.running.trial import MOST_EPISODES, Agents, Trial, gather
from thermogym.bench.running.workers import Workers
from thermogym.errors import InputError, whole_number
from thermogym.fleet.central import FleetEnv
from thermogym.fleet.control import catalog
from thermogym.fleet.fleet import Fleet
from thermogym.outputs import StrPath
from thermogym.plant import find_plant
from thermogym.seeds import LARGEST_SEED, ON_TEST_DAYS, TEST

EPISODES = 30


class FleetTrial(Trial):
    work = staticmethod(partial(perform, playing=played))

    def __init__(
        self,
        env: str,
        agents: Agents,
        size: int,
        scenario: StrPath,
        episodes: int = EPISODES,
        seed: int = 0,
        trajectories: bool = False,
        **keywords: Any,
    ) -> None:
        if given := [name for name in ("design_model", "wrappers", "cache") if keywords.pop(name)]:
            raise InputError(f"A fleet's benchmark doesn't take {given[0]}.")
        seed, episodes = (
            whole_number("seed", seed, 0, LARGEST_SEED),
            whole_number("episodes", episodes, 2, MOST_EPISODES),
        )
        self.seeds, self.trajectories, self._only_fitting = TEST[seed : seed + episodes], trajectories, agents is None
        self.fleet = fleet = Fleet(env, size, scenario=scenario, **with_absolute_paths(keywords))
        if fleet.task.clock.days.held_out and self.seeds[-1] not in ON_TEST_DAYS:
            raise InputError(f"With dated weather or prices, seed plus episodes can be at most {len(ON_TEST_DAYS):,}.")
        self._given = {"--fleet": size, "--episodes": episodes, "--seed": seed}
        self._model, self._scenario, self._design_model, self._wrappers = fleet.models, str(scenario), None, []
        self._keywords = {name: value for name, value in keywords.items() if name not in ("model", "models")}
        self.envs: Any = FleetEnv(fleet)
        self.entrants = {
            label: checked_runs(label, [self._entrant(label, each) for each in sources])
            for label, sources in labelled(catalog.names(fleet) if agents is None else agents).items()
        }
        runs = [(label, each) for label, listed in self.entrants.items() for each in listed]
        for label, each in runs:
            check_unseen(label, each.player, fleet.task)
        job = partial(FleetJob, plant=find_plant(env), fleet=fleet, seeds=self.seeds)
        self.jobs: Any = [job(label, each, recorded=episodes if trajectories else 1) for label, each in runs]
        self.jobs.append(job("", None))
        self.inputs = input_paths([group.plant for group in fleet.groups], fleet.models, scenario)
        self.inputs += [each.folder for _, each in runs if each.folder]
        self.outcomes, self.failed = {}, {}

    def finish(self, workers: Workers, cache: Path | None, progress: bool) -> None:
        with tqdm(total=len(self.jobs), unit="job", disable=None if progress else True, leave=False) as bar:
            gather(workers, {job: job for job in self.jobs}, {}, self.outcomes, self.failed, bar)
        if failure := self.failed.get(BASELINE) or self.failed.get(""):
            raise InputError(f"The fleet failed under its own thermostats: {failure.failure}")

    def results(self, command: str | None = None) -> Any:
        from thermogym.bench.fleet.results import FleetResults

        fleet, shed = self.fleet, self.outcomes[self.jobs[-1]].rollout
        entries = {label: entry for label in self.entrants if (entry := self._entry(label))}
        models = ", ".join(
            model_name(group.plant, each) for group, each in zip(fleet.groups, fleet.models, strict=True)
        )
        keywords = {"fleet": fleet.size} | as_json(self._keywords)
        return FleetResults(
            models, self._scenario, self.seeds, fleet.task, keywords, entries, command, fleet=fleet, shed=shed
        )

    def _entrant(self, label: str, source: Any) -> Entrant:
        """Rules are tuned in the job. All else is checked before the slow work starts."""
        rules = (*catalog.RULES, *plant_catalog.rules_of(self.fleet.env_id))
        if (
            isinstance(source, str)
            and source in rules
            and (not self.fleet.broadcast or source in (BASELINE, "broadcast"))
        ):
            return Entrant(source, source)
        if isinstance(source, str) and (factory := Factory.named(source)):
            return Entrant(factory, source)
        if isinstance(source, str | PurePath):
            try:
                return Entrant(
                    catalog.make(source, self.fleet), str(source), Path(source) if Path(source).is_dir() else None
                )
            except Misfit:
                if source != "gradient" or Path(source).exists() or self.fleet.broadcast:
                    raise
                return Entrant(source, source, trains=True)
        if not callable(getattr(source, "predict", None)) or isinstance(source, type):
            raise InputError(f"The agent {label} must be a name, a folder, module:factory or an object with predict.")
        return Entrant(source)
