"""What a benchmark found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from thermogym.agents.rollout import Rollout
from thermogym.agents.rules.as_logged import AS_LOGGED
from thermogym.bench import statistics
from thermogym.bench.running.entrants import BASELINE, ORACLE
from thermogym.bench.running.extrapolation import FARTHEST, HOURS
from thermogym.bench.statistics import Difference
from thermogym.envs.driver import begin
from thermogym.errors import InputError, require_known
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

METERED = ("energy_kwh", "cost", "emissions_kg")
SETTLED = tuple(f"settled_{name}" for name in METERED)
KPIS = (*METERED, "violation_kh", "peak_kw", "starts", "settlement_kwh", *SETTLED)
ELECTRIC_KPIS = (*METERED, *SETTLED, "peak_kw")
# A thermostat that uses less than this share of the plant's typical power, standby aside, hardly runs.
IDLE_SHARE = 0.05


@dataclass(frozen=True)
class Entry:
    """One agent. Its rollout has all the episodes of each training seed in turn, or else `failure` says why not."""

    description: str
    train_seeds: list[int | None]
    rollout: Rollout | None
    failure: str = ""
    setup_s: float = 0.0
    trained_here: bool = False
    trained_on: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """How each agent did on the same test episodes, and how it compares with the tuned thermostat.

    Attributes:
        model: The model's name.
        scenario: The scenario's name.
        seeds: The test episodes' seeds.
        task: The task on which the agents ran.
        keywords: The keywords that went to the environment.
        entries: Each agent's description and episodes.
        command: The command that repeats the run, or None if it was given Python objects.
        design_model: The name of the model that the agents were made for, if it is another.
        design_task: The task on that model.
        wrappers: Each wrapper's name, and whether it changes a space, so that thermogym's agents ran without it.
    """

    model: str
    scenario: str
    seeds: range
    task: Task
    keywords: dict[str, Any]
    entries: dict[str, Entry]
    command: str | None = None
    design_model: str | None = None
    design_task: Task | None = None
    wrappers: list[tuple[str, bool]] = field(default_factory=list)
    _differences: dict[tuple[Any, ...], Difference] = field(default_factory=dict, init=False)

    @property
    def failures(self) -> dict[str, str]:
        """Each agent that failed, and why."""
        return {name: entry.failure for name, entry in self.entries.items() if entry.rollout is None}

    @property
    def nominal_power(self) -> bool:
        """The log had no power, so electricity use is known only up to a factor."""
        return self.task.model.task["power"] == "nominal"

    @cached_property
    def usual_hours(self) -> float:
        """The model's default length of an episode."""
        return make_task(self.task.env_id, model=self.task.model).settings.episode_hours

    @cached_property
    def stretches(self) -> np.ndarray | None:
        """With dated weather or prices, each episode's stretch of days. Intervals take these as independent."""
        episodes, _ = begin(self.task.plant, np.array(self.seeds, np.uint32), None)
        return self.task.clock.stretches(episodes) if self.task.clock.days.dated else None

    @property
    def too_few_days(self) -> bool:
        """The test days are too few to say anything of other days, so the intervals hold for them alone."""
        return self.stretches is not None and len(set(self.stretches)) < statistics.LEAST_STRETCHES

    @cached_property
    def baseline_idles(self) -> bool:
        """The thermostat hardly runs, and not because it coasts on stored heat through a short episode."""
        task, steps = self.task, self.rollouts[BASELINE].steps
        standby_w, hours = 0.0, task.settings.episode_hours
        if steps and (resting := np.equal(sum(steps[name] for name in task.plant.action_names), 0)).any():
            # Only for the time at rest: a plant that rests just to defrost draws its most then.
            standby_w = steps["power_w"][resting].min() * resting.mean()
        used_w, settled_w = (1000 * self.mean(BASELINE, score) / hours for score in ("energy_kwh", "settlement_kwh"))
        little_w = IDLE_SHARE * task.accounts.typical_power_w
        return bool(used_w - standby_w < little_w and (abs(settled_w) < little_w or hours >= self.usual_hours))

    @cached_property
    def rollouts(self) -> dict[str, Rollout]:
        """Of the agents that finished, best mean return first."""
        finished = {name: _with_settled_energy(entry.rollout) for name, entry in self.entries.items() if entry.rollout}
        return dict(sorted(finished.items(), key=lambda item: -item[1].scores["return"].mean()))

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each agent, training seed and episode, as in results.csv."""
        tables, shared = [], {"env": self.task.env_id, "scenario": self.scenario}
        for name in filter(self.rollouts.__contains__, self.entries):
            scores = self.rollouts[name].scores
            ordered = {column: scores[column] for column in ("draw", "return", *KPIS, *scores) if column in scores}
            tables.append(pd.DataFrame(shared | self._index(name) | ordered))
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each agent and score, as in summary.csv."""

        def columns(name: str, difference: Difference) -> dict[str, float]:
            return dict(zip((name, f"{name}_lo", f"{name}_hi"), difference, strict=True))

        rows, own = [], [score for score in self.rollouts[BASELINE].scores if score not in ("draw", "return", *KPIS)]
        scores = ["return", *KPIS, *(score for score in own if not score.endswith((HOURS, FARTHEST)))]
        for name, score in product(self.rollouts, scores):
            runs = len(self.entries[name].train_seeds)
            row = {"agent": name, "score": score, "runs": runs, "mean": self.mean(name, score)}
            row |= {"worst_tenth": self.worst_tenth(name, score)} | columns("difference", self.difference(name, score))
            if score in ELECTRIC_KPIS:
                row |= columns("percent", self.difference(name, score, percent=True))
                if AS_LOGGED in self.rollouts:
                    row |= columns("percent_of_as_logged", self.difference(name, score, True, against=AS_LOGGED))
            if runs > 1:
                row |= columns("iqm_difference", self.difference(name, score, iqm=True))
            if score == "return" and ORACLE in self.rollouts:
                row |= columns("oracle_share", self.oracle_share(name))
            rows.append(row)
        return pd.DataFrame(rows)

    def scores(self, agent: str, score: str) -> np.ndarray:
        """An agent's return or KPI in each episode, as [training seed, episode]."""
        if agent not in self.rollouts:
            raise InputError(f"{agent!r} has no results. These have: {', '.join(self.rollouts)}.")
        require_known("score", score, among=self.rollouts[agent].scores)
        return self.rollouts[agent].scores[score].reshape(-1, len(self.seeds))

    def mean(self, agent: str, score: str) -> float:
        """The mean of an agent's return or KPI, over episodes and training seeds."""
        return float(self.scores(agent, score).mean())

    def worst_tenth(self, agent: str, score: str) -> float:
        """The mean of the lowest tenth of returns, or of the highest tenth of a KPI."""
        return statistics.worst_tenth(self.scores(agent, score), higher_is_better=score == "return")

    def difference(
        self, agent: str, score: str, percent: bool = False, iqm: bool = False, against: str = BASELINE
    ) -> Difference:
        """How an agent differs from the thermostat on the same episodes, with a 95% interval.

        Args:
            agent: The agent's label.
            score: `return`, or a KPI such as `settled_cost`.
            percent: Give it in percent of the thermostat's mean.
            iqm: Combine training seeds by their interquartile mean.
            against: Another agent to take the thermostat's place, such as `as-logged`.
        """
        if (key := (agent, score, percent, iqm, against)) not in self._differences:
            centre = statistics.interquartile_mean if iqm else statistics.plain_mean
            pair = self.scores(agent, score), self.scores(against, score)
            self._differences[key] = statistics.paired_difference(*pair, percent, centre, self.stretches)
        return self._differences[key]

    def oracle_share(self, agent: str) -> Difference:
        """The gain in return over the thermostat, in percent of the oracle's. NaN unless that is clearly above 0."""
        ours, low, high = (self.scores(name, "return") for name in (agent, BASELINE, ORACLE))
        return statistics.share_of_gain(ours, low, high, self.stretches)

    def decision_ms(self, agent: str) -> float:
        """CPU time in `predict` for each step of each episode. A batch shares it among its episodes."""
        return 1000 * self.rollouts[agent].decision_s / (self.scores(agent, "return").size * self.task.episode_steps)

    def saving(self, agent: str, against: str = BASELINE) -> Difference:
        """The cut in settled cost, with its 95% interval. It is in percent, unless the thermostat hardly runs."""
        mean, lo, hi = self.difference(agent, "settled_cost", percent=not self.baseline_idles, against=against)
        return Difference(-mean, -hi, -lo)

    def saves(self, agent: str) -> bool:
        """Whether it is clearly cheaper than the thermostat, with no more violation on average."""
        return self.keeps_limits(agent) and self.saving(agent).lo > 0 and not self.baseline_idles

    def keeps_limits(self, agent: str, against: str = BASELINE) -> bool:
        """Whether it has no more violation than the thermostat on average, of the bands or of any humidity limit."""
        return all(self.difference(agent, score, against=against).mean <= 0 for score in self.task.violations)

    def verdict(self, agent: str) -> str:
        """How an agent compares with the thermostat, in a few words that claim no more than the intervals show."""
        if agent == BASELINE or agent not in self.rollouts:
            return "the baseline" if agent == BASELINE else "failed" if agent in self.entries else "not run"
        saving, clearly = self.saving(agent), any(self.difference(agent, each).lo > 0 for each in self.task.violations)
        if self.saves(agent):
            return f"saves {saving.mean:.1f}%"
        price = "cheaper" if saving.lo > 0 else "costs more" if saving.hi < 0 else "no clear saving"
        band = "more violation" if clearly else "violation may be higher"
        return price if self.keeps_limits(agent) else f"{price}, {band}"

    def _index(self, agent: str, rows_each: int = 1) -> dict[str, Any]:
        """The columns that name each episode."""
        runs, seeds = pd.array(self.entries[agent].train_seeds, "Int64"), np.repeat(self.seeds, rows_each)
        return {"agent": agent, "train_seed": runs.repeat(len(seeds)), "seed": np.tile(seeds, len(runs))}

    @property
    def trajectories(self) -> pd.DataFrame:
        """A row for each step, as in trajectories.csv. The run must have been given `trajectories=True`."""
        count, tables = self.task.episode_steps, []
        for name, rollout in self.rollouts.items():
            steps = np.tile(np.arange(count), len(rollout.scores["return"]))
            columns = {quantity: values.ravel() for quantity, values in rollout.steps.items()}
            times = {"step": steps, "elapsed_s": steps * self.task.step_s}
            tables.append(pd.DataFrame({**self._index(name, count), **times, **columns}))
        return pd.concat(tables, ignore_index=True)


class ResultsByScenario(dict[str, Results]):
    """Each scenario's `Results` under its name. Nothing is averaged over scenarios, as their baselines differ.

    Its `episodes`, `summary` and `trajectories` hold those of all the scenarios, with a column `scenario`.
    """

    episodes = property(lambda self: self._stacked("episodes"))
    summary = property(lambda self: self._stacked("summary"))
    trajectories = property(lambda self: self._stacked("trajectories"))

    @property
    def failures(self) -> dict[str, str]:
        """Each agent that failed in a scenario, and why."""
        return {f"{agent} in {name}": why for name, each in self.items() for agent, why in each.failures.items()}

    def _stacked(self, part: str) -> pd.DataFrame:
        whole = pd.concat([getattr(each, part).assign(scenario=name) for name, each in self.items()], ignore_index=True)
        return whole[list(dict.fromkeys([*whole.columns.intersection(["env"]), "scenario", *whole]))]


def _with_settled_energy(rollout: Rollout) -> Rollout:
    scores = rollout.scores
    return replace(rollout, scores=scores | {"settled_energy_kwh": scores["energy_kwh"] + scores["settlement_kwh"]})
