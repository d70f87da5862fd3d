"""Tune a fleet's rule for the best return on training seeds, with no more violation than the thermostats."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from thermogym.agents.fingerprint import frozen
from thermogym.agents.rules.tuning import Knob, cross_entropy
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.envs.driver import keywords_of
from thermogym.fleet.control.alone import Alone, NoSignal
from thermogym.fleet.control.base import FleetAgent, play
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.grid import CAP_NOTICE_H, CAPPED, NEXT_CAP
from thermogym.fleet.run import Run
from thermogym.physics.values import Value, Values
from thermogym.seeds import training_block

MOST_MEMBERS, MOST_STEPS, EFFORT = 256, 500, 0.75
# Violation beyond this share of the thermostats' weighs so many times as much as in the reward.
ALLOWED_SHARE, CAUTION = 0.93, 10.0
MOST_SEARCHES, CAUTION_FACTOR, LEAST_GAIN = 3, 5.0, 0.01
# The search meets few days, so more careful variants of its result are tried on further and longer episodes. Each has a
# share of the limits for less power, a share of what is stored, and more to spare.
CHECKED_EPISODES, CHECKED_LENGTH = 24, 2
VARIANTS = np.array(list(product((1.0, 0.7, 0.4, 0.15), (1.0, 0.75), (0.0, 0.06))))
_TUNED: dict[Hashable, dict[str, float]] = {}


def thermostats(fleet: Fleet) -> FleetAgent:
    return NoSignal(fleet) if fleet.broadcast else Alone(fleet, [group.thermostat for group in fleet.groups])


class FleetRule(FleetAgent):
    """Its `parameters` are numbers or, during the search, arrays of [copy, 1]."""

    summary: str

    def __init__(self, fleet: Fleet, parameters: Mapping[str, Value]) -> None:
        super().__init__(fleet)
        self.parameters = dict(parameters)

    @property
    def description(self) -> str:  # type: ignore[override]
        settings = ", ".join(f"{name} {value:.2f}" for name, value in self.parameters.items())
        return f"{self.summary} Tuned for return within the thermostats' violation, on training seeds: {settings}."

    @classmethod
    @abstractmethod
    def knobs(cls, fleet: Fleet) -> dict[str, Knob]:
        """The parameters that the rule has on this fleet. Here are those of `storing` and of what it aims for."""
        knobs = {"lead_h": Knob(0.1, CAP_NOTICE_H), "cap_margin": Knob(0.0, 0.2, power=3)} if fleet.grid.capped else {}
        return knobs | ({"bias": Knob(-0.02, 0.06)} if fleet.grid.regulated else {})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fleet, self.parameters)

    def use(self, parameters: Mapping[str, Value]) -> None:
        self.parameters = dict(parameters)

    def storing(self, grid: Values) -> Value:
        """It rises from 0 to 1 over the first half of `lead_h` before a cap, and stays there while that holds."""
        return np.clip(2 - 2 * grid[NEXT_CAP] / self.parameters["lead_h"], 0, 1) if CAPPED in grid else 0.0

    def wanted(self, grid: Values) -> tuple[Value, Value]:
        """The least and the most power to aim for, over the fleet's typical power."""
        least: Value = -np.inf
        most: Value = np.inf
        if "target" in grid:
            least = most = grid["target"] + self.parameters["bias"] * grid["baseline"]
        if CAPPED in grid:
            cap = (grid["cap_gap"] + grid["fleet_power"]) * (1 - self.parameters["cap_margin"])
            least, most = (np.minimum(each, np.where(grid[CAPPED] > 0.5, cap, np.inf)) for each in (least, most))
        return least, most

    @classmethod
    def tuned(cls, fleet: Fleet) -> Self:
        """On a fleet of fewer members, and on the start of a long episode."""
        steps = min(fleet.episode_steps, max(MOST_STEPS, fleet.task.clock.whole_steps(DAY_S)))
        small = fleet.cut_to(max(min(fleet.size, MOST_MEMBERS), len(fleet.groups)), steps)
        key = (
            cls,
            small.size,
            fleet.episode_steps,
            frozen(vars(small.grid)),
            *(frozen(keywords_of(g.plant)) for g in small.groups),
        )
        if key not in _TUNED:
            _TUNED[key] = _search(
                cls, small, fleet.cut_to(small.size, min(fleet.episode_steps, CHECKED_LENGTH * steps))
            )
        return cls(fleet, _TUNED[key])


class _Found(NamedTuple):
    """Lower is better, in this order."""

    excess_violation: float
    lost_share_of_return: float
    parameters: dict[str, float]


def _search(rule: type[FleetRule], short: Fleet, longer: Fleet) -> dict[str, float]:
    """It starts again with more caution if the result violates too much, and with less if it dares to do nothing."""
    rng, trials, judge, found = np.random.default_rng(0), _Trials(rule, short), _Trials(rule, longer), list[_Found]()
    for _ in range(MOST_SEARCHES):
        searched = cross_entropy(trials, rule.knobs(short), {}, EFFORT, rng)
        found.append(last := judge.safest(searched, training_block(rng, round(CHECKED_EPISODES * EFFORT))))
        if not last.excess_violation and last.lost_share_of_return < -LEAST_GAIN:
            break
        trials.caution *= CAUTION_FACTOR if last.excess_violation else 1 / CAUTION_FACTOR
    return min(found, key=lambda each: each[:2]).parameters


class _Trials:
    """Each candidate has a copy of the fleet."""

    count, caution = 64, CAUTION

    def __init__(self, rule: type[FleetRule], fleet: Fleet) -> None:
        self._fleet, self._rule = fleet, rule(fleet, dict.fromkeys(rule.knobs(fleet), 0.0))
        self._runs = cache(lambda copies: Run(fleet, copies))
        self._per_kh = fleet.task.accounts.violation_weight * HOUR_S / fleet.step_s / fleet.size

    def returns(self, settings: dict[str, np.ndarray], seeds: Sequence[int]) -> np.ndarray:
        returns, _, ours, theirs = self._played(settings, seeds)
        return returns - self.caution * self._per_kh * np.maximum(ours - ALLOWED_SHARE * theirs, 0).sum(axis=0)

    def safest(self, found: dict[str, float], seeds: Sequence[int]) -> _Found:
        """The best of the variants whose violation is a standard error below the thermostats', or else the nearest."""
        less, stored, spare = VARIANTS.T
        settings = {
            name: value * np.where("less" in name, less, stored if "stored" in name else 1.0)
            + spare * ("spare" in name)
            for name, value in found.items()
        }
        returns, usual, ours, theirs = self._played(settings, seeds)
        excess = ours - theirs
        beyond = np.maximum(excess.mean(axis=-1) + excess.std(axis=-1) / np.sqrt(len(seeds)), 0).sum(axis=0)
        best = np.lexsort((-returns.mean(axis=-1), beyond))[0]
        lost = (usual.mean() - returns[best].mean()) / abs(usual.mean())
        return _Found(beyond[best], lost, {name: float(values[best]) for name, values in settings.items()})

    def _played(self, settings: dict[str, np.ndarray], seeds: Sequence[int]) -> tuple[np.ndarray, ...]:
        """The returns and the thermostats' as [setting, seed]. Then their violations, as [kind, setting, seed]."""
        self._rule.use({name: values[:, None] for name, values in settings.items()})
        run, names = self._runs(len(next(iter(settings.values())))), ("return", *self._fleet.task.violations)
        ours, theirs = (
            np.stack([[found[name] for name in names] for found in map(partial(play, *pair), seeds)], axis=-1)
            for pair in ((run, self._rule), (self._runs(1), thermostats(self._fleet)))
        )
        return ours[0], theirs[0], ours[1:], theirs[1:]
