"""A fleet's episodes, on the batch driver."""

from functools import partial, reduce
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from thermogym.envs.batch import Batch
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.grid import Request
from thermogym.fleet.group import Group
from thermogym.fleet.member import ADDED_UP, LAST_POWER
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.accounts import SUMMED_KPIS
from thermogym.tasks.episode import Episode, Now


def in_each_step(fleet: Fleet, seed: int, name: str) -> np.ndarray:
    """The `hour`, `price` or `carbon` in each step of an episode."""
    site, steps = Episode(NUMPY, {}, noise.episode_key(np, np.array([seed], np.uint32))), np.arange(fleet.episode_steps)
    return Now(fleet.task.plant, site, 1.0 * steps)[name] + np.zeros(len(steps))


class Run:
    """Several `copies` of a fleet meet the same episode, so that controllers can be tried side by side.

    Observations are [value, copy, member], actions [copy, member, control], and sums have an entry for each copy.
    """

    request: Request

    def __init__(self, fleet: Fleet, copies: int = 1) -> None:
        self.fleet, self.copies, self.steps_taken = fleet, copies, -1
        self._batches = [Batch(each.member, copies * len(each.places), None) for each in fleet.groups]  # type: ignore[arg-type]
        self._quantities: list[np.ndarray] = []

    @property
    def finished(self) -> bool:
        return self.steps_taken == self.fleet.episode_steps

    def reset(self, seed: int) -> np.ndarray:
        fleet, self.steps_taken, self._quantities = self.fleet, -1, []
        seen, forerunners, last_w = [], [], 0.0
        for group, batch in zip(fleet.groups, self._batches, strict=True):
            seeds, draws, given, others = group.episode(seed)
            seen.append(batch.begin(*map(self._copied, (seeds, draws, given))))
            forerunners.append(others)
            if LAST_POWER in (carried := group.member.carried):
                last_w += (given[carried.index(LAST_POWER) - len(carried) - 1] * group.sizes).sum()
        baseline_w = partial(Fleet.baseline_w, fleet, forerunners)
        self.request = Request(
            fleet.grid, seed, in_each_step(fleet, seed, "hour")[0], fleet.typical_power_w, baseline_w
        )
        self.steps_taken = 0
        self.power_w = np.empty((self.copies, fleet.episode_steps))
        self.prices, self.carbon = (in_each_step(fleet, seed, name) for name in ("price", "carbon"))
        return self._observations(seen, np.full(self.copies, last_w))

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, each copy's reward, and its sums of `ADDED_UP`, given actions that are valid."""
        if (step := self.steps_taken) < 0 or self.finished:
            raise ResetNeeded(
                f"{f'The episode ended after {step} steps. ' * (step > 0)}Call reset before the next step."
            )
        # Letting go of the last results frees their memory, still in the cache, for the next.
        fleet, self.steps_taken, self._quantities, self.member_rewards = self.fleet, -1, [], np.empty(0)
        results = [
            batch.step(actions[:, group.rows].reshape(-1, *actions.shape[2:]))
            for group, batch in zip(fleet.groups, self._batches, strict=True)
        ]
        seen, rewards, self._quantities = map(list, zip(*results, strict=True))
        self.member_rewards = self._joined(rewards)
        parts = [np.einsum("vcm->vc", self._by_copy(each[: len(ADDED_UP)])) for each in self._quantities]
        sums = reduce(np.add, parts)
        self.power_w[:, step] = sums[0]
        reward = np.einsum("cm,m->c", self.member_rewards, fleet.weights) - self.request.penalty(step, sums[0])
        self.steps_taken = step + 1
        return self._observations(seen, sums[0]), reward, sums

    def members(self) -> dict[str, np.ndarray]:
        """The last step's quantities that all models have, as [copy, member]."""
        if not self._quantities:
            raise ResetNeeded("Take a step first.")
        return self._shared([batch.named(rows) for batch, rows in zip(self._batches, self._quantities, strict=True)])

    def quantities_of(self, group: Group) -> dict[str, np.ndarray]:
        """All of the last step's, for one model's members."""
        place = self.fleet.groups.index(group)
        return self._batches[place].named(self._quantities[place])

    def member_kpis(self) -> dict[str, np.ndarray]:
        sizes = np.concatenate([group.sizes for group in self.fleet.groups])
        found = self._shared([batch.kpis() for batch in self._batches])
        return {
            name: values * sizes if name.endswith(("_kwh", "_kg", "cost")) else values for name, values in found.items()
        }

    def kpis(self) -> dict[str, np.ndarray]:
        each = self.member_kpis()
        summed = (*SUMMED_KPIS, *self.fleet.task.violations)
        totals = {name: each[name].sum(axis=-1) for name in each if name in summed}
        worst = {"worst_violation_kh": each["violation_kh"].max(axis=-1)}
        return totals | worst | self.request.kpis(self.power_w, self.prices / self.fleet.task.accounts.typical_price)

    def _observations(self, seen: list[np.ndarray], last_w: np.ndarray) -> np.ndarray:
        rows = self._joined([each.T for each in seen])
        shared = self.request.observation(self.steps_taken, last_w[:, None] if self.copies > 1 else float(last_w[0]))
        for place, value in enumerate(shared, -len(shared)):
            rows[place] = value
        return rows

    def _copied(self, columns: np.ndarray) -> Any:
        return np.tile(columns, self.copies) if self.copies > 1 else columns

    def _by_copy(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*values.shape[:-1], self.copies, -1)

    def _joined(self, parts: list[np.ndarray]) -> np.ndarray:
        return self._by_copy(parts[0]) if len(parts) == 1 else np.concatenate(list(map(self._by_copy, parts)), axis=-1)

    def _shared(self, tables: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        names = [name for name in tables[0] if all(name in each for each in tables)]
        return {name: self._joined([each[name] for each in tables]) for name in names}
