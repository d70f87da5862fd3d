"""`gradient` for a fleet: one network, which all members share.

Each member of a training fleet tries a variation of its own. It is credited with its own reward, less its power at the
rate at which the fleet's penalty grows just then. That is its share in the slope of the fleet's return, so one episode
tries as many variations as it has members.
"""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from thermogym.agents.learning import gradient
from thermogym.agents.learning.gradient.evolution import checked_seeds
from thermogym.agents.learning.gradient.rollout import Rollouts, TrainingStep
from thermogym.fleet.control.base import play
from thermogym.fleet.control.steering import saving_sign
from thermogym.fleet.control.tuning import thermostats
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.grid import TARGET_GAP, Request
from thermogym.fleet.group import member_seeds
from thermogym.fleet.member import OWN_POWER
from thermogym.fleet.run import Run, in_each_step
from thermogym.physics import noise
from thermogym.seeds import TRAINING

MEMBERS = gradient.SETTINGS["episodes"]
# A steady start takes as long as an episode, so training goes round this many, with new noise each time.
STARTS = 96
# The penalty's corners are rounded over this share of the typical power.
ROUNDED_SHARE = 0.02
_AROUND = np.array([-ROUNDED_SHARE, 0.0, ROUNDED_SHARE])
# At first, a gap of one unit in the observation acts as this many units of temperature do.
FIRST_GAIN = 0.3
_CHECKED = checked_seeds(MEMBERS)[0]


def _site(seed: int) -> int:
    return seed if seed == _CHECKED else TRAINING[seed % STARTS]


class _Step(TrainingStep):
    """Of a fleet of one model. A block of seeds stands for one episode of it."""

    def __init__(self, fleet: Fleet, lead: Any) -> None:
        super().__init__(fleet.task, lead, gradient.averages(lead))
        self.fleet, self._start = fleet, cache(self._started)

    def given(self, seeds: Sequence[int]) -> np.ndarray:
        columns = self._start(_site(seeds[0]))[0][:, : len(seeds)].copy()
        columns[-1] = noise.episode_key(np, member_seeds(seeds[0], np.arange(len(seeds))))
        return columns

    def request(self, seed: int) -> Request:
        fleet, site = self.fleet, _site(seed)
        return Request(
            fleet.grid, seed, in_each_step(fleet, site, "hour")[0], fleet.typical_power_w, self._start(site)[1]
        )

    def _started(self, site: int) -> tuple[np.ndarray, Any]:
        *_, columns, others = self.fleet.groups[0].episode(site)
        return columns, cache(lambda: self.fleet.baseline_w([others]))


class _Rollouts(Rollouts):
    def __init__(self, step: _Step, widths: Sequence[int]) -> None:
        super().__init__(step, widths, MEMBERS)
        self._traced, self._fleet, names = step, step.fleet, step.task.observation_names
        self._seed, self._charges = np.array(0), np.zeros(MEMBERS)
        self._request = cache(step.request)
        self.arrays.append(self._seed)
        self._power = self.inputs[names.index(OWN_POWER)]
        self._grid = self.inputs[len(names) - len(step.fleet.grid.observations) : len(names)]

    def start(self, seeds: Sequence[int]) -> None:
        super().start(seeds)
        self._seed[...] = seeds[0]
        self._request.cache_clear()

    def use(self, *arguments: Any) -> None:
        super().use(*arguments)
        self._charges.fill(0.0)

    def play(self, steps: range) -> np.ndarray:
        self._show_grid(steps.start)
        return super().play(steps)

    def _show_grid(self, step: int) -> float:
        """It returns the members' mean `OWN_POWER`, which is observed less 1."""
        mean = float(self._power.sum()) / MEMBERS
        self._grid.T[:] = self._request(int(self._seed)).observation(step, (1 + mean) * self._fleet.typical_power_w)
        return mean

    def obey(self, step: int) -> None:
        super().obey(step)
        request, typical_w, mean = (
            self._request(int(self._seed)),
            self._fleet.typical_power_w,
            self._show_grid(step + 1),
        )
        below, here, above = np.broadcast_to(request.penalty(step, (1 + mean + _AROUND) * typical_w), 3)
        self._charges += here + (above - below) / (2 * ROUNDED_SHARE) * (self._power - mean)

    def totals(self) -> np.ndarray:
        found = super().totals()
        found[0] -= self._charges
        return found


class Learner(gradient.Learner):
    """The models take turns, each as a fleet of its own."""

    def __init__(self, fleet: Fleet, steps: int, seed: int) -> None:
        parts = [fleet.cut_to(MEMBERS, fleet.episode_steps, only) for only in range(len(fleet.groups))]
        self._fleets = {id(part.task): part for part in parts}
        super().__init__([part.task for part in parts], steps, seed)

    def traced(self, task: Any) -> TrainingStep:
        return _Step(self._fleets[id(task)], self._tasks[0])

    def features(self) -> np.ndarray:
        """The first stage runs each member alone, so it leaves the grid to the second, but for a nudge to follow it."""
        found, names = super().features(), self._tasks[0].observation_names
        found[:, [names.index(each.name) for each in self._fleets[id(self._tasks[0])].grid.observations]] = 0.0
        if TARGET_GAP in names:
            temps = found[:, [names.index(role) for role in self._tasks[0].bands]].sum(axis=1)
            found[:, names.index(TARGET_GAP)] = FIRST_GAIN * saving_sign(self._tasks[0]) * temps
        return found

    def player(self, step: Any) -> Rollouts:
        return _Rollouts(step, self._widths)

    def thermostat(self, step: Any) -> tuple[Any, np.ndarray]:
        run, agent = Run(step.fleet), thermostats(step.fleet)
        play(run, agent, _CHECKED)
        violations = [run.member_kpis()[name][0] * step.violation_unit for name in step.task.violations]
        # Unlike its `predict`, this takes any number of members.
        return SimpleNamespace(predict=agent.act), np.array(violations)
