"""Regressions that share a hidden on/off input, learnt by expectation-maximisation.

The input follows a semi-Markov chain. A state is on or off, and an age: the steps since the last switch, up to `AGES`.
Errors are Student's t, so that an open door is an outlier and not a stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

AGES, ROUNDS, DEGREES_OF_FREEDOM = 3, 20, 4.0
_STATES = np.arange(2 * AGES)
_ON, _AGE = np.divmod(_STATES, AGES)
_AFTER_STAYING, _AFTER_SWITCHING = _STATES + (_AGE < AGES - 1), np.where(_ON, 0, AGES)
_INPUTS = np.column_stack([_ON, np.where(_AGE > 0, _ON, 1 - _ON)])  # in this step, and in the one before
_RARE, _USUAL_LOG_ODDS, _LOG_ODDS_PRECISION = 1e-4, -2.0, 0.3


@dataclass
class Regression:
    """`effects` on `causes` and on the hidden input. Rows with a NaN are skipped; `rough` ones have their own error.

    Once fitted, `coefficients` has one for each cause, and then the input's in this step and in the one before.
    """

    effects: np.ndarray
    causes: np.ndarray
    rough: np.ndarray

    def __post_init__(self) -> None:
        self.known = np.isfinite(self.effects) & np.isfinite(self.causes).all(axis=1)
        self.coefficients = np.zeros(self.causes.shape[1] + _INPUTS.shape[1])
        self._weights = np.ones((self.known.sum(), len(_STATES)))
        self._variances = np.ones_like(self._weights)

    def refit(self, chances: np.ndarray) -> np.ndarray:
        """Fit to each step's chance of each state, and give each state's log likelihood in each step."""
        found = np.zeros_like(chances)
        if self.known.sum() <= len(self.coefficients):
            return found
        y, x, rough, chances = (each[self.known] for each in (self.effects, self.causes, self.rough, chances))
        weights = chances * self._weights / self._variances
        self.coefficients = np.linalg.lstsq(_gram(x, _INPUTS, weights), _sums(x, _INPUTS, weights * y[:, None]))[0]
        of_causes, of_input = np.split(self.coefficients, [x.shape[1]])
        squares = ((y - x @ of_causes)[:, None] - _INPUTS @ of_input) ** 2
        for rows in (rough, ~rough):
            totals = np.bincount(_ON, (chances * self._weights * squares)[rows].sum(axis=0))
            counts = np.bincount(_ON, chances[rows].sum(axis=0)) + 1e-9
            # Halfway to the pooled variance, or one state would collect whatever is rough.
            variances = np.sqrt(totals / counts * totals.sum() / counts.sum())
            self._variances[rows] = variances[_ON] + 1e-4 * y.var() + 1e-12
        surprise = 1 + squares / self._variances / DEGREES_OF_FREEDOM
        self._weights = (1 + 1 / DEGREES_OF_FREEDOM) / surprise
        found[self.known] = -((DEGREES_OF_FREEDOM + 1) * np.log(surprise) + np.log(self._variances)) / 2
        return found


class Chain(NamedTuple):
    """What is known of the switching: the `cues` that it may follow, where it is `off`, and its shortest spell."""

    cues: np.ndarray
    off: np.ndarray
    least_steps: int


def chance_of_running(regressions: Sequence[Regression], chain: Chain, guess: np.ndarray) -> np.ndarray:
    """For each step, the chance that the input is on. It starts from `guess`, and leaves the regressions fitted."""
    steps, switched = np.arange(len(guess)), np.diff(guess, prepend=guess[0])
    ages = steps - np.maximum.accumulate(steps * switched)
    chances = np.eye(len(_STATES))[guess * AGES + np.minimum(ages, AGES - 1)]
    switches = chances[:-1] * switched[1:, None]
    log_odds, cues = np.zeros((2, chain.cues.shape[1] + AGES)), chain.cues[1:]
    for done in range(ROUNDS):
        log_likelihoods = sum(each.refit(chances) for each in regressions) - 20.0 * np.outer(chain.off, _ON)
        for _ in range(1 if done else 6):
            for on in (0, 1):
                log_odds[on] += _newton_step(log_odds[on], cues, chances[:-1, on == _ON], switches[:, on == _ON])
        hazards = np.hstack([_hazards(each, cues) for each in log_odds]).clip(_RARE, 0.99)
        hazards[:, chain.least_steps > _AGE + 1] = _RARE
        chances, switches = _smooth(log_likelihoods, hazards)
    return chances @ _ON


def _gram(by_step: np.ndarray, by_state: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """XᵀWX for a design with a row for each step and state, whose columns each depend on only one of the two."""
    mixed = by_step.T @ weights @ by_state
    of_steps, of_states = (by_step.T * weights.sum(axis=1)) @ by_step, (by_state.T * weights.sum(axis=0)) @ by_state
    return np.block([[of_steps, mixed], [mixed.T, of_states]])


def _sums(by_step: np.ndarray, by_state: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Xᵀy for such a design."""
    return np.concatenate([by_step.T @ values.sum(axis=1), by_state.T @ values.sum(axis=0)])


def _hazards(log_odds: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """The chance of a switch after each step, at each age."""
    return expit((cues @ log_odds[:-AGES])[:, None] + log_odds[-AGES:] + _USUAL_LOG_ODDS)


def _newton_step(log_odds: np.ndarray, cues: np.ndarray, chances: np.ndarray, switches: np.ndarray) -> np.ndarray:
    hazards, ages = _hazards(log_odds, cues), np.eye(AGES)
    curvature = _gram(cues, ages, chances * hazards * (1 - hazards)) + _LOG_ODDS_PRECISION * np.eye(len(log_odds))
    step = np.linalg.solve(curvature, _sums(cues, ages, switches - chances * hazards) - _LOG_ODDS_PRECISION * log_odds)
    return step / max(1.0, np.abs(step).max())


def _smooth(log_likelihoods: np.ndarray, hazards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The forward-backward algorithm: the chance of each state in each step, and of switching out of it."""
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True)) + 1e-12
    staying, switching = (1 - hazards) * likelihoods[1:, _AFTER_STAYING], hazards * likelihoods[1:, _AFTER_SWITCHING]
    moves = np.zeros((len(hazards), len(_STATES), len(_STATES)))
    moves[:, _STATES, _AFTER_STAYING], moves[:, _STATES, _AFTER_SWITCHING] = staying, switching
    forward = running_products(likelihoods[0], moves)
    backward = running_products(np.ones(len(_STATES)), moves[::-1].mT)[::-1]
    stays = forward[:-1] * staying * backward[1:, _AFTER_STAYING]
    switches = forward[:-1] * switching * backward[1:, _AFTER_SWITCHING]
    chances = forward * backward
    return chances / chances.sum(axis=1, keepdims=True), switches / (stays + switches).sum(axis=1, keepdims=True)


def running_products(first: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """A vector times none, one, two and so on of the matrices, each scaled to sum to 1. Pairing them spares a loop.

    >>> running_products(np.array([1.0, 0.0]), np.array([[[1.0, 1.0], [0.0, 1.0]]] * 3))[:, 0].round(2).tolist()
    [1.0, 0.5, 0.33, 0.25]
    """
    found = np.empty((len(matrices) + 1, len(first)))
    if len(matrices):
        pairs = matrices[:-1:2] @ matrices[1::2]
        found[::2] = running_products(first, pairs / np.einsum("nij->n", pairs)[:, None, None])
        found[1::2] = np.einsum("ni,nij->nj", found[:-1:2], matrices[::2])
    found[0] = first
    return found / found.sum(axis=1, keepdims=True)
