"""The environments that Stable-Baselines3 trains on: a mix of models and scenarios, on training seeds only."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from thermogym.agents.learning.features import CountdownFeatures
from thermogym.agents.network import Average, averaging, context_scale, interface
from thermogym.envs.batch import Batch
from thermogym.envs.driver import keywords_of
from thermogym.envs.sb3 import NativeVecEnv
from thermogym.errors import InputError
from thermogym.seeds import training_block
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

# The usual reward follows the last few hundred steps. A cap keeps an untrained policy's violations out of it.
_USUAL_RATE, _USUAL_LIMIT = 0.004, 4.0
# The true state is measured in its spread over so many random steps, and kept within so many of those.
_SPREAD_STEPS, _MOST_SPREADS = 12, 10.0


class TrainingEnvs(NativeVecEnv):
    """An equal share of about `settings["envs"]` for each task. Each `twins` neighbours play the same episodes.

    Rewards are centred on what is usual for their scenario and hour, which no action changes, so a value network need
    not learn the daily round of prices and loads. The discount's horizon is in hours, so that an agent looks as far
    ahead whatever the step. With `critic_sees_state`, the plant's true state follows the `features`.
    """

    def __init__(
        self, tasks: Sequence[Task], settings: Mapping[str, Any], seed: int, averages: Sequence[Average] = ()
    ) -> None:
        twins = settings.get("twins", 1)
        if len({task.episode_steps for task in tasks}) > 1:
            raise InputError("The models and scenarios of a mix must have episodes of one length. Set episode_hours.")
        count = max(settings["envs"] // twins // len(tasks), 1) * twins
        super().__init__(tasks[0].env_id, count * len(tasks), **keywords_of(tasks[0]))
        self.parts = [Batch(_staggered(task, settings["violation_weight_factor"]), count, None) for task in tasks]
        self.features = CountdownFeatures(tasks[0], averages)
        self._averaged, self._rates = averaging(tasks[0], averages)
        scales = [context_scale(task, interface(tasks[0])) for task in tasks]
        self._factors, self._offsets = np.repeat(scales, count, axis=0).swapaxes(0, 1)
        self.gamma = math.exp(-tasks[0].step_s / (3600 * settings["discount_horizon_h"]))
        self.reward_scale, self._twins, self._seed = settings.get("reward_scale", 10 * (1 - self.gamma)), twins, seed
        self._knee = settings.get("penalty_knee")
        self._usual = np.full(24 * len(tasks), -1.0)
        self._first_slots = np.repeat(24 * np.arange(len(tasks)), count)
        self._hour_columns = [tasks[0].observation_names.index(name) for name in ("hour_sin", "hour_cos")]
        self._true_state: _TrueState | None = None
        if settings.get("critic_sees_state"):
            self._begin(0)
            self._true_state = _TrueState(self.parts)
        self._begin(0)
        self.observation_space = spaces.Box(-np.inf, np.inf, self._shown.shape[1:], np.float32)

    def reset(self) -> np.ndarray:
        """SB3 calls it once, before it learns. A restored run must go on from where its episodes stand."""
        return self._shown

    def step_async(self, actions: np.ndarray) -> None:
        self._taken.append(np.array(actions))

    def step_wait(self) -> VecEnvStepReturn:
        shares = np.split(self._taken[-1], len(self.parts))
        results = [part.step(actions)[:2] for part, actions in zip(self.parts, shares, strict=True)]
        observations, rewards = map(np.concatenate, zip(*results, strict=True))
        rewards = self._centred(rewards.astype(np.float32) / self.task.repeats) * self.reward_scale
        self._show(observations)
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if finished := self.parts[0].finished:
            infos = [{"terminal_observation": last, "TimeLimit.truncated": True} for last in self._shown]
            self._begin(self._episode + 1)
        return self._shown, rewards, np.full(self.num_envs, finished), infos

    def state(self) -> dict[str, Any]:
        return {"envs.episode": self._episode, "envs.actions": self._taken, "envs.usual": self._usual}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Play the episodes again as far as they had come."""
        self._begin(int(state["envs.episode"]))
        for actions in state["envs.actions"]:
            self.step(actions)
        self._usual = state["envs.usual"].copy()

    def _begin(self, episode: int) -> None:
        # With the seed, these two say where the episodes stand: how many came before, and the actions in these.
        self._episode, self._taken = episode, list[np.ndarray]()
        rng = np.random.default_rng([self._seed, episode])
        seeds = (np.repeat(training_block(rng, part.count // self._twins), self._twins) for part in self.parts)
        self._show(np.concatenate([part.reset(next(seeds).tolist())[0] for part in self.parts]))

    def _show(self, observations: np.ndarray) -> None:
        sine, cosine = observations[:, self._hour_columns].T
        # The nudge keeps a step that starts on the hour in that hour.
        hours = np.floor(np.arctan2(sine, cosine) * (12 / np.pi) + 1e-3).astype(int) % 24
        observations = np.ascontiguousarray(observations * self._factors + self._offsets)
        latest = observations[:, self._averaged]
        self._means: np.ndarray = self._means + self._rates * (latest - self._means) if self._taken else latest
        self._slots, self._shown = self._first_slots + hours, self.features(np.hstack([observations, self._means]))
        if self._true_state:
            self._shown = np.hstack([self._shown, self._true_state()], dtype=np.float32)

    def _centred(self, rewards: np.ndarray) -> np.ndarray:
        usual = self._usual[self._slots]
        surprises = np.bincount(self._slots, rewards.clip(-_USUAL_LIMIT, _USUAL_LIMIT) - usual, len(self._usual))
        self._usual += _USUAL_RATE * surprises / np.maximum(np.bincount(self._slots, minlength=len(self._usual)), 1)
        centred = rewards - usual
        if self._knee:
            # A few far excursions would otherwise take up all of a Q-network's squared error.
            beyond = np.maximum(-centred - self._knee, 0)
            centred += beyond - self._knee * np.log1p(beyond / self._knee)
        return centred.astype(np.float32)


class _TrueState:
    """The states that all tasks have, but for running totals, and which task it is.

    Sensors miss most of the cold that walls and contents store, so without these a critic sees little use in that.
    It takes a few steps in the episodes under way, to find each state's scale.
    """

    def __init__(self, parts: Sequence[Batch]) -> None:
        task, count, rng = parts[0].task, parts[0].count, np.random.default_rng(0)
        self._parts, self._which = parts, np.repeat(np.eye(len(parts)), count, axis=0)
        shared = [name for name in parts[0].state if all(name in part.program.state_names for part in parts)]
        totals = task.accounts.start()
        self._names = [name for name in shared if name not in totals and not name.endswith("heat_gained_j")]
        seen = []
        for _ in range(min(_SPREAD_STEPS, task.episode_steps)):
            for part in parts:
                commands = rng.uniform(-1, 1, (count, len(task.controls)))
                part.step(rng.integers(task.action_count, size=count) if task.discrete else commands)
            seen.append(self._values())
        values = np.vstack(seen)
        varies = np.ptp(values, axis=0) > 1e-9
        self._names = list(compress(self._names, varies))
        self._centres, self._spreads = values.mean(axis=0)[varies], values.std(axis=0)[varies]

    def __call__(self) -> np.ndarray:
        scaled = (self._values() - self._centres) / self._spreads
        return np.hstack([scaled.clip(-_MOST_SPREADS, _MOST_SPREADS), self._which])

    def _values(self) -> np.ndarray:
        return np.hstack([[state[name] for name in self._names] for state in (part.state for part in self._parts)]).T


def _staggered(task: Task, violation_factor: float) -> Task:
    """Episodes start at any time of day, so that each update sees all of it, unless that would leave their days."""
    keywords = keywords_of(task) | {"violation_weight": violation_factor * task.accounts.violation_weight}
    with suppress(InputError):
        anytime = make_task(task.env_id, **keywords | {"start_hour": "random"})
        if anytime.clock.days.learnt_from <= task.clock.days.learnt_from:
            return anytime
    return make_task(task.env_id, **keywords)
