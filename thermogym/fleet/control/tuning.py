"""Tune a fleet's rule for the best return on training seeds, with no more violation than the thermostats."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from functools import cache
from typing import Any, Self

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

MOST_MEMBERS, MOST_STEPS, EFFORT = 256, 500, 0.75
# Violation beyond this share of the thermostats' weighs so many times as much as in the reward.
ALLOWED_SHARE, CAUTION = 0.93, 10.0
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
        return f"{self.summary} Tuned on training seeds, for no more violation than the thermostats': {settings}."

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
        key = (cls, small.size, steps, frozen(vars(small.grid)), *(frozen(keywords_of(g.plant)) for g in small.groups))
        if key not in _TUNED:
            _TUNED[key] = cross_entropy(_Trials(cls, small), cls.knobs(small), {}, EFFORT, np.random.default_rng(0))
        return cls(fleet, _TUNED[key])


class _Trials:
    """Each candidate has a copy of the fleet."""

    count = 64

    def __init__(self, rule: type[FleetRule], fleet: Fleet) -> None:
        self._fleet, self._rule = fleet, rule(fleet, dict.fromkeys(rule.knobs(fleet), 0.0))
        self._runs = cache(lambda copies: Run(fleet, copies))
        self._per_kh = fleet.task.accounts.violation_weight * HOUR_S / fleet.step_s / fleet.size

    def returns(self, settings: dict[str, np.ndarray], seeds: list[int]) -> np.ndarray:
        self._rule.use({name: values[:, None] for name, values in settings.items()})
        run, found = self._runs(len(next(iter(settings.values())))), list[Any]()
        for seed in seeds:
            ours, theirs = play(run, self._rule, seed), play(self._runs(1), thermostats(self._fleet), seed)
            beyond = sum(np.maximum(ours[n] - ALLOWED_SHARE * theirs[n], 0) for n in self._fleet.task.violations)
            found.append(ours["return"] - CAUTION * self._per_kh * beyond)
        return np.transpose(found)
