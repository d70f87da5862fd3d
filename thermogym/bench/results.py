"""What a benchmark found, and its files."""

import json
import platform
import shlex
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thermogym.agents.rollout import Rollout
from thermogym.bench import statistics
from thermogym.bench.running.extrapolation import FARTHEST, HOURS
from thermogym.bench.statistics import Difference
from thermogym.data.csv_out import write_csv
from thermogym.errors import InputError, unknown_name
from thermogym.plant import find_plant
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

FORMAT_VERSION = 2
BASELINE, ORACLE = "thermostat", "oracle"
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


@dataclass(frozen=True, eq=False)
class Results:
    """`keywords` went to the environment. `options` are the command's, or None where only Python can give them."""

    env_id: str
    model: str
    scenario: str
    seeds: range
    task: Task = field(repr=False)
    keywords: dict[str, Any] = field(repr=False)
    entries: dict[str, Entry] = field(repr=False)
    options: list[tuple[str, ...]] | None = field(repr=False)
    _differences: dict[tuple[Any, ...], Difference] = field(default_factory=dict, init=False, repr=False)

    @property
    def failures(self) -> dict[str, str]:
        return {name: entry.failure for name, entry in self.entries.items() if entry.rollout is None}

    @property
    def nominal_power(self) -> bool:
        """The log had no power, so electricity use is known only up to a factor."""
        return self.task.model.task["power"] == "nominal"

    @property
    def assumed_power(self) -> bool:
        return self.task.model.task["power"] == "assumed"

    @cached_property
    def usual_hours(self) -> float:
        """The model's default length of an episode."""
        return make_task(self.env_id, model=self.task.model).settings.episode_hours

    @cached_property
    def baseline_idles(self) -> bool:
        """The thermostat hardly runs, and not because it coasts on stored heat through a short episode."""
        task, steps = self.task, self.rollouts[BASELINE].steps
        standby_w, hours = 0.0, task.settings.episode_hours
        if steps and (resting := np.equal(sum(steps[name] for name in task.action_names), 0)).any():
            # Only for the time at rest: a fridge that rests just to defrost draws its most then.
            standby_w = steps["power_w"][resting].min() * resting.mean()
        used_w, settled_w = (1000 * self.mean(BASELINE, score) / hours for score in ("energy_kwh", "settlement_kwh"))
        little_w = IDLE_SHARE * task.accounts.typical_power_w
        return bool(used_w - standby_w < little_w and (abs(settled_w) < little_w or hours >= self.usual_hours))

    @cached_property
    def rollouts(self) -> dict[str, Rollout]:
        """Of the agents that finished, best mean return first."""
        finished = {name: _with_settled_energy(entry.rollout) for name, entry in self.entries.items() if entry.rollout}
        return dict(sorted(finished.items(), key=lambda item: -item[1].scores["return"].mean()))

    @property
    def kpis(self) -> list[str]:
        """The shared KPIs, and then any that the plant adds."""
        scores = self.rollouts[BASELINE].scores
        own = [name for name in scores if name not in (*KPIS, "draw", "return")]
        return [*KPIS, *(name for name in own if not name.endswith((HOURS, FARTHEST)))]

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each agent, training seed and episode, as in results.csv."""
        tables = []
        for name, entry in self.entries.items():
            if entry.rollout:
                scores = self.rollouts[name].scores
                ordered = {column: scores[column] for column in ("draw", "return", *KPIS, *scores)}
                tables.append(
                    pd.DataFrame({"env": self.env_id, "scenario": self.scenario, **self._index(name), **ordered})
                )
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each agent and score, as in summary.csv."""

        def columns(name: str, difference: Difference) -> dict[str, float]:
            return dict(zip((name, f"{name}_lo", f"{name}_hi"), difference, strict=True))

        rows = []
        for name in self.rollouts:
            runs = len(self.entries[name].train_seeds)
            for score in ("return", *self.kpis):
                row = {"agent": name, "score": score, "runs": runs, "mean": self.mean(name, score)}
                row |= {"worst_tenth": self.worst_tenth(name, score)}
                row |= columns("difference", self.difference(name, score))
                if score in ELECTRIC_KPIS:
                    row |= columns("percent", self.difference(name, score, percent=True))
                if runs > 1:
                    row |= columns("iqm_difference", self.difference(name, score, iqm=True))
                if score == "return" and ORACLE in self.rollouts:
                    row |= columns("oracle_share", self.oracle_share(name))
                rows.append(row)
        return pd.DataFrame(rows)

    def scores(self, agent: str, score: str) -> np.ndarray:
        """As [training seed, episode]."""
        if agent not in self.rollouts:
            raise InputError(f"{agent!r} has no results. These have: {', '.join(self.rollouts)}.")
        if score not in self.rollouts[agent].scores:
            raise unknown_name("score", score, self.rollouts[agent].scores)
        return self.rollouts[agent].scores[score].reshape(-1, len(self.seeds))

    def mean(self, agent: str, score: str) -> float:
        return float(self.scores(agent, score).mean())

    def worst_tenth(self, agent: str, score: str) -> float:
        """The mean of the lowest tenth of returns, or of the highest tenth of a KPI."""
        return statistics.worst_tenth(self.scores(agent, score), higher_is_better=score == "return")

    def difference(self, agent: str, score: str, percent: bool = False, iqm: bool = False) -> Difference:
        """From the thermostat, on the same episodes, with a 95% interval. With `iqm`, training seeds are combined by
        their interquartile mean."""
        if (key := (agent, score, percent, iqm)) not in self._differences:
            centre = statistics.interquartile_mean if iqm else statistics.plain_mean
            pair = self.scores(agent, score), self.scores(BASELINE, score)
            self._differences[key] = statistics.paired_difference(*pair, percent, centre)
        return self._differences[key]

    def oracle_share(self, agent: str) -> Difference:
        """The gain in return over the thermostat, in percent of the oracle's. NaN unless that is clearly above 0."""
        return statistics.share_of_gain(*(self.scores(name, "return") for name in (agent, BASELINE, ORACLE)))

    def decision_ms(self, agent: str) -> float:
        """CPU time in `predict` for each step of each episode. A batch shares it among its episodes."""
        return 1000 * self.rollouts[agent].decision_s / (self.scores(agent, "return").size * self.task.episode_steps)

    def saves(self, agent: str) -> bool:
        """Whether it is clearly cheaper than the thermostat, with no more violation."""
        return not self.baseline_idles and statistics.headline_saving(
            self.difference(agent, "settled_cost", percent=True), self.difference(agent, "violation_kh")
        )

    def verdict(self, agent: str) -> str:
        if agent == BASELINE:
            return "the baseline"
        cost = self.difference(agent, "settled_cost", percent=not self.baseline_idles)
        if self.saves(agent):
            return f"saves {-cost.mean:.1f}%"
        price = "cheaper" if cost.hi < 0 else "costs more" if cost.lo > 0 else "no clear saving"
        return ", ".join(filter(None, (price, self.excess_violation(agent))))

    def excess_violation(self, agent: str) -> str:
        """In words that claim no more than the interval shows. Empty if the mean is no more than the thermostat's."""
        violation = self.difference(agent, "violation_kh")
        return "more violation" if violation.lo > 0 else "perhaps more violation" if violation.mean > 0 else ""

    def command(self, out: object) -> str | None:
        if self.options is None:
            return None
        words = [word for option in self.options for word in option]
        return shlex.join(["thermogym", "bench", find_plant(self.env_id).name, *words, "--out", str(out)])

    def write_tables(self, folder: Path, out: object, trajectories: bool) -> None:
        write_files(folder, self.tables(trajectories), self.described(out))

    def tables(self, trajectories: bool) -> dict[str, pd.DataFrame]:
        tables = {"results.csv": self.episodes, "summary.csv": self.summary}
        return tables | {"trajectories.csv": self._trajectories()} if trajectories else tables

    def described(self, out: object) -> dict[str, Any]:
        """As in results.json."""
        return {
            "format_version": FORMAT_VERSION,
            "env": self.env_id,
            "model": self.model,
            "fitted_to": self.task.model.source,
            "power": self.task.model.task["power"],
            "scenario": self.scenario,
            "keywords": self.keywords,
            "seeds": {"first": self.seeds[0], "last": self.seeds[-1]},
            "agents": {name: entry.description for name, entry in self.entries.items()},
            "failures": self.failures,
            "cpu_time": {
                name: {"decision_ms": self.decision_ms(name), "setup_s": self.entries[name].setup_s}
                for name in self.rollouts
            },
            "command": self.command(out),
            "versions": versions(),
        }

    def _index(self, agent: str, rows_each: int = 1) -> dict[str, Any]:
        """The columns that name each episode."""
        runs, seeds = pd.array(self.entries[agent].train_seeds, "Int64"), np.repeat(self.seeds, rows_each)
        return {"agent": agent, "train_seed": runs.repeat(len(seeds)), "seed": np.tile(seeds, len(runs))}

    def _trajectories(self) -> pd.DataFrame:
        count, tables = self.task.episode_steps, []
        for name, rollout in self.rollouts.items():
            steps = np.tile(np.arange(count), len(rollout.scores["return"]))
            columns = {quantity: values.ravel() for quantity, values in rollout.steps.items()}
            times = {"step": steps, "elapsed_s": steps * self.task.step_s}
            tables.append(pd.DataFrame({**self._index(name, count), **times, **columns}))
        return pd.concat(tables, ignore_index=True)


def write_files(folder: Path, tables: dict[str, pd.DataFrame], described: dict[str, Any]) -> None:
    for name, table in tables.items():
        write_csv(table, folder / name)
    (folder / "results.json").write_text(json.dumps(described, indent=1) + "\n", encoding="utf-8")


def _with_settled_energy(rollout: Rollout) -> Rollout:
    scores = rollout.scores
    return replace(rollout, scores=scores | {"settled_energy_kwh": scores["energy_kwh"] + scores["settlement_kwh"]})


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("thermogym", "gymnasium", "numpy", "scipy", "jax", "optax")}
    return libraries | {"Python": ".".join(platform.python_version_tuple()[:2])}
