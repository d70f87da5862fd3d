"""How people use a plant through the day."""

from collections.abc import Sequence

import numpy as np

from thermogym.data.series import HOUR_S, Series

# Assumed: quiet nights, and peaks at the three meals.
KITCHEN_HOURS = (1, 0, 0, 0, 0, 1, 4, 9, 8, 4, 4, 6, 9, 6, 4, 4, 5, 8, 10, 8, 5, 4, 3, 1)


def events_per_s(per_day: float, hourly_share: Sequence[float] = KITCHEN_HOURS) -> Series:
    """The rate of events that come `per_day` times a day, spread over the 24 hours in these proportions.

    >>> round(float(events_per_s(20).mean(0, 86400)) * 86400, 3)
    20.0
    """
    return Series.regular(np.multiply(hourly_share, per_day / sum(hourly_share) / HOUR_S), repeats=True)
