"""Three ranges of episode seeds that never meet, all far above the small seeds that people type."""

import numpy as np

TEST = range(1_000_000_000, 2_000_000_000)
VALIDATION = range(2_000_000_000, 3_000_000_000)
TRAINING = range(3_000_000_000, 4_000_000_000)
# Only these get the test days of a dated series, so that a user's own random seeds all but never do.
ON_TEST_DAYS = TEST[:1_000_000]
USES = (TRAINING, VALIDATION, ON_TEST_DAYS)
MILLION = np.uint32(1_000_000)
USE_OF_EACH_MILLION = np.array(
    [(first in VALIDATION) + 2 * (first in ON_TEST_DAYS) for first in range(0, 2**32, 10**6)]
)
"""A place in `USES`. A seed outside all three is for training."""
LARGEST_SEED = 999_000_000


def training_block(rng: np.random.Generator, count: int) -> range:
    """`count` consecutive training seeds, from anywhere in their range."""
    first = int(rng.integers(len(TRAINING) - count))
    return TRAINING[first : first + count]
