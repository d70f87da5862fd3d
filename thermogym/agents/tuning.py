"""Tune any rule's few parameters for the best mean return on training seeds."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from thermogym.agents.base import Agent
from thermogym.agents.fingerprint import frozen
from thermogym.agents.rollout import keywords_of, play
from thermogym.agents.seeds import training_block
from thermogym.envs.task import Task
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.physics.values import Value

EPISODES_AT_ONCE = 2048
CANDIDATES, ELITE, FINALISTS = 64, 12, 16

_TUNED: dict[Hashable, dict[str, float]] = {}


@dataclass(frozen=True)
class Knob:
    """A parameter's range. The first `off_share` of the knob's travel means 0, for a level that may also be off."""

    low: float
    high: float
    off_share: float = 0.0

    def value(self, travel: np.ndarray) -> np.ndarray:
        share = (np.clip(travel, 0, 1) - self.off_share) / (1 - self.off_share)
        return np.where(share < 0, 0.0, self.low + share * (self.high - self.low))


class TunedRule(Agent):
    """A rule whose `parameters` are numbers or, during the search, arrays with an entry for each episode."""

    def __init__(self, task: Task, parameters: Mapping[str, Value]) -> None:
        super().__init__(task)
        self.parameters = dict(parameters)

    @classmethod
    @abstractmethod
    def knobs(cls, task: Task) -> dict[str, Knob]:
        """The parameters that the rule has on this task."""

    @classmethod
    def tuned(cls, env_id: str, task: Task) -> Self:
        """The search is deterministic, so a process runs it once for each model and settings."""
        key = (cls, env_id, frozen(keywords_of(task)))
        if key not in _TUNED:
            _TUNED[key] = search(cls, env_id, task)
        return cls(task, _TUNED[key])

    @classmethod
    def remember(cls, env_id: str, task: Task, parameters: dict[str, float]) -> None:
        """Take what `tuned` found in another process, and so skip the search in this one."""
        _TUNED[cls, env_id, frozen(keywords_of(task))] = parameters


def search(rule: type[TunedRule], env_id: str, task: Task, effort: int = 1, seed: int = 0) -> dict[str, float]:
    """The cross-entropy method, and then a final between the leaders on many more episodes.

    Within a generation all candidates meet the same episodes. Each generation has new ones, so that the result doesn't
    suit a few lucky days. `effort` multiplies the episodes and the generations, to check for convergence.
    """
    knobs, rng = rule.knobs(task), np.random.default_rng(seed)
    envs = NativeVectorEnv(env_id, EPISODES_AT_ONCE * effort, **keywords_of(task))

    def values(travel: np.ndarray) -> dict[str, np.ndarray]:
        return {name: knob.value(column) for (name, knob), column in zip(knobs.items(), travel.T, strict=True)}

    def best_first(travel: np.ndarray) -> np.ndarray:
        episodes = envs.num_envs // len(travel)
        seeds = list(training_block(rng, episodes)) * len(travel)
        returns = _returns(envs, rule(task, values(np.repeat(travel, episodes, axis=0))), seeds)
        return travel[np.argsort(-returns.reshape(len(travel), episodes).mean(axis=1), kind="stable")]

    weights = np.log(ELITE + 0.5) - np.log(np.arange(1, ELITE + 1))
    weights /= weights.sum()
    population, centres = rng.random((CANDIDATES, len(knobs))), [np.full(len(knobs), 0.5)]
    spread = np.eye(len(knobs)) / 12
    for _ in range((2 + 2 * len(knobs)) * effort):
        elite = best_first(population)[:ELITE]
        # Measured from the old centre, the spread stays wide along the way that the search is moving.
        moves = elite - centres[-1]
        spread = 0.25 * spread + 0.75 * (moves.T * weights) @ moves + 1e-8 * np.eye(len(knobs))
        centres.append(weights @ elite)
        population = np.clip(rng.multivariate_normal(centres[-1], spread, CANDIDATES, method="cholesky"), 0, 1)
    finalists = np.vstack([np.mean(centres[-3:], axis=0), *centres[-3:], elite])[:FINALISTS]
    return {name: float(value) for name, value in values(best_first(finalists)[0]).items()}


def _returns(envs: NativeVectorEnv, agent: Agent, seeds: list[int]) -> np.ndarray:
    try:
        return play(envs, agent, seeds).scores["return"]
    except (TypeError, ValueError) as error:
        if envs.task.settings.reward_fn is None:
            raise
        raise InputError(
            f"Tuning runs many episodes at once, and reward_fn failed on their arrays ({error}). "
            "Write it with NumPy's functions, such as np.where and np.maximum."
        ) from error
