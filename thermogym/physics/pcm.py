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
_LEAST_WIDTH_K = 1e-6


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

    Each melting node first takes an implicit step alone, with its neighbours held, to see how much of it melts. That
    heat is a sink in one implicit step of the whole network, and then goes back into the node's enthalpy. So energy is
    conserved whatever the guess, and the network's matrix never changes.
    """
    latent_k = {node: latent_j[node] / capacity_j_per_k[node] for node in latent_j}
    melted = {node: melting.fraction(enthalpy_temps[node], latent_k[node]) for node in latent_j}
    temps = {**enthalpy_temps, **{node: enthalpy_temps[node] - latent_k[node] * melted[node] for node in latent_j}}
    net_w = {node: heat_w.get(node, 0.0) for node in temps}
    held_j_per_k = dict(capacity_j_per_k)
    for node, temp, w_per_k in ties:
        net_w[node] = net_w[node] + w_per_k * (temp - temps[node])
        held_j_per_k[node] = held_j_per_k[node] + step_s * w_per_k
    for node, other, w_per_k in links:
        flow_w = w_per_k * (temps[other] - temps[node])
        net_w[node], net_w[other] = net_w[node] + flow_w, net_w[other] - flow_w
        for end in (node, other):
            held_j_per_k[end] = held_j_per_k[end] + step_s * w_per_k

    melts, sources_w = {}, dict(heat_w)
    for node in latent_j:
        held_k = latent_j[node] / held_j_per_k[node]
        reached = temps[node] + held_k * melted[node] + net_w[node] * (step_s / held_j_per_k[node])
        melts[node] = melting.fraction(reached, held_k)
        sources_w[node] = heat_w.get(node, 0.0) - (melts[node] - melted[node]) * (latent_j[node] / step_s)
    after, mean = advance(capacity_j_per_k, links, ties, sources_w, temps, step_s)
    return after | {node: after[node] + latent_k[node] * melts[node] for node in latent_j}, mean
