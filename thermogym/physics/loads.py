"""Heat that nobody logged: a daily pattern and a random part."""

import math

from thermogym.physics.values import Namespace, Value, Values

HARMONICS = 4
DAILY_TERMS = tuple(f"daily_{wave}{order}_w" for order in range(1, HARMONICS + 1) for wave in ("cos", "sin"))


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


def wander(xp: Namespace, load_w: Value, sd_w: Value, memory_s: Value, shock: Value, step_s: Value) -> Value:
    """One exact step of an Ornstein–Uhlenbeck load, driven by a standard normal `shock`."""
    kept = xp.exp(-step_s / memory_s)
    return kept * load_w + sd_w * xp.sqrt(1 - kept * kept) * shock
