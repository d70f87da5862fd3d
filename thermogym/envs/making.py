"""The drivers that Gymnasium's `make` and `make_vec` don't reach. Each imports its library only when called."""

from functools import partial
from typing import TYPE_CHECKING, Any

from thermogym.errors import needing

if TYPE_CHECKING:
    from thermogym.envs.functional import FunctionalEnv
    from thermogym.envs.gymnax_style import GymnaxEnv
    from thermogym.envs.sb3 import NativeVecEnv


def make_jax(env_id: str, **keywords: Any) -> "FunctionalEnv":
    """Pure `reset` and `step` on JAX. It takes `switch_mode`, `switch_width` and the environment's keywords."""
    from thermogym.envs.functional import FunctionalEnv

    return FunctionalEnv(env_id, **keywords)


def make_gymnax(env_id: str, single_done: bool = False, **keywords: Any) -> "GymnaxEnv":
    """`make_jax` behind gymnax's interface, whose `step` takes a key and starts the next episode by itself.

    With `single_done`, `step` returns `done` in place of `terminated` and `truncated`, as gymnax 0.x did.
    """
    from thermogym.envs.gymnax_style import GymnaxEnv

    return GymnaxEnv(partial(make_jax, env_id, **keywords), single_done)


def make_sb3(
    env_id: str, num_envs: int = 1, seed: int | None = None, stagger: bool = False, **keywords: Any
) -> "NativeVecEnv":
    """A native Stable-Baselines3 `VecEnv`. With `stagger`, each episode starts at a random time of day.

    With `constraint=True`, every step's infos have its `constraint`.
    """
    with needing("make_sb3", "stable-baselines3"):
        from thermogym.envs.sb3 import NativeVecEnv

    staggered: dict[str, Any] = {"start_hour": "random"} if stagger else {}
    venv = NativeVecEnv(env_id, num_envs, **staggered, **keywords)
    if seed is not None:
        venv.seed(seed)
    return venv
