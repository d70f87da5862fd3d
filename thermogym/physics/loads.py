"""Heat that nobody logged: a daily pattern and a random part."""

import math

from thermogym.physics.values import Namespace, Value, Values

HARMONICS = 4
DAILY_TERMS = tuple(f"daily_{wave}{order}_w" for order in range(1, HARMONICS + 1) for wave in ("cos", "sin"))
WEEKEND_TERMS = ("weekend_w", *(term.replace("daily", "weekend") for term in DAILY_TERMS[:4]))
WEEKEND_SHARE = 2 / 7


def daily_waves(xp: Namespace, disturbance: Values) -> dict[str, Value]:
    """Each of `DAILY_TERMS`' waves at the disturbance's `hour` of the local day, unless it brings them ready made."""
    if DAILY_TERMS[0] in disturbance:
        return {term: disturbance[term] for term in DAILY_TERMS}
    angle = disturbance["hour"] * (2 * math.pi / 24)
    cos, sin = xp.cos(angle), xp.sin(angle)
    waves = [cos, sin, cos * cos - sin * sin, 2 * sin * cos]
    while len(waves) < len(DAILY_TERMS):
        waves += [waves[-2] * cos - waves[-1] * sin, waves[-1] * cos + waves[-2] * sin]
    return dict(zip(DAILY_TERMS, waves, strict=True))


def patterned_w(xp: Namespace, params: Values, name: str, around: Values) -> Value:
    """A load's mean at the `hour`, and on a `weekend` or not if that is given. A term that a model lacks is zero."""
    waves = daily_waves(xp, around)
    if "weekend" in around:
        shapes = (1.0, *waves.values())
        waves |= {
            term: (around["weekend"] - WEEKEND_SHARE) * shape
            for term, shape in zip(WEEKEND_TERMS, shapes, strict=False)
        }
    sizes = ((f"{name}_{term}", wave) for term, wave in waves.items())
    return sum((params[size] * wave for size, wave in sizes if size in params), params[f"{name}_load_w"])


def roughened(xp: Namespace, params: Values, name: str, shock: Value, hour: Value) -> Value:
    """A standard normal shock with the tails that a load has on each side, and its size at this hour. Its mean stays 0.

    Each side is Tukey's h distribution, which has tails like Student's t but needs only `exp`.
    """
    if f"{name}_warm_tail" not in params:
        return shock
    warm, cold, angle = params[f"{name}_warm_tail"], params[f"{name}_cold_tail"], hour * (2 * math.pi / 24)
    # A side's mean grows as 1 / (1 − h), so these factors balance the two.
    factor, tail = xp.where(shock > 0, 1 - warm, 1 - cold), xp.where(shock > 0, warm, cold)
    busy = params[f"{name}_busy_cos"] * xp.cos(angle) + params[f"{name}_busy_sin"] * xp.sin(angle)
    return shock * factor / (1 - (warm + cold) / 2) * xp.exp(tail * shock * shock / 2 + busy)


def wander(xp: Namespace, load_w: Value, sd_w: Value, memory_s: Value, shock: Value, step_s: Value) -> Value:
    """One exact step of an Ornstein–Uhlenbeck load, driven by a standard normal `shock`."""
    kept = xp.exp(-step_s / memory_s)
    return kept * load_w + sd_w * xp.sqrt(1 - kept * kept) * shock
