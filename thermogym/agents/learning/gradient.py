"""A small network, trained by differentiating episodes on the posterior's draws."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.agents.learning.checkpoint import Arrays
from thermogym.agents.learning.features import Features
from thermogym.agents.learning.gradient_rollout import Episodes, Position, Rollouts, boundaries
from thermogym.agents.learning.gradient_soap import scale_by_soap
from thermogym.agents.network import Layers, context_scale, interface
from thermogym.data.series import DAY_S
from thermogym.errors import InputError
from thermogym.seeds import training_block
from thermogym.tasks.task import Task

STEPS = 8_000_000
# Its work lies in the plant's steps, so with `decision_s` it takes fewer of the environment's.
COUNTS_PLANT_STEPS = True
ACTIONS = ("continuous", "discrete", "setpoint")
ACTIVATION = "tanh"
LIBRARIES = ("jax", "optax")
SETTINGS: dict[str, Any] = {
    "hidden_units": [32, 32],
    "steps_per_update": 14_000,
    "first_learning_rate": 0.02,
    "warm_up_updates": 10,
    "first_action_noise": 0.2,
    # At the reward's own weight, the best policy trades some comfort for cost, and a saving counts at equal comfort.
    "violation_weight_factor": 2.25,
    "largest_episode_over_median": 4.0,
    "saturation_weight": 0.1,
}
_LANES, _MOST_EPISODES, _MOST_GROUPS = 8, 128, 6

Matrices = list[jax.Array]
"""Each layer's weights, with its biases as the last row."""


class _Player:
    """Plays a task's share of the updates.

    A long episode would leave few updates, so it is cut into stretches, one to an update. Groups of episodes then take
    turns, each at another age, so that neither a few draws nor the first days fill many updates in a row.
    """

    def __init__(self, task: Task, lead: Task, policy: Callable[[Matrices, jax.Array], jax.Array], seed: int) -> None:
        rollouts = Rollouts(task, SETTINGS["violation_weight_factor"])
        budget, day_steps = SETTINGS["steps_per_update"] // task.repeats, task.clock.whole_steps(DAY_S)
        self._stretches = math.ceil(task.episode_steps / max(budget // _LANES, math.ceil(day_steps / task.repeats)))
        factor, offset = context_scale(task, interface(lead))
        self.task, self.steps = task, task.episode_steps // self._stretches
        self.count = min(max(round(budget / self.steps / _LANES), 1) * _LANES, _MOST_EPISODES)

        def play_on(matrices: Matrices, first: Position, noise: jax.Array) -> tuple[Episodes, Position]:
            episodes, last = rollouts.play(lambda seen: policy(matrices, seen * factor + offset), first, noise)
            return episodes._replace(observations=episodes.observations * factor + offset), last

        self._start, self._play_on = jax.jit(rollouts.start), jax.jit(play_on)
        self._play_whole = jax.jit(lambda matrices, seeds, noise: play_on(matrices, rollouts.start(seeds), noise)[0])
        rng, groups = np.random.default_rng([seed, 0, 1]), min(self._stretches, _MOST_GROUPS)
        self.positions = [self._start(self._seeds(rng)) for _ in range(groups if groups > 1 else 0)]

    def play(self, matrices: Matrices, turn: int, rng: np.random.Generator, noise_sd: float) -> Episodes:
        seeds = self._seeds(rng)
        noise = rng.standard_normal((self.steps, self.count, len(self.task.controls)), np.float32) * noise_sd
        if not self.positions:
            return self._play_whole(matrices, seeds, noise)
        visit, group = divmod(turn, len(self.positions))
        age = (visit + group * self._stretches // len(self.positions)) % self._stretches
        first = self.positions[group] if age else self._start(seeds)
        episodes, self.positions[group] = self._play_on(matrices, first, noise)
        return episodes

    def _seeds(self, rng: np.random.Generator) -> np.ndarray:
        return np.array(training_block(rng, self.count), np.uint32)


class Learner:
    """The tasks take turns. Each update's episodes and noise follow from the seed and the update's number."""

    def __init__(self, tasks: Sequence[Task], steps: int, seed: int) -> None:
        self._tasks, self._steps, self._seed, self._features = tasks, steps, seed, Features(tasks[0])
        self._players = [_Player(task, tasks[0], self._commands, seed) for task in tasks]
        self._optimiser, self._improve = scale_by_soap(), jax.jit(self._improved)
        widths = [len(self._features.biases), *SETTINGS["hidden_units"], len(tasks[0].controls)]
        matrices = _first_matrices(np.random.default_rng(seed), widths)
        self._learned = (matrices, self._optimiser.init(matrices))
        self._updates = self._done = 0

    def update(self) -> int:
        (turn, index), left = divmod(self._updates, len(self._players)), 1 - self._done / self._steps
        player, rng = self._players[index], np.random.default_rng([self._seed, self._updates + 1])
        try:
            episodes = player.play(self._learned[0], turn, rng, SETTINGS["first_action_noise"] * left)
        except (TypeError, ValueError) as error:
            if player.task.settings.reward_fn is None:
                raise
            raise InputError(
                f"gradient differentiates reward_fn, which failed on JAX's arrays ({type(error).__name__}). "
                "Write it with arithmetic and jax.numpy, or choose another algorithm."
            ) from error
        self._updates += 1
        rate = SETTINGS["first_learning_rate"] * min(self._updates / SETTINGS["warm_up_updates"], 1) * left
        self._learned = jax.block_until_ready(self._improve(*self._learned, episodes, np.float32(rate)))
        self._done += player.count * player.steps
        return self._done

    def policy(self) -> Layers:
        *hidden, last = [np.array(matrix) for matrix in self._learned[0]]
        if self._tasks[0].discrete:
            last = as_choices(self._tasks[0], last)
        return self._features.folded_into([(matrix[:-1], matrix[-1]) for matrix in (*hidden, last)])

    def state(self) -> Arrays:
        arrays = {f"learned_{index}": np.array(leaf) for index, leaf in enumerate(jax.tree.leaves(self._carried))}
        return arrays | {"updates": np.array(self._updates), "done": np.array(self._done)}

    def restore(self, state: Arrays) -> None:
        stored = [jnp.asarray(state[name]) for name in state if name.startswith("learned_")]
        self._learned, positions = jax.tree.unflatten(jax.tree.structure(self._carried), stored)
        for player, each in zip(self._players, positions, strict=True):
            player.positions = each
        self._updates, self._done = int(state["updates"]), int(state["done"])

    @property
    def _carried(self) -> Any:
        return self._learned, [player.positions for player in self._players]

    def _commands(self, matrices: Matrices, observations: jax.Array) -> jax.Array:
        layers: Any = [(matrix[:-1], matrix[-1]) for matrix in matrices]
        *hidden, (weights, biases) = self._features.folded_into(layers)
        for hidden_weights, hidden_biases in hidden:
            observations = jnp.tanh(observations @ hidden_weights + hidden_biases)
        return observations @ weights + biases

    def _improved(self, matrices: Matrices, optimiser: Any, episodes: Episodes, rate: jax.Array) -> Any:
        observations = episodes.observations.reshape(-1, episodes.observations.shape[-1])
        slopes = _evened(episodes.slopes).reshape(len(observations), -1)

        def loss(matrices: Matrices) -> jax.Array:
            commands = self._commands(matrices, observations)
            # A command far out of range has no slope left to come back by.
            saturation = jnp.maximum(abs(commands) - 1, 0) ** 2
            return (SETTINGS["saturation_weight"] * saturation - slopes * commands).sum(axis=1).mean()

        moves, optimiser = self._optimiser.update(jax.grad(loss)(matrices), optimiser)
        return jax.tree.map(lambda matrix, move: matrix - rate * move, matrices, moves), optimiser


def as_choices(task: Task, matrix: np.ndarray) -> np.ndarray:
    """A last layer whose largest output is the discrete action that these commands round to.

    A level scores the command's margin over each boundary below it, and an action the sum of its levels' scores.
    """
    choices = np.unravel_index(np.arange(task.action_count), [len(control.levels) for control in task.controls])
    scores = matrix @ np.stack(choices).astype(np.float32)
    for control, choice in zip(task.controls, choices, strict=True):
        scores[-1] -= np.append(0.0, np.cumsum(boundaries(control)))[choice]
    return scores


def _first_matrices(rng: np.random.Generator, widths: list[int]) -> Matrices:
    """Commands start near 0, where every kind of control has a slope."""
    weights = [rng.normal(0, 1 / math.sqrt(inputs), (inputs, outputs)) for inputs, outputs in pairwise(widths)]
    weights[-1] *= 0.01
    return [jnp.asarray(np.pad(each, ((0, 1), (0, 0))), jnp.float32) for each in weights]


def _evened(slopes: jax.Array) -> jax.Array:
    """In units of the median episode's, and with no episode's far above that."""
    sizes = jnp.sqrt((slopes**2).mean(axis=(0, 2))) + 1e-9
    return slopes / jnp.maximum(jnp.median(sizes), sizes / SETTINGS["largest_episode_over_median"])[:, None]
