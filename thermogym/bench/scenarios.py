"""One benchmark in several scenarios: their results side by side, in one set of files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from thermogym.bench.reporting import leaderboard
from thermogym.bench.reporting.report import add_results
from thermogym.bench.results import Results, write_files
from thermogym.plant import find_plant
from thermogym.report.page import Page


class ResultsByScenario(Mapping[str, Results]):
    """Each scenario's `Results` under its name. Nothing is averaged over scenarios, as their baselines differ."""

    def __init__(self, results: Sequence[Results]) -> None:
        options = _options_for_all(results)
        self._results = {each.scenario: replace(each, options=options) for each in results}

    def __getitem__(self, scenario: str) -> Results:
        return self._results[scenario]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def episodes(self) -> pd.DataFrame:
        """As in results.csv."""
        return _stacked({name: each.episodes for name, each in self.items()})

    @property
    def summary(self) -> pd.DataFrame:
        """As in summary.csv."""
        return _stacked({name: each.summary for name, each in self.items()})

    @property
    def failures(self) -> dict[str, str]:
        return {f"{agent} in {name}": why for name, each in self.items() for agent, why in each.failures.items()}

    def as_text(self) -> str:
        return "\n\n".join(f"Scenario {name}\n{leaderboard.as_text(each)}" for name, each in self.items())

    def write(self, folder: Path, out: object, trajectories: bool) -> None:
        tables = {name: each.tables(trajectories) for name, each in self.items()}
        described, first = {name: each.described(out) for name, each in self.items()}, next(iter(self))
        own = {key: {name: described[name][key] for name in self} for key in ("agents", "failures", "cpu_time")}
        files = {file: _stacked({name: tables[name][file] for name in self}) for file in tables[first]}
        write_files(folder, files, described[first] | own | {"scenario": list(self)})

        page = _Sections(f"Controllers compared: {find_plant(self[first].env_id).name}")
        page.items([f"{name}: {leaderboard.headline(each)}" for name, each in self.items()])
        agents = dict.fromkeys(agent for each in self.values() for agent in each.entries)
        verdicts = [[agent, *(_verdict(each, agent) for each in self.values())] for agent in agents]
        caption = "Each agent against the thermostat that was tuned for that scenario."
        page.table(pd.DataFrame(verdicts, columns=["Agent", *self]), caption, compact=True)
        for page.scenario, each in self.items():
            page.heading("The episodes")
            add_results(page, each, out)
        page.write(folder / "report.html")


class _Sections(Page):
    scenario = ""

    def heading(self, text: str) -> None:
        super().heading(f"{self.scenario}: {text}")


def _verdict(results: Results, agent: str) -> str:
    return results.verdict(agent) if agent in results.rollouts else "failed" if agent in results.entries else "not run"


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    named = (table.assign(scenario=name) for name, table in tables.items())
    whole = pd.concat(named, ignore_index=True)
    return whole[list(dict.fromkeys([*whole.columns.intersection(["env"]), "scenario", *whole]))]


def _options_for_all(results: Sequence[Results]) -> list[tuple[str, ...]] | None:
    """Only the default agents can differ between scenarios, and then the command needs no --agents."""
    lists = [each.options or [] for each in results]
    shared = [option for option in lists[0] if option[0] != "--scenario" and all(option in each for each in lists)]
    return [*(("--scenario", each.scenario) for each in results), *shared] if all(lists) else None
