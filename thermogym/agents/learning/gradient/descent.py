"""The first stage of `gradient`: follow the slopes of whole episodes, which learns the broad plan in few steps."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from thermogym.agents.learning.gradient.rollout import Matrices, layer_values
from thermogym.agents.learning.gradient.slopes import EPISODES, STEPS_AT_ONCE, Episodes, Slopes
from thermogym.agents.learning.gradient.soap import Soap
from thermogym.seeds import training_block


class Descent:
    """The first layer is learnt on the `features` of its inputs: a matrix, whose last row and column are the bias's."""

    def __init__(self, features: np.ndarray, widths: list[int], settings: Mapping[str, Any], seed: int) -> None:
        self._features, self._settings, rng = features, settings, np.random.default_rng(seed)
        sizes = pairwise([len(features) - 1, *widths[1:]])
        weights = [rng.normal(0, 1 / math.sqrt(inputs), (outputs, inputs)) for inputs, outputs in sizes]
        # Commands start near 0, where every kind of control has a slope.
        weights[-1] *= 0.01
        self._layers = [Soap(np.pad(each, ((0, 0), (0, 1)))) for each in weights]
        self.arrays = [array for layer in self._layers for array in layer.arrays]

    @property
    def matrices(self) -> Matrices:
        first, *later = (layer.matrix.copy() for layer in self._layers)
        return [first @ self._features, *later]

    def update(self, players: Sequence[Slopes], rng: np.random.Generator, left: float) -> int:
        """Learn from a stretch of the task whose turn it is, with this share of the stage left. Returns the steps."""
        settings, updates, matrices = self._settings, int(self._layers[0].count), self.matrices
        turn, index = divmod(updates, len(players))
        rollouts = players[index].rollouts
        if (steps := rollouts.stretch(turn)).start == 0:
            rollouts.start(training_block(rng, EPISODES))
        noise = rng.standard_normal((len(steps), *rollouts.commands.shape), np.float32)
        episodes = players[index].play(matrices, steps, noise * (settings["first_action_noise"] * left))
        rate = settings["first_learning_rate"] * min((updates + 1) / settings["warm_up_updates"], 1) * left
        self.ascend(self._gradients(matrices, episodes), rate)
        return len(steps) * EPISODES

    def ascend(self, gradients: Matrices, rate: float) -> None:
        first, *later = gradients
        for layer, gradient in zip(self._layers, [first @ self._features.T, *later], strict=True):
            layer.ascend(gradient, rate)

    def _gradients(self, matrices: Matrices, episodes: Episodes) -> Matrices:
        """Slopes count in units of the median episode's, and no episode's counts for far more than that."""
        sizes = np.sqrt((episodes.slopes**2).mean(axis=(0, 1))) + 1e-9
        slopes = episodes.slopes / np.maximum(np.median(sizes), sizes / self._settings["largest_over_median"])
        gradients = [np.zeros_like(matrix) for matrix in matrices]
        for begin in range(0, len(slopes), STEPS_AT_ONCE):
            inputs, pull = (_in_columns(each[begin : begin + STEPS_AT_ONCE]) for each in (episodes.inputs, slopes))
            *values, commands = layer_values(matrices, inputs)
            # A command far out of range has no slope left to come back by.
            pull -= self._settings["saturation_weight"] * 2 * (commands - commands.clip(-1, 1))
            add_gradients(gradients, matrices, values, pull)
        return gradients


def add_gradients(gradients: Matrices, matrices: Matrices, values: Sequence[np.ndarray], pull: np.ndarray) -> None:
    """Carry a pull on the commands back through the layers, whose inputs were `values`."""
    for matrix, gradient, given in reversed(list(zip(matrices, gradients, values, strict=True))):
        gradient[:, :-1] += pull @ given.T
        gradient[:, -1] += pull.sum(axis=1)
        if given is not values[0]:
            pull = np.dot(matrix[:, :-1].T.astype(np.float32), pull) * (1 - given * given)


def _in_columns(values: np.ndarray) -> np.ndarray:
    return values.swapaxes(0, 1).reshape(values.shape[1], -1)
