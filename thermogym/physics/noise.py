"""Counter-based noise: each number is a hash of the episode's seed, a stream's name and a counter, and nothing else."""

import operator
import zlib
from functools import cache
from statistics import NormalDist

import numpy as np

from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value

NORMAL_BITS = 14


def stream_number(name: str) -> int:
    return zlib.crc32(name.encode())


def mix(xp: Namespace, bits: Value) -> Value:
    """A permutation of the 32-bit integers, with the constants of Chris Wellons's public-domain `lowbias32`."""
    bits = xp.multiply(bits ^ (bits >> 16), np.uint32(0x7FEB352D))
    bits = xp.multiply(bits ^ (bits >> 15), np.uint32(0x846CA68B))
    return bits ^ (bits >> 16)


def episode_key(xp: Namespace, seed: Value) -> Value:
    return mix(xp, xp.add(seed, np.uint32(0x9E3779B9)))


def seed_of(xp: Namespace, key: Value) -> Value:
    """The inverse of `episode_key`.

    >>> int(seed_of(np, episode_key(np, np.uint32(12345))))
    12345
    """
    bits = xp.multiply(key ^ (key >> 16), np.uint32(pow(0x846CA68B, -1, 2**32)))
    bits = xp.multiply(bits ^ (bits >> 15) ^ (bits >> 30), np.uint32(pow(0x7FEB352D, -1, 2**32)))
    return xp.subtract(bits ^ (bits >> 16), np.uint32(0x9E3779B9))


def random_bits(xp: Namespace, key: Value, stream: float, counter: Value) -> Value:
    """Use the high bits, which are the best mixed. Key and counter are hashed already, so half a `mix` joins them."""
    bits = key ^ mix(xp, xp.add(xp.asarray(counter).astype(np.uint32), np.uint32(stream)))
    bits = xp.multiply(bits, np.uint32(0x7FEB352D))
    bits ^= bits >> 15
    return xp.multiply(bits, np.uint32(0x846CA68B))


def next_seed(seed: np.ndarray) -> np.ndarray:
    """The seed of the episode that follows when `reset` is given none."""
    return random_bits(np, episode_key(np, seed), stream_number("next episode"), 0)


def checked_seed(seed: int) -> int:
    """The seed as 32 bits. Larger ones are hashed."""
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"A seed must be a whole number, 0 or more, not {seed!r}.")
    seed = operator.index(seed)
    return seed if seed < 2**32 else int(np.random.SeedSequence(seed).generate_state(1)[0])


@cache
def normal_quantiles() -> np.ndarray:
    """Equally likely values of a standard normal, out to ±4. A table is quick, and the same in every driver."""
    count, quantile = 2**NORMAL_BITS, NormalDist().inv_cdf
    lower = np.array([quantile((index + 0.5) / count) for index in range(count // 2)])
    return np.concatenate([lower, -lower[::-1]]) / np.sqrt(np.mean(lower**2))
