"""A user's Gymnasium wrappers around the environment that is scored."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium

from thermogym.envs.single import SingleEnv
from thermogym.errors import InputError

Wrappers = Sequence[Callable[[Any], Any]]


def wrap(env: Any, wrappers: Wrappers, keep_spaces: bool = False) -> Any:
    """The first is innermost. `keep_spaces` leaves out those behind which thermogym's agents would misread numbers."""
    for wrapper in wrappers:
        wrapped = wrapper(env)
        if not isinstance(wrapped, gymnasium.Env) or wrapped.unwrapped is not env.unwrapped:
            raise InputError(f"A wrapper must return the environment that it is given, wrapped, not {wrapped!r:.60}.")
        env = env if keep_spaces and _changes_spaces(env, wrapped) else wrapped
    return env


def described(env: SingleEnv, wrappers: Any) -> list[tuple[str, bool]]:
    """Each wrapper's name, and whether it changes the observation or action space."""
    if not isinstance(wrappers, list | tuple) or not all(map(callable, wrappers)):
        raise InputError(f"wrappers must be a list of functions or classes that wrap one env, not {wrappers!r:.60}.")
    found = []
    for wrapper in wrappers:
        inner, env = env, wrap(env, [wrapper])
        found.append((type(env).__name__, _changes_spaces(inner, env)))
    return found


class Wrapped:
    """Each episode gets new wrappers, so that none depends on those before it. Infos are the plant's own."""

    def __init__(self, env: SingleEnv, wrappers: Wrappers, keep_spaces: bool) -> None:
        self.task, self._tap, self._how = env.task, _Tap(env), (wrappers, keep_spaces)

    def reset(self, seed: int) -> Any:
        self._env, self._steps = wrap(self._tap, *self._how), 0
        observation, _ = self._env.reset(seed=seed)
        if self._tap.info.get("seed") != seed:
            raise InputError("A wrapper's reset must pass on its seed, so that every agent meets the same episodes.")
        return observation, self._tap.info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, _ = self._env.step(action)
        self._steps += 1
        if self._tap.steps != self._steps or ((terminated or truncated) and "kpis" not in self._tap.info):
            raise InputError("A wrapper must keep an episode's steps. To change them, set decision_s or episode_hours.")
        return observation, reward, terminated, truncated, self._tap.info


class _Tap(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self.info, self.steps = dict(info), 0
        return observation, info

    def step(self, action: Any) -> Any:
        *_, info = stepped = self.env.step(action)
        self.info, self.steps = dict(info), self.steps + 1
        return stepped


def _changes_spaces(inner: Any, outer: Any) -> bool:
    return bool(inner.observation_space != outer.observation_space or inner.action_space != outer.action_space)
