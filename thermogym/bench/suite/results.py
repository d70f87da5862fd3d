"""Scores on the suite."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from thermogym.agents.network import Network
from thermogym.agents.rollout import Rollout
from thermogym.bench import statistics
from thermogym.bench.results import Entry, Results
from thermogym.bench.running.entrants import BASELINE, ORACLE
from thermogym.bench.running.trial import Trial
from thermogym.bench.statistics import Difference
from thermogym.bench.suite.tasks import EPISODES, REFERENCE, VERSION, suite
from thermogym.errors import InputError

DESCRIPTIONS = {
    BASELINE: "Tuned for each task. Its results ship with the suite.",
    ORACLE: "The best plan found for each episode, knowing its whole future. Its results ship with the suite.",
}


@dataclass(frozen=True, eq=False, repr=False)
class SuiteResults:
    """How each agent did on the suite. A score is 0 for the tuned thermostat's mean return, and 100 for the oracle's.

    Attributes:
        tasks: Each task's `Results` under its name.
        failures: Each agent that failed on a task, and why. It has no score.
        trainings: For each task and label, the `training` record of each network from `train`.
        command: The command that repeats the run, or None if it was given Python objects.
    """

    tasks: dict[str, Results]
    failures: dict[str, str]
    trainings: dict[str, dict[str, list[dict[str, Any]]]]
    command: str | None = None
    _resamples: dict[str, np.ndarray] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, trials: Mapping[str, Trial], failures: dict[str, str], command: str | None) -> Self:
        """Of finished trials, beside the results that ship."""
        tasks, trainings, shipped = {}, {}, pd.read_csv(REFERENCE).groupby(["task", "agent"])
        for name, trial in trials.items():
            entries = {}
            for agent, description in DESCRIPTIONS.items():
                rows = shipped.get_group((name, agent)).set_index("seed").loc[list(trial.seeds)]
                columns = rows.drop(columns=["task", "agent"]).dropna(axis=1)
                entries[agent] = Entry(description, [None], Rollout({k: v.to_numpy() for k, v in columns.items()}, {}))
            found = trial.results()
            tasks[name] = replace(found, entries=entries | found.entries)
            trainings[name] = {
                label: [run.player.training for run in runs]
                for label, runs in trial.entrants.items()
                if all(isinstance(run.player, Network) for run in runs)
            }
        return cls(tasks, failures, trainings, command)

    @property
    def name(self) -> str:
        """The suite's version, and how much of it ran if not all. A part's score can't be compared with the whole's."""
        tasks, episodes, all_tasks = len(self.tasks), len(self._first.seeds), len(suite())
        if (tasks, episodes) == (all_tasks, EPISODES):
            return VERSION
        return f"part of {VERSION} ({tasks} of {all_tasks} tasks, {episodes} of {EPISODES} episodes)"

    @cached_property
    def agents(self) -> list[str]:
        """Those that finished, best score first."""
        return sorted(self._first.rollouts, key=lambda agent: -self.score(agent).mean)

    def scores(self, agent: str) -> np.ndarray:
        """An agent's scores, as [training seed, task], which is how `rliable` takes them."""
        return self._resampled(agent)[0].T

    def score(self, agent: str) -> Difference:
        """The interquartile mean over tasks and training seeds, with its 95% stratified bootstrap interval."""
        resamples = self._resampled(agent)
        return statistics.with_interval(statistics.interquartile_mean(resamples.reshape(len(resamples), -1).T))

    def profile(self, agent: str, thresholds: np.ndarray) -> np.ndarray:
        """For each threshold, the share of all runs that score above it, and its 95% interval: [threshold, 3]."""
        resamples = self._resampled(agent)
        return np.array([statistics.with_interval((resamples > each).mean(axis=(1, 2))) for each in thresholds])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each agent, as in suite.csv."""
        rows, by_agent = [], self.by_task.groupby("agent")
        for agent in self.agents:
            own = by_agent.get_group(agent)
            row = {"agent": agent, **_columns("score", self.score(agent)), "worst_task_score": own.score.min()}
            row |= own[["saving_percent", "violation_kh_per_day"]].mean().to_dict()
            row |= {"tasks_with_more_violation": own.more_violation.sum(), "train_seeds": len(self.scores(agent))}
            rows.append(row | {"suite": self.name})
        return pd.DataFrame(rows)

    @cached_property
    def by_task(self) -> pd.DataFrame:
        """A row for each agent and task, as in tasks.csv. The score is the mean over training seeds."""
        rows = []
        for agent in self.agents:
            for (name, each), scores in zip(self.tasks.items(), self._resampled(agent).mean(axis=2).T, strict=True):
                days = each.task.settings.episode_hours / 24
                row = {"agent": agent, "task": name, **_columns("score", statistics.with_interval(scores))}
                row["saving_percent"] = 100 * (
                    1 - each.mean(agent, "settled_cost") / each.mean(BASELINE, "settled_cost")
                )
                row["violation_kh_per_day"] = each.mean(agent, "violation_kh") / days
                excess = [each.mean(agent, kind) > each.mean(BASELINE, kind) for kind in each.task.violations]
                rows.append(row | {"more_violation": any(excess)})
        return pd.DataFrame(rows)

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each task, agent, training seed and episode, as in results.csv."""
        tables = {name: each.episodes for name, each in self.tasks.items()}
        return pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)

    @property
    def _first(self) -> Results:
        return next(iter(self.tasks.values()))

    def _resampled(self, agent: str) -> np.ndarray:
        if agent in self.failures:
            raise InputError(f"{agent} has no score, as it failed. {self.failures[agent]}")
        if agent not in self._resamples:
            ours, low, high = (
                [each.scores(name, "return") for each in self.tasks.values()] for name in (agent, BASELINE, ORACLE)
            )
            self._resamples[agent] = statistics.normalised(ours, np.vstack(low), np.vstack(high))
        return self._resamples[agent]


def _columns(name: str, estimate: Difference) -> dict[str, Any]:
    return dict(zip((name, f"{name}_lo", f"{name}_hi"), estimate, strict=True))
