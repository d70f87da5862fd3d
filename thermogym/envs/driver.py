"""What the drivers share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from thermogym.errors import InputError, unknown_name
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value
from thermogym.plant import find_plant
from thermogym.tasks import make_task
from thermogym.tasks.episode import Episode
from thermogym.tasks.keywords import merged
from thermogym.tasks.sensors import OBSERVATION_LIMIT
from thermogym.tasks.task import Task

RENDER_MODES = ["rgb_array"]
UNPINNED = -1


class Driver:
    """`env_id` and `make_kwargs` build the same environment on any other driver."""

    def __init__(self, env_id: str, keywords: dict[str, Any]) -> None:
        self.env_id, self.make_kwargs = find_plant(env_id).env_id, keywords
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
    """The actions as floats, with a column for each control, or one column of indices."""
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
        return array
    if ((array < 0) | (array >= task.action_count) | (array != np.floor(array))).any():
        raise InputError(f"A discrete action is a whole number from 0 to {task.action_count - 1}, not {actions!r:.80}.")
    return array[..., None]


def episode_seeds(task: Task, given: Sequence[Any], earlier: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Each environment's seed. None goes on from its `earlier` episode, or else starts at random."""
    if earlier is None:
        seeds = task.clock.seed_like(rng.integers(2**32, size=len(given), dtype=np.uint32))
    else:
        seeds = task.clock.seed_like(noise.next_seed(earlier), earlier)
    for index, seed in enumerate(given):
        if seed is not None:
            seeds[index] = chosen_seed(task, seed)
    return seeds


def chosen_seed(task: Task, seed: Any) -> int:
    """One over 32 bits, such as Minari makes up, is hashed, and that must not take it to the test days."""
    short = noise.checked_seed(seed)
    return short if short == seed else int(task.clock.seed_like(np.uint32(short)))


def pinned_draw(task: Task, options: dict[str, Any] | None, count: int) -> np.ndarray | None:
    """The draw for each of `count` environments, if `reset`'s options pin any. The others get `UNPINNED`."""
    if not options:
        return None
    # Minari's DataCollector passes its own option on.
    ours = {name: value for name, value in options.items() if name != "minari_autoseed"}
    if (draw := merged("options", ours, {"draw": None})["draw"]) is None:
        return None
    if isinstance(draw, list | tuple):
        pinned = [each is not None for each in draw]
        draws = np.full(len(draw), UNPINNED)
        if any(pinned):
            chosen = task.checked_draw([each for each in draw if each is not None])
            if chosen.ndim > 1:
                raise InputError(f"An environment has one draw, not {draw!r:.60}.")
            draws[pinned] = chosen
    else:
        draws = task.checked_draw(draw)
    if draws.shape not in ((), (count,)):
        raise InputError(f"Give one draw, or one for each of the {count} environments, not shape {draws.shape}.")
    return np.broadcast_to(draws, count).astype(int)


class Progress(NamedTuple):
    """The episodes under way, and their steps so far. A controller that reads this is an oracle."""

    seeds: np.ndarray
    draws: np.ndarray
    step: int


def keys_and_draws(task: Task, seeds: np.ndarray, pinned: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The noise key of each seed's episode, and the draw that it uses."""
    keys = noise.episode_key(np, seeds)
    draws = task.pick_draw(NUMPY, keys)
    return keys, draws if pinned is None else np.where(pinned == UNPINNED, draws, pinned)


def begin(task: Task, seeds: np.ndarray, pinned: np.ndarray | None) -> tuple[Episode, np.ndarray]:
    """The episodes of these seeds on NumPy, and the draw that each uses."""
    key, draws = keys_and_draws(task, seeds, pinned)
    return Episode(NUMPY, {name: values[draws] for name, values in task.draws.items()}, key), draws
