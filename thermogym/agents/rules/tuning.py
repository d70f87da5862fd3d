"""Tune any rule's few parameters for the best mean return on training seeds."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.agents.fingerprint import frozen
from thermogym.agents.rollout import play
from thermogym.agents.rules.closed_loop import ClosedLoop
from thermogym.envs.driver import keywords_of
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.physics.values import Value, Values
from thermogym.seeds import training_block
from thermogym.tasks.task import Task

EPISODES_AT_ONCE = 2048
# Longer episodes average out their own noise, so the rules that start from the baseline search half as hard on them.
LONG_EPISODE_STEPS = 10_000
# One search in four from scratch ends in a worse valley, which would flatter every rival. Long episodes get fewer.
SEARCHES, STEPS_FOR_SEARCHES = 4, 12_000
ELITE_SHARE, FINALISTS = 3 / 16, 16
# The spread of a knob's travel where nothing is known of it: that of a uniform draw.
WIDE = 12**-0.5
NEAR_THE_TOP = 0.85

_TUNED: dict[Hashable, dict[str, float]] = {}


@dataclass(frozen=True)
class Knob:
    """A parameter's range. The first `off_share` of the knob's travel means 0, for a level that may also be off.

    A `power` above 1 gives more of the travel to low values, for a gain whose size is unknown. Where `high` is only
    what usually does, `reach` is the top for a plant that needs more.
    """

    low: float
    high: float
    off_share: float = 0.0
    power: float = 1.0
    reach: float | None = None

    def widened(self) -> "Knob":
        return self if self.reach is None else replace(self, high=self.reach, power=2.0, reach=None)

    def value(self, travel: np.ndarray) -> np.ndarray:
        share = (np.clip(travel, 0, 1) - self.off_share) / (1 - self.off_share)
        return np.where(share < 0, 0.0, self.low + np.maximum(share, 0) ** self.power * (self.high - self.low))

    def travel(self, value: float) -> float:
        """The inverse of `value`.

        >>> knob = Knob(1.0, 5.0, off_share=0.2, power=2)
        >>> knob.value(np.array([knob.travel(0.0), knob.travel(2.0)])).round(9).tolist()
        [0.0, 2.0]
        """
        if self.off_share and value == 0:
            return self.off_share / 2
        share = (value - self.low) / (self.high - self.low or 1.0)
        return self.off_share + (1 - self.off_share) * max(share, 0.0) ** (1 / self.power)


class TunedRule(Agent):
    """A rule whose `parameters` are numbers or, during the search, arrays with an entry for each episode."""

    summary: str
    starts_from: ClassVar[type["TunedRule"] | None] = None
    """A simpler rule, whose tuned parameters the search starts near."""

    def __init__(self, task: Task, parameters: Mapping[str, Value]) -> None:
        super().__init__(task)
        self.parameters = dict(parameters)

    @property
    def description(self) -> str:  # type: ignore[override]
        settings = ", ".join(f"{name} {value:.2f}" for name, value in self.parameters.items())
        return f"{self.summary} Tuned for mean return on training seeds: {settings}."

    @classmethod
    def first_guess(cls, task: Task, tuned: dict[str, float]) -> dict[str, tuple[float, float]]:
        """Given the parameters of `starts_from`, a value for some knobs, and the spread of their travel around it."""
        return {name: (value, 0.1) for name, value in tuned.items()}

    @classmethod
    @abstractmethod
    def knobs(cls, task: Task) -> dict[str, Knob]:
        """The parameters that the rule has on this task."""

    def respond(self, seen: Values, memory: Memory) -> tuple[Values, Memory]:
        """Each control's level and the next memory, given the readings. Element-wise NumPy is compiled for tuning."""
        raise NotImplementedError("A rule defines respond, or else act.")

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        levels, memory = self.respond(self.task.readings(observations), memory)
        return self.task.action(levels), memory

    @classmethod
    def tuned(cls, task: Task) -> Self:
        """The search is deterministic, so a process runs it once for each model and settings."""
        key = (cls, frozen(keywords_of(task)))
        if key not in _TUNED:
            _TUNED[key] = search(cls, task)
        return cls(task, _TUNED[key])

    @classmethod
    def remember(cls, task: Task, parameters: dict[str, float]) -> None:
        """Take what `tuned` found in another process, and so skip the search in this one."""
        _TUNED[cls, frozen(keywords_of(task))] = parameters


def search(rule: type[TunedRule], task: Task, effort: float = 1, seed: int = 0) -> dict[str, float]:
    """Search the knobs' usual ranges, and their whole reach too if the result presses on one.

    `effort` multiplies the episodes and the generations: more checks for convergence.
    """
    knobs, rng = rule.knobs(task), np.random.default_rng(seed)
    guess: dict[str, tuple[float, float]] = {}
    if rule.starts_from:
        tuned: dict[str, Any] = rule.starts_from.tuned(task).parameters
        if tuned.keys() == knobs.keys():
            return tuned
        guess = rule.first_guess(task, tuned)
        effort = effort / 2 if task.plant.episode_steps > LONG_EPISODE_STEPS else effort
    trials = _Trials(rule, task, round(EPISODES_AT_ONCE * effort))
    # Starting wide would spread the search thin on the many plants that don't need it.
    wide = {name: knob.widened() for name, knob in knobs.items()}
    if any(knobs[name].reach and value > knobs[name].high for name, (value, _) in guess.items() if name in knobs):
        knobs = wide
    found = cross_entropy(trials, knobs, guess, effort, rng)
    searches = min(SEARCHES, STEPS_FOR_SEARCHES // task.plant.episode_steps) if effort >= 1 and not guess else 1
    for _ in range(searches - 1):
        found = cross_entropy(trials, knobs, guess, effort, rng, rival=found)
    if any(knob.reach and knob.travel(found[name]) > NEAR_THE_TOP for name, knob in knobs.items()):
        return cross_entropy(trials, wide, guess, effort, rng, rival=found)
    return found


def cross_entropy(
    trials: Any,
    knobs: dict[str, Knob],
    guess: dict[str, tuple[float, float]],
    effort: float,
    rng: np.random.Generator,
    rival: dict[str, float] | None = None,
) -> dict[str, float]:
    """The cross-entropy method, and then a final between the leaders and any `rival`, on many more episodes.

    Within a generation all candidates meet the same episodes. Each generation has new ones, so that the result doesn't
    suit a few lucky days.
    """

    def values(travel: np.ndarray) -> dict[str, np.ndarray]:
        return {name: knob.value(column) for (name, knob), column in zip(knobs.items(), travel.T, strict=True)}

    def best_first(travel: np.ndarray) -> np.ndarray:
        returns = trials.returns(values(travel), list(training_block(rng, trials.count // len(travel))))
        return travel[np.argsort(-returns.mean(axis=1), kind="stable")]

    starts = [
        (knob.travel(guess[name][0]), guess[name][1]) if name in guess else (0.5, WIDE) for name, knob in knobs.items()
    ]
    first, widths = np.array(starts).T
    centres, spread = [first], np.diag(widths**2)
    # A rule that starts from another has more knobs but a shorter way to go: more candidates, for fewer generations.
    count, memory, generations = (128, 0.4, 24) if guess else (64, 0.25, 2 + 2 * len(knobs))
    weights = np.log(count * ELITE_SHARE + 0.5) - np.log(np.arange(1, count * ELITE_SHARE + 1))
    weights /= weights.sum()

    def drawn() -> np.ndarray:
        return np.clip(rng.multivariate_normal(centres[-1], spread, count, method="cholesky"), 0, 1)

    population = drawn() if guess else rng.random((count, len(knobs)))
    for _ in range(max(round(generations * effort), 3)):
        elite = best_first(population)[: len(weights)]
        # Measured from the old centre, the spread stays wide along the way that the search is moving.
        moves = elite - centres[-1]
        spread = memory * spread + (1 - memory) * (moves.T * weights) @ moves + 1e-8 * np.eye(len(knobs))
        centres.append(weights @ elite)
        population = drawn()
    # With the first guess in the final, a rule that contains the one it starts from can't end up worse.
    seeded = [first] if guess else []
    seeded += [np.array([knob.travel(rival[name]) for name, knob in knobs.items()])] if rival else []
    finalists = np.vstack([np.mean(centres[-3:], axis=0), *centres[-3:], *seeded, elite])[:FINALISTS]
    return {name: float(value) for name, value in values(best_first(finalists)[0]).items()}


class _Trials:
    """Plays `count` episodes at a time: in a compiled loop, or else in an environment, which takes any Python."""

    def __init__(self, rule: type[TunedRule], task: Task, count: int) -> None:
        self._rule, self._task, self.count, self._loop = rule, task, count, None
        # Whatever stops the tracing, Python can still run the code, and will report any fault of its own.
        with suppress(Exception):
            self._loop = ClosedLoop(rule, task, list(rule.knobs(task))) if rule.act is TunedRule.act else None

    @cached_property
    def _envs(self) -> NativeVectorEnv:
        return NativeVectorEnv(self._task.env_id, self.count, **keywords_of(self._task))

    def returns(self, settings: dict[str, np.ndarray], seeds: list[int]) -> np.ndarray:
        """As [setting, seed]."""
        if self._loop and np.isfinite(returns := self._loop.returns(settings, seeds)).all():
            return returns
        agent = self._rule(self._task, {name: values.repeat(len(seeds)) for name, values in settings.items()})
        try:
            return play(self._envs, agent, seeds * (self.count // len(seeds))).scores["return"].reshape(-1, len(seeds))
        except (TypeError, ValueError) as error:
            if self._task.settings.reward_fn is None:
                raise
            raise InputError(
                f"Tuning runs many episodes at once, and reward_fn failed on their arrays ({error}). "
                "Write it with NumPy's functions, such as np.where and np.maximum."
            ) from error
