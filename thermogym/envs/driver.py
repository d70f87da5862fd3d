"""What the drivers share."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from thermogym.envs import noise
from thermogym.envs.catalog import make_task, resolve
from thermogym.envs.namespace import NUMPY
from thermogym.envs.settings import merged
from thermogym.envs.specs import OBSERVATION_LIMIT
from thermogym.envs.task import Episode, Task
from thermogym.errors import InputError, unknown_name
from thermogym.physics.values import Value

RENDER_MODES = ["rgb_array"]


class Driver:
    """`env_id` and `make_kwargs` build the same environment on any other driver."""

    def __init__(self, env_id: str, keywords: dict[str, Any]) -> None:
        self.env_id, self.make_kwargs = resolve(env_id), keywords
        self.task = make_task(env_id, **keywords)
        self.observation_names, self.action_names = self.task.observation_names, self.task.action_names

    def readings(self, observation: ArrayLike) -> dict[str, Value]:
        """An observation, or a batch of them, by name and in physical units."""
        return self.task.readings(observation)


def observation_space(task: Task) -> spaces.Box:
    return spaces.Box(-OBSERVATION_LIMIT, OBSERVATION_LIMIT, (len(task.observations),), np.float32)


def action_space(task: Task) -> spaces.Space[Any]:
    if task.discrete:
        return spaces.Discrete(task.action_count)
    return spaces.Box(-1.0, 1.0, (len(task.controls),), np.float32)


def checked_render_mode(mode: str | None) -> str | None:
    if mode is not None and mode not in RENDER_MODES:
        raise unknown_name("render_mode", mode, RENDER_MODES)
    return mode


def checked_actions(task: Task, actions: Any, batch: tuple[int, ...]) -> np.ndarray:
    """The actions as floats, with a row for each control, or one row of indices."""
    shape = batch if task.discrete else (*batch, len(task.controls))
    try:
        array = actions if type(actions) is np.ndarray and actions.dtype.kind == "f" else np.asarray(actions, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"An action must be numbers of shape {shape}, not {actions!r:.80}.") from error
    if array.shape != shape:
        each = "a discrete index" if task.discrete else f"a number for each of {', '.join(task.action_names)}"
        raise InputError(f"The action must have shape {shape}, with {each}, not shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"An action must be finite, not {actions!r:.200}.")
    if not task.discrete:
        return array.T
    if ((array < 0) | (array >= task.action_count) | (array != np.floor(array))).any():
        raise InputError(f"A discrete action is a whole number from 0 to {task.action_count - 1}, not {actions!r:.80}.")
    return array[None]


def pinned_draw(task: Task, options: dict[str, Any] | None, count: int) -> np.ndarray | None:
    """The draw for each of `count` environments, if `reset`'s options pin it."""
    draw = merged("options", options or {}, {"draw": None})["draw"]
    if draw is None:
        return None
    draws = task.checked_draw(draw)
    if draws.shape not in ((), (count,)):
        raise InputError(f"Give one draw, or one for each of the {count} environments, not shape {draws.shape}.")
    return np.broadcast_to(draws, count).astype(int)


class Progress(NamedTuple):
    """The episodes under way, and their steps so far. A controller that reads this is an oracle."""

    seeds: np.ndarray
    draws: np.ndarray
    step: int


def begin(task: Task, seeds: np.ndarray, draws: np.ndarray | None) -> tuple[Episode, np.ndarray]:
    """The episodes of these seeds on NumPy, and the draw that each uses."""
    key = noise.episode_key(np, seeds)
    if draws is None:
        draws = task.pick_draw(NUMPY, key)
    return Episode(NUMPY, {name: values[draws] for name, values in task.draws.items()}, key), draws
