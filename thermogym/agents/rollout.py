"""Play whole episodes and keep their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from time import process_time
from typing import Any

import numpy as np

from thermogym.agents.base import Agent
from thermogym.envs.single import SingleEnv
from thermogym.envs.vector import NativeVectorEnv
from thermogym.tasks.task import Task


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


def keywords_of(task: Task) -> dict[str, Any]:
    """The keywords that build this task again on any driver."""
    return {"model": task.model, **vars(task.settings)}


def play(
    envs: NativeVectorEnv, agent: Agent, seeds: Sequence[int], recorded: int = 0, transitions: bool = False
) -> Rollout:
    """Play an episode for each seed, side by side, and record the steps of the first few."""
    observations, first = envs.reset(seed=seeds)
    state, returns, steps, decision_s = None, np.zeros(len(seeds)), [], 0.0
    seen, done = [observations.copy()], []
    for _ in range(envs.task.episode_steps):
        began_s = process_time()
        actions, state = agent.predict(observations, state)
        decision_s += process_time() - began_s
        observations, rewards, _, _, info = envs.step(actions)
        returns += rewards
        if recorded:
            steps.append({name: row[:recorded].copy() for name, row in _numbers(info | {"reward": rewards}).items()})
        if transitions:
            seen.append(observations.copy())
            done.append(np.array(actions))
    scores = {"draw": first["draw"], "return": returns, **_numbers(info["kpis"])}
    kept = {"observations": np.stack(seen, axis=1), "actions": np.stack(done, axis=1)} if transitions else {}
    return Rollout(scores, _stacked(steps, axis=1), decision_s, kept)


def play_in_turn(
    env: SingleEnv, agent: Any, seeds: Sequence[int], recorded: int = 0, transitions: bool = False
) -> Rollout:
    """As `play`, one episode after another: someone else's agent may take no batch, or keep its memory on itself."""
    episodes, as_trained = [], _scaling_of(agent)
    for index, seed in enumerate(seeds):
        observation, first = env.reset(seed=seed)
        state, steps, decision_s = None, [], 0.0
        seen, done = [observation.copy()], []
        for step in range(env.task.episode_steps):
            began_s = process_time()
            given = as_trained(observation)
            answer = agent.predict(given, state=state, episode_start=np.array([step == 0]), deterministic=True)
            decision_s += process_time() - began_s
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise TypeError(f"predict must return the pair (action, state), not {answer!r:.80}")
            action, state = answer
            observation, reward, _, _, info = env.step(action)
            steps.append(_numbers(info | {"reward": reward}))
            if transitions:
                seen.append(observation.copy())
                done.append(np.asarray(action).copy())
        scores = {"draw": first["draw"], "return": sum(each["reward"] for each in steps), **info["kpis"]}
        shown = [_stacked(steps)] if index < recorded else []
        kept = [{"observations": np.stack(seen), "actions": np.stack(done)}] if transitions else []
        episodes.append(Rollout(_stacked([scores]), _stacked(shown), decision_s, _stacked(kept)))
    return joined(episodes)


def _scaling_of(agent: Any) -> Callable[[np.ndarray], np.ndarray]:
    """A Stable-Baselines3 model that learnt behind `VecNormalize` leaves it to its caller to scale observations."""
    wrapper = agent.get_vec_normalize_env() if hasattr(agent, "get_vec_normalize_env") else None
    return np.asarray if wrapper is None else wrapper.normalize_obs


def _numbers(info: dict[str, Any]) -> dict[str, Any]:
    """Without the KPIs, and the masks that Gymnasium adds to a vector environment's info."""
    return {name: value for name, value in info.items() if name != "kpis" and not name.startswith("_")}


def _stacked(rows: list[dict[str, Any]], axis: int = 0) -> dict[str, np.ndarray]:
    return {name: np.stack([row[name] for row in rows], axis) for name in (rows[0] if rows else ())}
