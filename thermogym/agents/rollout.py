"""Play whole episodes and keep their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import process_time
from typing import Any

import numpy as np

from thermogym.agents.base import Agent
from thermogym.envs.single import SingleEnv
from thermogym.envs.vector import NativeVectorEnv


@dataclass(frozen=True)
class Rollout:
    """`scores` has each episode's draw, return and KPIs. `steps` has the recorded episodes, as [episode, step].

    `decision_s` is all the CPU time spent in `predict`. On request, `transitions` has every episode's `actions` and its
    `observations`, the last included.
    """

    scores: dict[str, np.ndarray]
    steps: dict[str, np.ndarray]
    decision_s: float = 0.0
    transitions: dict[str, np.ndarray] = field(default_factory=dict)


def joined(rollouts: Sequence[Rollout]) -> Rollout:
    """All their episodes, in order."""

    def end_to_end(part: str) -> dict[str, np.ndarray]:
        tables = [table for rollout in rollouts if (table := getattr(rollout, part))]
        return {name: np.concatenate([table[name] for table in tables]) for name in (tables[0] if tables else ())}

    decision_s = sum(rollout.decision_s for rollout in rollouts)
    return Rollout(end_to_end("scores"), end_to_end("steps"), decision_s, end_to_end("transitions"))


def play(
    envs: NativeVectorEnv, agent: Agent, seeds: Sequence[int], recorded: int = 0, transitions: bool = False
) -> Rollout:
    """Play an episode for each seed, side by side, and record the steps of the first few."""
    return _played(envs, lambda seen, state, _: agent.predict(seen, state), seeds, recorded, transitions)


def play_in_turn(
    env: SingleEnv, agent: Any, seeds: Sequence[int], recorded: int = 0, transitions: bool = False
) -> Rollout:
    """As `play`, one episode after another: someone else's agent may take no batch, or keep its memory on itself."""
    predict = partial(asked, agent)
    return joined([_played(env, predict, seed, index < recorded, transitions) for index, seed in enumerate(seeds)])


def asked(agent: Any, observation: np.ndarray, state: Any, first: bool) -> Any:
    """Anyone's agent's action and state."""
    # A Stable-Baselines3 model that learnt behind `VecNormalize` leaves it to its caller to scale observations.
    wrapper = agent.get_vec_normalize_env() if hasattr(agent, "get_vec_normalize_env") else None
    given = observation if wrapper is None else wrapper.normalize_obs(observation)
    answer = agent.predict(given, state=state, episode_start=np.array([first]), deterministic=True)
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise TypeError(f"predict must return the pair (action, state), not {answer!r:.80}")
    return answer


def _played(env: Any, predict: Callable[..., Any], seed: Any, recorded: int, transitions: bool) -> Rollout:
    """A vector environment's episodes or, given one seed, a single environment's as a batch of one."""
    single = np.ndim(seed) == 0

    def as_batch(values: dict[str, Any], count: int | None = None) -> dict[str, np.ndarray]:
        """A copy, without the KPIs and the masks that Gymnasium adds to a vector environment's info."""
        names = [name for name in values if name != "kpis" and not name.startswith("_")]
        return {name: np.array([values[name]] if single else values[name][:count]) for name in names}

    observation, first = env.reset(seed=seed)
    state, total, decision_s = None, np.zeros(np.shape(seed)), 0.0
    steps, seen, taken = [], [as_batch({"observations": observation})], []
    for step in range(env.task.episode_steps):
        began_s = process_time()
        action, state = predict(observation, state, step == 0)
        decision_s += process_time() - began_s
        observation, reward, _, _, info = env.step(action)
        total += reward
        if recorded:
            steps.append(as_batch(info | {"reward": reward}, recorded))
        if transitions:
            seen.append(as_batch({"observations": observation}))
            taken.append(as_batch({"actions": action}))
    scores = as_batch({"draw": first["draw"], "return": total, **info["kpis"]})
    return Rollout(scores, _by_step(steps), decision_s, _by_step(seen) | _by_step(taken) if transitions else {})


def _by_step(rows: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.stack([row[name] for row in rows], axis=1) for name in (rows[0] if rows else ())}
