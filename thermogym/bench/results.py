"""What a benchmark found, and its files."""

import json
import platform
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thermogym.agents.rollout import Rollout
from thermogym.bench.statistics import Difference, headline_saving, paired_difference
from thermogym.data.csv_out import write_csv
from thermogym.envs import plant_name
from thermogym.envs.task import Task

FORMAT_VERSION = 1
BASELINE = "thermostat"
KPIS = ("energy_kwh", "cost", "emissions_kg", "violation_kh", "peak_kw", "starts")
ELECTRIC_KPIS = ("energy_kwh", "cost", "emissions_kg", "peak_kw")


@dataclass(frozen=True)
class Entry:
    """One agent's run. `failure` says why it has no rollout."""

    description: str
    train_seed: int | None
    rollout: Rollout | None
    failure: str = ""


@dataclass(frozen=True, eq=False)
class Results:
    """`options` are the command's, in its order, or None where only Python can give them."""

    env_id: str
    model: str
    scenario: str
    seeds: range
    task: Task = field(repr=False)
    entries: dict[str, Entry] = field(repr=False)
    options: list[tuple[str, ...]] | None = field(repr=False)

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
    def rollouts(self) -> dict[str, Rollout]:
        """Of the agents that finished, best mean return first."""
        finished = {name: entry.rollout for name, entry in self.entries.items() if entry.rollout}
        return dict(sorted(finished.items(), key=lambda item: -item[1].scores["return"].mean()))

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each agent and episode, as in results.csv."""
        tables = []
        for name, entry in self.entries.items():
            if entry.rollout:
                scores = entry.rollout.scores
                labels = {"env": self.env_id, "scenario": self.scenario, "agent": name, "train_seed": entry.train_seed}
                ordered = {column: scores[column] for column in ("draw", "return", *KPIS, *scores)}
                tables.append(pd.DataFrame({**labels, "seed": self.seeds, **ordered}).astype({"train_seed": "Int64"}))
        return pd.concat(tables, ignore_index=True)

    def mean(self, agent: str, score: str) -> float:
        return float(self.rollouts[agent].scores[score].mean())

    def difference(self, agent: str, score: str, percent: bool = False) -> Difference:
        """From the thermostat, on the same episodes, with a 95% interval."""
        return paired_difference(self.rollouts[agent].scores[score], self.rollouts[BASELINE].scores[score], percent)

    def verdict(self, agent: str) -> str:
        if agent == BASELINE:
            return "the baseline"
        cost, violation = self.difference(agent, "cost", percent=True), self.difference(agent, "violation_kh")
        if headline_saving(cost, violation):
            return f"saves {-cost.mean:.1f}%"
        price = "cheaper" if cost.hi < 0 else "costs more" if cost.lo > 0 else "no clear saving"
        return f"{price}, more violation" if violation.mean > 0 else price

    def command(self, out: object) -> str | None:
        if self.options is None:
            return None
        words = [word for option in self.options for word in option]
        return shlex.join(["thermogym", "bench", plant_name(self.env_id), *words, "--out", str(out)])

    def write_tables(self, folder: Path, out: object, trajectories: bool) -> None:
        write_csv(self.episodes, folder / "results.csv")
        if trajectories:
            write_csv(self._trajectories(), folder / "trajectories.csv")
        described = {
            "format_version": FORMAT_VERSION,
            "env": self.env_id,
            "model": self.model,
            "simulated": self.task.model.provenance["simulated"],
            "power": self.task.model.task["power"],
            "scenario": self.scenario,
            "seeds": {"first": self.seeds[0], "last": self.seeds[-1]},
            "agents": {name: entry.description for name, entry in self.entries.items()},
            "failures": self.failures,
            "command": self.command(out),
            "versions": versions(),
        }
        (folder / "results.json").write_text(json.dumps(described, indent=1) + "\n", encoding="utf-8")

    def _trajectories(self) -> pd.DataFrame:
        count, tables = self.task.episode_steps, []
        steps = np.tile(np.arange(count), len(self.seeds))
        index = {"seed": np.repeat(self.seeds, count), "step": steps, "elapsed_s": steps * self.task.step_s}
        for name, rollout in self.rollouts.items():
            columns = {quantity: values.ravel() for quantity, values in rollout.steps.items()}
            tables.append(pd.DataFrame({"agent": name, **index, **columns}))
        return pd.concat(tables, ignore_index=True)


def versions() -> dict[str, Any]:
    libraries = {name: version(name) for name in ("thermogym", "gymnasium", "numpy", "scipy")}
    return libraries | {"Python": platform.python_version()}
