"""The JAX driver behind the interface of gymnax 1.1, which JAX's RL libraries expect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.envs.functional import FunctionalEnv, State
from thermogym.errors import InputError, needing


@jax.tree_util.register_static
@dataclass(frozen=True)
class Params:
    """The length is fixed when a step is compiled, so it can't be traced or batched."""

    max_steps_in_episode: int

    def __post_init__(self) -> None:
        steps = self.max_steps_in_episode
        if isinstance(steps, jax.core.Tracer) or np.ndim(steps) or steps < 1 or steps % 1:
            raise InputError(f"max_steps_in_episode must be one whole number, 1 or more, and not traced: {steps!r:.60}")
        object.__setattr__(self, "max_steps_in_episode", int(steps))

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


class GymnaxEnv:
    """What `thermogym.make_gymnax` builds, from `make_jax` with its keywords. Only its spaces need gymnax itself."""

    def __init__(self, make: Callable[..., FunctionalEnv], single_done: bool) -> None:
        self.env = env = make()
        self.task, self.name = env.task, env.env_id
        self.default_params, self._single_done = Params(env.task.episode_steps), single_done
        self.num_actions = env.task.action_count if env.task.discrete else len(env.action_names)
        self._make, self._by_length = make, {env.task.episode_steps: env}

    @property
    def parameters(self) -> dict[str, Any]:
        return self.env.parameters

    def forecast(self, state: State, hours: float = 24.0, params: Params | None = None) -> dict[str, jax.Array]:
        return self._env_for(params).forecast(state, hours)

    def reset(self, key: jax.Array, params: Params | None = None, options: Any = None) -> tuple[jax.Array, State]:
        """`options` are those of `make_jax`, and hold for this episode alone."""
        return self._env_for(params).reset(key, options=options)

    def step(self, key: jax.Array, state: State, action: Any, params: Params | None = None) -> tuple[Any, ...]:
        """An episode's last step returns the start of the next, from `key`, and its own `final_observation`."""
        env = self._env_for(params)
        # Some libraries squeeze a lone control's axis away.
        if np.size(action) == np.prod(shape := self.env.action_space.shape or ()):
            action = jnp.reshape(jnp.asarray(action), shape)
        observation, state, reward, terminated, truncated, info = env.step(state, action)
        info |= {"terminated": terminated, "truncated": truncated, "final_observation": observation}
        following = self._restarted(env, truncated, key, (observation, state))
        return *following, reward, *([truncated] if self._single_done else [terminated, truncated]), info

    def observation_space(self, params: Params | None = None) -> Any:
        return _space(self.env.observation_space)

    def action_space(self, params: Params | None = None) -> Any:
        return _space(self.env.action_space)

    @staticmethod
    @partial(jax.jit, static_argnums=0)
    def _restarted(env: FunctionalEnv, ended: jax.Array, key: jax.Array, current: Any) -> Any:
        """`vmap` would reset every environment in every step, to select from. Here a batch does so only at an end."""

        def each(ended: jax.Array, key: jax.Array, current: Any) -> Any:
            return jax.lax.cond(ended, lambda: env.reset(key), lambda: current)

        def batch(size: int, batched: Any, *given: Any) -> Any:
            ended, key, current = jax.tree.map(
                lambda is_batched, x: x if is_batched else jnp.broadcast_to(x, (size, *x.shape)), tuple(batched), given
            )
            after = jax.lax.cond(ended.any(), lambda: jax.vmap(each)(ended, key, current), lambda: current)
            return after, jax.tree.map(lambda _: True, after)

        restarted = jax.custom_batching.custom_vmap(each)
        restarted.def_vmap(batch)
        # As in gymnax, no gradient passes to the next step.
        return restarted(ended, key, jax.lax.stop_gradient(current))

    def _env_for(self, params: Params | None) -> FunctionalEnv:
        steps = (params or self.default_params).max_steps_in_episode
        if steps not in self._by_length:
            self._by_length[steps] = self._make(episode_hours=steps * self.task.step_s / HOUR_S)
        return self._by_length[steps]


def _space(space: Any) -> Any:
    with needing("A space of make_gymnax", "gymnax"):
        from gymnax.environments import spaces
    return (
        spaces.Box(space.low.item(0), space.high.item(0), space.shape) if space.shape else spaces.Discrete(int(space.n))
    )
