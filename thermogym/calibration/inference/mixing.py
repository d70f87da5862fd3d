"""How well chains have mixed, as Stan's reference manual defines it. Arrays are `[chain, draw, ...]`."""

import numpy as np


def split_r_hat(chains: np.ndarray) -> np.ndarray:
    """Near 1 if the halves of all chains agree."""
    half = chains.shape[1] // 2
    within, overall = _variances(np.concatenate([chains[:, :half], chains[:, -half:]]))
    return np.sqrt(overall / within)


def effective_draws(chains: np.ndarray) -> np.ndarray:
    """How many independent draws would give as good a mean, by Geyer's initial monotone sequence."""
    (count, length), (within, overall) = chains.shape[:2], _variances(chains)
    spectrum = np.fft.rfft(chains - chains.mean(axis=1, keepdims=True), 2 * length, axis=1)
    covariances = np.fft.irfft(abs(spectrum) ** 2, axis=1)[:, : length - length % 2].mean(axis=0) / length
    correlations = 1 - (within - covariances) / overall
    correlations[0] = 1
    pairs = correlations[::2] + correlations[1::2]
    return count * length / (2 * pairs[0] + 2 * np.minimum.accumulate(pairs[1:].clip(min=0)).sum(axis=0) - 1)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    within = chains.var(axis=1, ddof=1).mean(axis=0)
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(axis=0, ddof=1)
