"""From a measured log to a calibrated Gymnasium environment and a controller comparison."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from thermogym.envs import ENVIRONMENTS
from thermogym.errors import ThermogymError

if TYPE_CHECKING:
    from thermogym.envs.functional import FunctionalEnv
    from thermogym.envs.gymnax_style import GymnaxEnv
    from thermogym.envs.sb3 import NativeVecEnv

__version__ = "0.2.0"

_SUBPACKAGES = ("agents", "bench", "data", "model_zoo", "physics", "report")
# Public names, and the module that each is imported from on first use.
_EXPORTS = {
    "Series": "thermogym.data.series",
    "read_series": "thermogym.data.series_files",
    "read_weather": "thermogym.data.outdoors.files",
    "ReadOptions": "thermogym.data.options",
    "read_log": "thermogym.data.logs.log",
    "fit": "thermogym.calibration.fitting",
    "predict": "thermogym.calibration.prediction",
    "MinariSteps": "thermogym.envs.minari_steps",
    "load_model": "thermogym.model",
}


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
    """A native Stable-Baselines3 `VecEnv`. With `stagger`, each episode starts at a random time of day."""
    try:
        from thermogym.envs.sb3 import NativeVecEnv
    except ModuleNotFoundError as error:
        raise ThermogymError(f"make_sb3 needs {error.name}. Install it with: pip install stable-baselines3") from error

    venv = NativeVecEnv(env_id, num_envs, **({"start_hour": "random"} if stagger else {}), **keywords)
    if seed is not None:
        venv.seed(seed)
    return venv


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"thermogym.{name}")
    if name in _EXPORTS:
        return getattr(import_module(_EXPORTS[name]), name)
    raise AttributeError(f"module 'thermogym' has no attribute {name!r}")


for _env_id in ENVIRONMENTS:
    gymnasium.register(
        _env_id,
        entry_point="thermogym.envs.single:SingleEnv",
        vector_entry_point="thermogym.envs.vector:NativeVectorEnv",
        kwargs={"env_id": _env_id},
    )
