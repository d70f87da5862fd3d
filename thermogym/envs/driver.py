"""What the drivers share."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from thermogym.envs.options import UNPINNED
from thermogym.errors import InputError, unknown_name
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value
from thermogym.plant import find_plant
from thermogym.tasks import make_task
from thermogym.tasks.episode import Episode
from thermogym.tasks.research.parameters import Parameter
from thermogym.tasks.sensors import OBSERVATION_LIMIT
from thermogym.tasks.task import Task

RENDER_MODES = ["rgb_array"]


class Driver:
    """`env_id` and `make_kwargs` build the same environment on any other driver."""

    def __init__(self, env_id: str, keywords: dict[str, Any]) -> None:
        self.env_id, self.make_kwargs = find_plant(env_id).env_id, keywords
        self.task = make_task(env_id, **keywords)
        self.observation_names, self.action_names = self.task.observation_names, self.task.action_names

    def readings(self, observation: ArrayLike) -> dict[str, Value]:
        """An observation, or a batch of them, by name and in physical units."""
        return self.task.readings(observation)

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The physical parameters, which `params` and `param_scale` can change."""
        return dict(self.task.parameters.described)


def keywords_of(task: Task) -> dict[str, Any]:
    """The keywords that build this task again on any driver."""
    return {"model": task.model, **vars(task.settings)}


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
    """The actions as floats, with a column for each control, or one column of indices."""
    shape = batch if task.discrete else (*batch, len(task.controls))
    try:
        array = actions if type(actions) is np.ndarray and actions.dtype.kind == "f" else np.asarray(actions, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"An action must be numbers of shape {shape}, not {actions!r:.80}.") from error
    if array.shape != shape:
        each = "a discrete index" if task.discrete else f"a number for each of {', '.join(task.action_names)}"
        raise InputError(f"The action must have shape {shape}, with {each}, not shape {array.shape}.")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"An action must be finite, not {actions!r:.200}.")
    if not task.discrete:
        return array
    if ((array < 0) | (array >= task.action_count) | (array != np.floor(array))).any():
        raise InputError(f"A discrete action is a whole number from 0 to {task.action_count - 1}, not {actions!r:.80}.")
    return array[..., None]


def chosen_seed(task: Task, seed: Any) -> int:
    """One over 32 bits, such as Minari makes up, is hashed, and that must not take it to the test days."""
    short = noise.checked_seed(seed)
    return short if short == seed else int(task.clock.seed_like(np.uint32(short)))


class Progress(NamedTuple):
    """The episodes under way, and their steps so far. A controller that reads this is an oracle.

    `task` has the start that `reset`'s options asked for. `set_state(beginning)` plays them again, unless their noise
    has been changed, when that is None.
    """

    seeds: np.ndarray
    draws: np.ndarray
    step: int
    task: Task
    episode: Episode
    beginning: Any


def keys_and_draws(task: Task, seeds: np.ndarray, pinned: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The noise key of each seed's episode, and the draw that it uses."""
    keys = noise.episode_key(np, seeds)
    draws = task.pick_draw(NUMPY, keys)
    return keys, draws if pinned is None else np.where(pinned == UNPINNED, draws, pinned)


def begin(task: Task, seeds: np.ndarray, pinned: np.ndarray | None) -> tuple[Episode, np.ndarray]:
    """The episodes of these seeds on NumPy, and the draw that each uses."""
    key, draws = keys_and_draws(task, seeds, pinned)
    rows = task.parameters.rows(key, draws, task.parameters.changes)
    return Episode(NUMPY, dict(zip(task.draws, rows, strict=True)), key), draws
