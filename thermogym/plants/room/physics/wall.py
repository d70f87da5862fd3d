"""A wall, roof or floor as a chain of cells, from the outside in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from thermogym.physics.network import Link
from thermogym.physics.values import NotNegative, Positive, Value, Values


@dataclass(frozen=True)
class Layer:
    """A layer with no `cells` is a resistance without mass. One with no `conductivity_w_per_m_k` is the room's own
    material, which may melt, and whose properties are parameters."""

    thickness_m: Positive
    cells: int
    conductivity_w_per_m_k: Positive | None = None
    capacity_j_per_m3_k: NotNegative = 0.0


class Chain(NamedTuple):
    """The cells, and the resistances in K/W from the outer surface to the first and from the last to the inner."""

    capacity_j_per_k: dict[str, Value]
    latent_j: dict[str, Value]
    links: list[Link]
    outer_k_per_w: Value
    inner_k_per_w: Value


def chain(name: str, layers: Sequence[Layer], area_m2: float, material: Values, grid: int = 1) -> Chain:
    """`material` has `conductivity_w_per_m_k`, `capacity_j_per_m3_k` and `latent_j_per_m3`. `grid` splits each cell.

    >>> cut = chain("wall", [Layer(0.1, 0, 0.04), Layer(0.2, 2, 2.0, 2e6)], 1.0, {})
    >>> cut.capacity_j_per_k, cut.outer_k_per_w
    ({'wall_1': 200000.0, 'wall_2': 200000.0}, 2.525)
    """
    capacity: dict[str, Value] = {}
    latent: dict[str, Value] = {}
    gaps_k_per_w: list[Value] = [0.0]
    for layer in layers:
        own, count = layer.conductivity_w_per_m_k is None, layer.cells * grid
        properties = material if own else vars(layer)
        resistance_k_per_w = layer.thickness_m / area_m2 / properties["conductivity_w_per_m_k"]
        if not count:
            gaps_k_per_w[-1] = gaps_k_per_w[-1] + resistance_k_per_w
        for _ in range(count):
            node, volume_m3 = f"{name}_{len(capacity) + 1}", layer.thickness_m * area_m2 / count
            capacity[node] = volume_m3 * properties["capacity_j_per_m3_k"]
            if own:
                latent[node] = volume_m3 * properties["latent_j_per_m3"]
            half_k_per_w = resistance_k_per_w / (2 * count)
            gaps_k_per_w[-1:] = gaps_k_per_w[-1] + half_k_per_w, half_k_per_w
    links = [Link(*ends, 1 / gap) for ends, gap in zip(pairwise(capacity), gaps_k_per_w[1:-1], strict=True)]
    return Chain(capacity, latent, links, gaps_k_per_w[0], gaps_k_per_w[-1])
