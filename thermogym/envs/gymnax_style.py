"""The JAX driver behind the interface of gymnax 1.1, which JAX's RL libraries expect."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.envs.functional import FunctionalEnv, State
from thermogym.errors import ThermogymError


@jax.tree_util.register_static
class Params(NamedTuple):
    """For libraries to read. Keywords of `make_gymnax` set the episode's length."""

    max_steps_in_episode: int


class GymnaxEnv:
    """What `thermogym.make_gymnax` builds. Only its spaces need gymnax itself."""

    def __init__(self, env: FunctionalEnv, single_done: bool) -> None:
        self.env, self.task, self.name = env, env.task, env.env_id
        self.default_params, self._single_done = Params(env.task.episode_steps), single_done
        self.num_actions = env.task.action_count if env.task.discrete else len(env.action_names)

    def reset(self, key: jax.Array, params: Params | None = None) -> tuple[jax.Array, State]:
        self._check(params)
        return self.env.reset(key)

    def step(self, key: jax.Array, state: State, action: Any, params: Params | None = None) -> tuple[Any, ...]:
        """An episode's last step returns the start of the next, from `key`, and its own `final_observation`."""
        self._check(params)
        # Some libraries squeeze a lone control's axis away.
        if np.size(action) == np.prod(shape := self.env.action_space.shape or ()):
            action = jnp.reshape(jnp.asarray(action), shape)
        observation, state, reward, terminated, truncated, info = self.env.step(state, action)
        info |= {"terminated": terminated, "truncated": truncated, "final_observation": observation}
        following = self._restarted(truncated, key, (observation, state))
        return *following, reward, *([truncated] if self._single_done else [terminated, truncated]), info

    def observation_space(self, params: Params | None = None) -> Any:
        return _space(self.env.observation_space)

    def action_space(self, params: Params | None = None) -> Any:
        return _space(self.env.action_space)

    @partial(jax.jit, static_argnums=0)
    def _restarted(self, ended: jax.Array, key: jax.Array, current: Any) -> Any:
        """`vmap` would reset every environment in every step, to select from. Here a batch does so only at an end."""

        def each(ended: jax.Array, key: jax.Array, current: Any) -> Any:
            return jax.lax.cond(ended, lambda: self.env.reset(key), lambda: current)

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

    def _check(self, params: Params | None) -> None:
        if params not in (None, self.default_params):
            raise ThermogymError(f"{params} can't change an episode's length. Pass episode_hours to make_gymnax.")


def _space(space: Any) -> Any:
    try:
        from gymnax.environments import spaces
    except ModuleNotFoundError as error:
        raise ThermogymError("gymnax's spaces need gymnax. Install it with: pip install gymnax") from error
    return (
        spaces.Box(space.low.item(0), space.high.item(0), space.shape) if space.shape else spaces.Discrete(int(space.n))
    )
