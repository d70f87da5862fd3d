"""Safety-Gymnasium's interface, whose `step` returns a cost beside the reward."""

from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv, VectorWrapper

from thermogym.errors import InputError


class _WithCost:
    env: Any

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, info["constraint"], terminated, truncated, info


class SafetyEnv(_WithCost, gymnasium.Wrapper[Any, Any, Any, Any]):
    """`as_safety_env` of one environment."""


class SafetyVectorEnv(_WithCost, VectorWrapper):
    """`as_safety_env` of a batch."""


def as_safety_env(env: Any) -> SafetyEnv | SafetyVectorEnv:
    """Wrap an environment or a batch, so that `step` returns `observation, reward, cost, terminated, truncated, info`.

    That cost is `info["constraint"]`, and not money. Make the environment with `violation_weight=0` if the reward is
    not to count the bands as well.
    """
    if not isinstance(env, gymnasium.Env | VectorEnv):
        raise InputError(f"as_safety_env wraps what gymnasium.make or make_vec returns, not a {type(env).__name__}.")
    return SafetyVectorEnv(env) if isinstance(env, VectorEnv) else SafetyEnv(env)
