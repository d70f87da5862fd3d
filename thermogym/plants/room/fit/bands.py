"""A fitted room's bands. They lie within its log, so that no controller gains where the model is only a guess."""

import numpy as np
from numpy.typing import ArrayLike

# Assumed: heated rooms are kept cooler than cooled ones.
COMFORT = {("heating",): (20.0, 24.0), ("cooling",): (22.0, 26.0), ("cooling", "heating"): (20.0, 26.0)}
# Not the extremes, which one glitch would set.
LOGGED_SHARE = 0.99
LEAST_IDLE_K, LEAST_OCCUPIED_K = 1.0, 2.0


def logged_bands(temps: ArrayLike, inputs: tuple[str, ...]) -> tuple[list[float], list[float]]:
    """The bands of the occupied and of the empty room: comfort as far as the log reaches, and the log's range.

    >>> logged_bands(np.linspace(10, 23, 1000), ("heating",))
    ([20.0, 22.9], [10.1, 22.9])
    """
    least, median, most = np.nanquantile(np.asarray(temps), [0.5 - LOGGED_SHARE / 2, 0.5, 0.5 + LOGGED_SHARE / 2])
    margin_k = max(LEAST_IDLE_K - (most - least), 0.0) / 2
    least, most = least - margin_k, most + margin_k
    low, high = COMFORT[inputs]
    # Equipment that drove the room past comfort would have little to do at the near end of the log's range.
    if ("heating" in inputs and median > high) or ("cooling" in inputs and median < low):
        low, high = median - (high - low) / 2, median + (high - low) / 2
    low, high = max(min(low, most - LEAST_OCCUPIED_K), least), min(max(high, least + LEAST_OCCUPIED_K), most)
    return np.round([low, high], 1).tolist(), np.round([least, most], 1).tolist()
