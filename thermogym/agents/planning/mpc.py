"""Model predictive control from observations and forecasts. It takes nothing else from the environment."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.agents.planning.descent import Guide, Problem
from thermogym.agents.planning.estimator import Belief, Estimator
from thermogym.agents.planning.forecast import Forecaster
from thermogym.agents.planning.hindsight import Hindsight
from thermogym.agents.planning.peak import least_peak_w
from thermogym.agents.planning.planner import planner_for
from thermogym.agents.planning.response import response_steps
from thermogym.agents.planning.search import random_perturbations
from thermogym.agents.planning.suspicions import Suspicions
from thermogym.agents.planning.thermostatted import readings
from thermogym.compiler.broadcasting import stacked
from thermogym.data.series import HOUR_S
from thermogym.envs import driver
from thermogym.envs.stateful import StatefulDriver
from thermogym.errors import ThermogymError
from thermogym.physics.values import Value, Values
from thermogym.seeds import TRAINING
from thermogym.tasks.controls import SetPoint
from thermogym.tasks.demand import BILLED
from thermogym.tasks.research.forecasts import SAMPLE_EPISODES
from thermogym.tasks.research.supervision import supervised
from thermogym.tasks.task import Task

HORIZON_H, REPLAN_H, SEARCH_H = 24.0, 1.0, 0.5
LEAST_SEARCH_STEPS, LEAST_SEARCH_DECISIONS, WIDTH = 12, 3, 12
MARGIN, SOFTNESS = 1.0, 0.15
"""For each limit, in standard deviations of its excess by the time that a machine can answer."""
# A set point steers less exactly than a level, so a plan must search deeper.
SETPOINT_SEARCH_DECISIONS = 6
# While one is held, the inner thermostat acts on readings that no plan knows, so a limit must be felt from further off.
HELD_SETPOINT_SOFTNESS = 0.75
BARRIER = 0.001
ROUNDS = 5


class EpisodeMemory(NamedTuple):
    """An episode's memory. Episodes come first in each array.

    `expected` has all that is uncertain in each step of the last decision: its value, and its standard deviation.
    `inner` has the state of the thermostat inside the plant, if the actions are its set points.
    """

    step: Any
    expected: Any
    calendar: Any
    levels: Any
    inner: Any
    belief: Belief
    guide: Guide

    @classmethod
    def of(cls, parts: Memory) -> "EpisodeMemory":
        size = len(Guide._fields)
        return cls(parts[0], parts[1], parts[2], parts[3], parts[4], Belief(*parts[5:-size]), Guide(*parts[-size:]))

    @property
    def parts(self) -> Memory:
        return (*self[:5], *self.belief, *self.guide)


class MPC(Agent):
    """Every hour it plans the next day with switching relaxed. Every step it searches the next few with exact
    switching, values where they end by that plan, and takes the first.

    Where actions are held, or are set points, it searches the next few decisions. Its steps are the plant's.
    """

    description = (
        "Model predictive control, with a Kalman filter for the state and the parameters, and the noisy forecasts. "
        "It knows the posterior, the tariff and the ranges of any faults, but not the draw."
    )

    def __init__(self, task: Task, env: Any = None) -> None:
        """It plans with the `task`'s model, and the ranges of its faults. See `forecasts_from` for `env`."""
        super().__init__(task)
        self.forecasts_from(env)
        self._for_starts: dict[tuple[Any, ...], MPC] = {}
        repeats, controls = task.repeats, len(task.controls)
        faults = Suspicions(task)
        self._plant = task = faults.plant
        self._uncertain = task.forecasts.uncertain
        self._planner = planner_for(task)
        samples = driver.begin(task, np.array(TRAINING[:SAMPLE_EPISODES], np.uint32), None)[0]
        response, self._forecaster = response_steps(task, samples), Forecaster(task, samples)
        self._estimator = Estimator(self._planner.dynamics, samples, faults, response)
        self._least_peak_w = least_peak_w(task, samples) if task.accounts.peak_price_per_w else 0.0
        self._perturbations = random_perturbations(exact := self._planner.exact, WIDTH)
        self._inner = [name for name in exact.after if name not in self._planner.dynamics.after]
        self._hindsight = Hindsight(exact) if self._inner else None
        horizon, replan, depth = (task.clock.whole_steps(h * HOUR_S) for h in (HORIZON_H, REPLAN_H, SEARCH_H))
        self._quiet = dict.fromkeys(self._planner.dynamics.shocks, 0.0)
        decisions = SETPOINT_SEARCH_DECISIONS if self._inner else LEAST_SEARCH_DECISIONS
        depth = max(depth, LEAST_SEARCH_STEPS, decisions * repeats)
        self._replan, self._depth = (steps + -steps % repeats for steps in (replan, depth))
        # A plant that answers faster than its machines may cycle must swing about a relaxed plan, which runs evenly.
        cycle = max(max(each.on_steps, 1) + max(each.off_steps, 1) for each in task.machines)
        self._evenness = min(response / cycle, 1.0)
        self._horizon = max(min(horizon, task.episode_steps), self._replan + self._depth)
        blank = np.zeros((1, len(task.observations)))
        guide = _transposed(self._planner.blind_guide(np.zeros((len(task.controls), self._horizon, 1))))
        belief, levels = self._estimator.first(task.readings(blank)), np.zeros((1, self._depth, controls))
        calendar = np.zeros((1, len(self._forecaster.choices)))
        expected, inner = np.zeros((1, repeats, 2, len(self._uncertain))), np.zeros((1, len(self._inner)))
        self._shapes = [
            part.shape[1:]
            for part in EpisodeMemory(np.zeros(1), expected, calendar, levels, inner, belief, guide).parts
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return MPC, (self.task,)

    @property
    def memory_shapes(self) -> list[tuple[int, ...]]:
        return self._shapes

    def forecasts_from(self, env: Any) -> None:
        """Plan on this environment's `forecast` whenever it is given that environment's present observations.

        With any others, it has only the forecasts that they hold. So has a pickled copy.
        """
        env = getattr(env, "unwrapped", env)
        self._env = env if isinstance(env, StatefulDriver) else None

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        steps = memory[0].astype(int) % self.task.episode_steps
        if not np.ptp(steps):
            step, recalled, seen = int(steps[0]), EpisodeMemory.of(memory), self.task.readings(observations)
            outlook = self._env and self._env.outlook_if_showing(seen, step * self.task.step_s)
            if outlook and outlook.step_s == self._plant.step_s:
                actions, recalled = self._started(outlook.start)._decide(step, observations, recalled, outlook.forecast)
            else:
                if not memory[0].any():
                    self._forecaster.require_on_time(seen)
                actions, recalled = self._decide(step, observations, recalled, None)
            return actions, recalled.parts
        groups = [np.flatnonzero(steps == step) for step in np.unique(steps)]
        answers = [self.act(observations[group], tuple(part[group] for part in memory)) for group in groups]
        order, flat = np.argsort(np.concatenate(groups)), ((actions, *after) for actions, after in answers)
        actions, *after = (np.concatenate(parts)[order] for parts in zip(*flat, strict=True))
        return actions, tuple(after)

    def _started(self, start: tuple[tuple[str, Any], ...]) -> "MPC":
        """The agent for episodes whose start `reset`'s options changed."""
        if start and start not in self._for_starts:
            self._for_starts = {start: MPC(supervised(self.task.plant.with_keywords(**dict(start))))}
        return self._for_starts[start] if start else self

    def _decide(
        self, decision: int, observations: np.ndarray, recalled: EpisodeMemory, forecast: Callable[[int], Values] | None
    ) -> tuple[np.ndarray, EpisodeMemory]:
        planner, seen, step = self._planner, self.task.readings(observations), decision * self.task.repeats
        calendar = self._forecaster.calendar(seen, step, recalled.calendar.T * (step > 0))
        # Observations are float32, so a level that was read may lie just outside its range.
        ran = np.array([np.clip(seen[c.name], c.low, c.high) * (seen[c.name] > 0) for c in planner.dynamics.controls])
        since = step % self._replan
        foreseen, expected = self._foreseen(seen, calendar, step, self._depth if since else self._horizon, forecast)
        if not step:
            usual = np.zeros(recalled.levels.shape) + [control.usual for control in self.task.controls]
            recalled = recalled._replace(expected=expected, levels=usual, inner=0 * recalled.inner)
        belief, doubt, inner = self._learnt(step, seen, calendar, ran, recalled)
        values = self._estimator.values(belief) | inner
        # Its own model's peak. With the observed one, a model that underrates power would keep raising it.
        values |= {BILLED: np.maximum(values["peak_w"], self._least_peak_w)} if BILLED in values else {}
        last = min(step - since + self._horizon, self._plant.episode_steps) - 1

        softness = (HELD_SETPOINT_SOFTNESS if inner and self.task.repeats > 1 else SOFTNESS) * doubt + 1e-3

        def problem(count: int, searched: bool = False) -> Problem:
            ahead = {name: each[:count] if each.ndim > 1 else each for name, each in foreseen.items()}
            inputs = values | ahead | self._quiet | {"closing": 1.0 * (ahead["step"] == last)}
            inputs |= readings(seen, self._estimator.errors(belief), count) if inner and searched else {}
            limits = ahead["step"] <= last, MARGIN * doubt, softness
            return planner.problem(planner.exact if searched else planner.dynamics, inputs, values, *limits)

        guide = _transposed(recalled.guide)
        if not since:
            guide = self._replanned(problem(self._horizon), guide, step)
        near = Guide(*(part[:, since : since + self._depth] for part in guide))
        near = near._replace(curvature=near.curvature * self._evenness)
        known, before = _later(recalled.levels.T, self.task.repeats), recalled.levels.T[:, 0] if inner else ran
        levels = planner.search(problem(self._depth, searched=True), near, self._perturbations, before, known)
        kept = calendar.T, levels.T, stacked(inner.values(), (len(observations),)).T, belief, _transposed(guide)
        return planner.actions(levels[:, 0]), EpisodeMemory(np.full(len(observations), decision + 1.0), expected, *kept)

    def _foreseen(
        self, seen: Values, calendar: np.ndarray, step: int, count: int, forecast: Callable[[int], Values] | None
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The model's inputs in the next `count` steps, and what the memory keeps of the first decision."""
        told = {name: each.T for name, each in forecast(count).items() if name in self._uncertain} if forecast else {}
        foreseen = self._forecaster.ahead(seen, calendar, step, count, told)
        # A forecast has the coming step right, but for what comes without warning.
        exact = [name for name, each in self.task.disturbances.items() if name in told and each.error is not None]
        spreads = self._forecaster.spreads(calendar, step) | dict.fromkeys(exact, 0.0)
        expected = np.zeros((calendar.shape[1], repeats := self.task.repeats, 2, len(self._uncertain)))
        for index, name in enumerate(self._uncertain):
            expected.T[index, 0], expected.T[index, 1] = foreseen[name][:repeats], spreads.get(name, 0.0)
        return foreseen, expected

    def _learnt(
        self, step: int, seen: Values, calendar: np.ndarray, ran: np.ndarray, recalled: EpisodeMemory
    ) -> tuple[Belief, np.ndarray, dict[str, Value]]:
        """The belief now, each limit's uncertainty until something can react, and the inner thermostat's state.

        At the start, a made-up decision measures that uncertainty.
        """
        task, repeats = self._plant, self.task.repeats
        first = belief = recalled.belief if step else self._estimator.first(seen)
        means, spreads = (dict(zip(self._uncertain, each, strict=True)) for each in recalled.expected.T.swapaxes(0, 1))
        inputs = means | self._forecaster.timing(calendar, max(step - repeats, 0), repeats)
        unknown = [name for name, each in task.disturbances.items() if each.follows != name]
        asked, inner = recalled.levels.T[:, 0], dict(zip(self._inner, recalled.inner.T, strict=True))
        levels, doubts = [ran if self._hindsight else asked] * repeats, []
        if self._hindsight and step:
            values, errors = self._estimator.values(belief), self._estimator.errors(belief)
            was = readings(dict(zip(errors, belief.readings.T, strict=True)), errors, repeats)
            true = {**seen} | {name: seen[name] - error for name, error in errors.items()}
            found, inner = self._hindsight(values | inputs | was | {"closing": 0.0}, values | inner, asked, true)
            levels = list(found)
        # Only a decision's last step is observed.
        for at, (level, read) in enumerate(zip([*levels[:-1], ran], [*[{}] * (repeats - 1), seen], strict=True)):
            now = {name: each[at] if each.ndim > 1 else each for name, each in inputs.items()}
            belief, doubt = self._estimator.advanced(
                belief, now, {n: spreads[n][at] for n in unknown}, level, read, step // repeats
            )
            doubts.append(doubt)
        shown = {control.name: seen[control.role] for control in self.task.controls if isinstance(control, SetPoint)}
        for machine, level in zip(task.machines, ran, strict=True):
            wait = np.rint(seen.get(f"{machine.name}_wait_s", 0 * level) / task.step_s)
            parts = {"level": level, "running": 1.0 * (level > 0), "wait": wait}
            shown |= {f"{machine.name}_{part}": value for part, value in parts.items()}
        if repeats > 1:
            for index, name in enumerate(self._planner.dynamics.equipment):
                belief.equipment[:, index] = shown.get(name, belief.equipment[:, index])
        inner = {name: shown.get(name, inner[name]) for name in self._inner}
        return belief if step else first, doubts[0 if self._hindsight else -1], inner

    def _replanned(self, problem: Problem, guide: Guide, step: int) -> Guide:
        """From the last plan, or from scratch at the start and wherever that fails."""
        planner, kept = self._planner, np.zeros(guide.shares.shape[-1], bool)
        share = min(self._horizon / (self._plant.episode_steps - step), 1.0)
        if step:
            later = Guide._make([*(_later(part, self._replan) for part in guide[:3]), *guide[3:]])
            guide = planner.descend(problem, later, np.full(ROUNDS, BARRIER), share=share)
            kept = np.isfinite(guide.gains).all(axis=(0, 1))
        if not kept.all():
            blind = planner.blind_guide(np.full(guide.shares.shape, 0.3))
            fresh = planner.descend(problem, blind, np.geomspace(0.1, BARRIER, 30), np.geomspace(30, 1, 30), share)
            if not (kept | np.isfinite(fresh.gains).all(axis=(0, 1))).all():
                raise ThermogymError(f"MPC found no plan at step {step}: the model or the reward is not finite there.")
            guide = Guide(*(np.where(kept, *pair) for pair in zip(guide, fresh, strict=True)))
        return guide


def _later(plan: np.ndarray, steps: int) -> np.ndarray:
    """The plan from `steps` on, filled up with its last entry."""
    return plan.take(np.arange(plan.shape[1]) + steps, axis=1, mode="clip")


def _transposed(guide: Guide) -> Guide:
    """Memory has the episodes first, and the planner has them last."""
    return Guide(*(part.T for part in guide))
