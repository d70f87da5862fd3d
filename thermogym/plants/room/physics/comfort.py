"""How warm air feels. Plain arithmetic, so it takes floats and the arrays of any namespace alike."""

from typing import Any


def discomfort_index(temp: Any, rh_percent: Any) -> Any:
    """Thom's discomfort index in °C: T − 0.55·(1 − 0.01·RH)·(T − 14.5), for T in °C and RH in percent.

    Eq. 1 of Materials 17(9), 2108 (2024). It is meant for warm weather: below 14.5 °C, drier air scores higher.

    >>> round(discomfort_index(30.0, 60.0), 2)
    26.59
    """
    return temp - 0.55 * (1 - 0.01 * rh_percent) * (temp - 14.5)
