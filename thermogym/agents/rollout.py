"""Play whole episodes and keep their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from thermogym.agents.base import Agent
from thermogym.envs.single import SingleEnv
from thermogym.envs.task import Task
from thermogym.envs.vector import NativeVectorEnv


@dataclass(frozen=True)
class Rollout:
    """`scores` has each episode's draw, return and KPIs. `steps` has the recorded episodes, as [episode, step]."""

    scores: dict[str, np.ndarray]
    steps: dict[str, np.ndarray]


def keywords_of(task: Task) -> dict[str, Any]:
    """The keywords that build this task again on any driver."""
    return {"model": task.model, **vars(task.settings)}


def play(envs: NativeVectorEnv, agent: Agent, seeds: Sequence[int], recorded: int = 0) -> Rollout:
    """Play an episode for each seed, side by side, and record the steps of the first few."""
    observations, first = envs.reset(seed=seeds)
    state, returns, steps = None, np.zeros(len(seeds)), []
    for _ in range(envs.task.episode_steps):
        actions, state = agent.predict(observations, state)
        observations, rewards, _, _, info = envs.step(actions)
        returns += rewards
        if recorded:
            steps.append({name: row[:recorded].copy() for name, row in _numbers(info | {"reward": rewards}).items()})
    return Rollout({"draw": first["draw"], "return": returns, **_numbers(info["kpis"])}, _stacked(steps, axis=1))


def play_in_turn(env: SingleEnv, agent: Any, seeds: Sequence[int], recorded: int = 0) -> Rollout:
    """As `play`, one episode after another: someone else's agent may take no batch, or keep its memory on itself."""
    scores: list[dict[str, Any]] = []
    episodes: list[dict[str, Any]] = []
    for seed in seeds:
        observation, first = env.reset(seed=seed)
        state, steps = None, []
        for step in range(env.task.episode_steps):
            answer = agent.predict(observation, state=state, episode_start=np.array([step == 0]), deterministic=True)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise TypeError(f"predict must return the pair (action, state), not {answer!r:.80}")
            action, state = answer
            observation, reward, _, _, info = env.step(action)
            steps.append(_numbers(info | {"reward": reward}))
        scores.append({"draw": first["draw"], "return": sum(each["reward"] for each in steps), **info["kpis"]})
        if len(episodes) < recorded:
            episodes.append(_stacked(steps))
    return Rollout(_stacked(scores), _stacked(episodes))


def _numbers(info: dict[str, Any]) -> dict[str, Any]:
    """Without the KPIs, and the masks that Gymnasium adds to a vector environment's info."""
    return {name: value for name, value in info.items() if name != "kpis" and not name.startswith("_")}


def _stacked(rows: list[dict[str, Any]], axis: int = 0) -> dict[str, np.ndarray]:
    return {name: np.stack([row[name] for row in rows], axis) for name in (rows[0] if rows else ())}
