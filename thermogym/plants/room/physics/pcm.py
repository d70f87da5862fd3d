"""Melting and freezing by the enthalpy method.

A node's state is its enthalpy over its sensible capacity, in °C: temp + `latent_k` · melt fraction. Temperature and
melt fraction both follow from that, so no step can skip over the latent heat.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, Value, Values

Shape = tuple[tuple[float, float], ...]
"""The knots of a melting curve: the distance from the melting point as a share of the range, and the melt fraction."""

RAMP: Shape = ((-0.5, 0.0), (0.5, 1.0))
_LEAST_WIDTH_K, _WINDOW_K, _MOST_STRETCH = 1e-6, 0.5, 1000.0


@dataclass(frozen=True)
class Melting:
    """One curve for melting and freezing, straight between its knots. A range of 0 is a pure substance."""

    xp: Namespace
    melt_temp: Value
    range_k: Value
    shape: Shape = RAMP

    def fraction(self, enthalpy_temp: Value, latent_k: Value = 0.0) -> Value:
        """The melt fraction at an enthalpy or, with no `latent_k`, at a temperature.

        >>> import numpy as np
        >>> round(float(Melting(np, 24.0, 2.0).fraction(24.0 + 20.0 * 0.5, 20.0)), 3)
        0.5
        """
        fraction: Value = 0.0
        for (place, melted), (next_place, next_melted) in pairwise(self.shape):
            begins = self.melt_temp + self.range_k * place + latent_k * melted
            width_k = self.range_k * (next_place - place) + latent_k * (next_melted - melted) + _LEAST_WIDTH_K
            fraction = fraction + (next_melted - melted) * self.xp.clip((enthalpy_temp - begins) / width_k, 0.0, 1.0)
        return fraction

    def stretch(self, enthalpy_temp: Value, latent_k: Value) -> Value:
        """The apparent heat capacity over the sensible. It is taken across a small window, so it has no jumps."""
        above, below = (self.fraction(enthalpy_temp + side * _WINDOW_K / 2, latent_k) for side in (1, -1))
        return 1 / self.xp.maximum(1 - (above - below) * (latent_k / _WINDOW_K), 1 / _MOST_STRETCH)


def advance_melting(
    melting: Melting,
    capacity_j_per_k: Values,
    latent_j: Values,
    links: Sequence[Link],
    ties: Sequence[Tie],
    heat_w: Values,
    enthalpy_temps: Values,
    step_s: Value,
) -> tuple[dict[str, Value], dict[str, Value]]:
    """`network.advance`, where the nodes in `latent_j` melt. Returns the next enthalpies and the mean temperatures.

    A trial step with apparent capacities shows how much of each node melts. That heat is a sink in the real step, and
    then goes back into the node's enthalpy. So energy is conserved whatever the trial gave, and a node that finishes
    melting within the step passes the rest of its heat on.
    """
    latent_k = {node: latent_j[node] / capacity_j_per_k[node] for node in latent_j}
    melted = {node: melting.fraction(enthalpy_temps[node], latent_k[node]) for node in latent_j}
    temps = {**enthalpy_temps, **{node: enthalpy_temps[node] - latent_k[node] * melted[node] for node in latent_j}}
    apparent = {n: capacity_j_per_k[n] * melting.stretch(enthalpy_temps[n], latent_k[n]) for n in latent_j}
    trial, _ = advance({**capacity_j_per_k, **apparent}, links, ties, heat_w, temps, step_s)
    melts, sources_w = {}, dict(heat_w)
    for node in latent_j:
        gained_k = (trial[node] - temps[node]) * (apparent[node] / capacity_j_per_k[node])
        melts[node] = melting.fraction(enthalpy_temps[node] + gained_k, latent_k[node])
        sources_w[node] = heat_w.get(node, 0.0) - (melts[node] - melted[node]) * (latent_j[node] / step_s)
    after, mean = advance(capacity_j_per_k, links, ties, sources_w, temps, step_s)
    return after | {node: after[node] + latent_k[node] * melts[node] for node in latent_j}, mean
