"""Three ranges of episode seeds that never meet, all far above the small seeds that people type."""

import numpy as np

TEST = range(1_000_000_000, 2_000_000_000)
VALIDATION = range(2_000_000_000, 3_000_000_000)
TRAINING = range(3_000_000_000, 4_000_000_000)
USES = (TRAINING, VALIDATION, TEST)
BILLION = np.uint32(1_000_000_000)
USE_OF_EACH_BILLION = np.array([0, 2, 1, 0, 0])
"""A place in `USES`. A seed outside all three is for training."""
LARGEST_SEED = 999_000_000


def training_block(rng: np.random.Generator, count: int) -> range:
    """`count` consecutive training seeds, from anywhere in their range."""
    first = int(rng.integers(len(TRAINING) - count))
    return TRAINING[first : first + count]
