"""The second stage of `gradient`: an evolution strategy, which measures the slope that switches and lags hide.

Twins play the same episode with opposite variations of the network, and the difference in their returns says which way
is up. A variation is of rank one in each layer, so it costs little more than the network itself.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from thermogym.agents.learning.gradient.rollout import Matrices, Rollouts, layer_values
from thermogym.seeds import TRAINING, training_block

COMPARED_STRETCHES, UPDATES_TO_CHECK = 4, 20


def checked_seeds(count: int) -> range:
    return TRAINING[-count:]


class Evolution:
    """Each task's `caution` rises and falls to keep within `allowed`, which is [task, violation, checked seed]."""

    def __init__(
        self, players: Sequence[Rollouts], allowed: np.ndarray, matrices: Matrices, settings: Mapping[str, Any]
    ) -> None:
        self._players, self._allowed, self._settings = players, allowed, settings
        self.matrices, self._moves = matrices, [np.zeros_like(each) for each in matrices]
        # The second moments of each layer's inputs, in each task.
        self._moments = [np.tile(np.eye(each.shape[1]), (len(players), 1, 1)) for each in matrices]
        self.caution, self._updates = np.full(allowed.shape[:2], settings["first_caution"]), np.array(0)
        self.arrays = [*self.matrices, *self._moves, *self._moments, self.caution, self._updates]
        self.arrays += [array for player in players for array in player.arrays]

    def update(self, rng: np.random.Generator, spread: float, rate: float, decay: float = 0.0) -> int:
        """Learn from a stretch of the task whose turn it is, and return the steps.

        A variation moves each unit's sum of inputs by about `spread`, and the update by about `rate`. The weights then
        shrink by `rate` times `decay`, so that saturated units come back within a variation's reach.
        """
        settings, (turn, index) = self._settings, divmod(int(self._updates), len(self._players))
        rollouts, pairs = self._players[index], self._players[index].count // 2
        if turn % (rollouts.stretches * max(UPDATES_TO_CHECK // rollouts.stretches, 4)) == 0 and turn:
            self._follow_violations(index)
        if (steps := rollouts.stretch(turn)).start == 0:
            rollouts.start(training_block(rng, pairs))
        else:
            rollouts.memory[len(rollouts.memory) // 2 :] = rollouts.memory[: len(rollouts.memory) // 2]
            rollouts.inputs[:, pairs:] = rollouts.inputs[:, :pairs]
        rows = [self._whitening(each[index]) @ rng.standard_normal((each.shape[1], pairs)) for each in self._moments]
        columns = [rng.integers(2, size=(len(each), pairs)) * 2.0 - 1 for each in self.matrices]
        twins = [[[row, row], [spread * column, -spread * column]] for row, column in zip(rows, columns, strict=True)]
        rollouts.use(self.matrices, np.block([line for layer in twins for line in layer]))

        for moments, values in zip(self._moments, layer_values(self.matrices, rollouts.play(steps)), strict=False):
            values = np.vstack([values, np.ones_like(values[0])])
            moments[index] += max(0.1, 1 / (turn + 1)) * (values @ values.T / values.shape[1] - moments[index])
        gains = np.subtract(*self._scores(rollouts.totals(), index).reshape(2, -1))
        most = settings["largest_over_median"] * np.median(abs(gains[gains != 0])) if gains.any() else 0.0
        gains = gains.clip(-most, most)
        gains /= np.linalg.norm(gains) or 1.0
        for matrix, move, row, column in zip(self.matrices, self._moves, rows, columns, strict=True):
            move += (1 - settings["momentum"]) * ((column * gains) @ row.T - move)
            matrix += rate * (move - decay * matrix)

        self._updates += 1
        return len(steps) * rollouts.count

    def take_if_better(self, rival: Matrices, rng: np.random.Generator) -> bool:
        """Go on from another network, if that does better on the same episodes of the tasks."""
        lead = 0.0
        for index, rollouts in enumerate(self._players):
            seeds = training_block(rng, rollouts.count)
            for sign, matrices in ((1, rival), (-1, self.matrices)):
                rollouts.start(seeds)
                rollouts.use(matrices)
                for number in range(min(rollouts.stretches, COMPARED_STRETCHES)):
                    rollouts.play(rollouts.stretch(number))
                lead += sign * self._scores(rollouts.totals(), index).mean()
        self._updates.fill(0)
        if lead > 0:
            for matrix, move, better in zip(self.matrices, self._moves, rival, strict=True):
                matrix[:], move[:] = better, 0.0
            self.caution.fill(self._settings["first_caution"])
        return lead > 0

    def _follow_violations(self, index: int) -> None:
        """The varied networks violate more than the network itself does, so that plays episodes of its own."""
        rollouts, settings = self._players[index], self._settings
        rollouts.start(checked_seeds(rollouts.count))
        rollouts.use(self.matrices)
        rollouts.play(range(rollouts.task.episode_steps))
        ours, theirs = rollouts.totals()[1:], self._allowed[index]
        margin = settings["margin_standard_errors"] * (ours - theirs).std(axis=1) / np.sqrt(rollouts.count)
        ratios = ((ours.mean(axis=1) + margin) / (theirs.mean(axis=1) + 1e-12)).clip(0.5, 2)
        self.caution[index] = np.clip(
            self.caution[index] * ratios ** settings["caution_rate"], 1, settings["most_caution"]
        )

    def _scores(self, totals: np.ndarray, index: int) -> np.ndarray:
        return totals[0] - (self.caution[index] - 1) @ totals[1:]

    def _whitening(self, moments: np.ndarray) -> np.ndarray:
        """Inputs that move together are varied once, and those that never move are left alone."""
        sizes, axes = np.linalg.eigh(moments)
        sizes = np.maximum(sizes, 0.0)
        gains = np.sqrt(sizes) / (sizes + self._settings["damping"])
        return axes * (gains / np.sqrt(gains**2 @ sizes)) @ axes.T
