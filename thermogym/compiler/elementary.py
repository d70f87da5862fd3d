"""Exponentials and logarithms from arithmetic alone, as a call to the C library takes one number at a time.

Each is within a few units in the last place, for values and results from 1e-307 to 1e308 in size, or from 1e-37
to 1e38 in single precision.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from thermogym.physics.values import Namespace, Value

# log(2) in two parts, the first of which stays exact when multiplied by an exponent.
_LOG_2_LEADING, _LOG_2_REST = 0.693359375, -2.1219444005469057e-4


def _shortened(series: list[float], terms: int, low: float, high: float) -> list[float]:
    """Fewer terms that do as well between these ends, by Chebyshev's economisation."""
    tail = Polynomial([0.0] * terms + series[terms:]).convert([low, high], Chebyshev).truncate(terms)
    return (tail.convert(kind=Polynomial).coef + np.array(series[:terms])).tolist()


class _Format(NamedTuple):
    mantissa_bits: int
    bias: int
    integer: type
    exp_series: list[float]
    log_series: list[float]

    @property
    def whole(self) -> float:
        """In a sum with this, a whole number is the lowest bits."""
        return 2.0**self.mantissa_bits


_EXP_SERIES, _LOG_SERIES = [1 / math.factorial(n) for n in range(1, 17)], [2 / n for n in range(1, 29, 2)]
_FORMATS = {
    8: _Format(52, 1023, np.int64, _shortened(_EXP_SERIES, 11, -0.35, 0.35), _shortened(_LOG_SERIES, 8, 0.0, 0.03)),
    4: _Format(23, 127, np.int32, _shortened(_EXP_SERIES, 6, -0.35, 0.35), _shortened(_LOG_SERIES, 4, 0.0, 0.03)),
}


def exp(xp: Namespace, x: Value) -> Value:
    scale, rest = _exponential(xp, x)
    return scale * (rest + 1.0)


def expm1(xp: Namespace, x: Value) -> Value:
    scale, rest = _exponential(xp, x)
    return xp.where(x > 40.0, scale * (rest + 1.0), scale * rest + (scale - 1.0))


def tanh(xp: Namespace, x: Value) -> Value:
    grown = expm1(xp, xp.minimum(x + x, 40.0))
    return grown / (grown + 2.0)


def log(xp: Namespace, x: Value) -> Value:
    """With x = 2^k·m and m near 1, log(m) is the series of 2·artanh((m − 1) / (m + 1))."""
    form = _FORMATS[x.dtype.itemsize]
    bits, shift = x.view(form.integer), form.mantissa_bits
    whole_bits, root_half_bits = np.array([form.whole, math.sqrt(0.5)], x.dtype).view(form.integer).tolist()
    biased = (bits + ((form.bias << shift) - root_half_bits)) >> shift
    near_1 = (bits - ((biased - form.bias) << shift)).view(x.dtype)
    k = (biased + whole_bits).view(x.dtype) - (form.whole + form.bias)
    ratio = (near_1 - 1.0) / (near_1 + 1.0)
    series = ratio * _polynomial(ratio * ratio, form.log_series)
    found = xp.where(x < math.inf, k * math.log(2) + series, x)
    return xp.where(xp.less_equal(x, 0.0), xp.where(x < 0.0, math.nan, -math.inf), found)


def log1p(xp: Namespace, x: Value) -> Value:
    """What rounding takes from 1 + x is given back at the logarithm's slope."""
    rounded = x + 1.0
    lost = (x - (rounded - 1.0)) / rounded
    return log(xp, rounded) + xp.where(xp.abs(lost) < 1.0, lost, 0.0)


def _exponential(xp: Namespace, x: Value) -> tuple[Value, Value]:
    """2^k and e^r − 1, where x = k·log(2) + r."""
    form = _FORMATS[x.dtype.itemsize]
    limit = float(math.floor(form.bias * math.log(2)))
    x = xp.minimum(xp.maximum(x, -limit), limit + 1)
    shifted = x * (1 / math.log(2)) + (form.whole + form.bias + 4096)
    k = shifted - (form.whole + form.bias + 4096)
    r = x - k * _LOG_2_LEADING - k * _LOG_2_REST
    scale = (shifted.view(form.integer) << form.mantissa_bits).view(x.dtype)
    return scale, r * _polynomial(r, form.exp_series)


def _polynomial(x: Value, coefficients: Sequence[Value]) -> Value:
    """Estrin's scheme, whose products needn't wait for each other. The lowest power is first."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = [low + x * high for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)]
    return _polynomial(x * x, [*pairs, *coefficients[2 * len(pairs) :]])
